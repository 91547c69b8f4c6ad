"""Add arrays to a run where they live: on the host, on a device, or in Dask."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from ..._backends import Backend, choose, choose_for_device
from ..._backends.device_backend import DeviceBackend
from ..._inputs.batch import Batch
from ..._inputs.columns import Region
from ..._inputs.device import is_on_device
from ..._inputs.device_batch import DeviceBatch
from ..._inputs.given import Given
from ..._inputs.lazy import LazyBatch, is_lazy
from ..._inputs.libraries import is_tensor
from ..._inputs.query import Query
from ..._inputs.shards import ShardedBatch, is_sharded, sharded_batch
from ..threads import share_work, usable_cores
from .dask_tasks import count_lazy
from .run import Run

#: A thread is started for no fewer rows than this, and than its storage has cells.
ROWS_PER_THREAD = 2**20
#: Unless the caller names a number of threads, their storage and buffers stay within this many bytes.
MEMORY_BUDGET = 48 * 2**20
_CONVERSION_BYTES = 4 * 2**20
#: A cell takes eight bytes, and five more in the tables of the tuned loops.
_CELL_BYTES = 13
#: The cells that are allowed for while no class is known.
_UNKNOWN_CELLS = 256**2


class OnDevice(NamedTuple):
    """A batch, and the backend that has described it."""

    batch: DeviceBatch
    backend: DeviceBackend

    @property
    def width(self) -> int:
        return self.batch.width


AnyBatch: TypeAlias = Batch | OnDevice | LazyBatch | ShardedBatch


def as_batch(query: Query, given: Given) -> AnyBatch:
    if given.are_plain:
        return Batch(query.dimensions, given)
    data = list(given.data.values())
    if any(map(is_lazy, data)):
        return LazyBatch(query.dimensions, given)
    if any(map(is_sharded, data)):
        return sharded_batch(query.dimensions, given)
    if any(map(is_on_device, data)) or (query.backend == "torch" and all(map(is_tensor, data))):
        backend = choose_for_device(query.backend, data)
        return OnDevice(DeviceBatch(query.dimensions, given, backend.describe), backend)
    return Batch(query.dimensions, given)


def count_batch(batch: AnyBatch, query: Query, earlier: Run | None = None, history: int = 0) -> Run:
    """A new run that holds the batch. For `earlier`, see `Run`; and for `history`, `choose`."""
    if isinstance(batch, Batch):
        return _count_on_the_host(batch, query, choose(query.backend, batch.cost, history), earlier)
    if isinstance(batch, LazyBatch):
        # Dask's own threads run the partitions side by side.
        each = query._replace(dimensions=batch.dimensions, threads=query.threads or 1)
        return count_lazy(batch, partial(_count_part, each), partial(Run, query))

    run = Run(query, earlier=earlier)
    if isinstance(batch, OnDevice):
        add_on_a_device(batch, run, is_lasting=False)
    for shard in batch.shards if isinstance(batch, ShardedBatch) else ():
        run.merge(_count_part(query, shard))
    return run


def _count_part(query: Query, given: Given) -> Run:
    return count_batch(as_batch(query, given), query)


def add_on_a_device(rows: OnDevice, run: Run, is_lasting: bool) -> None:
    run.query.check_on_a_device()
    if rows.batch.size:
        run.add(rows.batch.block(), rows.backend, is_lasting)


def _thread_count(batch: Batch, query: Query) -> int:
    # A device has threads of its own, and which device is current is a setting of the calling thread.
    if batch.work < 2 * ROWS_PER_THREAD or query.backend in ("cupy", "torch"):
        return 1
    slices = 1
    if query.positions is not None:
        slices = query.positions.size
    cells = _UNKNOWN_CELLS
    if query.declared is not None:
        cells = query.counters(query.declared.size, slices)
    footprint = _CELL_BYTES * cells + (0 if batch.is_view else _CONVERSION_BYTES)
    useful = batch.work // max(ROWS_PER_THREAD, cells)
    return max(1, min(useful, query.threads or min(usable_cores(), MEMORY_BUDGET // footprint)))


def _count_on_the_host(batch: Batch, query: Query, backend: Backend, earlier: Run | None) -> Run:
    threads = _thread_count(batch, query)
    runs = [Run(query, batch.size, earlier) for _ in range(threads)]
    backends = [backend, *(backend.another() for _ in runs[1:])]

    regions = list(batch.regions(backend.block_rows, threads))

    def add(share: int, region: Region) -> Iterator[None]:
        runs[share].add(batch.read(region, backends[share]), backends[share])
        if threads > 1 and region in regions[-threads:]:
            runs[share].settle()
        yield

    return share_work(regions, runs, add)

"""Count where the data lives: on the host, on a CUDA device, or in Dask."""

from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

from crosstally_kernels.plan import SINKS

from .._backends import Backend, choose, choose_for_device
from .._core.types import Label
from .._inputs.batch import Batch
from .._inputs.codes import factorize
from .._inputs.columns import Region
from .._inputs.device import is_on_device, is_tensor
from .._inputs.given import Given
from .._inputs.lazy import LazyBatch, is_lazy
from .._inputs.shards import ShardedBatch, is_sharded, sharded_batch
from .counter import Counter, new_counter
from .dask_tasks import count_lazy
from .device_once import OnDevice, count_on_device, on_device
from .padding import sample_of, suggests_ids
from .query import MAX_COUNTERS, Query
from .review import Findings
from .threads import share_work, usable_cores

#: A thread is started for no fewer rows than this, and than its sheet has counters.
ROWS_PER_THREAD = 2**20
#: Each thread finds the slices for itself, in Python. Where they are very many, it takes this many rows to repay that.
_ROWS_PER_THREAD_OF_IDS = 2**24
#: Unless the caller names a number of threads, their counters and buffers stay within this many bytes.
MEMORY_BUDGET = 48 * 2**20
_CONVERSION_BYTES = 4 * 2**20
#: The counters that are allowed for while no class is known.
_UNKNOWN_SIZE = 256**2
_LARGE_SAMPLE = MAX_COUNTERS // 32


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
        return on_device(query, given, choose_for_device(query.backend, data))
    return Batch(query.dimensions, given)


def count_batch(batch: AnyBatch, query: Query) -> Counter:
    """A new counter that holds the batch."""
    if isinstance(batch, OnDevice):
        return count_on_device(batch, query)
    if isinstance(batch, ShardedBatch):
        total, *others = [_count_part(query, shard) for shard in batch.shards] or [new_counter(query)]
        for counter in others:
            total.merge(counter)
        return total
    if isinstance(batch, LazyBatch):
        # The cluster's own threads run the partitions side by side.
        each = query._replace(dimensions=batch.dimensions, threads=query.threads or 1)
        return count_lazy(batch, partial(_count_part, each), partial(new_counter, query))
    return count_on_host(batch, query, choose(query.backend, batch.cost))


def _count_part(query: Query, given: Given) -> Counter:
    return count_batch(as_batch(query, given), query)


def thread_count(batch: Batch, query: Query, counters: int) -> int:
    useful = batch.work // max(ROWS_PER_THREAD, counters)
    # A device has threads of its own, and which device is current is a setting of the calling thread.
    if useful <= 1 or query.backend in ("cupy", "torch"):
        return 1
    # A counter takes eight bytes, and one more in the kernel's scratch table.
    footprint = 9 * (counters + SINKS) + (0 if batch.is_view else _CONVERSION_BYTES)
    return max(1, min(useful, query.threads or min(usable_cores(), MEMORY_BUDGET // footprint)))


def _check_slices_first(batch: Batch, query: Query, sample: Findings, backend: Backend) -> None:
    """Where a sample alone takes many counters, find all the slices before their counters grow up to the limit."""
    classes = query.declared.size if query.declared else len(sample.classes)
    if query.counters(classes, len(sample.slices)) < _LARGE_SAMPLE:
        return
    keys: set[Label | None] = set()
    for block in batch.blocks(backend):
        assert block.slices is not None
        counted = block.slices if block.where is None else block.slices.part(block.where.astype(bool))
        keys.update(factorize(counted).labels if len(counted.values) else ())
        query.check_slices(classes, len(keys))


def count_on_host(batch: Batch, query: Query, backend: Backend) -> Counter:
    sample = sample_of(batch, query)
    if sample is not None and query.dimensions.keys and query.ignore is None:
        _check_slices_first(batch, query, sample, backend)
    start = partial(new_counter, query, batch.size, sample)
    counters, backends = [start()], [backend]
    threads = thread_count(batch, query, counters[0].size if counters[0].size > 3 else _UNKNOWN_SIZE)
    for _ in range(1, min(threads, batch.size // _ROWS_PER_THREAD_OF_IDS) if suggests_ids(sample) else threads):
        counters.append(start())
        backends.append(type(backend)())

    def add(share: int, region: Region) -> Iterator[None]:
        counters[share].add(batch.read(region, backends[share]), backends[share])
        yield

    return share_work(list(batch.regions(backend.block_rows, len(counters))), counters, add)

"""Count where the data lives: on the host, on a CUDA device, or in Dask."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from crosstally_kernels.plan import SINKS

from .._backends import Backend, choose, choose_for_device
from .._backends.device_protocol import DeviceBackend
from .._inputs.arguments import Arguments
from .._inputs.batch import Batch
from .._inputs.columns import Region
from .._inputs.device import DeviceBatch, device_batch, is_on_device, is_tensor
from .._inputs.lazy import LazyBatch, is_lazy
from .._inputs.shards import ShardedBatch, is_sharded, sharded_batch
from .cluster import count_lazy
from .dense import DenseCounter
from .device_once import count_on_device
from .lineup import LineupCounter
from .padding import sample_of, suggests_ids
from .paired import PairedCounter
from .review import Findings
from .softmax import with_softmax_on_device
from .spec import CountSpec
from .sweeping import SweepCounter
from .threads import share_work, usable_cores

#: Any of the counters on the host. All have `add(block, backend)`, `merge` and `counts`.
Counter: TypeAlias = Any

#: A thread is started for no fewer rows than this, and than its sheet has counters.
ROWS_PER_THREAD = 2**20
#: Each thread finds the slices for itself, in Python. Where they are very many, it takes this many rows to repay that.
_ROWS_PER_THREAD_OF_IDS = 2**24
#: Unless the caller names a number of threads, their counters and buffers stay within this many bytes.
MEMORY_BUDGET = 48 * 2**20
_CONVERSION_BYTES = 4 * 2**20
#: The counters that are allowed for while no class is known.
_UNKNOWN_SIZE = 256**2


def new_counter(spec: CountSpec, expected_rows: int = 0, sample: Findings | None = None) -> Counter:
    if spec.sweep:
        return SweepCounter(spec, expected_rows)
    if spec.third == "lineup":
        return LineupCounter(spec)
    return PairedCounter(spec, expected_rows) if spec.paired else DenseCounter(spec, expected_rows, sample)


class OnDevice(NamedTuple):
    """A batch, and the backend that has described it."""

    batch: DeviceBatch
    backend: DeviceBackend
    #: The batch has only addresses, so this keeps a temporary array alive until its launch is queued.
    arguments: Arguments

    @property
    def width(self) -> int:
        return self.batch.width


AnyBatch: TypeAlias = Batch | OnDevice | LazyBatch | ShardedBatch


def as_batch(arguments: Arguments, spec: CountSpec) -> AnyBatch:
    data = [column for column in arguments.data if column is not None]
    if any(map(is_lazy, data)):
        return LazyBatch(arguments)
    if any(map(is_sharded, data)):
        return sharded_batch(arguments)
    if any(map(is_on_device, data)) or (spec.backend == "torch" and all(map(is_tensor, data))):
        backend = choose_for_device(spec.backend, data)
        if spec.softmax:
            arguments = with_softmax_on_device(arguments)
        return OnDevice(device_batch(backend.describe, arguments), backend, arguments)
    return Batch(arguments)


def count_batch(batch: AnyBatch, spec: CountSpec) -> Counter:
    """A new counter that holds the batch."""
    if isinstance(batch, OnDevice):
        return count_on_device(batch.batch, spec, batch.backend)
    if isinstance(batch, ShardedBatch):
        total, *others = [_count_arguments(spec, shard) for shard in batch.shards] or [new_counter(spec)]
        for counter in others:
            total.merge(counter)
        return total
    if isinstance(batch, LazyBatch):
        # The cluster's own threads run the partitions side by side.
        each = partial(_count_arguments, replace(spec, threads=spec.threads or 1))
        return count_lazy(batch, each, partial(new_counter, spec))
    return count_on_host(batch, spec, choose(spec.backend, batch.cost))


def _count_arguments(spec: CountSpec, arguments: Arguments) -> Counter:
    return count_batch(as_batch(arguments, spec), spec)


def thread_count(batch: Batch, spec: CountSpec, counters: int) -> int:
    useful = batch.work // max(ROWS_PER_THREAD, counters)
    # A device has threads of its own, and which device is current is a setting of the calling thread.
    if useful <= 1 or spec.backend in ("cupy", "torch"):
        return 1
    # A counter takes eight bytes, and one more in the kernel's scratch table.
    footprint = 9 * (counters + SINKS) + (0 if batch.is_view else _CONVERSION_BYTES)
    return max(1, min(useful, spec.threads or min(usable_cores(), MEMORY_BUDGET // footprint)))


def count_on_host(batch: Batch, spec: CountSpec, backend: Backend) -> Counter:
    sample = sample_of(batch, spec)
    start = partial(new_counter, spec, batch.size, sample)
    counters, backends = [start()], [backend]
    threads = thread_count(batch, spec, counters[0].size if counters[0].size > 3 else _UNKNOWN_SIZE)
    for _ in range(1, min(threads, batch.size // _ROWS_PER_THREAD_OF_IDS) if suggests_ids(sample) else threads):
        counters.append(start())
        backends.append(type(backend)())

    def add(share: int, region: Region) -> Iterator[None]:
        counters[share].add(batch.read(region, backends[share]), backends[share])
        yield

    return share_work(list(batch.regions(backend.block_rows, len(counters))), counters, add)

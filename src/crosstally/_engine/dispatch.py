"""Count where the data lives: on the host, on a CUDA device, or in Dask."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from .._backends import choose, choose_for_device
from .._inputs.batch import Batch, Names
from .._inputs.device import DeviceBatch, device_batch, is_on_device
from .._inputs.lazy import LazyBatch, is_lazy
from .._inputs.scores import Threshold
from .cells import Cells
from .cluster import count_lazy
from .crossing import Crossing, cross_batch
from .dense import Tally
from .device import tally_on_device
from .spec import Options
from .threads import tally_batch

AnyBatch: TypeAlias = Batch | DeviceBatch | LazyBatch


class Call(NamedTuple):
    y_true: Any
    y_pred: Any
    scores: Any = None
    where: Any = None
    sample_weight: Any = None
    third: Any = None
    class_axis: int = -1
    threshold: float | None = None
    positive: Any = None
    names: Names = Names()


def as_batch(call: Call, options: Options, threshold: Threshold | None) -> AnyBatch:
    data = call[:6]
    if any(map(is_lazy, data)):
        return LazyBatch(data, call.class_axis, threshold, call.names)
    if not any(map(is_on_device, data)):
        return Batch(*data, call.class_axis, threshold, call.names)
    if call.third is not None:
        raise ValueError("count_by and compare take arrays on the host, not on a CUDA device. Copy them there first.")
    return device_batch(choose_for_device(options.backend), *call[:5], call.class_axis, threshold)


def tally_anywhere(batch: AnyBatch, options: Options) -> Tally:
    """Count a batch from nothing, wherever it lives."""
    if isinstance(batch, DeviceBatch):
        return tally_on_device(batch, options)
    if isinstance(batch, LazyBatch):
        return count_lazy(
            batch, partial(_on_partition, tally_anywhere, batch.settings, options), partial(Tally, options)
        )
    return tally_batch(batch, options, choose(options.backend, batch.work))


def cells_anywhere(batch: AnyBatch, options: Options) -> Cells:
    """Count a batch that has a third column."""
    assert not isinstance(batch, DeviceBatch)
    if isinstance(batch, LazyBatch):
        count = partial(_on_partition, cross_batch, batch.settings, options)
        crossing = count_lazy(batch, count, partial(Crossing, options, batch.names))
    else:
        crossing = cross_batch(batch, options)
    return Cells.resolve(crossing.result(), options, batch.names)


def _on_partition(count: Callable[[Any, Options], Any], settings: Any, options: Options, columns: Sequence[Any]) -> Any:
    """Count one partition of a `LazyBatch`. The cluster's own threads run these side by side."""
    class_axis, threshold, names = settings
    call = Call(*columns)._replace(class_axis=class_axis, names=names)
    return count(as_batch(call, options, threshold), replace(options, threads=options.threads or 1))

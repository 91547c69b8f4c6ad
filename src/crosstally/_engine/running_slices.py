"""The slices of an accumulator: keys that recur from batch to batch, or samples that are numbered on and on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import Third

from .._core.axis import Axis
from .._core.counts import Counts, matrix_size
from .._core.labels import check_one_kind, one_of_each_kind, sorted_keys, sorted_union
from .dense import DenseCounter
from .device import DeviceCounter
from .dispatch import AnyBatch, OnDevice, count_batch
from .spec import CountSpec

#: A device gets room for the samples of many batches at a time: about this many counters.
_ROOM = 2**20


@dataclass
class _Samples:
    """Consecutive samples on a device, of which the first `used` have been counted."""

    counter: DeviceCounter
    place: tuple[str, str]
    room: int
    used: int = 0


def _sliced(spec: CountSpec) -> CountSpec:
    return replace(spec, third="slices", positions=None)


class RunningSlices:
    def __init__(self, spec: CountSpec) -> None:
        self._keyed = DenseCounter(_sliced(spec))
        #: For each device, and each length of the axis.
        self.on_devices: dict[tuple[str, str, int], DeviceCounter] = {}
        self._samples: list[Counts | _Samples] = []
        #: Examples of the keys and of the samples' classes so far, which later ones must go with.
        self._some_keys: list[Any] = []
        self._some_classes: list[Any] = []

    @property
    def samples(self) -> int:
        return sum(part.used if isinstance(part, _Samples) else part.matrices for part in self._samples)

    def add(self, batch: AnyBatch, spec: CountSpec, are_samples: bool) -> None:
        """With declared classes, positions along an axis are counted on a device without waiting."""
        if isinstance(batch, OnDevice) and spec.declared and spec.positions:
            self._add_on_device(batch, spec, are_samples)
        else:
            self.add_counts(count_batch(batch, spec).counts(), spec, are_samples)

    def _under(self, spec: CountSpec) -> DenseCounter:
        """The counter of the keys. Its spec changes when the first scores declare the classes."""
        if spec.declared is not self._keyed.spec.declared:
            counter = DenseCounter(_sliced(spec))
            counter.add_counts(self._keyed.copy().counts())
            self._keyed = counter
        return self._keyed

    def add_counts(self, counts: Counts, spec: CountSpec, are_samples: bool) -> None:
        if not are_samples:
            keys = one_of_each_kind([*self._some_keys, *(counts.slices.labels if counts.slices else ())])
            sorted_keys(keys, "by")
            self._under(spec).add_counts(counts)
            self._some_keys = keys
            return
        check_one_kind(classes := [*self._some_classes[:1], *counts.classes.labels[:1]], "The batches")
        DenseCounter(replace(spec, third=None)).add_counts(counts.total())
        spec.check_slices(counts.classes.size, total := self.samples + counts.matrices)
        is_large = spec.keeps_margins(counts.classes.size, total)
        self._samples = [*self._samples, counts.as_margins(pool=True) if is_large else counts]
        self._some_classes = classes

    def _add_on_device(self, given: OnDevice, spec: CountSpec, are_samples: bool) -> None:
        assert spec.declared is not None
        assert spec.positions is not None
        (batch, backend, _), classes, length = given, spec.declared, spec.positions.size
        place = (backend.name, batch.truth.device)

        def new(slices: int) -> DeviceCounter:
            return DeviceCounter(spec, backend, place[1], classes, Axis(range(slices)), Third.SLICES)

        if not length:
            return
        if not are_samples:
            counter = self.on_devices.get((*place, length)) or new(length)
            counter.add(batch)
            self.on_devices[*place, length] = counter
            return
        spec.check_slices(classes.size, self.samples + length)
        last = self._samples[-1] if self._samples else None
        if not isinstance(last, _Samples) or last.place != place or last.used + length > last.room:
            room = max(length, _ROOM // matrix_size(classes.size, spec.counts_margins(classes.size, length)))
            last = _Samples(new(room), place, room)
            self._samples.append(last)
        last.counter.add(batch._replace(first_position=last.used))
        last.used += length

    def reset(self) -> None:
        self._keyed, self._samples = DenseCounter(self._keyed.spec), []
        self._some_keys, self._some_classes = [], []
        for counter in self.on_devices.values():
            counter.reset()

    def counts(self, spec: CountSpec, unsliced: Counts) -> Counts:
        """Rows that came without a slice form the slice None."""
        total = self._under(spec).copy()
        for counter in self.on_devices.values():
            for counts in counter.counts():
                total.add_counts(counts)
        if parts := [self._fetched(part, spec) for part in self._samples]:
            total.add_counts(_stacked(parts, spec))
        if unsliced.table.any() or unsliced.dropped:
            total.add_counts(unsliced.as_slice(None))
        return total.counts()

    def _fetched(self, part: Counts | _Samples, spec: CountSpec) -> Counts:
        if isinstance(part, Counts):
            return part
        counter = DenseCounter(_sliced(spec))
        for counts in part.counter.counts():
            counter.add_counts(counts.laid_out(counts.classes, Axis(range(part.used))))
        return counter.counts()


def _stacked(parts: list[Counts], spec: CountSpec) -> Counts:
    """The slices of one part after those of another, numbered from 0."""
    classes = spec.declared or Axis(sorted_union(*(part.classes.labels for part in parts)))
    slices, dtype = sum(part.matrices for part in parts), np.result_type(*{part.sheet.dtype for part in parts})
    margins = spec.keeps_margins(classes.size, slices) or any(part.margins for part in parts)
    result, start = parts[0].blank(classes, margins, dtype, Axis(range(slices))), 0
    pooled = DenseCounter(replace(spec, third=None))
    for part in parts:
        pooled.add_counts(part.total())
        part, here = (part.as_margins() if margins else part).laid_out(classes), slice(start, start + part.matrices)
        result.tables[here], result.dropped_by_slice[here], start = part.tables, part.dropped_by_slice, here.stop
    total = pooled.counts()
    result.weighted, result.offenders = total.weighted, total.offenders
    result.pooled = total.laid_out(classes) if margins and not total.margins else None
    return result

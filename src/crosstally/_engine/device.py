"""Running counts on a device. Its kernels record bad rows, for `tallies` to raise."""

import math

import numpy as np

from .._backends.device_protocol import (
    PRED,
    SLICE,
    TRUTH,
    WEIGHT,
    DeviceBackend,
    DeviceLookup,
    DevicePlan,
    DeviceSheet,
    Fault,
    Readout,
    Repeat,
)
from .._core.axis import Axis
from .._core.clusters import Clusters
from .._core.counts import MAX_TOTAL, Counts, check_total, near_miss_size
from .._core.errors import InputError, Place, show
from .._core.labels import as_label
from .._core.tally import Tally
from .._core.types import Label
from .._inputs.device import DeviceArray, DeviceBatch
from .._inputs.lookups import ignore_pattern, integer_lookup, integers_within, value_range
from .query import Query
from .review import label_error, weight_error

#: A float64 sum of integer weights is at most this far off.
_ROUNDING = 1e-4


def ignoring(ignore: Label | None, array: DeviceArray) -> DeviceLookup:
    return DeviceLookup(0, 0, 0, None, *ignore_pattern(ignore, array.label_dtype))


def unkept_samples(dimensions: int, axis: int | None) -> Clusters:
    return Clusters("samples", lack="slices" if axis == 0 else "device", only_pooled=(dimensions, axis) == (2, 1))


def _lookup(axis: Axis, array: DeviceArray, ignore: Label | None = None) -> DeviceLookup:
    dtype, lookup = array.label_dtype, ignoring(ignore, array)
    if (dense := integer_lookup(axis, dtype)) is not None:
        return DeviceLookup(*dense, lookup.ignoring, lookup.ignore)
    positions = integers_within(axis, value_range(dtype))
    return lookup._replace(
        keys=np.array(list(positions), dtype), table=np.array([*positions.values(), axis.size], "u4")
    )


class DeviceCounter:
    """Counters for fixed classes and slices. Once it has seen a kind of batch, `add` only queues work."""

    def __init__(
        self,
        query: Query,
        backend: DeviceBackend,
        device: str,
        classes: Axis,
        slices: Axis | None = None,
        lasting: bool = True,
    ) -> None:
        if not isinstance(classes.labels, range) and (odd := [v for v in classes.labels if not isinstance(v, int)]):
            raise InputError(
                f"Labels on a GPU are integers, but the classes include {show(odd[0])} ({type(odd[0]).__name__}). "
                "Declare integer classes."
            )
        self.query, self._backend, self._device, self._classes, self._slices = query, backend, device, classes, slices
        self._lasting = lasting
        self._margins = query.counts_margins(classes.size, 1 if slices is None else slices.size)
        #: Integer and float counts are kept apart, so that a captured launch stays valid whatever follows it.
        self._sheets: dict[bool, DeviceSheet] = {}
        self._plans: dict[object, DevicePlan] = {}
        #: What the last batch called each column that a fault can be in.
        self._names: dict[int, str] = {}
        self._flat = self._weighted = False
        #: Says why the samples of labels with several axes were not kept apart.
        self._clusters: Clusters | None = None

    def add(self, batch: DeviceBatch, first_rows: int | None = None) -> Repeat | None:
        plan = self.plan(batch)
        if (floats := batch.weights is not None and batch.weights.is_float) not in self._sheets:
            self._sheets[floats] = self._backend.sheet(self._device, plan.size, floats, self._lasting)
        self._weighted |= batch.weights is not None and 0 not in batch.truth.shape
        self._flat |= len(batch.truth.shape) > 1
        if math.prod(batch.truth.shape[1:]) > 1 and batch.truth.shape[0]:
            self._clusters = unkept_samples(len(batch.truth.shape), batch.axis)
        columns = {TRUTH: batch.truth, PRED: batch.pred, WEIGHT: batch.weights, SLICE: batch.slices}
        self._names |= {column: array.name for column, array in columns.items() if array is not None}
        return self._sheets[floats].add(batch, plan, first_rows)

    def plan(self, batch: DeviceBatch) -> DevicePlan:
        kind = (batch.truth.dtype, batch.pred.dtype, batch.slices and batch.slices.dtype, batch.width, batch.cut)
        self._plans[kind] = self._plans.get(kind) or self._plan(batch)
        return self._plans[kind]

    def _plan(self, batch: DeviceBatch) -> DevicePlan:
        query, classes = self.query, self._classes
        slices = None
        if self._slices is not None:
            slices = _lookup(self._slices, batch.slices) if batch.slices else DeviceLookup()
        return DevicePlan(
            classes.size,
            self._margins,
            1 if self._slices is None else self._slices.size,
            near_miss_size(query.top_k),
            _lookup(classes, batch.truth, query.ignore),
            DeviceLookup() if batch.has_scores else _lookup(classes, batch.pred),
            query.invalid == "wrong",
            query.invalid == "drop",
            classes.index[batch.cut.positive] if batch.cut else 0,
            slices,
        )

    def reset(self) -> None:
        for sheet in self._sheets.values():
            sheet.reset()

    def tallies(self, and_clear: bool = False) -> list[Tally]:
        """The integer counts so far, and any float counts."""
        found = list(map(self._counts, [sheet.read(and_clear) for sheet in self._sheets.values()]))
        return [Tally((counts,)) for counts in found if not counts.is_float or counts.checked_total() or counts.dropped]

    def count_once(self, batch: DeviceBatch) -> Counts:
        """Count one batch and wait. An error names its first bad row."""
        self.add(batch)
        (sheet,) = self._sheets.values()
        reading = sheet.read()
        if (fault := reading.fault) and fault.row != fault.first_row:
            # Counted again up to the first bad row, that one is the only one.
            sheet.reset()
            self.add(batch, fault.first_row + 1)
            reading = reading._replace(fault=(sheet.read().fault or fault)._replace(rows=fault.rows))
        return self._counts(reading)

    def _counts(self, reading: Readout) -> Counts:
        if reading.fault:
            raise self._error(reading.fault)
        if reading.weight > MAX_TOTAL * (1 + _ROUNDING):
            check_total(MAX_TOTAL + 1)
        counts = self.query.zeros(Axis(())).blank(self._classes, self._margins, reading.sheet.dtype, self._slices)
        counts.sheet[: counts.stray], counts.weighted = reading.sheet, self._weighted
        counts.clusters = self._clusters if self.query.dimensions.clusters and counts.sheet.any() else None
        return counts

    def _error(self, fault: Fault) -> InputError:
        name, value = self._names[fault.column], fault.value
        place = Place(name, (fault.row,), "flat" if self._flat else "array")
        if fault.column == WEIGHT:
            error = weight_error(place, value.item())
        elif fault.column == SLICE:
            error = InputError(f"is {value}, but slices on a GPU are whole numbers.", place=place, value=value.item())
        else:
            error = label_error(place, as_label(value, name), fault.column == TRUTH, self._classes, self.query)
        error.note = f"(Bad rows on {self._device}: {fault.rows:,}.)"
        return error

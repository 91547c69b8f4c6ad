"""Count one batch on its device from nothing, and wait: find its classes and slices first where need be."""

from dataclasses import replace
from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import Third

from .._backends.device_protocol import DeviceBackend, DeviceLookup, DevicePlan
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.labels import sorted_union
from .._inputs.device import DeviceArray, DeviceBatch
from .dense import DenseCounter
from .device import DeviceCounter, ignoring
from .device_sweeping import DeviceSweepCounter
from .paired import PairedCounts
from .spec import MAX_COUNTERS, MAX_DISCOVERED, CountSpec


def _discover(batch: DeviceBatch, spec: CountSpec, backend: DeviceBackend, *others: DeviceArray) -> Axis:
    """The labels of the truth, of the predictions and of any other predictions."""
    found: list[int] = []
    for pred in (batch.pred, *others):
        sides: list[DeviceLookup] = [ignoring(spec.ignore, array) for array in (batch.truth, pred)]
        plan = DevicePlan(0, False, 1, 0, sides[0], sides[1], False, spec.invalid == "drop")
        labels = backend.discover(DeviceBatch(batch.truth, pred, batch.where), plan, MAX_DISCOVERED)
        spec.check_distinct(MAX_DISCOVERED + 1 if labels is None else 0, f"{batch.truth.name} and {pred.name}")
        found += labels or ()
    axis = Axis(sorted_union(found))
    spec.check_classes(axis)
    return axis


def count_on_device(batch: DeviceBatch, spec: CountSpec, backend: DeviceBackend) -> "DenseCounter | Counted":
    if spec.sweep:
        sweeping = DeviceSweepCounter(spec, backend, batch.truth.device, lasting=False)
        sweeping.rules.count_once(batch)
        sweeping.add_bins(batch)
        return Counted(sweeping.counts())
    if spec.third == "lineup":
        raise InputError("On a GPU, two models are compared at a time, without slices.", "copy the labels to the host")
    if spec.paired:
        return _count_pair(batch, spec, backend)
    classes, counter = spec.declared or _discover(batch, spec, backend), DenseCounter(spec)
    # Without any class, every row is skipped, dropped or bad. One that no value is lets the kernel say which.
    counted = classes if classes.size else Axis((2**64,))
    slices = None if spec.third is None else _slices(batch, spec, backend)

    def count(batch: DeviceBatch, spec: CountSpec, slices: Axis | None) -> Counts:
        holds = Third.NOTHING if slices is None else Third.SLICES
        on_device = DeviceCounter(spec, backend, batch.truth.device, counted, slices, holds, lasting=False)
        return on_device.count_once(batch).laid_out(classes)

    if slices is not None:
        spec.check_slices(counted.size, slices.size)
    counts = count(batch, spec, slices)
    if slices is not None:
        rows = counts if batch.weights is None else count(batch._replace(weights=None), spec, slices)
        counts = counts if batch.axis is not None else counts.laid_out(classes, slices.where(rows.occurring()[1]))
        if counts.margins and not spec.keeps_margins(classes.size):
            counts.pooled = count(batch._replace(third=None, axis=None), replace(spec, third=None), None)
    counter.add_counts(counts)
    return counter


def _slices(batch: DeviceBatch, spec: CountSpec, backend: DeviceBackend) -> Axis:
    """The values of the third column, and last the slice of the rows that have none."""
    if batch.third is None:
        assert spec.positions is not None
        return spec.positions
    keys = _discover(
        DeviceBatch(batch.third, batch.third, batch.where), replace(spec, ignore=None, declared=None), backend
    )
    return Axis((*keys.labels, None))


class Counted:
    """Stands in for a counter whose counts are final."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def merge(self, other: "Counted") -> None:
        if isinstance(self._result, PairedCounts):
            raise InputError("compare takes the arrays of one GPU.", "gather them on one device")
        self._result += other._result

    def counts(self) -> Any:
        return self._result


def _count_pair(batch: DeviceBatch, spec: CountSpec, backend: DeviceBackend) -> Counted:
    """Each model is counted in two slices: where the other one is wrong, and where it is right."""
    assert batch.third is not None
    classes, single = spec.declared or _discover(batch, spec, backend, batch.third), replace(spec, third="slices")
    counted, k = classes if classes.size else Axis((2**64,)), max(classes.size, 1)

    def count(batch: DeviceBatch, holds: Third, slices: int, keep_cells: bool) -> Counts:
        options = replace(single, keep="cells" if keep_cells else "margins")
        on_device = DeviceCounter(options, backend, batch.truth.device, counted, Axis(range(slices)), holds, False)
        return on_device.count_once(batch)

    has_cells = not spec.keeps_margins(k)
    sides = [
        count(each, Third.AGREEMENT, 2, has_cells)
        for each in (batch, batch._replace(pred=batch.third, third=batch.pred))
    ]
    both_right = sides[0].one_slice(1).as_margins().body[0].sum().item()
    a, b = (side.total() if has_cells else side.total().as_margins() for side in sides)
    if spec.declared is None and (a.dropped or not classes.size):
        # A row that one model's answer drops brings no class for the other.
        classes = counted.where(a.occurring()[0] | b.occurring()[0])
    cells = amounts = None
    if spec.third == "model combinations":
        if (needed := k * (k + 1) ** 2) > MAX_COUNTERS:
            raise InputError(
                f"On a GPU, a bootstrap of {k:,} classes needs {needed:,} counters. The limit is {MAX_COUNTERS:,}.",
                "compare by accuracy",
                "copy the labels to the host",
            )
        tables = count(batch, Third.MODEL, k + 1, True).tables
        second, row, column = tables.nonzero()
        # The last row of a table holds the unanswered, by their true class.
        found = np.array([np.where(row < k, row, column), np.where(row < k, column, k), second])
        order, positions = np.lexsort(found[::-1]), np.append(classes.positions(counted.labels), classes.size)
        cells, amounts = positions[found[:, order]], tables[second, row, column][order]
    return Counted(PairedCounts(a.laid_out(classes), b.laid_out(classes), both_right, cells, amounts))

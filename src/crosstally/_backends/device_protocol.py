"""What a backend implements to count on a device. A kernel there cannot halt, so it records bad rows instead."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from crosstally_kernels.plan import Plan, Rows

from .._core.counts import matrix_size
from .._core.types import Array
from .._inputs.device import DeviceArray, DeviceBatch
from .protocol import Backend

#: The rows of host arrays that are on the device at a time.
STREAMED_ROWS = 2**22
#: The columns that a fault can be in.
TRUTH, PRED, WEIGHT, SLICE = range(1, 5)

#: Counts more arrays that are laid out like those of an earlier batch, given in the order of `DeviceBatch.arrays`.
Repeat: TypeAlias = Callable[[Sequence[DeviceArray]], None]


class DeviceLookup(NamedTuple):
    """How one column's values map to positions, as in a `Plan`. With `keys`, the table has a position for each key."""

    first: int = 0
    span: int = 0
    shift: int = 0
    table: Array | None = None
    ignoring: int = 0
    ignore: int = 0
    keys: Array | None = None


@dataclass(frozen=True, eq=False)
class DevicePlan:
    """How to count batches with certain dtypes. A backend may remember what it derives from a plan."""

    classes: int
    margins: bool
    matrices: int
    near_misses: int
    truth: DeviceLookup
    pred: DeviceLookup
    unanswered: bool
    drop: bool
    #: The class that reaches a threshold.
    positive: int = 0
    slices: DeviceLookup | None = None
    #: Count the scores on the grid of a sweep, and pass over bad rows. `pred` has the directory as its table, and
    #: the bits of mantissa as its shift.
    binned: bool = False
    #: On that grid, count only each row's highest score, as a positive if its class is the true one.
    top_label: bool = False

    @property
    def first_dropped(self) -> int:
        """The sheet is laid out as on the host, but has no sinks."""
        return self.matrices * matrix_size(self.classes, self.margins)

    @property
    def size(self) -> int:
        return self.first_dropped + self.matrices * (1 + self.near_misses)


class Fault(NamedTuple):
    """How many bad rows there were and the first of them; and one bad value, which may be in another row."""

    rows: int
    first_row: int
    row: int
    column: int
    value: Any


class Readout(NamedTuple):
    sheet: Array
    fault: Fault | None
    #: The sum of the integer weights, roughly, which shows if a counter has wrapped.
    weight: float


def value_of(bits: int, dtype: str) -> Any:
    """The NumPy scalar that has these low bits."""
    word = np.array([bits % 2**64], np.uint64)
    return (word << 16).view(np.float32)[0] if dtype == "bfloat16" else word.view(dtype)[0]


class DeviceSheet(ABC):
    """int64 or float64 counters on a device."""

    @abstractmethod
    def add(self, batch: DeviceBatch, plan: DevicePlan, first_rows: int | None = None) -> Repeat | None:
        """Queue a count, and do not wait. A backend whose faults are always the first may ignore `first_rows`."""

    @abstractmethod
    def read(self, and_clear: bool = False) -> Readout:
        """Wait for the whole device. With `and_clear`, wait just once, and only for the stream of the last batch."""

    @abstractmethod
    def reset(self) -> None:
        """Clear the counters where they lie, so that captured launches go on working."""


class DeviceBackend(Backend):
    """Arrays on the host are encoded there, and their codes pass through the current device."""

    #: Whether it applies a batch's `transform`, which spares a copy of all its scores.
    transforms_scores = False

    @abstractmethod
    def is_capturing(self, batch: DeviceBatch) -> bool:
        """Whether a count of the batch would be recorded in a CUDA graph."""

    @abstractmethod
    def describe(self, data: Any, name: str) -> DeviceArray | None:
        """None for data that is on the host."""

    @abstractmethod
    def upload(self, values: Array) -> DeviceArray:
        """A copy of a vector on the current device."""

    @abstractmethod
    def sheet(self, device: str, size: int, floats: bool, lasting: bool) -> DeviceSheet:
        """Unless the sheet is `lasting`, it is read before it is given up."""

    @abstractmethod
    def discover(self, batch: DeviceBatch, plan: DevicePlan, most: int) -> list[int] | None:
        """The labels of the rows that would be counted; or None if they are far more than `most`."""

    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        size, matrices = len(rows.truth), plan.near_misses - plan.dropped or 1
        slice_lookup = DeviceLookup(plan.slice_first, plan.slice_span, plan.slice_shift, rows.slice_table)
        on_device = DevicePlan(
            plan.classes,
            margins,
            matrices,
            0,
            DeviceLookup(
                plan.truth_first, plan.truth_span, plan.truth_shift, rows.truth_table, plan.ignoring, plan.ignore
            ),
            DeviceLookup(plan.pred_first, plan.pred_span, plan.pred_shift, rows.pred_table),
            bool(plan.unanswered),
            bool(plan.drop_truth and plan.drop_pred),
            slices=None if rows.slices is None else slice_lookup,
        )
        # Labels go unsigned, as on the other backends, so that a bool byte above 1 is passed back for review.
        truth, pred, slices = (
            c if c is None else c.view(f"u{c.itemsize}") for c in (rows.truth, rows.pred, rows.slices)
        )
        found = np.zeros_like(sheet)
        for start in range(0, size, STREAMED_ROWS):
            part = slice(start, min(start + STREAMED_ROWS, size))
            columns: list[Any] = [
                c if c is None else self.upload(c[part]) for c in (truth, pred, rows.where, weights, slices)
            ]
            counters = self.sheet(
                columns[0].device, on_device.size, columns[3] is not None and columns[3].is_float, False
            )
            counters.add(DeviceBatch(*columns), on_device)
            counted, fault, _ = counters.read()
            if fault:
                # The rows around the fault were counted too, so count again and stop short of it.
                stop = start + fault.first_row
                return stop and self.count(rows.first(stop), weights, sheet, margins, plan)
            found[: len(counted)] += counted[: len(found)]
        if rows.ranks is not None:
            near = np.flatnonzero(rows.ranks[:size])
            np.add.at(found[plan.near_misses - 1 :], rows.ranks[near], 1 if weights is None else weights[near])
        sheet += plan.step * found
        return size

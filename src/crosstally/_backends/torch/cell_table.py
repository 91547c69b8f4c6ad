"""A plain update in ten operations: a table gives the counter of each pair of labels, and so applies all the rules."""

from typing import Any, Self

import numpy as np

from ..._core.types import Array
from ..._inputs.device import DeviceArray, DeviceBatch
from ..._inputs.scores import rounded
from ..device_protocol import PRED, TRUTH, DeviceLookup, DevicePlan, Fault
from .columns import as_int64, library, uploaded

#: The last two counters of a sheet take the skipped rows and the bad ones. Being last, a bad one has the highest index.
SINKS = 2
_MOST_ENTRIES, _MOST_SPAN = 2**21, 2**16
_INTEGERS = ("bool", "uint8", "int8", "int16", "int32", "int64")
_NO_ROW = -1


def _positions(lookup: DeviceLookup, array: DeviceArray, classes: int) -> tuple[Array, int, int] | None:
    """A table that a label indexes, from its end if it is negative; and the range to which labels are clamped for that.

    An entry is a class, or K for none, or K + 1 if the row is skipped. Both ends of the range are no class.
    """
    if array.dtype not in _INTEGERS or lookup.keys is not None or lookup.span > _MOST_SPAN:
        return None
    labels = as_int64(np.arange(lookup.span + 1) + lookup.first, array)
    ignored = as_int64(np.array([lookup.ignore] * lookup.ignoring, np.int64), array)
    low, high = int(np.append(labels, ignored).min(initial=0)) - 1, int(np.append(labels, ignored).max(initial=0)) + 1
    if high - low > _MOST_SPAN:
        return None
    table = np.full(high - low + 1, classes)
    table[labels] = np.arange(len(labels)) + lookup.shift if lookup.table is None else lookup.table[:-1]
    table[ignored] = classes + 1
    return table, low, high


class CellTable:
    """For batches of one kind that have no mask, weights or slices."""

    @classmethod
    def of(cls, batch: DeviceBatch, plan: DevicePlan, counters: Any, copies: int) -> Self | None:
        """None unless the labels are small integers, and each row has one counter."""
        k = plan.classes
        truth = _positions(plan.truth, batch.truth, k)
        pred = (np.arange(k + 1), 0, k) if batch.has_scores else _positions(plan.pred, batch.pred, k)
        if plan.margins or plan.near_misses or plan.binned or truth is None or pred is None:
            return None
        copies = min(copies, _MOST_ENTRIES // (len(truth[0]) * len(pred[0])))
        if not copies:
            return None
        return cls(batch, plan, counters, copies, truth, pred)

    def __init__(
        self, batch: DeviceBatch, plan: DevicePlan, counters: Any, copies: int, *sides: tuple[Array, int, int]
    ) -> None:
        self._counters, self._copies, self._device = counters, copies, batch.truth.device
        self._plan, self._truth = plan, sides[0]
        self._has_scores = batch.has_scores
        self._cut = None if batch.cut is None else rounded(batch.cut.threshold, batch.pred.dtype).item()
        self._tables = uploaded(self._cells(sides[0][0][:, None], sides[1][0]), self._device)
        # Bounds that are int64 vectors make int64 of any labels.
        self._bounds = [[uploaded(np.array([end]), self._device) for end in side[1:]] for side in sides]
        torch = library()
        with torch.inference_mode(False):
            self._table, self._one = self._tables[0], counters.new_ones(1)
            #: For the highest counter of each batch: the first row that it took, and that row's labels.
            self._notes = torch.full((len(counters), 3), _NO_ROW, device=self._device)
        self._ones = self._one
        #: For each length of the last axis. A captured graph goes on reading these.
        self._lanes: dict[int, Any] = {}

    def _cells(self, row: Array, column: Array) -> Array:
        """For each copy of the sheet, truth and prediction."""
        plan, k = self._plan, self._plan.classes
        skipped, bad = len(self._counters) - SINKS, len(self._counters) - 1
        starts = np.arange(self._copies)[:, None, None] * plan.size
        excused = starts + plan.first_dropped if plan.drop else bad
        cells = np.where(column < k, starts + row * k + column, starts + k * k + row if plan.unanswered else excused)
        return np.asarray(np.where(row < k, cells, np.where(row == k, excused, skipped)))

    def add(self, truth: Any, pred: Any, first_row: int, is_long: bool) -> None:
        """In a long batch, neighbouring rows add to different copies, so that they do not queue on one counter."""
        torch, row = library(), truth.clamp(*self._bounds[0])
        column = self._winners(pred) if self._has_scores else pred.clamp(*self._bounds[1])
        if is_long and self._copies > 1:
            cells = self._tables[self._lanes_for(truth.shape[-1]), row, column]
        else:
            cells = self._table[row, column]
        cells = cells if cells.ndim == 1 else cells.reshape(-1)
        if len(self._ones) != len(cells):
            self._ones = self._one.expand(len(cells))
        self._counters.index_add_(0, cells, self._ones)
        highest, at = cells.max(0, keepdim=True)
        labels = truth.take(at), at if self._has_scores else pred.take(at)
        self._notes.index_put_((highest,), torch.cat([at + first_row if first_row else at, *labels]))

    def _lanes_for(self, length: int) -> Any:
        lanes = self._lanes.get(length)
        if lanes is None:
            lanes = library().arange(length, device=self._device) % self._copies
            if sum(self._lanes) + length <= _MOST_ENTRIES:
                self._lanes[length] = lanes
        return lanes

    def _winners(self, scores: Any) -> Any:
        if self._cut is None:
            # The highest score is NaN if any is, and of equal ones torch gives the first.
            scores, winners = scores.max(-1)
        else:
            winners = (scores >= self._cut if self._plan.positive else scores < self._cut).long()
        return winners.masked_fill_(scores != scores, self._plan.classes)

    def fault(self) -> Fault | None:
        """This waits."""
        row, truth, pred = self._notes[-1].tolist()
        if row == _NO_ROW:
            return None
        table, low, high = self._truth
        if table[min(max(truth, low), high)] == self._plan.classes:
            return Fault(1, row, row, TRUTH, np.int64(truth))
        return Fault(1, row, row, PRED, np.float64("nan") if self._has_scores else np.int64(pred))

    def clear(self) -> None:
        self._notes[-1].fill_(_NO_ROW)

"""Counters in a tensor, and the operations that add any kind of batch to them."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from crosstally_kernels import grid

from ..._core.counts import matrix_size
from ..._inputs.device import DeviceArray, DeviceBatch
from ..._inputs.scores import rounded
from ..device_protocol import (
    PRED,
    SLICE,
    TRUTH,
    WEIGHT,
    DeviceLookup,
    DevicePlan,
    DeviceSheet,
    Fault,
    Readout,
    Repeat,
    value_of,
)
from . import contention
from .cell_table import SINKS, CellTable
from .columns import Side, as_int64, both, either, is_capturing, library, parts_of, uploaded, view_of, whole_numbers

#: Longer batches are counted in parts, since each step makes a tensor as long. For top-k a part has this many scores.
PART_ROWS = 2**24
#: The grid takes many such steps, so its parts have this share of that many scores.
_BINNED_SHARE = 4


def _predictions(batch: DeviceBatch, tensor: Any = None) -> Any:
    if batch.width == 1:
        return view_of(batch.pred, tensor)
    return view_of(batch.pred, tensor, (batch.width,), (batch.class_stride,))


def _bits_at(values: Any, at: Any) -> Any:
    """An int64 whose low bits are those of one of the values."""
    return values.view(getattr(library(), f"int{8 * values.element_size()}")).take(at).long()


class TorchSheet(DeviceSheet):
    def __init__(self, device: str, size: int, floats: bool, lasting: bool) -> None:
        torch = library()
        copies = contention.copies_of(size)
        # Counters that are made while a model is evaluated must stay writable afterwards.
        with torch.inference_mode(False):
            self._flat = torch.zeros(
                copies * size + SINKS, dtype=torch.float64 if floats else torch.int64, device=device
            )
            self._sheet, self._one = self._flat[:-SINKS].view(copies, size), self._flat.new_ones(())
            self._weight = torch.zeros(1, dtype=torch.float64, device=device)
            #: The number of bad rows; then of the first: its row, its column and kind of batch, and its value's bits.
            self._fault = torch.zeros(4, dtype=torch.int64, device=device)
        self._device, self._lasting = device, lasting
        self._stream = torch.cuda.current_stream(device) if self._flat.is_cuda else None
        #: The dtypes of each kind of batch, in the order of the columns that a fault can be in.
        self._kinds: list[tuple[str, ...]] = []
        self._tables: weakref.WeakKeyDictionary[DevicePlan, dict[int, Any]] = weakref.WeakKeyDictionary()
        self._cell_tables: dict[DevicePlan, CellTable | None] = {}

    def _follow(self) -> None:
        """Queue what comes next behind the earlier work on these counters, which may be on another stream."""
        if self._stream is None:
            return
        current = library().cuda.current_stream(self._flat.device)
        # A graph cannot wait for work outside it. Its capture has begun by waiting for the device.
        if current != self._stream and not is_capturing():
            current.wait_stream(self._stream)
            self._stream = current

    def add(self, batch: DeviceBatch, plan: DevicePlan, first_rows: int | None = None) -> Repeat | None:
        if 0 in batch.truth.shape:
            return None
        if (table := self._cell_table(batch, plan)) is not None:
            return self._add_plain(table, batch)
        self._follow()
        shape = batch.truth.shape
        columns = [
            view_of(batch.truth),
            _predictions(batch),
            *(array and view_of(array) for array in batch.columns[2:]),
        ]
        if batch.axis is not None:
            along, first = [n if axis == batch.axis else 1 for axis, n in enumerate(shape)], batch.first_position
            columns[-1] = (
                library().arange(first, first + math.prod(along), device=self._device).view(along).expand(shape)
            )
        most = (
            PART_ROWS
            // (batch.width if plan.binned or plan.near_misses else 1)
            // (_BINNED_SHARE if plan.binned else 1)
        )
        for first_row, index in parts_of(shape, max(1, most)):
            part = [column[index] if index and column is not None else column for column in columns]
            if plan.binned:
                self._add_bins(batch, plan, *part)
            else:
                self._add(batch, plan, first_row, *part)
        return None

    def _cell_table(self, batch: DeviceBatch, plan: DevicePlan) -> CellTable | None:
        """It notes the last bad batch, and so is not for a single count, which names its very first bad row."""
        if not self._lasting or len(batch.arrays) > 2 or batch.axis is not None:
            return None
        if plan not in self._cell_tables:
            self._cell_tables[plan] = CellTable.of(batch, plan, self._flat, len(self._sheet))
        return self._cell_tables[plan]

    def _add_plain(self, table: CellTable, batch: DeviceBatch) -> Repeat:
        parts = list(parts_of(batch.truth.shape, PART_ROWS))
        # Only the layouts are kept, so that the first batch is not held on to.
        truth, pred = (array._replace(owner=None) for array in batch.arrays)
        layout, is_long = batch._replace(truth=truth, pred=pred), math.prod(truth.shape) >= contention.LONG

        def repeat(arrays: Sequence[DeviceArray]) -> None:
            self._follow()
            y, p = view_of(truth, arrays[0].owner), _predictions(layout, arrays[1].owner)
            for first_row, index in parts:
                table.add(y[index] if index else y, p[index] if index else p, first_row, is_long)

        repeat(batch.arrays)
        return repeat

    def _add(
        self, batch: DeviceBatch, plan: DevicePlan, first_row: int, y: Any, p: Any, where: Any, weights: Any, by: Any
    ) -> None:
        torch, k = library(), plan.classes
        truth = self._labels(y, batch.truth, plan, plan.truth, k)
        pred = self._scores(p, batch, plan) if batch.has_scores else self._labels(p, batch.pred, plan, plan.pred, k)
        live = both(where, None if truth.ignored is None else ~truth.ignored)
        key, has_key, *_ = self._slices(by, batch, plan)
        # What makes a row bad, by column, in the order in which the host looks.
        faults = {TRUTH: truth.refused if plan.drop else ~truth.known}
        faults[PRED] = pred.refused if plan.drop or plan.unanswered else ~pred.known
        if has_key is not None:
            faults[SLICE] = ~has_key
        values = {TRUTH: y, PRED: None if batch.has_scores else p, SLICE: by, WEIGHT: weights}
        if batch.weights is not None:
            weights = (
                weights.double() if batch.weights.is_float else whole_numbers(weights, DeviceLookup(), batch.weights)[0]
            )
            faults[WEIGHT] = ~((weights >= 0) & (weights < math.inf))
        self._record(
            {column: mask for column, mask in faults.items() if mask is not None}, values, live, batch, first_row
        )

        # After a fault the counts are never read, so only rows that the options allow need to land in the right place.
        row, column, size = truth.position, pred.position, matrix_size(k, plan.margins)
        index = torch.where(row == column, row, row + k) if plan.margins else torch.add(column, row, alpha=k)
        if plan.unanswered:
            index = torch.where(pred.known, index, row + (size - k))
        base = None if key is None else key * size
        kept: Any = truth.known & pred.known if plan.drop else None
        counted = both(live, kept)
        self._increment(index if base is None else index + base, counted, weights)
        if plan.margins:
            alarms = column + 2 * k
            self._increment(
                alarms if base is None else alarms + base, both(counted, pred.known & (row != column)), weights
            )
        if plan.drop:
            self._increment(
                (torch.zeros_like(row) if key is None else key) + plan.first_dropped, both(live, ~kept), None
            )
        if plan.near_misses:
            own, order = p.gather(-1, row.unsqueeze(-1)), torch.arange(k, device=self._device)
            rank = torch.where(order < row.unsqueeze(-1), p >= own, p > own).sum(-1, dtype=torch.int32).long()
            near = both(counted, pred.known & (rank > 0) & (rank <= plan.near_misses))
            at = rank.clamp(1, plan.near_misses) + (plan.first_dropped + plan.matrices - 1)
            self._increment(at if key is None else at + key * plan.near_misses, near, weights)
        if weights is not None and not weights.is_floating_point():
            self._weight += (weights if counted is None else weights * counted).sum(dtype=torch.float64)

    def _add_bins(
        self, batch: DeviceBatch, plan: DevicePlan, y: Any, scores: Any, where: Any, weights: Any, by: Any
    ) -> None:
        torch, bits, truth = library(), plan.pred.shift, self._labels(y, batch.truth, plan, plan.truth, plan.classes)
        scores = (scores if batch.width > 1 else scores.unsqueeze(-1)).double()
        scores = scores if batch.transform is None else batch.transform(scores)
        column = torch.arange(1 if plan.top_label else batch.width, device=self._device)
        classes = column if batch.width > 1 else plan.positive
        if plan.top_label:
            # The highest score is NaN if any is.
            scores, classes = scores.max(-1, keepdim=True)
        columns = plan.matrices * len(column)
        if by is not None:
            column = self._slices(by, batch, plan).position.unsqueeze(-1) * len(column) + column
        counted = both(both(where, None if truth.ignored is None else ~truth.ignored), truth.known)
        counted = (counted & ~scores.isnan().any(-1)).unsqueeze(-1).expand(scores.shape)
        if batch.weights is not None:
            weights = (
                weights.double() if batch.weights.is_float else whole_numbers(weights, DeviceLookup(), batch.weights)[0]
            )
            weights = weights.unsqueeze(-1)
        scores, tables = torch.where(counted, scores, 0), self._tables.setdefault(plan, {})
        folded = (scores >= 0.5) & (scores < 2)
        word = torch.where(folded, scores - 1, scores).view(torch.int64)
        key = torch.where(word < 0, -(word & grid.MAGNITUDE), word) >> (grid.MANTISSA - bits)
        key = key + torch.where(folded, grid.FOLDED << bits, grid.PLAIN << bits)
        bins = key.masked_fill(scores == 0, grid.ZERO << bits)
        if 0 not in tables:
            tables[0] = uploaded(np.asarray(plan.pred.table, np.int64), self._device)
        at = ((tables[0].take(bins >> bits) * columns + column) << bits) + (bins & (1 << bits) - 1)
        is_positive = truth.position.unsqueeze(-1) == classes
        self._increment(2 * at + is_positive, counted, weights)

    def _labels(self, values: Any, array: DeviceArray, plan: DevicePlan, lookup: DeviceLookup, size: int) -> Side:
        side = whole_numbers(values, lookup, array)
        if lookup.table is None:
            offset = side.position - as_int64(np.array([lookup.first]), array).item() if lookup.first else side.position
            # A narrow label may have been passed as unsigned, so its offset wraps in its own width.
            offset = (
                offset & (2 ** (8 * array.itemsize) - 1) if lookup.first and array.label_dtype.itemsize < 8 else offset
            )
            position = offset.clamp(0, lookup.span)
            known = both(side.known, position == offset)
            return side._replace(position=position + lookup.shift if lookup.shift else position, known=known)
        keys, table = self._table(plan, lookup, array)
        at = library().searchsorted(keys, side.position.contiguous()).clamp(max=len(keys) - 1)
        position = library().where(keys[at] == side.position, table[at], table[-1])
        ignored = either(side.ignored, position > size) if lookup is plan.truth else None
        return side._replace(
            position=position.clamp(max=size - 1), known=both(side.known, position < size), ignored=ignored
        )

    def _table(self, plan: DevicePlan, lookup: DeviceLookup, array: DeviceArray) -> Any:
        """The sorted values that have an entry, and their entries, followed by that of all other values."""
        tables, table = self._tables.setdefault(plan, {}), lookup.table
        if id(lookup) not in tables and table is not None:
            keys = as_int64(np.arange(lookup.span + 1) + lookup.first if lookup.keys is None else lookup.keys, array)
            entries = np.append(table[:-1][keys.argsort()], table[-1]).astype(np.int64)
            tables[id(lookup)] = [uploaded(each, self._device) for each in (np.sort(keys), entries)]
        return tables[id(lookup)]

    def _scores(self, scores: Any, batch: DeviceBatch, plan: DevicePlan) -> Side:
        if batch.cut is None:
            # The highest score is NaN if any is, and of equal ones torch gives the first.
            scores, winner = scores.max(-1)
        else:
            lowest = rounded(batch.cut.threshold, batch.pred.dtype).item()
            winner = (scores >= lowest if plan.positive else scores < lowest).long()
        return Side(winner, scores == scores)

    def _slices(self, values: Any, batch: DeviceBatch, plan: DevicePlan) -> Side:
        """Positions along an axis are their own slices. A NaN is in the last one."""
        if batch.slices is None or plan.slices is None:
            return Side(values, None)
        side = self._labels(values, batch.slices, plan, plan.slices, plan.matrices)
        if side.missing is None:
            return side
        return Side(side.position.masked_fill(side.missing, plan.matrices - 1), side.known | side.missing)

    def _increment(self, index: Any, rows: Any, weights: Any) -> None:
        torch, (copies, size) = library(), self._sheet.shape
        if weights is not None:
            amounts = weights if rows is None else torch.where(rows, weights, 0)
        else:
            amounts = self._one.expand(index.shape) if rows is None else rows.to(self._sheet.dtype)
        self._flat.index_add_(0, contention.spread(index.reshape(-1), copies, size), amounts.reshape(-1))

    def _record(
        self, faults: dict[int, Any], values: dict[int, Any], live: Any, batch: DeviceBatch, first_row: int
    ) -> None:
        """Count the bad rows, and note the first unless an earlier batch had one."""
        torch, bad = library(), None
        for mask in faults.values():
            bad = either(bad, mask)
        if bad is None:
            return
        kind = tuple(array.dtype if array else "" for array in (batch.truth, batch.pred, batch.weights, batch.slices))
        if kind not in self._kinds:
            self._kinds.append(kind)
        bad = both(live, bad).reshape(-1)
        at, code, bits = bad.view(torch.uint8).argmax(0, keepdim=True), None, None
        for column in reversed(faults):
            # All ones are a NaN, which is what is wrong with a bad score.
            value = torch.full_like(at, -1) if values[column] is None else _bits_at(values[column], at)
            own = self._kinds.index(kind) * 8 + column
            if code is None:
                code, bits = torch.full_like(at, own), value
            else:
                here = faults[column].take(at)
                code, bits = code.masked_fill(here, own), torch.where(here, value, bits)
        first = torch.cat([at + first_row if first_row else at, code, bits])
        torch.where(self._fault[:1] > 0, self._fault[1:], first, out=self._fault[1:])
        self._fault[:1].add_(bad.sum())

    def read(self, and_clear: bool = False) -> Readout:
        if not and_clear:
            self._wait()
        self._follow()
        torch, sheet = library(), self._sheet.sum(0)
        status = [self._fault, self._weight.view(torch.int64), self._flat[-1:].long()]
        words = torch.cat([*status, sheet.view(torch.int64)]).cpu().numpy()
        rows, row, code, bits = words[:4].tolist()
        fault = Fault(rows, row, row, code % 8, value_of(bits, self._kinds[code // 8][code % 8 - 1])) if rows else None
        if more := int(words[5]):
            noted = (table.fault() for table in self._cell_tables.values() if table)
            fault = (fault or next(filter(None, noted)))._replace(rows=rows + more)
        if and_clear:
            self._clear()
        counts = words[6:].view(np.float64 if sheet.is_floating_point() else np.int64)
        return Readout(counts, fault, words[4:5].view(np.float64)[0])

    def reset(self) -> None:
        self._wait()
        self._follow()
        self._clear()

    def _wait(self) -> None:
        """A graph may have been replayed on any stream."""
        if self._sheet.is_cuda:
            library().cuda.synchronize(self._device)

    def _clear(self) -> None:
        for tensor in (self._flat, self._fault, self._weight):
            tensor.zero_()
        for table in filter(None, self._cell_tables.values()):
            table.clear()

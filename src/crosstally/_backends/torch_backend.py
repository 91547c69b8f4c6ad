"""Count with torch's own operations, on the tensor's device. None of those used in `add` waits for the device."""

import math
import weakref
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels import grid

from .._core.counts import matrix_size
from .._core.types import Array
from .._inputs.device import DeviceArray, DeviceBatch, describe_tensor, is_on_device, is_tensor
from .._inputs.scores import rounded
from .device_protocol import (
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
    value_of,
)
from .protocol import BackendStatus

#: Longer batches are counted in parts along their first axis, since each step makes a tensor as long.
PART_ROWS = 2**25
#: In a long batch, neighbouring rows add to different copies of a small sheet, so that they do not queue on one cell.
_COPIES, _COPIED_SHEET, _LONG = 64, 2**12, 2**16


@cache
def _torch() -> Any:
    return import_module("torch")


def _view(array: DeviceArray, classes: tuple[int, ...] = (), class_stride: tuple[int, ...] = ()) -> Any:
    """The tensor in the shape of the truth, with any axis for the classes last."""
    tensor, shape, strides = array.owner, array.shape + classes, array.strides + class_stride
    return tensor if tensor.shape == shape and tensor.stride() == strides else tensor.as_strided(shape, strides)


def _both(one: Any, other: Any) -> Any:
    """Where two masks hold. None is a mask that holds everywhere, and costs nothing."""
    return other if one is None else one if other is None else one & other


def _either(one: Any, other: Any) -> Any:
    """Where one of two masks holds. Here None holds nowhere."""
    return other if one is None else one if other is None else one | other


def _bits_at(values: Any, at: Any) -> Any:
    """An int64 whose low bits are those of one of the values."""
    return values.view(getattr(_torch(), f"int{8 * values.element_size()}")).take(at).long()


class _Side(NamedTuple):
    """A column of labels, read."""

    #: A valid position on the axis for every row, which means nothing unless the row is `known`.
    position: Any
    known: Any
    ignored: Any = None
    missing: Any = None
    #: Fractions, which no option excuses.
    refused: Any = None


def _whole(values: Any, lookup: DeviceLookup, array: DeviceArray) -> _Side:
    """The values as int64 in place of positions, and which of them are whole numbers."""
    torch, whole, missing, refused = _torch(), None, None, None
    if array.is_float:
        wide, missing = values.double(), values.isnan()
        whole = (wide == wide.round()) & (wide >= -(2.0**63)) & (wide < 2.0**63)
        values, refused = torch.where(whole, wide, 0).long(), ~(whole | missing)
    else:
        values = values.view(torch.int64) if array.dtype == "uint64" else values.long()
    ignored = _both(whole, values == _as_int64(np.array([lookup.ignore]), array).item()) if lookup.ignoring else None
    return _Side(values, whole, ignored, missing, refused)


def _as_int64(values: Array, array: DeviceArray) -> Array:
    """Labels, or their bit patterns, as `_whole` gives them."""
    return values.astype(array.label_dtype).astype(np.int64)


class TorchSheet(DeviceSheet):
    def __init__(self, device: str, size: int, floats: bool) -> None:
        torch = _torch()
        # Counters that are made while a model is evaluated must stay writable afterwards.
        with torch.inference_mode(False):
            shape = (_COPIES if size <= _COPIED_SHEET else 1, size)
            self._sheet = torch.zeros(shape, dtype=torch.float64 if floats else torch.int64, device=device)
            self._weight = torch.zeros(1, dtype=torch.float64, device=device)
            #: The number of bad rows; then of the first: its row, its column and kind of batch, and its value's bits.
            self._fault = torch.zeros(4, dtype=torch.int64, device=device)
            self._flat, self._one = self._sheet.view(-1), self._sheet.new_ones(())
        self._device = device
        #: The dtypes of each kind of batch, in the order of the columns that a fault can be in.
        self._kinds: list[tuple[str, ...]] = []
        self._tables: weakref.WeakKeyDictionary[DevicePlan, dict[int, Any]] = weakref.WeakKeyDictionary()

    def add(self, batch: DeviceBatch, plan: DevicePlan, first_rows: int | None = None) -> None:
        shape, scored = batch.truth.shape, batch.width > 1
        if (rows := math.prod(shape)) == 0:
            return
        pred = _view(batch.pred, (batch.width,), (batch.class_stride,)) if scored else _view(batch.pred)
        columns = [_view(batch.truth), pred, *(array and _view(array) for array in batch.columns[2:])]
        if batch.axis is not None:
            along, first = [n if axis == batch.axis else 1 for axis, n in enumerate(shape)], batch.first_position
            columns[-1] = (
                _torch().arange(first, first + math.prod(along), device=self._device).view(along).expand(shape)
            )
        step = max(1, PART_ROWS * shape[0] // (rows * (batch.width if plan.binned else 1)))
        for start in range(0, shape[0], step):
            part = columns if step >= shape[0] else [c if c is None else c[start : start + step] for c in columns]
            if plan.binned:
                self._add_bins(batch, plan, *part)
            else:
                self._add(batch, plan, start * (rows // shape[0]), *part)

    def _add(
        self, batch: DeviceBatch, plan: DevicePlan, first_row: int, y: Any, p: Any, where: Any, weights: Any, by: Any
    ) -> None:
        torch, k = _torch(), plan.classes
        truth = self._labels(y, batch.truth, plan, plan.truth, k)
        pred = self._scores(p, batch, plan) if batch.has_scores else self._labels(p, batch.pred, plan, plan.pred, k)
        live = _both(where, None if truth.ignored is None else ~truth.ignored)
        key, has_key, *_ = self._slices(by, batch, plan)
        # What makes a row bad, by column, in the order in which the host looks.
        faults = {TRUTH: truth.refused if plan.drop else ~truth.known}
        faults[PRED] = pred.refused if plan.drop or plan.unanswered else ~pred.known
        if has_key is not None:
            faults[SLICE] = ~has_key
        values = {TRUTH: y, PRED: None if batch.has_scores else p, SLICE: by, WEIGHT: weights}
        if batch.weights is not None:
            weights = weights.double() if batch.weights.is_float else _whole(weights, DeviceLookup(), batch.weights)[0]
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
        counted = _both(live, kept)
        self._increment(index if base is None else index + base, counted, weights)
        if plan.margins:
            alarms = column + 2 * k
            self._increment(
                alarms if base is None else alarms + base, _both(counted, pred.known & (row != column)), weights
            )
        if plan.drop:
            self._increment(
                (torch.zeros_like(row) if key is None else key) + plan.first_dropped, _both(live, ~kept), None
            )
        if plan.near_misses:
            own, order = p.gather(-1, row.unsqueeze(-1)), torch.arange(k, device=self._device)
            rank = torch.where(order < row.unsqueeze(-1), p >= own, p > own).sum(-1)
            near = _both(counted, pred.known & (rank > 0) & (rank <= plan.near_misses))
            at = rank.clamp(1, plan.near_misses) + (plan.first_dropped + plan.matrices - 1)
            self._increment(at if key is None else at + key * plan.near_misses, near, weights)
        if weights is not None and not weights.is_floating_point():
            self._weight += (weights if counted is None else weights * counted).sum(dtype=torch.float64)

    def _add_bins(
        self, batch: DeviceBatch, plan: DevicePlan, y: Any, scores: Any, where: Any, weights: Any, by: Any
    ) -> None:
        torch, bits, truth = _torch(), plan.pred.shift, self._labels(y, batch.truth, plan, plan.truth, plan.classes)
        scores = (scores if batch.width > 1 else scores.unsqueeze(-1)).double()
        column = torch.arange(1 if plan.top_label else batch.width, device=self._device)
        classes = column if batch.width > 1 else plan.positive
        if plan.top_label:
            # The highest score is NaN if any is.
            scores, classes = scores.max(-1, keepdim=True)
        columns = plan.matrices * len(column)
        if by is not None:
            column = self._slices(by, batch, plan).position.unsqueeze(-1) * len(column) + column
        counted = _both(_both(where, None if truth.ignored is None else ~truth.ignored), truth.known)
        counted = (counted & ~scores.isnan().any(-1)).unsqueeze(-1).expand(scores.shape)
        if batch.weights is not None:
            weights = weights.double() if batch.weights.is_float else _whole(weights, DeviceLookup(), batch.weights)[0]
            weights = weights.unsqueeze(-1)
        scores, tables = torch.where(counted, scores, 0), self._tables.setdefault(plan, {})
        folded = (scores >= 0.5) & (scores < 2)
        word = torch.where(folded, scores - 1, scores).view(torch.int64)
        key = torch.where(word < 0, -(word & grid.MAGNITUDE), word) >> (grid.MANTISSA - bits)
        key = key + torch.where(folded, grid.FOLDED << bits, grid.PLAIN << bits)
        bins = key.masked_fill(scores == 0, grid.ZERO << bits)
        if 0 not in tables:
            tables[0] = torch.tensor(np.asarray(plan.pred.table, np.int64), device=self._device)
        at = ((tables[0].take(bins >> bits) * columns + column) << bits) + (bins & (1 << bits) - 1)
        is_positive = truth.position.unsqueeze(-1) == classes
        self._increment(2 * at + is_positive, counted, weights)

    def _labels(self, values: Any, array: DeviceArray, plan: DevicePlan, lookup: DeviceLookup, size: int) -> _Side:
        side = _whole(values, lookup, array)
        if lookup.table is None:
            offset = (
                side.position - _as_int64(np.array([lookup.first]), array).item() if lookup.first else side.position
            )
            # A narrow label may have been passed as unsigned, so its offset wraps in its own width.
            offset = (
                offset & (2 ** (8 * array.itemsize) - 1) if lookup.first and array.label_dtype.itemsize < 8 else offset
            )
            position = offset.clamp(0, lookup.span)
            known = _both(side.known, position == offset)
            return side._replace(position=position + lookup.shift if lookup.shift else position, known=known)
        keys, table = self._table(plan, lookup, array)
        at = _torch().searchsorted(keys, side.position.contiguous()).clamp(max=len(keys) - 1)
        position = _torch().where(keys[at] == side.position, table[at], table[-1])
        ignored = _either(side.ignored, position > size) if lookup is plan.truth else None
        return side._replace(
            position=position.clamp(max=size - 1), known=_both(side.known, position < size), ignored=ignored
        )

    def _table(self, plan: DevicePlan, lookup: DeviceLookup, array: DeviceArray) -> Any:
        """The sorted values that have an entry, and their entries, followed by that of all other values."""
        tables, table = self._tables.setdefault(plan, {}), lookup.table
        if id(lookup) not in tables and table is not None:
            keys = _as_int64(np.arange(lookup.span + 1) + lookup.first if lookup.keys is None else lookup.keys, array)
            entries = np.append(table[:-1][keys.argsort()], table[-1]).astype(np.int64)
            tables[id(lookup)] = [_torch().tensor(each, device=self._device) for each in (np.sort(keys), entries)]
        return tables[id(lookup)]

    def _scores(self, scores: Any, batch: DeviceBatch, plan: DevicePlan) -> _Side:
        if batch.cut is None:
            # The highest score is NaN if any is, and of equal ones torch gives the first.
            scores, winner = scores.max(-1)
        else:
            lowest = rounded(batch.cut.threshold, batch.pred.dtype).item()
            winner = (scores >= lowest if plan.positive else scores < lowest).long()
        return _Side(winner, scores == scores)

    def _slices(self, values: Any, batch: DeviceBatch, plan: DevicePlan) -> _Side:
        """Positions along an axis are their own slices. A NaN is in the last one."""
        if batch.slices is None or plan.slices is None:
            return _Side(values, None)
        side = self._labels(values, batch.slices, plan, plan.slices, plan.matrices)
        if side.missing is None:
            return side
        return _Side(side.position.masked_fill(side.missing, plan.matrices - 1), side.known | side.missing)

    def _increment(self, index: Any, rows: Any, weights: Any) -> None:
        torch, (copies, size) = _torch(), self._sheet.shape
        if weights is not None:
            amounts = weights if rows is None else torch.where(rows, weights, 0)
        else:
            amounts = self._one.expand(index.shape) if rows is None else rows.to(self._sheet.dtype)
        index = index.reshape(-1)
        if copies > 1 and len(index) >= _LONG:
            index = index.add(torch.arange(len(index), device=self._device) % copies, alpha=size)
        self._flat.index_add_(0, index, amounts.reshape(-1))

    def _record(
        self, faults: dict[int, Any], values: dict[int, Any], live: Any, batch: DeviceBatch, first_row: int
    ) -> None:
        """Count the bad rows, and note the first unless an earlier batch had one."""
        torch, bad = _torch(), None
        for mask in faults.values():
            bad = _either(bad, mask)
        if bad is None:
            return
        kind = tuple(array.dtype if array else "" for array in (batch.truth, batch.pred, batch.weights, batch.slices))
        if kind not in self._kinds:
            self._kinds.append(kind)
        bad = _both(live, bad).reshape(-1)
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
        torch, sheet = _torch(), self._sheet.sum(0)
        words = torch.cat([self._fault, self._weight.view(torch.int64), sheet.view(torch.int64)]).cpu().numpy()
        if and_clear:
            self._clear()
        rows, row, code, bits = words[:4].tolist()
        fault = Fault(rows, row, row, code % 8, value_of(bits, self._kinds[code // 8][code % 8 - 1])) if rows else None
        return Readout(
            words[5:].view(np.float64 if sheet.is_floating_point() else np.int64), fault, words[4:5].view(np.float64)[0]
        )

    def reset(self) -> None:
        self._wait()
        self._clear()

    def _wait(self) -> None:
        """Updates may have been queued on other streams than the current one."""
        if self._sheet.is_cuda:
            _torch().cuda.synchronize(self._device)

    def _clear(self) -> None:
        for tensor in (self._sheet, self._fault, self._weight):
            tensor.zero_()


class TorchBackend(DeviceBackend):
    name = "torch"

    @classmethod
    def status(cls) -> BackendStatus:
        # Importing torch takes seconds, which `backends()` should not.
        from importlib import metadata

        try:
            return BackendStatus(True, f"torch {metadata.version('torch')}")
        except metadata.PackageNotFoundError:
            return BackendStatus(False, "torch is not installed. Install it with: pip install torch")

    def describe(self, data: Any, name: str) -> DeviceArray | None:
        if not is_tensor(data):
            if not is_on_device(data):
                return None
            data = _torch().from_dlpack(data) if hasattr(data, "__dlpack__") else _torch().as_tensor(data)
        return describe_tensor(data, name, owner=data.detach() if data.requires_grad else data)

    def upload(self, values: Array) -> DeviceArray:
        tensor = _torch().tensor(values, device="cuda" if _torch().cuda.is_available() else "cpu")
        return describe_tensor(tensor, "", owner=tensor)

    def sheet(self, device: str, size: int, floats: bool, lasting: bool) -> DeviceSheet:
        return TorchSheet(device, size, floats)

    def discover(self, batch: DeviceBatch, plan: DevicePlan, most: int) -> list[int] | None:
        sides = [
            _whole(_view(array), lookup, array)
            for array, lookup in ((batch.truth, plan.truth), (batch.pred, plan.pred))
        ]
        real, answered = (_both(side.known, None if side.ignored is None else ~side.ignored) for side in sides)
        real = _both(real, batch.where and _view(batch.where))
        masks, found = (_both(real, answered) if plan.drop else real, _both(real, answered)), []
        for side, mask, array in zip(sides, masks, (batch.truth, batch.pred), strict=True):
            if len(labels := (side.position if mask is None else side.position[mask]).unique()) > most:
                return None
            found += labels.cpu().numpy().astype(array.label_dtype).tolist()
        return found

"""From two labels to their cell in a table of `pairs`, as branch-free code for one row or for a block.

`rows` is a tuple of the truth, the predictions and a mask or None.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from ..pairs import SPARE, Ranges
from .jit import intrinsic
from .vectors import I1, I64, Emitter, Vector


class _Locator:
    """Emits the cells as integers of the type `item`. Narrower ones fit more rows in a register."""

    def __init__(self, code: Emitter, item: Any, signature: Any, args: Any) -> None:
        self.code = code
        self.item = item
        arrays = zip(signature.args[0], cgutils.unpack_tuple(code.builder, args[0]), strict=True)
        truth, pred, mask = arrays
        self.truth: tuple[Any, Any] = truth
        self.pred: tuple[Any, Any] = pred
        self.mask: tuple[Any, Any] | None = None if mask[0] == types.none else mask
        self.ranges: Any = Ranges(*cgutils.unpack_tuple(code.builder, args[1]))
        self.spare = code.cycle(SPARE, item) + self.ranges.cells

    def _offsets(self, values: Vector, first: Any, span: Any) -> Vector:
        # The subtraction wraps, so one comparison tests both ends of the range.
        offsets = values - first
        is_inside: Vector = offsets <= span
        return is_inside.select(offsets.to(self.item), self.code.splat(span, self.item) + 1)

    def at(self, index: Any) -> Vector:
        masked = self.code.splat(0, I1) if self.mask is None else self.code.load(*self.mask, index).equals(0)
        truth, pred = self.code.stream([self.truth, self.pred], index)
        return self.of(truth, pred, masked)

    def of(self, truth: Vector, pred: Vector, masked: Vector) -> Vector:
        ranges = self.ranges
        row = self._offsets(truth, ranges.truth_first, ranges.truth_span)
        column = self._offsets(pred, ranges.pred_first, ranges.pred_span)
        is_apart = masked | (self.code.splat(ranges.has_apart, I1) & truth.equals(ranges.apart))
        return is_apart.select(self.spare, row * ranges.columns + column)


@intrinsic
def locate_row(_: Any, rows: Any, ranges: Any, index: Any) -> Any:
    """The cell of one row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _Locator(Emitter(context, builder, 1), I64, signature, args).at(args[2]).value

    return types.uint64(rows, ranges, types.intp), emit


@intrinsic
def locate_values(_: Any, rows: Any, ranges: Any, truth: Any, pred: Any) -> Any:
    """The cell of a row that holds these two values and is not masked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, 1)
        values = [code.splat(args[2 + side], context.get_data_type(rows[side].dtype)) for side in (0, 1)]
        return _Locator(code, I64, signature, args).of(values[0], values[1], code.splat(0, I1)).value

    return types.uint64(rows, ranges, truth, pred), emit


def _emit_block(locator: _Locator, block: Any, total: Any) -> None:
    start, size, commonest, out = block
    code = locator.code
    builder = code.builder
    lane_sums = cgutils.alloca_once_value(builder, code.splat(0, locator.item).value)
    with cgutils.for_range_slice(builder, I64(0), size, I64(code.lanes)) as (offset, _):
        cells = locator.at(builder.add(start, offset))
        if isinstance(locator.truth[0], types.Array):
            # The loop that adds this block fetches the next one's predictions, so memory is never idle.
            code.prefetch(*locator.truth, builder.add(builder.add(start, offset), size), I64(0))
        is_commonest = cells.equals(commonest)
        code.store(is_commonest.select(locator.spare, cells), out, offset)
        builder.store((is_commonest.to(locator.item) + Vector(code, builder.load(lane_sums))).value, lane_sums)
    builder.store(Vector(code, builder.load(lane_sums)).total(), total)


@intrinsic
def locate_block(_: Any, rows: Any, ranges: Any, start: Any, size: Any, commonest: Any, out: Any) -> Any:
    """Write the cells of `size` rows to `out`, and return how many of them are in the `commonest` cell.

    Those are written as spare cells, since increments of one cell would each wait for the last. `size` is a multiple
    of 64 below 4,096, so that a lane's sum fits in a byte.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        widest = max(kind.dtype.bitwidth for kind in (rows[0], rows[1], out))
        # Wider registers lower the clock of some processors, which slows the increments that follow.
        code = Emitter(context, builder, max(16, 256 // widest))
        locator = _Locator(code, context.get_data_type(out.dtype), signature, args)
        total = cgutils.alloca_once(builder, I64)
        with builder.if_else(builder.trunc(locator.ranges.has_apart, I1)) as (with_apart, without):
            with with_apart:
                _emit_block(locator, args[2:], total)
            with without:
                locator.ranges = locator.ranges._replace(has_apart=0)
                _emit_block(locator, args[2:], total)
        return builder.load(total)

    return types.int64(rows, ranges, types.intp, types.intp, types.int64, out), emit

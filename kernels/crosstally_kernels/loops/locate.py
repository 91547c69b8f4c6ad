"""From a row to its counters on the sheet: `plan`'s rules as branch-free code, for one row or for a block.

`rows` is a tuple like `plan.Rows`, which may end before ``slices``. `margins` is True or None, so that its type
settles it at compile time. A row has two counters: its own, and on margins its false alarm.
"""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils

from ..plan import MARGIN_ROWS, SINKS, Plan, Rows
from .jit import intrinsic
from .vectors import I1, I64, Emitter, Vector

_PAIR = types.UniTuple(types.int64, 2)
#: A block is located by shorter code if all of these are off.
_OPTIONS = ("ignoring", "unanswered", "drop_truth", "drop_pred")


class _Rules:
    """Emits the rules in integers of type `item`. Narrower ones fit more rows in a register."""

    def __init__(self, code: Emitter, item: Any, signature: Any, args: Any) -> None:
        self.code, self.item = code, item
        arrays = zip(signature.args[0], cgutils.unpack_tuple(code.builder, args[0]), strict=True)
        given: list[Any] = [None if kind == types.none else (kind, array) for kind, array in arrays]
        given += [None] * (len(Rows._fields) - len(given))
        self.truth, self.pred, self.where, *self.tables, self.slices, _, self.slice_table = given
        self.plan: Any = Plan(*cgutils.unpack_tuple(code.builder, args[1]))
        self.margins = signature.args[2] != types.none
        self.sink = code.cycle(SINKS - 1, item) + self.plan.stray + 1

    def _load(self, array: Any, at: Any) -> Vector:
        return self.code.load(array[0], array[1], at)

    def _class(self, values: Vector, first: Any, span: Any, shift: Any, table: Any, size: Any) -> tuple[Vector, Vector]:
        """The position of each value on an axis of `size`, and whether it has one."""
        # The subtraction wraps, so one comparison tests both ends of the range.
        offset = values - first
        inside = offset <= span
        if table is None:
            return offset.to(self.item) + shift, inside
        entry = inside.select(offset.to(I64), self.code.splat(span, I64) + 1)
        index = self.code.gather(table[0], table[1], entry).to(self.item)
        return index, index < size

    def at(self, index: Any) -> tuple[Vector, Vector]:
        masked = self.code.splat(0, I1) if self.where is None else self._load(self.where, index).equals(0)
        key = None if self.slices is None else self._load(self.slices, index)
        truth, pred = self.code.stream([self.truth, self.pred], index)
        return self.of(truth, pred, masked, key)

    def of(self, truth: Vector, pred: Vector, masked: Vector, key: Vector | None = None) -> tuple[Vector, Vector]:
        plan, code = self.plan, self.code
        k, stray = code.splat(plan.classes, self.item), code.splat(plan.stray, self.item)
        row, real = self._class(truth, plan.truth_first, plan.truth_span, plan.truth_shift, self.tables[0], k)
        column, answered = self._class(pred, plan.pred_first, plan.pred_span, plan.pred_shift, self.tables[1], k)
        skipped = masked | (code.splat(plan.ignoring, I1) & truth.equals(plan.ignore))
        if self.tables[0] is not None:
            skipped |= k < row

        miss = ~row.equals(column)
        cell = miss.select(row + k, row) if self.margins else row * k + column
        dropped = code.splat(plan.dropped, self.item)
        drop = (real | code.splat(plan.drop_truth, I1)) & (answered | code.splat(plan.drop_pred, I1))
        no_answer, false_alarm = dropped - k + row, k + k + column
        if key is not None:
            slices = code.splat(plan.near_misses, self.item) - plan.dropped
            lookup = (plan.slice_first, plan.slice_span, plan.slice_shift, self.slice_table)
            index, known = self._class(key, *lookup, slices)
            size = k * MARGIN_ROWS if self.margins else k * (k + 1)
            base, real, drop, dropped = index * size, real & known, drop & known, dropped + index
            cell, no_answer, false_alarm = base + cell, base + size - k + row, base + false_alarm
        other = (real & code.splat(plan.unanswered, I1)).select(no_answer, drop.select(dropped, stray))
        counter = (real & answered).select(cell, other)
        alarm = (miss & real & answered & ~skipped).select(false_alarm, self.sink)
        return skipped.select(self.sink, counter), alarm


def _pack(code: Emitter, values: Any) -> Any:
    return code.context.make_tuple(code.builder, _PAIR, [vector.value for vector in values])


@intrinsic
def locate_row(_: Any, rows: Any, plan: Any, margins: Any, index: Any) -> Any:
    """The counters of one row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, 1)
        return _pack(code, _Rules(code, I64, signature, args).at(args[3]))

    return _PAIR(rows, plan, margins, types.intp), emit


@intrinsic
def locate_values(_: Any, rows: Any, plan: Any, margins: Any, truth: Any, pred: Any) -> Any:
    """The counters of a row that holds these two values and is not masked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, 1)
        t, p = (code.splat(args[3 + side], context.get_data_type(rows[side].dtype)) for side in (0, 1))
        return _pack(code, _Rules(code, I64, signature, args).of(t, p, code.splat(0, I1)))

    return _PAIR(rows, plan, margins, truth, pred), emit


def _emit_block(rules: _Rules, block: Any, totals: list[Any]) -> None:
    start, size, home, out = block
    code, builder = rules.code, rules.code.builder
    sums = [cgutils.alloca_once_value(builder, code.splat(0, rules.item).value) for _ in totals]
    with cgutils.for_range_slice(builder, I64(0), size, I64(code.lanes)) as (offset, _):
        counters, alarms = rules.at(builder.add(start, offset))
        for array in (rules.truth, rules.slices):
            if array and isinstance(array[0], types.Array):
                # The loop that adds this block fetches the next one's predictions, so memory is never idle.
                code.prefetch(array[0], array[1], builder.add(builder.add(start, offset), size), I64(0))
        at_home = counters.equals(home)
        code.store(at_home.select(rules.sink, counters), out, offset)
        if rules.margins:
            code.store(alarms, out, builder.add(size, offset))
        for lane_sums, mask in zip(sums, (counters.equals(rules.plan.stray), at_home), strict=True):
            builder.store((mask.to(rules.item) + Vector(code, builder.load(lane_sums))).value, lane_sums)
    for total, lane_sums in zip(totals, sums, strict=True):
        builder.store(Vector(code, builder.load(lane_sums)).total(), total)


@intrinsic
def locate_block(_: Any, rows: Any, plan: Any, margins: Any, start: Any, size: Any, home: Any, out: Any) -> Any:
    """Write the counters of `size` rows to `out`, and any false alarms after them.

    `size` is a multiple of 64 below 4,096, so that a lane's sums fit in a byte. Returns the number of strays,
    and of rows whose counter is `home`. Those are written as skipped, since increments of one counter would each
    wait for the last.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        widest = max(kind.dtype.bitwidth for kind in (rows[0], rows[1], out))
        # Wider registers lower the clock of some processors, which slows the increments that follow.
        code = Emitter(context, builder, max(16, 256 // widest))
        rules = _Rules(code, context.get_data_type(out.dtype), signature, args)
        totals = [cgutils.alloca_once(builder, I64) for _ in range(2)]
        plan = rules.plan
        has_options = builder.trunc(reduce(builder.or_, (getattr(plan, name) for name in _OPTIONS)), I1)
        with builder.if_else(has_options) as (with_options, without):
            with with_options:
                _emit_block(rules, args[3:], totals)
            with without:
                rules.plan = plan._replace(**dict.fromkeys(_OPTIONS, 0))
                _emit_block(rules, args[3:], totals)
        return context.make_tuple(builder, _PAIR, [builder.load(total) for total in totals])

    return _PAIR(rows, plan, margins, types.intp, types.intp, types.int64, out), emit

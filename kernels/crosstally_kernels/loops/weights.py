"""The loop that adds located rows with weights."""

from typing import Any

from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils

from ..plan import SINKS, Plan
from .increments import BLOCK, add_with_square
from .intrinsics import LANES, below_mask, lowest_bit, never_inline, stack_buffer
from .jit import hot_loop, intrinsic
from .vectors import I1, I16, I64, Emitter, Vector

#: With more than this share of a block in one cell, only the other rows are visited.
_MOSTLY = 0.8
_WEIGHED = 16


class _Sum:
    """Writes the code of a running sum, which has a part in each lane."""

    def __init__(self, code: Emitter, item: Any) -> None:
        self._builder, self._zeros = code.builder, code.type_of(item)(None)
        self._add = code.builder.add if isinstance(item, ir.IntType) else code.builder.fadd
        self._lanes = cgutils.alloca_once_value(code.builder, self._zeros)

    def add(self, values: Any, where: Vector | None = None) -> None:
        if where is not None:
            values = self._builder.select(where.value, values, self._zeros)
        self._builder.store(self._add(self._builder.load(self._lanes), values), self._lanes)

    def total(self) -> Any:
        lanes = self._builder.load(self._lanes)
        sums = [self._builder.extract_element(lanes, I64(lane)) for lane in range(_WEIGHED)]
        while len(sums) > 1:
            sums = [self._add(*pair) for pair in zip(sums[::2], sums[1::2], strict=True)]
        return sums[0]


@intrinsic
def _weigh(_: Any, plan: Any, counters: Any, weights: Any, start: Any, size: Any, home: Any, amounts: Any) -> Any:
    """Write what each row adds to `amounts`, and send the rows whose counter is `home` to the sinks.

    Returns the weight, the squared weight and the number of those rows; the squared weight of all the rows; and
    whether any row that is not skipped has a bad weight. LLVM drops the sums that the caller does not read.
    """
    result = types.Tuple((amounts.dtype, types.float64, types.int64, types.float64, types.boolean))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, double = Emitter(context, builder, _WEIGHED), ir.DoubleType()
        plan: Any = Plan(*cgutils.unpack_tuple(builder, args[0]))
        item, amount = (context.get_data_type(array.dtype) for array in (counters, amounts))
        ones = Vector(code, code.type_of(amount)([1] * _WEIGHED))
        sinks = code.cycle(SINKS - 1, item) + plan.stray + 1
        home_weight, home_squares, all_squares = (_Sum(code, kind) for kind in (amount, double, double))
        rows, bad = (cgutils.alloca_once_value(builder, code.type_of(kind)(None)) for kind in (I16, I1))
        with cgutils.for_range_slice(builder, I64(0), args[4], I64(_WEIGHED)) as (offset, _):
            counter = code.load(counters, args[1], offset)
            given = code.load(weights, args[2], builder.add(args[3], offset))
            code.prefetch(weights, args[2], builder.add(builder.add(args[3], offset), args[4]), I64(0))
            unsound = given.is_not_weight() & (counter < plan.stray)
            # A dropped row counts as one, whatever it weighs.
            added = (counter < plan.dropped).select(given.to(amount), ones)
            as_float = added.value if added.is_float else builder.sitofp(added.value, code.type_of(double))
            square = builder.fmul(as_float, as_float)
            at_home = counter.equals(args[5])
            code.store(added, args[6], offset)
            code.store(at_home.select(sinks, counter), args[1], offset)
            home_weight.add(added.value, at_home)
            home_squares.add(square, at_home)
            all_squares.add(square)
            builder.store(builder.add(builder.load(rows), at_home.to(I16).value), rows)
            builder.store(builder.or_(builder.load(bad), unsound.value), bad)
        home_rows = Vector(code, builder.load(rows)).total()
        any_bad = builder.icmp_unsigned("!=", Vector(code, builder.load(bad)).bits(), I64(0))
        found = [home_weight.total(), home_squares.total(), home_rows, all_squares.total(), any_bad]
        return context.make_tuple(builder, result, found)

    return result(plan, counters, weights, types.intp, types.intp, types.int64, amounts), emit


@hot_loop
def add_weighted(
    sheet: Any, squares: Any, plan: Plan, margins: Any, counters: Any, weights: Any, start: int, size: int, home: int
) -> int:
    """Add a block that has no stray, and return its rows whose counter is `home`; or -1 if a weight is bad.

    The weights of those rows are summed apart, since additions to one counter would each wait for the last.
    """
    never_inline()
    amounts = stack_buffer(BLOCK, sheet)
    total, home_squares, at_home, all_squares, is_bad = _weigh(plan, counters, weights, start, size, home, amounts)
    if is_bad or not plan.step:
        return -1 if is_bad else int(at_home)
    sheet[uint64(home)] += total
    if squares is not None:
        squares[uint64(home)] += home_squares
        squares[uint64(plan.stray)] += all_squares
    if at_home > _MOSTLY * size:
        for first in range(0, size, LANES):
            others = below_mask(counters, first, plan.stray)
            while others:
                j = first + lowest_bit(others)
                add_with_square(sheet, squares, counters[j], amounts[j])
                others &= others - uint64(1)
    else:
        for j in range(size):
            add_with_square(sheet, squares, counters[j], amounts[j])
    if margins is not None:
        for j in range(size):
            add_with_square(sheet, squares, counters[size + j], amounts[j])
    return int(at_home)

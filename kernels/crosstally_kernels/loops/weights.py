"""The loop that adds located rows with weights."""

from typing import Any

from numba import types, uint64
from numba.core import cgutils

from ..plan import SINKS, Plan
from .increments import BLOCK
from .intrinsics import LANES, below_mask, lowest_bit, never_inline, stack_buffer
from .jit import hot_loop, intrinsic
from .vectors import I1, I16, I64, Emitter, Vector

#: With more than this share of a block in one cell, only the other rows are visited.
_MOSTLY = 0.8
_WEIGHED = 16


@intrinsic
def _weigh(_: Any, plan: Any, counters: Any, weights: Any, start: Any, size: Any, home: Any, amounts: Any) -> Any:
    """Write what each row adds to `amounts`, and send the rows whose counter is `home` to the sinks.

    Returns the weight and the number of those rows, and whether any row that is not skipped has a bad weight.
    """
    result = types.Tuple((amounts.dtype, types.int64, types.boolean))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, is_float = Emitter(context, builder, _WEIGHED), isinstance(amounts.dtype, types.Float)
        plan: Any = Plan(*cgutils.unpack_tuple(builder, args[0]))
        item, amount = (context.get_data_type(array.dtype) for array in (counters, amounts))
        zeros, ones = (Vector(code, code.type_of(amount)([value] * _WEIGHED)) for value in (0, 1))
        sinks, add = code.cycle(SINKS - 1, item) + plan.stray + 1, builder.fadd if is_float else builder.add
        total, rows, bad = (cgutils.alloca_once_value(builder, code.type_of(kind)(None)) for kind in (amount, I16, I1))
        with cgutils.for_range_slice(builder, I64(0), args[4], I64(_WEIGHED)) as (offset, _):
            counter, given = (
                code.load(counters, args[1], offset),
                code.load(weights, args[2], builder.add(args[3], offset)),
            )
            code.prefetch(weights, args[2], builder.add(builder.add(args[3], offset), args[4]), I64(0))
            unsound = given.is_not_weight() & (counter < plan.stray)
            # A dropped row counts as one, whatever it weighs.
            added, at_home = (counter < plan.dropped).select(given.to(amount), ones), counter.equals(args[5])
            code.store(added, args[6], offset)
            code.store(at_home.select(sinks, counter), args[1], offset)
            builder.store(add(builder.load(total), at_home.select(added, zeros).value), total)
            builder.store(builder.add(builder.load(rows), at_home.to(I16).value), rows)
            builder.store(builder.or_(builder.load(bad), unsound.value), bad)
        sums = [builder.extract_element(builder.load(total), I64(lane)) for lane in range(_WEIGHED)]
        while len(sums) > 1:
            sums = [add(*pair) for pair in zip(sums[::2], sums[1::2], strict=True)]
        any_bad = builder.icmp_unsigned("!=", Vector(code, builder.load(bad)).bits(), I64(0))
        return context.make_tuple(builder, result, [sums[0], Vector(code, builder.load(rows)).total(), any_bad])

    return result(plan, counters, weights, types.intp, types.intp, types.int64, amounts), emit


@hot_loop
def add_weighted(
    sheet: Any, plan: Plan, margins: Any, counters: Any, weights: Any, start: int, size: int, home: int
) -> int:
    """Add a block that has no stray, and return its rows whose counter is `home`; or -1 if a weight is bad.

    The weights of those rows are summed apart, since additions to one counter would each wait for the last.
    """
    never_inline()
    amounts = stack_buffer(BLOCK, sheet)
    total, at_home, is_bad = _weigh(plan, counters, weights, start, size, home, amounts)
    if is_bad or not plan.step:
        return -1 if is_bad else int(at_home)
    sheet[uint64(home)] += total
    if at_home > _MOSTLY * size:
        for first in range(0, size, LANES):
            others = below_mask(counters, first, plan.stray)
            while others:
                j = first + lowest_bit(others)
                sheet[counters[j]] += amounts[j]
                others &= others - uint64(1)
    else:
        for j in range(size):
            sheet[counters[j]] += amounts[j]
    if margins is not None:
        for j in range(size):
            sheet[counters[size + j]] += amounts[j]
    return int(at_home)

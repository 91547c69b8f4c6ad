"""Vector code for the arg max of rows whose scores are consecutive."""

from typing import Any

from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .vectors import I32, I64, LINE_BYTES, Emitter, Vector

#: The rows that `best_across` takes.
ACROSS_ROWS = 16
_AHEAD_BYTES = 4096


@intrinsic
def best_across(_: Any, scores: Any, classes: Any, infinity: Any, winners: Any, at: Any) -> Any:
    """Store the arg max of `ACROSS_ROWS` rows that follow each other without a gap. `classes` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        k = classes.literal_value
        code = Emitter(context, builder, ACROSS_ROWS)
        line = min(ACROSS_ROWS, 8 * LINE_BYTES // scores.dtype.bitwidth)
        (table,) = Emitter(context, builder, k * ACROSS_ROWS).stream([(scores, args[0])], I64(0), line)
        best = table.take(range(0, k * ACROSS_ROWS, k)).order_key(args[2])
        winner = code.splat(0, I32)
        for index in range(1, k):
            key = table.take(range(index, k * ACROSS_ROWS, k)).order_key(args[2])
            higher = key.is_above(best)
            best = higher.select(key, best)
            winner = higher.select(code.splat(index, I32), winner)
        code.store(best.equals(scores.dtype.maxval).select(code.splat(k, I32), winner), args[3], args[4])

    return types.void(scores, classes, scores.dtype, winners, types.intp), emit


@intrinsic
def best_of_row(_: Any, scores: Any, lanes: Any, classes: Any, infinity: Any) -> Any:
    """The arg max of a row, or `classes` for NaN. It is read in vectors of `lanes`, and the last may overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, lanes.literal_value)
        # Each lane keeps its highest key, and where the first vector that held it begins.
        highest = cgutils.alloca_once_value(builder, code.load(scores, args[0], I64(0)).order_key(args[3]).value)
        starts = cgutils.alloca_once_value(builder, code.splat(0, I32).value)

        def look_at(start: Any) -> None:
            key = code.load(scores, args[0], start).order_key(args[3])
            held = Vector(code, builder.load(highest))
            higher = key.is_above(held)
            builder.store(higher.select(key, held).value, highest)
            builder.store(higher.select(code.splat(start, I32), Vector(code, builder.load(starts))).value, starts)

        last = builder.sub(args[2], I64(code.lanes))
        with cgutils.for_range_slice(builder, I64(code.lanes), last, I64(code.lanes)) as (start, _):
            code.prefetch(scores, args[0], start, I64(_AHEAD_BYTES))
            look_at(start)
        look_at(last)
        keys = Vector(code, builder.load(highest))
        positions = code.cycle(code.lanes, I32) + Vector(code, builder.load(starts))
        best = keys.reduced("smax")
        first = builder.zext(keys.equals(best).select(positions, -1).reduced("umin"), I64)
        return builder.select(builder.icmp_signed("==", best, best.type(scores.dtype.maxval)), args[2], first)

    return types.int64(scores, lanes, types.int64, scores.dtype), emit

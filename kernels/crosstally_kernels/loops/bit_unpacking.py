"""Vector code that turns packed indices of up to eight bits into the bytes that a dictionary has for them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .memory import address_of
from .vectors import I8, I16, I32, I64

#: The indices that are unpacked at once: four groups of eight.
LANES = 32
#: A processor looks up this many bytes, among as many, in one instruction.
_SHUFFLED = 16


def _splat(builder: Any, value: Any, kind: Any) -> Any:
    value = builder.trunc(value, kind.element) if kind.element != value.type else value
    first = builder.insert_element(kind(None), value, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, kind.count)(None))


def _load(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _spread(builder: Any, groups: Any, width: Any) -> Any:
    """Each word has eight indices in its low bits. Halving three times gives each index a byte."""
    for item, indices in ((I64, 4), (I32, 2), (I16, 1)):
        kind = ir.VectorType(item, 8 * LANES // item.width)
        words = builder.bitcast(groups, kind)
        bits = builder.mul(width, I64(indices))
        mask = _splat(builder, builder.sub(builder.shl(I64(1), bits), I64(1)), kind)
        upper = builder.and_(builder.lshr(words, _splat(builder, bits, kind)), mask)
        groups = builder.or_(builder.and_(words, mask), builder.shl(upper, kind([item.width // 2] * kind.count)))
    return builder.bitcast(groups, ir.VectorType(I8, LANES))


def _shuffled(builder: Any, table: Any, indices: Any) -> Any:
    """LLVM knows this pattern as one instruction."""
    found = table.type(None)
    for lane in map(I32, range(_SHUFFLED)):
        found = builder.insert_element(
            found, builder.extract_element(table, builder.extract_element(indices, lane)), lane
        )
    return found


def _lanes(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


@intrinsic
def look_up_packed(
    _: Any, data: Any, at: Any, width: Any, entries: Any, first: Any, size: Any, out: Any, row: Any
) -> Any:
    """Write `LANES` bytes from `row` on, from a dictionary of `size` entries that begins at `first`.

    Returns a bit for each index that it lacks. This reads and writes into the slack of all three arrays.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, at, width, _, first, size, _, row = args
        groups = ir.VectorType(I64, LANES // 8)(None)
        kind = ir.VectorType(I8, LANES)
        for group in range(LANES // 8):
            start = address_of(context, builder, data, args[0], builder.add(at, builder.mul(width, I64(group))), I64(8))
            groups = builder.insert_element(groups, _load(builder, start, I64), I32(group))
        indices = _spread(builder, groups, width)

        def among(start: Any) -> Any:
            pointer = address_of(context, builder, entries, args[3], builder.add(first, start), I64(_SHUFFLED))
            table = _load(builder, pointer, ir.VectorType(I8, _SHUFFLED))
            last = kind([_SHUFFLED - 1] * LANES)
            # With a mask in place of this minimum, LLVM would move half of the pattern out of the loop.
            within = builder.sub(indices, _splat(builder, start, kind))
            within = builder.select(builder.icmp_unsigned("<", within, last), within, last)
            halves = [_lanes(builder, within, within, range(half, half + _SHUFFLED)) for half in (0, _SHUFFLED)]
            lower, upper = (_shuffled(builder, table, half) for half in halves)
            return _lanes(builder, lower, upper, range(LANES))

        codes = cgutils.alloca_once_value(builder, among(I64(0)))
        with cgutils.for_range_slice(builder, I64(_SHUFFLED), size, I64(_SHUFFLED)) as (start, _):
            is_later = builder.icmp_unsigned(">=", indices, _splat(builder, start, kind))
            builder.store(builder.select(is_later, among(start), builder.load(codes)), codes)
        target = address_of(context, builder, out, args[6], row, I64(LANES))
        builder.store(builder.load(codes), builder.bitcast(target, kind.as_pointer()), align=1)
        is_lacking = builder.icmp_unsigned(">", indices, _splat(builder, builder.sub(size, I64(1)), kind))
        return builder.zext(builder.bitcast(is_lacking, I32), I64)

    return types.int64(data, types.int64, types.int64, entries, types.int64, types.int64, out, types.int64), emit

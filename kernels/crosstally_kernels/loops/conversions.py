"""The Numba encoders that turn one float a row, or several codes, into one small integer."""

from typing import Any

import numpy as np
from numba import from_dtype, int32, int64, uint32, void

from .jit import Definition, array_type, intrinsic
from .vectors import I8, I64, Emitter

_CUT_AT_ONCE = 32


@intrinsic
def _cut(_: Any, bits: Any, at: Any, low: Any, span: Any, infinity: Any, codes: Any, lanes: Any) -> Any:
    """Write the sides of so many scores. Left to itself, LLVM would take only as many as fill one vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Emitter(context, builder, lanes.literal_value)
        scores = code.load(bits, args[0], args[1])
        is_nan = (scores & 2 ** (scores.item.width - 1) - 1).is_above(args[4])
        reaches = (scores - args[2] <= args[3]).to(scores.item)
        sides = is_nan.select(code.splat(2, scores.item), reaches).to(I8)
        code.store(sides, code.address(codes, args[5], I64(0)), args[1])

    return void(bits, int64, int64, int64, int64, codes, lanes), emit


def cutting(item: int) -> Definition:
    def sides(bits: Any, low: int, span: int, infinity: int, codes: Any) -> int:
        whole = len(bits) - len(bits) % _CUT_AT_ONCE
        for at in range(0, whole, _CUT_AT_ONCE):
            _cut(bits, at, low, span, infinity, codes, _CUT_AT_ONCE)
        for at in range(whole, len(bits)):
            _cut(bits, at, low, span, infinity, codes, 1)
        return 0

    return Definition(sides, (array_type(f"i{item}"), int64, int64, int64, array_type("u1", writable=True)))


def converting(item: int, code_bytes: int) -> Definition:
    kind = from_dtype(np.dtype(f"f{item}"))
    low, high = (0, 256) if code_bytes == 1 else (-(2**31), 2**31)

    def whole_numbers(values: Any, codes: Any) -> int:
        others = int32(0)
        for i in range(len(values)):
            value = values[i]
            # The conversion of a NaN, or of a value out of range, is undefined.
            whole = int32(value if (value >= kind(low)) & (value < kind(high)) else kind(0))
            codes[i] = whole
            others = int32(others + int32(kind(whole) != value))
        return int(others)

    codes = array_type("u1" if code_bytes == 1 else "i4", writable=True)
    return Definition(whole_numbers, (array_type(f"f{item}"), codes))


def folding(item: int) -> Definition:
    kind = from_dtype(np.dtype(f"u{item}"))

    def fold(values: Any, low: int, highest: int, index: Any) -> int:
        size = uint32(highest + 1)
        worst = kind(0)
        for i in range(len(values)):
            # The subtraction wraps, so one comparison tests both ends of the range.
            offset = kind(values[i] - kind(low))
            worst = max(worst, offset)
            index[i] = uint32(index[i] * size) + uint32(offset)
        return int(worst <= kind(highest))

    return Definition(fold, (array_type(f"u{item}"), int64, int64, array_type("u4", writable=True)))

"""The Numba encoders that turn one float a row, or several codes, into one small integer."""

from typing import Any

import numpy as np
from numba import from_dtype, int32, int64, uint8, uint32

from .intrinsics import order_key
from .jit import Definition, array_type


def cutting(item: int) -> Definition:
    kind = from_dtype(np.dtype(f"i{item}"))
    nan = 2 ** (8 * item - 1) - 1

    def sides(bits: Any, threshold: int, infinity: int, codes: Any) -> int:
        lowest = order_key(kind(threshold), kind(infinity))
        for i in range(len(bits)):
            key = order_key(bits[i], kind(infinity))
            codes[i] = uint8(key >= lowest) + uint8(key == kind(nan))
        return 0

    return Definition(sides, (array_type(f"i{item}"), int64, int64, array_type("u1", writable=True)))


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

"""Turn one float a row, or several codes, into one small integer."""

from typing import Any

import numpy as np

from .cache import kernel
from .contract import Array


def sides(scores: Array, threshold: Array) -> Array:
    """0 for a score below the threshold, 1 for one that reaches it, and 2 for NaN."""
    codes = np.empty(len(scores), np.uint8)
    bits = f"i{scores.itemsize}"
    magnitude, infinity = np.array([abs(threshold[0]), np.inf], scores.dtype).view(bits).tolist()
    sign = 1 << (8 * scores.itemsize - 1)
    # As unsigned integers, the bits of the scores that reach a threshold are one range.
    low = magnitude if threshold[0] > 0 else 0
    high = sign - 1 if threshold[0] > 0 else sign + magnitude
    kernel("conversions.cutting", scores.itemsize)(scores.view(bits), low, high - low, infinity, codes)
    return codes


def whole_numbers(values: Array, dtype: Any) -> tuple[Array, int]:
    """float32 or float64 values as uint8 or int32, and how many of them that changes."""
    codes = np.empty(len(values), dtype)
    return codes, kernel("conversions.converting", values.itemsize, codes.itemsize)(values, codes)


def fold(values: Array, low: int, size: int, index: Array) -> bool:
    """Give a uint32 `index` one more axis, and say whether all the values were in range. `low` is a bit pattern."""
    return bool(
        kernel("conversions.folding", values.itemsize)(values.view(f"u{values.itemsize}"), low, size - 1, index)
    )

"""An exact sweep. Two threads take the scores below and above their median."""

from collections.abc import Callable

import numpy as np

from .cache import kernel
from .plan import Array

#: The bits that one pass sorts by.
DIGIT = 11
DIGITS = 2**DIGIT
#: The median is taken of about this many scores.
_SAMPLE = 2**11


def count_scores(
    scores: Array, is_positive: Array, side_by_side: Callable[[Callable[[int], Array]], list[Array]]
) -> tuple[Array, Array, Array]:
    """See `Backend.count_scores`."""
    split, sort, merge = (kernel(f"sorting.{step}", scores.itemsize) for step in ("splitting", "sorting", "merging"))
    unsigned = f"u{scores.itemsize}"
    size, step = len(scores), len(scores) // _SAMPLE + 1
    pivot = step * int(scores[::step].argsort()[len(scores[::step]) // 2])
    found = (np.empty_like(scores), np.empty(size, np.int64), np.empty(size, np.int64))

    def count_half(upper: int) -> Array:
        """Returns where in `found` its entries begin and end."""
        keys, spare = np.empty((2, size), unsigned)
        low, high = split(scores.view(unsigned), is_positive, keys, pivot, upper)
        sides = []
        for part in (slice(low), slice(high, None)):
            swaps = sort(keys[part], spare[part], np.zeros(6 * DIGITS, np.int64))
            sides.append((spare if swaps % 2 else keys)[part])
        start = high - low if upper else 0
        entries = merge(*sides, found[0].view(unsigned)[start:], found[1][start:], found[2][start:])
        return np.array([start, start + entries])

    (_, lower), (start, stop) = side_by_side(count_half)
    size = lower + stop - start
    for each in found if start > lower else ():
        each[lower:size] = each[start:stop]
    # Where few scores are distinct, a view would keep far more memory alive than it shows.
    distinct, negatives, positives = (each[:size].copy() if 2 * size < len(each) else each[:size] for each in found)
    return distinct, negatives, positives

"""The Numba kernels of an exact sweep: sort the negatives' and the positives' scores apart, and merge them.

Scores are sorted as unsigned integers that have the same order, by radix. No index travels with them.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int64, uint64

from ..sorting import DIGIT, DIGITS
from .jit import Definition, array_type


def _keys(item: int) -> tuple[Any, Any]:
    """The type of a key, and its highest bit."""
    return from_dtype(np.dtype(f"u{item}")), np.dtype(f"u{item}").type(1 << 8 * item - 1)


def splitting(item: int) -> Definition:
    kind, sign = _keys(item)

    def split_by_class(bits: Any, is_positive: Any, keys: Any, pivot: int, upper: int) -> tuple[int, int]:
        """Of one side of the pivot, put the negatives first and the positives last. Returns the gap between them."""
        low, high = 0, len(keys) - 1
        # Both zeros get one key.
        middle = kind(sign - (bits[pivot] ^ sign)) if bits[pivot] >= sign else kind(sign + bits[pivot])
        for i in range(len(bits)):
            key = kind(sign - (bits[i] ^ sign)) if bits[i] >= sign else kind(sign + bits[i])
            keys[uint64(low)] = keys[uint64(high)] = key
            taken = int64(int64(key >= middle) == upper)
            positive = taken & int64(is_positive[i] != 0)
            low, high = low + taken - positive, high - positive
        return low, high + 1

    arrays = (array_type(f"u{item}"), array_type("u1"), array_type(f"u{item}", writable=True))
    return Definition(split_by_class, (*arrays, int64, int64))


def sorting(item: int) -> Definition:
    passes = -(-8 * item // DIGIT)

    def radix_sort(keys: Any, spare: Any, starts: Any) -> int:
        for i in range(len(keys)):
            for turn in range(passes):
                starts[uint64(turn * DIGITS) + (uint64(keys[i]) >> uint64(turn * DIGIT) & uint64(DIGITS - 1))] += 1
        swaps = 0
        for turn in range(passes):
            first, shift, total, largest = uint64(turn * DIGITS), uint64(turn * DIGIT), 0, 0
            for digit in range(first, first + uint64(DIGITS)):
                largest = max(largest, starts[digit])
                starts[digit], total = total, total + starts[digit]
            if largest == len(keys):
                continue
            for i in range(len(keys)):
                at = first + (uint64(keys[i]) >> shift & uint64(DIGITS - 1))
                spare[uint64(starts[at])] = keys[i]
                starts[at] += 1
            keys, spare, swaps = spare, keys, swaps + 1
        return swaps

    keys = array_type(f"u{item}", writable=True)
    return Definition(radix_sort, (keys, keys, array_type("i8", writable=True)))


def merging(item: int) -> Definition:
    kind, sign = _keys(item)
    last = np.dtype(f"u{item}").type(2 ** (8 * item) - 1)

    def merge_classes(negative: Any, positive: Any, scores: Any, negatives: Any, positives: Any) -> int:
        i, j, at, before, run_negative, run_positive = 0, 0, -1, last, 0, 0
        for _ in range(len(negative) + len(positive)):
            # No score has the last key, which is that of a NaN.
            one = negative[uint64(i)] if i < len(negative) else last
            other = positive[uint64(j)] if j < len(positive) else last
            side, key = int64(other < one), min(one, other)
            same = int64(key == before)
            at, i, j, before = at + 1 - same, i + 1 - side, j + side, key
            run_negative, run_positive = run_negative * same + 1 - side, run_positive * same + side
            scores[uint64(at)] = kind(key - sign) if key >= sign else kind((sign - key) | sign)
            negatives[uint64(at)], positives[uint64(at)] = run_negative, run_positive
        return at + 1

    keys, counts = array_type(f"u{item}"), array_type("i8", writable=True)
    return Definition(merge_classes, (keys, keys, array_type(f"u{item}", writable=True), counts, counts))

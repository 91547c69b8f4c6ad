"""The Numba kernels of an exact sweep: sort the negatives' and the positives' scores apart, and merge them.

Scores are sorted as unsigned integers that have the same order. No index travels with them.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int64, uint64

from ..sorting import DIGIT, DIGITS
from .jit import Definition, array_type

#: With one positive for this many negatives or more, a branch on the class is seldom mispredicted.
_RARE = 32


def _keys(item: int) -> tuple[Any, Any]:
    """The type of a key, and its highest bit."""
    return from_dtype(np.dtype(f"u{item}")), np.dtype(f"u{item}").type(1 << 8 * item - 1)


def splitting(item: int) -> Definition:
    kind, sign = _keys(item)

    def split_by_class(bits: Any, is_positive: Any, keys: Any, pivot: int, upper: int) -> tuple[int, int]:
        """Of the scores taken, put the negatives first and the positives last. Returns the gap between them."""
        low = 0
        high = len(keys) - 1
        # Both zeros get one key.
        middle = kind(sign - (bits[pivot] ^ sign)) if bits[pivot] >= sign else kind(sign + bits[pivot])
        for i in range(len(bits)):
            key = kind(sign - (bits[i] ^ sign)) if bits[i] >= sign else kind(sign + bits[i])
            keys[uint64(low)] = keys[uint64(high)] = key
            taken = int64(int64(key >= middle) != 1 - upper)
            positive = taken & int64(is_positive[i] != 0)
            low = low + taken - positive
            high = high - positive
        return low, high + 1

    arrays = (array_type(f"u{item}"), array_type("u1"), array_type(f"u{item}", writable=True))
    return Definition(split_by_class, (*arrays, int64, int64))


def by_radix(item: int, counter_bytes: int) -> Definition:
    passes = -(-8 * item // DIGIT)

    def radix_sort(keys: Any, spare: Any, starts: Any) -> int:
        """Returns how often the keys have moved between the two arrays."""
        for i in range(len(keys)):
            for turn in range(passes):
                starts[uint64(turn * DIGITS) + (uint64(keys[i]) >> uint64(turn * DIGIT) & uint64(DIGITS - 1))] += 1
        moves = 0
        for turn in range(passes):
            first = uint64(turn * DIGITS)
            shift = uint64(turn * DIGIT)
            total = 0
            largest = 0
            for digit in range(first, first + uint64(DIGITS)):
                size = int64(starts[digit])
                starts[digit] = total
                total = total + size
                largest = max(largest, size)
            if largest == len(keys):
                continue
            for i in range(len(keys)):
                at = first + (uint64(keys[i]) >> shift & uint64(DIGITS - 1))
                spare[uint64(starts[at])] = keys[i]
                starts[at] += 1
            keys, spare, moves = spare, keys, moves + 1
        return moves

    keys = array_type(f"u{item}", writable=True)
    return Definition(radix_sort, (keys, keys, array_type(f"u{counter_bytes}", writable=True)))


def merging(item: int) -> Definition:
    kind, sign = _keys(item)
    last = np.dtype(f"u{item}").type(2 ** (8 * item) - 1)

    def merge_classes(negative: Any, positive: Any, scores: Any, negatives: Any, positives: Any) -> int:
        i = 0
        j = 0
        at = -1
        before = last
        run_negative = 0
        run_positive = 0
        are_rare = len(positive) * _RARE <= len(negative)
        while i + j < len(negative) + len(positive):
            if are_rare:
                following = positive[uint64(j)] if j < len(positive) else last
                while i < len(negative) and before < negative[uint64(i)] < following:
                    at, i, before, run_negative, run_positive = at + 1, i + 1, negative[uint64(i)], 1, 0
                    scores[uint64(at)] = kind(before - sign) if before >= sign else kind((sign - before) | sign)
                    negatives[uint64(at)] = 1
                    positives[uint64(at)] = 0
                if i + j == len(negative) + len(positive):
                    break
            # No score has the last key, which is that of a NaN.
            one = negative[uint64(i)] if i < len(negative) else last
            other = positive[uint64(j)] if j < len(positive) else last
            side = int64(other < one)
            key = min(one, other)
            same = int64(key == before)
            at = at + 1 - same
            i = i + 1 - side
            j = j + side
            before = key
            run_negative = run_negative * same + 1 - side
            run_positive = run_positive * same + side
            scores[uint64(at)] = kind(key - sign) if key >= sign else kind((sign - key) | sign)
            negatives[uint64(at)] = run_negative
            positives[uint64(at)] = run_positive
        return at + 1

    keys = array_type(f"u{item}")
    counts = array_type("i8", writable=True)
    return Definition(merge_classes, (keys, keys, array_type(f"u{item}", writable=True), counts, counts))

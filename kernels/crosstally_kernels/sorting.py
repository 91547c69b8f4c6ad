"""The Numba kernels of an exact sweep: sort the negatives' and the positives' scores apart, and merge them.

Scores are sorted as unsigned integers that have the same order, by radix. No index travels with them. Two threads
take the scores below and above their median.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, int64, uint64

from .jit import array_type, compile_kernel
from .plan import Array

_DIGIT = 11
_DIGITS = 2**_DIGIT
#: The median is taken of about this many scores.
_SAMPLE = 2**11


class _Kernels(NamedTuple):
    split: Callable[..., Any]
    sort: Callable[..., int]
    merge: Callable[..., int]


@cache
def _kernels(item: int) -> _Kernels:
    kind, passes = from_dtype(np.dtype(f"u{item}")), -(-8 * item // _DIGIT)
    sign, last = np.dtype(f"u{item}").type(1 << 8 * item - 1), np.dtype(f"u{item}").type(2 ** (8 * item) - 1)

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

    def radix_sort(keys: Any, spare: Any, starts: Any) -> int:
        for i in range(len(keys)):
            for turn in range(passes):
                starts[uint64(turn * _DIGITS) + (uint64(keys[i]) >> uint64(turn * _DIGIT) & uint64(_DIGITS - 1))] += 1
        swaps = 0
        for turn in range(passes):
            first, shift, total, largest = uint64(turn * _DIGITS), uint64(turn * _DIGIT), 0, 0
            for digit in range(first, first + uint64(_DIGITS)):
                largest = max(largest, starts[digit])
                starts[digit], total = total, total + starts[digit]
            if largest == len(keys):
                continue
            for i in range(len(keys)):
                at = first + (uint64(keys[i]) >> shift & uint64(_DIGITS - 1))
                spare[uint64(starts[at])] = keys[i]
                starts[at] += 1
            keys, spare, swaps = spare, keys, swaps + 1
        return swaps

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

    keys, out = array_type(f"u{item}"), array_type(f"u{item}", writable=True)
    counts = array_type("i8", writable=True)
    return _Kernels(
        compile_kernel(split_by_class, (item,), (keys, array_type("u1"), out, int64, int64)),
        compile_kernel(radix_sort, (item,), (out, out, counts)),
        compile_kernel(merge_classes, (item,), (keys, keys, out, counts, counts)),
    )


def count_scores(
    scores: Array, is_positive: Array, side_by_side: Callable[[Callable[[int], Array]], list[Array]]
) -> tuple[Array, Array, Array]:
    """See `Backend.count_scores`."""
    kernels, unsigned = _kernels(scores.itemsize), f"u{scores.itemsize}"
    size, step = len(scores), len(scores) // _SAMPLE + 1
    pivot = step * int(scores[::step].argsort()[len(scores[::step]) // 2])
    found = (np.empty_like(scores), np.empty(size, np.int64), np.empty(size, np.int64))

    def count_half(upper: int) -> Array:
        """Returns where in `found` its entries begin and end."""
        keys, spare = np.empty((2, size), unsigned)
        low, high = kernels.split(scores.view(unsigned), is_positive, keys, pivot, upper)
        sides = []
        for part in (slice(low), slice(high, None)):
            swaps = kernels.sort(keys[part], spare[part], np.zeros(6 * _DIGITS, np.int64))
            sides.append((spare if swaps % 2 else keys)[part])
        start = high - low if upper else 0
        entries = kernels.merge(*sides, found[0].view(unsigned)[start:], found[1][start:], found[2][start:])
        return np.array([start, start + entries])

    (_, lower), (start, stop) = side_by_side(count_half)
    size = lower + stop - start
    for each in found if start > lower else ():
        each[lower:size] = each[start:stop]
    # Where few scores are distinct, a view would keep far more memory alive than it shows.
    distinct, negatives, positives = (each[:size].copy() if 2 * size < len(each) else each[:size] for each in found)
    return distinct, negatives, positives

"""An exact sweep. Two threads take half of the classes each, or the scores below and above their median."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .cache import kernel
from .contract import Array
from .processors import numpy_sorts_slowly

#: The distinct scores in rising order, with the negatives and the positives that have each.
Counted: TypeAlias = tuple[Array, Array, Array]
#: Gives ``[work(0), work(1)]``, from two threads if it may.
SideBySide: TypeAlias = Callable[[Callable[[int], Array]], list[Array]]
#: The median is taken of about this many scores. Fewer than the second are not cut in two.
_SAMPLE = 2**11
_HALVED = 2**16
#: For `split`: all the scores, or those below the pivot, or those from it up.
_ALL = -1
_LOWER = 0
_UPPER = 1
#: The radix sort takes this many bits at a time.
DIGIT = 11
DIGITS = 2**DIGIT


def count_scores(scores: Array, is_positive: Array, side_by_side: SideBySide) -> list[Counted]:
    """See `Backend.count_scores`."""
    # One block of memory is far quicker to touch than many small ones.
    found = (np.empty_like(scores), np.empty(scores.shape, np.int64), np.empty(scores.shape, np.int64))
    rows = [(scores[at], is_positive[at], (found[0][at], found[1][at], found[2][at])) for at in range(len(scores))]
    if scores.shape[1] >= _HALVED:
        sizes = [_count_in_halves(*row, side_by_side) for row in rows]
    else:
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        shares = side_by_side(lambda half: np.array([_count(*row, 0, _ALL)[1] for row in halves[half]]))
        sizes = [size for share in shares for size in share.tolist()]
    # Where few scores are distinct, a view would keep far more memory alive than it shows.
    kept = np.copy if 2 * sum(sizes) < scores.size else np.asarray
    return [(kept(a[:size]), kept(b[:size]), kept(c[:size])) for (*_, (a, b, c)), size in zip(rows, sizes, strict=True)]


def _count(scores: Array, is_positive: Array, found: Counted, pivot: int, which: int) -> tuple[int, int]:
    """Returns where in `found` the entries begin and end."""
    keys = np.empty(len(scores), f"u{scores.itemsize}")
    low, high = kernel("sorting.splitting", scores.itemsize)(scores, is_positive, keys, pivot, which)
    negative = sort_keys(keys[:low])
    positive = sort_keys(keys[high:])
    start = high - low if which == _UPPER else 0
    return start, start + kernel("sorting.merging", scores.itemsize)(negative, positive, *(a[start:] for a in found))


def sort_keys(keys: Array) -> Array:
    """Unsigned integers in rising order. The keys themselves are overwritten."""
    if len(keys) < DIGITS or not numpy_sorts_slowly():
        keys.sort()
        return keys
    spare = np.empty_like(keys)
    starts = np.zeros(6 * DIGITS, np.uint32 if len(keys) < 2**32 else np.uint64)
    if kernel("sorting.by_radix", keys.itemsize, starts.itemsize)(keys, spare, starts) % 2:
        return spare
    return keys


def _count_in_halves(scores: Array, is_positive: Array, found: Counted, side_by_side: SideBySide) -> int:
    step = len(scores) // _SAMPLE + 1
    pivot = step * int(scores[::step].argsort()[len(scores[::step]) // 2])
    halves = (_LOWER, _UPPER)
    (_, lower), (start, stop) = side_by_side(lambda at: np.array(_count(scores, is_positive, found, pivot, halves[at])))
    size = int(lower + stop - start)
    for each in found if start > lower else ():
        each[lower:size] = each[start:stop]
    return size

"""Choose the kernel for the arg max of scores, and call it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .cache import Key, is_repaid, kernel
from .contract import LINE_BYTES, Array, Scores
from .strides import merge_axes

#: Up to this many classes, neighbouring rows share a vector.
_ACROSS_CLASSES = 8
#: A call of NumPy's arg max costs as much as this many scores more, so a training loop gets the kernel in the end.
_ITEMS_FOR_A_CALL = 2**15
_NONE = np.zeros(0, np.uint32)


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    score_bytes: int
    winner_bytes: int
    #: The classes, if they are few and the rows follow each other without a gap; otherwise 0.
    across: int
    #: The lanes of `best_of_row`, or 0 if the scores of a row are not consecutive.
    lanes: int


@lru_cache(64)
def _axes(shape: tuple[int, ...], strides: tuple[int, ...], item: int) -> Array:
    lengths, steps = merge_axes(shape, [strides])
    return np.array([lengths, [step // item for (step,) in steps]], np.int64).T[::-1].flatten()


@lru_cache(64)
def _choose(item: int, classes: int, planes: bool, gapless: bool) -> Key:
    # The largest power of two that fits both in a row and in a cache line.
    lanes = 0
    if not planes:
        lanes = min(1 << (classes.bit_length() - 1), LINE_BYTES // item)
    across = 0
    if lanes and gapless and classes <= _ACROSS_CLASSES:
        across = classes
    return "scores.finding", Variant(item, 1 if classes < 256 else 4, across, lanes)


def arg_max(scores: Scores, truth: Array | None, ranked: bool, waits: bool) -> tuple[Array, Array | None] | None:
    """The scores must be consecutive along the classes, or along the innermost other axis.

    Unless it `waits` for the compiler in any case, this returns None while that would not be repaid.
    """
    bits, infinity, start, stop = scores
    item = bits.itemsize
    k = bits.shape[-1]
    class_stride = bits.strides[-1] // item
    winners = np.empty(stop - start, np.uint8 if k < 256 else np.uint32)
    ranks = _NONE
    if ranked:
        ranks = np.zeros(stop - start, np.uint32)
    axes = _axes(bits.shape[:-1], bits.strides[:-1], item)
    at = (bits.ctypes.data, start, class_stride, infinity, k)
    key = _choose(item, k, class_stride != 1, bool(axes[1] == k))
    if not (waits or is_repaid(key, k * (stop - start) + _ITEMS_FOR_A_CALL)):
        return None
    kernel(*key)(winners, _NONE if truth is None else truth, ranks, axes, at)
    return winners, ranks if ranked else None

"""The Numba kernel for scores: the arg max of each row and the rank of its truth, a tile of rows at a time."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, int32, int64, types, uint32

from .intrinsics import LANES, never_inline, order_key, pointer_to, prefetch, stack_buffer
from .jit import array_type, compile_kernel, helper, hot_loop
from .plan import Array, Scores
from .strides import merge_axes

#: Rows whose best scores are held at once, and scores of one row that are searched for its best at once.
TILE, SPAN = 1024, 256
_AHEAD_BYTES = 4096
_NONE = np.zeros(0, np.uint32)


@hot_loop
def _best_of_row(scores: Any, classes: int, infinity: Any, nan: Any) -> int:
    """The arg max of consecutive scores, or `classes` for NaN."""
    never_inline()
    best, best_start = order_key(scores[0], infinity), 0
    for start in range(0, classes, SPAN):
        highest, size = best, min(SPAN, classes - start)
        for j in range(0, size, LANES):
            prefetch(scores, start + j, _AHEAD_BYTES)
        for j in range(size):
            highest = max(highest, order_key(scores[start + j], infinity))
        if highest > best:
            best, best_start = highest, start
    first = int32(SPAN)
    for j in range(min(SPAN, classes - best_start)):
        first = min(first, int32(j) if order_key(scores[best_start + j], infinity) == best else int32(SPAN))
    return classes if best == nan else best_start + int64(first)


@hot_loop
def _best_of_planes(scores: Any, stride: int, classes: int, size: int, infinity: Any, nan: Any, winners: Any) -> None:
    """The same for `size` consecutive rows, whose scores for one class are consecutive."""
    never_inline()
    best = stack_buffer(TILE, scores)
    for j in range(size):
        best[j], winners[j] = order_key(scores[j], infinity), 0
    for index in range(1, classes):
        plane = index * stride
        # The hardware does not foresee the jump to the next plane, or back to the first.
        following = plane + stride if index + 1 < classes else size
        for start in range(0, size - LANES + 1, LANES):
            prefetch(scores, following + start, 0)
            for j in range(LANES):
                key, held = order_key(scores[plane + start + j], infinity), best[start + j]
                winners[start + j] = uint32(index) if key > held else winners[start + j]
                best[start + j] = max(key, held)
        for j in range(size & -LANES, size):
            key = order_key(scores[plane + j], infinity)
            if key > best[j]:
                best[j], winners[j] = key, index
    for j in range(size):
        winners[j] = uint32(classes) if best[j] == nan else winners[j]


@helper
def _rank(scores: Any, stride: int, classes: int, truth: int, infinity: Any) -> int:
    """How many classes come before `truth`."""
    own, rank = order_key(scores[truth * stride], infinity), 0
    for j in range(truth):
        rank += order_key(scores[j * stride], infinity) >= own
    for j in range(truth + 1, classes):
        rank += order_key(scores[j * stride], infinity) > own
    return rank


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    score_bytes: int
    winner_bytes: int
    planes: bool


def _define(variant: Variant) -> Callable[..., int]:
    planes, item = variant.planes, variant.score_bytes
    kind, largest = from_dtype(np.dtype(f"i{item}")), 2 ** (8 * item - 1) - 1

    def arg_max(winners: Any, truth: Any, ranks: Any, axes: Any, at: Any) -> int:
        address, first_row, class_stride, infinity, k = at[0], at[1], at[2], kind(at[3]), at[4]
        best, start = stack_buffer(TILE, uint32), 0
        while start < len(winners):
            # A tile ends with the innermost axis. `axes` holds lengths and strides, innermost first.
            offset, outer = 0, first_row + start
            size = min(TILE, len(winners) - start, axes[0] - outer % axes[0])
            for axis in range(0, len(axes), 2):
                offset += outer % axes[axis] * axes[axis + 1]
                outer //= axes[axis]
            if planes:
                tile = pointer_to(address + offset * item, kind)
                _best_of_planes(tile, class_stride, k, size, infinity, kind(largest), best)
            for j in range(size):
                scores, row = pointer_to(address + (offset + j * axes[1]) * item, kind), uint32(start + j)
                wanted = len(truth) == 0 or truth[row] <= k
                if not planes:
                    best[j] = _best_of_row(scores, k, infinity, kind(largest)) if wanted else 0
                winners[row] = best[j]
                if len(ranks) and truth[row] < k and best[j] < k and best[j] != truth[row]:
                    ranks[row] = _rank(scores, class_stride if planes else 1, k, int64(truth[row]), infinity)
            start += size
        return 0

    return arg_max


@cache
def _compiled(variant: Variant) -> Callable[..., int]:
    vectors = (array_type(f"u{variant.winner_bytes}", writable=True), array_type("u4"), array_type("u4", writable=True))
    return compile_kernel(_define(variant), variant, (*vectors, array_type("i8"), types.UniTuple(types.int64, 5)))


@lru_cache(64)
def _axes(shape: tuple[int, ...], strides: tuple[int, ...], item: int) -> Array:
    lengths, steps = merge_axes(shape, [strides])
    return np.array([lengths, [step // item for (step,) in steps]], np.int64).T[::-1].flatten()


def arg_max(scores: Scores, truth: Array | None, ranked: bool) -> tuple[Array, Array | None]:
    """The scores must be consecutive along the classes, or along the innermost other axis."""
    bits, infinity, start, stop = scores
    item, k = bits.itemsize, bits.shape[-1]
    class_stride, winners = bits.strides[-1] // item, np.empty(stop - start, np.uint8 if k < 256 else np.uint32)
    ranks = np.zeros(stop - start, np.uint32) if ranked else _NONE
    axes, at = _axes(bits.shape[:-1], bits.strides[:-1], item), (bits.ctypes.data, start, class_stride, infinity, k)
    _compiled(Variant(item, winners.itemsize, class_stride != 1))(
        winners, _NONE if truth is None else truth, ranks, axes, at
    )
    return winners, ranks if ranked else None

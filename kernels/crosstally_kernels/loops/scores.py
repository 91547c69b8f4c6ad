"""The Numba kernel for scores: the arg max of each row and the rank of its truth, a tile of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, int64, types, uint32, uint64

from ..scores import Variant
from .arg_max_rows import ACROSS_ROWS, best_across, best_of_row
from .intrinsics import LANES, never_inline, order_key, pointer_to, prefetch, stack_buffer
from .jit import Definition, array_type, helper, hot_loop

#: Rows whose best scores are held at once.
TILE = 1024


@hot_loop
def _best_of_planes(scores: Any, stride: int, classes: int, size: int, infinity: Any, nan: Any, winners: Any) -> None:
    """The arg max, or `classes` for NaN, of `size` rows whose scores for one class are consecutive."""
    never_inline()
    best = stack_buffer(TILE, scores)
    for j in range(size):
        best[j] = order_key(scores[j], infinity)
        winners[j] = 0
    for index in range(1, classes):
        plane = index * stride
        # The hardware does not foresee the jump to the next plane, or back to the first.
        following = plane + stride if index + 1 < classes else size
        for start in range(0, size - LANES + 1, LANES):
            prefetch(scores, following + start, 0)
            for j in range(LANES):
                key = order_key(scores[plane + start + j], infinity)
                held = best[start + j]
                winners[start + j] = uint32(index) if key > held else winners[start + j]
                best[start + j] = max(key, held)
        for j in range(size & -LANES, size):
            key = order_key(scores[plane + j], infinity)
            if key > best[j]:
                best[j] = key
                winners[j] = index
    for j in range(size):
        winners[j] = uint32(classes) if best[j] == nan else winners[j]


@helper
def _rank(scores: Any, stride: int, classes: int, truth: int, infinity: Any) -> int:
    """How many classes come before `truth`."""
    own = order_key(scores[truth * stride], infinity)
    rank = 0
    for j in range(truth):
        rank += order_key(scores[j * stride], infinity) >= own
    for j in range(truth + 1, classes):
        rank += order_key(scores[j * stride], infinity) > own
    return rank


def _define(variant: Variant) -> Callable[..., int]:
    planes = not variant.lanes
    item = variant.score_bytes
    across = variant.across
    lanes = variant.lanes
    kind = from_dtype(np.dtype(f"i{item}"))
    largest = 2 ** (8 * item - 1) - 1

    def arg_max(winners: Any, truth: Any, ranks: Any, axes: Any, at: Any) -> int:
        address = at[0]
        first_row = at[1]
        class_stride = at[2]
        infinity = kind(at[3])
        k = at[4]
        best = stack_buffer(TILE, uint32)
        start = 0
        while start < len(winners):
            # A tile ends with the innermost axis. `axes` holds lengths and strides, innermost first.
            offset = 0
            outer = first_row + start
            size = min(TILE, len(winners) - start, axes[0] - outer % axes[0])
            for axis in range(0, len(axes), 2):
                offset += outer % axes[axis] * axes[axis + 1]
                outer //= axes[axis]
            tile = address + offset * item
            row_bytes = axes[1] * item
            if planes:
                _best_of_planes(pointer_to(tile, kind), class_stride, k, size, infinity, kind(largest), best)
            else:
                done = 0
                if across:
                    while done + ACROSS_ROWS <= size:
                        best_across(pointer_to(tile + done * row_bytes, kind), across, infinity, best, done)
                        done += ACROSS_ROWS
                for j in range(done, size):
                    wanted = len(truth) == 0 or truth[uint64(start + j)] <= k
                    best[j] = best_of_row(pointer_to(tile + j * row_bytes, kind), lanes, k, infinity) if wanted else 0
            for j in range(size):
                winners[uint64(start + j)] = best[j]
            for j in range(size if len(ranks) else 0):
                row = uint64(start + j)
                scores = pointer_to(tile + j * row_bytes, kind)
                if truth[row] < k and best[j] < k and best[j] != truth[row]:
                    ranks[row] = _rank(scores, class_stride if planes else 1, k, int64(truth[row]), infinity)
            start += size
        return 0

    return arg_max


def finding(variant: Variant) -> Definition:
    vectors = (array_type(f"u{variant.winner_bytes}", writable=True), array_type("u4"), array_type("u4", writable=True))
    return Definition(_define(variant), (*vectors, array_type("i8"), types.UniTuple(types.int64, 5)))

"""The Numba kernel for scores: the arg max and the count in one pass, a tile of rows at a time."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, int32, int64, types, uint32, uint64

from .increments import count_row
from .intrinsics import LANES, never_inline, order_key, pointer_at, pointer_to, prefetch, stack_buffer
from .jit import PLAN_TYPE, array_type, compile_kernel, helper, hot_loop
from .locate import locate_row
from .plan import Array, Plan, Rows
from .strides import merge_axes

#: Rows whose best scores are held at once, and scores of one row that are searched for its best at once.
TILE, SPAN = 1024, 256
_AHEAD_BYTES = 4096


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


@helper
def _weight(weights: Any, row: int) -> Any:
    if weights is None:
        return 1
    return weights[uint64(row)]


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    truth_bytes: int
    score_bytes: int
    planes: bool
    ranked: bool
    margins: bool
    masked: bool
    truth_table: bool
    weighted: bool
    float_sheet: bool


def _define(variant: Variant) -> Callable[..., int]:
    planes, ranked, margins = variant.planes, variant.ranked, variant.margins or None
    item = variant.score_bytes
    kind, largest = from_dtype(np.dtype(f"i{item}")), 2 ** (8 * item - 1) - 1

    def count_scores(
        truth: Any, where: Any, table: Any, weights: Any, sheet: Any, near_misses: Any, plan: Plan, axes: Any, at: Any
    ) -> int:
        address, first_row, class_stride, infinity = at[0], at[1], at[2], kind(at[3])
        k, winners = plan.classes, stack_buffer(TILE, uint32)
        start = 0
        while start < len(truth):
            # A tile ends with the innermost axis. `axes` holds lengths and strides, innermost first.
            offset, outer = 0, first_row + start
            size = min(TILE, len(truth) - start, axes[0] - outer % axes[0])
            for axis in range(0, len(axes), 2):
                offset += outer % axes[axis] * axes[axis + 1]
                outer //= axes[axis]
            rows = (pointer_at(truth, start), winners, pointer_at(where, start), table, None)
            if planes:
                tile = pointer_to(address + offset * item, kind)
                _best_of_planes(tile, class_stride, k, size, infinity, kind(largest), winners)
            for j in range(size):
                scores = pointer_to(address + (offset + j * axes[1]) * item, kind)
                if not planes:
                    # The scores of a skipped row, such as padding, are not even read.
                    winners[j] = 0
                    if locate_row(rows, plan, margins, j)[0] <= plan.stray:
                        winners[j] = _best_of_row(scores, k, infinity, kind(largest))
                counters = locate_row(rows, plan, margins, j)
                if not count_row(sheet, plan, margins, counters, weights, start + j):
                    return start + j
                if ranked and counters[0] < plan.stray - k:
                    actual = counters[0] // k if margins is None else counters[0] % k
                    if actual != winners[j]:
                        rank = _rank(scores, class_stride if planes else 1, k, actual, infinity)
                        if rank <= len(near_misses):
                            near_misses[rank - 1] += plan.step * _weight(weights, start + j)
            start += size
        return start

    return count_scores


@cache
def _compiled(variant: Variant) -> Callable[..., int]:
    amount = "f8" if variant.float_sheet else "i8"
    signature = (
        array_type(f"u{variant.truth_bytes}"),
        array_type("u1") if variant.masked else types.none,
        array_type("u4") if variant.truth_table else types.none,
        array_type(amount) if variant.weighted else types.none,
        array_type(amount, writable=True),
        array_type(amount, writable=True),
        PLAN_TYPE,
        array_type("i8"),
        types.UniTuple(types.int64, 4),
    )
    return compile_kernel(_define(variant), variant, signature)


@lru_cache(64)
def _axes(shape: tuple[int, ...], strides: tuple[int, ...], item: int) -> Array:
    lengths, steps = merge_axes(shape, [strides])
    return np.array([lengths, [step // item for (step,) in steps]], np.int64).T[::-1].flatten()


def count_scores(rows: Rows, weights: Array | None, sheet: Array, near_misses: Array, margins: bool, plan: Plan) -> int:
    """Like `count_labels`. The scores must be consecutive along the classes, or along the innermost other axis."""
    bits, infinity, first_row, _ = rows.pred
    item = bits.itemsize
    class_stride = bits.strides[-1] // item
    variant = Variant(
        rows.truth.itemsize,
        item,
        class_stride != 1,
        len(near_misses) > 0,
        margins,
        rows.where is not None,
        rows.truth_table is not None,
        weights is not None,
        sheet.dtype.kind == "f",
    )
    axes, at = _axes(bits.shape[:-1], bits.strides[:-1], item), (bits.ctypes.data, first_row, class_stride, infinity)
    return _compiled(variant)(rows.truth, rows.where, rows.truth_table, weights, sheet, near_misses, plan, axes, at)

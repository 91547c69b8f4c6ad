"""Loops that count 64 rows at a time from bit masks, for as long as the data allows it."""

from typing import Any

import numpy as np
from numba import int64, uint64

from ..plan import Plan
from .increments import add, add_block, read_ahead
from .intrinsics import LANES, equal_mask, lowest_bit, pair_masks, popcount, stack_buffer
from .jit import helper
from .locate import locate_block, locate_values

#: `count_skewed` makes this many masks before it visits any row, so that no branch waits for memory.
STRETCH = 64
#: Rows outside the dominant cell, of 64, at which `count_skewed` is entered and left.
ENTER_SKEWED, LEAVE_SKEWED = 6, 16
MOST_OTHERS = STRETCH * LEAVE_SKEWED + LANES
_ALL_ROWS = np.uint64(2**64 - 1)


@helper
def _live_rows(where: Any, start: int) -> Any:
    if where is None:
        return _ALL_ROWS
    return ~equal_mask(where, start, 0)


@helper
def count_binary(rows: Any, plan: Plan, margins: Any, sheet: Any, start: int) -> int:
    """Count on while each side holds only its first two values. Both must be classes."""
    truth, pred = rows[0], rows[1]
    t, p = plan.truth_first, plan.pred_first
    total = actual = predicted = both = 0
    while start + LANES <= len(truth):
        read_ahead(truth, pred, start)
        live = _live_rows(rows[2], start)
        low_t, high_t, ignored, low_p, high_p = pair_masks(truth, pred, start, t, p, plan.ignore)
        if plan.ignoring:
            live &= ~ignored
        high_t, high_p = high_t & live, high_p & live
        if live & ~((low_t | high_t) & (low_p | high_p)):
            break
        total += popcount(live)
        actual += popcount(high_t)
        predicted += popcount(high_p)
        both += popcount(high_t & high_p)
        start += LANES
    cells = (total - actual - predicted + both, predicted - both, actual - both, both)
    for cell in range(4):
        counters = locate_values(rows, plan, margins, t + (cell >> 1), p + (cell & 1))
        add(sheet, margins, counters, cells[cell] * plan.step)
    return start


@helper
def count_skewed(rows: Any, plan: Plan, margins: Any, sheet: Any, start: int, counters: Any) -> int:
    """Count on while most rows equal row `start`. Stops before a stretch that has a stray."""
    truth, pred = rows[0], rows[1]
    masks, bases = stack_buffer(STRETCH, uint64), stack_buffer(STRETCH, int64)
    other_t, other_p = stack_buffer(MOST_OTHERS, truth), stack_buffer(MOST_OTHERS, pred)
    t, p = truth[start], pred[start]
    home = locate_values(rows, plan, margins, t, p)
    if home[0] == plan.stray:
        return start
    while True:
        at, stop = start, min(start + STRETCH * LANES, len(truth) - LANES + 1)
        pending = live_rows = 0
        while at < stop:
            read_ahead(truth, pred, at)
            live = _live_rows(rows[2], at)
            same = pair_masks(truth, pred, at, t, p, t)
            mask = live & ~(same[0] & same[3])
            if popcount(mask) > LEAVE_SKEWED:
                break
            live_rows += popcount(live)
            masks[pending], bases[pending] = mask, at
            pending += mask != uint64(0)
            at += LANES
        if at == start:
            return start

        # Each round takes one row from every mask, which leaves no branch to mispredict.
        others = 0
        while pending:
            left = 0
            for j in range(pending):
                mask, base = masks[j], bases[j]
                i = uint64(base + lowest_bit(mask))
                other_t[others + j], other_p[others + j] = truth[i], pred[i]
                mask &= mask - uint64(1)
                masks[left], bases[left] = mask, base
                left += mask != uint64(0)
            others += pending
            pending = left
        for j in range(others, others + LANES):
            other_t[j], other_p[j] = t, p
        size = (others + LANES - 1) & -LANES
        strays, _ = locate_block((other_t, other_p, None, rows[3], rows[4]), plan, margins, 0, size, -1, counters)
        if strays:
            return start
        add_block(sheet, margins, counters, others, size, plan.step)
        add(sheet, margins, home, (live_rows - others) * plan.step)
        start = at
        if others > STRETCH * LEAVE_SKEWED // 2:
            return start

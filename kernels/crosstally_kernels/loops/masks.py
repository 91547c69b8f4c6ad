"""Loops that count 64 rows at a time from bit masks, for as long as the data allows it."""

from typing import Any

import numpy as np
from numba import int64, uint32, uint64

from ..pairs import Ranges
from .increments import add_block, read_ahead
from .intrinsics import LANES, equal_mask, lowest_bit, pair_masks, popcount, stack_buffer
from .jit import helper
from .locate import locate_block, locate_values

#: `count_skewed` makes this many masks before it visits any row, so that no branch waits for memory.
STRETCH = 64
#: Rows outside the dominant cell, of 64, at which `count_skewed` is entered and left.
ENTER_SKEWED = 6
LEAVE_SKEWED = 16
MOST_OTHERS = STRETCH * LEAVE_SKEWED + LANES
_ALL_ROWS = np.uint64(2**64 - 1)


@helper
def _live_rows(where: Any, start: int) -> Any:
    if where is None:
        return _ALL_ROWS
    return ~equal_mask(where, start, 0)


@helper
def count_binary(rows: Any, ranges: Ranges, table: Any, start: int) -> int:
    """Count on while each side holds only the two values of its range."""
    truth = rows[0]
    pred = rows[1]
    total = actual = predicted = both = 0
    while start + LANES <= len(truth):
        read_ahead(truth, pred, start)
        live = _live_rows(rows[2], start)
        masks = pair_masks(truth, pred, start, ranges.truth_first, ranges.pred_first, ranges.apart)
        low_truth, high_truth, apart, low_pred, high_pred = masks
        if ranges.has_apart:
            live &= ~apart
        high_truth &= live
        high_pred &= live
        if live & ~((low_truth | high_truth) & (low_pred | high_pred)):
            break
        total += popcount(live)
        actual += popcount(high_truth)
        predicted += popcount(high_pred)
        both += popcount(high_truth & high_pred)
        start += LANES
    table[0] += uint32(total - actual - predicted + both)
    table[1] += uint32(predicted - both)
    table[uint64(ranges.columns)] += uint32(actual - both)
    table[uint64(ranges.columns + 1)] += uint32(both)
    return start


@helper
def count_skewed(rows: Any, ranges: Ranges, table: Any, start: int, cells: Any) -> int:
    """Count on while most rows equal row `start`."""
    truth = rows[0]
    pred = rows[1]
    masks = stack_buffer(STRETCH, uint64)
    bases = stack_buffer(STRETCH, int64)
    other_truths = stack_buffer(MOST_OTHERS, truth)
    other_preds = stack_buffer(MOST_OTHERS, pred)
    usual_truth = truth[start]
    usual_pred = pred[start]
    commonest = locate_values(rows, ranges, usual_truth, usual_pred)
    while True:
        at = start
        stop = min(start + STRETCH * LANES, len(truth) - LANES + 1)
        pending = live_rows = 0
        while at < stop:
            read_ahead(truth, pred, at)
            live = _live_rows(rows[2], at)
            same = pair_masks(truth, pred, at, usual_truth, usual_pred, usual_truth)
            mask = live & ~(same[0] & same[3])
            if popcount(mask) > LEAVE_SKEWED:
                break
            live_rows += popcount(live)
            masks[pending] = mask
            bases[pending] = at
            pending += mask != uint64(0)
            at += LANES
        if at == start:
            return start

        # Each round takes one row from every mask, which leaves no branch to mispredict.
        others = 0
        while pending:
            left = 0
            for j in range(pending):
                mask = masks[j]
                base = bases[j]
                row = uint64(base + lowest_bit(mask))
                other_truths[others + j] = truth[row]
                other_preds[others + j] = pred[row]
                mask &= mask - uint64(1)
                masks[left] = mask
                bases[left] = base
                left += mask != uint64(0)
            others += pending
            pending = left

        for j in range(others, others + LANES):
            other_truths[j] = usual_truth
            other_preds[j] = usual_pred
        size = (others + LANES - 1) & -LANES
        locate_block((other_truths, other_preds, None), ranges, 0, size, -1, cells)
        add_block(table, cells, others)
        table[commonest] += uint32(live_rows - others)
        start = at
        if others > STRETCH * LEAVE_SKEWED // 2:
            return start

"""Loops that add located rows to the sheet.

Indices are unsigned, which drops Numba's test for a negative index. The loops over a whole block also fetch the
next block's predictions, so that memory is busy while they run.
"""

from typing import Any

import numpy as np
from numba import float64, uint8, uint16, uint64

from ..plan import Plan
from .intrinsics import LANES, increment, never_inline, prefetch, stack_buffer
from .jit import helper, hot_loop
from .vectors import FOLLOWS_STREAMS, PROCESSOR

BLOCK = 1024
_HALF, _QUARTER = BLOCK // 2, BLOCK // 4
#: The best distances that were measured on Zen 3, on Zen 4 and on Skylake.
_AHEAD_BYTES = 1024 if PROCESSOR == "znver3" else 4096 if FOLLOWS_STREAMS else 2048


@helper
def read_ahead(truth: Any, pred: Any, start: int) -> None:
    prefetch(truth, start, _AHEAD_BYTES)
    prefetch(pred, start, _AHEAD_BYTES)


@helper
def add(sheet: Any, margins: Any, counters: Any, amount: Any) -> None:
    """Add to both of a row's counters."""
    sheet[uint64(counters[0])] += amount
    if margins is not None:
        sheet[uint64(counters[1])] += amount


@helper
def add_with_square(sheet: Any, squares: Any, counter: Any, amount: Any) -> None:
    sheet[counter] += amount
    if squares is not None:
        squares[counter] += float64(amount) * float64(amount)


@helper
def add_block(sheet: Any, margins: Any, counters: Any, rows: int, size: int, step: int) -> None:
    for j in range(rows):
        sheet[counters[j]] += step
        if margins is not None:
            sheet[counters[size + j]] += step


@hot_loop
def add_paired(rows: Any, start: int, counters: Any, width: int, table: Any) -> None:
    """Count two rows with one increment, in a table that has an entry for each pair of counters."""
    never_inline()
    pairs = stack_buffer(_HALF, uint16)
    for j in range(_HALF):
        pairs[j] = uint16(counters[j]) * uint16(width) + counters[j + _HALF]
    for j in range(0, _HALF, LANES // 2):
        prefetch(rows[1], start + BLOCK + 2 * j, 0)
        for i in range(LANES // 2):
            increment(table, pairs[j + i], 1)


@helper
def fold_pairs(table: Any, sheet: Any, step: int) -> None:
    width = len(sheet)
    for first in range(width):
        total = 0
        for second in range(width):
            amount = table[uint64(first * width + second)] * step
            sheet[uint64(second)] += amount
            total += amount
        sheet[uint64(first)] += total


@helper
def _four(counters: Any, i: int) -> Any:
    # Rows a quarter block apart take turns, so that a run does not queue on one counter. All four are read
    # before any is incremented, because a read behind a write may have to wait for that write's address.
    return counters[i], counters[i + _QUARTER], counters[i + _HALF], counters[i + _HALF + _QUARTER]


@hot_loop
def add_spread(rows: Any, start: int, counters: Any, offset: int, sheet: Any, step: int) -> None:
    never_inline()
    for j in range(0, _QUARTER, LANES // 4):
        prefetch(rows[1], start + BLOCK + 4 * j, 0)
        for i in range(LANES // 4):
            for counter in _four(counters, offset + j + i):
                increment(sheet, counter, step)


@hot_loop
def add_packed(rows: Any, start: int, counters: Any, table: Any, sheet: Any, step: int) -> None:
    """Count in one byte a counter, which keeps eight times as many in the cache, and carry to the sheet."""
    never_inline()
    for j in range(0, _QUARTER, LANES // 4):
        prefetch(rows[1], start + BLOCK + 4 * j, 0)
        for i in range(LANES // 4):
            for counter in _four(counters, j + i):
                count = uint8(table[counter] + uint8(1))
                table[counter] = count
                if count == 0:
                    sheet[counter] += 256 * step


@helper
def count_row(sheet: Any, squares: Any, plan: Plan, margins: Any, counters: Any, weights: Any, row: int) -> bool:
    """Count one located row, unless it halts the kernel."""
    if counters[0] == plan.stray:
        return False
    if weights is None:
        add(sheet, margins, counters, plan.step)
    elif counters[0] < plan.stray:
        weight = weights[uint64(row)]
        if not 0 <= weight < np.inf:
            return False
        amount = weight * plan.step if counters[0] < plan.dropped else plan.step
        add(sheet, margins, counters, amount)
        if squares is not None:
            square = float64(amount) * float64(amount)
            add(squares, margins, counters, square)
            squares[uint64(plan.stray)] += square
    return True


@helper
def _weight(weights: Any, row: int) -> Any:
    if weights is None:
        return 1
    return weights[uint64(row)]


@helper
def add_near_misses(sheet: Any, squares: Any, plan: Plan, ranks: Any, weights: Any, rows: int) -> None:
    if ranks is not None:
        for row in range(rows):
            if ranks[row]:
                counter = uint64(plan.near_misses + ranks[row] - 1)
                add_with_square(sheet, squares, counter, _weight(weights, row) * plan.step)

"""Loops that add located rows to a table of `pairs`.

Indices are unsigned, which drops Numba's test for a negative index. The loops over a whole block also fetch the
next block's predictions, so that memory is busy while they run.
"""

from typing import Any

from numba import uint8, uint16, uint32, uint64

from .intrinsics import LANES, increment, never_inline, prefetch, stack_buffer
from .jit import helper, hot_loop

BLOCK = 1024
_HALF = BLOCK // 2
_QUARTER = BLOCK // 4
#: The best distances that were measured are 1,024 on Zen 3, 2,048 on Skylake and 4,096 on Zen 4.
_AHEAD_BYTES = 2048


@helper
def read_ahead(truth: Any, pred: Any, start: int) -> None:
    prefetch(truth, start, _AHEAD_BYTES)
    prefetch(pred, start, _AHEAD_BYTES)


@helper
def add_block(table: Any, cells: Any, rows: int) -> None:
    for j in range(rows):
        table[cells[j]] += uint32(1)


@hot_loop
def add_paired(rows: Any, start: int, cells: Any, width: int, scratch: Any) -> None:
    """Count two rows with one increment, in a scratch table that has an entry for each pair of cells."""
    never_inline()
    pairs = stack_buffer(_HALF, uint16)
    for j in range(_HALF):
        pairs[j] = uint16(cells[j]) * uint16(width) + cells[j + _HALF]
    for j in range(0, _HALF, LANES // 2):
        prefetch(rows[1], start + BLOCK + 2 * j, 0)
        for i in range(LANES // 2):
            increment(scratch, pairs[j + i], 1)


@helper
def fold_pairs(scratch: Any, table: Any) -> None:
    width = len(table)
    for first in range(width):
        total = uint32(0)
        for second in range(width):
            amount = scratch[uint64(first * width + second)]
            table[uint64(second)] += amount
            total = uint32(total + amount)
        table[uint64(first)] += total


@helper
def _four(cells: Any, i: int) -> Any:
    # Rows a quarter block apart take turns, so that a run does not queue on one cell. All four are read
    # before any is incremented, because a read behind a write may have to wait for that write's address.
    return cells[i], cells[i + _QUARTER], cells[i + _HALF], cells[i + _HALF + _QUARTER]


@hot_loop
def add_spread(rows: Any, start: int, cells: Any, table: Any) -> None:
    never_inline()
    for j in range(0, _QUARTER, LANES // 4):
        prefetch(rows[1], start + BLOCK + 4 * j, 0)
        for i in range(LANES // 4):
            for cell in _four(cells, j + i):
                increment(table, cell, 1)


@hot_loop
def add_packed(rows: Any, start: int, cells: Any, scratch: Any, table: Any) -> None:
    """Count in one byte a cell, which keeps more of them in the cache, and carry to the table."""
    never_inline()
    for j in range(0, _QUARTER, LANES // 4):
        prefetch(rows[1], start + BLOCK + 4 * j, 0)
        for i in range(LANES // 4):
            for cell in _four(cells, j + i):
                count = uint8(scratch[cell] + uint8(1))
                scratch[cell] = count
                if count == 0:
                    table[cell] += uint32(256)

"""The loops that add a block of rows to one channel, at their positions. Without `amounts`, each row adds 1."""

from typing import Any

from numba import uint8, uint64

from ..program import COPIES
from .intrinsics import LANES, equal_mask, lowest_bit, never_inline
from .jit import helper, hot_loop, pasted, reordering


@helper
def _amount(amounts: Any, row: Any) -> Any:
    if amounts is None:
        return 1
    return amounts[row]


@reordering
def _sum_at(positions: Any, amounts: Any, rows: int, cell: Any, zero: Any, rows_there: int) -> Any:
    if amounts is None:
        return rows_there
    total = zero
    for row in range(rows):
        amount = _amount(amounts, row)
        total += amount if positions[row] == cell else zero
    return total


@hot_loop
def add_around(positions: Any, amounts: Any, rows: int, cell: Any, zero: Any, cells: Any) -> None:
    """For a block that lies mostly in one `cell`: sum that in vector code, and visit only the other rows.

    The positions have room for a multiple of `LANES` rows, and those beyond the block hold that cell.
    """
    never_inline()
    visited = 0
    for first in range(0, rows, LANES):
        others = ~equal_mask(positions, first, cell)
        while others:
            row = first + lowest_bit(others)
            cells[positions[row]] += _amount(amounts, row)
            others &= others - uint64(1)
            visited += 1
    cells[cell] += _sum_at(positions, amounts, rows, cell, zero, rows - visited)


@hot_loop
def add_each(positions: Any, amounts: Any, rows: int, copy_stride: int, cells: Any) -> None:
    """Neighbouring rows go to different copies, which lie `copy_stride` cells apart."""
    never_inline()
    stride = uint64(copy_stride)
    whole = rows - rows % COPIES
    for row in range(0, whole, COPIES):
        # All four are read before any cell is written, since a read behind a write may have to wait for its address.
        first = uint64(positions[row])
        second = uint64(positions[row + 1]) + stride
        third = uint64(positions[row + 2]) + uint64(2) * stride
        fourth = uint64(positions[row + 3]) + uint64(3) * stride
        cells[first] += _amount(amounts, row)
        cells[second] += _amount(amounts, row + 1)
        cells[third] += _amount(amounts, row + 2)
        cells[fourth] += _amount(amounts, row + 3)
    for row in range(whole, rows):
        cells[positions[row]] += _amount(amounts, row)


@pasted
def _carry(position: Any, low_bytes: Any, cells: Any) -> None:
    count = uint8(low_bytes[position] + uint8(1))
    low_bytes[position] = count
    if count == 0:
        cells[position] += 256


@hot_loop
def add_in_bytes(positions: Any, rows: int, low_bytes: Any, cells: Any) -> None:
    """Count in one byte a cell, which keeps eight times as many in the cache, and carry to the cells."""
    never_inline()
    whole = rows - rows % COPIES
    for row in range(0, whole, COPIES):
        for position in (positions[row], positions[row + 1], positions[row + 2], positions[row + 3]):
            _carry(position, low_bytes, cells)
    for row in range(whole, rows):
        _carry(positions[row], low_bytes, cells)


@hot_loop
def move_copies(copies: Any, copy_stride: int, cells: Any) -> None:
    """Add the copies to the cells, and clear them."""
    never_inline()
    for copy in range(COPIES):
        for cell in range(copy_stride):
            cells[cell] += copies[copy * copy_stride + cell]
            copies[copy * copy_stride + cell] = 0

"""The Numba kernel of `pairs`: which loop takes which rows.

Two classes are counted from bit masks, and so are stretches in which one cell dominates. Other rows are located
a block at a time by vector code, then added. The choice is made again after every block, so the data may change
along the array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, int64, types, uint32, uint64

from ..pairs import SPARE, Ranges, Variant
from .increments import BLOCK, add_block, add_packed, add_paired, add_spread, fold_pairs
from .intrinsics import LANES, stack_buffer
from .jit import Definition, array_type, hot_loop
from .locate import locate_block, locate_row
from .masks import ENTER_SKEWED, MOST_OTHERS, count_binary, count_skewed

_ROOM = max(BLOCK, MOST_OTHERS)
_RANGES = types.NamedUniTuple(types.int64, len(Ranges._fields), Ranges)


def _counting_one_run(variant: Variant) -> Callable[..., None]:
    # Numba drops the branches that these constants rule out, before it compiles them.
    is_binary = variant.is_binary
    is_paired = variant.is_paired
    is_packed = variant.is_packed
    cell_type = from_dtype(np.dtype(f"u{variant.cell_bytes}"))

    def count_run(rows: Any, table: Any, scratch: Any, ranges: Ranges) -> None:
        cells = stack_buffer(_ROOM, cell_type)
        start = 0
        end = len(rows[0])
        commonest = 0
        in_commonest = 0
        is_skewed = True
        for entry in range(len(scratch)):
            scratch[entry] = 0

        while start + LANES <= end:
            if is_binary:
                start = count_binary(rows, ranges, table, start)
            else:
                while is_skewed and start + LANES <= end:
                    before = start
                    start = count_skewed(rows, ranges, table, start, cells)
                    # After a long stretch, another cell may simply have taken over.
                    is_skewed = start - before >= BLOCK // 2
            size = min(BLOCK, (end - start) & -LANES)
            if size == 0:
                break
            if in_commonest < BLOCK // 4:
                commonest = int64(locate_row(rows, ranges, start))
            in_commonest = locate_block(rows, ranges, start, size, commonest, cells)
            table[uint64(commonest)] += uint32(in_commonest)
            is_skewed = (size - in_commonest) * LANES <= size * ENTER_SKEWED
            if size < BLOCK:
                add_block(table, cells, size)
            elif is_paired and len(scratch):
                add_paired(rows, start, cells, len(table), scratch)
            elif is_packed and len(scratch):
                add_packed(rows, start, cells, scratch, table)
            else:
                add_spread(rows, start, cells, table)
            start += size

        if is_paired and len(scratch):
            fold_pairs(scratch, table)
        if is_packed:
            for cell in range(len(scratch)):
                table[uint64(cell)] += scratch[uint64(cell)]
        for row in range(start, end):
            table[locate_row(rows, ranges, row)] += uint32(1)

    return hot_loop(count_run)


def counting(variant: Variant) -> Definition:
    count_run = _counting_one_run(variant)
    is_masked = variant.is_masked

    def count_pairs(rows: Any, tables: Any, scratch: Any, ranges: Ranges, run: int, first_run: int) -> int:
        start = 0
        stop = first_run
        for first_cell in range(0, len(tables) - SPARE, ranges.cells):
            table = tables[first_cell : first_cell + ranges.cells + SPARE]
            if is_masked:
                count_run((rows[0][start:stop], rows[1][start:stop], rows[2][start:stop]), table, scratch, ranges)
            else:
                count_run((rows[0][start:stop], rows[1][start:stop], None), table, scratch, ranges)
            for spare in range(SPARE):
                table[ranges.cells + spare] = 0
            start = stop
            stop += run
        return 0

    mask = array_type("u1") if variant.is_masked else types.none
    rows = types.Tuple((array_type(f"u{variant.truth_bytes}"), array_type(f"u{variant.pred_bytes}"), mask))
    scratch = array_type("u4" if variant.is_paired else "u1", writable=True)
    return Definition(count_pairs, (rows, array_type("u4", writable=True), scratch, _RANGES, int64, int64))

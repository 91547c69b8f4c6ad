"""The Numba kernel for label arrays: which loop takes which rows.

Two classes are counted from bit masks, and so are stretches in which one cell dominates. Other rows are located
a block at a time by vector code, then added. The choice is made again after every block, so the data may change
along the array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types, uint64

from ..labels import ROWS_PER_SCRATCH, Variant
from ..plan import Plan
from .increments import BLOCK, add_block, add_near_misses, add_packed, add_paired, add_spread, count_row, fold_pairs
from .intrinsics import LANES, stack_buffer
from .jit import PLAN_TYPE, Definition, array_type, helper, hot_loop
from .locate import locate_block, locate_row
from .masks import ENTER_SKEWED, MOST_OTHERS, count_binary, count_skewed
from .weights import add_weighted

_COUNTER_ROOM = 2 * max(BLOCK, MOST_OTHERS)


def _define(variant: Variant) -> Callable[..., int]:
    # Numba drops the branches that these constants rule out, before it compiles them.
    binary, paired, packed, weighted = variant.binary, variant.paired, variant.packed, variant.weight_bytes > 0
    margins, skippable = variant.margins or None, not (weighted or variant.slice_bytes)
    counter_type = from_dtype(np.dtype(f"u{variant.counter_bytes}"))

    def count_labels(rows: Any, weights: Any, sheet: Any, squares: Any, scratch: Any, plan: Plan) -> int:
        counters = stack_buffer(_COUNTER_ROOM, counter_type)
        start, end, step = 0, len(rows[0]), plan.step
        home, at_home, skewed, used_scratch = 0, 0, True, False
        while start + LANES <= end:
            if binary:
                start = count_binary(rows, plan, margins, sheet, start)
            elif skippable:
                while skewed and start + LANES <= end:
                    before, start = start, count_skewed(rows, plan, margins, sheet, start, counters)
                    # After a long stretch, another cell may simply have taken over.
                    skewed = start - before >= BLOCK // 2
            size = min(BLOCK, (end - start) & -LANES)
            if size == 0:
                break
            if at_home < BLOCK // 4:
                home = locate_row(rows, plan, margins, start)[0]
            if weighted:
                if locate_block(rows, plan, margins, start, size, -1, counters)[0]:
                    break
                at_home = add_weighted(sheet, squares, plan, margins, counters, weights, start, size, home)
                if at_home < 0:
                    break
            else:
                strays, at_home = locate_block(rows, plan, margins, start, size, home, counters)
                if strays:
                    break
                sheet[uint64(home)] += at_home * step
                skewed = (size - at_home) * LANES <= size * ENTER_SKEWED
                if size < BLOCK:
                    add_block(sheet, margins, counters, size, size, step)
                elif paired and len(scratch):
                    add_paired(rows, start, counters, len(sheet), scratch)
                    used_scratch = True
                elif packed and len(scratch):
                    add_packed(rows, start, counters, scratch, sheet, step)
                    used_scratch = True
                else:
                    for offset in range(0, BLOCK if margins is None else 2 * BLOCK, BLOCK):
                        add_spread(rows, start, counters, offset, sheet, step)
            start += size

        if paired and used_scratch:
            fold_pairs(scratch, sheet, step)
        if packed and used_scratch:
            for j in range(len(sheet)):
                sheet[uint64(j)] += scratch[uint64(j)] * step
        while start < end:
            if not count_row(sheet, squares, plan, margins, locate_row(rows, plan, margins, start), weights, start):
                break
            start += 1
        add_near_misses(sheet, squares, plan, rows[6], weights, start)
        return start

    return count_labels


def counting(variant: Variant) -> Definition:
    amount = "f8" if variant.float_sheet else "i8"
    rows = (
        array_type(f"u{variant.truth_bytes}"),
        array_type(f"u{variant.pred_bytes}"),
        array_type("u1") if variant.masked else types.none,
        array_type("u4") if variant.truth_table else types.none,
        array_type("u4") if variant.pred_table else types.none,
        array_type(f"u{variant.slice_bytes}") if variant.slice_bytes else types.none,
        array_type("u4") if variant.ranked else types.none,
        array_type("u4") if variant.slice_table else types.none,
    )
    signature = (
        types.Tuple(rows),
        array_type(f"{amount[0]}{variant.weight_bytes}") if variant.weight_bytes else types.none,
        array_type(amount, writable=True),
        array_type("f8", writable=True) if variant.squared else types.none,
        array_type("u4" if variant.paired else "u1", writable=True),
        PLAN_TYPE,
    )
    return Definition(_define(variant), signature)


@helper
def _part(values: Any, start: int, stop: int) -> Any:
    if values is None:
        return None
    return values[start:stop]


def counting_runs(variant: Variant) -> Definition:
    """Count each stretch of rows onto the sheet that it names, among sheets that lie end to end."""
    plain = counting(variant)
    count_labels = hot_loop(plain.function)

    def count_runs(rows: Any, weights: Any, sheets: Any, squares: None, scratch: Any, plan: Plan, runs: Any) -> int:
        ends, targets, size = runs
        start = 0
        for run in range(len(ends)):
            stop = ends[run]
            truth, pred, where = rows[0][start:stop], rows[1][start:stop], _part(rows[2], start, stop)
            own = (truth, pred, where, rows[3], rows[4], rows[5], _part(rows[6], start, stop), rows[7])
            used = len(scratch) if stop - start >= ROWS_PER_SCRATCH * len(scratch) else 0
            for entry in range(used):
                scratch[entry] = 0
            sheet = sheets[targets[run] * size : (targets[run] + 1) * size]
            start += count_labels(own, _part(weights, start, stop), sheet, squares, scratch[:used], plan)
            if start < stop:
                break
        return start

    runs = types.Tuple((array_type("i8"), array_type("i8"), types.int64))
    return Definition(count_runs, (*plain.signature, runs))

"""The Numba kernel for label arrays: which loop takes which rows.

Two classes are counted from bit masks, and so are stretches in which one cell dominates. Other rows are located
a block at a time by vector code, then added. The choice is made again after every block, so the data may change
along the array.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, int64, types, uint64

from .increments import BLOCK, add_block, add_packed, add_paired, add_spread, count_row, fold_pairs
from .intrinsics import LANES, stack_buffer
from .jit import PLAN_TYPE, array_type, compile_kernel
from .locate import locate_block, locate_row
from .masks import ENTER_SKEWED, MOST_OTHERS, count_binary, count_skewed
from .plan import Array, Plan, Rows

#: Sheets up to this size use `add_paired`; those above the second, `add_packed`.
PAIRED_SHEET, PACKED_SHEET = 192, 2**16
#: Clearing and folding a scratch table is worth it from this many rows per entry.
ROWS_PER_SCRATCH = 4
_COUNTER_ROOM = 2 * max(BLOCK, MOST_OTHERS)
_NO_SCRATCH = {"u1": np.zeros(0, "u1"), "u4": np.zeros(0, "u4")}


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    truth_bytes: int
    pred_bytes: int
    counter_bytes: int
    margins: bool
    binary: bool
    paired: bool
    packed: bool
    masked: bool
    truth_table: bool
    pred_table: bool
    weighted: bool
    float_sheet: bool


def _define(variant: Variant) -> Callable[..., int]:
    # Numba drops the branches that these constants rule out, before it compiles them.
    binary, paired, packed, weighted = variant.binary, variant.paired, variant.packed, variant.weighted
    margins = variant.margins or None
    counter_type = from_dtype(np.dtype(f"u{variant.counter_bytes}"))

    def count_labels(rows: Any, weights: Any, sheet: Any, scratch: Any, plan: Plan) -> int:
        counters = stack_buffer(_COUNTER_ROOM, counter_type)
        start, end, step = 0, len(rows[0]), plan.step
        home, at_home, skewed, used_scratch = 0, 0, True, False
        while start + LANES <= end:
            if binary:
                start = count_binary(rows, plan, margins, sheet, start)
            elif not weighted:
                while skewed and start + LANES <= end:
                    before, start = start, count_skewed(rows, plan, margins, sheet, start, counters)
                    # After a long stretch, another cell may simply have taken over.
                    skewed = start - before >= BLOCK // 2
            size = min(BLOCK, (end - start) & -LANES)
            if size == 0:
                break
            if weighted:
                locate_block(rows, plan, margins, start, size, -1, counters)
                for j in range(size):
                    located = (int64(counters[j]), int64(counters[size + j]))
                    if not count_row(sheet, plan, margins, located, weights, start + j):
                        return start + j
            else:
                if at_home < BLOCK // 4:
                    home = locate_row(rows, plan, margins, start)[0]
                strays, at_home = locate_block(rows, plan, margins, start, size, home, counters)
                if strays and plan.halt:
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
        while start < end and count_row(sheet, plan, margins, locate_row(rows, plan, margins, start), weights, start):
            start += 1
        return start

    return count_labels


@cache
def _compiled(variant: Variant) -> Callable[..., int]:
    amount = "f8" if variant.float_sheet else "i8"
    rows = (
        array_type(f"u{variant.truth_bytes}"),
        array_type(f"u{variant.pred_bytes}"),
        array_type("u1") if variant.masked else types.none,
        array_type("u4") if variant.truth_table else types.none,
        array_type("u4") if variant.pred_table else types.none,
    )
    signature = (
        types.Tuple(rows),
        array_type(amount) if variant.weighted else types.none,
        array_type(amount, writable=True),
        array_type("u4" if variant.paired else "u1", writable=True),
        PLAN_TYPE,
    )
    return compile_kernel(_define(variant), variant, signature)


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    """Count fewer than 2**32 rows onto `sheet`, and return how many were counted before any halt."""
    size, weighted = len(sheet), weights is not None
    tables = rows.truth_table is not None, rows.pred_table is not None
    binary = (
        not weighted
        and _is_two_classes(plan.truth_span, rows.truth_table, plan.classes)
        and _is_two_classes(plan.pred_span, rows.pred_table, plan.classes)
    )
    dense = not (weighted or margins or binary)
    paired, packed = dense and size <= PAIRED_SHEET, dense and size > PACKED_SHEET
    counter_bytes = 1 if size <= PAIRED_SHEET else 2 if size <= 2**16 else 4
    variant = Variant(
        rows.truth.itemsize,
        rows.pred.itemsize,
        counter_bytes,
        margins,
        binary,
        paired,
        packed,
        rows.where is not None,
        *tables,
        weighted,
        sheet.dtype.kind == "f",
    )
    dtype, entries = ("u4", size * size) if paired else ("u1", size)
    worth_it = (paired or packed) and len(rows.truth) >= ROWS_PER_SCRATCH * entries
    scratch = np.zeros(entries, dtype) if worth_it else _NO_SCRATCH[dtype]
    return _compiled(variant)(rows, weights, sheet, scratch, plan)


def _is_two_classes(span: int, table: Array | None, classes: int) -> bool:
    return span == 1 and (table is None or bool(table[:2].max() < classes))

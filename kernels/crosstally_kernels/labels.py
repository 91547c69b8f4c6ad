"""Choose the kernel for label arrays, and call it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .cache import kernel
from .plan import SINKS, Array, Plan, Rows, Runs

#: Sheets up to this size use `add_paired`; those above the second, `add_packed`.
PAIRED_SHEET, PACKED_SHEET = 192, 2**16
#: Clearing and folding a scratch table is worth it from this many rows per entry.
ROWS_PER_SCRATCH = 4
#: Counting codes and looking their cells up afterwards is worth it from this many rows, and this many for a cell.
CODE_ROWS, ROWS_PER_CELL = 2**16, 32
_NO_SCRATCH = {"u1": np.zeros(0, "u1"), "u4": np.zeros(0, "u4")}


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    truth_bytes: int
    pred_bytes: int
    #: 0 without slices.
    slice_bytes: int
    counter_bytes: int
    margins: bool
    binary: bool
    paired: bool
    packed: bool
    masked: bool
    truth_table: bool
    pred_table: bool
    slice_table: bool
    ranked: bool
    squared: bool
    #: 0 without weights.
    weight_bytes: int
    float_sheet: bool


@lru_cache(256)
def _choose(
    name: str, size: int, item_bytes: tuple[int, int, int], margins: bool, two_classes: bool, *given: Any
) -> tuple[Callable[..., int], str, int]:
    """The kernel for a sheet of `size` counters, and the type and length of its scratch table.

    `given` holds the fields of `Variant` from ``masked`` on.
    """
    weighted = given[-2] > 0
    binary = two_classes and not (weighted or item_bytes[2])
    dense = not (weighted or margins or binary)
    paired, packed = dense and size <= PAIRED_SHEET, dense and size > PACKED_SHEET
    counter_bytes = 1 if size <= PAIRED_SHEET else 2 if size <= 2**16 else 4
    loops = (margins, binary, paired, packed)
    chosen = kernel(f"labels.{name}", Variant(*item_bytes, counter_bytes, *loops, *given))
    return (chosen, "u4", size * size) if paired else (chosen, "u1", size if packed else 0)


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    """Count fewer than 2**32 rows onto `sheet`, and return how many were counted before any halt."""
    done = 0
    if len(rows.truth) >= CODE_ROWS and weights is rows.slices is rows.ranks is None and not (margins or plan.ignoring):
        done = _count_codes(rows, sheet, plan)
        if done == len(rows.truth):
            return done
        where = None if rows.where is None else rows.where[done:]
        rows = rows._replace(truth=rows.truth[done:], pred=rows.pred[done:], where=where)
    return done + _count(rows, weights, sheet, margins, plan)


def _count_codes(rows: Rows, sheet: Array, plan: Plan) -> int:
    """Where small tables only reorder classes, count the codes, and look up each cell instead of each row."""
    tables, width = (rows.truth_table, rows.pred_table), max(plan.truth_span, plan.pred_span) + 1
    if (tables[0] is None and tables[1] is None) or width * width * ROWS_PER_CELL > len(rows.truth):
        return 0
    row, column = (
        np.arange(span + 1) + shift if table is None else table[: span + 1].astype(np.intp)
        for table, span, shift in zip(
            tables, (plan.truth_span, plan.pred_span), (plan.truth_shift, plan.pred_shift), strict=True
        )
    )
    if max(row.max(), column.max()) >= plan.classes:
        return 0
    end = width * (width + 1)
    codes = np.zeros(end + SINKS, np.int64)
    plain = Plan(width, end, end, end, plan.truth_first, plan.truth_span, 0, plan.pred_first, plan.pred_span, 0)
    done = _count(Rows(rows.truth, rows.pred, rows.where, None, None), None, codes, False, plain)
    cells = codes[: width * width].reshape(width, width)[: len(row), : len(column)]
    np.add.at(sheet, (row[:, None] * plan.classes + column).ravel(), cells.ravel() * plan.step)
    return done


def _kernel_for(
    rows: Rows,
    weights: Array | None,
    sheet: Array,
    margins: bool,
    plan: Plan,
    name: str = "counting",
    squared: bool = False,
) -> tuple[Any, str, int]:
    truth, pred, where, truth_table, pred_table, slices, ranks, slice_table = rows
    two_classes = plan.truth_span == plan.pred_span == 1 and all(
        table is None or table[:2].max() < plan.classes for table in (truth_table, pred_table)
    )
    return _choose(
        name,
        len(sheet),
        (truth.itemsize, pred.itemsize, 0 if slices is None else slices.itemsize),
        margins,
        two_classes,
        *(given is not None for given in (where, truth_table, pred_table, slice_table, ranks)),
        squared,
        0 if weights is None else weights.itemsize,
        sheet.dtype.kind == "f",
    )


def _count(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    compiled, dtype, entries = _kernel_for(rows, weights, sheet, margins, plan)
    scratch = np.zeros(entries, dtype) if len(rows.truth) >= ROWS_PER_SCRATCH * entries > 0 else _NO_SCRATCH[dtype]
    return compiled(rows, weights, sheet, None, scratch, plan)  # type: ignore[no-any-return]


def count_with_squares(rows: Rows, weights: Array, sheet: Array, squares: Array, margins: bool, plan: Plan) -> int:
    """Like `count_labels`, and add the squares of the weights to a second sheet."""
    assert len(squares) == len(sheet)
    compiled, dtype, _ = _kernel_for(rows, weights, sheet, margins, plan, squared=True)
    return int(compiled(rows, weights, sheet, squares, _NO_SCRATCH[dtype], plan))


def count_runs(rows: Rows, weights: Array | None, sheets: Array, margins: bool, plan: Plan, runs: Runs) -> int:
    """Like `count_labels` without slices, onto a table that has a sheet in each of its rows."""
    compiled, dtype, entries = _kernel_for(rows, weights, sheets[0], margins, plan, "counting_runs")
    is_worth_it = len(rows.truth) >= ROWS_PER_SCRATCH * entries * len(runs.ends) > 0
    scratch = np.empty(entries, dtype) if is_worth_it else _NO_SCRATCH[dtype]
    return int(compiled(rows, weights, sheets.reshape(-1), None, scratch, plan, (*runs, sheets.shape[1])))


def bind_labels(rows: Rows, sheet: Array, margins: bool, plan: Plan) -> Callable[[Array, Array], bool]:
    """A call that counts all of two short columns of the same types as in `rows`, or none if it would halt."""
    compiled, dtype, _ = _kernel_for(rows, None, sheet, margins, plan)
    rest, scratch, check = rows[2:], _NO_SCRATCH[dtype], plan._replace(step=0)

    def count(truth: Array, pred: Array) -> bool:
        given = (truth, pred, *rest)
        if compiled(given, None, sheet, None, scratch, check) < len(truth):
            return False
        compiled(given, None, sheet, None, scratch, plan)
        return True

    return count

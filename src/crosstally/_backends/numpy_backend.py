"""The kernel contract in NumPy: `bincount` over chunks that stay in the cache."""

import numpy as np

from crosstally_kernels.plan import Plan, Rows

from .._types import Array

CHUNK = 2**15


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    for start in range(0, len(rows.truth), CHUNK):
        part = slice(start, start + CHUNK)
        row, column = _locate(rows, part, plan)
        counters = _counters(row, column, margins, plan)
        amounts, halts = None, counters == plan.stray if plan.halt else np.False_
        if weights is not None:
            amounts = weights[part]
            halts = halts | (bad_weights(amounts) & (counters <= plan.stray))
            amounts = np.where(counters < plan.stray, amounts, 1)
        counted = slice(int(halts.argmax()) if halts.any() else None)
        _add(sheet, counters, amounts, counted, plan.step)
        if margins:
            missed = (counters >= plan.classes) & (counters < 2 * plan.classes)
            _add(sheet, np.where(missed, 2 * plan.classes + column, plan.stray + 1), amounts, counted, plan.step)
        if counted.stop is not None:
            return start + int(counted.stop)
    return len(rows.truth)


def bad_weights(weights: Array) -> Array:
    return ~((weights >= 0) & (weights < np.inf))


def _unsigned(values: Array, scalar: int) -> tuple[Array, int]:
    return values.view(f"u{values.itemsize}"), scalar % 2 ** (8 * values.itemsize)


def class_indices(values: Array, first: int, span: int, shift: int, table: Array | None, classes: int) -> Array:
    """Each value's class index, or `classes` where it has none."""
    # The subtraction wraps, so one comparison tests both ends of the range.
    values, first = _unsigned(values, first)
    offsets = values - first if first else values
    indices = offsets.astype(np.intp)
    if offsets.max() > span:
        indices[offsets > span] = classes - shift if table is None else span + 1
    if table is not None:
        return table.take(indices).astype(np.intp)
    if shift:
        indices += shift
    return indices


def _locate(rows: Rows, part: slice, plan: Plan) -> tuple[Array, Array]:
    """The class indices of both sides. A skipped row has K + 1 as its truth."""
    truth, k = rows.truth[part], plan.classes
    row = class_indices(truth, plan.truth_first, plan.truth_span, plan.truth_shift, rows.truth_table, k)
    column = class_indices(rows.pred[part], plan.pred_first, plan.pred_span, plan.pred_shift, rows.pred_table, k)
    if plan.ignoring:
        row[np.equal(*_unsigned(truth, plan.ignore))] = k + 1
    if rows.where is not None:
        row[~rows.where[part]] = k + 1
    return row, column


def _counters(row: Array, column: Array, margins: bool, plan: Plan) -> Array:
    k = plan.classes
    counters: Array = k * (row != column if margins else row)
    counters += row if margins else column
    if column.max() == k:
        counters = np.where(column < k, counters, plan.stray - k + row if plan.unanswered else plan.stray)
    if row.max() >= k:
        counters = np.where(row < k, counters, plan.stray - k + row)
    return counters


def _add(sheet: Array, counters: Array, amounts: Array | None, counted: slice, step: int) -> None:
    counters = counters[counted]
    if amounts is None and len(sheet) <= len(counters):
        sheet += step * np.bincount(counters, minlength=len(sheet))
    else:
        # `bincount` would make a whole sheet for each chunk, and round integer weights to float64.
        np.add.at(sheet, counters, sheet.dtype.type(step) if amounts is None else step * amounts[counted])

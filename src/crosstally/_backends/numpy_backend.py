"""The kernel contract in NumPy: `bincount` over chunks that stay in the cache."""

from collections.abc import Iterator

import numpy as np

from crosstally_kernels.plan import Plan, Rows, Scores

from .._core.types import Array

CHUNK = 2**15
#: Scores are read about this many at a time.
SCORE_CHUNK = 2**17


def count_labels(rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
    for start in range(0, len(rows.truth), CHUNK):
        part = slice(start, start + CHUNK)
        row, column = _locate(rows, part, plan)
        size, base = plan.stray // (plan.group_span + 1), None
        if rows.groups is not None:
            group = class_indices(rows.groups[part], plan.group_first, plan.group_span, 0, None, -1)
            row, base = np.where(group < 0, np.maximum(row, plan.classes), row), size * group
        counters = own = _counters(row, column, margins, plan, size)
        if base is not None:
            counters = own + np.where(own < size, base, plan.stray - size)
        amounts, halts = None, counters == plan.stray if plan.halt else np.False_
        if weights is not None:
            amounts = weights[part]
            halts = halts | (bad_weights(amounts) & (counters <= plan.stray))
            amounts = np.where(counters < plan.stray, amounts, 1)
        counted = slice(int(halts.argmax()) if halts.any() else None)
        _add(sheet, counters, amounts, counted, plan.step)
        if margins:
            missed = (own >= plan.classes) & (own < 2 * plan.classes)
            alarms = np.where(missed, counters - row + plan.classes + column, plan.stray + 1)
            _add(sheet, alarms, amounts, counted, plan.step)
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


def _counters(row: Array, column: Array, margins: bool, plan: Plan, stray: int) -> Array:
    """Each row's counter on a sheet without groups, whose sinks begin at `stray`."""
    k = plan.classes
    counters: Array = k * (row != column if margins else row)
    counters += row if margins else column
    if column.max() == k:
        counters = np.where(column < k, counters, stray - k + row if plan.unanswered else stray)
    if row.max() >= k:
        counters = np.where(row < k, counters, stray - k + row)
    return counters


def _add(sheet: Array, counters: Array, amounts: Array | None, counted: slice, step: int) -> None:
    counters = counters[counted]
    if amounts is None and len(sheet) <= len(counters):
        sheet += step * np.bincount(counters, minlength=len(sheet))
    else:
        # `bincount` would make a whole sheet for each chunk, and round integer weights to float64.
        np.add.at(sheet, counters, sheet.dtype.type(step) if amounts is None else step * amounts[counted])


def _keys(scores: Scores) -> Iterator[tuple[slice, Array, Array]]:
    """For each chunk of rows: integers that sort like the scores, and the arg max, which is K for NaN."""
    bits, size = scores.bits, scores.stop - scores.start
    k, largest = bits.shape[-1], np.iinfo(bits.dtype).max
    step = max(1, SCORE_CHUNK // k)
    for start in range(0, size, step):
        rows = np.arange(start, min(start + step, size)) + scores.start
        chunk = bits[np.unravel_index(rows, bits.shape[:-1])]
        keys, sign = chunk & largest, chunk >> 8 * bits.itemsize - 1
        has_nan = keys.max(axis=1) > scores.infinity
        keys ^= sign
        keys -= sign
        yield slice(start, start + step), keys, np.where(has_nan, k, keys.argmax(axis=1))


def arg_max(scores: Scores) -> Array:
    return np.concatenate([winners for _, _, winners in _keys(scores)])


def count_scores(rows: Rows, weights: Array | None, sheet: Array, near_misses: Array, margins: bool, plan: Plan) -> int:
    for part, keys, winners in _keys(rows.pred):
        where, amounts = (None if array is None else array[part] for array in (rows.where, weights))
        labels = Rows(rows.truth[part], winners, where, rows.truth_table, None)
        done = count_labels(labels, amounts, sheet, margins, plan)
        if len(near_misses) and done:
            row, column = _locate(labels, slice(done), plan)
            missed = np.flatnonzero((row != column) & (row < plan.classes) & (column < plan.classes))
            truth, rivals = row[missed, None], keys[missed]
            own = np.take_along_axis(rivals, truth, axis=1)
            ranks = (rivals > own - (np.arange(plan.classes) < truth)).sum(axis=1)
            near = np.flatnonzero(ranks <= len(near_misses))
            _add(
                near_misses, ranks[near] - 1, None if amounts is None else amounts[missed[near]], slice(None), plan.step
            )
        if done < len(winners):
            return int(part.start) + done
    return len(rows.truth)

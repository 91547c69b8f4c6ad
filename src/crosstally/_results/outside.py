"""Counts that come from outside, typed in or loaded, and so must be checked."""

import sys
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.labels import declared_labels, show_some
from .._core.sizes import check_total
from .._core.types import Array
from .._scoring.tallies.counts import Counts

_MOST_LISTED = 20


def checked_numbers(values: Any, name: str) -> Array:
    """`values` as int64 or float64, if they can be counts."""
    try:
        counts = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be rectangular, but its rows differ in length.") from None
    if counts.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold integers below 2**63, or floats, not {counts.dtype}.")
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        raise InputError(f"{name} holds {counts[bad][0]}, but a count must be finite and not negative.")
    if counts.dtype.kind == "f" and counts.size:
        return counts.astype(np.float64, copy=False)
    check_total(int(counts.max(initial=0)))
    return counts.astype(np.int64, copy=False)


def _frame_labels(frame: Any, labels: Any, name: str = "counts") -> Any:
    """A cross-tabulation names its classes, and lacks a row or column for one that occurs on one side only."""
    rows = frame.index.tolist()
    columns = frame.columns.tolist()
    given = rows if labels is None else list(labels)
    if rows != columns or rows not in (given, list(range(len(rows)))):
        if set(rows).isdisjoint(columns) or set(rows).isdisjoint(given):
            advice = f"if they are the same classes in the same order, pass {name}.to_numpy()" + ", with labels=" * (
                name == "counts"
            )
        else:
            classes = given
            if labels is None:
                classes = sorted({*rows, *columns}, key=str)
            listed = "classes"
            if len(classes) <= _MOST_LISTED:
                listed = repr(classes)
            advice = f"pass {name}.reindex(index={listed}, columns={listed}, fill_value=0)"
        raise InputError(
            f"{name} has the rows {show_some(rows)} and the columns {show_some(columns)}, but both must be the "
            "classes, in order.",
            advice,
        )
    return given


def from_cells(given: Any, labels: Any, unanswered: Any) -> Counts:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.DataFrame):
        labels = _frame_labels(given, labels)
    cells = checked_numbers(given, "counts")
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1]:
        raise InputError(f"counts has shape {cells.shape}, but must be square, with a row for each true class.")
    size = len(cells)
    classes = Axis(range(size) if labels is None else declared_labels(labels))
    if unanswered is None:
        no_answer = np.zeros(size, np.int64)
    else:
        no_answer = checked_numbers(unanswered, "unanswered")
    for name, shape in (("labels", (classes.size,)), ("unanswered", no_answer.shape)):
        if shape != (size,):
            raise InputError(f"{name} has shape {shape}, but counts has {size} classes.")
    counts = Counts(classes, False, np.result_type(cells, no_answer), ordered=True)
    counts.body[...], counts.unanswered[...] = cells, no_answer
    counts.checked_total()
    return counts


def checked_costs(given: Any, counts: Counts) -> Array:
    """A cost for each cell, and then for each class's unanswered rows."""
    size = counts.classes.size
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.DataFrame):
        _frame_labels(given.iloc[:, :size], counts.classes.labels, "costs")
    try:
        costs = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        costs = np.array(np.nan)
    if not np.isfinite(costs).all() or costs.shape not in ((size, size), (size, size + 1)):
        raise InputError(f"costs must be {size} x {size} finite numbers, with a row for each true class.")
    if costs.shape[1] == size and counts.unanswered.any():
        raise InputError(
            "Some rows are unanswered, and costs does not say what that costs.", "add a last column for them"
        )
    padded = np.zeros((size, size + 1))
    padded[:, : costs.shape[1]] = costs
    return padded

"""Everything that a result consists of: how it is checked, and how two are added."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .checks import whole_number
from .labels import declared_labels, show, show_some, sorted_union
from .sheet import MAX_TOTAL, Sheet, check_total, exact_sum
from .types import Array, Label


class Record(NamedTuple):
    labels: tuple[Label, ...]
    sheet: Sheet
    #: Whether the order of the labels was declared.
    ordered: bool
    ignore_index: Label | None = None
    dropped: int = 0
    top_k: tuple[int, ...] = ()
    #: Whether any row had a weight. Integer counts cannot show it themselves.
    weighted: bool = False


#: Each rank up to the largest `top_k` takes a counter.
MAX_TOP_K = 1_000_000


def check_top_k(top_k: Any) -> tuple[int, ...]:
    given = () if top_k is None else top_k if isinstance(top_k, Iterable) else [top_k]
    values = tuple(sorted({whole_number("top_k", k, 1) for k in given}))
    if values and values[-1] > MAX_TOP_K:
        raise ValueError(f"top_k is {values[-1]:,}, but the limit is {MAX_TOP_K:,}.")
    return values


def near_misses(top_k: tuple[int, ...]) -> int:
    """The counters that `top_k` needs. The first rank is the diagonal."""
    return top_k[-1] - 1 if top_k else 0


def as_counts(values: Any, name: str) -> Array:
    """Check counts that come from outside, and return them as int64 or float64."""
    try:
        counts = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from None
    if counts.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold integers below 2**63, or floats, not {counts.dtype}.")
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        raise ValueError(f"{name} holds {counts[bad][0]}, but a count must be finite and not negative.")
    if counts.dtype.kind == "f" and counts.size:
        return counts.astype(np.float64, copy=False)
    check_total(int(counts.max(initial=0)))
    return counts.astype(np.int64, copy=False)


def checked_total(sheet: Sheet) -> int | float:
    """The rows on a sheet. Raises if they are too many, which a negative counter also shows."""
    if sheet.table.min(initial=0) < 0:
        check_total(MAX_TOTAL + 1)
    parts = (sheet.body[:2] if sheet.margins else sheet.body, sheet.unanswered)
    with np.errstate(over="ignore"):
        total = sum(float(part.sum()) if sheet.is_float else exact_sum(part) for part in parts)
    check_total(total)
    return total


def _frame_labels(frame: Any, labels: Any) -> Any:
    """A cross-tabulation names its classes, and lacks a row or column for one that occurs on one side only."""
    rows, columns = frame.index.tolist(), frame.columns.tolist()
    given = rows if labels is None else list(labels)
    if rows != columns or rows not in (given, list(range(len(rows)))):
        raise ValueError(
            f"counts has the rows {show_some(rows)} and the columns {show_some(columns)}, but both must be the "
            "classes, in order. Pass counts.reindex(index=classes, columns=classes, fill_value=0)."
        )
    return given


def from_counts(counts: Any, labels: Any, unanswered: Any) -> Record:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(counts, pandas.DataFrame):
        labels = _frame_labels(counts, labels)
    cells = as_counts(counts, "counts")
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1]:
        raise ValueError(f"counts has shape {cells.shape}, but must be square, with a row for each true class.")
    size = len(cells)
    names = tuple(range(size)) if labels is None else declared_labels(labels)
    blank = np.zeros(size, np.int64) if unanswered is None else as_counts(unanswered, "unanswered")
    for name, shape in (("labels", (len(names),)), ("unanswered", blank.shape)):
        if shape != (size,):
            raise ValueError(f"{name} has shape {shape}, but counts has {size} classes.")
    sheet = Sheet(size, False, np.result_type(cells, blank))
    sheet.body[...], sheet.unanswered[...] = cells, blank
    checked_total(sheet)
    return Record(names, sheet, ordered=True)


def check_compatible(record: Record, ignore_index: Label | None, top_k: tuple[int, ...]) -> None:
    for name, ours, theirs in (("ignore_index", ignore_index, record.ignore_index), ("top_k", top_k, record.top_k)):
        if ours != theirs:
            raise ValueError(
                f"Cannot add counts made with {name}={show(ours)} and {name}={show(theirs)}. "
                "Count both with the same value."
            )


def add(a: Record, b: Record) -> Record:
    check_compatible(b, a.ignore_index, a.top_k)
    if a.labels == b.labels or not a.labels or not b.labels:
        labels, ordered = a.labels or b.labels, any(side.ordered and bool(side.labels) for side in (a, b))
    else:
        labels, ordered = sorted_union(a.labels, b.labels), False
    if not (a.sheet.is_float or b.sheet.is_float):
        check_total(checked_total(a.sheet) + checked_total(b.sheet))
    margins = a.sheet.margins or b.sheet.margins
    first, second = (side.sheet.laid_out(side.labels, labels, margins) for side in (a, b))
    sheet = first.copy(np.result_type(first.flat, second.flat))
    sheet.add(second)
    return Record(labels, sheet, ordered, a.ignore_index, a.dropped + b.dropped, a.top_k, a.weighted or b.weighted)

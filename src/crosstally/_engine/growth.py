"""How the axes of running counts grow: by the labels that a review finds, and by those of other counts."""

from collections.abc import Sequence
from typing import Any

from .._core.axis import Axis
from .._core.counts import Counts
from .._core.labels import sorted_union
from .._inputs.block import Block
from .padding import joined, padded_classes, padded_slices
from .query import MAX_COUNTERS, Query
from .review import Findings


def with_room_for(found: Findings, block: Block | None, counts: Counts, query: Query, padded_for: int) -> Counts:
    """The counts on axes that hold what was found. `padded_for` is the number of rows expected, or 0 for no padding."""
    new_classes = query.declared is None and not _holds(counts.classes, found.classes)
    new_slices = counts.slices is not None and not _holds(counts.slices, found.slices)
    if not (new_classes or new_slices):
        return counts
    if padded_for:
        classes, slices = counts.classes, counts.slices
        if new_classes:
            classes = padded_classes(
                Axis(sorted_union(classes.labels, found.classes)), block.sides if block else (), query
            )
        if new_slices and slices is not None:
            most = min(max(2 * padded_for, 2**16), MAX_COUNTERS) // max(query.counters(classes.size), 1)
            slices = padded_slices(slices, found.slices, block and block.slices, most)
        if (slices is not None or not new_slices) and _is_free(classes, slices, counts, query):
            return _laid_out(counts, classes, slices, query)
        counts = trimmed(counts, query)
    classes = query.declared or Axis(sorted_union(counts.classes.labels, found.classes))
    if (slices := counts.slices and joined(counts.slices, found.slices)) is not None:
        query.check_slices(classes.size, slices.size)
    return _laid_out(counts, classes, slices, query)


def trimmed(counts: Counts, query: Query) -> Counts:
    """The counts without the labels that have no count."""
    has_class, has_slice = counts.occurring()
    slices = counts.slices and (query.positions or counts.slices.where(has_slice))
    return counts.laid_out(query.declared or counts.classes.where(has_class), slices)


def aligned(ours: Counts, theirs: Counts, query: Query) -> tuple[Counts, Counts]:
    """Both in one layout. Any declared classes must include theirs."""
    classes, slices = ours.classes, ours.slices
    if query.declared is None and classes.labels is not theirs.classes.labels:
        classes = Axis(sorted_union(classes.labels, theirs.classes.labels))
    if slices is not None and theirs.slices is not None and not slices.equals(theirs.slices):
        slices = joined(slices, theirs.slices.labels)
        query.check_slices(classes.size, slices.size)
    margins = ours.margins or theirs.margins
    return _laid_out(ours, classes, slices, query, margins), _laid_out(theirs, classes, slices, query, margins)


def _holds(axis: Axis, labels: Sequence[Any]) -> bool:
    if isinstance(axis.labels, range) and set(map(type, labels)) == {int}:
        return min(labels) in axis.labels and max(labels) in axis.labels
    return bool((axis.positions(labels) < axis.size).all()) if axis.size else not labels


def _is_free(classes: Axis, slices: Axis | None, counts: Counts, query: Query) -> bool:
    """Whether padded axes stay within the limit, and give up no cells that the labels themselves might keep."""
    size = (classes.size, 1 if slices is None else slices.size)
    loses_cells = query.keep == "auto" and query.keeps_margins(*size) and not counts.margins
    return not loses_cells and query.counters(*size) <= MAX_COUNTERS


def _laid_out(counts: Counts, classes: Axis, slices: Axis | None, query: Query, margins: bool = False) -> Counts:
    query.check_classes(classes)
    pool = slices is not None and not query.keeps_margins(classes.size)
    if margins or query.counts_margins(classes.size, 1 if slices is None else slices.size):
        counts = counts.as_margins(pool)
    if counts.pooled and not pool:
        counts = counts.copy()
        counts.pooled = None
        if counts.squares is not None:
            counts.squares.pooled = None
    return counts.laid_out(classes, slices)

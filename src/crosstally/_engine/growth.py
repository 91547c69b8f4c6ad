"""How the axes of running counts grow: by the labels that a review finds, and by those of other counts."""

from collections.abc import Sequence
from typing import Any

from .._core.axis import Axis
from .._core.counts import Counts
from .._core.labels import sorted_union
from .._inputs.codes import Codes
from .padding import joined, padded_classes, padded_slices
from .review import Findings
from .spec import MAX_COUNTERS, CountSpec


def with_room_for(
    found: Findings, columns: Sequence[Codes], counts: Counts, spec: CountSpec, padded_for: int
) -> Counts:
    """The counts on axes that hold what was found. `padded_for` is the number of rows expected, or 0 for no padding."""
    new_classes = spec.declared is None and not _holds(counts.classes, found.classes)
    new_slices = counts.slices is not None and not _holds(counts.slices, found.slices)
    if not (new_classes or new_slices):
        return counts
    if padded_for:
        classes, slices = counts.classes, counts.slices
        if new_classes:
            classes = padded_classes(Axis(sorted_union(classes.labels, found.classes)), columns[:2], spec)
        if new_slices and slices is not None:
            most = min(max(2 * padded_for, 2**16), MAX_COUNTERS) // max(spec.counters(classes.size), 1)
            slices = padded_slices(slices, found.slices, columns[2] if columns else None, most)
        if (slices is not None or not new_slices) and _is_free(classes, slices, counts, spec):
            return _laid_out(counts, classes, slices, spec)
        counts = trimmed(counts, spec)
    classes = spec.declared or Axis(sorted_union(counts.classes.labels, found.classes))
    if (slices := counts.slices and joined(counts.slices, found.slices)) is not None:
        spec.check_slices(classes.size, slices.size)
    return _laid_out(counts, classes, slices, spec)


def trimmed(counts: Counts, spec: CountSpec) -> Counts:
    """The counts without the labels that have no count."""
    has_class, has_slice = counts.occurring()
    slices = counts.slices and (spec.positions or counts.slices.where(has_slice))
    return counts.laid_out(spec.declared or counts.classes.where(has_class), slices)


def aligned(ours: Counts, theirs: Counts, spec: CountSpec) -> tuple[Counts, Counts]:
    """Both in one layout. Any declared classes must include theirs."""
    classes, slices = ours.classes, ours.slices
    if spec.declared is None and classes.labels is not theirs.classes.labels:
        classes = Axis(sorted_union(classes.labels, theirs.classes.labels))
    if slices is not None and theirs.slices is not None and not slices.equals(theirs.slices):
        slices = joined(slices, theirs.slices.labels)
        spec.check_slices(classes.size, slices.size)
    margins = ours.margins or theirs.margins
    return _laid_out(ours, classes, slices, spec, margins), _laid_out(theirs, classes, slices, spec, margins)


def _holds(axis: Axis, labels: Sequence[Any]) -> bool:
    if isinstance(axis.labels, range) and set(map(type, labels)) == {int}:
        return min(labels) in axis.labels and max(labels) in axis.labels
    return bool((axis.positions(labels) < axis.size).all()) if axis.size else not labels


def _is_free(classes: Axis, slices: Axis | None, counts: Counts, spec: CountSpec) -> bool:
    """Whether padded axes stay within the limit, and give up no cells that the labels themselves might keep."""
    size = (classes.size, 1 if slices is None else slices.size)
    loses_cells = spec.keep == "auto" and spec.keeps_margins(*size) and not counts.margins
    return not loses_cells and spec.counters(*size) <= MAX_COUNTERS


def _laid_out(counts: Counts, classes: Axis, slices: Axis | None, spec: CountSpec, margins: bool = False) -> Counts:
    spec.check_classes(classes)
    pool = slices is not None and not spec.keeps_margins(classes.size)
    if margins or spec.counts_margins(classes.size, 1 if slices is None else slices.size):
        counts = counts.as_margins(pool)
    if counts.pooled and not pool:
        counts = counts.copy()
        counts.pooled = None
    return counts.laid_out(classes, slices)

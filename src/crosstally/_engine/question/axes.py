"""The labels that a run knows so far, and how they grow.

Where many rows are expected, the axes are padded with a guess, so that a fill seldom stops. A guess decides only the
speed: a label outside it is still discovered, and one that never occurs is trimmed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.axis import Axis, union
from ..._core.labels import sorted_union
from ..._core.types import Label
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.query import MAX_COUNTERS, Query
from ..rules.validation import Status, status_of
from .growing import GrowingAxis
from .projections import NO_LABELS

#: A count is worth a guess from this many rows on.
PADDING_ROWS = 2**18
_WIDEST = 1024
#: Padding beyond this many classes costs nothing. Up to it, it would rule out the quickest of the tuned loops.
_TIGHT = 13


class Axes(NamedTuple):
    #: Those that were discovered.
    classes: Axis = NO_LABELS
    slices: Axis = NO_LABELS
    #: The positions along an axis that are being filled, if those are the slices.
    positions: Axis = NO_LABELS
    #: Whether some classes or slices may have no rows.
    is_padded: bool = False
    #: All others, by name.
    growing: Mapping[str, GrowingAxis] = {}

    def with_growing(self, name: str, axis: GrowingAxis) -> "Axes":
        if self.growing.get(name) == axis:
            return self
        return self._replace(growing={**self.growing, name: axis})


class Found(NamedTuple):
    """Labels that must be on the axes. They may repeat."""

    classes: Sequence[Label] = ()
    slices: Sequence[Label | None] = ()


def grown(axes: Axes, found: Found, query: Query) -> Axes:
    """With exactly what was found."""
    classes = axes.classes
    if query.declared is None and not _holds(classes, found.classes):
        classes = Axis(sorted_union(classes.labels, found.classes))
    slices = axes.slices
    if not _holds(slices, found.slices):
        slices = union([slices, _distinct(found.slices)])
    if classes is not axes.classes or slices is not axes.slices:
        check_limits(query.declared or classes, slices.size, query)
    return axes._replace(classes=classes, slices=slices)


def padded(axes: Axes, found: Found, block: Block, query: Query, rows: int, trimmed: Callable[[], Axes]) -> Axes:
    """With what was found in a block, and a guess for so many rows. `trimmed` gives the axes without their padding."""
    classes = axes.classes
    if query.declared is None and not _holds(classes, found.classes):
        classes = _padded_classes(Axis(sorted_union(classes.labels, found.classes)), block.sides, query)
    known = query.declared or classes
    slices: Axis | None = axes.slices
    if not _holds(axes.slices, found.slices):
        most = min(max(2 * rows, 2**16), MAX_COUNTERS) // max(query.counters(known.size), 1)
        slices = _padded_slices(axes.slices, found.slices, block.slices, most)

    if classes is axes.classes and slices is axes.slices:
        return axes
    if slices is None or not _is_free(known, slices, axes, query):
        return grown(trimmed(), found, query)
    query.check_classes(known)
    return axes._replace(classes=classes, slices=slices, is_padded=True)


def check_limits(classes: Axis, slices: int, query: Query) -> None:
    query.check_classes(classes)
    if slices:
        query.check_slices(classes.size, slices)


def _distinct(labels: Sequence[Any]) -> Axis:
    distinct = tuple(dict.fromkeys(labels))
    return Axis(tuple(sorted(distinct)) if set(map(type, distinct)) == {int} else distinct)


def _holds(axis: Axis, labels: Sequence[Any]) -> bool:
    if not labels or not axis.size:
        return not labels
    if isinstance(axis.labels, range) and set(map(type, labels)) == {int}:
        return min(labels) in axis.labels and max(labels) in axis.labels
    return bool((axis.positions(labels) < axis.size).all())


def _is_free(classes: Axis, slices: Axis, axes: Axes, query: Query) -> bool:
    """Whether padded axes stay within the limit, and give up no cells that the labels themselves might keep."""
    before = ((query.declared or axes.classes).size, max(axes.slices.size, axes.positions.size, 1))
    after = (classes.size, max(slices.size, axes.positions.size, 1))
    loses_cells = query.keeps_margins(*after) != query.keeps_margins(*before)
    loses_pooled_cells = query.keeps_margins(after[0]) != query.keeps_margins(before[0])
    return not (loses_cells or loses_pooled_cells) and query.counters(*after) <= MAX_COUNTERS


def _padded_classes(classes: Axis, columns: Sequence[Codes], query: Query) -> Axis:
    """The classes with the rest of small dictionaries, and if they are close integers, with those around them."""
    labels = classes.labels
    if classes.size and not query.untyped:
        small = [codes.dictionary for codes in columns if codes.dictionary and len(codes.dictionary) <= _WIDEST]
        listed: list[Any] = [label for dictionary in small for label in dictionary]
        labels = sorted_union(labels, [each for each in listed if status_of(each, False, classes, query) == Status.NEW])

    if not labels or not isinstance(low := labels[0], int) or not isinstance(high := labels[-1], int):
        return Axis(labels)
    start = 0 if low >= 0 and high < _WIDEST else low
    width = max(2, high + 1 - start)
    if width > _WIDEST or query.fractions:
        return Axis(labels)
    run: Sequence[Label] = (False, True) if isinstance(low, bool) else range(start, start + width)
    if width > _TIGHT and not query.is_sliced:
        run = range(start, start + 2 ** (width - 1).bit_length())
        if isinstance(query.ignore, int) and query.ignore > high:
            run = range(start, min(start + len(run), query.ignore))
    return Axis(tuple(label for label in run if label != query.ignore))


def _padded_slices(known: Axis, found: Sequence[Label | None], column: Codes | None, most: int) -> Axis | None:
    """Up to `most` slices: the whole of a dictionary, or a run of integers that leaves room at both ends."""
    keys: list[Any] = [*known.labels[:1], *known.labels[-1:], *found]
    are_in_order = not known.size or known.integers is not None
    if set(map(type, keys)) == {int} and are_in_order:
        low = min(keys)
        high = max(keys)
        room = (high - low) // 16
        if high - low + 2 * room < most:
            return Axis(range(max(low - room, 0) if low >= 0 else low - room, high + room + 1))
    if column is None or column.dictionary is None or max(known.size, len(column.dictionary)) > most // 2:
        return None
    return union([known, _distinct([*column.dictionary, *found])])

"""Exact counts over labelled axes: how they are laid out, aligned and added."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..._core.axis import Axis
from ..._core.errors import InputError, Words, show
from ..._core.histogram import outer, selector
from ..._core.labels import commonest_of_both, sorted_union
from ..._core.sizes import MARGIN_ROWS, MAX_TOTAL, check_total, exact_sum, matrix_size, near_miss_size
from ..._core.types import Array, Label
from .clusters import Clusters, merged, numbered
from .entries import MOST_CLASSES_WITH_CELLS, NEAR_MISS, NO_ANSWER, OTHER, UNSLICED, Entries, concatenated

#: A matrix without cells has a row of hits, these two, and a row of the unanswered.
_MISSES = 1
_FALSE_ALARMS = 2


def sum_of_rows(parts: Sequence[int | None]) -> int | None:
    """None if any part is not known."""
    if None in parts:
        return None
    return sum(filter(None, parts))


class Counts:
    """One matrix, or with `slices` one for each slice. A new one holds zeros.

    All the numbers lie in one flat `buffer`: the `tables`, the dropped rows of each slice, and its near misses.
    """

    #: The cells of all slices together, where the slices themselves have only margins.
    pooled: "Counts | None" = None
    #: The rows of the values that made rows unanswered or dropped, as far as those are known. It is never changed.
    invalid_values: Mapping[Label | None, int] = {}
    #: Under weights: the sums of their squares, in the same layout, unless those are not known.
    squares: "Counts | None" = None
    #: Whether some weight was no whole number, so that the weights cannot be numbers of rows.
    fractional = False
    #: None if each row stands alone.
    clusters: Clusters | None = None
    #: Under weights: the rows of all slices together that were counted or dropped, if that is known.
    rows: int | None = None
    #: The ids of all slices together that the truth lacked, and that got a default.
    defaulted: float = 0

    def __init__(
        self,
        classes: Axis,
        margins: bool = False,
        dtype: Any = np.int64,
        slices: Axis | None = None,
        *,
        ordered: bool = False,
        ignore_index: Label | None = None,
        top_k: tuple[int, ...] = (),
        weighted: bool = False,
    ) -> None:
        """`ordered` says that the order of the classes was declared, and `weighted` that some row had a weight."""
        self.ordered = ordered
        self.ignore_index = ignore_index
        self.top_k = top_k
        self.weighted = weighted
        self._allocate(classes, margins, dtype, slices)

    def _allocate(self, classes: Axis, margins: bool, dtype: Any, slices: Axis | None) -> None:
        self.classes = classes
        self.margins = margins
        self.slices = slices
        self.pooled = None
        self.squares = self.clusters = self.rows = None
        self.matrices = 1 if slices is None else slices.size
        self.first_dropped = self.matrices * matrix_size(classes.size, margins)
        size = self.first_dropped + self.matrices * (1 + near_miss_size(self.top_k))
        self.buffer: Array = np.zeros(size, dtype)

    def _clone(self) -> Self:
        # `copy.copy` takes several times as long, which shows in a small call.
        result = object.__new__(type(self))
        result.__dict__.update(self.__dict__)
        return result

    def blank(self, classes: Axis, margins: bool, dtype: Any, slices: Axis | None) -> Self:
        """Zeros in another layout, counted under the same options."""
        result = self._clone()
        result._allocate(classes, margins, dtype, slices)
        return result

    @property
    def axes(self) -> list[Axis]:
        if self.slices is None:
            return [self.classes]
        return [self.slices, self.classes]

    @property
    def tables(self) -> Array:
        """For each matrix: K rows of cells, or the hits, misses and false alarms; and then a row of the unanswered."""
        k = self.classes.size
        return self.buffer[: self.first_dropped].reshape(self.matrices, MARGIN_ROWS if self.margins else k + 1, k)

    @property
    def table(self) -> Array:
        """`tables`, without the first axis unless there are slices."""
        return self.tables[0] if self.slices is None else self.tables

    @property
    def body(self) -> Array:
        """The cells, or the three margins."""
        return self.table[..., :-1, :]

    @property
    def unanswered(self) -> Array:
        return self.table[..., -1, :]

    @property
    def dropped_by_slice(self) -> Array:
        return self.buffer[self.first_dropped : self.first_dropped + self.matrices]

    @property
    def dropped(self) -> int:
        return int(self.buffer[self.first_dropped] if self.slices is None else self.dropped_by_slice.sum())

    @property
    def near_misses(self) -> Array:
        """`near_misses_by_slice`, without the first axis unless there are slices."""
        return self.near_misses_by_slice[0] if self.slices is None else self.near_misses_by_slice

    @property
    def near_misses_by_slice(self) -> Array:
        """For top-k: the rows whose true class ranked second, and then those for each further rank."""
        counters = self.buffer[self.first_dropped + self.matrices :]
        return counters.reshape(self.matrices, near_miss_size(self.top_k))

    def put(self, positions: Any, other: "Counts", theirs: Any = slice(None)) -> None:
        """Copy matrices of the same classes into some of the slices."""
        self.tables[positions] = other.tables[theirs]
        self.dropped_by_slice[positions] = other.dropped_by_slice[theirs]
        if self.top_k:
            self.near_misses_by_slice[positions] = other.near_misses_by_slice[theirs]

    @property
    def is_float(self) -> bool:
        return self.buffer.dtype.kind == "f"

    def checked_total(self) -> int | float:
        """The rows counted. Raises if they are too many, which a negative counter also shows."""
        if self.table.min(initial=0) < 0:
            check_total(MAX_TOTAL + 1)
        parts = (self.tables[:, :2] if self.margins else self.body, self.unanswered)
        with np.errstate(over="ignore"):
            total = sum(float(part.sum()) if self.is_float else exact_sum(part) for part in parts)
        check_total(total)
        return total

    def known_rows(self) -> int | None:
        """`rows`, which without weights the counts themselves tell."""
        if self.weighted or self.is_float:
            return self.rows
        if self.margins:
            return int(self.checked_total()) + self.dropped
        # The cells, the unanswered rows and the dropped ones lie side by side.
        return exact_sum(self.buffer[: self.first_dropped + self.matrices])

    @property
    def counted_rows(self) -> int | None:
        rows = self.known_rows()
        if rows is None:
            return None
        return rows - self.dropped

    def copy(self, dtype: Any = None) -> Self:
        result = self._clone()
        result.buffer = self.buffer.astype(dtype or self.buffer.dtype)
        result.pooled = self.pooled and self.pooled.copy(dtype)
        result.squares = self.squares and self.squares.copy()
        if result.is_float and not self.is_float and result.squares is None:
            result.squares = self.known_squares()
        if result.is_float and not self.is_float:
            result.rows = self.known_rows()
        return result

    def known_squares(self) -> "Counts | None":
        """A row without a weight is its own square."""
        if self.squares is not None or self.weighted or self.is_float:
            return self.squares
        result = self.bare()
        result.buffer = self.buffer.astype(np.float64)
        result.pooled = self.pooled and self.pooled.known_squares()
        return result

    def bare(self) -> Self:
        """The same buffer, without squares and clusters."""
        result = self._clone()
        result.squares = result.clusters = None
        return result

    def after(self, samples: int) -> Self:
        """These counts with so many samples before their own."""
        result = self._clone()
        result.clusters = self.clusters and self.clusters.after(samples)
        return result

    def one_slice(self, position: int) -> "Counts":
        result = self.blank(self.classes, self.margins, self.buffer.dtype, None)
        result.put(0, self, position)
        result.invalid_values = {}
        result.defaulted = 0
        result.squares = self.squares and self.squares.one_slice(position)
        if self.clusters is not None and self.slices is not None:
            result.clusters = self.clusters.select(self.slices.labels[position])
        return result

    def renamed(self, slices: Axis) -> "Counts":
        """These counts with other keys for their slices, or as the one slice of such counts."""
        result = self._clone()
        result.slices = slices
        result.squares = self.squares and self.squares.renamed(slices)
        old = UNSLICED if self.slices is None else self.slices.labels
        result.clusters = self.clusters and self.clusters.renamed(old, slices.labels)
        return result

    def total(self) -> "Counts":
        """The counts of all slices together."""
        if self.slices is None:
            return self
        source = self.pooled or self
        result = self.blank(self.classes, source.margins, self.buffer.dtype, None)
        result.tables[0], result.dropped_by_slice[0] = np.einsum("src->rc", source.tables), self.dropped
        if self.top_k:
            result.near_misses[:] = self.near_misses_by_slice.sum(axis=0)
        result.squares = self.squares and self.squares.total()
        result.clusters = self.pooled_clusters()
        result.rows = self.rows
        return result

    def pooled_clusters(self) -> Clusters | None:
        if self.clusters is None or self.clusters.lack != "slices":
            return self.clusters and self.clusters.pooled()
        return Clusters("samples", (self._slices_as_clusters(),), numbered=self.matrices)

    def _slices_as_clusters(self) -> Entries:
        counts = self
        if self.classes.size > MOST_CLASSES_WITH_CELLS:
            counts = self.bare().as_margins()
        slices, row, column = found = counts.tables.nonzero()
        is_unanswered = row == counts.tables.shape[1] - 1
        if counts.margins:
            truth = np.where(row == _FALSE_ALARMS, OTHER, column)
            pred = np.where(row == _MISSES, OTHER, column)
        else:
            truth = np.where(is_unanswered, column, row)
            pred = column
        pred = np.where(is_unanswered, NO_ANSWER, pred)
        cells = Entries(slices, 0 * slices, truth, pred, counts.tables[found], classes=self.classes.labels)

        slices, rank = found = self.near_misses_by_slice.nonzero()
        others = np.full(len(rank), OTHER)
        ranks = Entries(
            slices, 0 * slices, others, NEAR_MISS - rank, self.near_misses_by_slice[found], classes=cells.classes
        )
        return concatenated([cells, ranks])

    def as_margins(self, pool: bool = False) -> "Counts":
        """These counts without their cells. With `pool`, the cells of all slices together are kept."""
        if self.margins:
            return self
        result = self.blank(self.classes, True, self.buffer.dtype, self.slices)
        tables = self.tables
        cells = tables[:, :-1]
        hits = cells.diagonal(0, 1, 2)
        if not self.is_float:
            misses = _summed(cells, "src->sr") - hits
            alarms = _summed(cells, "src->sc") - hits
        elif self.slices is None:
            # Subtracting a heavy diagonal would round the errors away.
            off = ~np.eye(self.classes.size, dtype=bool)
            misses = cells.sum(2, where=off)
            alarms = cells.sum(1, where=off)
        else:
            errors = cells * ~np.eye(self.classes.size, dtype=bool)
            misses = _summed(errors, "src->sr")
            alarms = _summed(errors, "src->sc")
        margins = result.tables
        margins[:, 0], margins[:, 1], margins[:, 2], margins[:, 3] = hits, misses, alarms, tables[:, -1]
        result.buffer[result.first_dropped :] = self.buffer[self.first_dropped :]
        result.pooled = self.bare().total() if pool else None
        result.squares = self.squares and self.squares.as_margins(pool)
        result.clusters = self.clusters
        result.rows = self.rows
        return result

    def laid_out(self, classes: Axis, slices: Axis | None = None) -> "Counts":
        """These counts on other axes. What is not on those is left out. The result may share this buffer."""
        slices = slices or self.slices
        if classes.equals(self.classes) and (slices is None or self.slices is None or slices.equals(self.slices)):
            result = self._clone()
            result.classes = classes
            result.slices = slices
        else:
            result = self.blank(classes, self.margins, self.buffer.dtype, slices)
        if result.buffer is not self.buffer and (self.first_dropped or self.dropped):
            old, new = _moves(self.classes, classes)
            was, now = _moves(self.slices, slices)
            old_rows, new_rows = (slice(0, 3),) * 2 if self.margins else (old, new)
            result.tables[outer([now, new_rows, new], result.tables.shape)] = self.tables[
                outer([was, old_rows, old], self.tables.shape)
            ]
            result.tables[:, -1][outer([now, new], (result.matrices, classes.size))] = self.tables[:, -1][
                outer([was, old], (self.matrices, self.classes.size))
            ]
            result.dropped_by_slice[now] = self.dropped_by_slice[was]
            result.near_misses_by_slice[now] = self.near_misses_by_slice[was]
        result.pooled = self.pooled and self.pooled.laid_out(classes)
        result.squares = self.squares and self.squares.laid_out(classes, slices)
        result.clusters = self.clusters
        result.rows = self.rows
        return result

    def add(self, other: "Counts") -> None:
        """Add counts of the same layout, in place. The caller has checked that the total fits."""
        if self.weighted or other.weighted or self.is_float:
            self.squares = _sum_of_squares(self, other)
            self.rows = sum_of_rows([self.known_rows(), other.known_rows()])
        self.weighted |= other.weighted
        self.fractional |= other.fractional
        if self.pooled and other.pooled:
            self.pooled.add(other.pooled)
        self.buffer += other.buffer
        self.defaulted += other.defaulted
        self.clusters = merged(self.clusters, other.clusters)
        self.invalid_values = commonest_of_both(self.invalid_values, other.invalid_values)

    def check_addable(self, other: "Counts") -> None:
        for name in ("ignore_index", "top_k"):
            if (ours := getattr(self, name)) != (theirs := getattr(other, name)):
                template = f"Cannot add counts made with {{{name}!s}} {{}} and {{}}."
                raise InputError(Words(template, show(ours), show(theirs)), "count both with the same value")

    def __add__(self, other: "Counts") -> "Counts":
        return self.plus(other.after(numbered(self.clusters)))

    def plus(self, other: "Counts") -> "Counts":
        """The sum of two matrices, aligned on their labels. A declared order survives only if both sides have it."""
        self.check_addable(other)
        if self.classes.equals(other.classes) or not self.classes.size or not other.classes.size:
            if self.classes.size:
                classes = self.classes
            else:
                classes = other.classes
            ordered = any(side.ordered and side.classes.size > 0 for side in (self, other))
        else:
            classes = Axis(sorted_union(self.classes.labels, other.classes.labels))
            ordered = False
        result = self.plus_on(other, classes, None, False, False)
        result.ordered = ordered
        return result

    def plus_on(self, other: "Counts", classes: Axis, slices: Axis | None, margins: bool, pools: bool) -> "Counts":
        """The sum on axes that hold both. It has only margins if either has; and if it `pools`, all slices' cells."""
        if not (self.is_float or other.is_float):
            check_total(self.checked_total() + other.checked_total())
        margins = margins or self.margins or other.margins
        pools = pools and slices is not None and all(side.pooled or not side.margins for side in (self, other))
        first, second = (
            (side.as_margins(pools) if margins else side).laid_out(classes, slices) for side in (self, other)
        )
        result = first.copy(np.result_type(first.buffer, second.buffer))
        result.add(second)
        if not pools:
            result.pooled = None
        if not pools and result.squares is not None:
            result.squares.pooled = None
        return result


def _sum_of_squares(ours: Counts, theirs: Counts) -> Counts | None:
    first = ours.known_squares()
    second = theirs.known_squares()
    if first is None or second is None:
        return None
    if first.pooled and second.pooled:
        first.pooled.buffer += second.pooled.buffer
    first.buffer += second.buffer
    return first


def stack(result: Counts, parts: Sequence[tuple[Any, Counts]]) -> Counts:
    """Fill blank counts with parts of the same classes. Each part comes with its positions among the slices."""
    assert result.slices is not None
    keys = result.slices.labels
    clusters = []
    if any(part.squares for _, part in parts):
        squares = [part.known_squares() for _, part in parts]
    else:
        squares = [None]
    if all(squares):
        result.squares = result.blank(result.classes, result.margins, np.float64, result.slices)
    for number, (positions, part) in enumerate(parts):
        result.put(positions, part)
        if result.squares is not None and (own := squares[number]) is not None:
            result.squares.put(positions, own)
        if part.clusters is not None:
            clusters.append(part.renamed(Axis([keys[at] for at in positions])).clusters)
    result.clusters = merged(*clusters)
    return result


def _summed(tables: Array, axes: str) -> Array:
    """Over many small tables `einsum` is far faster than `sum`, but it takes longer to start."""
    return np.asarray(np.einsum(axes, tables) if len(tables) > 1 else tables.sum(2 if axes[-1] == "r" else 1))


def _moves(old: Axis | None, new: Axis | None) -> tuple[slice | Array, slice | Array]:
    """The positions on each axis of the labels that are on both."""
    if old is None or new is None:
        return slice(0, 1), slice(0, 1)
    targets = new.positions(old.labels)
    kept = np.flatnonzero(targets < new.size)
    return selector(kept), selector(targets[kept])

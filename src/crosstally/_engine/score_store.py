"""The scores of a sweep, for each slice: held to be sorted, counted on the grid, or sorted as they come."""

import copy
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend, choose
from .._core.sweep_counts import Histogram, grid_bits
from .._core.types import Array
from .._inputs.codes import Codes, Positions, concatenated, widened
from .fine_grid import Histograms
from .pages import Pages
from .query import Query
from .threads import run_shares, usable_cores

#: On a grid, scores are held until there are this many, so that a small batch needs no pages of its own. With slices,
#: which are then told apart, it is the second.
WAITING, _WAITING_TO_BE_SLICED = 2**16, 2**21
#: In a second pass, the held scores are sorted whenever there are this many.
_SORTED_AT_A_TIME = 2**23
#: A slice gets pages only if it has this many of the held scores, which bounds how many have some.
_SCORES_FOR_PAGES = 2**12
#: About this many scores of several classes are sorted in one call.
_SORTED_TOGETHER, _TRANSPOSED_ROWS = 2**21, 2**9
#: Sorting a score takes NumPy as long as counting this many rows of labels. Fewer scores are sorted by one thread.
_SORTING_COST, _SHARED_SORT = 10, 2**18


class ScoredRows(NamedTuple):
    """Counted rows, as `Backend.add_bins` takes them. Their slices have a dictionary, or are a table's columns."""

    scores: Array
    truth: Array
    weights: Array | None
    slices: Codes | Positions | None = None


class ScoreStore:
    """Without slices, all the rows have the key None. `exact` says whether the rows so far are few enough for that."""

    def __init__(self, query: Query, width: int) -> None:
        self._query, self._width = query, width
        self._held: list[ScoredRows] = []
        self._held_scores = 0
        self._pages: dict[Any, Pages] = {}
        self._sorted: dict[Any, Histograms] = {}

    def copy(self) -> "ScoreStore":
        """A store to merge into, or to take the histograms of. Neither changes what the two share."""
        result = copy.copy(self)
        result._pages, result._sorted = dict(self._pages), dict(self._sorted)
        return result

    def twin(self) -> "ScoreStore":
        """A copy that can be added to."""
        result = self.copy()
        result._pages = {key: pages.copy() for key, pages in self._pages.items()}
        return result

    def add(self, rows: ScoredRows, backend: Backend, exact: bool) -> None:
        if rows.slices is None and rows.scores.size >= WAITING and not exact:
            if None not in self._pages:
                self._pages[None] = Pages(self._width)
            self._pages[None].add(rows.scores, rows.truth, rows.weights, backend)
        elif rows.scores.size:
            rows = rows._replace(weights=None if rows.weights is None else widened(rows.weights))
            self._hold([copy.deepcopy(rows) if self._query.is_open else rows], exact)

    def merge(self, other: "ScoreStore", exact: bool) -> None:
        for key, pages in other._pages.items():
            self._own_pages(key).merge(pages)
        for key, histograms in other._sorted.items():
            self._join(key, histograms)
        self._hold(other._held, exact)

    def histograms(self, keys: Sequence[Any], exact: bool, dtype: Any) -> Iterator[Histograms]:
        """For each slice. `dtype` is that of the scores."""
        self._put_away(exact)
        nothing = Histogram(np.zeros(0, dtype), np.zeros(0, np.int64), np.zeros(0, np.int64))
        blank = Histograms([nothing] * self._width, None if exact else grid_bits(self._width))
        for key in keys:
            if key in self._pages:
                self._join(key, Histograms(self._pages[key].histograms(dtype), blank.bits))
            found = self._sorted.get(key, blank)
            yield found.within_the_limit(len(keys)) if self._query.sweep == "fine" else found

    def _hold(self, rows: list[ScoredRows], exact: bool) -> None:
        self._held = self._held + rows
        self._held_scores += sum(each.scores.size for each in rows)
        if not exact and self._held_scores >= (_WAITING_TO_BE_SLICED if self._query.is_sliced else WAITING):
            self._put_away(exact)
        elif self._query.sweep == "fine" and self._held_scores >= _SORTED_AT_A_TIME:
            self._put_away(exact)
            self._sorted = {key: each.within_the_limit(len(self._sorted)) for key, each in self._sorted.items()}

    def _put_away(self, exact: bool) -> None:
        backend = choose(self._query.backend, self._held_scores * _SORTING_COST)
        if exact and (table := _as_table(self._held)) is not None:
            for key, histogram in enumerate(self._sorted_columns(table[1], table[2], backend), table[0]):
                self._join(key, Histograms([histogram]))
            self._held = []
        for key, rows in _by_slice(self._held):
            if not exact and (rows.scores.size >= _SCORES_FOR_PAGES or key in self._pages):
                self._own_pages(key).add(rows.scores, rows.truth, rows.weights, backend)
            else:
                found = Histograms(self._sort(rows, backend))
                self._join(key, found if exact else found.on_grid(grid_bits(self._width)))
        self._held, self._held_scores = [], 0

    def _own_pages(self, key: Any) -> Pages:
        self._pages[key] = self._pages[key].copy() if key in self._pages else Pages(self._width)
        return self._pages[key]

    def _join(self, key: Any, histograms: Histograms) -> None:
        self._sorted[key] = self._sorted[key].joined(histograms) if key in self._sorted else histograms

    def _sort(self, rows: ScoredRows, backend: Backend) -> list[Histogram]:
        if rows.weights is None:
            return self._sorted_columns(rows.scores, lambda columns: rows.truth == columns[:, None], backend)
        sides = (rows.truth == column for column in range(self._width))
        return [
            Histogram.of(scores, rows.weights * ~is_positive, rows.weights * is_positive)
            for scores, is_positive in zip(rows.scores.T, sides, strict=True)
        ]

    def _sorted_columns(self, table: Array, positives: Callable[[Array], Array], backend: Backend) -> list[Histogram]:
        """`positives` says of some columns which rows are positive, with a row of bools for each column."""
        step = max(1, _SORTED_TOGETHER // len(table))
        shared = table[:, :step].size >= _SHARED_SORT and (self._query.threads or usable_cores()) > 1

        def side_by_side(work: Callable[[int], Array]) -> list[Array]:
            return run_shares(work, 2) if shared else [work(0), work(1)]

        histograms: list[Histogram] = []
        for start in range(0, table.shape[1], step):
            scores = _transposed(table[:, start : start + step])
            columns = np.arange(start, start + len(scores), dtype=np.min_scalar_type(table.shape[1]))
            histograms += starmap(Histogram, backend.count_scores(scores, positives(columns), side_by_side))
        return histograms


def _transposed(table: Array) -> Array:
    """Some rows at a time, which then stay in the cache."""
    if table.shape[1] == 1:
        return np.ascontiguousarray(table.T)
    result = np.empty(table.shape[::-1], table.dtype)
    for start in range(0, len(table), _TRANSPOSED_ROWS):
        result[:, start : start + _TRANSPOSED_ROWS] = table[start : start + _TRANSPOSED_ROWS].T
    return result


def _as_table(held: Sequence[ScoredRows]) -> tuple[int, Array, Callable[[Array], Array]] | None:
    """If the rows are a multilabel table without weights: its first label, its scores, and its positives."""
    layouts = {rows.slices if isinstance(rows.slices, Positions) and rows.weights is None else None for rows in held}
    if len(layouts) != 1 or (layout := layouts.pop()) is None:
        return None
    scores, truth = (side.reshape(-1, layout.period) for side in _joined(held)[:2])
    return layout.first, scores, lambda columns: _transposed(truth[:, columns[0] : int(columns[-1]) + 1]) == 0


def _keys_of(rows: ScoredRows) -> Codes | None:
    if not isinstance(rows.slices, Positions):
        return rows.slices
    first, _, period = rows.slices
    return Codes(np.tile(np.arange(period, dtype=np.int32), len(rows.truth) // period), range(first, first + period))


def _joined(held: Sequence[ScoredRows]) -> ScoredRows:
    if len(held) == 1:
        return held[0]
    weights = None
    if any(rows.weights is not None for rows in held):
        each = [np.ones(len(rows.truth), np.int64) if rows.weights is None else rows.weights for rows in held]
        weights = np.concatenate(each)
    return ScoredRows(np.concatenate([rows.scores for rows in held]), np.concatenate([r.truth for r in held]), weights)


def _by_slice(held: Sequence[ScoredRows]) -> Iterator[tuple[Any, ScoredRows]]:
    slices = [keys for keys in map(_keys_of, held) if keys is not None]
    if not slices:
        yield from [(None, _joined(held))] if held else ()
        return
    (scores, truth, weights, _), keys = _joined(held), concatenated(slices)
    # NumPy sorts integers of up to 16 bits by radix.
    order = keys.values.astype(np.min_scalar_type(len(keys.labels))).argsort(kind="stable")
    ends = np.bincount(keys.values, minlength=len(keys.labels)).cumsum()
    for key, at in zip(keys.labels, np.split(order, ends[:-1]), strict=True):
        if len(at):
            yield key, ScoredRows(scores.take(at, axis=0), truth.take(at), None if weights is None else weights[at])

"""The scores of a sweep, for each slice: held to be sorted, counted on the grid, or sorted as they come."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend, choose
from .._core.sweep_counts import Histogram, grid_bits
from .._core.types import Array
from .._inputs.codes import Codes, concatenated, widened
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
#: Sorting a score takes NumPy as long as counting this many rows of labels. Fewer scores are sorted by one thread.
_SORTING_COST, _SHARED_SORT = 10, 2**18


class ScoredRows(NamedTuple):
    """Counted rows, as `Backend.add_bins` takes them. Their slices have a dictionary."""

    scores: Array
    truth: Array
    weights: Array | None
    slices: Codes | None = None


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
        shared = len(rows.truth) >= _SHARED_SORT and (self._query.threads or usable_cores()) > 1

        def side_by_side(work: Callable[[int], Array]) -> list[Array]:
            return run_shares(work, 2) if shared else [work(0), work(1)]

        histograms = []
        for column in range(self._width):
            scores, is_positive = np.ascontiguousarray(rows.scores[:, column]), rows.truth == column
            if rows.weights is None:
                histograms.append(Histogram(*backend.count_scores(scores, is_positive, side_by_side)))
            else:
                histograms.append(Histogram.of(scores, rows.weights * ~is_positive, rows.weights * is_positive))
        return histograms


def _joined(held: Sequence[ScoredRows]) -> ScoredRows:
    if len(held) == 1:
        return held[0]
    weights = None
    if any(rows.weights is not None for rows in held):
        each = [np.ones(len(rows.truth), np.int64) if rows.weights is None else rows.weights for rows in held]
        weights = np.concatenate(each)
    return ScoredRows(np.concatenate([rows.scores for rows in held]), np.concatenate([r.truth for r in held]), weights)


def _by_slice(held: Sequence[ScoredRows]) -> Iterator[tuple[Any, ScoredRows]]:
    slices = [rows.slices for rows in held if rows.slices is not None]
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

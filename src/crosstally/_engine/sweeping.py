"""The counter for every threshold at once, on the host.

An ordinary count at the lowest threshold applies the rules: it raises for bad rows, and says which are counted. Their
scores are then either held, to be sorted at the end, or counted on the grid.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crosstally_kernels.plan import Scores

from .._backends import Backend, choose
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.sweep_counts import Histogram, SweepCounts, common_format, grid_bits
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.codes import widened
from .._inputs.scores import INFINITY, as_floats
from .dense import DenseCounter
from .fine_grid import FineGrid
from .pages import Pages
from .softmax import check_probabilities, softmax
from .spec import CountSpec
from .threads import run_shares, usable_cores

#: ``exact="auto"`` is exact up to this many rows, and for several classes up to this many scores.
EXACT_ROWS, EXACT_SCORES = 2**24, 2**26
#: On a grid, scores are held until there are this many, so that a small batch needs no pages of its own.
_WAITING = 2**16
#: Sorting a score takes NumPy as long as counting this many rows of labels. Fewer scores are sorted by one thread.
_SORTING_COST, _SHARED_SORT = 10, 2**18
#: In a second pass, the held scores are sorted whenever there are this many.
_SORTED_AT_A_TIME = 2**23
_FORMAT_NAMES = {bits: name for name, bits in INFINITY.items()}


class _Rows(NamedTuple):
    """Counted rows, as `Backend.add_bins` takes them."""

    scores: Array
    truth: Array
    weights: Array | None


def rules_of(spec: CountSpec) -> CountSpec:
    return replace(spec, keep="margins")


def width_of(spec: CountSpec) -> int:
    """The scores in a row."""
    return spec.declared.size if spec.declared and spec.positive is None else 1


def is_exact(spec: CountSpec, rows: int) -> bool:
    is_small = rows <= EXACT_ROWS and rows * width_of(spec) <= EXACT_SCORES
    return spec.sweep in ("exact", "fine") or (spec.sweep == "auto" and is_small)


def sweep_counts(
    spec: CountSpec, rules: Counts, histograms: Sequence[Histogram], bits: int | None, format: str | None
) -> SweepCounts:
    return SweepCounts(
        spec.declared or Axis(()),
        spec.positive,
        tuple(histograms),
        bits,
        format,
        rules.dropped,
        rules.weighted,
        spec.ignore,
        provisional=spec.provisional and not histograms[0].negatives.any(),
        automatic=bits is not None and spec.sweep != "grid",
    )


class SweepCounter:
    size = 0

    def __init__(self, spec: CountSpec, expected_rows: int = 0) -> None:
        """The spec declares the classes. `expected_rows` must not be more than will come."""
        self.spec, self._rules, self._width = spec, DenseCounter(rules_of(spec)), width_of(spec)
        #: The rows that it was given, skipped ones included.
        self.rows, self._expected = 0, expected_rows
        self._held: list[_Rows] = []
        self._held_scores = 0
        self._pages: Pages | None = None
        self._fine: FineGrid | None = None
        self._format: str | None = None

    def add(self, block: Block, backend: Backend) -> None:
        dropped = self._rules.dropped
        self._rules.add(block, backend, with_offenders=False)
        if isinstance(table := block.pred, Scores):
            name, scores = _FORMAT_NAMES[table.infinity], as_floats(table.bits, table.infinity)
        else:
            assert block.scores is not None
            scores, name = block.scores
        scores = np.ascontiguousarray(scores, np.float64 if name == "float64" else np.float32).reshape(-1, self._width)
        is_whole = block.where is None and self.spec.ignore is None and self._rules.dropped == dropped
        truth, weights = self._rules.true_classes(block, backend, is_whole), block.weights
        if not is_whole:
            kept = np.flatnonzero((truth < self._rules.classes.size) & ~np.isnan(scores).any(axis=1))
            scores, truth, weights = scores[kept], truth[kept], None if weights is None else weights[kept]
        if self.spec.softmax:
            name, scores = "float64", softmax(scores.astype(np.float64), 1)
        if self.spec.positive is None:
            if self.spec.softmax is None and scores.size:
                check_probabilities(scores.min(), scores.max(), self.spec)
            truth = truth.astype(np.uint32)
        else:
            # With one score a row, the positives belong to its column, 0.
            truth = (np.logical_not(truth) if self.spec.positive else truth != 0).view(np.uint8)

        self.rows, self._format = self.rows + block.size, common_format(self._format, name)
        if scores.size >= _WAITING and not is_exact(self.spec, max(self.rows, self._expected)):
            self._pages = self._pages or Pages(self._width)
            self._pages.add(scores, truth, weights, backend)
        elif scores.size:
            self._hold([_Rows(scores, truth, None if weights is None else widened(weights))])

    def detach(self) -> None:
        """Copy the held rows, which may be views of arrays that the caller goes on to change."""
        self._held = [copy.deepcopy(rows) for rows in self._held]

    def _hold(self, rows: list[_Rows]) -> None:
        self._held, self._held_scores = self._held + rows, self._held_scores + sum(each.scores.size for each in rows)
        if self._held_scores >= _WAITING and not is_exact(self.spec, max(self.rows, self._expected)):
            self._pages, self._held, self._held_scores = self._all_on_pages(), [], 0
        elif self._held_scores >= _SORTED_AT_A_TIME and self.spec.sweep == "fine":
            self._fine, self._held, self._held_scores = self._all_on_fine_grid(), [], 0

    def _all_on_fine_grid(self) -> FineGrid | None:
        return FineGrid(self._sorted(_joined(self._held))).joined(self._fine) if self._held else self._fine

    def _all_on_pages(self) -> Pages:
        pages = self._pages.copy() if self._pages else Pages(self._width)
        for rows in [_joined(self._held)] if len(self._held) > 100 else self._held:
            pages.add(*rows, choose(self.spec.backend, self._held_scores * _SORTING_COST))
        return pages

    def merge(self, other: "SweepCounter") -> None:
        self._rules.merge(other._rules)
        self.rows, self._format = self.rows + other.rows, common_format(self._format, other._format)
        if other._pages is not None:
            self._pages = self._pages.copy() if self._pages else Pages(self._width)
            self._pages.merge(other._pages)
        if other._fine is not None:
            self._fine = other._fine.joined(self._fine)
        self._hold(other._held)

    def copy(self) -> "SweepCounter":
        """A counter to merge into, or to take the counts of. Neither changes what the two share."""
        result = copy.copy(self)
        result._rules = self._rules.copy()
        return result

    def counts(self) -> SweepCounts:
        exact, dtype = is_exact(self.spec, self.rows), np.float64 if self._format == "float64" else np.float32
        bits = None if exact else grid_bits(self._width)
        histograms: Sequence[Histogram]
        if self.spec.sweep == "fine" and (fine := self._all_on_fine_grid()):
            histograms, bits = fine
        elif exact and self._held:
            histograms = self._sorted(_joined(self._held))
        else:
            histograms = self._all_on_pages().histograms(dtype)
        return sweep_counts(self.spec, self._rules.counts(), histograms, bits, self._format)

    def _sorted(self, rows: _Rows) -> list[Histogram]:
        backend, histograms = choose(self.spec.backend, rows.scores.size * _SORTING_COST), []
        shared = len(rows.truth) >= _SHARED_SORT and (self.spec.threads or usable_cores()) > 1

        def side_by_side(work: Callable[[int], Array]) -> list[Array]:
            return run_shares(work, 2) if shared else [work(0), work(1)]

        for column in range(self._width):
            scores, is_positive = np.ascontiguousarray(rows.scores[:, column]), rows.truth == column
            if rows.weights is None:
                histograms.append(Histogram(*backend.count_scores(scores, is_positive, side_by_side)))
            else:
                histograms.append(Histogram.of(scores, rows.weights * ~is_positive, rows.weights * is_positive))
        return histograms


def _joined(held: list[_Rows]) -> _Rows:
    scores, truth, weights = zip(*held, strict=True)
    if len(held) == 1:
        return held[0]
    amounts = None
    if any(each is not None for each in weights):
        amounts = np.concatenate(
            [np.ones(len(t), np.int64) if w is None else w for t, w in zip(truth, weights, strict=True)]
        )
    return _Rows(np.concatenate(scores), np.concatenate(truth), amounts)

"""The counter for every threshold at once, on the host.

An ordinary count at the lowest threshold applies the rules: it raises for bad rows, and says which are counted and in
which slices. Their scores then go to a `ScoreStore`.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from crosstally_kernels.plan import Scores

from .._backends import Backend
from .._core.axis import Axis
from .._core.clusters import Clusters, merged
from .._core.counts import Counts
from .._core.errors import InputError, show
from .._core.labels import show_some
from .._core.sweep_counts import SweepCounts, grid_bits, sum_of
from .._core.tally import Tally
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.cluster_ids import IdTable
from .._inputs.codes import Codes, Positions, factorize, squared
from .._inputs.dimensions import ArgMax, Cut, Field, Role
from .._inputs.scores import INFINITY, as_floats
from .._scoring.grid_error import is_too_coarse
from .cluster_counts import check_ids
from .cluster_scores import admitted_to_a_sweep, in_bounded_memory, with_scores
from .dense import DenseCounter, needs_squares
from .fine_grid import Histograms
from .query import Query
from .score_store import ScoredRows, ScoreStore
from .softmax import check_probabilities, softmax
from .thresholds import with_two_classes

#: ``exact="auto"`` is exact up to this many rows, and for several classes up to this many scores.
EXACT_ROWS, EXACT_SCORES = 2**24, 2**26
_FORMAT_NAMES = {bits: name for name, bits in INFINITY.items()}
#: Any number of such squares add up without overflow. If one is this large, they are given up.
_LARGEST_SQUARE = 1e280
_WRONG_OR_RIGHT = Axis((False, True))


def positive_of(query: Query) -> int | None:
    """For one score a row, the position of the positive class."""
    model = query.dimensions.model
    return query.declared.index[model.positive] if query.declared and isinstance(model, Cut) else None


def width_of(query: Query) -> int:
    """The scores in a row."""
    return query.declared.size if query.declared and isinstance(query.dimensions.model, ArgMax) else 1


def _is_exact(query: Query, rows: int, width: int) -> bool:
    is_small = rows <= EXACT_ROWS and rows * width <= EXACT_SCORES
    return query.sweep in ("exact", "fine") or (query.sweep == "auto" and is_small)


def sweep_tally(
    query: Query,
    checked: Counts,
    formats: frozenset[str],
    found: Iterable[Histograms],
    tops: Iterable[Histograms] | None,
    squares: Iterable[Histograms] | None = None,
) -> Tally:
    """From the counts at the lowest threshold, and each slice's histograms: of classes, top label and squares."""
    positive, sweeps = positive_of(query), []

    def counts(classes: Axis, positive: int | None, grid: Histograms, dropped: int) -> SweepCounts:
        is_provisional = query.provisional and not grid.histograms[0].negatives.any()
        is_automatic = grid.bits is not None and query.sweep != "grid"
        options = (dropped, checked.weighted, query.ignore, is_provisional, is_automatic)
        return SweepCounts(classes, positive, tuple(grid.histograms), grid.bits, formats, *options)

    for grid, dropped in zip(found, checked.dropped_by_slice.tolist(), strict=True):
        sweeps.append(counts(query.declared or Axis(()), positive, grid, int(dropped)))
    if tops is not None:
        pairs = zip(sweeps, tops, strict=True)
        sweeps = [replace(each, top=counts(_WRONG_OR_RIGHT, 1, top, each.dropped)) for each, top in pairs]
    for at, grid in enumerate(squares or ()):
        if max(side.max(initial=0) for each in grid.histograms for side in each[1:]) < _LARGEST_SQUARE:
            own = replace(counts(sweeps[at].classes, positive, grid, 0), provisional=sweeps[at].provisional)
            sweeps[at] = replace(sweeps[at], squares=own, fractional=checked.fractional)
    clusters = checked.clusters
    arg_max = None if tops is None else checked.total()
    if checked.slices is None:
        if clusters or checked.weighted:
            sweeps[0] = replace(sweeps[0], clusters=clusters, rows=checked.counted_rows if checked.weighted else None)
        return Tally(sweep=sweeps[0], arg_max=arg_max)
    by_key = dict(zip(checked.slices.labels, sweeps, strict=True))
    blank = sweeps[0].blank() if sweeps else SweepCounter(query.unsliced()).tally().each_sweep[0]
    if clusters is None:
        return Tally(sweep=blank, sweeps=by_key, arg_max=arg_max)
    by_key = {key: replace(each, clusters=clusters.select(key)) for key, each in by_key.items()}
    blank = replace(blank, clusters=clusters if clusters.only_pooled else None)
    return Tally(sweep=blank, sweeps=by_key, arg_max=arg_max)


class SweepCounter:
    size = 0

    def __init__(self, query: Query, expected_rows: int = 0) -> None:
        """`expected_rows` must not be more than will come. To take rows, the query must declare the classes."""
        self.query = query
        #: An accumulator that has had no batch does not know yet what its scores will be.
        self._own = query if query.dimensions.models else _most_likely(query)
        self._checker, self._width = DenseCounter(query.with_dimensions(clusters=None)), width_of(self._own)
        #: The rows that it was given, skipped ones included.
        self._rows, self._expected = 0, expected_rows
        self._store = ScoreStore(query, self._width)
        self._tops = ScoreStore(query, 1) if isinstance(self._own.dimensions.model, ArgMax) else None
        #: Holds the squares of the weights, from the first weight on.
        self._squares: ScoreStore | None = None
        self._clusters: Clusters | None = None
        self._ids = IdTable()
        self._formats = frozenset[str]()
        self._absorbed: tuple[Tally, ...] = ()

    @property
    def slices(self) -> Axis | None:
        return self._checker.slices

    @property
    def _exact(self) -> bool:
        return _is_exact(self.query, max(self._rows, self._expected), self._width)

    def add(self, block: Block, backend: Backend) -> None:
        if isinstance(table := block.models[0], Scores):
            format, scores = _FORMAT_NAMES[table.infinity], as_floats(table.bits, table.infinity)
        else:
            ((scores, format),) = block.scores
        scores = np.ascontiguousarray(scores, np.float64 if format == "float64" else np.float32).reshape(
            -1, self._width
        )
        block, dropped = self._checker.with_predictions(block, backend), self._checker.dropped
        self._checker.add(block._replace(clusters=None), backend, with_offenders=False)
        check_ids(block, self._ids, self._checker.classes, self.query)
        is_whole = block.where is None and self.query.ignore is None and self._checker.dropped == dropped
        truth = self._checker.true_classes(block, backend, is_whole)
        kept = (
            slice(None) if is_whole else np.flatnonzero((truth < self._checker.classes.size) & ~np.isnan(scores).any(1))
        )
        scores, truth = scores[kept], truth[kept]
        weights = None if block.weights is None else block.weights[kept]
        slices: Codes | Positions | None = block.positions
        if not (is_whole and self._tops is None and _are_whole_columns(block)):
            keys = block.with_slices().slices
            slices = keys and factorize(keys).part(kept)
        if self.query.softmax:
            format, scores = "float64", softmax(scores.astype(np.float64), 1)
        self._rows += block.size
        self._formats |= {format}
        if self._tops is None:
            # The store takes the column of each row's true class. That of the positive class is 0, the only one.
            is_negative = np.logical_not(truth) if positive_of(self.query) else truth != 0
            self._keep(ScoredRows(scores, is_negative.view(np.uint8), weights, slices), block, kept, backend)
        elif scores.size:
            winners = block.pred.values[kept]
            tops = scores.reshape(-1).take(np.arange(0, scores.size, self._width) + winners)[:, None]
            if self.query.softmax is None:
                check_probabilities(scores.min(), tops.max())
            self._keep(ScoredRows(scores, truth.astype(np.uint32), weights, slices), block, kept, backend)
            self._tops.add(ScoredRows(tops, (winners != truth).view(np.uint8), weights, slices), backend, self._exact)

    def _keep(self, rows: ScoredRows, block: Block, kept: Array | slice, backend: Backend) -> None:
        if self._squares is None and rows.weights is not None and needs_squares(block, self.query):
            self._squares = self._store.twin()
        self._store.add(rows, backend, self._exact)
        if self._squares is not None:
            squares = None if rows.weights is None else squared(rows.weights).clip(max=_LARGEST_SQUARE)
            self._squares.add(rows._replace(weights=squares), backend, self._exact)
        if (member := block.clusters) is not None:
            held = self._on_its_grid(admitted_to_a_sweep(member, self._clusters, self._width), self._exact)
            if not held.lack:
                ids = self._ids.of_rows(block.cluster_codes().part(kept))
                held = with_scores(held, member, ids, rows, self._checker.classes)
            self._clusters = held

    def _on_its_grid(self, clusters: Clusters, exact: bool) -> Clusters:
        if self.query.sweep == "fine":
            return in_bounded_memory(clusters)
        return clusters.on_grid(None if exact else grid_bits(self._width))

    def merge(self, other: "SweepCounter") -> None:
        total = self.copy()
        total._clusters = merged(self._clusters, other._clusters)
        if total._squares or other._squares:
            total._squares = total._squares or self._store.twin()
            total._squares.merge(
                other._squares or other._store, _is_exact(self.query, self._rows + other._rows, self._width)
            )
        total._checker.merge(other._checker)
        total._rows += other._rows
        total._formats |= other._formats
        total._absorbed += other._absorbed
        total._store.merge(other._store, total._exact)
        if total._tops is not None and other._tops is not None:
            total._tops.merge(other._tops, total._exact)
        # One step, which Ctrl-C cannot split.
        vars(self).update(vars(total))

    def absorb(self, tally: Tally) -> None:
        for counts in tally.each_sweep:
            check_fits(counts, self.query)
        self._absorbed = (_sum([*self._absorbed, tally]),)

    def copy(self) -> "SweepCounter":
        result = copy.copy(self)
        result._checker, result._store = self._checker.copy(), self._store.copy()
        result._tops, result._squares = self._tops and self._tops.copy(), self._squares and self._squares.copy()
        return result

    def tally(self) -> Tally:
        checked, exact = self._checker.counts(), _is_exact(self.query, self._rows, self._width)
        keys = [None] if checked.slices is None else checked.slices.labels
        dtype = np.float64 if "float64" in self._formats else np.float32
        found = self._store.histograms(keys, exact, dtype)
        tops = None if self._tops is None else self._tops.histograms(keys, exact, dtype)
        squares = None if self._squares is None else self._squares.histograms(keys, exact, dtype)
        checked.clusters = self._clusters and self._on_its_grid(self._clusters, exact)
        own = sweep_tally(self._own, checked, self._formats, found, tops, squares)
        return _within_the_limit(_sum([own, *self._absorbed]), self.query) if self._absorbed else own


def _are_whole_columns(block: Block) -> bool:
    """Whether the block is whole rows of a table that has a slice for each column."""
    positions = block.positions
    return positions is not None and positions.run == 1 and not block.offset and not block.size % positions.period


def _most_likely(query: Query) -> Query:
    """The query of a sweep that has had no scores."""
    if query.declared and query.positive is None and query.declared.consecutive != range(2):
        return query.with_dimensions(models=(ArgMax(Field("scores", Role.CLASS_SCORES)),))
    return with_two_classes(query.with_dimensions(models=(Cut(Field("scores", Role.SCORE), 0),)), (), tuple, ())


def check_fits(counts: SweepCounts, query: Query) -> None:
    """For counts that were made elsewhere."""
    if counts.ignore_index != query.ignore:
        raise InputError(
            f"Cannot merge a sweep with ignore_index {counts.ignore_index!r} into one with {query.ignore!r}."
        )
    if counts.is_blank:
        return
    labels = counts.classes.labels
    positive = None if counts.positive is None else labels[counts.positive]
    if query.dimensions.models and isinstance(query.dimensions.model, ArgMax) != (positive is None):
        raise InputError("Some batches have one score a row, and others a score for each class.")
    wanted = next((model.positive for model in query.dimensions.models if isinstance(model, Cut)), query.positive)
    if wanted is not None and positive != wanted:
        raise InputError(
            f"Cannot merge a sweep of {show(positive)} into an accumulator whose positive is {show(wanted)}."
        )
    if query.declared and not counts.provisional and set(query.declared.labels) != set(labels):
        ours, theirs = show_some(query.declared.labels), show_some(labels)
        raise InputError(f"Cannot merge a sweep of the classes {theirs} into an accumulator that has {ours}.")


def _sum(tallies: Sequence[Tally]) -> Tally:
    total = sum_of([tally.sweep for tally in tallies if tally.sweep])
    sliced = [tally.sweeps for tally in tallies if tally.sweeps is not None]
    keys = dict.fromkeys(key for sweeps in sliced for key in sweeps)
    sweeps = {key: sum_of([each[key] for each in sliced if key in each]) for key in keys}
    matrices = [tally.arg_max for tally in tallies if tally.arg_max is not None]
    arg_max = reduce(Counts.plus, matrices) if matrices else None
    return Tally(sweep=total, sweeps=sweeps if sliced else None, arg_max=arg_max)


def _within_the_limit(tally: Tally, query: Query) -> Tally:
    """A sum that has become too large to stay exact goes on the grid, unless "auto" finds that too coarse."""
    sweeps = tally.each_sweep
    rows = sum(max(len(h.thresholds) for h in each.histograms) if each.weighted else int(each.total) for each in sweeps)

    def limited(counts: SweepCounts) -> SweepCounts:
        width = len(counts.histograms)
        if _is_exact(query, rows, width) or not counts.exact:
            return counts
        on_grid = replace(counts.on_grid(grid_bits(width)), automatic=query.sweep == "auto")
        return counts if is_too_coarse(on_grid) else on_grid

    each = None if tally.sweeps is None else {key: limited(counts) for key, counts in tally.sweeps.items()}
    return replace(tally, sweep=limited(sweeps[0]), sweeps=each)

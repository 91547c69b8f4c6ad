"""From histograms to the sweeps of a result. The matrices at the lowest threshold say which rows were dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._core.sizes import grid_bits
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.query import Query
from ..._scoring.tallies.counts import Counts
from ..._scoring.tallies.sweep_counts import SweepCounts, coarsest
from ..._scoring.tallies.tally import Tally
from ..question.projections import Kind, Name
from ..question.softmax import check_probabilities
from .counted import Counted
from .curves import Curves, channels_of, curves_by_slice, no_curves

#: ``exact="auto"`` is exact up to this many rows, and for several classes up to this many scores.
EXACT_ROWS = 2**24
EXACT_SCORES = 2**26
#: If a sum of squares is this large, they are given up.
_LARGEST_SQUARE = 1e280
_WRONG_OR_RIGHT = Axis((False, True))


def width_of(query: Query) -> int:
    """The scores in a row."""
    has_classes = query.dimensions.models and isinstance(query.dimensions.model, ArgMax)
    if query.declared and has_classes:
        return query.declared.size
    return 1


def is_exact(query: Query, rows: int, width: int) -> bool:
    is_small = rows <= EXACT_ROWS and rows * width <= EXACT_SCORES
    return query.sweep in ("exact", "fine") or (query.sweep == "auto" and is_small)


def score_type(formats: frozenset[str]) -> type:
    if "float64" in formats:
        return np.float64
    return np.float32


def parts_of(parts: Mapping[Name, Sequence[Histogram]], kind: Kind, model: int) -> dict[Name, Sequence[Histogram]]:
    return {name: each for name, each in parts.items() if (name.kind, name.model, name.grouping) == (kind, model, None)}


class _Sweeps:
    """Those of one model."""

    def __init__(self, counted: Counted, model: int, matrices: Counts) -> None:
        self._counted = counted
        self._query = counted.query
        self._model = model
        self._matrices = matrices
        self._formats = counted.facts.formats[model] if counted.facts.formats else frozenset[str]()
        self._keys = [None] if counted.slices is None else counted.slices.labels

    def tally(self) -> Tally:
        matrices = self._matrices
        query = self._query
        width = width_of(query)
        classes = query.declared or Axis(())
        cut = query.dimensions.models[self._model]
        positive = None
        if isinstance(cut, Cut) and classes.size:
            positive = classes.index[cut.positive]

        *curves, blank = self._curves("scores", width)
        sweeps = list(map(lambda each, rows: self._sweep(classes, positive, each, rows), curves, self._dropped))
        empty = self._sweep(classes, positive, blank, 0)
        if isinstance(cut, ArgMax):
            *tops, no_top = self._curves("top scores", 1)
            pairs = zip(sweeps, tops, strict=True)
            sweeps = [replace(each, top=self._sweep(_WRONG_OR_RIGHT, 1, top, each.dropped)) for each, top in pairs]
            empty = replace(empty, top=self._sweep(_WRONG_OR_RIGHT, 1, no_top, 0))
            self._check_probabilities(sweeps)

        arg_max = None
        if isinstance(cut, ArgMax):
            arg_max = matrices.total()
        if self._counted.slices is None:
            rows = None
            if matrices.weighted:
                rows = matrices.counted_rows
            return Tally(sweep=replace(sweeps[0], rows=rows), arg_max=arg_max)
        by_key = dict(zip(self._keys, sweeps, strict=True))
        return Tally(sweep=empty.blank(), sweeps=by_key, arg_max=arg_max, orders=self._counted.facts.orders)

    @property
    def _dropped(self) -> list[int]:
        return list(map(int, self._matrices.dropped_by_slice.tolist()))

    def _curves(self, kind: Kind, width: int) -> list[Curves]:
        """For each slice, and last those of no rows."""
        parts = parts_of(self._counted.parts, kind, self._model)
        dtype = score_type(self._formats)
        bits = None
        if self._query.sweep != "fine":
            bits = coarsest(None if self._counted.is_exact else grid_bits(width), *(name.bits for name in parts))
            bits = bits and min(bits, grid_bits(width))
        blank = no_curves(len(channels_of(parts)), width, dtype, bits)
        found = curves_by_slice(parts, width, dtype, self._query)
        curves = [found.get(key, blank).on_grid(bits) for key in self._keys]
        if self._query.sweep == "fine":
            curves = [each.within_the_limit(len(curves)) for each in curves]
        return [*curves, blank]

    def _sweep(self, classes: Axis, positive: int | None, curves: Curves, dropped: int) -> SweepCounts:
        query = self._query
        weights, *squares = curves.channels
        sweep = SweepCounts(
            classes,
            positive,
            tuple(weights),
            curves.bits,
            self._formats,
            dropped,
            self._matrices.weighted,
            query.ignore,
            provisional=query.provisional and not weights[0].negatives.any(),
            automatic=curves.bits is not None and query.sweep != "grid",
        )
        if not squares or not all((side < _LARGEST_SQUARE).all() for each in squares[0] for side in each[1:]):
            return sweep
        in_squares = replace(sweep, histograms=tuple(squares[0]), dropped=0)
        return replace(sweep, squares=in_squares, fractional=self._matrices.fractional)

    def _check_probabilities(self, sweeps: Sequence[SweepCounts]) -> None:
        """The host has checked each block. A device cannot."""
        every = (counts.thresholds for sweep in sweeps for counts in sweep.histograms)
        for thresholds in every if self._query.softmax is None else ():
            check_probabilities(thresholds.min(initial=0), thresholds.max(initial=0))


def sweeps_of(counted: Counted, model: int, matrices: Counts) -> Tally:
    return _Sweeps(counted, model, matrices).tally()

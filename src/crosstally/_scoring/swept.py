"""One class's sweep: its matrix at each threshold, and the choice of a threshold."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._core.errors import InputError, show
from .._core.grouping import distinct_values
from .._core.types import Array, FloatArray
from . import losses, ranking
from .names import Metric
from .outcomes import divide
from .overall_metrics import Metrics
from .tallies.counts import Counts
from .tallies.entries import POSITIVE, Entries
from .tallies.sweep_counts import SweepCounts

#: The thresholds that are scored at a time.
_PORTION = 2**16
#: Scores that differ by less than this share are equal but for rounding.
_ROUNDING = 1e-15
#: The same for sums of weights.
_SUMMING = 1e-12


#: Gives an end of the interval of a metric, at some positions.
Ends: TypeAlias = Callable[[Metric, str, Array], Array]


class Swept:
    """A position counts the thresholds from 0. One past the last stands for a threshold that no score reaches."""

    def __init__(self, counts: SweepCounts) -> None:
        assert counts.positive is not None
        self.counts = counts
        self.positive = counts.positive
        self.histogram = counts.histograms[0]
        self.label = counts.classes.labels[self.positive]
        self.size = len(self.histogram.thresholds)
        self._scores: dict[str, float] = {}
        self._bounds: dict[str, tuple[float, float]] = {}

    @cached_property
    def upper_edges(self) -> Array:
        return self.counts.upper_edges(self.histogram)

    @cached_property
    def probabilities(self) -> FloatArray:
        return ranking.probabilities(self.histogram, self.upper_edges)

    @property
    def are_probabilities(self) -> bool:
        return self.size > 0 and 0 <= self.histogram.thresholds[0] <= self.histogram.thresholds[-1] <= 1

    @property
    def are_hard_labels(self) -> bool:
        """Whether the scores are one or two whole numbers, as predicted labels are."""
        return 0 < self.size <= 2 and all(float(score).is_integer() for score in self.histogram.thresholds)

    @cached_property
    def outcomes(self) -> tuple[Array, Array, Array, Array]:
        """The true and false positives, and the false and true negatives, at each position."""
        _, negatives, positives = self.histogram
        return (
            ranking.reaching(positives),
            ranking.reaching(negatives),
            ranking.below(positives),
            ranking.below(negatives),
        )

    def score(self, name: str) -> float:
        """One of the `RANKINGS`. A table of slices asks for it, and for its bounds, several times."""
        if name not in self._scores:
            self._scores[name] = getattr(ranking, name)(self.histogram)
        return self._scores[name]

    def bounds(self, name: str) -> tuple[float, float]:
        if name not in self._bounds:
            self._bounds[name] = self._find_bounds(name)
        return self._bounds[name]

    def _find_bounds(self, name: str) -> tuple[float, float]:
        if self.counts.exact or not self.unordered.any():
            return self.score(name), self.score(name)
        low, high = getattr(ranking, f"{name}_bounds")(self.histogram, self.unordered)
        # The margin is for rounding.
        return float(np.maximum(low - 1e-14, 0)), float(np.minimum(high + 1e-14, 1))

    @cached_property
    def unordered(self) -> Array:
        """The bins of a grid that may hold several scores."""
        return np.asarray(self.upper_edges > self.histogram.thresholds)

    def loss(self, name: str, is_one_of_many: bool = False) -> float:
        """Brier's or the log loss. For one class of many, its part of theirs."""
        return self._mean_loss(name, (self.probabilities, self.probabilities), is_one_of_many)

    def loss_bounds(self, name: str, is_one_of_many: bool = False) -> tuple[float, float]:
        # This raises unless they are probabilities.
        lowest = np.minimum(self.histogram.thresholds, self.probabilities)
        highest = self.upper_edges.clip(max=1)
        low, high = (self._mean_loss(name, scores, is_one_of_many) for scores in ((lowest, highest), (highest, lowest)))
        return low, high

    def _mean_loss(self, name: str, scores: tuple[Array, Array], is_one_of_many: bool) -> float:
        return float(divide(losses.summed(name, self.histogram, scores, is_one_of_many), self.counts.total))

    def within_budget(self, budget: float) -> int:
        """The lowest position that flags no more."""
        flagged = self.outcomes[0] + self.outcomes[1]
        if flagged.dtype.kind == "f":
            budget *= 1 + _SUMMING
        position = int(np.count_nonzero(flagged > budget))
        if position == self.size and self.size and not self._can_say_no:
            raise InputError(f"{flagged[-2]:,} rows have an infinite score, so every threshold flags more than that.")
        return position

    def budget_bounds(self, metric: Metric, budget: float) -> tuple[float, float]:
        """Those of a metric at the point that the exact scores would give. That may take a part of the next bin."""
        position = self.within_budget(budget)
        tp, fp, fn, tn = (each[position] for each in self.outcomes)
        hits = alarms = 0 * tp
        if position and self.unordered[position - 1]:
            alarms, hits = (min(side[position - 1], max(budget - tp - fp, 0)) for side in self.histogram[1:])
        more_hits = np.array([0, hits, 0])
        more_alarms = np.array([0, 0, alarms])
        corners = (tp + more_hits, fp + more_alarms, fn - more_hits, tn - more_alarms)
        values = metric(ranking.AtThresholds(self.matrix(0), self.positive, *corners))
        return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def threshold(self, position: int) -> float:
        if position < self.size:
            return float(self.histogram.thresholds[position])
        return math.inf

    def matrix(self, position: int) -> Counts:
        tp, fp, fn, tn = (each[position] for each in self.outcomes)
        counts = self.counts
        options: dict[str, Any] = {"ignore_index": counts.ignore_index, "weighted": counts.weighted}
        result = Counts(counts.classes, False, tp.dtype, ordered=True, **options)
        if self.positive:
            result.body[...] = [[tn, fp], [fn, tp]]
        else:
            result.body[...] = [[tp, fn], [fp, tn]]
        result.dropped_by_slice[0] = counts.dropped
        return result

    def full_matrix(self, position: int) -> Counts:
        """`matrix`, with what its intervals need."""
        result = self.matrix(position)
        counts = self.counts
        threshold = self.threshold(position)

        def at_the_threshold(entries: Entries) -> Entries:
            assert entries.scores is not None
            sides = entries.pred == POSITIVE, (entries.scores >= threshold) & (position < self.size)
            truth, pred = (np.where(side, self.positive, 1 - self.positive) for side in sides)
            return entries._replace(truth=truth, pred=pred, classes=counts.classes.labels, scores=None)

        if counts.clusters is not None:
            result.clusters = replace(counts.clusters.changed(at_the_threshold), bits=None, may_coarsen=False)
        if counts.squares is not None:
            squares = Swept(counts.squares)
            at = squares.histogram.thresholds.searchsorted(threshold) if position < self.size else squares.size
            result.squares = squares.matrix(int(at)).copy(np.float64).bare()
            result.fractional = counts.fractional
        return result

    def metric(self, name: Any, **arguments: Any) -> Metric:
        """A metric of each class is taken for the positive one, unless the arguments say otherwise."""
        if isinstance(name, Metric):
            return name
        metric = Metric.parse(name, **arguments)
        if metric.is_per_class:
            metric = metric.given(label=self.label)
        metric.check_arguments()
        metric(Metrics(self.matrix(0)))
        return metric

    def curve(self, metric: Metric | Callable[[Metrics], Array], positions: Array | None = None) -> Array:
        """By default, at every threshold that is held."""
        if positions is None:
            size = self.size
        else:
            size = len(positions)
        like = self.matrix(0)

        def portions() -> Iterator[Array]:
            for start in range(0, size or 1, _PORTION):
                part = slice(start, min(start + _PORTION, size))
                chosen = part if positions is None else positions[part]
                yield metric(ranking.AtThresholds(like, self.positive, *(each[chosen] for each in self.outcomes)))

        return np.concatenate(list(portions()))

    def best(
        self,
        metric: Metric,
        at_least: Any = None,
        at_most: Any = None,
        among: Array | None = None,
        ends: Ends | None = None,
    ) -> int:
        """`among` limits the search to some positions. A constraint such as "precision.low" needs `ends`."""
        positions = np.arange(self.size + self._can_say_no) if among is None else among
        for limits, sign, words in ((at_least, 1, "at least"), (at_most, -1, "at most")):
            for name, limit in _limits(limits, words).items():
                measured, end = without_end(name)
                values = sign * self.curve(self.metric(measured), positions)
                if end and ends:
                    # An end that is on the wrong side of its score meets the limit only if that does.
                    is_hopeful = (values >= sign * limit) | ((end == "low") != (sign > 0))
                    positions = positions[is_hopeful] if is_hopeful.any() else positions
                    values = sign * ends(self.metric(measured), end, positions)
                if not (values >= sign * limit).any():
                    is_narrowed = among is None and len(positions) < self.size + self._can_say_no
                    others = " among those that meet the other constraints" * is_narrowed
                    nearest = sign * np.fmax.reduce(values.astype(float), initial=np.nan)
                    found = "It is undefined." if math.isnan(nearest) else f"The nearest{others} is {nearest:.6g}."
                    raise InputError(f"At no threshold is the {name} {words} {limit}. {found}", value=nearest)
                positions = positions[values >= sign * limit]
        return self._highest(positions, metric.direction * self.curve(metric, positions), lambda: str(metric))

    def cheapest(self, false_alarm: Any, miss: Any) -> int:
        for name, cost in (("false_alarm", false_alarm), ("miss", miss)):
            if not isinstance(cost, Real) or not 0 <= float(cost) < math.inf:
                raise InputError(f"{name} is {show(cost)}, but a cost is a finite number that is not negative.")
        positions = np.arange(self.size + self._can_say_no)
        _, fp, fn, _ = self.outcomes
        return self._highest(positions, -(float(false_alarm) * fp + float(miss) * fn)[positions], lambda: "cost")

    @property
    def _can_say_no(self) -> bool:
        return self.size > 0 and self.threshold(self.size - 1) < math.inf

    def _highest(self, positions: Array, values: Array, name: Callable[[], str]) -> int:
        """Of equal values, the highest threshold that is held."""
        if math.isnan(top := np.fmax.reduce(values.astype(float), initial=np.nan)):
            raise InputError(f"The {name()} is undefined at every threshold, so none can be chosen.")
        equal = positions[values >= (top - abs(top) * _ROUNDING if math.isfinite(top) else top)]
        return int(equal[-1 if len(equal) == 1 or equal[-1] < self.size else -2])

    def thinned(self, most: int) -> Array:
        """Positions that trace every curve closely: evenly spaced in each class, and dense at the highest scores."""
        if self.size <= most:
            return np.arange(self.size + 1)
        shares = np.append(np.linspace(0, 1, most // 4), np.geomspace(1e-9, 1, most // 4))
        found = [lower.searchsorted(lower[-1] * (1 - shares)).clip(1) for lower in self.outcomes[2:]]
        return distinct_values(np.concatenate([[0, self.size], *(each - 1 for each in found)]))


def without_end(name: Any) -> tuple[Any, str]:
    """The name of a metric, and "low" or "high" if it stands for that end of the interval."""
    measured, _, end = str(name).rpartition(".")
    if measured and end in ("low", "high"):
        return (measured, end)
    return (name, "")


def _limits(given: Any, words: str) -> Mapping[str, float]:
    limits = {} if given is None else given
    if not isinstance(limits, Mapping) or not all(isinstance(v, Real) and v == v for v in limits.values()):
        name = words.replace(" ", "_")
        raise InputError(f"{name} is {show(given)}, but must map metrics to numbers, as in {{'precision': 0.9}}.")
    return limits

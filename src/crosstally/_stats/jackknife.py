"""The delete-a-group jackknife (Kott 2001): how a score changes when one cluster at a time is left out."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._core.axis import Axis
from .._core.grouping import distinct_values
from .._core.types import Array, FloatArray
from .._scoring.names import Metric
from .._scoring.overall_metrics import ManyMetrics, Metrics
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.entries import NEAR_MISS, NO_ANSWER, OTHER, Entries, moved
from . import beta
from .basis import FEWEST_CLUSTERS, WEIGHTED, Basis, NoIntervalError
from .proportions import normal_quantile, wilson

#: The matrices in memory at a time hold about this many counters.
_CHUNK = 2**21
#: A change or a remainder below this share is only rounding.
_ROUNDING = 1e-13
#: A bias below this share of an interval's width costs under one point of coverage.
_NOTICEABLE = 0.05
#: Each step raises a cap on the weight of a row towards its true value, which one step finds for two strata.
_CAP_STEPS = 3
#: With this many degrees of freedom for each unit of its square, a series gives a quantile of t to ten digits.
_MUCH_FREEDOM = 30


@lru_cache
def _t_quantile(freedom: float, tail: float) -> float:
    """The value that Student's t exceeds with this chance. A table of slices asks for hundreds."""
    z = normal_quantile(tail)
    if z and not freedom >= _MUCH_FREEDOM * max(z * z, 4):
        # The degrees of freedom over the square of t are the odds of a beta variable.
        return math.sqrt(freedom / float(beta.quantile(freedom / 2, 0.5, 2 * tail)))
    # Abramowitz and Stegun, 26.7.5.
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return sum(term / freedom**power for power, term in enumerate(terms) if term)


class Spread(NamedTuple):
    """A standard error, and the degrees of freedom of its t distribution."""

    error: float
    freedom: float

    @classmethod
    def of(cls, changes: FloatArray, times: Array | None = None) -> "Spread":
        """Each change may stand for several clusters. Where a few decide the variance, the kurtosis shows it."""
        if times is None:
            times = np.ones(len(changes))
        size = float(times.sum())
        largest = float(abs(changes).max(initial=0))
        if not _ROUNDING < largest < math.inf:
            return cls(0.0 if largest <= _ROUNDING else math.nan, size - 1)
        squares = (changes / largest) ** 2
        total = float(squares @ times)
        kurtosis = size * float(squares**2 @ times) / total**2
        if kurtosis > 1:
            freedom = min(size - 1, 2 * size / (kurtosis - 1))
        else:
            freedom = size - 1
        return cls(largest * math.sqrt(total * (size - 1) / size), freedom)

    def resting_on(self, clusters: int) -> "Spread":
        """For a score that needs rows which only these many clusters have. A few leave fewer degrees of freedom."""
        if clusters >= FEWEST_CLUSTERS:
            return self
        return self._replace(freedom=min(self.freedom, max(1, clusters - 1)))

    def margin(self, tail: float) -> float:
        return _t_quantile(self.freedom, tail) * self.error

    def p_value(self, difference: float) -> float:
        """Two-sided."""
        t = abs(difference) / self.error
        if self.freedom == math.inf:
            return math.erfc(t / math.sqrt(2))
        return float(beta.cdf(self.freedom / 2, 0.5, self.freedom / (t * t) if t * t else math.inf))


def one_sided(excess: float, changes: FloatArray) -> float:
    """The p-value for a true excess of 0 or less. If every cluster shows the same, this is the sign test."""
    spread = Spread.of(changes)
    if not spread.error > 0:
        if excess > _ROUNDING and spread.error == 0:
            return 0.5 ** len(changes)
        return 1.0
    half = spread.p_value(excess) / 2
    return half if excess > 0 else 1 - half


def on_the_logit_scale(estimate: float, margin: float, limits: tuple[float, float] = (0, 1)) -> tuple[float, float]:
    """Bounds that stay within the limits, and follow the skew near them. For a ratio this is the log scale."""
    lowest, highest = limits
    if lowest == -math.inf:
        return estimate - margin, estimate + margin
    if highest == math.inf:
        factor = math.exp(min(margin / estimate, 700))
        return estimate / factor, estimate * factor
    width = highest - lowest
    share = (estimate - lowest) / width
    odds = share / (1 - share)
    factor = math.exp(min(margin / width / (share * (1 - share)), 600))
    return lowest + width * odds / (odds + factor), lowest + width / (1 + 1 / (odds * factor))


def bounds(
    estimate: float, spread: Spread, telling: int, limits: tuple[float, float], tail: float
) -> tuple[float, float]:
    """`telling` is the number of clusters that the score rests on."""
    if math.isnan(spread.error) or not telling:
        return limits
    if spread.error > 0 and limits[0] < estimate < limits[1]:
        return on_the_logit_scale(estimate, spread.resting_on(telling).margin(tail), limits)
    if limits[1] == math.inf:
        return limits
    # The clusters show no variance. No score has more than a proportion of whole clusters has.
    width = limits[1] - limits[0]
    share = (estimate - limits[0]) / width
    low, high = wilson(share * telling, (1 - share) * telling, tail)
    return limits[0] + width * float(low), limits[0] + width * float(high)


def without_bias(low: float, high: float, changes: FloatArray) -> tuple[float, float]:
    """Bounds that are moved by Quenouille's (1956) estimate of the bias, where that is a noticeable part of them."""
    bias = (len(changes) - 1) * float(changes.mean())
    if abs(bias) > _NOTICEABLE * (high - low):
        return (low - bias, high - bias)
    return (low, high)


def basis_of_rows(rows: Metrics) -> Basis:
    """For what `EachCluster.as_rows` gives."""
    if rows._counts.squares is None:
        return "rows"
    return "weights"


class EachCluster:
    """The matrices of the clusters, in the order of their ids."""

    def __init__(self, cm: Metrics) -> None:
        assert cm._counts.clusters is not None
        self._like = cm._counts.bare()
        entries = cm._counts.clusters.entries
        positions = cm._counts.classes.positions(entries.classes)
        distinct, rows = np.unique(entries.clusters, return_inverse=True)
        self.ids: Array = distinct
        self.size = len(distinct)
        self._entries = entries._replace(
            clusters=rows, truth=moved(entries.truth, positions), pred=moved(entries.pred, positions)
        )

    def _counts(self, entries: Entries, rows: Array, size: int, margins: bool) -> Counts:
        counts = self._like.blank(self._like.classes, margins, np.float64, Axis(range(size)))
        truth = entries.truth
        pred = entries.pred
        amounts = entries.amounts.astype(np.float64)
        is_near = pred <= NEAR_MISS
        np.add.at(counts.near_misses_by_slice, (rows[is_near], NEAR_MISS - pred[is_near]), amounts[is_near])
        line = truth
        if margins:
            line = np.where(pred == OTHER, 1, np.where(truth == OTHER, 2, 0))
        cells = (rows, np.where(pred == NO_ANSWER, -1, line), np.where(pred < 0, truth, pred))
        np.add.at(counts.tables, tuple(each[~is_near] for each in cells), amounts[~is_near])
        return counts

    def _chunks(self, needs_cells: bool = False) -> Iterator[tuple[Counts, Counts]]:
        """Those of some clusters, and the sum of all."""
        if needs_cells and not self._entries.has_cells:
            raise NoIntervalError("This metric needs each cluster's cells, which are kept for at most 64 classes.")
        if needs_cells:
            entries = self._entries
        else:
            entries = self._entries.as_margins()
        total = self._counts(entries, np.zeros(entries.size, np.intp), 1, not needs_cells)
        step = max(1, _CHUNK // total.buffer.size)
        for start in range(0, self.size, step):
            own = entries.where((entries.clusters >= start) & (entries.clusters < start + step))
            yield self._counts(own, own.clusters - start, min(step, self.size - start), not needs_cells), total

    def changes(self, metrics: Sequence[Metric]) -> list[FloatArray]:
        """For each metric, how it changes without each cluster."""
        found = []
        for counts, total in self._chunks(
            any(metric.function or metric.arguments.get("weights") for metric in metrics)
        ):
            for own, whole in ((counts.tables, total.tables), (counts.near_misses, total.near_misses)):
                own[...] = np.where(own >= whole * (1 - _ROUNDING), 0, whole - own)
            without = ManyMetrics(counts)
            pooled = ManyMetrics(total)
            with np.errstate(invalid="ignore"):
                found.append([metric(without) - metric(pooled) for metric in metrics])
        return list(np.concatenate(found, axis=1))

    def row_weights(self) -> FloatArray:
        """For each class, what a row of it weighs. The squares of weights are not kept beside clusters.

        It is the lower quartile of what the class has in the clusters' cells. Even those may hold many rows, so it is
        capped at the weight with which the rows of all classes add up to their number.
        """
        entries = self._entries.where((self._entries.truth >= 0) & (self._entries.pred > NEAR_MISS))
        order = np.lexsort((entries.amounts, entries.truth))
        classes, first, sizes = np.unique(entries.truth[order], return_index=True, return_counts=True)
        typical = entries.amounts[order][first + sizes // 4]
        totals = np.add.reduceat(entries.amounts[order], first)
        rows = self._like.counted_rows or entries.size
        cap = totals.sum() / rows
        for _ in range(_CAP_STEPS):
            is_light = typical < cap
            left = rows - (totals / typical)[is_light].sum()
            if left <= 0 or is_light.all():
                break
            cap = totals[~is_light].sum() / left
        weights = np.full(self._like.classes.size, totals.sum() / rows)
        weights[classes] = np.minimum(cap, typical)
        return weights

    def as_rows(self, basis: Basis, weights: FloatArray | None = None) -> Metrics:
        """The same counts, as if their rows were independent. A slice takes the `row_weights` of all slices."""
        counts = self._like.bare()
        if basis not in WEIGHTED:
            return Metrics(counts)
        heavy = self.row_weights() if weights is None else weights
        squares = counts.squares = counts.copy(np.float64).bare()
        squares.body[...] *= (
            np.array([heavy, heavy, np.full_like(heavy, heavy.max())]) if counts.margins else heavy[:, None]
        )
        squares.unanswered[...] *= heavy
        squares.near_misses[...] *= heavy.max()
        return Metrics(counts)

    def holding(self) -> Array:
        """For each class, the clusters that have a true row of it."""
        entries = self._entries
        classes = self._like.classes.size
        pairs = distinct_values((entries.clusters * classes + entries.truth)[entries.truth >= 0])
        return np.bincount(pairs % classes, minlength=classes)

    def matrices(self) -> Iterator[ManyMetrics]:
        return (ManyMetrics(counts) for counts, _ in self._chunks())

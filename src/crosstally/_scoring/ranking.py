"""Scores of a whole sweep, from the negatives and positives at each threshold. Rows at one threshold are tied."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.grouping import distinct_values
from .._core.types import Array, FloatArray
from .outcomes import Outcomes, divide
from .overall_metrics import ManyMetrics
from .tallies.counts import Counts
from .tallies.sweep_counts import ScoreCounts

#: From this many rows on, a sum of reciprocals is taken from a logarithm, since a difference of two sums would cancel.
_MANY_ROWS = 1000
#: From this many terms on, the asymptotic series of a harmonic number is exact to rounding.
_SUMMED_TERMS = 256
#: The arrays for this many thresholds stay in the cache.
_PORTION = 2**14


def reaching(rows: Array) -> Array:
    """For each threshold, the rows from it up; and last none, for a threshold above every score."""
    result = np.zeros(len(rows) + 1, rows.dtype)
    np.cumsum(rows[::-1], out=result[:-1][::-1])
    return result


def below(rows: Array) -> Array:
    """For the same thresholds, the rows under each."""
    result = np.zeros(len(rows) + 1, rows.dtype)
    np.cumsum(rows, out=result[1:])
    return result


def condensed(histogram: ScoreCounts) -> ScoreCounts:
    """With each run of thresholds that have no positive as one, if that halves them. No ranking metric can tell."""
    has_positives = histogram.positives > 0
    if 4 * np.count_nonzero(has_positives) >= len(has_positives):
        return histogram
    is_start = has_positives.copy()
    is_start[1:] |= has_positives[:-1]
    is_start[0] = True
    starts = np.flatnonzero(is_start)
    negatives = np.add.reduceat(histogram.negatives, starts)
    return ScoreCounts(histogram.thresholds[starts], negatives, histogram.positives[starts])


class AtThresholds(ManyMetrics):
    """The matrices of two classes at many thresholds."""

    def __init__(self, like: Counts, positive: int, tp: Array, fp: Array, fn: Array, tn: Array) -> None:
        super().__init__(like)
        pairs = ((tn, tp), (fn, fp), (fp, fn), (tp, tn), (0 * tp, 0 * tp))
        vars(self)["_outcomes"] = Outcomes(*(np.array(pair if positive else pair[::-1]).T for pair in pairs))
        vars(self)["_by_distance"] = np.array([0 * fp, fp + fn]).T

    def _each_matrix(self) -> Iterator[Counts]:
        t = self._outcomes
        return (
            self._with_table(np.array([[hits[0], misses[0]], [misses[1], hits[1]], [0, 0]]))
            for hits, misses in zip(t.tp, t.fn, strict=True)
        )


def roc_auc(histogram: ScoreCounts) -> float:
    """The chance that a positive outranks a negative, with ties as half."""
    negatives = histogram.negatives.sum()
    all_positives = histogram.positives.sum()
    if not (negatives and all_positives):
        return math.nan
    won = lower = 0
    for start in range(0, len(histogram.thresholds), _PORTION):
        tied, positives = (side[start : start + _PORTION] for side in histogram[1:])
        reached = tied.cumsum()
        # Most thresholds of a rare class have no positive.
        at = (positives > 0).nonzero()[0]
        won += ((reached[at] + lower - tied[at] / 2) / negatives * positives[at]).sum()
        lower += reached[-1]
    return min(float(won / all_positives), 1.0)


def roc_auc_bounds(histogram: ScoreCounts, unordered: Array) -> tuple[float, float]:
    """Within the `unordered` bins, the positives may lie all below the negatives, or all above."""
    negatives, positives = (divide(side[unordered], side.sum()) for side in histogram[1:])
    estimate = roc_auc(histogram)
    doubt = float((negatives * positives).sum() / 2)
    return estimate - doubt, estimate + doubt


def _steps(histogram: ScoreCounts) -> tuple[Array, Array, Array, Array]:
    """Where there are positives; how many; and the true and false positives at those thresholds."""
    at = np.flatnonzero(histogram.positives > 0)
    return at, histogram.positives[at], reaching(histogram.positives[at])[:-1], reaching(histogram.negatives)[at]


def average_precision(histogram: ScoreCounts) -> float:
    """The mean, over the positives, of the precision at each one's score."""
    _, positives, tp, fp = _steps(histogram)
    return float(np.minimum(divide((positives * divide(tp, tp + fp)).sum(), positives.sum()), 1))


def of_many(metric: str, tables: FloatArray) -> FloatArray:
    """Either metric of many short histograms at once. The last two axes are the two classes, and the thresholds."""
    negatives = tables[..., 0, ::-1]
    positives = tables[..., 1, ::-1]
    false_alarms = negatives.cumsum(-1)
    hits = positives.cumsum(-1)
    if metric == "roc_auc":
        return divide((negatives * (hits - positives / 2)).sum(-1), hits[..., -1] * false_alarms[..., -1])
    return divide((positives * np.nan_to_num(divide(hits, hits + false_alarms))).sum(-1), hits[..., -1])


def average_precision_bounds(histogram: ScoreCounts, unordered: Array) -> tuple[float, float]:
    at, positives, _, fp = _steps(histogram)
    lowest, tied, highest = precisions_within(positives, histogram.negatives[at], fp)
    low, high = (
        float(divide((positives * np.where(unordered[at], each, tied)).sum(), positives.sum()))
        for each in (lowest, highest)
    )
    return low, high


def _harmonic(n: Array) -> FloatArray:
    """1 + 1/2 + ... + 1/n, for whole numbers."""
    sums = np.append(0, np.cumsum(1 / np.arange(1, _SUMMED_TERMS)))
    large = np.maximum(n, _SUMMED_TERMS)
    series = np.log(large) + np.euler_gamma + (1 / 2 - (1 / 12 - 1 / (120 * large**2)) / large) / large
    return np.where(n < _SUMMED_TERMS, sums[np.minimum(n, _SUMMED_TERMS - 1).astype(np.intp)], series)


def precisions_within(positives: Array, negatives: Array, fp: Array) -> tuple[Array, Array, Array]:
    """For each bin that has positives, their mean precision: at worst, if the bin is tied, and at best.

    At best they are tied above its negatives. At worst they come singly, after the negatives.
    """
    tp = reaching(positives)[:-1]
    tied = divide(tp, tp + fp)
    highest = divide(tp, tp + fp - negatives)
    ahead = (tp - positives + fp).astype(np.float64)
    if positives.dtype.kind == "f":
        # A weight can be cut into any parts.
        reciprocals = np.log1p(divide(positives, np.where(fp > 0, ahead, 1)))
    else:
        exactly = _harmonic(ahead + positives) - _harmonic(ahead)
        reciprocals = np.where(ahead < _MANY_ROWS, exactly, np.log1p(positives / (ahead + 0.5)))
    return np.minimum(1 - fp * reciprocals / positives, tied), tied, highest


class Calibration(NamedTuple):
    """For each bin of scores that has rows: their mean score, their share of positives, and their number."""

    predicted: FloatArray
    observed: FloatArray
    rows: Array
    #: The expected calibration error: the mean over the rows of the gap between `predicted` and `observed`.
    error: float


def probabilities(histogram: ScoreCounts, upper_edges: Array) -> FloatArray:
    """The score that stands for the rows of each threshold, which on a grid is the middle of their bin."""
    ends = histogram.thresholds
    if len(ends) and not 0 <= ends[0] <= ends[-1] <= 1:
        raise InputError(
            f"This needs probabilities, but the scores run from {ends[0]:.7g} to {ends[-1]:.7g}.",
            "apply the sigmoid or softmax before the sweep",
        )
    return np.asarray((histogram.thresholds + upper_edges) / 2, np.float64)


def surprise(rows: Array, chances: FloatArray) -> float:
    """The sum of minus the log of the chance that each row was given."""
    with np.errstate(divide="ignore"):
        return float((rows[rows > 0] * -np.log(chances[rows > 0])).sum()) + 0.0


def calibration(histogram: ScoreCounts, scores: FloatArray, bins: int, strategy: str = "uniform") -> Calibration:
    """A score on an edge is in the lower bin, and so is the grid's bin that holds it."""
    rows = histogram.negatives + histogram.positives
    if strategy == "uniform":
        ends = histogram.thresholds.astype(np.float64).searchsorted(np.linspace(0, 1, bins + 1)[1:-1], "right")
    elif rows.dtype.kind == "f":
        ends = rows.cumsum().searchsorted(np.arange(1, bins) * rows.sum() / bins) + 1
    else:
        # As for NumPy's quantiles, the ranks run from 0 to one less than the rows.
        ends = rows.cumsum().searchsorted(np.arange(1.0, bins) * (rows.sum() - 1) / bins, "right") + 1
    starts = distinct_values(np.append(0, ends))
    starts = starts[starts < len(scores)]
    rows, total, positives = (np.add.reduceat(each, starts) for each in (rows, rows * scores, histogram.positives))
    return Calibration(total / rows, positives / rows, rows, float(divide(abs(total - positives).sum(), rows.sum())))

"""Tests of two models by ROC AUC or average precision.

A sample of few positives often lacks a model's hard ones, which flatters it. So a model that shows next to none is
given part of one more, at the end of the interval that would otherwise be too kind to it.
tests/stats/test_scores.py shows the false alarms.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.entries import POSITIVE
from .._core.sweep_counts import SweepCounts
from .._core.types import FloatArray
from . import influence
from .jackknife import Spread
from .paired import Verdict
from .ranking_intervals import unseen_hard_row
from .weighted import Sums


class Doubt(NamedTuple):
    """How far a model's true score may lie below and above the one found, beyond what the variance shows."""

    below: float
    above: float
    #: What goes with `below`.
    variance: float
    #: The rows of the rarer class.
    fewest: float

    @classmethod
    def of(cls, counts: SweepCounts, metric: str, score: float, bounds: tuple[float, float]) -> "Doubt":
        """The `bounds` are those of any grid."""
        histogram = counts.histograms[0]
        squares = counts.squares.histograms[0] if counts.squares else histogram
        # Under sampling weights, rows are counted in units of a heavy one.
        sides = [Sums(own.sum(), squared.sum()) for own, squared in zip(histogram[1:], squares[1:], strict=True)]
        rarer = int(metric != "roc_auc" or sides[1].rows <= sides[0].rows)
        fewest = float(sides[rarer].rows)
        hard = influence.hard_rows(histogram, metric, rarer) / float(sides[rarer].heavy)
        shift, variance = unseen_hard_row(metric, score, fewest, hard)
        return cls(score - bounds[0] - shift, bounds[1] - score, variance, fewest)


def without_each_row(counts: SweepCounts, metric: str) -> FloatArray:
    """For an exact sweep whose rows are held, in the order that they have for every model."""
    assert counts.clusters is not None
    histogram, rows = counts.histograms[0], counts.clusters.entries
    assert rows.scores is not None
    # A search in order stays in the cache.
    order, at = rows.scores.argsort(), np.empty(rows.size, np.intp)
    at[order] = histogram.thresholds.searchsorted(rows.scores[order])
    negatives, positives = getattr(influence, metric)(histogram)
    return np.asarray(np.where(rows.pred == POSITIVE, positives[at], negatives[at]))


def verdict(difference: float, spread: Spread, a: Doubt, b: Doubt, tail: float, method: str) -> Verdict:
    if a.fewest < 2 or math.isnan(spread.error):
        return Verdict(-1.0, 1.0, 1.0, math.nan, method)
    lowest, highest = difference - b.below - a.above, difference + a.below + b.above
    below, above = (spread._replace(error=math.sqrt(spread.error**2 + side.variance)) for side in (b, a))
    excess, own = (lowest, below) if difference > 0 else (-highest, above)
    p_value = 1.0
    if excess > 0:
        p_value = own.p_value(excess) if spread.error else min(1.0, 2 * 0.5 ** min(a.fewest, spread.freedom + 1))
    return Verdict(lowest - below.margin(tail), highest + above.margin(tail), p_value, spread.error, method)

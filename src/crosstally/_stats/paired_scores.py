"""Tests of two models by ROC AUC or average precision.

A sample of few positives often lacks a model's hard ones, which flatters it. So a model that shows next to none is
given part of one more, at the end of the interval that would otherwise be too kind to it.
tests/stats/test_scores.py shows the false alarms. Where that allowance has changed the p-value, the name of the
method begins with "guarded_".
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.types import Array, FloatArray
from .._scoring import ranking
from .._scoring.tallies.entries import POSITIVE, Entries
from .._scoring.tallies.sweep_counts import SweepCounts
from . import influence
from .jackknife import Spread
from .paired import PairedTest
from .proportions import normal_quantile
from .ranking_intervals import unseen_hard_row
from .weighted import Sums

_FEWEST_TIMES = 1e-12
_MOST_TIMES = 1e30
#: The variance allows for this part of one more heavy negative.
_HEAVY_PART = 0.25


class Allowance(NamedTuple):
    """How far a model's true score may lie below and above the one found, beyond what the variance shows."""

    metric: str
    score: float
    #: Those of any grid.
    bounds: tuple[float, float]
    #: The rows of the rarer class, and those of them that are hard.
    fewest: float
    hard: float
    #: What average precision would lose to one more negative, by as much as those are heavier than the positives.
    heavy_loss: float

    @classmethod
    def of(cls, counts: SweepCounts, metric: str, score: float, bounds: tuple[float, float]) -> "Allowance":
        histogram = counts.histograms[0]
        squares = histogram
        if counts.squares:
            squares = counts.squares.histograms[0]
        # Under sampling weights, rows are counted in units of a heavy one.
        sides = [Sums(own.sum(), squared.sum()) for own, squared in zip(histogram[1:], squares[1:], strict=True)]
        rarer = int(metric != "roc_auc" or sides[1].rows <= sides[0].rows)
        hard = influence.hard_rows(histogram, metric, rarer) / float(sides[rarer].heavy)
        surplus = max(0.0, float(sides[0].heavy - sides[1].heavy))
        loss = 0.0
        if surplus and metric != "roc_auc":
            loss = influence.lost_to_a_negative(histogram, surplus)
        return cls(metric, score, bounds, float(sides[rarer].rows), hard, loss)

    @property
    def _unseen(self) -> tuple[float, float]:
        return unseen_hard_row(self.metric, self.score, self.fewest, self.hard)

    @property
    def below(self) -> float:
        return self.score - self.bounds[0] - self._unseen[0]

    @property
    def above(self) -> float:
        return self.bounds[1] - self.score

    @property
    def variance(self) -> float:
        """What goes with `below`."""
        return self._unseen[1] + _HEAVY_PART * self.heavy_loss**2

    def in_more_rows(self, times: float) -> "Allowance":
        return self._replace(fewest=times * self.fewest, hard=times * self.hard, heavy_loss=self.heavy_loss / times)


class RowChanges(NamedTuple):
    """How one model's score changes without each row. The rows come in parts, in the same order for every model."""

    #: For each threshold in turn: without one of its negatives, and without one of its positives.
    table: FloatArray
    #: For each part: the entry of each row in the table, and its amount.
    entries: list[Array]
    amounts: list[Array]

    @classmethod
    def of(cls, counts: SweepCounts, metric: str, are_weights: bool) -> "RowChanges":
        """For an exact sweep whose rows are held."""
        assert counts.clusters is not None
        histogram = ranking.condensed(counts.histograms[0])
        if are_weights and counts.squares is not None:
            heavy = Sums(histogram.negatives.sum(), counts.squares.histograms[0].negatives.sum()).heavy
            changes = influence.per_unit_of_weight(histogram, metric, float(heavy))
        else:
            changes = getattr(influence, metric)(histogram)
        parts = counts.clusters.parts
        entries = [_entries_of(part, histogram.thresholds) for part in parts]
        return cls(np.column_stack(changes).reshape(-1), entries, [part.amounts for part in parts])

    def minus(self, other: "RowChanges") -> Iterator[tuple[FloatArray, Array]]:
        """For each part: the difference in each row, and its amount."""
        for ours, theirs, amounts in zip(self.entries, other.entries, self.amounts, strict=True):
            yield self.table[ours] - other.table[theirs], amounts


def _entries_of(rows: Entries, thresholds: Array) -> Array:
    assert rows.scores is not None
    # A search in order stays in the cache.
    order = rows.scores.argsort()
    positions = np.empty(rows.size, np.min_scalar_type(2 * len(thresholds)))
    positions[order] = thresholds.searchsorted(rows.scores[order], "right") - 1
    return np.asarray(2 * positions + (rows.pred == POSITIVE))


def times_as_many_rows(difference: float, error: float, a: Allowance, b: Allowance, tail: float, power: float) -> float:
    """By how much the sample must grow for `judged` to find a difference. It is infinite if a grid hides that."""
    worse, better = (a, b) if difference > 0 else (b, a)

    def is_enough(times: float) -> bool:
        own = better.in_more_rows(times)
        margin = normal_quantile(tail) * math.sqrt(error**2 / times + own.variance)
        margin += normal_quantile(1 - power) * error / math.sqrt(times)
        return abs(difference) - own.below - worse.above >= margin

    low = _FEWEST_TIMES
    high = _MOST_TIMES
    while high > low * (1 + 1e-6):
        middle = math.sqrt(low * high)
        if is_enough(middle):
            high = middle
        else:
            low = middle
    return high if is_enough(high) else math.inf


def judged(difference: float, spread: Spread, a: Allowance, b: Allowance, tail: float, method: str) -> PairedTest:
    if a.fewest < 2 or math.isnan(spread.error):
        return PairedTest(-1.0, 1.0, 1.0, math.nan, method)
    lowest = difference - b.below - a.above
    highest = difference + a.below + b.above
    below, above = (spread._replace(error=math.sqrt(spread.error**2 + side.variance)) for side in (b, a))
    if difference > 0:
        excess, own = (lowest, below)
    else:
        excess, own = (-highest, above)
    p_value = 1.0
    if excess > 0:
        if spread.error:
            p_value = own.p_value(excess)
        else:
            p_value = min(1.0, 2 * 0.5 ** min(a.fewest, spread.freedom + 1))
    found = PairedTest(lowest - below.margin(tail), highest + above.margin(tail), p_value, spread.error, method)
    if not (b if difference > 0 else a).variance or not spread.error:
        return found
    return found._replace(method=f"guarded_{method}", plain_p_value=spread.p_value(difference))

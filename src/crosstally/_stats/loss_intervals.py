"""Intervals and paired tests for the Brier score and the log loss."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.grouping import numbered_values
from .._core.types import FloatArray
from .._scoring import ranking
from .._scoring.losses import loss_of
from .._scoring.tallies.entries import POSITIVE, Entries
from .._scoring.tallies.sweep_counts import ScoreCounts, SweepCounts
from . import means
from .basis import CLUSTERED, WEIGHTED, Basis, NoIntervalError
from .jackknife import Spread
from .means import Mean
from .paired import PairedTest

#: The probabilities of a row's classes are taken to add up to 1 if their mean sum is this close to it.
_ROUNDING = 0.01


def bounds(counts: SweepCounts, metric: str, estimate: float, basis: Basis, tail: float) -> tuple[float, float]:
    """For a finite estimate."""
    mean = _of_rows(counts, metric, estimate, basis)
    extremes = 0, _hard_loss(counts, metric, mean.size)
    low, high = mean.bounds(extremes, tail)
    if basis not in CLUSTERED:
        return low, high
    changes = _without_each_cluster(counts, metric)
    # The rows of a cluster may all be hard, so a sample of few clusters may lack a much larger part than one row.
    worst = max(estimate * 2, means.outermost_clusters(estimate, changes)[1])
    lowest, highest = Mean(estimate, Spread.of(changes), len(changes)).bounds((0, worst), tail)
    if counts.positive is None and metric == "brier":
        # The rows gave only a bound on their variance.
        low, high = mean._replace(spread=Spread(0, math.inf)).bounds(extremes, tail)
    # Clusters tell no more than their rows would.
    return min(low, lowest), max(high, highest)


def _hard_loss(counts: SweepCounts, metric: str, rows: float) -> float:
    """That of a row that is as badly scored as a sample of this size might lack. For Brier's it is the greatest."""
    if metric == "brier":
        return 1 + (counts.positive is None)
    return math.log(rows + 2)


def _probabilities(counts: SweepCounts, histogram: ScoreCounts) -> FloatArray:
    return ranking.probabilities(histogram, counts.upper_edges(histogram))


def _of_rows(counts: SweepCounts, metric: str, estimate: float, basis: Basis) -> Mean:
    """As if the rows were independent. Beside clusters, the squares of their weights are not kept."""
    are_many = counts.positive is None
    sides = (1,) if are_many else (0, 1)

    def joined(of: SweepCounts) -> FloatArray:
        return np.concatenate([histogram[1 + side] for histogram in of.histograms for side in sides])

    chances = [_probabilities(counts, histogram) for histogram in counts.histograms]
    losses = np.concatenate([loss_of(metric, scores, side) for scores in chances for side in sides])
    amounts = joined(counts)
    at = amounts > 0
    squares = None
    if basis in WEIGHTED and counts.squares is not None:
        squares = joined(counts.squares)[at]
    elif basis in WEIGHTED:
        squares = amounts[at] * (counts.total / (counts.counted_rows or at.sum()))
    mean = means.of_values(losses[at], amounts[at], squares)
    if not (are_many and metric == "brier"):
        return mean._replace(estimate=estimate)

    # A row's other classes are counted apart from it. They add at most as much again as its true class loses.
    sums = sum(
        float((each.negatives + each.positives) @ own) for each, own in zip(counts.histograms, chances, strict=True)
    )
    if abs(sums / counts.total - 1) > _ROUNDING and basis not in CLUSTERED:
        problem = "The scores of a row do not add up to 1, so its Brier score has no bound on how it varies."
        raise NoIntervalError(problem, "take one class with sweep[label]", "pass each row's id in cluster=")
    weights = amounts[at] if squares is None else squares
    most = 2 * losses[at]
    least = losses[at] * counts.classes.size / (counts.classes.size - 1)
    variance = float(np.maximum((most - estimate) ** 2, (least - estimate) ** 2) @ weights) / counts.total**2
    return Mean(estimate, mean.spread._replace(error=math.sqrt(variance)), mean.size)


def _losses(entries: Entries, counts: SweepCounts, metric: str) -> FloatArray:
    assert entries.scores is not None
    scores = entries.scores.astype(np.float64)
    if not counts.exact:
        scores = (scores + counts.upper_edges(ScoreCounts(entries.scores, entries.amounts, entries.amounts))) / 2
    return loss_of(metric, scores.clip(0, 1), entries.pred == POSITIVE, counts.positive is None)


def _without_each_cluster(counts: SweepCounts, metric: str) -> FloatArray:
    assert counts.clusters is not None
    entries = counts.clusters.entries
    _, clusters = numbered_values(entries.clusters)
    sums = np.bincount(clusters, _losses(entries, counts, metric) * entries.amounts)
    # With a score for each class, a row has an entry for each.
    amounts = np.bincount(clusters, entries.amounts) / len(counts.histograms)
    return means.without_each_cluster(sums, amounts)


def paired(
    sweeps: Sequence[SweepCounts], metric: str, difference: float, margins: Sequence[float], basis: Basis, tail: float
) -> PairedTest:
    """For two models with one score a row. A grid may have put the difference too high or too low by the `margins`."""
    first, second = sweeps
    assert first.clusters is not None
    assert second.clusters is not None
    rows = _of_rows(first, metric, 0, basis).size
    if basis in CLUSTERED or not first.clusters.are_single_rows:
        changes = _without_each_cluster(second, metric) - _without_each_cluster(first, metric)
        spread = Spread.of(changes)
    else:
        parts = zip(first.clusters.parts, second.clusters.parts, strict=True)
        differences = np.concatenate([_losses(b, second, metric) - _losses(a, first, metric) for a, b in parts])
        amounts = np.concatenate([part.amounts for part in first.clusters.parts]).astype(np.float64)
        spread = means.of_values(differences, amounts, amounts**2 if basis == "weights" else None).spread
    if rows < 2 or math.isnan(spread.error):
        return PairedTest(-math.inf, math.inf, 1.0, math.nan, "jackknife")

    unseen = _loss_of_a_rare_row(second, metric, rows) - _loss_of_a_rare_row(first, metric, rows)
    extremes = [unseen, difference]
    if basis in CLUSTERED:
        # One more cluster like the outermost moves the mean as one row would that lay so much further out.
        scale = (rows + 1) / (len(changes) + 1)
        extremes += [difference + scale * (end - difference) for end in means.outermost_clusters(difference, changes)]
    mean = Mean(difference, spread, rows)
    lower = mean.with_part_of(min(extremes))
    upper = mean.with_part_of(max(extremes))
    lowest = lower.estimate - margins[0]
    highest = upper.estimate + margins[1]
    excess, own = (lowest, lower.spread) if difference > 0 else (-highest, upper.spread)
    p_value = 1.0
    if excess > 0:
        p_value = own.p_value(excess) if own.error else min(1.0, 2 * 0.5 ** (spread.freedom + 1))
    ends = lowest - lower.spread.margin(tail), highest + upper.spread.margin(tail)
    return PairedTest(*ends, p_value, spread.error, "jackknife")


def _loss_of_a_rare_row(counts: SweepCounts, metric: str, rows: float) -> float:
    """That of one more row of the rarer class, which the model scores like any other row."""
    (histogram,) = counts.histograms
    is_positive = histogram.positives.sum() <= histogram.negatives.sum()
    # A score of 0 has an infinite loss, so none counts for more than the chance of two hard rows at once.
    losses = loss_of(metric, _probabilities(counts, histogram), is_positive)
    losses = losses.clip(max=2 * _hard_loss(counts, metric, rows))
    return float(np.average(losses, weights=histogram.negatives + histogram.positives))

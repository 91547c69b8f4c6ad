"""Intervals for ROC AUC and average precision. tests/stats/test_scores.py shows that they hold."""

import math

import numpy as np

from .._core.grouping import numbered_values
from .._core.types import Array
from .._scoring import ranking
from .._scoring.outcomes import divide
from .._scoring.tallies.entries import POSITIVE, Entries
from .._scoring.tallies.sweep_counts import ScoreCounts, SweepCounts
from . import influence, jackknife, resampling
from .basis import WEIGHTED, Basis
from .jackknife import Spread, on_the_logit_scale
from .proportions import normal_quantile, wilson
from .weighted import EXTRA, Sums

_DRAWS = 1000
#: A sample without any hard row is given this part of one. One with the second number of them is given none.
_HARD_PART = 0.5
_ENOUGH_HARD_ROWS = 3
#: The upper bound of a low average precision allows for this part of one more positive, above all other rows.
_TOP_PART = 0.5


def bounds(counts: SweepCounts, metric: str, estimate: float, basis: Basis, tail: float) -> tuple[float, float, str]:
    """For one class, and an estimate that is defined. Last comes the name of the method."""
    histogram = counts.histograms[0]
    if basis == "weights":
        assert counts.squares is not None
        return *_under_weights(histogram, counts.squares.histograms[0], metric, estimate, tail), "bootstrap"
    of_rows = _delong if metric == "roc_auc" else _average_precision
    if basis == "rows":
        return *of_rows(histogram, estimate, tail), method_of(metric, basis)
    assert counts.clusters is not None
    entries = counts.clusters.entries
    spread = Spread.of(influence.without_each_cluster(entries, metric))
    low, high = jackknife.bounds(estimate, spread, telling_clusters(entries), (0, 1), tail)
    # Clusters tell no more than their rows would.
    if basis in WEIGHTED:
        lowest, highest = _under_weights(histogram, _lightest_squares(histogram, entries), metric, estimate, tail)
    else:
        lowest, highest = of_rows(histogram, estimate, tail)
    return min(low, lowest), max(high, highest), "jackknife"


def _lightest_squares(histogram: ScoreCounts, entries: Entries) -> ScoreCounts:
    """The squares of weights are not kept beside clusters. So each row is taken to be its class's lightest entry."""
    is_positive = entries.pred == POSITIVE
    has_weight = entries.amounts > 0
    negative, positive = (entries.amounts[has_weight & (is_positive == side)].min() for side in (False, True))
    return histogram._replace(negatives=histogram.negatives * negative, positives=histogram.positives * positive)


def telling_clusters(entries: Entries) -> int:
    """Those that have positives, or those that have negatives, whichever are fewer."""
    _, clusters = numbered_values(entries.clusters)
    is_positive = entries.pred == POSITIVE
    return min(int(np.count_nonzero(np.bincount(clusters[side]))) for side in (~is_positive, is_positive))


def method_of(metric: str, basis: Basis) -> str:
    if basis == "weights":
        return "bootstrap"
    if (metric, basis) == ("roc_auc", "rows"):
        return "delong"
    return "jackknife"


def _variance(histogram: ScoreCounts, changes: influence.Changes) -> float:
    return sum(float(rows @ side**2) for rows, side in zip(histogram[1:], changes, strict=True))


def _as_proportion(estimate: float, rows: float, tail: float) -> tuple[float, float]:
    """Where the rows show no variance. No score has more than a proportion of the rarer class has."""
    low, high = wilson(estimate * rows, (1 - estimate) * rows, tail)
    return float(low), float(high)


def _delong(histogram: ScoreCounts, auc: float, tail: float) -> tuple[float, float]:
    histogram = ranking.condensed(histogram)
    fewest = float(min(side.sum() for side in histogram[1:]))
    if fewest < 2:
        return 0.0, 1.0
    if not 0 < auc < 1 or (variance := _variance(histogram, influence.roc_auc(histogram))) == 0:
        return _as_proportion(auc, fewest, tail)
    low, high = on_the_logit_scale(auc, normal_quantile(tail) * math.sqrt(variance))
    shift, more = ranked_by_chance(auc, fewest)
    lowest, highest = on_the_logit_scale(auc + shift, normal_quantile(tail) * math.sqrt(variance + more))
    if auc > 0.5:
        return (min(low, lowest), high)
    return (low, max(high, highest))


def ranked_by_chance(auc: float, rows: float) -> tuple[float, float]:
    """What one more row of the rarer class, ranked by chance, adds to an AUC and to its variance.

    A good model's errors come from a few rows, which a small sample often lacks. Its variance then cannot show them.
    """
    return (0.5 - auc) / (rows + 1), ((auc - 0.5) ** 2 + 1 / 12) / (rows + 1) ** 2


def unseen_hard_row(metric: str, score: float, rows: float, hard: float) -> tuple[float, float]:
    """What part of one more hard row adds to a score and to its variance: the less, the more of them a sample shows."""
    # In average precision, a hard positive is all but lost.
    lost = score / (rows + 1)
    if metric == "roc_auc":
        shift, variance = ranked_by_chance(score, rows)
    else:
        shift, variance = (-lost, lost**2)
    part = _HARD_PART * max(0.0, 1 - hard / _ENOUGH_HARD_ROWS)
    return part * min(shift, 0), part * variance


def _average_precision(histogram: ScoreCounts, estimate: float, tail: float) -> tuple[float, float]:
    histogram = ranking.condensed(histogram)
    positives = float(histogram.positives.sum())
    rows = positives + float(histogram.negatives.sum())
    if positives < 2:
        return 0.0, 1.0
    variance = _variance(histogram, influence.average_precision(histogram)) * (rows - 1) / rows
    if estimate > 1 - 1e-12 or variance == 0:
        return _as_proportion(estimate, positives, tail)
    low, high = on_the_logit_scale(estimate, Spread(math.sqrt(variance), positives - 1).margin(tail))
    shift, more = unseen_hard_row(
        "average_precision", estimate, positives, influence.hard_rows(histogram, "average_precision", 1)
    )
    lowest, _ = on_the_logit_scale(estimate + shift, Spread(math.sqrt(variance + more), positives - 1).margin(tail))
    # A weak model owes its score to a few positives near the top, which a small sample often lacks.
    gained = (1 - estimate) / (positives + 1)
    margin = Spread(math.sqrt(variance + _TOP_PART * gained**2), positives - 1).margin(tail)
    return min(low, lowest), max(high, estimate + _TOP_PART * gained + margin if estimate < 0.5 else high)


def _under_weights(
    histogram: ScoreCounts, squares: ScoreCounts, metric: str, estimate: float, tail: float
) -> tuple[float, float]:
    """Each bin is drawn as a gamma variable. Each bound allows for one more row, of the kind that moves it out."""
    positives = histogram.thresholds[histogram.positives > 0]
    width = int(influence.coarse_bins(np.array([np.inf]), positives)[0]) + 3

    def binned(each: ScoreCounts) -> Array:
        bins = influence.coarse_bins(each.thresholds, positives) + 1
        return np.array([np.bincount(bins, side, width + 1) for side in each[1:]])

    sums = Sums(binned(histogram), binned(squares))
    random = np.random.default_rng(0)
    heavy = Sums(*(each[1].sum() for each in sums)).heavy
    draws = sums.draws(_DRAWS, random)
    bias = ranking.of_many(metric, sums.weights) - estimate
    extra = random.gamma(EXTRA, size=(2, _DRAWS, 1))
    spread = []
    like_a_negative = np.nan_to_num(divide(sums.weights[0], sums.weights[0].sum()))
    top = np.arange(width + 1) == width
    # A thinly sampled negative that outranks the positives costs much precision, and most samples have none.
    surplus = max(0, Sums(*(each[0].sum() for each in sums)).heavy - heavy)
    negative = extra[0] * surplus * top * (metric != "roc_auc")
    for more in ((negative, extra[1] * heavy * like_a_negative), (0, extra[1] * heavy * top)):
        scores = ranking.of_many(metric, np.stack([draws[:, 0] + more[0], draws[:, 1] + more[1]], axis=1))
        spread.append(scores[~np.isnan(scores)] - bias)
    return resampling.bounds((spread[0], spread[1]), tail)

"""Intervals for ROC AUC and average precision. tests/stats/test_scores.py shows that they hold."""

import math

import numpy as np

from .._core.entries import POSITIVE, Entries
from .._core.sweep_counts import Histogram, SweepCounts
from .._core.types import Array
from .._scoring import ranking
from .._scoring.outcomes import divide
from . import influence, jackknife, resampling
from .basis import Basis
from .jackknife import Spread, on_the_logit_scale
from .proportions import normal_quantile, wilson
from .weighted import EXTRA, Sums

_DRAWS = 1000
#: A sample without any hard row is given this part of one. One with the second number of them is given none.
_HARD_PART, _ENOUGH_HARD_ROWS = 0.5, 3


def bounds(counts: SweepCounts, metric: str, estimate: float, basis: Basis, tail: float) -> tuple[float, float, str]:
    """For one class, and an estimate that is defined. Last comes the name of the method."""
    histogram = counts.histograms[0]
    if basis == "weights":
        return *_under_weights(counts, metric, estimate, tail), "bootstrap"
    of_rows = _delong if metric == "roc_auc" else _average_precision
    if basis == "rows":
        return *of_rows(histogram, estimate, tail), method_of(metric, basis)
    assert counts.clusters is not None
    entries = counts.clusters.entries
    spread = Spread.of(influence.without_each_cluster(entries, metric))
    low, high = jackknife.bounds(estimate, spread, telling_clusters(entries), (0, 1), tail)
    # Clusters tell no more than their rows would.
    lowest, highest = (low, high) if counts.weighted else of_rows(histogram, estimate, tail)
    return min(low, lowest), max(high, highest), "jackknife"


def telling_clusters(entries: Entries) -> int:
    """Those that have positives, or those that have negatives, whichever are fewer."""
    return min(len(np.unique(entries.clusters[(entries.pred == POSITIVE) == side])) for side in (False, True))


def method_of(metric: str, basis: Basis) -> str:
    if basis == "weights":
        return "bootstrap"
    return "delong" if (metric, basis) == ("roc_auc", "rows") else "jackknife"


def _variance(histogram: Histogram, changes: influence.Changes) -> float:
    return sum(float(rows @ side**2) for rows, side in zip(histogram[1:], changes, strict=True))


def _as_proportion(estimate: float, rows: float, tail: float) -> tuple[float, float]:
    """Where the rows show no variance. No score has more than a proportion of the rarer class has."""
    low, high = wilson(estimate * rows, (1 - estimate) * rows, tail)
    return float(low), float(high)


def _delong(histogram: Histogram, auc: float, tail: float) -> tuple[float, float]:
    fewest = float(min(side.sum() for side in histogram[1:]))
    if fewest < 2:
        return 0.0, 1.0
    if not 0 < auc < 1 or (variance := _variance(histogram, influence.roc_auc(histogram))) == 0:
        return _as_proportion(auc, fewest, tail)
    low, high = on_the_logit_scale(auc, normal_quantile(tail) * math.sqrt(variance))
    shift, more = ranked_by_chance(auc, fewest)
    lowest, highest = on_the_logit_scale(auc + shift, normal_quantile(tail) * math.sqrt(variance + more))
    return (min(low, lowest), high) if auc > 0.5 else (low, max(high, highest))


def ranked_by_chance(auc: float, rows: float) -> tuple[float, float]:
    """What one more row of the rarer class, ranked by chance, adds to an AUC and to its variance.

    A good model's errors come from a few rows, which a small sample often lacks. Its variance then cannot show them.
    """
    return (0.5 - auc) / (rows + 1), ((auc - 0.5) ** 2 + 1 / 12) / (rows + 1) ** 2


def unseen_hard_row(metric: str, score: float, rows: float, hard: float) -> tuple[float, float]:
    """What part of one more hard row adds to a score and to its variance: the less, the more of them a sample shows."""
    # In average precision, a hard positive is all but lost.
    lost = score / (rows + 1)
    shift, variance = ranked_by_chance(score, rows) if metric == "roc_auc" else (-lost, lost**2)
    part = _HARD_PART * max(0.0, 1 - hard / _ENOUGH_HARD_ROWS)
    return part * min(shift, 0), part * variance


def _average_precision(histogram: Histogram, estimate: float, tail: float) -> tuple[float, float]:
    positives, rows = float(histogram.positives.sum()), float(histogram.positives.sum() + histogram.negatives.sum())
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
    return min(low, lowest), high


def _under_weights(counts: SweepCounts, metric: str, estimate: float, tail: float) -> tuple[float, float]:
    """Each bin is drawn as a gamma variable. Each bound allows for part of one more positive, at that end."""
    assert counts.squares is not None
    histogram = counts.histograms[0]
    positives = histogram.thresholds[histogram.positives > 0]
    width = int(influence.coarse_bins(np.array([np.inf]), positives)[0]) + 3

    def binned(each: Histogram) -> Array:
        bins = influence.coarse_bins(each.thresholds, positives) + 1
        return np.array([np.bincount(bins, side, width + 1) for side in each[1:]])

    sums, random = Sums(binned(histogram), binned(counts.squares.histograms[0])), np.random.default_rng(0)
    heavy = Sums(*(each[1].sum() for each in sums)).heavy
    draws, bias = sums.draws(_DRAWS, random), ranking.of_many(metric, sums.weights) - estimate
    extra, spread = random.gamma(EXTRA, size=(_DRAWS, 1)) * heavy, []
    # At the low end it is ranked like a negative, and at the high end above them all.
    for place in (np.nan_to_num(divide(sums.weights[0], sums.weights[0].sum())), np.arange(width + 1) == width):
        scores = ranking.of_many(metric, np.stack([draws[:, 0], draws[:, 1] + extra * place], axis=1))
        spread.append(scores[~np.isnan(scores)] - bias)
    return resampling.bounds((spread[0], spread[1]), tail)

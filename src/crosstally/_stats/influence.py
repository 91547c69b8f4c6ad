"""How ROC AUC and average precision change when one row, or one cluster, is left out."""

from typing import NamedTuple

import numpy as np

from .._core.grouping import distinct_values, numbered_values
from .._core.types import Array, FloatArray
from .._scoring import ranking
from .._scoring.outcomes import divide
from .._scoring.tallies.entries import POSITIVE, Entries
from .._scoring.tallies.sweep_counts import ScoreCounts

#: Scores are cut at no more than this many of the positives' scores.
_EDGES = 512


class Changes(NamedTuple):
    """For each threshold of a histogram: without one of its negatives, and without one of its positives."""

    negatives: FloatArray
    positives: FloatArray


def placements(histogram: ScoreCounts) -> Changes:
    """The share of the other class that a row at each threshold is rightly ordered with."""
    _, negatives, positives = histogram
    return Changes(
        divide(ranking.reaching(positives)[1:] + positives / 2, positives.sum()),
        divide(ranking.below(negatives)[:-1] + negatives / 2, negatives.sum()),
    )


def roc_auc(histogram: ScoreCounts) -> Changes:
    """Scaled so that the sum of their squares over the rows is the variance of DeLong and others (1988)."""
    auc = ranking.roc_auc(histogram)
    rows = [float(side.sum()) for side in histogram[1:]]
    sides = zip(placements(histogram), rows, strict=True)
    return Changes(*(divide(auc - shares, np.sqrt(size * (size - 1))) for shares, size in sides))


def average_precision(histogram: ScoreCounts) -> Changes:
    """A row that is left out changes the precision at its own threshold, and at all below."""
    _, negatives, positives = histogram
    hits = ranking.reaching(positives)[:-1].astype(np.float64)
    alarms = hits + ranking.reaching(negatives)[:-1]
    size = float(positives.sum())
    precision = hits / alarms
    fewer = np.maximum(alarms - 1, 1)
    without_negative = (positives * (hits / fewer - precision)).cumsum() / size
    lowered = (hits - 1) / fewer
    mean = float(positives @ precision) / size
    return Changes(without_negative, divide((positives * (lowered - precision)).cumsum() - lowered + mean, size - 1))


def per_unit_of_weight(histogram: ScoreCounts, metric: str, heavy: float) -> Changes:
    """How a score changes as weight is taken from each threshold, where a negative weighs about `heavy`."""
    _, negatives, positives = histogram
    if metric == "roc_auc":
        auc = ranking.roc_auc(histogram)
        sides = zip(placements(histogram), (negatives, positives), strict=True)
        return Changes(*(divide(auc - shares, side.sum()) for shares, side in sides))
    hits = ranking.reaching(positives)[:-1]
    alarms = hits + ranking.reaching(negatives)[:-1]
    precision = hits / alarms
    size = positives.sum()
    without_negative = (positives * precision / np.maximum(alarms - heavy, hits + (hits == 0))).cumsum() / size
    without_positive = (positives * (precision - 1) / alarms).cumsum() - precision + positives @ precision / size
    return Changes(without_negative, without_positive / size)


def lost_to_a_negative(histogram: ScoreCounts, weight: float) -> float:
    """What average precision loses to one more negative, above all other rows."""
    table = np.array([np.append(histogram.negatives, weight), np.append(histogram.positives, 0)])
    return ranking.average_precision(histogram) - float(ranking.of_many("average_precision", table))


def coarse_bins(scores: Array, positives: Array) -> Array:
    """A bin for the score of each positive, and one for each gap. Both metrics are then as before.

    Past `_EDGES` distinct scores of positives, some share the gaps, which hardly changes how the metrics vary.
    """
    edges = distinct_values(positives)
    edges = edges[:: -(-len(edges) // _EDGES) or 1]
    below = edges.searchsorted(scores)
    return np.asarray(2 * below + (np.append(edges, np.nan)[below] == scores))


def without_each_cluster(entries: Entries, metric: str) -> FloatArray:
    """In the order of their ids."""
    assert entries.scores is not None
    is_positive = entries.pred == POSITIVE
    bins = coarse_bins(entries.scores, entries.scores[is_positive])
    clusters, rows = numbered_values(entries.clusters)
    width = int(bins.max()) + 1
    table = np.bincount((2 * rows + is_positive) * width + bins, entries.amounts, 2 * len(clusters) * width)
    table = table.reshape(len(clusters), 2, width)
    total = table.sum(0)
    without = np.where(table >= total * (1 - 1e-13), 0, total - table)
    return ranking.of_many(metric, without) - ranking.of_many(metric, total)


def hard_rows(histogram: ScoreCounts, metric: str, side: int) -> float:
    """The negatives, or for a `side` of 1 the positives, that lose half of their share of the score or more."""
    histogram = ranking.condensed(histogram)
    if metric == "roc_auc":
        return float(histogram[1 + side][placements(histogram)[side] < 0.5].sum())
    hits = ranking.reaching(histogram.positives)[:-1]
    precision = divide(hits, hits + ranking.reaching(histogram.negatives)[:-1])
    return float(histogram.positives[precision < ranking.average_precision(histogram) / 2].sum())

"""DeLong's interval for ROC AUC."""

import math

import numpy as np

from .._core.sweep_counts import Histogram
from .._scoring import ranking
from .proportions import normal_quantile, wilson


def variance(histogram: Histogram, auc: float) -> float:
    """From the share of the other class that each row outranks, or is outranked by."""
    _, negatives, positives = histogram
    total = 0.0
    for own, other, beaten in (
        (positives, negatives, ranking.below(negatives)[:-1]),
        (negatives, positives, ranking.reaching(positives)[1:]),
    ):
        at, rows = np.flatnonzero(own > 0), float(own.sum())
        shares = (beaten[at] + other[at] / 2) / other.sum()
        total += float((own[at] * (shares - auc) ** 2).sum()) / (rows * (rows - 1))
    return total


def bounds(histogram: Histogram, auc: float, tail: float) -> tuple[float, float]:
    """On the logit scale, which keeps them inside [0, 1] and follows the skew of a high AUC."""
    fewest = float(min(side.sum() for side in histogram[1:]))
    if fewest < 2:
        return 0.0, 1.0
    if not 0 < auc < 1 or (spread := math.sqrt(variance(histogram, auc))) == 0:
        # The rows show no variance. No AUC has more than a proportion of the rarer class has.
        low, high = wilson(auc * fewest, (1 - auc) * fewest, tail)
        return float(low), float(high)
    odds, factor = auc / (1 - auc), math.exp(min(normal_quantile(tail) * spread / (auc * (1 - auc)), 700))
    low, high = odds / (odds + factor), 1 / (1 + 1 / (odds * factor))
    # A good model's errors come from a few rows, which a small sample often lacks. The variance then cannot show them,
    # so the end that is nearer to chance allows for half a row more that is ranked by chance.
    allowance = (auc - 0.5) / fewest / 2
    return low - max(allowance, 0), high - min(allowance, 0)

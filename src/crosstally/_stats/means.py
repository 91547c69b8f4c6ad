"""Intervals for means: of a loss over the rows, and of a score over the slices.

Such values are skewed. A few of them are far worse than the rest, and a small sample often lacks those. So each bound
allows for part of one more value, at the extreme on its side. tests/stats/test_means.py shows that they hold.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.types import Array, FloatArray
from .jackknife import Spread

_EXTREME_PART = 0.75
#: A score that is no proportion, such as F1, is biased by up to about this much over the rows that it rests on.
_BIAS = 0.25


class Mean(NamedTuple):
    estimate: float
    spread: Spread
    #: The effective number of values.
    size: float

    def with_part_of(self, extreme: float) -> "Mean":
        step = (extreme - self.estimate) / (self.size + 1)
        error = math.sqrt(self.spread.error**2 + _EXTREME_PART * step**2)
        return Mean(self.estimate + _EXTREME_PART * step, self.spread._replace(error=error), self.size)

    def bounds(self, extremes: tuple[float, float], tail: float) -> tuple[float, float]:
        if self.size < 2 or math.isnan(self.spread.error):
            return -math.inf, math.inf
        lower, upper = map(self.with_part_of, extremes)
        return lower.estimate - lower.spread.margin(tail), upper.estimate + upper.spread.margin(tail)


def of_values(values: FloatArray, amounts: Array, squares: Array | None = None) -> Mean:
    """Each value has some rows; or some weight, and then the sum of their `squares`."""
    total = float(amounts.sum())
    estimate = float(values @ amounts) / total
    if squares is None:
        return Mean(estimate, Spread.of((estimate - values) / max(total - 1, 1), amounts.astype(float)), total)
    # As so many rows of one weight, which have these two sums.
    heavy = squares / amounts
    changes = (estimate - values) * heavy / np.maximum(total - heavy, total / 2)
    return Mean(estimate, Spread.of(changes, amounts / heavy), total**2 / float(squares.sum()))


def without_each_cluster(sums: Array, amounts: Array) -> FloatArray:
    """How a mean changes without each cluster, from its sum of the values and its amount."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((sums.sum() - sums) / (amounts.sum() - amounts) - sums.sum() / amounts.sum())


def outermost_clusters(estimate: float, changes: FloatArray) -> tuple[float, float]:
    """The least and the greatest of the jackknife's pseudo-values. For a mean, each is the mean of one cluster."""
    values = estimate - (len(changes) - 1) * changes
    return float(values.min()), float(values.max())


class SliceChanges(NamedTuple):
    """For the clusters that a slice has rows of: its score without each. That is NaN where it is left without one."""

    clusters: Array
    scores: FloatArray


def changes_of_mean(scores: FloatArray, each: Sequence[SliceChanges]) -> FloatArray:
    """How the mean of the slices' scores changes without each cluster. An undefined score stays out of it."""
    _, clusters = np.unique(np.concatenate([own.clusters for own in each]), return_inverse=True)
    before = np.repeat(scores, [len(own.clusters) for own in each])
    after = np.concatenate([own.scores for own in each])
    is_defined = ~np.isnan(scores)
    total = scores[is_defined].sum()
    sums = total + np.bincount(clusters, np.nan_to_num(after, posinf=np.inf) - np.nan_to_num(before))
    sizes = is_defined.sum() + np.bincount(clusters, np.isnan(before) * 1.0 - np.isnan(after))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(sums / sizes - total / is_defined.sum())


def of_independent(scores: FloatArray, ends: FloatArray) -> tuple[float, float]:
    """From the interval of each score, after Zou and Donner's (2008) method of variance estimates recovery.

    A score at its limit has no margin on that side, although it varies. So no side has less than half of the widths.
    """
    halves = float(np.linalg.norm(np.diff(ends) / 2))
    below, above = (max(float(np.linalg.norm(end - scores)), halves) / len(scores) for end in ends.T)
    return float(scores.mean()) - below, float(scores.mean()) + above


def bias_of(rows: FloatArray) -> float:
    """That of a mean of scores which rest on so many rows. Unlike its error, it does not shrink with more slices."""
    return float(np.mean(_BIAS / np.maximum(rows, 1)))

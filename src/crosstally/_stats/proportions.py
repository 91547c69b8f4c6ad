"""Intervals and tests for binomial counts. `tail` is the probability left out on each side."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from .._core.types import Array
from . import beta

#: Classes with fewer rows than this say too little of their own variance.
_POOLED_BELOW = 20

#: Up to this many rows a tail is summed, so that a p-value such as 1/32 is exact.
_SUMMED_ROWS = 50


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def wilson(hits: Any, misses: Any, tail: float) -> tuple[Any, Any]:
    z = normal_quantile(tail)
    n = hits + misses
    centre = hits + z * z / 2 + z * np.sqrt(hits * (misses / n) + z * z / 4)
    # The product of the bounds is known, which gives the lower one without cancellation.
    return hits * (hits / n) / centre, np.where(misses > 0, centre / (n + z * z), 1.0)


def exact(hits: Any, misses: Any, tail: float) -> tuple[Any, Any]:
    """Clopper and Pearson's."""
    low = beta.quantile(np.maximum(hits, 1), misses + 1, tail)
    high = 1 / beta.quantile(np.maximum(misses, 1), hits + 1, tail)
    return np.where(hits > 0, low / (1 + low), 0), np.where(misses > 0, high / (1 + high), 1)


def at_least(hits: float, misses: float, rate: float) -> float:
    """The binomial probability of this many hits or more."""
    if not hits:
        return 1.0
    rows = round(hits + misses)
    if rows > _SUMMED_ROWS:
        return float(beta.cdf(hits, misses + 1, beta.odds_of(rate)))
    terms = (math.comb(rows, more) * rate**more * (1 - rate) ** (rows - more) for more in range(round(hits), rows + 1))
    return min(1.0, math.fsum(terms))


def mcnemar(only_a: float, only_b: float) -> float:
    """The exact two-sided p-value, from the rows that only one model got right."""
    return min(1.0, 2 * at_least(max(only_a, only_b), min(only_a, only_b), 0.5))


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false finding stays at the level. A NaN is no test."""
    given = np.array(p_values, float)
    order = given.argsort()[: np.count_nonzero(~np.isnan(given))]
    given[order] = np.maximum.accumulate(given[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, given))


def benjamini_hochberg(p_values: Array) -> Array:
    """Adjusted so that the expected share of false findings stays at the level. A NaN is no test."""
    adjusted = p_values.copy()
    order = p_values.argsort()[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def rows_for_mcnemar(split: float, difference: float, tail: float, power: float) -> float:
    """Connor's (1987) formula with the continuity correction. `split` is the share that one model alone gets."""
    spread = normal_quantile(tail) * math.sqrt(split) + normal_quantile(1 - power) * math.sqrt(split - difference**2)
    rows = (spread / difference) ** 2
    return rows / 4 * (1 + math.sqrt(1 + 4 / (rows * difference))) ** 2


def paired_difference(only_a: float, only_b: float, total: float, tail: float) -> tuple[float, float]:
    """Bonett and Price's interval for the difference b - a of two proportions of the same rows."""
    a = (only_a + 1) / (total + 2)
    b = (only_b + 1) / (total + 2)
    margin = normal_quantile(tail) * math.sqrt((a + b - (b - a) ** 2) / (total + 2))
    return b - a - margin, b - a + margin


def log_ratio(a: float, b: float, c: float, d: float, odds: bool, tail: float) -> tuple[float, float]:
    """For a / (a + b) over c / (c + d), or for their odds. A table with a zero gets a half in every cell."""
    if 0 in (a, b, c, d):
        a = a + 0.5
        b = b + 0.5
        c = c + 0.5
        d = d + 0.5
    if odds:
        ratio = a * d / (b * c)
        variance = 1 / a + 1 / b + 1 / c + 1 / d
    else:
        ratio = a * (c + d) / (c * (a + b))
        variance = b / (a * (a + b)) + d / (c * (c + d))
    factor = math.exp(normal_quantile(tail) * math.sqrt(variance))
    return ratio / factor, ratio * factor


def mean_margins(hits: Array, misses: Array, tail: float) -> tuple[Array, Array]:
    """How far the score interval for the mean of independent proportions reaches below it, and above it.

    Each mean is along the last axis, over the classes that have rows. Small classes of one size have equal weights,
    so they are pooled without changing the mean.
    """
    shape = hits.shape[:-1]
    width = hits.shape[-1]
    means = math.prod(shape)
    present = np.flatnonzero(hits + misses)
    hits = hits.ravel()[present]
    misses = misses.ravel()[present]
    mean, position = divmod(present, width)
    pool = np.where(hits + misses < _POOLED_BELOW, hits + misses, _POOLED_BELOW + position).astype(np.int64)
    pools, strata = np.unique(mean * (_POOLED_BELOW + width) + pool, return_inverse=True)
    owner = pools // (_POOLED_BELOW + width)
    weights = np.bincount(strata) / np.bincount(mean)[owner]
    hits = np.bincount(strata, hits)
    misses = np.bincount(strata, misses)
    z = normal_quantile(tail)
    below, above = (_reach(*sides, weights, owner, means, z) for sides in ((hits, misses), (misses, hits)))
    return below.reshape(shape), above.reshape(shape)


def _reach(hits: Array, misses: Array, weights: Array, owner: Array, means: int, z: float) -> Array:
    """Follow the likeliest proportions that have a lower mean, until Pearson's statistic is z squared.

    `owner` says which of the means each proportion belongs to. The search halves a range of logarithms.
    """
    n = hits + misses
    middle = np.full(means, 20.0)
    step = 30.0
    for _ in range(45):
        pull = weights * np.exp(middle)[owner]
        fall = hits / n - 2 * hits / (pull + n + np.sqrt((pull - n) ** 2 + 4 * pull * misses))
        middle += np.copysign(step, z * z - np.bincount(owner, pull * fall, means))
        step /= 2
    return np.bincount(owner, weights * fall, means)


def geometric_mean(hits: Array, misses: Array, tail: float) -> tuple[float, float]:
    """Wilson's intervals, combined on the log scale. A class with no hit enters the upper bound at its own."""
    found = hits > 0
    low, high = wilson(hits, misses, tail)
    logs = np.log(np.where(found, hits / (hits + misses), high))
    above = math.exp(logs.mean() + math.hypot(*(np.log(high) - logs)) / len(logs))
    # The log of a small class's recall is biased low, which adding a half undoes. Over many classes that decides.
    found_more = hits + 0.5
    rows = hits + misses + 0.5
    unbiased = np.log(found_more / rows).mean() + normal_quantile(tail) * math.sqrt(
        (1 / found_more - 1 / rows).sum()
    ) / len(logs)
    if len(logs) > 2:
        above = max(above, math.exp(unbiased))
    return math.exp(logs.mean() - math.hypot(*(np.log(low) - logs)) / len(logs)) if found.all() else 0, above

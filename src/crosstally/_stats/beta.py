"""The beta distribution, from which the binomial tail and Student's t follow.

Nearly every report needs one of these, and importing SciPy takes as long as counting 10^8 rows.

A share x is given by its odds, x / (1 - x), which lose no digits near 1. On the scale of log odds the density is smooth
and log-concave for all shapes, so one rule integrates every tail, and Newton's method finds every quantile.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from .._core.types import FloatArray

#: The double exponential rule of Takahasi and Mori (1974), for a function that decays from 0 to infinity.
_STEP = 1 / 13
_GRID = np.arange(-3.5, 4.6, _STEP)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_GRID))
#: So many integrals at a time stay in the cache.
_AT_ONCE = 256
#: Odds within these can be multiplied by any shape.
_LIMITS = (1e-280, 1e280)
_MOST_STEPS = 100
#: Newton's method has converged when its step is below this many standard deviations. The next would be its square.
_CONVERGED = 1e-7


def cdf(a: Any, b: Any, odds: Any) -> FloatArray:
    """The chance that a beta variable has these odds or lower ones. `b` is at least 1/2, and a shape of 0 gives NaN."""
    a, b, odds = (np.asarray(each, np.float64) for each in np.broadcast_arrays(a, b, odds))
    with np.errstate(all="ignore"):
        # A small first shape has a tail too long for the rule, so it is raised by one, as in DLMF 8.17.20.
        is_small = a < 0.5
        finite = odds.clip(*_LIMITS)
        chance = np.exp(_log_cdf(a + is_small, b, finite))
        if is_small.any():
            chance = chance + is_small * np.exp(_log_density(a, b, finite)) / a
    chance = np.where(odds == 0, 0, np.where(odds == np.inf, 1, np.minimum(chance, 1)))
    return np.where((a > 0) & (b > 0), chance, np.nan)


def quantile(a: Any, b: Any, chance: float) -> FloatArray:
    """The odds at which `cdf` is this chance. `b` is at least 1/2, and a shape of 0 gives NaN."""
    a, b = (np.asarray(each, np.float64) for each in np.broadcast_arrays(a, b))
    with np.errstate(all="ignore"):
        deviation = np.sqrt(1 / a + 1 / b)
        odds = a / b * np.exp(NormalDist().inv_cdf(chance) * deviation)
        for _ in range(_MOST_STEPS):
            log_cdf = _log_cdf(a, b, odds)
            step = (math.log(chance) - log_cdf) * np.exp(log_cdf - _log_density(a, b, odds))
            odds = (odds * np.exp(step.clip(-8 * deviation, 8 * deviation))).clip(*_LIMITS)
            if not (np.abs(step) > _CONVERGED * deviation).any():
                break
    return np.asarray(odds)


def odds_of(share: Any) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.asarray(np.divide(share, 1 - share))


def _log_cdf(a: FloatArray, b: FloatArray, odds: FloatArray) -> FloatArray:
    """Of the two tails, the one that does not hold the mode is integrated."""
    is_lower = odds * b <= a
    area = _tail_area(np.where(is_lower, a, b), np.where(is_lower, b, a), np.where(is_lower, odds, 1 / odds))
    log_tail = _log_density(a, b, odds) + np.log(area)
    return np.where(is_lower, log_tail, np.log1p(-np.exp(log_tail)))


def _tail_area(a: FloatArray, b: FloatArray, odds: FloatArray) -> FloatArray:
    """The area to the left of odds that lie left of the mode, over the density there."""
    share = odds / (1 + odds)
    rest = 1 / (1 + odds)
    # The density falls by about a factor of e over this width, through its slope or its curvature.
    width = 1 / (a * rest - b * share + np.sqrt((a + b) * share * rest))

    # The log density is written in the smaller of the two shares, so that no large terms cancel.
    is_smaller = share <= rest
    terms = [np.where(is_smaller, *pair) for pair in ((-width, width), (a, b), (share, rest))]
    table = np.stack([*terms, a + b]).reshape(4, -1, 1)
    areas = np.empty(width.size)
    for start in range(0, width.size, _AT_ONCE):
        stride, shape, smaller, both = table[:, start : start + _AT_ONCE]
        moves = stride * _NODES
        densities = np.exp(shape * moves - both * np.log1p(smaller * np.expm1(moves)))
        areas[start : start + _AT_ONCE] = (densities * _WEIGHTS).sum(axis=1)
    return np.asarray(width * areas.reshape(width.shape))


def _log_density(a: FloatArray, b: FloatArray, odds: FloatArray) -> FloatArray:
    """On the scale of log odds, by the saddle-point expansion of Loader (2000)."""
    both = a + b
    # What the first shape has more than expected, the second has less.
    excess = (a - b * odds) / (1 + odds)
    deviance = _deviance(a, both * (odds / (1 + odds)), excess) + _deviance(b, both / (1 + odds), -excess)
    errors = _stirling_error(np.stack([both, a, b]))
    return np.asarray(errors[0] - errors[1] - errors[2] - deviance + np.log(a / both * b / (2 * math.pi)) / 2)


def _deviance(found: FloatArray, expected: FloatArray, excess: FloatArray) -> FloatArray:
    return found * np.where(2 * found > expected, np.log1p(excess / expected), np.log(found / expected)) - excess


def _stirling_error(n: FloatArray) -> FloatArray:
    """The log of n! less that of Stirling's formula."""
    errors = (1 / 12 - (1 / 360 - (1 / 1260 - (1 / 1680 - 1 / (1188 * n**2)) / n**2) / n**2) / n**2) / n
    is_small = (n > 0) & (n < 15)
    small = n[is_small]
    factorials = np.fromiter(map(math.lgamma, (small + 1).tolist()), np.float64)
    errors[is_small] = factorials - (small + 0.5) * np.log(small) + small - math.log(2 * math.pi) / 2
    return errors

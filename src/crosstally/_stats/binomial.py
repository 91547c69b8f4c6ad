"""The tail of the binomial distribution. Every report needs one, and importing SciPy takes longer than most counts."""

import math

import numpy as np

#: The terms are summed over this many standard deviations, if one of those is at most the second.
_REACH = 10
_WIDEST = 2**16


def at_least(hits: float, misses: float, rate: float) -> float:
    """The probability of this many hits or more."""
    if not hits or rate in (0, 1):
        return 1.0 if not hits else rate
    if (hits + misses) * rate * (1 - rate) > _WIDEST**2:
        from scipy.special import betainc

        return float(betainc(hits, misses + 1, rate))
    if hits > (hits + misses) * rate:
        return _far_tail(hits, misses, rate, 1 - rate)
    return 1 - _far_tail(misses + 1, hits - 1, 1 - rate, rate)


def _far_tail(hits: float, misses: float, rate: float, rest: float) -> float:
    """From beyond the mean, where each term is smaller than the last."""
    steps = np.arange(min(misses, _REACH * math.sqrt((hits + misses) * rate * rest) + 40))
    ratios = (misses - steps) / (hits + 1 + steps) * (rate / rest)
    return _exactly(hits, misses, rate, rest) * float(1 + ratios.cumprod().sum())


def _exactly(hits: float, misses: float, rate: float, rest: float) -> float:
    """By the saddle-point expansion of Loader (2000), in which no large terms cancel."""
    rows = hits + misses
    if rows <= 50:
        return float(math.comb(round(rows), round(hits)) * rate**hits * rest**misses)
    if not misses:
        return math.exp(hits * (math.log1p(-rest) if rest < 0.5 else math.log(rate)))
    deviance = sum(_deviance(found, rows * share) for found, share in ((hits, rate), (misses, rest)))
    correction = _stirling_error(rows) - _stirling_error(hits) - _stirling_error(misses)
    return math.exp(correction - deviance) * math.sqrt(rows / (2 * math.pi * hits * misses))


def _deviance(found: float, expected: float) -> float:
    excess = found - expected
    return found * (math.log1p(excess / expected) if 2 * found > expected else math.log(found / expected)) - excess


def _stirling_error(n: float) -> float:
    """The log of n! less that of Stirling's formula."""
    if n < 30:
        return math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2
    return (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * n**2)) / n**2) / n**2) / n

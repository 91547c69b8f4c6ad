"""Which slices are worse than the rest, and how far the best and the worst are apart."""

import math

import numpy as np

from .._core.types import Array, FloatArray
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .basis import Basis
from .intervals import weighted_test
from .jackknife import EachCluster, one_sided

#: The gap's bounds are looked for among this many slices at each end.
_CANDIDATES = 500


def error_rates(pooled: Metrics) -> FloatArray:
    """Of each true class."""
    return np.nan_to_num(divide(pooled._outcomes.fn, pooled._outcomes.actual))


def excess_of_rows(many: Metrics, rates: FloatArray) -> FloatArray:
    """For each slice, the chance of this many errors or more, at the rate that its mix of classes explains."""
    from scipy.special import betainc

    t = many._outcomes
    errors, expected = t.fn.sum(-1), divide(t.actual @ rates, t.total).clip(0, 1)
    found = betainc(np.maximum(errors, 1), t.total - errors + 1, expected)
    return np.where(t.total > 0, np.where(errors > 0, found, 1), np.nan)


def excess(cm: Metrics, rates: FloatArray, basis: Basis) -> float:
    """`excess_of_rows` for one slice, on any basis."""
    t = cm._outcomes
    if basis == "rows" or not t.total:
        return float(excess_of_rows(cm, rates))
    expected = float(t.actual @ rates / t.total)
    if basis == "weights":
        return weighted_test(cm, Metric("error_rate", {}), expected)
    each = [matrices._outcomes for matrices in EachCluster(cm).matrices()]
    more = np.concatenate([own.fn.sum(-1) - own.actual @ rates for own in each])
    rows = np.concatenate([own.total for own in each])
    found = more.sum() / rows.sum()
    p_value = one_sided(found, (more.sum() - more) / (rows.sum() - rows) - found)
    return p_value if cm._counts.weighted else max(p_value, float(excess_of_rows(cm, rates)))


def corrected_level(level: float, slices: int) -> float:
    """Any pair of slices may look furthest apart by luck."""
    return 1 - (1 - level) / math.comb(slices, 2)


def gap_bounds(scores: Array, usual: Array, corrected: Array) -> tuple[float, float]:
    """From each slice's bounds at the level, and at the corrected one. Zou and Donner (2008) combine two of those.

    The upper bound needs no correction, since it holds whenever that of the pair that is truly furthest apart does.
    """

    def differences(firsts: Array, seconds: Array, sign: int) -> float:
        tops, bottoms = np.argsort(-firsts)[:_CANDIDATES, None], np.argsort(seconds)[None, :_CANDIDATES]
        margins = np.hypot(firsts[tops] - scores[tops], seconds[bottoms] - scores[bottoms])
        return float(np.where(tops == bottoms, -np.inf, scores[tops] - scores[bottoms] + sign * margins).max())

    with np.errstate(invalid="ignore"):
        low, high = differences(corrected[:, 0], corrected[:, 1], -1), differences(usual[:, 1], usual[:, 0], 1)
    return low if low > 0 else 0.0, math.inf if math.isnan(high) else high

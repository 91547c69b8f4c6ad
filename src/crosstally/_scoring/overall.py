"""Metrics of the whole matrix."""

from typing import Any

import numpy as np

from .._core.types import Array, FloatArray
from .outcomes import Outcomes, divide, others
from .per_class import recall, weighted_mean

#: Up to this total, a product of two counts fits in int64.
_SAFE_TOTAL = 2**31


def accuracy(t: Outcomes) -> FloatArray:
    return divide(t.tp.sum(-1), t.total)


def top_k_accuracy(t: Outcomes, near_misses: Array, k: int) -> FloatArray:
    return divide(t.tp.sum(-1) + near_misses[..., : k - 1].sum(-1), t.total).clip(max=1)


def error_rate(t: Outcomes) -> FloatArray:
    return divide(t.fn.sum(-1), t.total)


def majority_baseline(t: Outcomes) -> FloatArray:
    return divide(t.actual.max(-1, initial=0), t.total)


def chance_baseline(t: Outcomes) -> FloatArray:
    in_truth = t.actual > 0
    return divide(in_truth.any(-1), in_truth.sum(-1))


def balanced_accuracy(t: Outcomes, adjusted: bool = False) -> FloatArray:
    score = weighted_mean(recall(t), t.actual > 0)
    if not adjusted:
        return score
    return divide(score - chance_baseline(t), 1 - chance_baseline(t))


def g_mean(t: Outcomes) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.exp(weighted_mean(np.log(recall(t)), t.actual > 0))


def _for_products(counts: Array, total: Array, safe: int = _SAFE_TOTAL) -> Array:
    """Counts in a form whose products do not overflow: Python integers, or floats scaled by a power of two."""
    if counts.dtype.kind == "f":
        return np.ldexp(counts, -np.frexp(total)[1][..., None])
    if total.max(initial=0) <= safe:
        return counts
    return counts.astype(object)


def _scaled(t: Outcomes, safe: int = _SAFE_TOTAL) -> Outcomes:
    total = t.total
    return Outcomes(*(_for_products(counts, total, safe) for counts in t))


def _covariance(t: Outcomes) -> Any:
    """total * correct - sum(actual * predicted), without the two huge terms."""
    return (t.tp * t.tn - t.fp * t.fn).sum(-1)


def mcc(outcomes: Outcomes) -> FloatArray:
    t = _scaled(outcomes)
    columns = np.concatenate([t.predicted, t.unanswered.sum(-1, keepdims=True)], -1)
    truth, predictions = (np.asarray((side * others(side)).sum(-1), np.float64) for side in (t.actual, columns))
    spread = np.sqrt(truth * predictions)
    constant_side = (spread == 0) & (outcomes.total > 0)
    return np.where(constant_side, 0.0, divide(_covariance(t), spread).clip(-1, 1))


def kappa(outcomes: Outcomes) -> FloatArray:
    t = _scaled(outcomes)
    not_predicted = others(t.predicted) + t.unanswered.sum(-1, keepdims=True)
    return divide(_covariance(t), (t.actual * not_predicted).sum(-1))


def by_distance(cells: Array) -> Array:
    """The errors, by how many classes lie from the truth to the prediction."""
    errors = np.zeros(cells.shape[:-1], cells.dtype)
    for distance in range(1, cells.shape[-1]):
        errors[..., distance] = cells.trace(distance, -2, -1) + cells.trace(-distance, -2, -1)
    return errors


def weighted_kappa(outcomes: Outcomes, errors: Array, power: int) -> FloatArray:
    """Kappa in which an error costs its distance to the power 1 or 2. No answer costs the largest distance."""
    k = errors.shape[-1]
    t = _scaled(outcomes, safe=0)
    costs = np.arange(k).astype(t.tp.dtype) ** power
    total = t.actual.sum(-1)
    no_answer = t.unanswered.sum(-1) * max(k - 1, 1) ** power
    observed = (_for_products(errors, outcomes.total, safe=0) * costs).sum(-1) + no_answer
    expected = _cost_upwards(t.actual, t.predicted, power) + _cost_upwards(t.predicted, t.actual, power)
    expected = expected + total * no_answer
    return divide(expected - total * observed, expected)


def _cost_upwards(low: Array, high: Array, power: int) -> Any:
    """The sum of ``low[i] * high[j] * (j - i) ** power`` over i < j, in O(K)."""
    linear = low[..., :-1].cumsum(-1).cumsum(-1)
    return (high[..., 1:] * (linear if power == 1 else 2 * linear.cumsum(-1) - linear)).sum(-1)

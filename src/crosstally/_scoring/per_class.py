"""Metrics that have a value for each class, and their averages."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._core.types import Array, Average, FloatArray
from .outcomes import Outcomes, divide

Formula: TypeAlias = Callable[[Outcomes], FloatArray]


def precision(t: Outcomes) -> FloatArray:
    return divide(t.tp, t.predicted)


def recall(t: Outcomes) -> FloatArray:
    return divide(t.tp, t.actual)


def specificity(t: Outcomes) -> FloatArray:
    return divide(t.tn, t.tn + t.fp)


def npv(t: Outcomes) -> FloatArray:
    return divide(t.tn, t.tn + t.fn)


def selection_rate(t: Outcomes) -> FloatArray:
    return divide(t.predicted, t.predicted + t.fn + t.tn)


def lift(t: Outcomes) -> FloatArray:
    return divide(recall(t), selection_rate(t))


def false_positive_rate(t: Outcomes) -> FloatArray:
    return divide(t.fp, t.tn + t.fp)


def false_negative_rate(t: Outcomes) -> FloatArray:
    return divide(t.fn, t.actual)


def fbeta(t: Outcomes, beta: float) -> FloatArray:
    weight = beta * beta
    if weight == np.inf:
        return recall(t)
    return divide((1 + weight) * t.tp, (1 + weight) * t.tp + weight * t.fn + t.fp)


def f1(t: Outcomes) -> FloatArray:
    return fbeta(t, 1.0)


def iou(t: Outcomes) -> FloatArray:
    return divide(t.tp, t.actual + t.fp)


def youden_j(t: Outcomes) -> FloatArray:
    return recall(t) - false_positive_rate(t)


def positive_likelihood_ratio(t: Outcomes) -> FloatArray:
    return divide(recall(t), false_positive_rate(t))


def negative_likelihood_ratio(t: Outcomes) -> FloatArray:
    return divide(false_negative_rate(t), specificity(t))


def diagnostic_odds_ratio(t: Outcomes) -> FloatArray:
    return divide(positive_likelihood_ratio(t), negative_likelihood_ratio(t))


def weighted_mean(values: FloatArray, weights: Array) -> FloatArray:
    """A value that has no weight stays out, even if it is NaN or infinite."""
    return divide((np.where(weights > 0, values, 0) * weights).sum(-1), weights.sum(-1))


def average(formula: Formula, t: Outcomes, how: Average, included: Array, zero_division: float | None) -> FloatArray:
    """Average over the `included` classes.

    An undefined value enters as `zero_division`, stays out if that is NaN, and makes the result NaN if it is None.
    """
    if how == "micro":
        # As floats, because true negatives add up to K times the total.
        t = Outcomes(*((counts * included).sum(-1, np.float64, keepdims=True) for counts in t))
        included = included.any(-1, keepdims=True)  # type: ignore[assignment]
    values = formula(t)
    weights = included
    if how == "weighted":
        weights = included * t.actual
    if zero_division is not None:
        values = np.where(np.isnan(values), zero_division, values)
        weights = weights * ~np.isnan(values)
    return weighted_mean(values, weights)

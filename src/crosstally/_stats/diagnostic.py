"""A 2 x 2 table as a diagnostic test, and its predictive values."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.errors import InputError, Words
from .._core.labels import show_some
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .intervals import Interval, intervals

RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio")


def two_by_two(cm: Metrics, positive: Any) -> tuple[Metrics, Any]:
    """The table with each unanswered row as the wrong answer, and the positive class."""
    t = cm._outcomes
    if len(cm.labels) != 2:
        raise InputError(
            f"A diagnostic test has two classes, not {len(cm.labels)} ({show_some(cm.labels)}).",
            Words("count with both in {labels}"),
            "use ConfusionMatrix.from_binary",
        )
    if positive is None and set(cm.labels) != {0, 1}:
        raise InputError(Words("Pass {positive} to say which of {} is the condition.", show_some(cm.labels)))
    table = cm._counts.blank(cm._counts.classes, False, t.tp.dtype, None)
    table.body[...] = [[t.tp[0], t.fn[0]], [t.fn[1], t.tp[1]]]
    return Metrics(table), cm.labels[cm._position(1 if positive is None else positive)]


def predictive_values(cm: Metrics, positive: Any, prevalence: Any, level: float) -> tuple[Interval, Interval]:
    """By Bayes' rule, from the likelihood ratios and their bounds."""
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(f"prevalence is {prevalence!r}, but must be between 0 and 1, such as 0.01 for 1%.")
    odds = float(prevalence) / (1 - float(prevalence))
    plus, minus = (np.array(i[:3]) for i in intervals(cm, [Metric(m, {"label": positive}) for m in RATIOS[:2]], level))
    ppv, npv = divide(1, 1 + divide(1, odds * plus)).tolist(), divide(1, 1 + odds * minus).tolist()
    return Interval(ppv[0], ppv[1], ppv[2], "log", level), Interval(npv[0], npv[2], npv[1], "log", level)

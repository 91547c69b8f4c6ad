"""A 2 x 2 table as a diagnostic test, and its predictive values."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.errors import InputError, Words
from .._core.labels import show_some
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.entries import NO_ANSWER, Entries, moved
from .basis import Basis
from .intervals import Interval, intervals

RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio")


def two_by_two(cm: Metrics, positive: Any) -> tuple[Metrics, Any]:
    """The table with each unanswered row as the wrong answer, and the positive class."""
    if len(cm.labels) != 2:
        raise InputError(
            f"A diagnostic test has two classes, not {len(cm.labels)} ({show_some(cm.labels)}).",
            Words("count with both in {labels}"),
            "use ConfusionMatrix.from_binary",
        )
    if positive is None and set(cm.labels) != {0, 1}:
        raise InputError(Words("Pass {positive} to say which of {} is the condition.", show_some(cm.labels)))
    return Metrics(_answered(cm._counts)), cm.labels[cm._position(1 if positive is None else positive)]


def _answered(counts: Counts) -> Counts:
    def with_wrong_answers(entries: Entries) -> Entries:
        positions = counts.classes.positions(entries.classes)
        truth = moved(entries.truth, positions)
        pred = moved(entries.pred, positions)
        pred = np.where(pred == NO_ANSWER, 1 - truth, pred)
        return entries._replace(truth=truth, pred=pred, classes=counts.classes.labels)

    t = Metrics(counts)._outcomes
    table = counts.blank(counts.classes, False, t.tp.dtype, None)
    table.body[...] = [[t.tp[0], t.fn[0]], [t.fn[1], t.tp[1]]]
    table.squares = counts.squares and _answered(counts.squares)
    table.clusters = counts.clusters and counts.clusters.changed(with_wrong_answers)
    return table


def predictive_values(
    cm: Metrics, positive: Any, prevalence: Any, basis: Basis, level: float
) -> tuple[Interval, Interval]:
    """By Bayes' rule, from the likelihood ratios and their bounds."""
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(f"prevalence is {prevalence!r}, but must be between 0 and 1, such as 0.01 for 1%.")
    odds = float(prevalence) / (1 - float(prevalence))
    ratios = intervals(cm, [Metric(name, {"label": positive}) for name in RATIOS[:2]], basis, level)
    plus, minus = (np.array(each[:3]) for each in ratios)
    method = ratios[0].method
    ppv = divide(1, 1 + divide(1, odds * plus)).tolist()
    npv = divide(1, 1 + odds * minus).tolist()
    return Interval(ppv[0], ppv[1], ppv[2], method, level), Interval(npv[0], npv[2], npv[1], method, level)

"""Does accuracy beat a guess?"""

import math
from numbers import Real
from typing import NamedTuple

from .._core.checks import check_choice, not_addable
from .._core.errors import InputError
from .._scoring.names import Metric
from .._scoring.outcomes import Outcomes, others
from .._scoring.overall_metrics import ManyMetrics, Metrics
from .basis import CLUSTERED, Basis
from .intervals import weighted_share
from .jackknife import EachCluster, basis_of_rows, one_sided
from .proportions import at_least
from .weighted import Share, Sums


@not_addable
class BaselineTest(NamedTuple):
    """`p_value` is one-sided: how often a model that is no better than the baseline would lead it this far."""

    accuracy: float
    baseline: float
    p_value: float


def baseline_test(cm: Metrics, against: str | float, basis: Basis) -> BaselineTest:
    accuracy = Metric("accuracy", {})
    if isinstance(against, Real) and not isinstance(against, bool):
        if not 0 <= (baseline := float(against)) <= 1:
            raise InputError(f"against is {against!r}, but a known accuracy must be from 0 to 1.")
        metrics = [accuracy]
    else:
        check_choice("against", against, ("majority", "chance"))
        metrics = [accuracy, Metric(f"{against}_baseline", {})]
        baseline = metrics[1](cm)
    if not cm._outcomes.total:
        return BaselineTest(accuracy(cm), baseline, math.nan)
    rows = cm
    of_clusters = 0.0
    if basis in CLUSTERED:
        each = EachCluster(cm)
        own, *guess = each.changes(metrics)
        of_clusters = one_sided(accuracy(cm) - baseline, own - sum(guess))
        # Clusters tell no more than their rows would.
        rows = each.as_rows(basis)
        basis = basis_of_rows(rows)
    if against == "majority":
        of_rows = _against_the_guess(rows, basis)
    else:
        of_rows = _against_a_rate(rows, baseline, basis)
    return BaselineTest(accuracy(cm), baseline, max(of_rows, of_clusters))


def _against_a_rate(cm: Metrics, rate: float, basis: Basis) -> float:
    """The exact binomial test."""
    if basis == "weights" and (share := weighted_share(cm, Metric("accuracy", {}))):
        return share.p_value(rate)
    return at_least(float(cm._outcomes.tp.sum()), float(cm._outcomes.fn.sum()), rate)


def _against_the_guess(cm: Metrics, basis: Basis) -> float:
    """McNemar's exact test, against always predicting the largest class on the same rows."""
    largest = int(cm._outcomes.actual.argmax())

    def alone(outcomes: Outcomes) -> tuple[float, float]:
        """The rows that only the model got right, and those that only the guess did."""
        return float(others(outcomes.tp)[largest]), float(outcomes.fn[largest])

    if basis != "weights" or cm._counts.squares is None:
        return at_least(*alone(cm._outcomes), 0.5)
    squared = ManyMetrics(cm._counts.squares)._outcomes
    won, lost = map(Sums, alone(cm._outcomes), alone(squared))
    heavy = Sums(cm._outcomes.actual[largest], squared.actual[largest]).heavy
    return Share(won, lost, won.heavy, max(lost.heavy, heavy)).p_value(0.5)

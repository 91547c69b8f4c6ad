"""Does accuracy beat a guess?"""

import math
from typing import NamedTuple

from .._core.checks import check_choice, not_addable
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .basis import Basis
from .binomial import at_least
from .intervals import weighted_test
from .jackknife import EachCluster, one_sided


@not_addable
class BaselineTest(NamedTuple):
    """`p_value` is one-sided: how often a guess with the baseline's accuracy would score this high."""

    accuracy: float
    baseline: float
    p_value: float


def baseline_test(cm: Metrics, against: str, basis: Basis) -> BaselineTest:
    check_choice("against", against, ("majority", "chance"))
    metrics = [Metric("accuracy", {}), Metric(f"{against}_baseline", {})]
    t, (accuracy, baseline) = cm._outcomes, (metric(cm) for metric in metrics)
    p_value = 0.0 if t.total else math.nan
    if basis == "weights" and t.total:
        p_value = weighted_test(cm, metrics[0], baseline)
    elif t.total and (basis == "rows" or not cm._counts.weighted):
        p_value = at_least(float(t.tp.sum()), float(t.fn.sum()), baseline)
    if basis == "clusters":
        own, guess = EachCluster(cm).changes(metrics)
        p_value = max(p_value, one_sided(accuracy - baseline, own - guess))
    return BaselineTest(accuracy, baseline, p_value)

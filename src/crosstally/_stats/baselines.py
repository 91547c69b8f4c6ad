"""Does accuracy beat a guess?"""

import math
from typing import NamedTuple

from .._core.checks import check_choice, not_addable
from .._scoring.overall_metrics import Metrics
from .binomial import at_least


@not_addable
class BaselineTest(NamedTuple):
    """`p_value` is one-sided: how often a guess with the baseline's accuracy would score this high."""

    accuracy: float
    baseline: float
    p_value: float


def baseline_test(cm: Metrics, against: str) -> BaselineTest:
    check_choice("against", against, ("majority", "chance"))
    t, baseline = cm._outcomes, cm.majority_baseline() if against == "majority" else cm.chance_baseline()
    p_value = at_least(float(t.tp.sum()), float(t.fn.sum()), baseline) if t.total else math.nan
    return BaselineTest(cm.accuracy(), baseline, p_value)

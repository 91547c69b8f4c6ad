"""A metric that the caller has written, as a function of a `ConfusionMatrix`."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

from .._core.errors import InputError, show
from .._scoring.facts import Facts
from .._scoring.names import Metric
from .._scoring.tallies.counts import Counts


class OwnMetric(NamedTuple):
    """A `names.Function`."""

    function: Callable[[Any], Any]
    as_matrix: Callable[[Counts], Any]
    facts: Facts

    def of(self, counts: Counts) -> float:
        try:
            value = self.function(self.as_matrix(counts))
        except ZeroDivisionError:
            # A resample may lack a class.
            return math.nan
        if getattr(value, "shape", None) == ():
            value = value.item()
        if not isinstance(value, Real):
            raise InputError(f"The metric {show(self.facts.title)} gave {show(value)}, but must give one number.")
        return float(value)


def own_metric(
    function: Callable[[Any], Any], as_matrix: Callable[[Counts], Any], name: str, **arguments: Any
) -> Metric:
    """It takes no arguments but ``greater_is_better``."""
    is_greater_better = arguments.pop("greater_is_better", True)
    for option in arguments:
        raise InputError(f"There is no option {option!r} for a metric that is a function.", "pass it within that")
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        problem = f"The function {show(name)} cannot be called with one matrix, as a metric must."
        raise InputError(problem, "write it as lambda cm: cm.mcc()", "pass a metric's name") from None
    facts = Facts(name, limits=(-math.inf, math.inf), direction=1 if is_greater_better else -1)
    return Metric("function", {}, OwnMetric(function, as_matrix, facts))


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else "metric"

"""The four outcomes of each class against the rest, which is all that most metrics read."""

from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, FloatArray


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def divide(numerator: Any, denominator: Any) -> FloatArray:
    """Division in which 0/0 is NaN and x/0 is infinite, with no warning."""
    return np.asarray(np.asarray(numerator, np.float64) / np.asarray(denominator, np.float64))


def others(values: Array) -> Array:
    """For each class, the sum over the other classes."""
    if values.dtype.kind != "f":
        return np.asarray(values.sum(-1, keepdims=True) - values)
    # Subtracting from the total would round a small sum away.
    result = np.zeros_like(values)
    result[..., 1:] += values[..., :-1].cumsum(-1)
    result[..., :-1] += values[..., :0:-1].cumsum(-1)[..., ::-1]
    return result


class Outcomes(NamedTuple):
    """True and false positives and negatives by class. `fn` includes `unanswered`."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array
    unanswered: Array

    @classmethod
    def from_margins(cls, hits: Array, misses: Array, false_alarms: Array, unanswered: Array) -> "Outcomes":
        fn = misses + unanswered
        if hits.dtype.kind != "f":
            return cls(hits, false_alarms, fn, others(hits + fn) - false_alarms, unanswered)
        not_predicted = others(hits + false_alarms) + unanswered.sum(-1, keepdims=True)
        # The two are equal but for rounding, and one is exactly zero whenever a side is constant.
        tn = np.minimum(others(hits + fn) - false_alarms, not_predicted - fn).clip(0)
        return cls(hits, false_alarms, fn, tn, unanswered)

    @property
    def actual(self) -> Array:
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp

    @property
    def total(self) -> Array:
        return np.asarray(self.actual.sum(-1))

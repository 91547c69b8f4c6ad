"""Counts of exactly what is given. Like scikit-learn, these pair rows by position, and take any labels."""

from dataclasses import replace
from typing import Any

from .._api.counting import counted
from .._core.counts import Counts
from .._core.sweep_counts import Histogram
from .._core.types import Array, Invalid, Keep
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments
from .._results.matrix import ConfusionMatrix

_AS_GIVEN = replace(CountSpec.check(None, None, None, "raise", "auto", "auto", None), as_given=True)
_SPECS = {keep: replace(_AS_GIVEN, keep=keep) for keep in ("auto", "cells", "margins")}
_TWO_CLASSES = replace(CountSpec.check(2, None, None, "raise", "auto", "auto", None), as_given=True)


def count(truth: Any, pred: Any, weights: Any, keep: Keep) -> ConfusionMatrix:
    return ConfusionMatrix._of(counted(Arguments(truth, pred, weights=weights), _SPECS[keep], None, None, None))


def count_classes(given: Arguments, labels: Any, invalid: Invalid, keep: Keep, top_k: Any = None) -> ConfusionMatrix:
    spec = replace(CountSpec.check(None, labels, None, invalid, keep, "auto", None, top_k), as_given=True)
    return ConfusionMatrix._of(counted(given, spec, None, None, None))


def count_along(axis: int, truth: Any, pred: Any, weights: Any) -> Counts:
    """For tables of 0 and 1."""
    given = Arguments(truth, pred, weights=weights, axis=axis)
    counts: Counts = counted(given, replace(_TWO_CLASSES, third="slices"), None, None, None)
    return counts


def histogram(is_positive: Array, scores: Array, weights: Array | None) -> Histogram:
    given = Arguments(is_positive, None, scores, weights=weights, swept=True)
    spec = replace(_TWO_CLASSES, keep="margins", sweep="exact")
    found: Histogram = counted(given, spec, float("-inf"), None, None).histograms[0]
    return found

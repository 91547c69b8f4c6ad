"""The functions that return a curve over the thresholds, and the area under one."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.labels import show_some
from .._core.types import Array
from .._scoring.outcomes import divide
from .._scoring.ranking import reaching
from .._scoring.tallies.sweep_counts import ScoreCounts
from ._arguments import UndefinedMetricWarning, expect, flag, plain_errors, warn
from ._scores import Scored, on_host


def from_the_top(histogram: ScoreCounts) -> tuple[Array, Array, Array]:
    """The thresholds in falling order, with the false and the true positives at each."""
    false, true = (reaching(side)[-2::-1].astype(np.float64) for side in histogram[1:])
    return histogram.thresholds[::-1], false, true


def _counted(
    y_true: Any, y_score: Any, pos_label: Any, weights: Any, drop_intermediate: Any
) -> tuple[Scored, Array, Array, Array]:
    flag("drop_intermediate", drop_intermediate)
    expect(isinstance(pos_label, Real | str | np.bool_ | None), "pos_label", pos_label, "a label or None")
    given = Scored.check(y_true, y_score, weights)
    if given.truth.ndim > 1 or (len(given.classes) > 2 and pos_label is None):
        raise ValueError(f"A curve needs two classes, or a pos_label, but y_true has {show_some(given.classes)}.")
    thresholds, false, true = from_the_top(given.against_the_rest(given.positive(pos_label)))
    return given, thresholds.astype(given.scores.dtype), false, true


def _inner(kept: Array) -> Array:
    """A mask that keeps both ends too."""
    return np.concatenate([[True], kept, [True]])


def _without_level_stretches(true: Array, *others: Array) -> list[Array]:
    kept = _inner((true[1:-1] != true[:-2]) | (true[1:-1] != true[2:])) if len(true) > 2 else slice(None)
    return [each[kept] for each in (true, *others)]


@plain_errors
def roc_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = True
) -> tuple[Array, Array, Array]:
    """The false and true positive rates, and their thresholds, from infinity down.

    Examples
    --------
    >>> roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])[1]
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    _, thresholds, false, true = _counted(y_true, y_score, pos_label, sample_weight, drop_intermediate)
    if drop_intermediate and len(true) > 2:
        bends = _inner((np.diff(false, 2) != 0) | (np.diff(true, 2) != 0))
        thresholds = thresholds[bends]
        false = false[bends]
        true = true[bends]
    for side, kind in ((false, "negative"), (true, "positive")):
        if not side[-1]:
            rate = "false" if kind == "negative" else "true"
            warn(f"No {kind} samples in y_true, so the {rate} positive rate is undefined.", UndefinedMetricWarning)
    return divide(np.append(0, false), false[-1]), divide(np.append(0, true), true[-1]), np.append(np.inf, thresholds)


@plain_errors
def precision_recall_curve(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = False
) -> tuple[Array, Array, Array]:
    """The precision and recall at each threshold, in rising order, and last a precision of 1 at a recall of 0.

    Examples
    --------
    >>> precision_recall_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])[1]
    array([1. , 1. , 0.5, 0.5, 0. ])
    """
    _, thresholds, false, true = _counted(y_true, y_score, pos_label, sample_weight, drop_intermediate)
    if drop_intermediate:
        true, false, thresholds = _without_level_stretches(true, false, thresholds)
    if not true[-1]:
        warn_of_no_positive()
    if true[-1]:
        recall = true / true[-1]
    else:
        recall = np.ones_like(true)
    return np.append(divide(true, true + false)[::-1], 1), np.append(recall[::-1], 0), thresholds[::-1]


def warn_of_no_positive() -> None:
    warn("No positive class found in y_true, so recall is taken as 1 at every threshold.")


@plain_errors
def det_curve(
    y_true: Any, y_score: Any, pos_label: Any = None, sample_weight: Any = None, drop_intermediate: bool = False
) -> tuple[Array, Array, Array]:
    """The false positive and false negative rates, and their thresholds, over the range in which both kinds occur.

    Examples
    --------
    >>> det_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])[1]
    array([0. , 0.5, 0.5])
    """
    given, thresholds, false, true = _counted(y_true, y_score, pos_label, sample_weight, drop_intermediate)
    if len(given.classes) != 2:
        raise ValueError(f"A DET curve needs two classes, but y_true has {show_some(given.classes)}.")
    thresholds = np.append(np.inf, thresholds)
    false = np.append(0, false)
    true = np.append(0, true)
    if drop_intermediate:
        true, false, thresholds = _without_level_stretches(true, false, thresholds)
    shown = slice(np.count_nonzero(false == 0) - 1, np.count_nonzero(true < true[-1]) + 1)
    return (
        divide(false, false[-1])[shown][::-1],
        divide(true[-1] - true, true[-1])[shown][::-1],
        thresholds[shown][::-1],
    )


@plain_errors
def auc(x: Any, y: Any) -> float:
    """The area under a curve, by trapezoids. `x` must only rise or only fall.

    Examples
    --------
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    across, up = (on_host(values, name).astype(np.float64) for values, name in ((x, "x"), (y, "y")))
    across, up = (values[:, 0] if values.shape[1:] == (1,) else values for values in (across, up))
    if across.shape != up.shape or across.ndim != 1 or len(across) < 2:
        raise ValueError(f"x has shape {across.shape} and y {up.shape}, but they must be vectors of 2 points or more.")
    steps = np.diff(across)
    if (steps < 0).any() and not (steps <= 0).all():
        raise ValueError("x is neither increasing nor decreasing. Sort the points first.")
    return float(np.trapezoid(up, across)) * (-1 if (steps < 0).any() else 1)

"""The functions that score all classes as one."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .._results.matrix import ConfusionMatrix
from .._scoring.per_class import weighted_mean
from ._arguments import UndefinedMetricWarning, choice, expect, flag, plain_errors, warn
from ._matrices import square
from ._targets import Targets, warn_of_one_class


def _right_or_wrong(y_true: Any, y_pred: Any, sample_weight: Any, right: bool, normalize: bool) -> float:
    flag("normalize", normalize)
    targets = Targets.check(y_true, y_pred, sample_weight)
    if indicators := targets.indicators:
        t = indicators.outcomes(by_row=True)
        weights = indicators.row_weights()
        counted = (t.fp + t.fn == 0) == right
        return float(weighted_mean(counted, weights) if normalize else weights[counted].sum())
    cm = targets.matrix()
    if normalize:
        if right:
            return cm.accuracy()
        return cm.error_rate()
    return float((cm.tp() if right else cm.fn()).sum())


@plain_errors
def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The share of rows that are right, or their number. A multilabel row must be right in every column.

    Examples
    --------
    >>> accuracy_score([0, 1, 1, 1], [0, 1, 1, 0])
    0.75
    """
    return _right_or_wrong(y_true, y_pred, sample_weight, True, normalize)


@plain_errors
def zero_one_loss(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The share of rows that are wrong, or their number.

    Examples
    --------
    >>> zero_one_loss([0, 1, 1, 1], [0, 1, 1, 0])
    0.25
    """
    loss = _right_or_wrong(y_true, y_pred, sample_weight, False, normalize)
    if normalize or sample_weight is None:
        return loss
    return np.float64(loss)


@plain_errors
def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of labels that are wrong.

    Examples
    --------
    >>> hamming_loss([[0, 1], [1, 1]], [[0, 0], [1, 1]])
    0.25
    """
    targets = Targets.check(y_true, y_pred, sample_weight)
    if targets.indicators is None:
        return targets.matrix().error_rate()
    t = targets.indicators.outcomes()
    loss = ConfusionMatrix.from_binary(tp=t.tp.sum(), fp=t.fp.sum(), fn=t.fn.sum(), tn=t.tn.sum()).error_rate()
    if sample_weight is None:
        return loss
    return np.float64(loss)


def _single_label(y_true: Any, y_pred: Any, sample_weight: Any) -> ConfusionMatrix:
    cm = Targets.check(y_true, y_pred, sample_weight, multilabel=False).matrix()
    warn_of_one_class(len(cm.labels))
    return cm


@plain_errors
def balanced_accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False) -> float:
    """The mean recall of the classes in the truth.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    flag("adjusted", adjusted)
    cm = _single_label(y_true, y_pred, sample_weight)
    if not cm.support().all():
        warn("Some classes are predicted but have no rows in y_true. They are left out of the mean.")
    if adjusted and cm.chance_baseline() == 1:
        warn("y_true has one class, so adjusting for chance divides by zero.", RuntimeWarning)
    return cm.balanced_accuracy(adjusted)


@plain_errors
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The Matthews correlation coefficient.

    Examples
    --------
    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    return _single_label(y_true, y_pred, sample_weight).mcc()


@plain_errors
def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: Any = None,
    sample_weight: Any = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """Cohen's kappa. With `weights`, distances are between positions in `labels`, or among the sorted classes.

    Examples
    --------
    >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    choice("weights", weights, (None, "linear", "quadratic"))
    in_range = isinstance(replace_undefined_by, Real) and not abs(replace_undefined_by) > 1
    expect(in_range, "replace_undefined_by", replace_undefined_by, "NaN or a number from -1 to 1")
    if labels is None and weights is None:
        cm = _single_label(y1, y2, sample_weight)
    else:
        cm = ConfusionMatrix(square(Targets.check(y1, y2, sample_weight, labels, multilabel=False), labels))
    if not math.isnan(kappa := cm.kappa(weights)):
        return kappa
    reason = "no row has both of its classes in labels"
    if cm.total:
        reason = "both sides give one and the same class"
    warn(f"Kappa is undefined, because {reason}. Returning replace_undefined_by.", UndefinedMetricWarning)
    return replace_undefined_by


def _replacements(given: Any) -> tuple[float, float]:
    if not isinstance(given, dict):
        expect(
            isinstance(given, Real) and (given == 1 or given != given),
            "replace_undefined_by",
            given,
            "NaN, 1 or a dict",
        )
        return given, given
    plus = given.get("LR+")
    minus = given.get("LR-")
    if not (isinstance(plus, Real) and isinstance(minus, Real)) or plus < 1 or minus < 0 or float(minus) > 1:
        raise ValueError(f"replace_undefined_by is {given!r}, but needs 'LR+' from 1 up and 'LR-' from 0 to 1, or NaN.")
    return float(plus), float(minus)


@plain_errors
def class_likelihood_ratios(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, replace_undefined_by: Any = np.nan
) -> tuple[float, float]:
    """The positive and negative likelihood ratios of two classes, of which the second is the positive one.

    Examples
    --------
    >>> class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    plus, minus = _replacements(replace_undefined_by)
    targets = Targets.check(y_true, y_pred, sample_weight, labels)
    if targets.indicators:
        raise ValueError("Likelihood ratios take one label a row, not multilabel input.")
    cm = targets.matrix()
    if len(cm.labels) <= 2:
        cm = ConfusionMatrix(square(targets, labels))
    if len(cm.labels) != 2:
        raise ValueError(
            f"Likelihood ratios need two classes, not {len(cm.labels)}. List them as [negative, positive]."
        )
    if not cm.support(label=1):
        warn("The positive class has no rows in y_true, so both ratios are undefined.", UndefinedMetricWarning)
    if cm.fp(label=1):
        plus = cm.positive_likelihood_ratio(label=1)
    else:
        warn("LR+ is undefined without a false positive. Returning replace_undefined_by.", UndefinedMetricWarning)
    if cm.tn(label=1):
        minus = cm.negative_likelihood_ratio(label=1)
    else:
        warn("LR- is undefined without a true negative. Returning replace_undefined_by.", UndefinedMetricWarning)
    return float(plus), float(minus)

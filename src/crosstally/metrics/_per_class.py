"""The functions that score each class, and may average the scores."""

import math
from collections.abc import Collection
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

from .._scoring import per_class
from ._arguments import expect, plain_errors, zero_value
from ._averaging import Averaging

#: A formula, and its name in a warning.
Score: TypeAlias = tuple[per_class.Formula, str | None]
PRECISION: Score = (per_class.precision, "Precision")
RECALL: Score = (per_class.recall, "Recall")
F1: Score = (per_class.f1, "F-score")
JACCARD: Score = (per_class.iou, "Jaccard")


def _f_score(beta: Any) -> Score:
    expect(isinstance(beta, Real) and float(beta) >= 0, "beta", beta, "a number of at least 0")
    # At either end it is precision or recall, which warn for themselves.
    return partial(per_class.fbeta, beta=float(beta)), F1[1] if 0 < beta < math.inf else None


def _one(
    score: Score, y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: Any, weights: Any, zero_division: Any
) -> Any:
    zero_value(zero_division, nan=score is not JACCARD)
    averaging = Averaging.counted(y_true, y_pred, weights, labels, pos_label, average)
    return averaging.score(score[0], zero_division, score[1])


@plain_errors
def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Any]:
    """All four from one count. The support is None for an average.

    Examples
    --------
    >>> precision_recall_fscore_support([0, 1, 1], [1, 1, 0], average="binary")
    (0.5, 0.5, 0.5, None)
    """
    scores = (PRECISION, RECALL, _f_score(beta))
    expect(isinstance(warn_for, list | tuple | set), "warn_for", warn_for, "a list, a tuple or a set")
    zero_value(zero_division)
    averaging = Averaging.counted(y_true, y_pred, sample_weight, labels, pos_label, average)
    precision, recall, f_score = (
        averaging.score(formula, zero_division, name if name and name.lower() in warn_for else None)
        for formula, name in scores
    )
    return precision, recall, f_score, averaging.outcomes.actual if average is None else None


@plain_errors
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """TP / (TP + FP). Rows of classes outside `labels` still count as false positives.

    Examples
    --------
    >>> precision_score([0, 1, 1, 1, 1], [1, 1, 1, 1, 0])
    0.75
    """
    return _one(PRECISION, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


@plain_errors
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """TP / (TP + FN).

    Examples
    --------
    >>> recall_score([0, 1, 1, 1, 1], [1, 1, 1, 1, 0])
    0.75
    """
    return _one(RECALL, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


@plain_errors
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1, 1], [1, 1, 1, 1, 0])
    0.75
    """
    return _one(F1, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


@plain_errors
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall, with recall `beta` times as important.

    Examples
    --------
    >>> fbeta_score([0, 1, 1, 1, 1], [1, 1, 1, 1, 0], beta=2)
    0.75
    """
    return _one(_f_score(beta), y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


@plain_errors
def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """TP / (TP + FP + FN).

    Examples
    --------
    >>> jaccard_score([0, 1, 1, 1, 1], [1, 1, 1, 1, 0])
    0.6
    """
    return _one(JACCARD, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)

"""The functions that score how well scores rank the classes."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .._core.labels import as_label, declared_labels, show_some
from .._core.types import Array, Label
from .._scoring import ranking
from .._scoring.per_class import weighted_mean
from .._scoring.tallies.sweep_counts import ScoreCounts
from ._arguments import UndefinedMetricWarning, array_like, choice, expect, flag, plain_errors, warn
from ._counting import count, histogram
from ._curves import from_the_top, warn_of_no_positive
from ._scores import Scored

_Score: TypeAlias = Callable[[Array, Array, Array | None], float]
_AVERAGES = (None, "micro", "macro", "samples", "weighted")


def _averaged(score: _Score, truth: Array, given: Scored, average: str | None) -> Any:
    """A score of one class, over the columns of a table of bools."""
    scores = given.scores
    weights = given.weights
    if truth.shape != scores.shape:
        raise ValueError(
            f"y_true has {truth.shape[1]} classes, but y_score has shape {scores.shape}. Pass a score for each."
        )
    if average == "micro":
        return score(truth.ravel(), scores.ravel(), None if weights is None else weights.repeat(truth.shape[1]))
    if average == "samples":
        values = np.array([score(*row, None) for row in zip(truth, scores, strict=True)])
        return float(weighted_mean(values, np.ones(len(values)) if weights is None else weights))
    if weights is None:
        support = truth.sum(axis=0)
    else:
        support = weights @ truth.astype(weights.dtype if weights.dtype.kind == "f" else np.int64)
    if average == "weighted" and not support.any():
        return 0.0
    values = np.array([score(*column, weights) for column in zip(truth.T, scores.T, strict=True)])
    if average is None:
        return values
    return float(weighted_mean(values, support if average == "weighted" else np.ones(len(values))))


def _scored_classes(given: Scored, labels: Any) -> tuple[Label, ...]:
    """The class of each column of the scores."""
    array_like("labels", labels)
    if labels is None:
        classes = given.classes
    else:
        classes = declared_labels(labels)
    width = (*given.scores.shape, 2)[1]
    if list(classes) != sorted(classes):
        raise ValueError("labels must be in sorted order, as the columns of y_score are.")
    if len(classes) != width:
        source = "y_true" if labels is None else "labels"
        raise ValueError(f"{source} has {len(classes)} classes, but y_score has {width}. List every class in labels.")
    if unknown := [label for label in given.classes if label not in classes]:
        raise ValueError(f"y_true has classes that are not in labels: {show_some(unknown)}.")
    return classes


def _area(is_positive: Array, scores: Array, weights: Array | None, max_fpr: float | None = None) -> float:
    if is_positive.all() or not is_positive.any():
        warn("Only one class is present in y_true, so ROC AUC is not defined.", UndefinedMetricWarning)
        return math.nan
    counted = histogram(is_positive, scores, weights)
    if max_fpr in (None, 1):
        return ranking.roc_auc(counted)
    return _partial_area(counted, max_fpr or 1)


def _partial_area(counted: ScoreCounts, limit: float) -> float:
    """The area up to a false positive rate, scaled so that chance gives 0.5 and the best curve 1 (McClish, 1989)."""
    across, up = (np.append(0, side) / side[-1] for side in from_the_top(counted)[1:])
    end = int(np.count_nonzero(across <= limit))
    last = np.interp(limit, across[end - 1 : end + 1], up[end - 1 : end + 1])
    area = np.trapezoid(np.append(up[:end], last), np.append(across[:end], limit))
    chance = limit * limit / 2
    return float((1 + (area - chance) / (limit - chance)) / 2)


def _one_against_one(given: Scored, classes: tuple[Label, ...], average: str) -> float:
    """The mean over pairs of classes, on the rows of each pair (Hand and Till, 2001)."""
    positions = given.positions(classes)
    areas = []
    sizes = []
    for pair in combinations(np.unique(positions).tolist(), 2):
        rows = np.flatnonzero(np.isin(positions, pair))
        areas.append(np.mean([_area(positions[rows] == at, given.scores[rows, at], None) for at in pair]))
        sizes.append(len(rows) if average == "weighted" else 1)
    return float(weighted_mean(np.array(areas), np.array(sizes)))


@plain_errors
def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The area under the ROC curve. Of two classes, the greater is the positive one.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    choice("average", average, _AVERAGES)
    choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    expect(
        max_fpr is None or (isinstance(max_fpr, Real) and 0 < float(max_fpr) <= 1),
        "max_fpr",
        max_fpr,
        "above 0 and at most 1",
    )
    given = Scored.check(y_true, y_score, sample_weight)
    if given.truth.ndim > 1:
        return _averaged(partial(_area, max_fpr=max_fpr), given.truth != 0, given, average)
    if len(given.classes) <= 2 and given.scores.shape[1:] <= (2,):
        if given.scores.ndim > 1:
            raise ValueError("For two classes, y_score must be a vector. Pass the scores of the greater class alone.")
        return _area(given.rows_of(given.classes[-1]), given.scores, given.weights, max_fpr)

    if max_fpr not in (None, 1):
        raise ValueError("max_fpr applies to two classes only. Leave it out.")
    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be in ('ovo', 'ovr').")
    if given.scores.ndim == 1 or not np.allclose(1, given.scores.sum(axis=1)):
        raise ValueError("With more than two classes, y_score must hold probabilities: a column each, summing to 1.")
    if average not in (allowed := ("macro", "weighted", None, *["micro"] * (multi_class == "ovr"))):
        raise ValueError(f"With multi_class={multi_class!r}, average must be one of {allowed}.")
    classes = _scored_classes(given, labels)
    if multi_class == "ovr":
        return _averaged(_area, given.as_table(classes), given, average)
    if average is None:
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")
    if sample_weight is not None:
        raise ValueError("sample_weight is not supported for multi_class='ovo'.")
    return _one_against_one(given, classes, average)


def _precision(is_positive: Array, scores: Array, weights: Array | None) -> float:
    if math.isnan(found := ranking.average_precision(histogram(is_positive, scores, weights))):
        warn_of_no_positive()
        return 0.0
    return found


@plain_errors
def average_precision_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", pos_label: Any = 1, sample_weight: Any = None
) -> Any:
    """The mean precision at the positives' scores.

    Examples
    --------
    >>> round(average_precision_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
    0.833
    """
    choice("average", average, _AVERAGES)
    expect(isinstance(pos_label, Real | str | np.bool_), "pos_label", pos_label, "a label")
    given = Scored.check(y_true, y_score, sample_weight)
    if given.truth.ndim == 1 and len(given.classes) <= 2:
        if len(given.classes) == 2 and as_label(pos_label, "pos_label") not in given.classes:
            raise ValueError(f"pos_label={pos_label} is not a valid label. The classes are {show_some(given.classes)}.")
        if given.scores.ndim > 1:
            raise ValueError("For two classes, y_score must be a vector. Pass the scores of pos_label alone.")
        return _precision(given.rows_of(given.positive(pos_label)), given.scores, given.weights)
    if pos_label != 1:
        raise ValueError("pos_label applies to two classes only. Leave it out.")
    return _averaged(_precision, given.as_table(given.classes), given, average)


@plain_errors
def top_k_accuracy_score(
    y_true: Any, y_score: Any, *, k: int = 2, normalize: bool = True, sample_weight: Any = None, labels: Any = None
) -> float:
    """The share of rows whose truth is among the `k` highest scores. Here a tie ranks the higher index first.

    Examples
    --------
    >>> top_k_accuracy_score([0, 1, 2], [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.2, 0.3, 0.5]], k=2)
    1.0
    """
    expect(isinstance(k, Integral) and int(k) >= 1, "k", k, "an integer of at least 1")
    flag("normalize", normalize)
    given = Scored.check(y_true, y_score, sample_weight)
    if given.truth.ndim > 1:
        raise ValueError("y_true must hold one label a row, not multilabel input.")
    if given.scores.shape[1:] == (2,) and len(given.classes) <= 2:
        raise ValueError("For two classes, y_score must be a vector. Pass the scores of the greater class alone.")
    classes = _scored_classes(given, labels)
    scores = given.scores
    if k >= len(classes):
        warn(f"k is {k}, and there are {len(classes)} classes, so every row is right.", UndefinedMetricWarning)
    if scores.ndim == 1:
        is_high = scores > (0.5 if scores.min() >= 0 and scores.max() <= 1 else 0)
        scores = np.column_stack([~is_high, is_high])
    k = min(k, len(classes))
    cm = count(given.truth, None, given.weights, scores=scores[:, ::-1], labels=classes[::-1], top_k=k, keep="margins")
    if normalize:
        return cm.top_k_accuracy(k)
    return float(cm.tp().sum() + cm._counts.near_misses.sum())

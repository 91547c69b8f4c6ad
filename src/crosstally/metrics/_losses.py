"""The functions that score probabilities."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.labels import declared_labels, show_some
from .._core.types import Array
from .._scoring import ranking
from .._scoring.losses import loss_of
from ._arguments import array_like, expect, flag, plain_errors, warn
from ._scores import Scored


def _probabilities(y_true: Any, y_proba: Any, weights: Any) -> Scored:
    given = Scored.check(y_true, y_proba, weights, "y_proba")
    low = given.scores.min()
    high = given.scores.max()
    if low < 0 or high > 1:
        if high > 1:
            side = f"greater than 1: {high}"
        else:
            side = f"lower than 0: {low}"
        raise ValueError(f"y_proba contains values {side}.")
    if given.scores.dtype.kind == "f":
        scores = given.scores
    else:
        scores = given.scores.astype(np.float64)
    return given._replace(
        scores=scores, weights=np.ones(len(scores)) if given.weights is None else given.weights.astype(float)
    )


def _tables(given: Scored, labels: Any) -> tuple[Array, Array]:
    """The truth as bools, and the probabilities, each with a column for each class."""
    array_like("labels", labels)
    if labels is None:
        listed = given.classes
    else:
        listed = declared_labels(list(dict.fromkeys(np.asarray(labels).tolist())))
    if (classes := tuple(sorted(listed))) != listed:
        warn(f"labels is taken in sorted order, as {show_some(classes)}, and the columns of y_proba must follow that.")
    if unknown := [label for label in given.classes if label not in classes]:
        raise ValueError(f"y_true contains values that are not in labels: {show_some(unknown)}.")
    if len(classes) < 2:
        raise ValueError(f"There is only one class ({show_some(classes)}). List all of them in labels.")
    if given.scores.ndim == 1:
        scores = np.column_stack([1 - given.scores, given.scores])
    else:
        scores = given.scores
    if not np.allclose(scores.sum(axis=1), 1, rtol=np.sqrt(np.finfo(scores.dtype).eps)):
        warn("The y_proba values do not sum to one in every row. Pass probabilities.")
    if scores.shape[1] != len(classes):
        problem = f"There are {len(classes)} classes ({show_some(classes)}), but y_proba has {scores.shape[1]}."
        raise ValueError(f"{problem} List the class of each column in labels.")
    return given.as_table(classes), scores


@plain_errors
def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean of minus the log of the true class's probability, which is first kept an epsilon away from 0 and 1.

    `y_pred` is an older name of `y_proba`.

    Examples
    --------
    >>> round(log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    flag("normalize", normalize)
    if not isinstance(y_pred, str):
        if y_proba is not None:
            raise ValueError("Pass y_proba or y_pred, not both.")
        warn("y_pred is an older name of y_proba, which scikit-learn is removing. Pass y_proba.", FutureWarning)
        y_proba = y_pred
    given = _probabilities(y_true, y_proba, sample_weight)
    assert given.weights is not None
    truth, scores = _tables(given, labels)
    epsilon = np.finfo(given.scores.dtype).eps
    chances = scores[truth].clip(epsilon, 1 - epsilon).astype(np.float64)
    return ranking.surprise(given.weights[truth.nonzero()[0]], chances) / float(given.weights.sum() if normalize else 1)


@plain_errors
def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: Any = "auto",
) -> float:
    """The mean squared error of the probabilities, summed over the classes. For two it is halved, by default.

    Examples
    --------
    >>> brier_score_loss([0, 1], [0.5, 0.5])
    0.25
    """
    expect(
        isinstance(scale_by_half, bool | np.bool_) or scale_by_half == "auto",
        "scale_by_half",
        scale_by_half,
        "True, False or 'auto'",
    )
    expect(isinstance(pos_label, Real | str | np.bool_ | None), "pos_label", pos_label, "a label or None")
    given = _probabilities(y_true, y_proba, sample_weight)
    assert given.weights is not None
    if given.scores.ndim > 1:
        truth, scores = _tables(given, labels)
    elif given.truth.ndim > 1 or len(given.classes) > 2:
        raise ValueError(f"y_proba has one probability a row, which needs two classes, not {show_some(given.classes)}.")
    else:
        # Of numbers, the greater is positive unless they could be a part of 0 and 1, or of -1 and 1.
        is_usual = set(given.classes) <= {0, 1} or set(given.classes) <= {-1, 1}
        if pos_label is None and not is_usual and not isinstance(given.classes[0], str):
            pos_label = given.classes[-1]
        truth = given.rows_of(given.positive(pos_label))[:, None]
        scores = given.scores[:, None]
    errors = given.weights[:, None] * loss_of("brier", scores.astype(np.float64), truth)
    loss = float(errors.sum() / given.weights.sum()) * (2 if scores.shape[1] == 1 else 1)
    if scores.shape[1] < 3 if scale_by_half == "auto" else scale_by_half:
        return loss / 2
    return loss

"""The functions that return counts."""

from typing import Any

import numpy as np

from .._core.types import Array
from .._results.matrix import ConfusionMatrix
from ._arguments import choice, flag, plain_errors
from ._targets import Targets, select, warn_of_one_class


def square(targets: Targets, labels: Any) -> Array:
    cells, in_truth = targets.square(labels)
    if not in_truth:
        raise ValueError("None of labels occurs in the truth. List at least one class that does.")
    warn_of_one_class(len(cells))
    return cells


@plain_errors
def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> Array:
    """The counts, with a row for each true class. Rows with a class outside `labels` are left out.

    Examples
    --------
    >>> confusion_matrix([0, 1, 1], [0, 1, 0])
    array([[1, 0],
           [1, 1]])
    """
    choice("normalize", normalize, (None, "true", "pred", "all"))
    cells = square(Targets.check(y_true, y_pred, sample_weight, labels, multilabel=False), labels)
    by: Any = normalize
    if by is None:
        return cells.copy()
    return np.nan_to_num(ConfusionMatrix(cells).normalized(by))


@plain_errors
def multilabel_confusion_matrix(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, labels: Any = None, samplewise: bool = False
) -> Array:
    """``[[TN, FP], [FN, TP]]`` for each class, or for each row of multilabel input.

    Examples
    --------
    >>> multilabel_confusion_matrix([0, 1, 1], [0, 1, 0], labels=[1]).tolist()
    [[[1, 0], [1, 1]]]
    """
    flag("samplewise", samplewise)
    targets = Targets.check(y_true, y_pred, sample_weight, labels)
    if indicators := targets.indicators:
        t = indicators.outcomes(labels, bool(samplewise))
    elif samplewise:
        raise ValueError("samplewise=True needs multilabel input: a table of 0 and 1.")
    else:
        t = select(targets.matrix(), labels)
    tables = np.stack([t.tn, t.fp, t.fn, t.tp], -1).reshape(-1, 2, 2)
    if samplewise and indicators and indicators.weights is not None:
        return np.asarray(tables * indicators.weights[:, None, None])
    return tables

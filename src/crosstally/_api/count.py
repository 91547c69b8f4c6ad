"""`count`."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.types import Invalid, Keep, Label
from .._results.matrix import ConfusionMatrix
from .arguments import Arguments, query_of


def count(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    scores: Any = None,
    class_axis: int = -1,
    threshold: float | None = None,
    positive: Any = None,
    top_k: int | Iterable[int] | None = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    map_pred: Mapping[Any, Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    cluster: Any = None,
    data: Any = None,
    correct: Any = None,
) -> ConfusionMatrix:
    """Count the confusion matrix of true and predicted labels.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of one shape: lists, NumPy arrays, pandas, Polars or Arrow columns, or torch tensors.
        CuPy, torch and DLPack arrays on a CUDA device are counted there, and Dask arrays and series by their workers.
    scores : array-like, optional
        Logits or probabilities, in place of `y_pred`. The class with the highest score is predicted; on a tie, the
        first. Without declared classes they are 0 to C - 1. A row with a NaN is an invalid prediction.
    class_axis : int
        The axis of `scores` along which the classes run.
    threshold : float, optional
        For one score a row: predict the `positive` class where ``score >= threshold``.
    positive : optional
        The class that a high score stands for. Needed unless the classes are 0 and 1.
    top_k : int or sequence of int, optional
        Also count for `ConfusionMatrix.top_k_accuracy`.
    num_classes : int, optional
        The classes are 0 to ``num_classes - 1``.
    labels : sequence, optional
        The classes, in order. With neither option they are the sorted values that occur.
    map_pred : dict, optional
        New names for predicted labels, such as ``{-1: 0}`` for a model that says -1 where the truth has 0.
    ignore_index : int or str, optional
        Skip the rows whose truth has this value.
    invalid : {"raise", "wrong", "drop"}
        For a missing or unknown label: raise, count such a prediction as unanswered, or leave the row out.
    keep : {"auto", "cells", "margins"}
        Hold K x K cells, or only their diagonal and sums. "auto" holds cells up to 4,096 classes.
    backend : str
        "auto", or a name from `backends`.
    threads : int, optional
        The most threads to use. By default all cores, within a memory budget.
    sample_weight : array-like, optional
        A finite, non-negative weight for each label, or for each sample along the first axis.
    where : array-like of bool, optional
        Count only the rows where it is True. Shaped like `sample_weight`. With `data`, also filters as for `scan`.
    cluster : array-like, optional
        The id of each row's patient, passage or other group of rows that are not independent. Shaped like
        `sample_weight`. Intervals and tests then take the clusters as independent. By default, where the labels have
        more than one dimension or are a list in each row, each sample is a cluster.
    data : optional
        A table, in which the array arguments are then the names of columns, and `scores` may be a list of them. It is a
        path, glob, folder or URL, a list of those, a DataFrame, an Arrow stream, or a `scan`.
    correct : array-like, optional
        In place of the truth and the predictions: 1 where the model was right, and 0 where not. Only the accuracy
        of the result has a meaning.

    Returns
    -------
    ConfusionMatrix

    Examples
    --------
    >>> import crosstally as ct
    >>> cm = ct.count(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
    >>> cm.counts
    array([[1, 1],
           [0, 2]])
    >>> cm.accuracy()
    0.75
    """
    given, model = Arguments.of_one_model(y_true, correct, data, y_pred, scores, threshold, class_axis, map_pred)
    query = query_of(
        given.dimensions([model], where, sample_weight, cluster=cluster),
        num_classes=num_classes,
        labels=labels,
        ignore_index=ignore_index,
        invalid=invalid,
        positive=positive,
        keep=keep,
        top_k=top_k,
        backend=backend,
        threads=threads,
    )
    return ConfusionMatrix._of(given.run(query).matrices[0])

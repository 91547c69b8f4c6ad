"""`count_by`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._inputs.dimensions import Cut
from .._inputs.slice_thresholds import SliceThresholds
from .._results.groups import Groups
from .arguments import Arguments, query_of


def count_by(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    by: Any = None,
    axis: int | None = None,
    scores: Any = None,
    class_axis: int = -1,
    threshold: float | Mapping[Any, Any] | Sequence[float] | None = None,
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
) -> Groups:
    """Count a confusion matrix for each slice of the rows, in one pass. All have the same classes.

    The other parameters are those of `count`.

    Parameters
    ----------
    by : array-like, or dict of those
        Each row's slice, as numbers, text or dates; shaped like `sample_weight`. Rows with none form the slice None.
        With a dict of columns, or with `data` a list of their names, the slices are tuples. `periods` and `bands`
        compute a column's slices from its times or its numbers.
    axis : int
        In place of `by`: a slice for each position along this axis of `y_true`. 0 gives one for each image, and -1 one
        for each label of a multilabel table.
    threshold : float, dict or list, optional
        One for all slices, or a dict with one for each, such as `Groups.best` gives. Along an axis, it may be a list.

    Returns
    -------
    Groups

    Examples
    --------
    >>> import crosstally as ct
    >>> groups = ct.count_by([1, 0, 1, 1], [1, 0, 0, 1], by=["law", "law", "law", "art"])
    >>> groups["art"].accuracy(), groups.total().accuracy(), round(groups.mean("accuracy"), 3)
    (1.0, 0.75, 0.833)
    """
    if by is None and axis is None:
        raise InputError("by is None. Pass each row's slice or an axis, or call count.")
    by_slice = SliceThresholds.of(threshold)
    if by_slice is not None and by_slice.are_listed and axis is None:
        raise InputError(
            "threshold is a list, but the slices have keys.", "pass a dict from each slice to its threshold"
        )
    given, model = Arguments.of_one_model(
        y_true, correct, data, y_pred, scores, threshold if by_slice is None else 0, class_axis, map_pred
    )
    if isinstance(model, Cut):
        model = model._replace(by_slice=by_slice)
    query = query_of(
        given.dimensions([model], where, sample_weight, by, axis, cluster),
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
    groups = Groups._of(given.run(query), given.slicing(query.dimensions))
    if by_slice is not None:
        by_slice.check(list(groups))
    return groups

"""`count_by`."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._inputs.query import Query
from .._results.groups import Groups
from .arguments import Arguments


def count_by(
    y_true: Any,
    y_pred: Any = None,
    *,
    by: Any = None,
    axis: int | None = None,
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
    given = Arguments(y_true, data)
    model = given.model(y_pred, scores, threshold, class_axis, map_pred)
    query = Query.of(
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
    return Groups._of(given.run(query), given.slicing(query.dimensions))

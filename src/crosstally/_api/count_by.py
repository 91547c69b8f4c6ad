"""`count_by`."""

from collections.abc import Iterable
from typing import Any

from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._engine.dispatch import count_batch
from .._engine.prepare import prepare
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments
from .._results.groups import Groups


def count_by(
    y_true: Any,
    y_pred: Any = None,
    *,
    by: Any,
    scores: Any = None,
    class_axis: int = -1,
    threshold: float | None = None,
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
) -> Groups:
    """Count a confusion matrix for each slice of the rows, in one pass. All have the same classes.

    The other parameters are those of `count`.

    Parameters
    ----------
    by : array-like
        Each row's slice, as numbers or text; shaped like `sample_weight`. Rows with none form the slice None.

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
    if by is None:
        raise InputError("by is None. Pass each row's slice, or call count.")
    spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, third="slices")
    given = Arguments(y_true, y_pred, scores, where, sample_weight, by, class_axis)
    return Groups._of(count_batch(*prepare(given, spec, threshold, positive)).counts())

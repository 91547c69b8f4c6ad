"""`sweep`."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from .._core.checks import check_choice
from .._core.errors import InputError
from .._core.types import Label
from .._inputs.dimensions import Dimensions
from .._inputs.query import Query
from .._results.groups import Groups
from .._results.sweep import Sweep
from .arguments import Arguments


def sweep_query(dimensions: Dimensions, exact: Any, softmax: Any, **options: Any) -> Query:
    check_choice("invalid", options["invalid"], ("raise", "drop"))
    if not isinstance(softmax, bool | np.bool_ | None):
        raise InputError(f"softmax is {softmax!r}, but must be True or False.")
    query = Query.of(dimensions, keep="margins", **options)._replace(softmax=None if softmax is None else bool(softmax))
    if isinstance(exact, bool | np.bool_):
        return query._replace(sweep="exact" if exact else "grid")
    if isinstance(exact, str) and exact == "auto":
        return query._replace(sweep="auto")
    raise InputError(f"exact is {exact!r}, but must be True, False or 'auto'.")


def sweep(
    y_true: Any,
    scores: Any,
    *,
    by: Any = None,
    axis: int | None = None,
    positive: Any = None,
    exact: bool | Literal["auto"] = "auto",
    softmax: bool | None = None,
    class_axis: int = -1,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Literal["raise", "drop"] = "raise",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    cluster: Any = None,
    data: Any = None,
) -> Any:
    """Count a confusion matrix at every threshold, for ROC, precision-recall and the choice of a threshold.

    The other parameters are those of `count`. A NaN score is an error, unless ``invalid="drop"``.

    Parameters
    ----------
    scores : array-like
        A logit or a probability for each row; or one for each class, which is then swept against the rest.
    by, axis : optional
        Sweep each slice apart, given as to `count_by`. ``axis=-1`` sweeps each label of a multilabel table.
    positive : optional
        The class that a high score stands for. Needed unless the classes are 0 and 1.
    exact : bool or "auto"
        True holds every distinct score. False counts on a fixed grid, in constant memory, and `Sweep.bounds` then says
        how far the exact values can be. "auto" is exact up to 2**24 rows, except on a GPU. Past that it takes the grid,
        and reads the rows again if a score might be more than 0.001 from the exact one.
    softmax : bool, optional
        Needed if a score for each class lies outside [0, 1]: True for logits, or False to rank them as they are.

    Returns
    -------
    Sweep, or with `by` or `axis`, Groups of those

    Examples
    --------
    >>> import crosstally as ct
    >>> sw = ct.sweep(["ok", "ok", "fraud", "fraud"], [0.1, 0.4, 0.35, 0.8], positive="fraud")
    >>> sw.roc_auc(), sw.best("f1").threshold
    (0.75, 0.35)
    """
    given = Arguments(y_true, data)
    query = sweep_query(
        given.dimensions([given.swept(scores, class_axis)], where, sample_weight, by, axis, cluster, swept=True),
        exact,
        softmax,
        num_classes=num_classes,
        labels=labels,
        ignore_index=ignore_index,
        invalid=invalid,
        positive=positive,
        backend=backend,
        threads=threads,
    )
    tally = given.run(query)
    if query.is_sliced:
        return Groups._of(tally, given.slicing(query.dimensions))
    return Sweep._of(tally.each_sweep[0])

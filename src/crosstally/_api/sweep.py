"""`sweep`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .._core.checks import check_choice
from .._core.errors import InputError
from .._core.types import Label
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments
from .._inputs.layouts import has_class_axis
from .._results.sweep import Sweep
from .counting import counted


def sweep_spec(
    exact: Any, softmax: Any, num_classes: Any, labels: Any, ignore_index: Any, invalid: Any, backend: str, threads: Any
) -> CountSpec:
    if not isinstance(softmax, bool | np.bool_ | None):
        raise InputError(f"softmax is {softmax!r}, but must be True or False.")
    check_choice("invalid", invalid, ("raise", "drop"))
    spec = CountSpec.check(num_classes, labels, ignore_index, invalid, "margins", backend, threads)
    return replace(spec, sweep=sweep_kind(exact), softmax=None if softmax is None else bool(softmax))


def sweep_kind(exact: Any) -> Literal["auto", "exact", "grid"]:
    if isinstance(exact, bool | np.bool_):
        return "exact" if exact else "grid"
    if isinstance(exact, str) and exact == "auto":
        return "auto"
    raise InputError(f"exact is {exact!r}, but must be True, False or 'auto'.")


def lowest_threshold(y_true: Any, scores: Any) -> float | None:
    """The threshold at which the rules are applied to one score a row. A score for each class needs none."""
    if scores is None:
        raise InputError("scores is None. Pass a logit or a probability for each row.")
    return None if has_class_axis(y_true, scores) else -math.inf


def sweep(
    y_true: Any,
    scores: Any,
    *,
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
    data: Any = None,
) -> Sweep:
    """Count a confusion matrix at every threshold, for ROC, precision-recall and the choice of a threshold.

    The other parameters are those of `count`. A NaN score is an error, unless ``invalid="drop"``.

    Parameters
    ----------
    scores : array-like
        A logit or a probability for each row; or one for each class, which is then swept against the rest.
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
    Sweep

    Examples
    --------
    >>> import crosstally as ct
    >>> sw = ct.sweep(["ok", "ok", "fraud", "fraud"], [0.1, 0.4, 0.35, 0.8], positive="fraud")
    >>> sw.roc_auc(), sw.best("f1").threshold
    (0.75, 0.35)
    """
    spec = sweep_spec(exact, softmax, num_classes, labels, ignore_index, invalid, backend, threads)
    given = Arguments(y_true, None, scores, where, sample_weight, None, class_axis, swept=True)
    threshold = None if data is not None or isinstance(y_true, str) else lowest_threshold(y_true, scores)
    return Sweep._of(counted(given, spec, threshold, positive, data))

"""`compare`."""

from collections.abc import Iterable
from typing import Any

from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._engine.dispatch import count_batch
from .._engine.prepare import prepare
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments, Names
from .._results.comparison import Comparison, compare_counts, third_column_for
from .._scoring.names import Metric


def compare(
    y_true: Any,
    pred_a: Any,
    pred_b: Any,
    *,
    metric: str = "accuracy",
    level: float = 0.95,
    resamples: int = 2000,
    seed: Any = 0,
    frequencies: bool = False,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    **arguments: Any,
) -> Comparison:
    """Do two models differ on the same rows, and by how much?

    Accuracy gets the exact McNemar test, and any other metric a paired bootstrap. The options from `num_classes`
    on are those of `count`; ``invalid="drop"`` leaves a row out for both models.

    Parameters
    ----------
    y_true, pred_a, pred_b : array-like
        Labels of one shape.
    metric, level, resamples, seed, frequencies, **arguments
        As for `ConfusionMatrix.interval`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import crosstally as ct
    >>> result = ct.compare([0, 1] * 9, [0, 0] * 9, [0, 1] * 9)
    >>> result.difference, result.p_value
    (0.5, 0.00390625)
    """
    if pred_a is None or pred_b is None:
        raise InputError("compare needs the predicted labels of both models.")
    measure = Metric.scalar(metric, **arguments)
    spec = CountSpec.check(
        num_classes, labels, ignore_index, invalid, keep, backend, threads, third=third_column_for(measure)
    )
    names = Names(pred="pred_a", third="pred_b")
    given = Arguments(y_true, pred_a, None, where, sample_weight, pred_b, names=names, paired=True)
    return compare_counts(count_batch(*prepare(given, spec)).counts(), measure, level, resamples, seed, frequencies)

"""`compare` and `leaderboard`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._engine.lineup import Lineup
from .._engine.overlap import check_overlap
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments, Names
from .._results.comparison import Comparison, Testing, compare_counts
from .._results.leaderboard import BySlice, Leaderboard
from .._scoring.names import Metric
from .counting import counted, with_slices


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
    by: Any = None,
    threshold: float | Sequence[float] | None = None,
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
    data: Any = None,
    **arguments: Any,
) -> Any:
    """Do two models differ on the same rows, and by how much?

    Accuracy gets the exact McNemar test, and any other metric a paired bootstrap. The options from `positive`
    on are those of `count`; ``invalid="drop"`` leaves a row out for both models.

    Parameters
    ----------
    y_true, pred_a, pred_b : array-like
        Labels of one shape.
    metric, level, resamples, seed, frequencies, **arguments
        As for `ConfusionMatrix.interval`.
    by : optional
        Also compare within each slice, given as to `count_by`.
    threshold : float or pair of floats, optional
        Take `pred_a` and `pred_b` as one score a row, with this threshold or with one for each.

    Returns
    -------
    Comparison, or with `by`, a BySlice of those

    Examples
    --------
    >>> import crosstally as ct
    >>> result = ct.compare([0, 1] * 9, [0, 0] * 9, [0, 1] * 9)
    >>> result.difference, result.p_value
    (0.5, 0.00390625)
    """
    if pred_a is None or pred_b is None:
        raise InputError("compare needs the predicted labels of both models.")
    testing = Testing.check(Metric.scalar(metric, **arguments), level, resamples, seed, frequencies)
    spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads)
    models = [("pred_a", pred_a), ("pred_b", pred_b)]
    given = contest(y_true, models, by, threshold is not None, sample_weight, where, data is not None)
    return judged(
        counted(given, contest_spec(spec, 2, by is not None, testing, False), threshold, positive, data),
        testing,
        None,
        by is not None,
    )


def leaderboard(
    y_true: Any,
    predictions: Mapping[Any, Any] | Sequence[str],
    *,
    metric: str = "accuracy",
    level: float = 0.95,
    resamples: int = 2000,
    seed: Any = 0,
    frequencies: bool = False,
    by: Any = None,
    threshold: float | Sequence[float] | Mapping[Any, float] | None = None,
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
    data: Any = None,
    **arguments: Any,
) -> Any:
    """Rank models on the same rows, and test each against the best, with Holm's correction for the number of tests.

    The other parameters are those of `compare`. ``invalid="drop"`` leaves a row out for every model.

    Parameters
    ----------
    predictions : dict
        From each model's name to its predictions. With `data`, it may be a list of columns.
    threshold : float, or a list or dict of floats, optional
        Take the predictions as one score a row.

    Returns
    -------
    Leaderboard, or with `by`, a BySlice of those

    Examples
    --------
    >>> import crosstally as ct
    >>> board = ct.leaderboard([0, 1] * 9, {"no": [0, 0] * 9, "sure": [0, 1] * 9, "close": [0, 1] * 8 + [1, 1]})
    >>> list(board), board["close"].significant, board["no"].adjusted_p_value
    (['sure', 'close', 'no'], False, 0.0078125)
    """
    if data is not None and isinstance(predictions, list | tuple):
        predictions = {name: name for name in predictions}
    if not hasattr(predictions, "keys") or len(names := list(predictions.keys())) < 2:
        raise InputError("leaderboard needs a dict from the names of two models or more to their predictions.")
    if isinstance(threshold, Mapping):
        if lacking := [name for name in names if name not in threshold]:
            raise InputError(f"threshold has no value for the model {lacking[0]!r}.")
        threshold = [threshold[name] for name in names]
    testing = Testing.check(Metric.scalar(metric, **arguments), level, resamples, seed, frequencies)
    spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads)
    models = [(f"predictions[{name!r}]", predictions[name]) for name in names]
    if absent := [name for name, column in models if column is None]:
        raise InputError(f"{absent[0]} is None.")
    given = contest(y_true, models, by, threshold is not None, sample_weight, where, data is not None)
    spec = contest_spec(spec, len(names), by is not None, testing, True)
    return judged(counted(given, spec, threshold, positive, data), testing, names, by is not None)


def contest(
    truth: Any, models: Sequence[tuple[str, Any]], by: Any, are_scores: bool, weights: Any, where: Any, are_names: bool
) -> Arguments:
    (name, first), *others = models
    given = Arguments(
        truth, None if are_scores else first, first if are_scores else None, where, weights, names=Names(pred=name)
    )
    return with_slices(given, by, are_names, others)[0]


def contest_spec(spec: CountSpec, models: int, sliced: bool, testing: Testing, ranked: bool) -> CountSpec:
    return replace(spec, third="lineup", models=models) if sliced or ranked else replace(spec, third=testing.third)


def judged(counts: Any, testing: Testing, names: Sequence[Any] | None, sliced: bool) -> Any:
    """With the models' `names` they are ranked, and without, the two are compared."""
    if not isinstance(counts, Lineup):
        return _checked(compare_counts(counts, testing))

    def one(lineup: Lineup) -> Any:
        return (
            Leaderboard._of(lineup, names, testing)
            if names
            else compare_counts(lineup.pair(0, 1, testing.third), testing)
        )

    pooled = _checked(one(counts))
    return BySlice(pooled, {key: one(rows) for key, rows in counts.slices()}) if sliced else pooled


def _checked(result: Comparison | Leaderboard) -> Any:
    if isinstance(result, Comparison):
        matrices = [result.matrix_a, result.matrix_b]
    else:
        matrices = [standing.matrix for standing in result.values()]
    for cm in matrices:
        check_overlap(cm._counts)
    return result

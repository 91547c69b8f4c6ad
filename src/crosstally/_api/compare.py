"""`compare` and `leaderboard`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .._core.errors import InputError, Words
from .._core.tally import Tally
from .._core.types import Invalid, Keep, Label
from .._engine.query import Query
from .._files.text.tokens import Word
from .._inputs.dimensions import Labels, Model, Role
from .._results.comparison import Testing, compare_counts
from .._results.leaderboard import Leaderboard
from .._results.sliced import BySlice
from .._scoring.names import Metric
from .arguments import Arguments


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
    given = Arguments(y_true, data)
    models = _models(given, {"pred_a": pred_a, "pred_b": pred_b}, threshold)
    query = Query.of(
        given.dimensions(models, where, sample_weight, by),
        num_classes=num_classes,
        labels=labels,
        ignore_index=ignore_index,
        invalid=invalid,
        positive=positive,
        keep=keep,
        backend=backend,
        threads=threads,
    )
    return _judged(given, query, testing, lambda tally, testing: compare_counts(tally.pair(0, 1), testing))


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
    columns = {f"predictions[{name!r}]": predictions[name] for name in names}
    if absent := [name for name, column in columns.items() if column is None]:
        raise InputError(f"{absent[0]} is None.")
    given = Arguments(y_true, data)
    query = Query.of(
        given.dimensions(_models(given, columns, threshold), where, sample_weight, by),
        num_classes=num_classes,
        labels=labels,
        ignore_index=ignore_index,
        invalid=invalid,
        positive=positive,
        keep=keep,
        backend=backend,
        threads=threads,
    )
    return _judged(given, query, testing, lambda tally, testing: Leaderboard._of(tally, names, testing))


def _models(given: Arguments, columns: Mapping[str, Any], threshold: Any) -> list[Model]:
    if threshold is None:
        return [Labels(given.field(name, column, Role.PRED)) for name, column in columns.items()]
    is_listed = isinstance(threshold, list | tuple) or getattr(threshold, "ndim", 0) == 1
    thresholds = threshold if is_listed else [threshold] * len(columns)
    if len(thresholds) != len(columns):
        raise InputError(Words("There are {} models, but {threshold!s} has {} values.", len(columns), len(thresholds)))
    return list(map(given.cut, columns, columns.values(), thresholds))


def _judged(given: Arguments, query: Query, testing: Testing, judge: Callable[[Tally, Testing], Any]) -> Any:
    tally = given.run(query._replace(joint=testing.joint))
    if isinstance(label := testing.metric.label, Word):
        testing = testing._replace(metric=testing.metric.given(label=label.among(tally.counts.classes.labels)))
    pooled = judge(tally.total, testing)
    if tally.slices is None:
        return pooled
    return BySlice(pooled, {key: judge(tally.select(at), testing) for at, key in enumerate(tally.slices.labels)})

"""`compare` and `leaderboard`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from .._core.errors import InputError, Words
from .._core.types import Invalid, Keep, Label
from .._files.text.tokens import Word
from .._inputs.dimensions import Dimensions
from .._inputs.query import Query
from .._results.comparison import Testing
from .._results.leaderboard import Leaderboard
from .._results.matrix import scalar_metric
from .._results.paired_models import PairedModels, corrected
from .._results.sliced import BySlice
from .._scoring.names import LOSSES, RANKINGS, Metric
from .._scoring.tallies.tally import Tally
from .arguments import query_of
from .compared_models import ComparedModels, renamed_each
from .sweep import sweep_query


def compare(
    y_true: Any = None,
    pred_a: Any = None,
    pred_b: Any = None,
    *,
    correct: Any = None,
    runs: Mapping[Any, Any] | None = None,
    on: Any = None,
    by_position: bool = False,
    metric: str | Callable[[Any], float] = "accuracy",
    level: float = 0.95,
    resamples: int = 2000,
    seed: Any = 0,
    frequencies: bool | None = None,
    by: Any = None,
    threshold: float | Sequence[float] | None = None,
    exact: bool | Literal["auto"] = "auto",
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    map_pred: Mapping[Any, Any] | Sequence[Mapping[Any, Any] | None] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    cluster: Any = None,
    data: Any = None,
    **arguments: Any,
) -> Any:
    """Do two models differ on the same rows, and by how much?

    Accuracy gets the exact McNemar test, ROC AUC DeLong's, clusters the jackknife, and most else a paired bootstrap.
    The options from `positive` on are those of `count`; ``invalid="drop"`` leaves a row out for both models.

    Parameters
    ----------
    y_true, pred_a, pred_b : array-like
        Labels of one shape. For the metrics "roc_auc", "average_precision", "brier" and "log_loss", the predictions
        are scores.
    correct : optional
        In place of those three: a column for each model, of 1 where it was right and 0 where not.
    runs : dict, optional
        From each model's name to a file, folder or table of its own. `pred_a` or `correct` then names the column in
        each. The truth is in the runs too, or in the table `data`.
    on, by_position : optional
        With `runs`: the id that pairs their rows, or a list of several; or True, to pair them in their order.
    metric, level, resamples, seed, frequencies, **arguments
        As for `ConfusionMatrix.interval`.
    by : optional
        Also compare within each slice, given as to `count_by`.
    threshold : float or pair of floats, optional
        Take `pred_a` and `pred_b` as one score a row, with this threshold or with one for each.
    map_pred : dict or list of dicts, optional
        New names for the predicted labels of all the models, or for those of each in turn.
    exact : bool or "auto"
        For a comparison of scores, as for `sweep`.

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
    predictions: Any = None if pred_a is None and pred_b is None else {"pred_a": pred_a, "pred_b": pred_b}
    if runs is not None and predictions is not None:
        predictions = pred_a if pred_b is None else [pred_a, pred_b]
    compared = ComparedModels.of(y_true, predictions, correct, data, runs, on, by_position)
    if len(compared.columns) != 2:
        raise InputError(f"compare takes two models, not {len(compared.columns)}.", "for more, call leaderboard")
    testing = Testing.check(_metric(metric, arguments), level, resamples, seed, frequencies)
    given, models = compared.models(threshold, testing.metric, "{}")
    models = renamed_each(models, map_pred)
    dimensions = given.dimensions(models, where, sample_weight, by, None, cluster, testing.metric.is_of_sweep)
    options = {"num_classes": num_classes, "labels": labels, "ignore_index": ignore_index, "invalid": invalid}
    options |= {"positive": positive, "keep": keep, "backend": backend, "threads": threads}
    pooled, slices = _paired(given.run(_query(dimensions, testing, exact, options)), testing)
    if slices is None:
        return pooled.compare(0, 1)
    tests = corrected([{(0, 1): paired.compare(0, 1)} for paired in slices.values()])
    each = {key: pairs[0, 1] for key, pairs in zip(slices, tests, strict=True)}
    return BySlice(pooled.compare(0, 1), each, given.slicing(dimensions))


def leaderboard(
    y_true: Any = None,
    predictions: Mapping[Any, Any] | Sequence[str] | None = None,
    *,
    correct: Any = None,
    runs: Mapping[Any, Any] | None = None,
    on: Any = None,
    by_position: bool = False,
    metric: str | Callable[[Any], float] = "accuracy",
    level: float = 0.95,
    resamples: int = 2000,
    seed: Any = 0,
    frequencies: bool | None = None,
    by: Any = None,
    threshold: float | Sequence[float] | Mapping[Any, float] | None = None,
    exact: bool | Literal["auto"] = "auto",
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    map_pred: Mapping[Any, Any] | Sequence[Mapping[Any, Any] | None] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    cluster: Any = None,
    data: Any = None,
    **arguments: Any,
) -> Any:
    """Rank models on the same rows, and test every pair, with Holm's correction for the number of tests.

    The other parameters are those of `compare`. ``invalid="drop"`` leaves a row out for every model.

    Parameters
    ----------
    predictions : dict
        From each model's name to its predictions. With `data`, it may be a list of columns, and with `runs`, the
        name of the column in each.
    threshold : float, or a list or dict of floats, optional
        Take the predictions as one score a row.
    **arguments
        A metric that is a function needs ``greater_is_better``.

    Returns
    -------
    Leaderboard, or with `by`, a BySlice of those

    Examples
    --------
    >>> import crosstally as ct
    >>> board = ct.leaderboard([0, 1] * 9, {"no": [0, 0] * 9, "sure": [0, 1] * 9, "close": [0, 1] * 8 + [1, 1]})
    >>> list(board), board["close"].significant, board["no"].adjusted_p_value
    (['sure', 'close', 'no'], False, 0.01171875)
    """
    compared = ComparedModels.of(y_true, predictions, correct, data, runs, on, by_position)
    if len(names := list(compared.columns)) < 2:
        raise InputError("leaderboard needs a dict from the names of two models or more to their predictions.")
    if callable(metric) and "greater_is_better" not in arguments:
        raise InputError("A ranking by a function must know which way is better.", "pass greater_is_better=")
    testing = Testing.check(_metric(metric, arguments), level, resamples, seed, frequencies)
    given, models = compared.models(threshold, testing.metric, "predictions[{!r}]")
    models = renamed_each(models, map_pred)
    dimensions = given.dimensions(models, where, sample_weight, by, None, cluster, testing.metric.is_of_sweep)
    options = {"num_classes": num_classes, "labels": labels, "ignore_index": ignore_index, "invalid": invalid}
    options |= {"positive": positive, "keep": keep, "backend": backend, "threads": threads}
    pooled, slices = _paired(given.run(_query(dimensions, testing, exact, options)), testing)
    (board,) = _boards([pooled], names)
    if slices is None:
        return board
    return BySlice(board, dict(zip(slices, _boards(list(slices.values()), names), strict=True)))


def _boards(all_models: Sequence[PairedModels], names: Sequence[Any]) -> list[Leaderboard]:
    tests = corrected([paired.all_pairs() for paired in all_models])
    return [Leaderboard._of(paired, pairs, names) for paired, pairs in zip(all_models, tests, strict=True)]


def _metric(name: Any, arguments: dict[str, Any]) -> Metric:
    if "axis" in arguments:
        raise InputError(
            "A comparison takes no axis.",
            "for each label, flatten the tables and pass each cell's label in by= and its row in cluster=",
        )
    if name not in (*RANKINGS, *LOSSES):
        return scalar_metric(name, **arguments)
    for option in arguments:
        raise InputError(f"There is no option {option!r} for {name}.", "name the class of a high score in positive=")
    return Metric.of_sweep(name)


def _query(dimensions: Dimensions, testing: Testing, exact: Any, options: dict[str, Any]) -> Query:
    if testing.metric.is_of_sweep:
        return sweep_query(
            dimensions, exact, None, **{name: value for name, value in options.items() if name != "keep"}
        )
    if exact != "auto":
        raise InputError(Words("{exact!s} applies to a comparison of scores, as by roc_auc."), "leave it out")
    return query_of(dimensions, **options)._replace(joint=testing.joint)


def _paired(tally: Tally, testing: Testing) -> tuple[PairedModels, dict[Any, PairedModels] | None]:
    """That of all rows, and that of each slice."""
    if isinstance(label := testing.metric.label, Word):
        testing = testing._replace(metric=testing.metric.given(label=label.among(tally.counts.classes.labels)))
    pooled = PairedModels(tally.total, testing)
    pooled.check()
    if tally.slices is None:
        return pooled, None
    return pooled, {key: PairedModels(tally.select(at), testing) for at, key in enumerate(tally.slices.labels)}

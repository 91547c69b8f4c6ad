"""`mistakes`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import whole_number
from .._core.errors import InputError, Words, show
from .._core.labels import as_label, one_or_several, show_some
from .._core.types import Array, Invalid, Label
from .._engine.picking import Wanted
from .._files.request import column_name
from .._inputs.dimensions import ArgMax, Cut, Labels, Model
from .._inputs.fields import Role
from .._inputs.libraries import is_tensor, tensor_values
from .._inputs.query import Query
from .._results.matrix import ConfusionMatrix
from .arguments import Arguments
from .listing.kept import Kept
from .listing.lister import Lister


def mistakes(
    y_true: Any,
    y_pred: Any = None,
    *,
    cell: tuple[Any, Any] | None = None,
    right_before: Any = None,
    threshold_before: float | None = None,
    columns: Sequence[str] | Mapping[str, Any] | None = None,
    limit: int | None = None,
    scores: Any = None,
    class_axis: int = -1,
    threshold: float | None = None,
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    map_pred: Mapping[Any, Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    data: Any = None,
) -> dict[str, Array]:
    """List the rows that `count` takes for errors, or those of one cell.

    They come in the order of the input, or with `scores`, the most confident first: those furthest from the threshold,
    or those whose highest score is highest. The other parameters are those of `count`.

    Parameters
    ----------
    cell : pair of labels, optional
        The truth and the prediction of the rows to list. A prediction of None stands for the unanswered rows.
    right_before : array-like, optional
        An earlier model's predictions, or with `threshold` its scores. Only rows that it got right are listed.
    threshold_before : float, optional
        That model's threshold, if it is another.
    columns : optional
        More to show of each row: with `data` the names of columns, and otherwise a dict of arrays or a DataFrame.
    limit : int, optional
        The most rows to list. Without scores, a table is then read no further than it takes to find them.

    Returns
    -------
    dict of arrays
        "row" numbers the rows of the input from 0, whatever the filters, and is -1 where a table has no order.
        Where a row has several labels, "position" tells which, in C order. Then come "truth", "pred", any "score",
        and the `columns`.

    Examples
    --------
    >>> import crosstally as ct
    >>> ct.mistakes([1, 0, 1, 0], scores=[0.4, 0.2, 0.7, 0.9], threshold=0.5)
    {'row': array([3, 0]), 'truth': array([0, 1]), 'pred': array([1, 0]), 'score': array([0.9, 0.4])}
    """
    options: dict[str, Any] = {"right_before": right_before, "threshold_before": threshold_before, "where": where}
    options |= {"num_classes": num_classes, "labels": labels, "ignore_index": ignore_index, "invalid": invalid}
    options |= {"scores": scores, "class_axis": class_axis, "threshold": threshold, "positive": positive}
    options |= {"map_pred": map_pred, "backend": backend, "threads": threads, "sample_weight": sample_weight}
    (kept,) = list_rows(y_true, y_pred, cells=[cell], columns=columns, limit=limit, data=data, **options).lists
    return kept.arrays() or {name: np.zeros(0, np.int64) for name in ("row", "truth", "pred", *(columns or ()))}


class Listing(NamedTuple):
    lists: Sequence[Kept]
    #: Of the rows that were read, which are all of them if it `is_whole`.
    matrix: ConfusionMatrix
    is_whole: bool


def list_rows(
    y_true: Any,
    y_pred: Any = None,
    *,
    cells: Sequence[Any],
    right_before: Any = None,
    threshold_before: float | None = None,
    columns: Any = None,
    limit: int | None = None,
    scratch: Path | None = None,
    scores: Any = None,
    class_axis: int = -1,
    threshold: Any = None,
    map_pred: Any = None,
    sample_weight: Any = None,
    where: Any = None,
    data: Any = None,
    **options: Any,
) -> Listing:
    """`mistakes` for several cells, of which None stands for all errors. For `scratch`, see `Kept`."""
    wanted = list(map(_wanted, cells))
    lister = Lister(wanted, None if limit is None else whole_number("limit", limit, 0), scratch)
    given = Arguments(y_true, data)
    models = [given.model(y_pred, scores, threshold, class_axis, map_pred)]
    if threshold_before is not None and (right_before is None or threshold is None):
        raise InputError(Words("{threshold_before} goes with {right_before} and {threshold}."))
    if right_before is not None:
        models.append(_earlier(models[0], right_before, threshold_before, given))
    query = Query.of(given.dimensions(models, where, sample_weight)._replace(clusters=None), **options)
    shown = _columns(columns, data is not None)
    if y_pred is None:
        shown = {name: column for name, column in shown.items() if not _is_itself(name, column, "score", scores)}
    for own, column in (("truth", y_true), ("pred", y_pred)):
        shown = {name: each for name, each in shown.items() if not _is_itself(name, each, own, column)}

    tally = given.list_rows(query, lister, shown)
    matrix = ConfusionMatrix._of(tally.matrices[0])
    for each in () if lister.has_stopped else wanted:
        _check_cell(each, matrix)
    return Listing(lister.lists, matrix, not lister.has_stopped)


def _is_itself(name: str, column: Any, own_name: str, own_column: Any) -> bool:
    """A column that is listed anyway, and under this name."""
    return name == own_name and (column is own_column or (isinstance(own_column, str) and column == own_column))


def _wanted(cell: Any) -> Wanted:
    if cell is None:
        return Wanted()
    if not isinstance(cell, tuple | list) or len(cell) != 2 or (truth := as_label(cell[0], "cell")) is None:
        raise InputError(f"cell is {show(cell)}, but must be a true label and a predicted one, such as ('cat', 'dog').")
    return Wanted((truth, as_label(cell[1], "cell")))


def _check_cell(wanted: Wanted, matrix: ConfusionMatrix) -> None:
    for label in wanted.cell or ():
        if label is not None and label not in matrix.labels:
            problem = Words("{cell!s} names {}, but the classes are {}.", show(label), show_some(matrix.labels))
            raise InputError(problem, "check its spelling", Words("list every class in {labels}"))


def _earlier(model: Model, right_before: Any, threshold: float | None, given: Arguments) -> Model:
    if isinstance(model, ArgMax):
        problem = Words("{right_before!s} goes with labels, or with one score a row.")
        raise InputError(problem, "pass each model's arg max")
    if isinstance(model, Cut):
        return given.cut("right_before", right_before, model.threshold if threshold is None else threshold)
    return Labels(given.field("right_before", right_before, Role.PRED), renamed=model.renamed)


def _columns(columns: Any, are_names: bool) -> dict[str, Any]:
    """Each by the name that it is to have."""
    if columns is None:
        return {}
    if are_names:
        return {name: name for name in map(column_name, one_or_several(columns))}
    names = getattr(columns, "column_names", getattr(columns, "columns", None))
    if names is None and not isinstance(columns, Mapping):
        problem = f"columns is {show(columns)}, but beside arrays it must be a dict of arrays or a DataFrame."
        raise InputError(problem, "if it names columns, pass data= too")
    return {str(name): _indexable(columns[name], str(name)) for name in (columns if names is None else names)}


def _indexable(column: Any, name: str) -> Any:
    if is_tensor(column):
        return tensor_values(column, name)
    if isinstance(column, list | tuple) and not all(isinstance(value, int | float) for value in column):
        return np.fromiter(column, object, len(column))
    if hasattr(column, "iloc") or hasattr(column, "gather") or hasattr(column, "to_pylist"):
        return column
    return np.atleast_1d(column)

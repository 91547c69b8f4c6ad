"""`count_files`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, overload

from .._core.errors import InputError, Words
from .._core.types import Invalid, Keep, Label
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from .._results.saving.storage import PathLike
from .count import count
from .count_by import count_by
from .scan import scan


def check_score(score: object, threshold: object) -> None:
    if (score is None) != (threshold is None):
        problem = "{score} and {threshold} go together: a score at or above the threshold predicts the positive class."
        raise InputError(Words(problem))


@overload
def count_files(paths: Any = None, *, truth: PathLike, by: None = None, **options: Any) -> ConfusionMatrix: ...
@overload
def count_files(paths: Any = None, *, truth: PathLike, by: PathLike, **options: Any) -> Groups: ...
def count_files(  # type: ignore[misc]
    paths: PathLike | Iterable[PathLike] | None = None,
    *,
    truth: PathLike,
    pred: PathLike | None = None,
    by: PathLike | None = None,
    weight: PathLike | None = None,
    cluster: PathLike | None = None,
    score: PathLike | None = None,
    threshold: float | None = None,
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    map_pred: Mapping[Any, Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    progress: bool = False,
    scheduler: Any = None,
    quotes: bool | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    flatten: bool = False,
) -> ConfusionMatrix | Groups:
    """Count the labels in files of any size, in one pass and in bounded memory.

    This is `count` or `count_by` with ``data=scan(paths)``, which has more options.

    Parameters
    ----------
    paths : path or list of paths, optional
        Files, globs or folders of Parquet, CSV, TSV or JSON Lines; ``"-"`` is standard input. Without paths, each
        column below is the name of a ``.npy`` file, of a text file with one value a line, or of a folder of PNG or
        TIFF masks. Those have the columns "image" and "folder", for `by` and `cluster`.
    truth, pred : str
        The columns of true and predicted labels.
    by : str, optional
        Count each value of this column apart, as `count_by` does.
    weight : str, optional
        A column of weights, or of the counts of rows that were grouped before.
    cluster : str, optional
        A column of ids, as for `count`.
    score, threshold, positive : optional
        In place of `pred`: a column of scores, from which `positive` is predicted where ``score >= threshold``.
    num_classes, labels, map_pred, ignore_index, invalid, keep, backend, threads
        As for `count`.
    progress : bool
        Draw a progress bar on standard error.
    scheduler : str or distributed.Client, optional
        Count on this Dask cluster. Its workers must see the files under the same paths.
    quotes : bool, optional
        Whether double quotes enclose the cells of a CSV or TSV file. By default they do, unless a TSV can only be read
        without them.
    header, decimal, flatten
        As for `scan`.

    Returns
    -------
    ConfusionMatrix, or with `by`, Groups

    Examples
    --------
    >>> from pathlib import Path
    >>> import crosstally as ct
    >>> _ = Path("preds.csv").write_text("label,prediction\\n1,1.0\\n0,1.0\\n")
    >>> ct.count_files("preds.csv", truth="label", pred="prediction").accuracy()
    0.5
    """
    if (pred is None) == (score is None):
        raise InputError(Words("Name either the predicted labels, in {pred}, or their scores, in {score}."))
    check_score(score, threshold)
    listed = paths if paths is None or isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
    options: dict[str, Any] = {"num_classes": num_classes, "labels": labels, "ignore_index": ignore_index}
    options |= {"invalid": invalid, "keep": keep, "backend": backend, "threads": threads, "sample_weight": weight}
    options |= {"scores": score, "threshold": threshold, "positive": positive, "cluster": cluster, "map_pred": map_pred}
    data = scan(
        listed, progress=progress, scheduler=scheduler, quotes=quotes, header=header, decimal=decimal, flatten=flatten
    )
    return (
        count(truth, pred, data=data, **options) if by is None else count_by(truth, pred, by=by, data=data, **options)
    )

"""`count_files`."""

from collections.abc import Iterable
from typing import Any, overload

from .._core.counts import Counts
from .._core.storage import PathLike
from .._core.types import Invalid, Keep, Label
from .._engine.spec import CountSpec
from .._files.fileset import open_files
from .._files.request import Request
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix


def as_result(counts: Counts) -> ConfusionMatrix | Groups:
    return ConfusionMatrix._of(counts) if counts.slices is None else Groups._of(counts)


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
    score: PathLike | None = None,
    threshold: float | None = None,
    positive: Any = None,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    progress: bool = False,
    scheduler: Any = None,
    quotes: bool | None = None,
) -> ConfusionMatrix | Groups:
    """Count the labels in files of any size, in one pass and in bounded memory.

    Parameters
    ----------
    paths : path or list of paths, optional
        Files, globs or folders of Parquet, CSV, TSV or JSON Lines; ``"-"`` is standard input. Without paths, each
        column below is the name of a ``.npy`` file, or of a text file with one value a line.
    truth, pred : str
        The columns of true and predicted labels.
    by : str, optional
        Count each value of this column apart, as `count_by` does.
    weight : str, optional
        A column of weights, or of the counts of rows that were grouped before.
    score, threshold, positive : optional
        In place of `pred`: a column of scores, from which `positive` is predicted where ``score >= threshold``.
    num_classes, labels, ignore_index, invalid, keep, backend, threads
        As for `count`.
    progress : bool
        Draw a progress bar on standard error.
    scheduler : str or distributed.Client, optional
        Count on this Dask cluster. Its workers must see the files under the same paths.
    quotes : bool, optional
        Whether double quotes enclose the cells of a CSV or TSV file. By default they do, unless a TSV can only be read
        without them.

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
    third: Any = None if by is None else "slices"
    spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, third=third)
    request = Request.check(truth, pred, score, threshold, by, weight, threads=spec.threads, quotes=quotes)
    with open_files(paths, request) as files:
        return as_result(files.count(spec, positive, progress, scheduler))

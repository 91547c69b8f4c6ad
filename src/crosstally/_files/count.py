"""`count_files`."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

from .._counting.cells import Cells
from .._counting.options import Options
from .._counting.threads import usable_cores
from .._groups import Groups
from .._inputs.labels import show_some
from .._inputs.scores import check_threshold
from .._matrix import ConfusionMatrix
from .._record import Record
from .._storage import PathLike
from .._types import Invalid, Keep, Label
from . import pairs, parquet, text
from .ledger import Ledger
from .listing import format_of, list_files, one_file
from .request import CLASS_LIMIT, Part, Request, Source
from .running import run_here, run_on_cluster
from .tokens import case_notes


class Files(AbstractContextManager["Files"]):
    """The files of one count. Their schemas are checked here, before any rows are read."""

    def __init__(self, paths: Any, request: Request) -> None:
        self._scratch, self._request = tempfile.TemporaryDirectory(prefix="crosstally-"), request
        self._notes: list[str] = []
        self._paths = paths

    def __enter__(self) -> "Files":
        try:
            self._parts = self._plan(Path(self._scratch.name))
        except BaseException:
            self._scratch.cleanup()
            raise
        kinds = {part.text: part.source for part in self._parts if part.text is not None}
        #: Whether the truth is text, if any file has types.
        self.text = next(iter(kinds), None)
        if len(kinds) > 1:
            self._scratch.cleanup()
            raise ValueError(
                f"The column {self._request.names.truth} is text in {kinds[True]} and numbers in {kinds[False]}. "
                "Text never matches a number: convert them to one type."
            )
        return self

    def __exit__(self, *error: object) -> None:
        self._scratch.cleanup()

    def _plan(self, scratch: Path) -> list[Part]:
        request, paths = self._request, self._paths
        if paths is None:
            self.sources = [one_file(name, scratch) for name in request.columns]
            return pairs.parts(self.sources, request)
        names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self.sources = list_files(names, scratch, self._notes)
        if not self.sources:
            raise ValueError("There are no files to count.")
        return [part for source in self.sources for part in _table_parts(source, request)]

    def count(self, options: Options, positive: Any, progress: bool, scheduler: Any) -> Record | Cells:
        """A plain count of typed files gives a record. Every other count gives cells."""
        request, parts = self._request, self._parts
        if positive is not None and request.threshold is None:
            raise ValueError("positive= names the class that reaches threshold=. Pass threshold= too, or leave it out.")
        direct = request.third is None and request.threshold is None and not any(part.tokens for part in parts)
        options = options if self._paths is None else replace(options, class_limit=CLASS_LIMIT)
        start = partial(Ledger, request, options, direct, sum(part.rows for part in parts))
        if scheduler is None:
            ledger = run_here(parts, start, request.threads, progress)
        elif any(source.path.startswith(self._scratch.name) for source in self.sources):
            raise ValueError("A cluster cannot read this machine's standard input. Save it where the workers can.")
        else:
            ledger = run_on_cluster(parts, start, scheduler, progress)
        if ledger.rows == 0:
            more = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
            raise ValueError(f"There are no rows in {self.sources[0]}{more}.")
        result = ledger.tally.record() if ledger.tally else ledger.cells(positive, self.text)
        if request.threshold is None:
            for record in map(result.pooled, range(len(result.preds))) if isinstance(result, Cells) else [result]:
                self._check_overlap(ConfusionMatrix._from_record(record), direct)
        if self.text and self._paths is not None:
            ledger.notes += case_notes(result.labels if isinstance(result, Record) else result.classes.labels)
        for note in [*self._notes, *sorted(set(ledger.notes))]:
            warnings.warn(note, stacklevel=3)
        return result

    def _check_overlap(self, cm: ConfusionMatrix, typed: bool) -> None:
        actual, predicted = cm.support() > 0, cm.tp() + cm.fp() > 0
        if (actual & predicted).any() or not (cm.total or cm.dropped) or (cm._record.ordered and predicted.any()):
            return
        truth, pred = (show_some(cm.labels[i] for i in side.nonzero()[0]) for side in (actual, predicted))
        message = (
            f"The truth ({truth}) and the predictions ({pred or 'all missing or unknown'}) share no label. "
            "Are these the right columns, and coded alike? If so, list every class in labels=."
        )
        if not cm.total:
            message = f"All {cm.dropped:,} rows were dropped: none has a known label as both truth and prediction."
        # Two .npy files were scored before this check existed, and programs may rely on that.
        if typed and self._paths is None:
            self._notes.append(message)
        else:
            raise ValueError(message)


def _table_parts(source: Source, request: Request) -> Sequence[Part]:
    kind = format_of(source)
    if kind == "npy":
        raise ValueError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    return parquet.parts(source, request) if kind == "parquet" else text.parts(source, request, kind == "json")


def request_for(
    truth: Any, pred: Any, score: Any, threshold: Any, third: Any, weight: Any, compared: bool, threads: int | None
) -> Request:
    if (pred is None) == (score is None):
        raise ValueError("Name either the predicted labels, in pred=, or their scores, in score=.")
    if (score is None) != (threshold is None):
        raise ValueError("score= and threshold= go together: the positive class is predicted from the threshold up.")
    named = [truth, score if pred is None else pred, third, weight]
    if odd := [name for name in named if not isinstance(name, str | os.PathLike | None)]:
        raise ValueError(f"A column is named by one string, not by {odd[0]!r}.")
    columns: list[Any] = [name and os.fspath(name) for name in named]
    value = None if threshold is None else check_threshold(threshold)
    return Request(columns[0], columns[1], columns[2], columns[3], value, compared, threads or usable_cores())


def as_result(counted: Record | Cells, sliced: bool) -> ConfusionMatrix | Groups:
    if isinstance(counted, Record):
        return ConfusionMatrix._from_record(counted)
    pooled = counted.pooled()
    return Groups._from_records(pooled, counted.by_slice()) if sliced else ConfusionMatrix._from_record(pooled)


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

    Returns
    -------
    ConfusionMatrix, or with `by`, Groups

    Examples
    --------
    >>> import crosstally as ct
    >>> _ = Path("preds.csv").write_text("label,prediction\\n1,1.0\\n0,1.0\\n")
    >>> ct.count_files("preds.csv", truth="label", pred="prediction").accuracy()
    0.5
    """
    options = Options.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, None)
    with Files(paths, request_for(truth, pred, score, threshold, by, weight, False, options.threads)) as files:
        return as_result(files.count(options, positive, progress, scheduler), by is not None)

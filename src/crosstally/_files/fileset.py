"""The files of one count: cut them into parts, count those, and check what came out."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._core.counts import Record
from .._core.labels import show_some
from .._engine.cells import Cells
from .._engine.spec import Options
from .._engine.thresholds import check_positive
from .._results.matrix import ConfusionMatrix
from . import pairs, parquet, text
from .ledger import Ledger
from .listing import format_of, list_files, one_file
from .request import CLASS_LIMIT, Part, Request, Source
from .running import run_here, run_on_cluster
from .tokens import case_notes


class Files:
    """The files of one count. Their schemas are checked here, before any rows are read."""

    def __init__(self, paths: Any, request: Request, scratch: Path) -> None:
        self._request, self._scratch, self._are_tables = request, scratch, paths is not None
        self._notes: list[str] = []
        if paths is None:
            self.sources = [one_file(name, scratch) for name in request.columns]
            self._parts = pairs.parts(self.sources, request)
        else:
            names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
            self.sources = list_files(names, scratch, self._notes)
            self._parts = [part for source in self.sources for part in _table_parts(source, request)]
        if not self.sources:
            raise ValueError("There are no files to count.")
        kinds = {part.text: part.source for part in self._parts if part.text is not None}
        if len(kinds) > 1:
            raise ValueError(
                f"The column {request.names.truth} is text in {kinds[True]} and numbers in {kinds[False]}. "
                "Text never matches a number: convert them to one type."
            )
        #: Whether the truth is text, if any file has types.
        self.text = next(iter(kinds), None)

    def count(self, options: Options, positive: Any, progress: bool, scheduler: Any) -> Record | Cells:
        """A plain count of typed files gives a record. Every other count gives cells."""
        request, parts = self._request, self._parts
        check_positive(positive, request.threshold)
        direct = request.third is None and request.threshold is None and not any(part.tokens for part in parts)
        options = replace(options, class_limit=CLASS_LIMIT) if self._are_tables else options
        start = partial(Ledger, request, options, direct, sum(part.rows for part in parts))
        if scheduler is None:
            ledger = run_here(parts, start, request.threads, progress)
        elif any(Path(source.path).parent == self._scratch for source in self.sources):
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
        if self.text and self._are_tables:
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
        # Two .npy files always give a result, which programs rely on.
        if typed and not self._are_tables:
            self._notes.append(message)
        else:
            raise ValueError(message)


@contextmanager
def open_files(paths: Any, request: Request) -> Iterator[Files]:
    with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
        yield Files(paths, request, Path(scratch))


def _table_parts(source: Source, request: Request) -> Sequence[Part]:
    kind = format_of(source)
    if kind == "npy":
        raise ValueError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    return parquet.parts(source, request) if kind == "parquet" else text.parts(source, request, kind == "json")

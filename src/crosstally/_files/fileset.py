"""The files of one count: cut them into parts, count those, and check what came out."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.counts import Counts
from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .._engine.paired import PairedCounts
from .._engine.spec import CountSpec
from .._engine.thresholds import check_positive
from . import delimited, json_lines, pairs, parquet
from .counting import count_parts
from .listing import format_of, list_files, one_file
from .request import Part, Request, Source
from .running import runner
from .tokens import case_notes

#: A column of a table with more distinct values than this is taken for ids or scores.
CLASS_LIMIT = 250_000
_READERS = {"parquet": parquet.parts, "csv": delimited.parts, "json": json_lines.parts}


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
            raise InputError("There are no files to count.")
        kinds = {part.text: part.source for part in self._parts if part.text is not None}
        if len(kinds) > 1:
            raise InputError(
                f"The column {show(request.truth, 200)} is text in {kinds[True]} and numbers in {kinds[False]}. "
                "Text never matches a number: convert them to one type."
            )
        #: Whether the truth is text, if any file has types.
        self.text = next(iter(kinds), None)

    def count(self, spec: CountSpec, positive: Any, progress: bool, scheduler: Any) -> Any:
        """What the spec's counter gives: `Counts`, or for two models `PairedCounts`."""
        request, parts = self._request, self._parts
        check_positive(positive, request.threshold)
        if scheduler is not None and any(Path(source.path).parent == self._scratch for source in self.sources):
            raise InputError("A cluster cannot read this machine's standard input.", "save it where the workers can")
        spec = replace(spec, class_limit=CLASS_LIMIT) if self._are_tables else spec
        with runner(parts, request.threads, progress, scheduler) as running:
            counter, notes = count_parts(parts, request, spec, positive, self.text, running)
        if counter is None:
            more = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
            raise InputError(f"There are no rows in {self.sources[0]}{more}.")
        result = counter.counts()
        matrices = [result.a, result.b] if isinstance(result, PairedCounts) else [result.total()]
        for counts in matrices if request.threshold is None else ():
            self._check_overlap(counts)
        if self.text and self._are_tables:
            notes += case_notes(matrices[0].classes.labels)
        for note in [*self._notes, *sorted(set(notes))]:
            warnings.warn(note, stacklevel=3)
        return result

    def _check_overlap(self, counts: Counts) -> None:
        hits, misses, false_alarms, unanswered = counts.as_margins().table > 0
        actual, predicted = hits | misses | unanswered, hits | false_alarms
        if (actual & predicted).any() or not (actual.any() or counts.dropped) or (counts.ordered and predicted.any()):
            return
        truth, pred = (show_some(counts.classes.where(side).labels) for side in (actual, predicted))
        message: str = Words(
            "The truth ({}) and the predictions ({}) share no label. Are these the right columns, and coded alike? "
            "If so, list every class in {labels}.",
            truth,
            pred or "all missing or unknown",
        )
        if not actual.any():
            message = f"All {counts.dropped:,} rows were dropped: none has a known label as both truth and prediction."
        # Two .npy files always give a result, which programs rely on.
        if self._are_tables or self._request.third is not None or self.text is None:
            raise InputError(message)
        self._notes.append(message)


@contextmanager
def open_files(paths: Any, request: Request) -> Iterator[Files]:
    with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
        yield Files(paths, request, Path(scratch))


def _table_parts(source: Source, request: Request) -> Sequence[Part]:
    kind = format_of(source)
    if kind == "npy":
        raise InputError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    return _READERS[kind](source, request)

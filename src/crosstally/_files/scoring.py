"""The rows of one count: find their parts, count those, and check what came out."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.errors import InputError, Words
from .._core.sweep_counts import SweepCounts
from .._engine.lineup import model_counts
from .._engine.spec import CountSpec
from .._engine.thresholds import check_positive, check_softmax
from .._inputs.columns import Values
from .._inputs.label_tables import TableCheck
from .._inputs.layouts import has_class_axis
from . import pairs
from .batches import NoScoresError, as_batch, holds_lists
from .class_scores import as_one_score, may_be_one_score, with_classes
from .counting import count_parts
from .filters import made_strict, no_row_error, watched
from .frames import FrameRows
from .joining import Join
from .listing import one_file
from .request import Part, Request, Role, Rows, agreed, truth_is_text
from .running import runner
from .scan import Scan
from .scratch import scratch_folder
from .streams import is_frame
from .tables import Table
from .tokens import case_notes

#: A column of a table with more distinct values than this is taken for ids or scores.
CLASS_LIMIT = 250_000
#: Declared classes are looked for among the first lines of text only if they are no more than this.
_SPELLED_CLASSES = 2**16


class ScoredRows:
    """The parts of one count. The schemas of files are checked here, before any rows are read."""

    def __init__(self, scan: Scan, request: Request, scratch: Path) -> None:
        self._scan, self._scratch, self._notes = scan, scratch, list[str]()
        self._warned: set[str] = set()
        #: What the rows have shown of tables of labels.
        self.tables = None if scan.flatten else TableCheck()
        self._request = request._replace(fields=watched(request.fields + scan.filters), reading=scan.reading)
        if scan.data is None and (scan.filters or scan.truth_from):
            raise InputError(Words("{where} and {truth_from} apply to tables, but no table was named."))
        scans = [] if scan.data is None else [scan]
        if scan.truth_from is not None:
            scans.append(replace(scan.truth_from, filters=watched(scan.truth_from.filters)))
        self._tables = [Table(each, scratch, self._notes) for each in scans]
        self.sources = [source for table in self._tables for source in table.sources]
        if not self._tables:
            self.sources = [one_file(name, scratch) for name in request.columns]
        self._name = str((self._tables or self.sources)[0])
        self.can_repeat = all(table.can_repeat for table in self._tables)
        self._find_parts()
        #: Whether the truth is text, if any part has types.
        self.text = truth_is_text(self._parts, request)

    def _find_parts(self) -> None:
        request, self._join = self._request, None
        if not self._tables:
            self._parts = pairs.parts(self.sources, request)
        elif len(self._tables) == 1:
            self._parts = self._tables[0].parts(request)
            self._request = agreed(request, (request, self._parts))
        else:
            self._join = Join(self._tables[0], self._tables[1], request, self._scratch, self._notes)
            self._parts = self._join.parts()
        self._are_spent = False

    def count(self, spec: CountSpec, positive: Any) -> Any:
        """What the spec's counter gives."""
        result = self._count(spec, positive)
        if self._has_mixed_codes():
            if not self.can_repeat:
                problem = "A filter's number has several spellings in the stream, such as 7 and 007."
                raise InputError(problem, "filter the stream first")
            result = self._count(spec, positive)
        for note in dict.fromkeys(self._notes):
            if note not in self._warned:
                warnings.warn(note, stacklevel=5)
        self._warned.update(self._notes)
        return result

    def _has_mixed_codes(self) -> bool:
        return made_strict([*self._request.fields, *(f for table in self._tables[1:] for f in table.scan.filters)])

    def _count(self, spec: CountSpec, positive: Any) -> Any:
        if self._are_spent:
            self._find_parts()
        self._are_spent, scan = True, self._scan
        self._check_the_sources()
        if self._join is not None:
            self._join.spec = spec
        request = self._request._replace(ignore=spec.ignore, tables=self.tables, declared=_spellings(spec))
        request, spec = self._with_scores(request, spec)
        check_positive(positive, request.threshold, spec)
        check_softmax(request.threshold, spec)
        if spec.top_k and not request.slots(Role.CLASS_SCORES):
            raise InputError(Words("{top_k!s} needs {scores} with a score for each class."))
        if scan.scheduler is not None:
            # What the workers see of tables of labels does not come back.
            next((as_batch(rows, request, part.typed) for rows, part in self._first_rows(request)), None)
        spec = replace(spec, class_limit=CLASS_LIMIT) if self._tables else spec
        with runner(self._parts, request.threads, scan.progress, scan.scheduler) as running:
            counter, notes = count_parts(self._parts, request, spec, positive, self.text, running)
        if counter is None:
            raise self._no_rows()
        if self.tables is not None:
            self.tables.check()
        result = counter.counts()
        self._notes += sorted({*notes, *self._checked(result, request)})
        return result

    def _check_the_sources(self) -> None:
        is_piped = any(Path(source.path).parent == self._scratch for source in self.sources)
        if self._scan.scheduler is not None and (is_piped or self._join or not self.sources):
            problem = "A cluster cannot read this machine's standard input, streams or joins."
            raise InputError(problem, "save the rows where the workers can read them")
        if self._request.axis == 0 and self._tables and self._join is None and len(self.sources) > 1:
            raise InputError(Words("{axis:0} numbers the rows of one file."), Words("name a column of ids in {by}"))

    def _no_rows(self) -> InputError:
        return InputError(f"There are no rows in {self._name}.")

    def _with_scores(self, request: Request, spec: CountSpec) -> tuple[Request, CountSpec]:
        """The first rows tell how many scores a row has."""
        if not request.slots(Role.CLASS_SCORES):
            return request, spec
        error = self._no_rows()
        for rows, part in self._first_rows(request):
            if may_be_one_score(request) and not _has_class_axis(*rows.columns[:2]):
                return as_one_score(request), spec
            try:
                return with_classes(request, spec, as_batch(rows, request, part.typed), part.typed)
            except NoScoresError as unscored:
                error = unscored
        raise error

    def _first_rows(self, request: Request) -> Iterator[tuple[Rows, Part]]:
        steps = ((step, part) for part in self._parts for step in part.read(request._replace(again=True)))
        return ((step, part) for step, part in steps if isinstance(step, Rows) and step.size)

    def _checked(self, result: Any, request: Request) -> list[str]:
        """Raise if the filters left no row, and return any warnings."""
        counts = result if isinstance(result, SweepCounts) else model_counts(result, 0)
        has_rows = counts.total if isinstance(counts, SweepCounts) else counts.table.any()
        if not has_rows and not counts.dropped and (error := no_row_error(request, self._name)):
            raise error
        return case_notes(counts.classes.labels) if self.text and self._tables else []


def _has_class_axis(truth: Any, scores: Any) -> bool:
    """For columns as a reader gives them."""
    scores = scores.data if isinstance(scores, Values) else scores
    if getattr(truth, "ndim", 1) > 1 and getattr(scores, "ndim", 1) > 1:
        return has_class_axis(truth, scores)
    return holds_lists(scores) and not holds_lists(truth)


def _spellings(spec: CountSpec) -> frozenset[str]:
    labels = [] if spec.declared is None or spec.declared.size > _SPELLED_CLASSES else list(spec.declared.labels)
    return frozenset(str(label) for label in (*labels, spec.ignore) if label is not None)


@contextmanager
def open_rows(scan: Scan, request: Request) -> Iterator[ScoredRows | FrameRows]:
    if is_frame(scan.data) and scan.truth_from is None:
        yield FrameRows(scan, request)
        return
    with scratch_folder() as scratch:
        yield ScoredRows(scan, request, scratch)

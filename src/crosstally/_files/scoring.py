"""The rows of one count: find their parts, count those, and check what came out."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.counts import Counts
from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .._core.sweep_counts import SweepCounts
from .._engine.dispatch import count_batch
from .._engine.lineup import model_counts
from .._engine.prepare import prepare
from .._engine.spec import CountSpec
from .._engine.thresholds import check_positive
from .._inputs.batch import Batch
from .._inputs.columns import Values
from .._inputs.layouts import has_class_axis
from .._inputs.lazy import is_lazy
from . import pairs
from .batches import NoScoresError, as_arguments, as_batch, holds_lists
from .class_scores import as_one_score, with_classes
from .counting import count_parts
from .fields import may_be_one_column
from .joining import Join
from .listing import one_file
from .request import Part, Request, Role, Rows
from .running import runner
from .scan import Scan
from .streams import frame_rows, is_frame
from .tables import Table
from .tokens import case_notes

#: A column of a table with more distinct values than this is taken for ids or scores.
CLASS_LIMIT = 250_000


def count_table(scan: Scan, request: Request, spec: CountSpec, positive: Any) -> Any:
    """What the spec's counter gives for the rows of any table."""
    if not is_frame(scan.data) or scan.truth_from is not None:
        with open_rows(scan, request) as rows:
            return rows.count(spec, positive)
    request = request._replace(fields=request.fields + scan.filters)
    found = frame_rows(scan.data, request)
    truth = found.columns[0]
    if _may_be_one_score(request) and not has_class_axis(*found.columns[:2]):
        request = as_one_score(request)
    if request.slots(Role.CLASS_SCORES):
        first = (
            None
            if is_lazy(truth)
            else Batch(as_arguments(found._replace(columns=[c[:4096] for c in found.columns]), request))
        )
        request, spec = with_classes(request, spec, first, True)
    given, sides = as_arguments(frame_rows(scan.data, request), request), request.threshold
    threshold = sides and ([sides.value, *sides.others] if sides.others else sides.value)
    result = count_batch(*prepare(given._replace(threshold=None), spec, threshold, positive)).counts()
    _warn_of_repeats(request, result)
    return result


def _may_be_one_score(request: Request) -> bool:
    return request.swept and len(request.slots(Role.CLASS_SCORES)) == 1


def _has_class_axis(truth: Any, scores: Any) -> bool:
    """For columns as a reader gives them."""
    return holds_lists(scores.data if isinstance(scores, Values) else scores) and not holds_lists(truth)


def _warn_of_repeats(request: Request, result: Any) -> None:
    """Warn if the truth seems to have been scored against itself."""
    truth, has_header = show(request.truth, 200), request.reading.header
    for model, slot in enumerate(request.slots(Role.PRED)):
        name = request.columns[slot]
        if name == request.truth:
            problem = f"{truth} is named as the truth and as a prediction, so every row is right."
        elif may_be_one_column(request.truth, name, has_header) and not _has_misses(model_counts(result, model)):
            problem = f"{truth} and {show(name, 200)} may be two names for one column, since every row is right."
        else:
            continue
        warnings.warn(Words("{} If the truth is in another table, pass {truth_from}.", problem), stacklevel=5)


def _has_misses(counts: Counts) -> bool:
    _, misses, _, _ = counts.as_margins().table
    return bool(misses.any())


class ScoredRows:
    """The parts of one count. The schemas of files are checked here, before any rows are read."""

    def __init__(self, scan: Scan, request: Request, scratch: Path) -> None:
        self._scan, self._scratch, self._notes = scan, scratch, list[str]()
        self._request = request = request._replace(fields=request.fields + scan.filters, reading=scan.reading)
        self._join: Join | None = None
        if scan.data is None:
            if scan.filters or scan.truth_from:
                raise InputError(Words("{where} and {truth_from} apply to tables, but no table was named."))
            self.sources = [one_file(name, scratch) for name in request.columns]
            self._parts, self._name = pairs.parts(self.sources, request), str(self.sources[0])
        elif scan.truth_from is None:
            table = Table(scan, scratch, self._notes)
            self.sources, self._parts, self._name = table.sources, table.parts(request), str(table)
        else:
            ours, theirs = (Table(each, scratch, self._notes) for each in (scan, scan.truth_from))
            self._join = Join(ours, theirs, request, scratch, self._notes)
            self.sources, self._parts, self._name = ours.sources + theirs.sources, self._join.parts(), str(ours)
        kinds = {part.text: part.source for part in self._parts if part.text is not None}
        if len(kinds) > 1:
            raise InputError(
                f"The column {show(request.truth, 200)} is text in {kinds[True]} and numbers in {kinds[False]}. "
                "Text never matches a number: convert them to one type."
            )
        #: Whether the truth is text, if any part has types.
        self.text = next(iter(kinds), None)

    def count(self, spec: CountSpec, positive: Any, may_differ: bool = False) -> Any:
        """What the spec's counter gives. With `may_differ`, the two sides need not share a label."""
        scan, are_tables = self._scan, self._scan.data is not None
        is_piped = any(Path(source.path).parent == self._scratch for source in self.sources)
        if scan.scheduler is not None and (is_piped or self._join or not self.sources):
            problem = "A cluster cannot read this machine's standard input, streams or joins."
            raise InputError(problem, "save the rows where the workers can read them")
        if self._join is not None:
            self._join.spec = spec
        request, spec = self._with_scores(self._request._replace(ignore=spec.ignore), spec)
        check_positive(positive, request.threshold, spec)
        if spec.top_k and not request.slots(Role.CLASS_SCORES):
            raise InputError(Words("{top_k!s} needs {scores} with a score for each class."))
        spec = replace(spec, class_limit=CLASS_LIMIT) if are_tables else spec
        with runner(self._parts, request.threads, scan.progress, scan.scheduler) as running:
            counter, notes = count_parts(self._parts, request, spec, positive, self.text, running)
        if counter is None:
            raise InputError(f"There are no rows in {self._name}.")
        result = counter.counts()
        notes += self._checked(result, request, may_differ)
        if self._join is None:
            _warn_of_repeats(request, result)
        for note in [*self._notes, *sorted(set(notes))]:
            warnings.warn(note, stacklevel=5)
        return result

    def _with_scores(self, request: Request, spec: CountSpec) -> tuple[Request, CountSpec]:
        """The first rows tell how many scores a row has."""
        unscored = None
        for rows, part in self._first_rows(request) if request.slots(Role.CLASS_SCORES) else ():
            if _may_be_one_score(request) and not _has_class_axis(*rows.columns[:2]):
                return as_one_score(request), spec
            try:
                return with_classes(request, spec, as_batch(rows, request, part.typed), part.typed)
            except NoScoresError as error:
                unscored = error
        if unscored:
            raise unscored
        return request, spec

    def _first_rows(self, request: Request) -> Iterator[tuple[Rows, Part]]:
        steps = ((step, part) for part in self._parts for step in part.read(request._replace(again=True)))
        return ((step, part) for step, part in steps if isinstance(step, Rows) and step.size)

    def _checked(self, result: Any, request: Request, may_differ: bool) -> list[str]:
        """Raise for a result that cannot be what was meant, and return any warnings."""
        if isinstance(result, SweepCounts):
            self._check_some_rows(bool(result.total), result.dropped, request)
            return []
        # The scores of all classes are one model, though they may be many columns.
        models = len(request.slots(Role.PRED, Role.SCORE)) or 1
        matrices = [model_counts(result, model) for model in range(models)]
        has_labels = bool(request.slots(Role.PRED))
        self._check_some_rows(
            bool(matrices[0].table.any()) or (has_labels and matrices[0].dropped > 0), matrices[0].dropped, request
        )
        notes = [note for counts in matrices if has_labels and not may_differ for note in self._check_overlap(counts)]
        return notes + (case_notes(matrices[0].classes.labels) if self.text and self._scan.data is not None else [])

    def _check_some_rows(self, has_rows: bool, dropped: int, request: Request) -> None:
        tests = [request.fields[slot] for slot in request.slots(Role.FILTER)]
        if not has_rows and dropped and request.keeps_scores:
            raise InputError(f"All {dropped:,} rows were dropped: none has both a known truth and its scores.")
        if not has_rows and not dropped and tests:
            asked = " and ".join(f"{show(field.name)} as {' or '.join(map(show, field.accepted))}" for field in tests)
            raise InputError(f"No row to count in {self._name} has {asked}.", Words("check the spelling in {where!s}"))

    def _check_overlap(self, counts: Counts) -> list[str]:
        hits, misses, false_alarms, unanswered = counts.as_margins().table > 0
        actual, predicted = hits | misses | unanswered, hits | false_alarms
        if (actual & predicted).any() or not (actual.any() or counts.dropped) or (counts.ordered and predicted.any()):
            return []
        truth, pred = (show_some(counts.classes.where(side).labels) for side in (actual, predicted))
        message: str = Words(
            "The truth ({}) and the predictions ({}) share no label. Are these the right columns, and coded alike? "
            "If so, list every class in {labels}.",
            truth,
            pred or "all missing or unknown",
        )
        if not actual.any():
            message = f"All {counts.dropped:,} rows were dropped: none has a known label as both truth and prediction."
        # Two .npy files always give a result, which programs rely on, and so does a stream, as arrays do.
        is_strict = (
            self._scan.data is not None or len(self._request.slots(Role.PRED, Role.SLICE)) > 1 or self.text is None
        )
        if self.sources and is_strict:
            raise InputError(message)
        return [message]


@contextmanager
def open_rows(scan: Scan, request: Request) -> Iterator[ScoredRows]:
    with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
        yield ScoredRows(scan, request, Path(scratch))

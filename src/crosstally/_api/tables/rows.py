"""The rows of one count: find their parts, count those, and check what came out."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._backends import choose
from ..._core.errors import InputError, Words
from ..._engine.results.sweeps import is_exact, width_of
from ..._engine.threads import usable_cores
from ..._files import repeated_rows
from ..._files.batches import Binding, NoScoresError, holds_lists
from ..._files.fields import same_name
from ..._files.filters import made_strict, watched
from ..._files.formats.streams import is_frame
from ..._files.locations.listing import one_file
from ..._files.locations.scratch import scratch_folder
from ..._files.request import Field, Part, Request, Role, Rows, Source, agreed, truth_is_text
from ..._files.scan import Scan
from ..._files.tables import Table
from ..._files.where import no_row_error
from ..._inputs.columns import Values
from ..._inputs.dimensions import ArgMax
from ..._inputs.label_tables import TableCheck
from ..._inputs.layouts import has_class_axis
from ..._inputs.query import Query
from ..._scoring.tallies.tally import Tally
from .class_scores import as_one_score, may_be_one_score, with_classes, with_most_choices
from .feeding import cost_of, count_parts
from .frames import FrameRows
from .running import runner

if TYPE_CHECKING:
    from ..._files.formats.mask_values import GreyValues
    from ..._files.joins.joining import Join
    from ..._files.joins.runs import Runs
    from ..listing.lister import Lister

#: A column of a table with more distinct values than this is taken for ids or scores.
CLASS_LIMIT = 250_000
#: Threads that read from a store mostly wait, so there are at least this many.
_THREADS_FOR_STORES = 8
#: Declared classes are looked for among the first lines of text only if they are no more than this.
_SPELLED_CLASSES = 2**16


class TableRows:
    """Tables that have been found, or files that each hold a column. It is a source for `answer`."""

    #: See `answer.RowSource`.
    may_differ = False

    def __init__(self, scan: Scan, scratch: Path) -> None:
        if scan.data is None and not scan.runs and (scan.filters or scan.truth_from or scan.reading.tags):
            raise InputError(Words("{where}, {tags} and {truth_from} apply to tables, but no table was named."))
        self._scan = scan = replace(scan, filters=watched(scan.filters))
        self._scratch = scratch
        self._notes = list[str]()
        self._warned = set[str]()
        scans = [] if scan.data is None else [scan]
        scans += [replace(run.table, filters=watched(run.table.filters)) for run in scan.runs]
        if scan.truth_from is not None:
            scans.append(replace(scan.truth_from, filters=watched(scan.truth_from.filters)))
        self._tables = [Table(each, scratch, self._notes) for each in scans]
        if scan.default_truth is not None and not (scan.truth_from and scan.on):
            raise InputError(
                Words("{default_truth} is for ids that the truth lacks, so it needs {truth_from} and {on}.")
            )
        #: The last join, which knows how many ids got the default truth.
        self._join: Join | Runs | None = None
        self._greys: GreyValues | None = None
        self._column_files: dict[str, Source] = {}
        self.can_repeat = all(table.can_repeat for table in self._tables)
        #: What the rows have shown of tables of labels.
        self.tables = None if scan.flatten else TableCheck()

    def sources(self, columns: Sequence[str]) -> list[Source]:
        """The files that these columns are read from."""
        if self._tables:
            return [source for table in self._tables for source in table.sources]
        if columns and self.has_masks(columns[0]):
            from ..._files.formats import masks

            folders = [name for name in columns if name not in masks.COLUMNS or Path(name).is_dir()]
            return [file for folder in folders for file in masks.files_in(folder).values()]
        for name in columns:
            if name not in self._column_files:
                self._column_files[name] = one_file(name, self._scratch)
        return [self._column_files[name] for name in columns]

    def has_masks(self, truth: str) -> bool:
        return self._scan.has_masks(truth)

    def truth_is_text(self, truth: str, others: Sequence[str]) -> bool | None:
        """None unless its files have types."""
        if self.has_masks(truth):
            return False
        if not self._tables:
            from ..._files.formats import pairs

            return pairs.truth_is_text(self.sources([truth, *others]))
        table = self._tables[-1]
        return table.truth_is_text(Request((Field(truth, Role.TRUTH),), 1, table.scan.reading))

    def count(self, query: Query, lister: "Lister | None" = None, shown: Sequence[str] = ()) -> Tally:
        """A `lister` sees the rows as they are counted, with the columns that are to be `shown`."""
        try:
            tally = self._count(query, lister, shown)
        except InputError as error:
            if error.argument and error.row is None and len(self._tables) == 1 and self._tables[0].stop_grouping():
                self._count(query)
            raise
        if made_strict([*self._scan.filters, *(field for table in self._tables for field in table.scan.filters)]):
            if not self.can_repeat:
                problem = "A filter's number has several spellings in the stream, such as 7 and 007."
                raise InputError(problem, "filter the stream first")
            tally = self._count(query, lister, shown)
        for note in dict.fromkeys(self._notes):
            if note not in self._warned:
                warnings.warn(note, stacklevel=5)
        self._warned.update(self._notes)
        self._check_rows_are_cases(tally, query)
        return tally

    def _check_rows_are_cases(self, tally: Tally, query: Query) -> None:
        scan = self._scan
        if len(self._tables) == 1 and self.can_repeat and not scan.flatten:
            repeated_rows.check_not_counts(tally, query, self._tables[0].columns, self._count)
        # A join on ids has refused any that repeat.
        for table in () if scan.on else self._tables:
            for source in filter(repeated_rows.is_harness_log, table.sources):
                own = tuple(field for field in (*scan.filters, *table.scan.filters) if same_name(field.name, "filter"))
                alone = TableRows(Scan(source.path, table.scan.reading, own), self._scratch)
                repeated_rows.check_one_filter(source, query, alone._count)

    def _count(self, query: Query, lister: "Lister | None" = None, shown: Sequence[str] = ()) -> Tally:
        scan = self._scan
        if lister is not None and scan.scheduler is not None:
            raise InputError("Rows are listed by this machine, and not by a cluster.", Words("leave out {scheduler}"))
        threads = query.threads or usable_cores()
        fields = (*scan.filters, *(Field(name, Role.SHOWN) for name in shown))
        request = Request(fields, threads, scan.reading, query.ignore, declared=_spellings(query))
        request = request.asking(query.dimensions)._replace(numbers_rows=lister is not None)
        sources = self.sources(request.columns)
        name = str((self._tables or sources)[0])
        self._check(sources, query)
        if _is_multilabel(scan, query):
            from ..._files import multilabel

            parts, stored = self._parts(multilabel.as_stored(request), query)
            request = request._replace(class_names=stored.class_names, in_utc=stored.in_utc)
            parts, query = multilabel.as_lists(parts, request, query)
        else:
            parts, request = self._parts(request, query)
        text = truth_is_text(parts, request)
        query = with_most_choices(query, request, (rows for rows, _ in _first_rows(parts, request)))
        binding = Binding(query.dimensions, request, self.tables, query.ignore)
        backend = choose(query.backend, cost_of(parts, binding))
        binding = binding.with_request(unpacks=backend.name == "numba")
        # To group by the rank of a score, an engine must know what the scores stand for.
        engine = self._tables[0].engine if query.ranks_scores and self._is_one_plain_table(query) else None
        first = [] if engine is None else [parts[0]._replace(read=engine.first_rows)]
        query = self._with_scores(query, binding, [*first, *parts], name)
        query.check_model()
        binding = binding.of(query.dimensions)
        if engine is not None and not _needs_every_score(query, partial(engine.count, binding.request)):
            parts = self._tables[0].grouped_parts(binding.request, query) or parts
        if scan.scheduler is not None:
            # What the workers see of tables of labels does not come back.
            next((binding.batch(rows, part.typed) for rows, part in _first_rows(parts, binding.request)), None)
        if self._tables:
            query = query._replace(class_limit=CLASS_LIMIT)
        if query.threads is None and any(source.store for source in sources):
            threads = max(threads, _THREADS_FOR_STORES)
        with runner(parts, threads, scan.progress, scan.scheduler) as running:
            counter, notes = count_parts(parts, binding, query, text, backend, running, lister)
        if counter is None:
            raise _no_rows(name)
        if self.tables is not None:
            self.tables.check()
        if self._greys is not None:
            self._greys.check()
        tally = counter.finish()
        if (error := no_row_error(request.filters, name)) and not tally.has_rows:
            raise error
        self._notes += sorted(set(notes))
        if self._join is not None and self._join.defaulted:
            return tally.with_defaulted(self._join.defaulted)
        return tally

    def _is_one_plain_table(self, query: Query) -> bool:
        return len(self._tables) == 1 and not self._scan.runs and not _is_multilabel(self._scan, query)

    def _parts(self, request: Request, query: Query) -> tuple[list[Part], Request]:
        """The schemas of files are checked here, before any rows are read."""
        if self.has_masks(request.truth.name):
            from ..._files.formats import mask_values, masks

            # An image is no table of labels, whatever it looks like.
            self.tables = None
            self._greys = mask_values.GreyValues(query.ignore)
            return masks.parts(request, query, self._greys), request
        if not self._tables:
            from ..._files.formats import pairs

            return pairs.parts(self.sources(request.columns), request, query.invalid == "wrong"), request
        if self._scan.runs:
            from ..._files.joins.runs import Runs

            self._join = Runs(self._scan, self._tables, request, query, self._scratch, self._notes)
            return self._join.parts(), request
        if len(self._tables) == 1:
            request = request._replace(skipping=tuple(request.filters))
            grouped = [] if query.ranks_scores else self._tables[0].grouped_parts(request, query)
            parts = grouped or self._tables[0].parts(request)
            return parts, agreed(request, (request, parts))
        from ..._files.joins.joining import Join

        ours, theirs = self._tables
        self._join = Join(ours, theirs, request, query, self._scratch, self._notes)
        return self._join.parts(), request

    def _check(self, sources: Sequence[Source], query: Query) -> None:
        piped = (source for source in sources if Path(source.path).parent == self._scratch)
        if self._scan.scheduler is not None and (any(piped) or len(self._tables) > 1 or not sources):
            problem = "A cluster cannot read this machine's standard input, streams or joins."
            raise InputError(problem, "save the rows where the workers can read them")
        if self._scan.scheduler is not None and self.has_masks(query.dimensions.truth.name):
            raise InputError("Masks are read by this machine, and not by a cluster.", Words("leave out {scheduler}"))
        if query.dimensions.has_verdicts and self._scan.truth_from and not self._scan.runs:
            raise InputError(Words("{correct} has no truth to take from {truth_from}."), "leave that out")
        if query.dimensions.axis == 0 and len(self._tables) == 1 and len(sources) > 1:
            raise InputError(Words("{axis:0} numbers the rows of one file."), Words("name a column of ids in {by}"))

    def _with_scores(self, query: Query, binding: Binding, parts: Sequence[Part], name: str) -> Query:
        """The first rows tell how many scores a row has."""
        model = query.dimensions.model
        error = no_row_error(binding.request.filters, name) or _no_rows(name)
        if not isinstance(model, ArgMax):
            return query
        for rows, part in _first_rows(parts, binding.request):
            columns = dict(zip(binding.request.fields, rows.columns, strict=True))
            if may_be_one_score(query) and not _has_class_axis(columns[query.dimensions.truth], columns[model.field]):
                return as_one_score(query)
            try:
                return with_classes(query, model, binding.batch(rows, part.typed), part.typed, binding.request)
            except NoScoresError as unscored:
                error = unscored
        raise error


def _is_multilabel(scan: Scan, query: Query) -> bool:
    """Whether the labels of a row are in several columns, or are a set of tags."""
    return bool(scan.reading.tags or query.dimensions.truth.columns)


def _needs_every_score(query: Query, rows: Callable[[], int]) -> bool:
    """The rows are counted only if it depends on their number."""
    return is_exact(query, rows() if query.sweep == "auto" else 0, width_of(query))


def _no_rows(name: str) -> InputError:
    return InputError(f"There are no rows in {name}.")


def _first_rows(parts: Sequence[Part], request: Request) -> Iterator[tuple[Rows, Part]]:
    steps = ((step, part) for part in parts for step in part.read(request._replace(again=True, is_a_glance=True)))
    return ((step, part) for step, part in steps if isinstance(step, Rows) and step.size)


def _has_class_axis(truth: Any, scores: Any) -> bool:
    """For columns as a reader gives them."""
    if isinstance(scores, Values):
        scores = scores.data
    if isinstance(truth, np.ndarray) and isinstance(scores, np.ndarray):
        return has_class_axis(truth, scores)
    return holds_lists(scores) and not holds_lists(truth)


def _spellings(query: Query) -> frozenset[str]:
    if query.declared is None or query.declared.size > _SPELLED_CLASSES:
        labels = []
    else:
        labels = list(query.declared.labels)
    return frozenset(str(label) for label in (*labels, query.ignore) if label is not None)


@contextmanager
def open_rows(scan: Scan | TableRows, query: Query) -> Iterator[TableRows | FrameRows]:
    if isinstance(scan, TableRows):
        yield scan
        return
    is_joined = scan.truth_from is not None or scan.default_truth is not None
    if is_frame(scan.data) and not is_joined and not _is_multilabel(scan, query):
        yield FrameRows(scan)
        return
    with scratch_folder() as scratch:
        yield TableRows(scan, scratch)

"""One table, of files or not, as the parts that a request reads."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from heapq import nlargest
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._core.errors import InputError, Words
from .._inputs.query import Query
from .fields import NoColumnError, columns_of, matches, same_name
from .filters import filter_of
from .formats import delta, omitted
from .locations.listing import identity, list_files
from .locations.opening import format_of, named_format
from .locations.ranges import REQUESTS
from .locations.shards import left_out
from .request import Field, Part, Request, Role, Rows, Source, name_of_all
from .scan import Scan

if TYPE_CHECKING:
    from .engines.tables import EngineTable
    from .formats.streams import Streamed

#: The formats whose reader has a name of its own.
_READERS = {"csv": "delimited", "json": "json_lines"}
#: The readers that take several small files at a time.
_JOINING = {"parquet": "parquet", "csv": "delimited_runs"}


def _reader(kind: str) -> Any:
    """A command would take longer to import all the readers than to read a small file."""
    return import_module(f".formats.{_READERS.get(kind, kind)}", __package__)


class Table:
    def __init__(self, scan: Scan, scratch: Path, notes: list[str]) -> None:
        self.scan = scan
        paths = scan.paths
        #: Whether it was named by paths. Its dates are then text.
        self.is_stored = paths is not None
        self.engine: EngineTable | None = None
        self._streamed: Streamed | None = None
        if paths is None or delta.is_folder(paths):
            self._open_stream(scratch)
        self.sources, self._strays = list_files(() if self._streamed else paths or (), scratch, notes)
        self._notes = notes
        self.can_repeat = self._streamed is None or self._streamed.can_repeat
        if self._streamed is None and not self.sources:
            raise InputError("There are no files to count.")

    def _open_stream(self, scratch: Path) -> None:
        from .engines.tables import EngineTable, is_engine_table
        from .formats.streams import Streamed

        if paths := self.scan.paths:
            self._streamed = Streamed(delta.DeltaRows.at(paths[0]), scratch, repr(paths[0]))
            return
        if is_engine_table(self.scan.data):
            self.engine = EngineTable(self.scan.data)
        self._streamed = Streamed(self.engine or self.scan.data, scratch)

    def __str__(self) -> str:
        if not self.sources:
            if not self.scan.paths:
                return "the table"
            return repr(self.scan.paths[0])
        return name_of_all(self.sources)

    def check_order(self) -> None:
        """For pairing rows by position."""
        if self._streamed is not None and not self._streamed.has_order:
            problem = f"The rows of {self} have no order, so they do not pair by position."
            raise InputError(problem, Words("name an id in {on}"))

    def is_the_same_as(self, other: "Table") -> bool:
        if self.sources:
            return list(map(identity, self.sources)) == list(map(identity, other.sources))
        return self.scan.data is other.scan.data or (self.is_stored and self.scan.paths == other.scan.paths)

    def grouped_parts(self, request: Request, query: Query) -> list[Part]:
        """If the table is an engine's, and the engine can group its rows for this query."""
        if self.engine is None:
            return []
        from .engines.grouping import grouped_parts

        return grouped_parts(self.engine, request, query)

    def stop_grouping(self) -> bool:
        """Have the rows themselves read from now on, if that would let an error name its row."""
        if self.engine is None or not self.engine.has_order:
            return False
        self.engine = None
        return True

    def parts(self, request: Request) -> list[Part]:
        """Files are passed over if their folders fail a filter that may skip rows, unless all of them do."""
        if self._streamed is not None:
            return self._streamed.parts(request)
        self._check_strays(request)
        sources: Sequence[Source] = self.sources
        # The footers of Parquet also let a file be skipped, and say how many rows that has.
        for field in () if request.numbers_rows else request.skipping:
            sources = _pruned(sources, field, request)
        sources = sources or self.sources[:1]
        if not any(source.store for source in sources):
            return [part for kind, run in groupby(sources, format_of) for part in self._joint_parts(kind, run, request)]
        with ThreadPoolExecutor(REQUESTS, "crosstally") as pool:
            each = pool.map(partial(_parts, request=request, json_shards=self._largest_json), sources)
            return [part for parts in each for part in parts]

    def _joint_parts(self, kind: str, sources: Iterable[Source], request: Request) -> list[Part]:
        """For files of one format, on this machine."""
        if kind in _JOINING:
            return list(_reader(_JOINING[kind]).joint_parts(sources, request))
        return [part for source in sources for part in _parts(source, request, self._largest_json)]

    @cached_property
    def _largest_json(self) -> list[Source]:
        """Empty unless there are several shards of JSON."""
        shards = [source for source in self.sources if named_format(source.path) == "json"]
        if len(shards) > 1:
            return nlargest(omitted.MOST_ASKED, shards, key=lambda source: source.size)
        return []

    def truth_is_text(self, request: Request) -> bool | None:
        """As the first file that has types says."""
        if self._streamed is not None:
            return self._streamed.parts(request)[0].text
        kinds = (part.text for source in self.sources for part in _parts(source, request))
        return next((text for text in kinds if text is not None), None)

    def _check_strays(self, request: Request) -> None:
        fields = tuple(field for field in request.fields if field.role is not Role.FILTER)
        labels = request._replace(fields=fields, skipping=())
        for stray in self._strays:
            if _surely_has_columns(stray, labels):
                raise left_out(stray.name)
        if self._strays:
            listed = ", ".join(map(str, self._strays[:5])) + ", ..." * (len(self._strays) > 5)
            self._notes.append(f"Not read, because they lack the columns: {listed}.")

    def has(self, field: Field, beside: Sequence[Field], request: Request) -> bool:
        """Whether it has a column. Those `beside` it tell which line is a header."""
        try:
            self._look_for(request._replace(fields=(*beside, field)))
        except NoColumnError:
            return False
        return True

    def columns(self) -> Sequence[str]:
        return columns_of(lambda field: self._look_for(Request((field,), 1)))

    def _look_for(self, request: Request) -> None:
        request = request._replace(reading=self.scan.reading, skipping=())
        if self._streamed is not None:
            self._streamed.has(request)
        else:
            _has_rows(self.sources[0], request, self._largest_json)


def _has_rows(source: Source, request: Request, json_shards: Sequence[Source] = ()) -> bool:
    """Raises if it lacks a column."""
    first = _parts(source, request, json_shards)[:1]
    return any(isinstance(step, Rows) for part in first for step in part.read(request))


def _surely_has_columns(source: Source, request: Request) -> bool:
    with suppress(InputError):
        return _has_rows(source, request)
    return False


def _pruned(sources: Sequence[Source], field: Field, request: Request) -> list[Source]:
    """The files that a filter may let rows pass from. A column of their own takes the place of their folder's."""
    test = filter_of(field)
    kept: list[Source] = []
    others: list[Source] = []
    for source in sources:
        values = list(source.constants.values())
        may_pass = all(test.may_take(values[at]) for at in matches(field.name, list(source.constants)))
        (kept if may_pass else others).append(source)
    # The files of one table have the same columns, so one of each kind speaks for the rest.
    for source in others[:1] + kept[:1] if others else ():
        outside = {key: value for key, value in source.constants.items() if not same_name(key, field.name)}
        if _surely_has_columns(source._replace(constants=outside), request._replace(skipping=())):
            return list(sources)
    return kept


def _parts(source: Source, request: Request, json_shards: Sequence[Source] = ()) -> list[Part]:
    if (kind := format_of(source)) == "npy":
        raise InputError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    if kind == "json":
        return list(_reader(kind).parts(source, request, json_shards))
    return list(_reader(kind).parts(source, request))

"""One side of a join, as something that DuckDB can query: its own Parquet files, or temporary ones."""

import glob
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import InputError, Words
from ..._core.extras import require
from ..._inputs.class_labels import NO_LABEL
from ..._inputs.columns import from_array
from .. import duck
from ..filters import chosen
from ..formats import parquet
from ..formats.arrow_tables import as_plain, is_text
from ..formats.parquet_footer import Footer
from ..formats.streams import arrow_columns
from ..locations.opening import format_of
from ..request import Field, Part, Request, Role, Rows, Signal, mixed_types
from ..tables import Table
from ..text.cells import as_cells
from .spans import NumberedRows


class Side(NamedTuple):
    name: str
    #: A query with a column for each field, named c0, c1 and so on, and the columns `layout` and `number`.
    query: str
    typed: bool
    #: The types of the fields in each layout, which is a run of files with the same ones. DuckDB widens them to one.
    layouts: list[tuple[Any, ...]]
    #: If there were tests: a query of all the rows, with a column `passes`.
    unfiltered: str = ""
    #: Its name in a join, and its fields, of which the ids come last.
    alias: str = ""
    fields: tuple[Field, ...] = ()
    #: SQL for each id, as it is compared with those of the other sides.
    keys: tuple[str, ...] = ()

    @property
    def table(self) -> str:
        return f"{self.query} {self.alias}"

    @property
    def ids(self) -> list[str]:
        """SQL for each id, as it is stored."""
        return [f"{self.alias}.c{at}" for at, field in enumerate(self.fields) if field.role is Role.ID]

    def size(self, connection: Any) -> int:
        """Raises if tests have left no row."""
        rows: int = connection.sql(f"SELECT count(*) FROM {self.query}").fetchall()[0][0]
        if not rows and self.unfiltered:
            raise InputError(f"No row in {self.name} passes the filter.", Words("check the spelling in {where!s}"))
        return rows

    def in_own_zone(self, column: Any, field: Field) -> Any:
        """DuckDB gives every time that has a zone in this machine's."""
        zone = getattr(self.layouts[0][self.fields.index(field)], "tz", None)
        if zone is None or getattr(column.type, "tz", None) is None:
            return column
        return column.cast(require("pyarrow", "files").timestamp(column.type.unit, zone))

    def types(self, connection: Any) -> list[Any]:
        """Those of the fields, once DuckDB has widened them."""
        return list(
            connection.sql(f"SELECT * EXCLUDE (layout, number) FROM {self.query} LIMIT 0").to_arrow_table().schema.types
        )


class _File(NamedTuple):
    """Parquet that DuckDB can read."""

    path: str
    #: The name and the type of each field's column.
    columns: tuple[tuple[str, Any], ...]
    #: The part that it is, or is a copy of.
    source: str
    typed: bool
    #: Only if they are to be numbered.
    rows: int = 0


class SideReader:
    """The rows of a table that pass some `tests`. With `prune`, files and row groups that fail them are not read."""

    def __init__(self, table: Table, fields: Sequence[Field], tests: Sequence[Field], request: Request, prune: bool):
        self._table = table
        self._kept = len(fields)
        self.request = request._replace(fields=(*fields, *tests), reading=table.scan.reading, again=False, skipping=())
        self.parts = table.parts(self.request._replace(skipping=tuple(tests) * (prune and not request.numbers_rows)))

    @property
    def class_labels(self) -> set[Field]:
        """The fields in which -1 is no label."""
        codings = (zip(self.request.fields, part.codings, strict=False) for part in self.parts)
        return {field for pairs in codings for field, coding in pairs if coding.class_names}

    def numbered(self, coded: Request) -> NumberedRows:
        return NumberedRows(str(self._table), self.parts, self._with_coding(coded))

    def _with_coding(self, coded: Request) -> Request:
        """`coded` has the coding that both sides share."""
        return self.request._replace(class_names=coded.class_names, in_utc=coded.in_utc)

    def side(self, alias: str, coded: Request, scratch: Path, notes: list[str]) -> Side:
        # Whether -1 is ignored or missing is not known yet, so it stays until the rows have been joined.
        request = self._with_coding(coded)._replace(ignore=NO_LABEL)
        files = self._own_files(request)
        if files is None:
            files = [file for part in self.parts if (file := _copied(part, request, self._kept, scratch, notes))]
        if not files:
            raise InputError(f"There are no rows in {self._table}.")
        _check_types(files, request.fields[: self._kept])
        runs = [list(run) for _, run in groupby(files, lambda file: file.columns)]
        selects = [_query(run, number, runs, request.numbers_rows) for number, run in enumerate(runs)]
        query = f"({' UNION ALL '.join(selects)})"
        types = [tuple(kind for _, kind in run[0].columns) for run in runs]
        side = Side(str(self._table), query, all(part.typed for part in self.parts), types)
        side = side._replace(alias=alias, fields=request.fields[: self._kept])
        if len(request.fields) == self._kept:
            return side
        unfiltered = f"(SELECT * RENAME c{self._kept} AS passes FROM {query})"
        return side._replace(query=f"(SELECT * EXCLUDE passes FROM {unfiltered} WHERE passes)", unfiltered=unfiltered)

    def _own_files(self, request: Request) -> list[_File] | None:
        """The table's files, if DuckDB can read them where they are."""
        sources = self._table.sources
        are_local = all(source.store is None and format_of(source) == "parquet" for source in sources)
        if not (sources and are_local and len(request.fields) == self._kept):
            return None
        files = []
        for source in sources:
            if (columns := parquet.plain_columns(source, request)) is None:
                return None
            rows = sum(Footer(source).rows) if request.numbers_rows else 0
            files.append(_File(source.path, columns, source.name, True, rows))
        # DuckDB does not compare the checksums of pages, and our own reader does.
        for part in self.parts if any(Footer(source).has_checksums() for source in sources) else ():
            deque(part.read(request), 0)
        return files


def _check_types(files: Sequence[_File], fields: Sequence[Field]) -> None:
    """DuckDB would make text of the numbers. An id matches either way."""
    for slot, field in enumerate(fields):
        sources = {is_text(file.columns[slot][1]): file.source for file in files if file.typed}
        if True in sources and False in sources and field.role not in (Role.ID, Role.FILTER):
            raise mixed_types(field.name, sources[True], sources[False])


def _query(files: Sequence[_File], number: int, runs: Sequence[Sequence[_File]], numbers_rows: bool) -> str:
    floating = require("pyarrow", "files").types.is_floating
    columns = []
    for at, (name, kind) in enumerate(files[0].columns):
        # Beside a float32, DuckDB would round integers to that.
        is_widened = floating(kind) and any(run[0].columns[at][1] != kind for run in runs)
        is_widened = is_widened and not any(is_text(run[0].columns[at][1]) for run in runs)
        columns.append(f"{duck.quoted(name)}{'::DOUBLE' * is_widened} AS c{at}")
    paths = ", ".join(duck.literal(glob.escape(file.path)) for file in files)
    options = "union_by_name = true, hive_partitioning = false"
    row = "NULL"
    if numbers_rows:
        before = sum(file.rows for run in runs[:number] for file in run)
        starts = list(accumulate((file.rows for file in files), initial=before))
        row = f"{starts}[file_index::BIGINT + 1] + file_row_number"
    return f"SELECT {number} AS layout, {row} AS number, {', '.join(columns)} FROM read_parquet([{paths}], {options})"


def _copied(part: Part, request: Request, kept: int, scratch: Path, notes: list[str]) -> _File | None:
    """A Parquet file with a part's first `kept` fields, and whether it passes the rest. None if it has no rows."""
    path = scratch / f"side-{uuid.uuid4().hex}.parquet"
    writer = None
    rows = 0
    with ExitStack() as stack:
        for step in part.read(request):
            if isinstance(step, Signal):
                stack.close()
                writer = None
                rows = 0
            elif isinstance(step, str):
                notes.append(step)
            elif isinstance(step, Rows):
                table = _as_table(step, request, kept, part.typed)
                writer = writer or stack.enter_context(
                    require("pyarrow.parquet", "files").ParquetWriter(path, table.schema)
                )
                writer.write_table(table)
                rows += table.num_rows
    if writer is None or not rows:
        return None
    return _File(str(path), tuple((field.name, field.type) for field in writer.schema), part.source, part.typed, rows)


def _as_table(rows: Rows, request: Request, kept: int, typed: bool) -> Any:
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    read = zip(arrow_columns(rows), request.fields, strict=True)
    columns = [column if field.is_bound and at >= kept else as_plain(column) for at, (column, field) in enumerate(read)]
    for slot in request.slots(Role.ID) if not typed else ():
        if is_text(columns[slot].type):
            trimmed = compute.utf8_trim_whitespace(columns[slot])
            columns[slot] = compute.if_else(compute.equal(trimmed, ""), None, trimmed)
    masks = [passing(column, field, typed) for column, field in zip(columns[kept:], request.fields[kept:], strict=True)]
    copied = columns
    if masks:
        copied = [*columns[:kept], np.logical_and.reduce(masks)]
    return arrow.table(copied, list(map(str, range(len(copied)))))


def passing(column: Any, field: Field, typed: bool) -> Any:
    """The rows of an Arrow column that a filter or a mask lets pass."""
    if not typed and not field.is_time:
        cells, _ = as_cells(column, len(column), field.is_number)
        column = from_array(cells.data, field.name, *cells[1:])
    return chosen(column, field)

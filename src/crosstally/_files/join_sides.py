"""One side of a join, as something that DuckDB can query: its own Parquet files, or temporary ones."""

import glob
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.extras import require
from .._inputs.chunked import is_list
from .._inputs.columns import from_array
from . import duck, parquet
from .batches import chosen
from .cells import as_cells
from .opening import format_of
from .request import Constant, Field, Part, Request, Role, Rows, Signal
from .streams import arrow_columns
from .tables import Table


class Side(NamedTuple):
    name: str
    #: A query with a column for each field, named c0, c1 and so on.
    query: str
    typed: bool


def side_of(
    table: Table, fields: Sequence[Field], tests: Sequence[Field], request: Request, scratch: Path, notes: list[str]
) -> Side:
    """The rows that pass the `tests`."""
    request = request._replace(fields=(*fields, *tests), reading=table.scan.reading, again=False)
    sources = table.sources
    if sources and not tests and all(source.store is None and format_of(source) == "parquet" for source in sources):
        names, *others = {parquet.plain_columns(source, request) for source in sources}
        if names is not None and not others:
            return Side(str(table), _query([source.path for source in sources], names), True)
    parts = table.parts(request, prune=bool(tests))
    copies = [path for part in parts if (path := _copied(part, request, len(fields), scratch, notes))]
    if not copies:
        raise InputError(f"There are no rows in {table}" + (" that pass the filter." if tests else "."))
    return Side(str(table), _query(copies, list(map(str, range(len(fields))))), all(part.typed for part in parts))


def _query(paths: Sequence[str], columns: Sequence[str]) -> str:
    files = ", ".join(duck.literal(glob.escape(path)) for path in paths)
    named = ", ".join(f"{duck.quoted(name)} AS c{at}" for at, name in enumerate(columns))
    return f"(SELECT {named} FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false))"


def _copied(part: Part, request: Request, kept: int, scratch: Path, notes: list[str]) -> str | None:
    """A Parquet file with the first `kept` fields of a part, unless it has no rows."""
    path, writer, rows = scratch / f"side-{uuid.uuid4().hex}.parquet", None, 0
    with ExitStack() as stack:
        for step in part.read(request):
            if isinstance(step, Signal):
                stack.close()
                writer, rows = None, 0
            elif isinstance(step, str):
                notes.append(step)
            elif isinstance(step, Rows):
                table = _as_table(step, request, kept, part.typed)
                writer = writer or stack.enter_context(
                    require("pyarrow.parquet", "files").ParquetWriter(path, table.schema)
                )
                writer.write_table(table)
                rows += table.num_rows
    return str(path) if rows else None


def _as_table(rows: Rows, request: Request, kept: int, typed: bool) -> Any:
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    filled = [arrow.repeat(c.value, rows.size) if isinstance(c, Constant) else c for c in rows.columns]
    columns = [_plain(column) for column in arrow_columns(rows._replace(columns=filled))]
    for slot in request.slots(Role.ID) if not typed else ():
        trimmed = compute.utf8_trim_whitespace(columns[slot].cast(arrow.string()))
        columns[slot] = compute.if_else(compute.equal(trimmed, ""), None, trimmed)
    table = arrow.table(columns[:kept], list(map(str, range(kept))))
    masks = [passing(column, field, typed) for column, field in zip(columns[kept:], request.fields[kept:], strict=True)]
    return table.filter(np.logical_and.reduce(masks)) if masks else table


def passing(column: Any, field: Field, typed: bool) -> Any:
    """The rows of an Arrow column that a filter or a mask lets pass."""
    if not typed:
        cells, _ = as_cells(column, len(column), False)
        column = from_array(cells.data, field.name, *cells[1:])
    return chosen(column, field)


def _plain(column: Any) -> Any:
    """Without dictionaries and views, which differ from batch to batch or which Parquet lacks."""
    arrow = require("pyarrow", "files")

    def plain(kind: Any) -> Any:
        if is_list(kind):
            return arrow.list_(plain(kind.value_type))
        if arrow.types.is_dictionary(kind):
            return plain(kind.value_type)
        return arrow.string() if arrow.types.is_string_view(kind) else kind

    return column.cast(plain(column.type))

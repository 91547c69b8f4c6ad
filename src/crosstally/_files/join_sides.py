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
from .._inputs.columns import from_array
from . import duck, parquet
from .arrow_tables import as_plain, is_text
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
    #: If there were tests: a query of all the rows, with a last column `passes`.
    unfiltered: str = ""


def side_of(
    table: Table,
    fields: Sequence[Field],
    tests: Sequence[Field],
    request: Request,
    scratch: Path,
    notes: list[str],
    prune: bool,
) -> Side:
    """The rows that pass the `tests`. With `prune`, files whose folders fail them are not even among the unfiltered."""
    request = request._replace(fields=(*fields, *tests), reading=table.scan.reading, again=False)
    sources = table.sources
    if sources and not tests and all(source.store is None and format_of(source) == "parquet" for source in sources):
        stored, *others = {parquet.plain_columns(source, request) for source in sources}
        if stored is not None and not others:
            return Side(str(table), _query([source.path for source in sources], stored), True)
    parts = table.parts(request, prune=prune and bool(tests))
    copies = [path for part in parts if (path := _copied(part, request, len(fields), scratch, notes))]
    if not copies:
        raise InputError(f"There are no rows in {table}.")
    names, typed = list(map(str, range(len(fields) + bool(tests)))), all(part.typed for part in parts)
    if not tests:
        return Side(str(table), _query(copies, names), typed)
    unfiltered = f"(SELECT * RENAME c{len(fields)} AS passes FROM {_query(copies, names)})"
    return Side(str(table), f"(SELECT * EXCLUDE passes FROM {unfiltered} WHERE passes)", typed, unfiltered)


def _query(paths: Sequence[str], columns: Sequence[str]) -> str:
    files = ", ".join(duck.literal(glob.escape(path)) for path in paths)
    named = ", ".join(f"{duck.quoted(name)} AS c{at}" for at, name in enumerate(columns))
    return f"(SELECT {named} FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false))"


def _copied(part: Part, request: Request, kept: int, scratch: Path, notes: list[str]) -> str | None:
    """A Parquet file with a part's first `kept` fields, and whether it passes the rest. None if it has no rows."""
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
    columns = [as_plain(column) for column in arrow_columns(rows._replace(columns=filled))]
    for slot in request.slots(Role.ID) if not typed else ():
        if is_text(columns[slot].type):
            trimmed = compute.utf8_trim_whitespace(columns[slot])
            columns[slot] = compute.if_else(compute.equal(trimmed, ""), None, trimmed)
    masks = [passing(column, field, typed) for column, field in zip(columns[kept:], request.fields[kept:], strict=True)]
    copied = [*columns[:kept], np.logical_and.reduce(masks)] if masks else columns
    return arrow.table(copied, list(map(str, range(len(copied)))))


def passing(column: Any, field: Field, typed: bool) -> Any:
    """The rows of an Arrow column that a filter or a mask lets pass."""
    if not typed:
        cells, _ = as_cells(column, len(column), False)
        column = from_array(cells.data, field.name, *cells[1:])
    return chosen(column, field)

"""The reader for JSON Lines, and for a JSON array of objects. DuckDB parses, and streams the cells as text."""

import codecs
import glob
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core.errors import InputError, show
from .._core.extras import require
from .._inputs.columns import Values
from .cells import arrow_cells, constant_cells, text_batch
from .listing import is_empty, is_gzip, opened
from .request import Part, Request, Source, Step, locate, matches

BATCH_ROWS = 2**17
_PORTION = 2**23
#: A file's name is never part of the SQL.
_FILE = "$path, compression = $compression, format = 'auto', hive_partitioning = false"


def parts(source: Source, request: Request) -> list[Part]:
    return [Part(source.name, Path(source.path).stat().st_size, partial(_steps, source))]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    if is_empty(source):
        yield f"{source} is empty."
        return
    with _without_mark(source) as plain, _connect(source, request.threads) as connection:
        yield from _rows(connection, plain, request)
    yield from _check_the_end(source)


@contextmanager
def _without_mark(source: Source) -> Iterator[Source]:
    """DuckDB refuses a byte-order mark, so it gets a temporary copy of a file that has one."""
    with opened(source, "rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            yield source
            return
        with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
            with Path(scratch, "copy").open("wb") as copy:
                shutil.copyfileobj(file, copy)
            yield source._replace(path=copy.name)


@contextmanager
def _connect(source: Source, threads: int) -> Iterator[Any]:
    duckdb, arrow = require("duckdb", "files"), require("pyarrow", "files")
    try:
        with duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
            yield connection
    except (duckdb.Error, arrow.ArrowException, OSError) as error:
        # What follows these words is advice on DuckDB's own options.
        reason = " ".join(re.split(r"\bTry [\w-]+ing|\nLINE \d", str(error))[0].split())
        raise InputError(f"{source} is truncated or malformed: {reason.rpartition('Error: ')[2][:500]}") from None


def _rows(connection: Any, source: Source, request: Request) -> Iterator[Step]:
    values = {"path": glob.escape(source.path), "compression": "gzip" if is_gzip(source) else "uncompressed"}
    objects = f"(FROM read_json_objects({_FILE}) LIMIT $rows)"
    probe = f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM {objects} ORDER BY key"
    # A key may first appear late in the file.
    for rows in (2048, None):
        names = [name for (name,) in connection.execute(probe, values | {"rows": rows}).fetchall()]
        if all(matches(name, [*names, *source.constants]) for name in request.columns):
            break
    found = locate(request, names, source)
    used = sorted({at for at in found if isinstance(at, int)} or {0})
    # Labels stay JSON until they are codes, which tells NaN from "NaN", and a list from text.
    labels = {at for slot, at in enumerate(found) if not request.is_number(slot)}
    types = {names[at]: "JSON" if at in labels else "VARCHAR" for at in used}
    options = {"compression": values["compression"], "format": "auto", "records": "true", "hive_partitioning": False}
    relation = connection.read_json(values["path"], columns=types, **options).project("COLUMNS(*)::VARCHAR")
    done = 0
    for table in relation.to_arrow_reader(BATCH_ROWS):
        where = request.names("column", source.name, done)
        columns = []
        for slot, at in enumerate(found):
            if isinstance(at, tuple):
                columns.append(constant_cells(at[0], table.num_rows))
                continue
            cells = arrow_cells(table.column(used.index(at)), request.is_number(slot))
            columns.append(_decoded(cells, partial(where.place, request.columns[slot])) if at in labels else cells)
        yield text_batch(columns, request, where)
        yield max(0.0, connection.query_progress() / 100)
        done += table.num_rows


def _decoded(cells: Values, place: Any) -> Values:
    """JSON values as the text that they hold."""
    if cells.dictionary is None:
        return cells
    tokens = []
    for code, text in enumerate(map(str, cells.dictionary)):
        if text[0] in "[{":
            rows = cells.data == code if cells.missing is None else (cells.data == code) & ~cells.missing
            raise InputError(f"is {show(text)}, not one value a row.", place=place((int(np.argmax(rows)),)), value=text)
        tokens.append(None if text in ("null", "NaN") else json.loads(text) if text[0] == '"' else text)
    return cells._replace(dictionary=tokens)


def _check_the_end(source: Source) -> Iterator[Step]:
    """DuckDB does not compare a gzip checksum, and takes an array that is cut off after a comma for whole."""
    first = last = b""
    with opened(source, "rb") as file:
        while data := file.read(_PORTION):
            first, last = first or data.removeprefix(codecs.BOM_UTF8).lstrip()[:1], data.rstrip()[-1:] or last
            if first == b"{" and not is_gzip(source):
                return
            yield 1.0
    if first == b"[" and last != b"]":
        raise InputError(f"{source} is truncated: it opens an array that it never closes.")

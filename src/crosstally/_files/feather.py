"""The reader for Feather, which is Arrow's own format, as a file or as a stream."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._core.extras import require
from .arrow_tables import Selection, in_portions
from .opening import arrow_file
from .request import Part, Request, Source, Step


def _open(file: Any, columns: list[int] | None = None) -> tuple[Any, Iterator[Any]]:
    """The schema and the batches."""
    ipc = require("pyarrow.ipc", "files")
    options = ipc.IpcReadOptions(included_fields=columns)
    if file.read_at(6, 0) != b"ARROW1":
        file.seek(0)
        stream = ipc.open_stream(file, options=options)
        return stream.schema, iter(stream)
    reader = ipc.open_file(file, options=options)
    return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def parts(source: Source, request: Request) -> list[Part]:
    with arrow_file(source, "Feather") as file:
        text = Selection.of(_open(file)[0], request, source).text
    return [Part(source.name, source.size, partial(_steps, source), True, None, text)]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    with arrow_file(source, "Feather") as file:
        schema, done = _open(file)[0], 0
        selection = Selection.of(schema, request, source)
        for table in in_portions(_open(file, sorted(map(schema.names.index, selection.columns)))[1]):
            yield selection.rows(table, request.names("column", source.name, done))
            yield 0.0
            done += table.num_rows

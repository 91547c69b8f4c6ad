"""The reader for Feather, which is Arrow's own format, as a file or as a stream."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._core.extras import require
from ..._inputs.fields import Origin
from ..locations.opening import arrow_file
from ..request import Part, Request, Source, Step
from .arrow_tables import Selection, check_values, in_portions

#: The last bytes of a whole stream.
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def _open(file: Any, columns: list[int] | None = None) -> tuple[Any, Iterator[Any]]:
    """The schema and the batches."""
    ipc = require("pyarrow.ipc", "files")
    options = ipc.IpcReadOptions(included_fields=columns)
    if file.read_at(6, 0) != b"ARROW1":
        file.seek(0)
        stream = ipc.open_stream(file, options=options)
        return stream.schema, _to_the_end(stream, file)
    reader = ipc.open_file(file, options=options)
    return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def _to_the_end(stream: Any, file: Any) -> Iterator[Any]:
    """PyArrow takes any four zero bytes for the end of a stream, and so does not notice an unfinished download."""
    invalid = require("pyarrow", "files").ArrowInvalid
    size = file.size()
    position = file.tell()
    if file.read_at(len(_END_OF_STREAM), size - len(_END_OF_STREAM)) != _END_OF_STREAM:
        raise invalid("it lacks the mark that ends a stream. Let its writer or its download finish.")
    file.seek(position)
    yield from stream
    if file.tell() != size:
        raise invalid(f"its stream ends after {file.tell():,} of {size:,} bytes.")


def parts(source: Source, request: Request) -> list[Part]:
    with arrow_file(source, "Feather") as file:
        selection = Selection.of(_open(file)[0], request, source)
    return [Part(source.name, source.size, partial(_steps, source), True, None, selection.text, selection.codings)]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    with arrow_file(source, "Feather") as file:
        schema = _open(file)[0]
        done = 0
        selection = Selection.of(schema, request, source)
        for table in in_portions(_open(file, sorted(map(schema.get_field_index, selection.columns)))[1]):
            check_values(table)
            yield selection.rows(table, table.num_rows, request, Origin("column", source.name, (done,)))
            yield 0.0
            done += table.num_rows

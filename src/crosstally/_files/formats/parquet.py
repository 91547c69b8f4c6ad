"""The reader for Parquet, through PyArrow. Text stays dictionary-encoded on its way to the kernels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._core.extras import require
from ..._inputs.given import Origin
from ..locations.opening import arrow_file
from ..request import Constant, Part, Request, Source, Step
from .arrow_tables import Selection, batch_rows

#: A file is cut into parts of whole row groups: of about this many rows, and no more parts than the second.
PART_ROWS, _MOST_PARTS = 2**22, 256
_WITHOUT_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
#: In Thrift's compact form, 0x15 says that the next field is there and is an int32. A page's header begins with its
#: type and two sizes, and the fourth field is the checksum.
_CHECKSUMMED_PAGE = re.compile(rb"(?:\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")


@contextmanager
def _reading(source: Source, metadata: Any = None, **options: Any) -> Iterator[Any]:
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    # Without a buffer, a column's whole row group is read at once, however large.
    options |= {"buffer_size": 2**23 if source.store else 2**20, "pre_buffer": False}
    with arrow_file(source, "Parquet") as file:
        try:
            opened = parquet.ParquetFile(file, metadata=metadata, page_checksum_verification=True, **options)
        except arrow.ArrowNotImplementedError:
            # The Arrow schema that Polars stores beside Parquet's own has 128-bit integers, so it is hidden.
            length = int.from_bytes(file.read_at(4, file.size() - 8), "little") + 8
            footer = file.read_at(length, file.size() - length).replace(b"ARROW:schema", b"ARROW:hidden")
            metadata = parquet.read_metadata(arrow.BufferReader(b"PAR1" + footer))
            opened = parquet.ParquetFile(file, metadata=metadata, page_checksum_verification=True, **options)
        yield opened


def _schema(file: Any, schema: Any = None) -> Any:
    """The schema of a file or of one of its batches. Polars writes Int128 as 16 bytes, which are those of a decimal."""
    arrow, schema = require("pyarrow", "files"), schema or file.schema_arrow
    if not file.metadata.created_by.startswith("Polars"):
        return schema
    return arrow.schema([f.with_type(arrow.decimal128(38)) if f.type == arrow.binary(16) else f for f in schema])


def _viewed(array: Any, kind: Any) -> Any:
    return array if array.type == kind else array.view(kind)


def parts(source: Source, request: Request) -> list[Part]:
    with _reading(source) as file:
        selection, metadata = Selection.of(_schema(file), request, source), file.metadata
    sizes = np.array([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)], np.int64)
    starts, total, result = sizes.cumsum() - sizes, int(sizes.sum()), []
    shares = starts // max(PART_ROWS // max(1, len(selection.columns) // 2), total // _MOST_PARTS)
    for share in np.unique(shares[sizes > 0]):
        groups = np.flatnonzero(shares == share)
        rows = int(sizes[groups].sum())
        steps = partial(_steps, source, groups.tolist(), int(starts[groups[0]]), rows)
        result.append(
            Part(source.name, source.size * rows / total, steps, True, rows, selection.text, selection.codings)
        )
    return result


def plain_columns(source: Source, request: Request) -> tuple[tuple[str, Any], ...] | None:
    """The names and types of the fields' columns, if DuckDB can read them by those names, and as they are read here."""
    with _reading(source) as file:
        schema, stored = _schema(file), file.schema_arrow
    selection, names = Selection.of(schema, request, source), schema.names
    plain = [place[0] for place in selection.places if not isinstance(place, Constant) and not place[1]]
    if schema != stored or len(plain) < len(selection.places) or len(set(map(str.casefold, names))) < len(names):
        return None
    columns = tuple((name, schema.field(name).type) for name in plain)
    has_dates = any(require("pyarrow", "files").types.is_temporal(kind) for _, kind in columns)
    return None if has_dates or any(coding.class_names for coding in selection.codings) else columns


def has_checksums(source: Source) -> bool:
    """Whether its first page has one. The footer does not say."""
    with _reading(source) as file:
        metadata = file.metadata
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    first = next((group.column(0) for group in groups if group.num_rows), None)
    if first is None:
        return False
    with arrow_file(source, "Parquet") as file:
        return _CHECKSUMMED_PAGE.match(file.read_at(20, first.data_page_offset)) is not None


def _wanted(selection: Selection, stored: Sequence[str]) -> list[str]:
    """The columns to read. Of a struct, that is only the field that was named."""
    wanted = []
    for place in selection.places:
        if not isinstance(place, Constant):
            path = ".".join([place[0], *map(str, takewhile(lambda step: isinstance(step, str), place[1]))])
            wanted.append(path if any(f"{each}.".startswith(f"{path}.") for each in stored) else place[0])
    return list(dict.fromkeys(wanted))


def _steps(source: Source, groups: list[int], first_row: int, rows: int, request: Request) -> Iterator[Step]:
    with _reading(source) as file:
        selection, metadata = Selection.of(_schema(file), request, source), file.metadata
    paths = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
    wanted, done = _wanted(selection, paths), 0
    leaves = [at for at, path in enumerate(paths) if any(f"{path}.".startswith(f"{name}.") for name in wanted)]
    chunks = [metadata.row_group(group).column(at) for group in groups for at in leaves]
    plain = {chunk.path_in_schema for chunk in chunks if _WITHOUT_DICTIONARY & set(chunk.encodings)}
    repeating = {place[0] for place, field in zip(selection.places, request.fields, strict=True) if field.repeats}
    coded = [name for name in wanted if name in repeating and name in paths and name not in plain]
    with _reading(source, metadata=metadata, read_dictionary=coded) as file:
        size = batch_rows(sum(chunk.num_values for chunk in chunks) / rows)
        for table in file.iter_batches(size, groups, wanted, use_threads=False):
            if (schema := _schema(file, table.schema)) != table.schema:
                table = table.from_arrays(list(map(_viewed, table.columns, schema.types)), schema=schema)
            yield selection.rows(table, request, Origin("column", source.name, (first_row + done,)))
            done += table.num_rows
            yield done / rows
    if done != rows:
        raise InputError(f"{source} is corrupt: row groups that should hold {rows:,} rows gave {done:,}.")

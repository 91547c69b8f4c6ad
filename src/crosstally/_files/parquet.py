"""The reader for Parquet, through PyArrow. Text stays dictionary-encoded on its way to the kernels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.extras import require
from .._inputs.columns import from_array
from .._inputs.libraries import as_column
from .request import Part, Request, Source, Step, locate

BATCH_ROWS = 2**19
#: A file is cut into parts of whole row groups: of about this many rows, and no more parts than the second.
PART_ROWS, _MOST_PARTS = 2**22, 256


@contextmanager
def _reading(source: Source, columns: Sequence[str] = ()) -> Iterator[Any]:
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    try:
        # Without a buffer, a column's whole row group is read at once, however large.
        with arrow.OSFile(source.path) as file:
            yield parquet.ParquetFile(
                file, read_dictionary=columns, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            )
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is truncated, corrupt or not Parquet: {error}") from None


def _is_text(kind: Any) -> bool | None:
    types = require("pyarrow", "files").types
    kind = kind.value_type if types.is_dictionary(kind) else kind
    numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
    return None if types.is_null(kind) else not any(test(kind) for test in numeric)


def parts(source: Source, request: Request) -> list[Part]:
    with _reading(source) as file:
        schema, metadata = file.schema_arrow, file.metadata
        sizes = np.array([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)], np.int64)
    found = locate(request, schema.names, source)
    for at in found:
        if isinstance(at, int) and require("pyarrow", "files").types.is_nested(schema.types[at]):
            raise InputError(
                f"In {source}, the column {schema.names[at]!r} must hold one value a row, not a list or struct."
            )
    columns: list[Any] = [schema.names[at] if isinstance(at, int) else at for at in found]
    sides = [0] if request.threshold is not None else [0, 1]
    kinds = [_is_text(schema.types[at]) for side in sides if isinstance(at := found[side], int)]
    for side in sides:
        # A folder's name has no type, so it takes that of the labels beside it.
        if any(kinds) and isinstance(at := found[side], tuple) and at[0] is not None:
            columns[side] = (str(at[0]),)
    text = kinds[0] if isinstance(found[0], int) else None if columns[0][0] is None else isinstance(columns[0][0], str)
    starts, total, size = sizes.cumsum() - sizes, int(sizes.sum()), Path(source.path).stat().st_size
    shares = starts // max(PART_ROWS, total // _MOST_PARTS)
    result = []
    for share in np.unique(shares[sizes > 0]):
        groups = np.flatnonzero(shares == share)
        rows = int(sizes[groups].sum())
        steps = partial(_steps, source, columns, groups.tolist(), int(starts[groups[0]]), rows)
        result.append(Part(source.name, size * rows / total, steps, rows, text))
    return result


def _steps(
    source: Source, columns: Sequence[Any], groups: list[int], first_row: int, rows: int, request: Request
) -> Iterator[Step]:
    stored, done = list(dict.fromkeys(name for name in columns if isinstance(name, str))), 0
    with _reading(source, stored) as file:
        for table in file.iter_batches(BATCH_ROWS, groups, stored, use_threads=False):
            data = [_column(table, column, slot, request) for slot, column in enumerate(columns)]
            yield request.batch(data, request.names("column", source.name, first_row + done))
            done += table.num_rows
            yield done / rows
    if done != rows:
        raise InputError(f"{source} is corrupt: row groups that should hold {rows:,} rows gave {done:,}.")


def _column(table: Any, column: Any, slot: int, request: Request) -> Any:
    name = request.columns[slot]
    if isinstance(column, tuple):
        return from_array(np.zeros(table.num_rows, np.uint8), name, dictionary=column)
    arrow, array = require("pyarrow", "files"), table.column(column)
    if arrow.types.is_temporal(array.type):
        array = array.cast(arrow.string())
    elif request.is_number(slot) and arrow.types.is_decimal(array.type):
        array = array.cast(arrow.float64())
    return as_column(array, name)

"""Write rows as CSV, JSON Lines or Parquet."""

import json
import math
from collections.abc import Callable, Iterable
from datetime import date, time
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

from .._core.errors import InputError
from .._core.extras import require

#: Takes Arrow tables of one schema, of which there is at least one.
Writer: TypeAlias = Callable[[Iterable[Any], IO[bytes]], None]
#: A spreadsheet runs a cell that begins so, even after spaces, unless it is just a number.
_FORMULA = r"^([\t\r]|[\s\p{Z}]*[-=+@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def writer_for(path: str) -> Writer:
    ending = Path(path).suffix.lower()
    if ending not in _WRITERS:
        raise InputError(f"The name {path!r} does not say what to write. End it in .csv, .jsonl or .parquet.")
    return _WRITERS[ending]


def records(table: Any) -> list[dict[str, Any]]:
    """The rows as the plain values of JSON."""
    return [{name: _plain(value) for name, value in row.items()} for row in table.to_pylist()]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {math.inf: "Infinity", -math.inf: "-Infinity"}.get(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _write_json_lines(tables: Iterable[Any], file: IO[bytes]) -> None:
    for batch in (batch for table in tables for batch in table.to_batches(2**14)):
        file.write("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in records(batch)).encode())


def _write_parquet(tables: Iterable[Any], file: IO[bytes]) -> None:
    first = next(rest := iter(tables))
    with require("pyarrow.parquet", "files").ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def _write_csv(tables: Iterable[Any], file: IO[bytes]) -> None:
    arrow = require("pyarrow", "files")
    csv = require("pyarrow.csv", "files")
    for number, table in enumerate(tables):
        names = _as_cells(arrow.array(table.column_names)).to_pylist()
        cells = arrow.table(list(map(_as_cells, table.columns)), names)
        csv.write_csv(cells, file, csv.WriteOptions(include_header=number == 0))


def _as_cells(column: Any) -> Any:
    """An apostrophe keeps text from being run as a formula."""
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    types = arrow.types
    if any(test(column.type) for test in (types.is_primitive, types.is_decimal, types.is_null)):
        return column
    if not (types.is_string(column.type) or types.is_large_string(column.type)):
        values = map(_plain, column.to_pylist())
        column = arrow.array([json.dumps(value) if isinstance(value, list) else value for value in values], "string")
    is_formula = compute.and_not(*(compute.match_substring_regex(column, each) for each in (_FORMULA, _NUMBER)))
    return compute.if_else(is_formula, compute.utf8_replace_slice(column, 0, 0, "'"), column)


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
}

"""CSV and JSON Lines: DuckDB counts the combinations of raw tokens."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from .engine import BLOCK_BYTES, MalformedError, TableFullError, UntidyTextError, connect, fetch
from .layouts import Table, csv_tables, json_tables
from .listing import is_gzip, opened
from .request import Part, Request, Source, Step
from .tokens import count_tokens

_ALONE = threading.Lock()


def parts(source: Source, request: Request, is_json: bool) -> list[Part]:
    size = Path(source.path).stat().st_size
    return [Part(source.name, size, partial(_steps, source, request, is_json), tokens=True)]


def _steps(source: Source, request: Request, is_json: bool, is_tidy: bool = False) -> Iterator[Step]:
    with opened(source) as file:
        if not any(line.strip() for line in file):
            yield f"{source} is empty."
            return
    try:
        yield from _read(source, request, is_json)
    except UntidyTextError as error:
        if is_tidy and not error.titles:
            raise
        with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
            tidy = Path(scratch, "tidy")
            with opened(source) as file, tidy.open("w", encoding="utf-8", newline="") as copy:
                copy.writelines("\n" for _ in islice(file, error.titles))
                while lines := file.readlines(BLOCK_BYTES):
                    copy.writelines("\n" if line.isspace() else line for line in lines)
                    yield 0.0
            yield from _steps(source._replace(path=str(tidy)), request, is_json, True)
    else:
        if is_gzip(source):
            # The engine does not compare the checksum, so a flipped bit could change labels unseen.
            with opened(source, "rb") as file:
                while file.read(BLOCK_BYTES):
                    yield 1.0


def _read(source: Source, request: Request, is_json: bool) -> Iterator[Step]:
    """Try each way of quoting in turn, as long as quotes may be at fault."""
    errors: list[MalformedError] = []
    for table in (json_tables if is_json else csv_tables)(source, request):
        try:
            yield from _within_memory(table, source, request)
            return
        except MalformedError as error:
            if not (errors or error.in_quotes):
                raise
            errors.append(error)
    raise errors[0]


def _within_memory(table: Table, source: Source, request: Request) -> Iterator[Step]:
    """Many threads each keep their own copies of many combinations, where one thread alone may still fit."""
    counted = False
    try:
        with connect(source, request.threads) as connection:
            for step in _count(connection, table, source, request):
                counted = counted or not isinstance(step, float)
                yield step
    except (TableFullError, MalformedError, UntidyTextError) as error:
        if counted:
            # To start again would count those rows twice.
            raise ValueError(str(error)) from None
        if request.threads == 1 or not isinstance(error, TableFullError):
            raise
        with _ALONE:
            yield from _within_memory(table, source, request._replace(threads=1))


def _blank(columns: Sequence[str]) -> str:
    return " AND ".join(f"regexp_full_match(coalesce({column}, ''), $spaces)" for column in columns)


def _query(table: Table, request: Request, without_blank_rows: bool) -> tuple[str, dict[str, Any]]:
    """Gives the entries that `count_tokens` takes, except that the weight comes as an integer and as a float."""
    keys, values, weight = table.asked[: len(request.keys)], dict(table.values), "NULL, count(*), NULL, NULL"
    if request.threshold is not None:
        score, values["threshold"] = f"try_cast({keys[1]} AS DOUBLE)", request.threshold
        keys[1] = (
            f"CASE WHEN isnan({score}) THEN NULL ELSE coalesce(({score} >= $threshold)::INT::VARCHAR, {keys[1]}) END"
        )
    if request.weight is not None:
        token = table.asked[-1]
        value = f"try_cast({token} AS DOUBLE)"
        whole = f"bool_and({value} = floor({value}) AND {value} < 9e18)"
        weight = (
            f"CASE WHEN isfinite({value}) AND {value} >= 0 THEN NULL ELSE coalesce({token}, '') END, count(*), "
            f"CASE WHEN {whole} THEN sum(try_cast({token} AS BIGINT)) END, sum({value})"
        )
    where = ""
    if without_blank_rows:
        where, values["spaces"] = f"WHERE NOT ({_blank(table.every)})", r"[\s\pZ\x0b\x1c-\x1f\x85\x{feff}]*"
    groups = ", ".join(str(position + 1) for position in range(len(request.columns)))
    return f"SELECT {', '.join(keys)}, {weight} FROM {table.sql} {where} GROUP BY {groups}", values


def _entries(connection: Any, table: Table, request: Request, without_blank_rows: bool) -> Iterator[Any]:
    """The share that is done, or a list of entries for `count_tokens`."""
    decode = table.decode or tuple
    for rows in fetch(connection, *_query(table, request, without_blank_rows)):
        if isinstance(rows, float):
            yield rows
        else:
            yield [decode((*row[:-2], row[-1] if row[-2] is None else row[-2])) for row in rows]


def _count(connection: Any, table: Table, source: Source, request: Request) -> Iterator[Step]:
    """Entries with no label at all, or that spell the header, are set aside until it is clear whether they are data."""
    blank, repeats, names_are_labels = False, [], False
    stored = [slot for slot in range(len(request.keys)) if table.asked[slot] in table.every]
    header = [table.header[slot] for slot in stored]
    for entries in _entries(connection, table, request, False):
        if isinstance(entries, float) or not stored:
            yield entries if isinstance(entries, float) else count_tokens(entries, request, source.name)
            continue
        data = []
        for entry in entries:
            cells = [(entry[slot] or "").strip().lstrip("\ufeff") for slot in stored]
            if cells == header:
                repeats.append(entry)
            elif any(cells):
                data.append(entry)
                names_are_labels = names_are_labels or any(cell in header for cell in cells)
            else:
                blank = True
        yield count_tokens(data, request, source.name)
    if blank:
        # Those with anything in another column are rows. Only this query reads every column.
        unlabelled = table._replace(sql=f"(FROM {table.sql} WHERE {_blank([table.asked[slot] for slot in stored])})")
        for entries in _entries(connection, unlabelled, request, True):
            yield entries if isinstance(entries, float) else count_tokens(entries, request, source.name)
    if repeats and not names_are_labels:
        yield f"{source} repeats its header. Those lines ({sum(entry[-2] for entry in repeats):,}) are not counted."
    else:
        yield count_tokens(repeats, request, source.name)

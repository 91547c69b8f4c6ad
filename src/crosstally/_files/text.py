"""CSV and JSON Lines: DuckDB counts the combinations of raw tokens."""

import csv
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .engine import UntidyTextError, connect, fetch, file_arguments
from .listing import is_gzip, opened
from .request import Part, Request, Source, Step, locate, matches
from .tokens import count_tokens

#: The header is looked for in this many rows.
HEADER_ROWS = 100
_BLOCK_BYTES = 2**23


class Table(NamedTuple):
    """A call of one of the engine's readers, in which every column is text."""

    sql: str
    values: dict[str, Any]
    #: For each column asked for, the SQL that gives it.
    asked: list[str]
    #: For CSV: how the header spells those columns, and the SQL of all columns.
    header: Sequence[str | None] = ()
    every: Sequence[str] = ()


def parts(source: Source, request: Request, is_json: bool) -> list[Part]:
    size = Path(source.path).stat().st_size
    return [Part(source.name, size, partial(_steps, source, request, is_json), tokens=True)]


def _steps(source: Source, request: Request, is_json: bool) -> Iterator[Step]:
    with opened(source) as file:
        if not any(line.strip() for line in file):
            yield f"{source} is empty."
            return
    try:
        yield from _count(source, request, is_json)
    except UntidyTextError:
        with tempfile.TemporaryDirectory(prefix="crosstally-") as scratch:
            tidy = Path(scratch, "tidy")
            with opened(source) as file, tidy.open("w", encoding="utf-8", newline="") as copy:
                while lines := file.readlines(_BLOCK_BYTES):
                    copy.writelines("\n" if line.isspace() else line for line in lines)
                    yield 0.0
            yield from _count(source._replace(path=str(tidy)), request, is_json)
    else:
        if is_gzip(source):
            # The engine does not compare the checksum, so a flipped bit could change labels unseen.
            with opened(source, "rb") as file:
                while file.read(_BLOCK_BYTES):
                    yield 1.0


def _asked(found: Sequence[Any], columns: Sequence[str], values: dict[str, Any]) -> list[str]:
    values.update(
        {
            f"constant{slot}": None if at[0] is None else str(at[0])
            for slot, at in enumerate(found)
            if isinstance(at, tuple)
        }
    )
    return [columns[at] if isinstance(at, int) else f"$constant{slot}::VARCHAR" for slot, at in enumerate(found)]


def _json_table(connection: Any, source: Source, request: Request) -> Table:
    arguments, values = file_arguments(source)
    reader = f"read_json({arguments}, hive_partitioning = false, records = true, "
    probe = f"DESCRIBE FROM {reader} map_inference_threshold = -1, field_appearance_threshold = 0, sample_size = $rows)"
    # A key may first appear late in the file.
    for rows in (2048, -1):
        names, kinds, *_ = zip(*connection.execute(probe, values | {"rows": rows}).fetchall(), strict=True)
        if all(matches(name, [*names, *source.constants]) for name in request.columns):
            break
    found = locate(request, names, source)
    used = sorted({at for at in found if isinstance(at, int)} or {0})
    for at in used:
        if at in found and kinds[at].endswith(("]", ")")):
            raise ValueError(f"In {source}, the column {names[at]!r} must hold one value a row, not a list or object.")
    values["columns"] = {names[at]: "VARCHAR" for at in used}
    aliases = [f"c{at}" for at in range(len(names))]
    sql = f"{reader} columns = $columns) AS t({', '.join(aliases[at] for at in used)})"
    return Table(sql, values, _asked(found, aliases, values))


def _header(source: Source, request: Request, separator: str) -> tuple[int, list[str]]:
    """The rows above the header, and the header: the first row that names the columns, or else the likeliest."""
    rows: list[list[str]] = []
    with opened(source) as file, suppress(csv.Error):
        rows.extend(islice(csv.reader(file, delimiter=separator, skipinitialspace=True), HEADER_ROWS))
    wanted = [name for name in request.columns if not matches(name, list(source.constants))]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for above, row in enumerate(rows):
        if filled[above] and all(matches(name, row) for name in wanted):
            # Below other rows, a "header" whose names recur as values is itself data.
            at = [matches(name, row)[0] for name in wanted]
            others = (other for other in rows if other != row and len(other) == len(row))
            if not any(filled[:above]) or not any(other[i] == row[i] for other in others for i in at):
                return above, row
            break
    likeliest = next((above for above, cells in enumerate(filled) if cells >= max(filled) - 1 and cells > 1), 0)
    return likeliest, rows[likeliest] if rows else []


def _csv_table(connection: Any, source: Source, request: Request) -> Table:
    arguments, values = file_arguments(source)
    # Left to itself, the engine may take rows that begin with # for comments.
    common = f"""{arguments}, quote = '"', comment = '', buffer_size = {_BLOCK_BYTES}"""
    lenient = "all_varchar = true, header = false, null_padding = true, strict_mode = false, sample_size = 2048"
    sniff = f"SELECT Delimiter, Escape, len(Columns) FROM sniff_csv({common}, {lenient})"
    separator, escape, width = connection.execute(sniff, values).fetchall()[0]
    above, header = _header(source, request, separator := separator if width > 1 else ",")
    found, every = locate(request, header, source), [f"c{at}" for at in range(len(header))]
    values |= {"separator": separator, "escape": escape if escape == "\\" else '"', "above": above}
    values["columns"] = dict.fromkeys(every, "VARCHAR")
    sql = (
        f"read_csv({common}, hive_partitioning = false, auto_detect = false, header = true, skip = $above, "
        "delim = $separator, escape = $escape, columns = $columns)"
    )
    spelled = [header[at].strip() if isinstance(at, int) else None for at in found]
    return Table(sql, values, _asked(found, every, values), spelled, every)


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
    groups = ", ".join(str(position + 1) for position in range(len(keys) + 1))
    return f"SELECT {', '.join(keys)}, {weight} FROM {table.sql} {where} GROUP BY {groups}", values


def _entries(connection: Any, table: Table, request: Request, without_blank_rows: bool) -> Iterator[Any]:
    """The share that is done, or a list of entries for `count_tokens`."""
    for rows in fetch(connection, *_query(table, request, without_blank_rows)):
        yield (
            rows if isinstance(rows, float) else [(*row[:-2], row[-1] if row[-2] is None else row[-2]) for row in rows]
        )


def _count(source: Source, request: Request, is_json: bool) -> Iterator[Step]:
    """Entries with no label at all, or that spell the header, are set aside until it is clear whether they are data."""
    blank, repeats, names_are_labels = False, [], False
    with connect(source, request.threads) as connection:
        table = (_json_table if is_json else _csv_table)(connection, source, request)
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
            unlabelled = table._replace(
                sql=f"(FROM {table.sql} WHERE {_blank([table.asked[slot] for slot in stored])})"
            )
            for entries in _entries(connection, unlabelled, request, True):
                yield entries if isinstance(entries, float) else count_tokens(entries, request, source.name)
    if repeats and not names_are_labels:
        yield f"{source} repeats its header. Those lines ({sum(entry[-2] for entry in repeats):,}) are not counted."
    else:
        yield count_tokens(repeats, request, source.name)

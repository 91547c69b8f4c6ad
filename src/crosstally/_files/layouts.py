"""Where the columns of a CSV or JSON file are, and the reader that gives them as text."""

import csv
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from .._core.labels import show
from .engine import BLOCK_BYTES, UntidyTextError, connect, file_arguments
from .listing import opened
from .request import Request, Source, locate, matches, place

#: The header is looked for in this many lines.
HEADER_LINES = 100
_SEPARATORS = ",;\t|"


class Table(NamedTuple):
    """A call of one of the engine's readers."""

    sql: str
    values: dict[str, Any]
    #: For each column asked for, the SQL that gives it.
    asked: list[str]
    #: For CSV: how the header spells those columns, and the SQL of all columns.
    header: Sequence[str | None] = ()
    every: Sequence[str] = ()
    #: For JSON: turns an entry's labels into tokens.
    decode: Callable[[tuple[Any, ...]], tuple[Any, ...]] | None = None


def _asked(found: Sequence[Any], columns: Sequence[str], values: dict[str, Any]) -> list[str]:
    for slot, at in enumerate(found):
        if isinstance(at, tuple):
            values[f"constant{slot}"] = None if at[0] is None else str(at[0])
    return [columns[at] if isinstance(at, int) else f"$constant{slot}::VARCHAR" for slot, at in enumerate(found)]


def json_tables(source: Source, request: Request) -> list[Table]:
    arguments, values = file_arguments(source)
    arguments += ", format = 'auto', hive_partitioning = false"
    objects = f"(FROM read_json_objects({arguments}) LIMIT $rows)"
    # A key may first appear late in the file.
    for rows in (2048, None):
        probe = f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM {objects} ORDER BY key"
        with connect(source, request.threads) as connection:
            names = [name for (name,) in connection.execute(probe, values | {"rows": rows}).fetchall()]
        if all(matches(name, [*names, *source.constants]) for name in request.columns):
            break
    found = locate(request, names, source)
    used, aliases = sorted({at for at in found if isinstance(at, int)} or {0}), [f"c{at}" for at in range(len(names))]
    labels = [slot for slot in range(len(request.keys)) if isinstance(found[slot], int) and not request.is_number(slot)]
    # Labels stay JSON until they are counted, which tells NaN from "NaN", and a list from text.
    values["columns"] = {names[at]: "JSON" if any(found[slot] == at for slot in labels) else "VARCHAR" for at in used}
    sql = f"read_json({arguments}, records = true, columns = $columns) AS t({', '.join(aliases[at] for at in used)})"

    def token(slot: int, text: str | None) -> str | None:
        if text is None or text in ("null", "NaN"):
            return None
        if text[0] in "[{":
            raise ValueError(f"{place(source.name, request.names.columns[slot])} is {show(text)}, not one value a row.")
        return str(json.loads(text)) if text[0] == '"' else text

    def decode(entry: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(token(slot, cell) if slot in labels else cell for slot, cell in enumerate(entry))

    return [Table(sql, values, [f"{column}::VARCHAR" for column in _asked(found, aliases, values)], decode=decode)]


class Header(NamedTuple):
    separator: str
    #: The lines above it.
    above: int
    names: list[str]
    #: Some of the rows that follow.
    below: list[list[str]]


def _candidate(lines: Sequence[str], above: int, separator: str, rows: int) -> Header:
    """Each line is read on its own merits, since a title may open a quote that it never closes."""
    read: list[list[str]] = []
    with suppress(csv.Error):
        read.extend(islice(csv.reader(lines[above:], delimiter=separator, skipinitialspace=True), rows))
    return Header(separator, above, read[0] if read else [], [row for row in read[1:] if any(map(str.strip, row))])


def _header(lines: Sequence[str], wanted: Sequence[str]) -> Header:
    """The first line that names the columns, under any separator. Failing that, the likeliest, for the message."""
    filled = [above for above, line in enumerate(lines[:HEADER_LINES]) if line.strip()]
    for above in filled:
        for separator in _SEPARATORS:
            if all(matches(name, _candidate(lines, above, separator, 1).names) for name in wanted):
                header = _candidate(lines, above, separator, HEADER_LINES)
                at = [matches(name, header.names)[0] for name in wanted]
                others = [row for row in header.below if row != header.names and len(row) == len(header.names)]
                # Below other lines, a "header" whose names recur as values is itself data.
                if above == filled[0] or not any(row[i] == header.names[i] for row in others for i in at):
                    return header

    def likeness(header: Header) -> tuple[bool, int]:
        fits = len(header.names) > 1 and all(map(str.strip, header.names[1:-1]))
        return fits and all(len(row) == len(header.names) for row in header.below), -header.above

    top = filled[:5] or [0]
    return max((_candidate(lines, above, separator, 5) for above in top for separator in _SEPARATORS), key=likeness)


def _has_row_names(header: Header) -> bool:
    """R writes no name above them."""
    rows = header.below[:-1] or header.below
    longer = all(len(row) == len(header.names) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


def csv_tables(source: Source, request: Request) -> list[Table]:
    """The usual quoting first; then Spark's, and a TSV's lack of any, for where that one fails."""
    with opened(source) as file:
        lines = list(islice(file, 2 * HEADER_LINES))
    header = _header(lines, [name for name in request.columns if not matches(name, list(source.constants))])
    names = ["", *header.names] if _has_row_names(header) else header.names
    found, every = locate(request, names, source), [f"c{at}" for at in range(len(names))]
    if any('"' in line for line in lines[: header.above]):
        raise UntidyTextError(f"{source} has quotes in its title.", header.above)
    arguments, values = file_arguments(source)
    values |= {"separator": header.separator, "above": header.above, "columns": dict.fromkeys(every, "VARCHAR")}
    sql = (
        f"read_csv({arguments}, auto_detect = false, hive_partitioning = false, buffer_size = {BLOCK_BYTES}, "
        "header = true, skip = $above, delim = $separator, quote = $quote, escape = $escape, columns = $columns)"
    )
    spelled, asked = [names[at].strip() if isinstance(at, int) else None for at in found], _asked(found, every, values)
    quoting = [('"', '"'), ('"', "\\")] + [("", "")] * (header.separator == "\t" and '"' not in lines[header.above])
    return [Table(sql, values | {"quote": quote, "escape": escape}, asked, spelled, every) for quote, escape in quoting]

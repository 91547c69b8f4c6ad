"""The reader for CSV and TSV."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, Words
from .._core.types import Array
from . import records
from .fields import Found, NoColumnError, locate, matches
from .header import HEADER_LINES, find_header, numbered_columns
from .opening import is_empty, on_this_machine, opened, share_read
from .records import Dialect, MalformedError, Records
from .request import Constant, Part, Request, Rows, Signal, Source, Step

_NO_QUOTES = Words("if its quotes are ordinary characters, pass {quotes:False}")


class _Layout(NamedTuple):
    #: The bytes before the first row.
    start: int
    names: list[str]
    #: As `locate` gives them.
    found: list[Found | Constant]
    #: The ways of quoting to try, in turn.
    dialects: list[Dialect]


def parts(source: Source, request: Request) -> list[Part]:
    return [Part(source.name, source.size, partial(steps, source))]


def _layout(source: Source, request: Request) -> _Layout:
    with opened(source, "rb") as file:
        top = file.read(2**15).splitlines(keepends=True)
        if len(top) <= 2 * HEADER_LINES:
            top = (b"".join(top) + file.read(records.RECORD_BYTES)).splitlines(keepends=True)
        cut_off = len(top) > 1 and bool(file.read(1))
        top = top[: min(2 * HEADER_LINES, len(top) - cut_off)]
        lines = [top[0].removeprefix(codecs.BOM_UTF8).decode(), *(line.decode() for line in top[1:])]
    wanted = [name for name in request.columns if not matches(name, list(source.constants))]
    reading = request.reading
    header = find_header(lines, wanted, reading) if reading.header else numbered_columns(lines, reading)
    names = header.columns
    found = _locate(request, names, source)
    usual = Dialect(header.separator, len(names), reading.quotes is not False, keeps_blanks=request.keeps_blanks)
    if reading.header and not header.is_whole(lines):
        raise InputError(
            f"{source} is truncated or malformed: its header opens a quote that is not closed.", _NO_QUOTES
        )
    dialects = [usual]
    if usual.quotes:
        dialects.append(usual._replace(backslashes=True))
    if reading.quotes is None and header.separator in "\t " and not (reading.header and '"' in lines[header.above]):
        dialects.append(usual._replace(quotes=False))
    start = sum(map(len, top[: header.above + header.height])) or len(codecs.BOM_UTF8) * top[0].startswith(
        codecs.BOM_UTF8
    )
    return _Layout(start, names, found, dialects)


def _locate(request: Request, names: list[str], source: Source) -> list[Found | Constant]:
    if not request.reading.header:
        from_the_end = {str(number - len(names)): name for number, name in enumerate(names)}
        request = request._replace(
            fields=tuple(f._replace(name=from_the_end.get(f.name, f.name)) for f in request.fields)
        )
    try:
        return locate(request, names, source)
    except NoColumnError as error:
        remedies = [Words("if another character separates them, name it in {separator}")] if len(names) == 1 else []
        if request.reading.header:
            remedies.append(Words("if it has no header, pass {header:False} and name the columns 1, 2 and so on"))
        raise NoColumnError(error.problem, *remedies) from None


def steps(source: Source, request: Request) -> Iterator[Step]:
    with on_this_machine(source, request.reading.encoding) as local:
        yield from _steps(local, request)


def _steps(source: Source, request: Request) -> Iterator[Step]:
    """Try the usual quoting first. If quotes are at fault, try Spark's, and then a TSV's lack of any."""
    if is_empty(source):
        yield f"{source} is empty."
        return
    layout, first = _layout(source, request), None
    for dialect in layout.dialects:
        if first is not None and (b'\\"' if dialect.backslashes else b'"') not in first.text:
            continue
        try:
            if first is not None:
                yield Signal.START_AGAIN
            spans_lines = yield from _rows(source, request, layout, dialect, skip_repeats=request.reading.header)
        except MalformedError as error:
            first = first or error
        else:
            if spans_lines and not layout.dialects[-1].quotes:
                yield from _refuse_if_ambiguous(source, request, layout)
            return
    assert first is not None
    problem = (
        f"{source} is truncated or malformed: line {_line_at(source, layout.start + first.offset):,} {first.problem}."
    )
    raise InputError(problem, *([_NO_QUOTES] if b'"' in first.text else []))


def _records(source: Source, request: Request, layout: _Layout, dialect: Dialect) -> Iterator[tuple[Records, float]]:
    """The records of each chunk, and the share of the file that has been read."""
    stored = [
        (field.repeats, p.at) for field, p in zip(request.fields, layout.found, strict=True) if isinstance(p, Found)
    ]
    labels, numbers = (sorted({at for repeats, at in stored if repeats == kind}) for kind in (True, False))
    with opened(source, "rb") as file:
        file.read(layout.start)
        text = records.chunks(file)
        if dialect.keeps_blanks:
            text = records.without_blank_end(text, dialect.separator)
        with closing(
            records.read_records(text, dialect, labels or numbers[:1] or [0], numbers, request.threads)
        ) as found:
            yield from ((each, share_read(file)) for each in found)


def _rows(
    source: Source, request: Request, layout: _Layout, dialect: Dialect, skip_repeats: bool
) -> Generator[Step, None, bool]:
    """The batches. Returns whether any quoted cell runs over several lines.

    A row whose labels spell the header is taken for a repeat of it, unless those names are labels in other rows too.
    """
    stored = [(field, p.at) for field, p in zip(request.fields, layout.found, strict=True) if isinstance(p, Found)]
    labels = [at for field, at in stored if field.repeats]
    header = [layout.names[at].strip() for at in labels]
    done, repeats, names_are_labels, spans_lines = 0, 0, False, False
    for (arrays, rows, spans, _), share in _records(source, request, layout, dialect):
        spans_lines |= spans
        if rows == 0:
            continue
        if skip_repeats and (named := _header_names([arrays[at] for at in labels], header)) is not None:
            kept = (named != np.array([header.index(name) for name in header])[:, None]).any(axis=0)
            names_are_labels |= bool((named[:, kept] >= 0).any())
            arrays = {at: array.filter(kept) for at, array in arrays.items()}
            repeats, rows = repeats + rows - int(kept.sum()), int(kept.sum())
        columns = [arrays[place.at] if isinstance(place, Found) else place for place in layout.found]
        yield Rows(columns, rows, request.names("column", source.name, done))
        yield share
        done += rows
    if repeats and names_are_labels:
        yield Signal.START_AGAIN
        yield from _rows(source, request, layout, dialect, skip_repeats=False)
    elif repeats:
        yield f"{source} repeats its header. Those lines ({repeats:,}) are not counted."
    return spans_lines


def _header_names(arrays: list[Any], header: list[str]) -> Array | None:
    """For each cell of each column, which name of the header it spells, or -1. None if no cell spells one."""
    columns = [array.dictionary_encode() for array in arrays]
    cells = [[cell.strip().lstrip("\ufeff") for cell in column.dictionary.to_pylist()] for column in columns]
    if all(set(header).isdisjoint(column) for column in cells):
        return None
    tables = (np.array([header.index(cell) if cell in header else -1 for cell in column]) for column in cells)
    return np.array([table[column.indices.to_numpy()] for table, column in zip(tables, columns, strict=True)])


def _refuse_if_ambiguous(source: Source, request: Request, layout: _Layout) -> Iterator[Step]:
    """In a TSV of words, two stray quotes would make one cell of all the rows between them."""
    try:
        yield from (1.0 for _ in _records(source, request, layout, layout.dialects[-1]))
    except MalformedError:
        return
    raise InputError(
        f"In {source}, a cell opens a quote that a later line closes, yet every line is a whole row by itself.",
        _NO_QUOTES,
        Words("if they enclose cells, {quotes:True}"),
    )


def _line_at(source: Source, offset: int) -> int:
    """The number of the line that holds this byte."""
    lines, last = 1, b""
    with opened(source, "rb") as file:
        while data := file.read(min(offset, records.CHUNK_BYTES)):
            lines += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
            offset, last = offset - len(data), data[-1:]
    return lines

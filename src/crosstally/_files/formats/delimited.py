"""The reader for CSV and TSV."""

import codecs
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from ..._core.errors import InputError, Place, Words
from ..._inputs.fields import Origin
from ..fields import Found, NoColumnError, locate, matches
from ..locations.opening import is_empty, on_this_machine, opened, share_read
from ..request import Constant, Field, Part, Reading, Request, Role, Rows, Signal, Source, Step
from ..text import records
from ..text.decimal_marks import check_points, suggests_decimal_commas, with_decimal_mark
from ..text.header import HEADER_LINES, find_header, numbered_columns
from ..text.records import Dialect, MalformedError, Records, Wanted
from ..text.repeated_headers import RepeatedHeaders

#: The lines that are read to find the header, and to see how the rows below it are written.
TOP_LINES = 2 * HEADER_LINES
_NO_QUOTES = Words("if its quotes are ordinary characters, pass {quotes:False}")


class Layout(NamedTuple):
    #: The bytes before the first row.
    start: int
    names: list[str]
    #: As `locate` gives them.
    found: list[Found | Constant]
    #: The ways of quoting to try, in turn.
    dialects: list[Dialect]
    #: Whether it seems to come from where a point groups thousands.
    has_decimal_commas: bool


def parts(source: Source, request: Request) -> list[Part]:
    return [Part(source.name, source.size, partial(steps, source))]


def column_names(source: Source, reading: Reading) -> list[str]:
    """Those that have a name."""
    with on_this_machine(source, reading.encoding) as local:
        names = []
        if not is_empty(local):
            names = layout_of(local, Request((), 1, reading)).names
    return [name for name in names if name.strip()]


def layout_of(source: Source, request: Request) -> Layout:
    with opened(source, "rb") as file:
        top = file.read(2**15).splitlines(keepends=True)
        if len(top) <= TOP_LINES:
            top = (b"".join(top) + file.read(records.RECORD_BYTES)).splitlines(keepends=True)
        cut_off = len(top) > 1 and bool(file.read(1))
        top = top[: min(TOP_LINES, len(top) - cut_off)]
        lines = [top[0].removeprefix(codecs.BOM_UTF8).decode(), *(line.decode() for line in top[1:])]
    wanted = [name for name in request.columns if not matches(name, list(source.constants))]
    reading = request.reading
    if reading.header:
        header = find_header(lines, wanted, reading)
    else:
        header = numbered_columns(lines, reading)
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
    rows = lines[header.above + header.height :]
    return Layout(start, names, found, dialects, suggests_decimal_commas(rows, header.separator))


def _locate(request: Request, names: list[str], source: Source) -> list[Found | Constant]:
    if not request.reading.header:
        from_the_end = {str(number - len(names)): name for number, name in enumerate(names)}
        request = request._replace(
            fields=tuple(f._replace(name=from_the_end.get(f.name, f.name)) for f in request.fields)
        )
    try:
        return locate(request, names, source)
    except NoColumnError as error:
        remedies = []
        if len(names) == 1:
            remedies = [Words("if another character separates them, name it in {separator}")]
        if request.reading.header:
            remedies.append(Words("if it has no header, pass {header:False} and name the columns 1, 2 and so on"))
        raise error.with_remedies(*remedies) from None


def steps(source: Source, request: Request) -> Iterator[Step]:
    with on_this_machine(source, request.reading.encoding) as local:
        yield from _steps(local, request)


def _steps(source: Source, request: Request) -> Iterator[Step]:
    """Try the usual quoting first. If quotes are at fault, try Spark's, and then a TSV's lack of any."""
    if is_empty(source):
        yield f"{source} is empty."
        return
    layout = layout_of(source, request)
    first = None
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


def _columns(request: Request, layout: Layout, is_wanted: Callable[[Field], bool]) -> list[int]:
    places = zip(request.fields, layout.found, strict=True)
    return sorted({place.at for field, place in places if isinstance(place, Found) and is_wanted(field)})


def _has_labels(field: Field) -> bool:
    """The ids of clusters may be too many to repay a dictionary."""
    return field.repeats and field.role is not Role.CLUSTER


def _stays_text(field: Field) -> bool:
    """A float might round it, or it is no number."""
    return field.role in (Role.WEIGHT, Role.CLUSTER, Role.SHOWN) or field.is_time


def wanted_of(request: Request, layout: Layout) -> Wanted:
    labels = _columns(request, layout, _has_labels)
    others = _columns(request, layout, lambda field: not _has_labels(field))
    wanted = Wanted(labels or others[:1] or [0], others, with_kernels=request.unpacks)
    if request.unpacks and request.reading.decimal is None and not layout.has_decimal_commas:
        as_text = {*wanted.labels, *_columns(request, layout, _stays_text)}
        wanted = wanted._replace(floats=[at for at in others if at not in as_text])
    return wanted


def headers_of(request: Request, layout: Layout, dialect: Dialect) -> RepeatedHeaders:
    return RepeatedHeaders(layout.names, _columns(request, layout, _has_labels), dialect, request.declared)


def as_rows(arrays: Mapping[int, Any], size: int, origin: Origin, request: Request, layout: Layout) -> Rows:
    columns = [arrays[place.at] if isinstance(place, Found) else place for place in layout.found]
    for slot, field in enumerate(request.fields):
        if field.is_number and isinstance(layout.found[slot], Found):
            columns[slot] = _without_thousands(columns[slot], request, layout, partial(origin.place, field.name))
    return Rows(columns, size, origin)


def _records(source: Source, request: Request, layout: Layout, dialect: Dialect) -> Iterator[tuple[Records, float]]:
    """The records of each chunk, and the share of the file that has been read."""
    wanted = wanted_of(request, layout)
    with opened(source, "rb") as file:
        file.read(layout.start)
        text = records.chunks(file, len(request.fields))
        if dialect.keeps_blanks:
            text = records.without_blank_end(text, dialect.separator)
        with closing(records.read_records(text, dialect, wanted, request.threads)) as found:
            yield from ((each, share_read(file)) for each in found)


def _rows(
    source: Source, request: Request, layout: Layout, dialect: Dialect, skip_repeats: bool
) -> Generator[Step, None, bool]:
    """The batches. Returns whether any quoted cell runs over several lines."""
    headers = headers_of(request, layout, dialect)
    done = 0
    spans_lines = False
    for found, share in _records(source, request, layout, dialect):
        arrays = found.columns
        rows = found.rows
        spans_lines |= found.spans_lines
        if rows and skip_repeats and (kept := headers.rows_in(found)) is not None:
            arrays = {at: array.filter(kept) for at, array in arrays.items()}
            rows = int(kept.sum())
        if rows == 0:
            continue
        yield as_rows(arrays, rows, Origin("column", source.name, (done,)), request, layout)
        yield share
        done += rows
    if headers.reordered and not headers.are_data:
        problem = f"{source} repeats its header with the columns in another order."
        raise InputError(
            problem, "name the files that it was made of", Words("if they are classes, list them in {labels}")
        )
    if headers.partial and not headers.are_data:
        problem = f"{source} repeats its header with other names for some columns."
        raise InputError(problem, "name the files that it was made of")
    if headers.repeats and headers.are_data:
        yield Signal.START_AGAIN
        yield from _rows(source, request, layout, dialect, skip_repeats=False)
    elif headers.repeats:
        yield f"{source} repeats its header. Those lines ({headers.repeats:,}) are not counted."
    return spans_lines


def _without_thousands(cells: Any, request: Request, layout: Layout, place: Callable[[tuple[int]], Place]) -> Any:
    if request.reading.decimal is not None:
        return with_decimal_mark(cells, request.reading.decimal)
    if layout.has_decimal_commas:
        check_points(cells, place)
    return cells


def _refuse_if_ambiguous(source: Source, request: Request, layout: Layout) -> Iterator[Step]:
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
    lines = 1
    last = b""
    with opened(source, "rb") as file:
        while data := file.read(min(offset, records.CHUNK_BYTES)):
            lines += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
            offset = offset - len(data)
            last = data[-1:]
    return lines

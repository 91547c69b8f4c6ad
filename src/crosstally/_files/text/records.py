"""Cut delimited text into records, so that every line is accounted for.

The file is cut into chunks of whole lines, and PyArrow parses those side by side. Its result stands only if it can
be shown that no quote has swallowed a record: either there is a row for every line, or every quote is where a CSV
writer would put it. Python's csv module reads any other chunk, a record at a time, and names a line that is at fault.
"""

import codecs
import csv
import io
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np

from ..._backends import require as require_backend
from ..._core.extras import require
from ..._core.spellings import MISSING
from ..._core.types import Array
from ..._inputs.libraries import as_column

CHUNK_BYTES = 2**22
#: Each column of a chunk has a fixed cost. So for each so many, one more chunk is taken along, up to the second number.
_COLUMNS_FOR_A_CHUNK = 200
_MOST_CHUNKS = 6
#: A record may be this long.
RECORD_BYTES = 2**23
#: A cut is moved back by up to this many lines to get out of a quoted cell.
_LINES_BACK = 200
#: This many bytes, and a bool for each, stay in the cache.
_COMPARED = 2**19
_QUOTE, _FEED, _RETURN = b'"\n\r'
_FIELD_LIMIT = threading.Lock()


class Dialect(NamedTuple):
    separator: str
    #: The cells in a row.
    width: int
    quotes: bool
    #: Whether a quote within a cell is written ``\"``, as Spark does.
    backslashes: bool = False
    #: See `Request`. In a table of one column, an empty line is then such a row too.
    keeps_blanks: bool = False


class Wanted(NamedTuple):
    """The positions of the columns that are read."""

    labels: Sequence[int]
    #: These have too many values for a dictionary, as ids do too.
    numbers: Sequence[int]
    #: Those of the numbers that may come as floats, where they plainly are such.
    floats: Sequence[int] = ()
    #: Whether the kernels find the distinct labels, which they do several times as fast as PyArrow.
    with_kernels: bool = False


class Records(NamedTuple):
    """The rows of a chunk, without the blank ones."""

    #: For each column that was asked for, an Arrow array of its text, or of its floats.
    columns: dict[int, Any]
    rows: int
    #: Whether a quoted cell runs over several lines.
    spans_lines: bool
    #: The start of a record that the chunk does not finish.
    rest: bytes = b""
    #: The chunk itself.
    text: bytes = b""


class MalformedError(Exception):
    """`offset` is where the record at fault begins, in bytes after the header."""

    def __init__(self, problem: str, offset: int, text: bytes = b"") -> None:
        super().__init__(problem)
        self.problem = problem
        self.offset = offset
        self.text = text


def _too_long(offset: int, text: bytes) -> MalformedError:
    cause = "is longer than"
    if b"\n" in text[:-1]:
        cause = "opens a quote that is not closed within"
    return MalformedError(f"{cause} {RECORD_BYTES >> 20} MB, the limit for a record", offset, text)


def occurrences(data: bytes | memoryview, byte: int) -> int:
    """Several times as fast as ``bytes.count``, and other threads run meanwhile."""
    text = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(text[at : at + _COMPARED] == byte)) for at in range(0, len(text), _COMPARED))


def has_lone_returns(data: bytes) -> bool:
    """Whether a line ends in a carriage return alone."""
    if b"\r" not in data:
        return False
    text = np.frombuffer(data + b" ", np.uint8)
    return bool((text[np.flatnonzero(text == _RETURN) + 1] != _FEED).any())


def _read_on(file: IO[bytes], size: int) -> bytes:
    """Where it is cheap to look ahead, this ends with a line, which spares `chunks` two copies."""
    if isinstance(file, io.BufferedReader) and file.seekable():
        start = file.tell()
        file.seek(start + size)
        size += len(file.readline(size))
        file.seek(start)
    return file.read(size)


def chunks(file: IO[bytes], columns: int = 1) -> Iterator[bytes]:
    """The rest of the file, cut at line ends, and if that is easy, outside quotes. So many `columns` will be read."""
    size = CHUNK_BYTES * min(1 + columns // _COLUMNS_FOR_A_CHUNK, _MOST_CHUNKS)
    data = _read_on(file, size)
    offset = 0
    while more := _read_on(file, size):
        # A carriage return at the very end may be half of a line end.
        cut = data.rfind(b"\n") + 1
        cut = at = max(cut, data.rfind(b"\r", cut, -1) + 1)
        inside = cut and b'"' in data and (occurrences(data, _QUOTE) - data.count(b'"', cut)) % 2
        for _ in range(_LINES_BACK if inside else 0):
            before = data.rfind(b"\n", 0, max(at - 1, 0)) + 1
            inside = (inside + data.count(b'"', before, at)) % 2
            at = before
            if at and not inside:
                cut = at
                break
        if cut:
            yield data[:cut]
        elif len(data) > RECORD_BYTES:
            raise _too_long(offset, b"")
        data = data[cut:] + more
        offset = offset + cut
    if data:
        yield data


def without_blank_end(text: Iterator[bytes], separator: str) -> Iterator[bytes]:
    """The chunks, without the blank rows that end the last one."""
    last = next(text, b"")
    for chunk in text:
        yield last
        last = chunk
    if filled := len(last.rstrip(b" \t\r\n" + separator.encode())):
        yield last[:filled] + b"".join(last[filled:].splitlines(keepends=True)[:1])


def read_records(
    text: Iterator[bytes], dialect: Dialect, wanted: Wanted, threads: int
) -> Generator[Records, None, None]:
    """The records of chunk after chunk."""

    def quickly(chunk: bytes) -> Records | None:
        return with_arrow(chunk, dialect, wanted)

    rest = b""
    offset = 0
    for chunk, records in _side_by_side(quickly, text, threads):
        if rest:
            # The chunk began inside a quoted cell, so what was made of it is void.
            chunk = rest + chunk
            records = quickly(chunk)
        if b"\0" in chunk and (b"\0\0" in chunk or chunk.endswith(b"\0")):
            at = chunk.find(b"\0\0") % len(chunk)
            raise MalformedError("holds zero bytes, as an unfinished download does", offset + at)
        records = records or _with_python(chunk, dialect, [*wanted.labels, *wanted.numbers], offset)
        yield records._replace(text=chunk)
        rest = records.rest
        offset += len(chunk) - len(rest)
        if len(rest) > RECORD_BYTES:
            raise _too_long(offset, rest)
    if rest:
        # A last line without its end was cut off, and is not to be read again without quotes.
        raise MalformedError("opens a quote that is never closed", offset, rest if rest[-1] in b"\r\n" else b"")


def every_column(found: Records, dialect: Dialect) -> list[Any]:
    """The same rows, with the columns that were not asked for."""
    text = found.text[: len(found.text) - len(found.rest)]
    every = range(dialect.width)
    whole = with_arrow(text, dialect, Wanted(every, ())) or _with_python(text, dialect, every, 0)
    return [whole.columns[at] for at in every]


def _side_by_side(
    parse: Callable[[bytes], Records | None], text: Iterator[bytes], threads: int
) -> Iterator[tuple[bytes, Records | None]]:
    if threads == 1:
        yield from ((chunk, parse(chunk)) for chunk in text)
        return
    with ThreadPoolExecutor(threads, "crosstally") as pool:
        waiting: deque[tuple[bytes, Future[Records | None]]] = deque()
        for chunk in chain(text, [b""]):
            if chunk:
                waiting.append((chunk, pool.submit(parse, chunk)))
            while len(waiting) > (threads + 1 if chunk else 0):
                first, future = waiting.popleft()
                yield first, future.result()


def with_arrow(chunk: bytes, dialect: Dialect, wanted: Wanted) -> Records | None:
    """None unless the chunk is regular."""
    arrow = require("pyarrow", "files")
    labels, numbers, floats, with_kernels = wanted
    # A quote that is still open at the end of the chunk swallows this last row.
    has_quotes = dialect.quotes and b'"' in chunk
    last_row = b"\n" + dialect.separator.join("0" * dialect.width).encode() + b"\n"
    data = chunk
    if has_quotes or chunk.isspace() or chunk.startswith(codecs.BOM_UTF8):
        data = chunk + last_row
    types = dict.fromkeys(numbers, arrow.string()) | dict.fromkeys(floats, arrow.float64())
    types |= dict.fromkeys(labels, arrow.string() if with_kernels else arrow.dictionary(arrow.int32(), arrow.string()))
    try:
        table = _parse(data, dialect, types)
    except arrow.ArrowInvalid:
        if not floats:
            return None
        return with_arrow(chunk, dialect, wanted._replace(floats=()))
    rows = table.num_rows - (data is not chunk)
    columns = {int(name): _whole(table[name])[:rows] for name in table.column_names}
    if (floats or with_kernels) and (not rows or any(_may_be_rounded(columns[at]) for at in floats)):
        return with_arrow(chunk, dialect, Wanted(labels, numbers))
    columns |= {at: _encoded(columns[at]) for at in labels if with_kernels}
    cells = {at: columns[at].dictionary.to_pylist() for at in labels}
    spans_lines = False
    if has_quotes:
        text = np.frombuffer(data, np.uint8)
        spans_lines = not _has_lines(data, table.num_rows)
        doubtful = spans_lines or any('"' in cell for column in cells.values() for cell in column)
        doubtful = doubtful or any(has_character(columns[at], b'"') for at in numbers if at not in cells)
        if doubtful and not _is_regular(text, dialect):
            return None
    if dialect.keeps_blanks:
        has_empty_line = chunk[:1] in b"\r\n" or any(ends in chunk for ends in (b"\n\n", b"\n\r", b"\r\r"))
        if dialect.width == 1 and has_empty_line:
            return None
        return Records(columns, rows, bool(spans_lines))
    if all(any(not cell.strip() for cell in column) for column in cells.values()):
        blank = _blank_rows(data, dialect, [(columns[at], cells[at]) for at in labels], rows)
        if blank.any():
            columns = {at: column.filter(~blank) for at, column in columns.items()}
            rows = int((~blank).sum())
    return Records(columns, rows, bool(spans_lines))


def _has_lines(data: bytes, lines: int) -> bool:
    """Whether it has this many that are not empty. Its last row was put on after a line feed."""
    is_after_an_empty_line = data.endswith(b"\n", 0, data.rfind(b"\n", 0, -1))
    if b"\r" not in data and occurrences(data, _FEED) == lines + is_after_an_empty_line:
        return True
    text = np.frombuffer(data, np.uint8)
    ends = (text == _FEED) | (text == _RETURN)
    return bool(np.count_nonzero(ends[1:] > ends[:-1]) == lines)


def _parse(data: bytes, dialect: Dialect, types: dict[int, Any]) -> Any:
    arrow = require("pyarrow", "files")
    reader = require("pyarrow.csv", "files")
    named = {str(at): kind for at, kind in types.items()}
    # `read_csv` would take over Ctrl-C while it runs, and it loses a signal that comes as it ends.
    batches = reader.open_csv(
        arrow.BufferReader(data),
        reader.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(dialect.width)))
        ),
        reader.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quotes and '"',
            escape_char=dialect.backslashes and "\\",
            newlines_in_values=True,
        ),
        reader.ConvertOptions(column_types=named, include_columns=list(named), null_values=list(MISSING)),
    )
    return batches.read_all()


def _whole(column: Any) -> Any:
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks()


def _may_be_rounded(floats: Any) -> bool:
    """Beyond 2**53, a float may have rounded a whole number."""
    values = as_column(floats, "").read((slice(0, len(floats)),)).data
    return not -(2**53) < values.min() <= values.max() < 2**53


def _encoded(cells: Any) -> Any:
    arrow = require("pyarrow", "files")
    column = as_column(cells, "")
    assert column.stored is not None
    codes = require_backend("numba").text(column.stored, (slice(0, len(cells)),), "")
    assert codes is not None
    indices = arrow.Array.from_buffers(
        arrow.from_numpy_dtype(codes.values.dtype), len(cells), [None, arrow.py_buffer(codes.values)]
    )
    spelled = [str(label).encode() for label in codes.labels]
    offsets = np.cumsum([0, *map(len, spelled)], dtype=np.int32)
    # `pyarrow.array` would import pandas.
    words = arrow.StringArray.from_buffers(len(spelled), arrow.py_buffer(offsets), arrow.py_buffer(b"".join(spelled)))
    return arrow.DictionaryArray.from_arrays(indices, words, safe=False)


def has_character(column: Any, character: bytes) -> bool:
    """Whether any cell has it. Floats have none."""
    buffers = getattr(column, "dictionary", column).buffers()
    return len(buffers) > 2 and character in bytes(buffers[2] or b"")


def _is_regular(text: Array, dialect: Dialect) -> bool:
    """Whether the quotes come in pairs, each of which has an edge of a cell or another quote on both sides."""
    edges = np.zeros(256, bool)
    quotes = np.flatnonzero(text == _QUOTE)
    edges[[_QUOTE, _FEED, _RETURN, ord(dialect.separator)]] = True
    if dialect.backslashes or len(quotes) % 2:
        return False
    return bool(edges[text[quotes[::2] - 1]].all() and edges[text[quotes[1::2] + 1]].all())


def _blank_rows(data: bytes, dialect: Dialect, labels: Sequence[tuple[Any, list[str]]], rows: int) -> Array:
    """The rows that have nothing in any column. Only where some have no label are the other columns read."""
    blank = np.ones(rows, bool)
    for column, cells in labels:
        blank &= np.array([not cell.strip() for cell in cells])[column.indices.to_numpy()]
    if blank.any():
        for column in _parse(data, dialect, dict.fromkeys(range(dialect.width), require("pyarrow", "files").binary())):
            unsure = np.flatnonzero(blank)
            blank[unsure] = [not cell.decode(errors="replace").strip() for cell in column.take(unsure).to_pylist()]
    return blank


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit on a cell is one setting for the whole process."""
    with _FIELD_LIMIT:
        before = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def closes_properly(lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether each quoted cell is closed, and ends with its closing quote."""
    with suppress(csv.Error):
        return bool(list(_reader(lines, dialect, strict=True)))
    return False


def _reader(lines: Sequence[str], dialect: Dialect, strict: bool = False) -> Any:
    return csv.reader(
        lines,
        delimiter=dialect.separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslashes else None,
        strict=strict,
    )


def _with_python(chunk: bytes, dialect: Dialect, wanted: Sequence[int], offset: int) -> Records:
    raw = chunk.splitlines(keepends=True)
    lines = [line.decode(errors="surrogateescape") for line in raw]
    # Only a record that is unfinished reads on into the empty line at the end.
    reader = _reader([*lines, ""], dialect)
    rows = []
    start = 0
    spans_lines = False
    with _long_cells():
        for row in reader:
            if (stop := reader.line_num) > len(lines):
                break
            problem = ""
            if (stop > start + 1 or '\\"' in lines[start]) and not closes_properly(lines[start:stop], dialect):
                problem = "has a quoted cell that goes on after its closing quote"
            elif "".join(row).strip():
                if len(row) < dialect.width or "".join(row[dialect.width :]).strip():
                    problem = f"has {len(row):,} cell{'s' * (len(row) != 1)}, but the header has {dialect.width:,}"
                rows.append(row)
            elif dialect.keeps_blanks and max(len(row), 1) >= dialect.width:
                rows.append([""] * dialect.width)
            if problem:
                raise MalformedError(problem, offset + sum(map(len, raw[:start])), b"".join(raw[start:stop]))
            spans_lines = spans_lines or stop > start + 1
            start = stop
    arrow = require("pyarrow", "files")
    # Decoding once more refuses what is not UTF-8, in the columns that are wanted.
    columns = {at: [row[at].encode(errors="surrogateescape").decode() for row in rows] for at in wanted}
    arrays = {at: arrow.array(cells, arrow.string()) for at, cells in columns.items()}
    return Records(arrays, len(rows), spans_lines, b"".join(raw[start:]))

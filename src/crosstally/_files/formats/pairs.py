"""The reader for a file for each column: ``.npy`` arrays, or one value a line."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import dropwhile, islice
from tokenize import TokenError
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._core.extras import require
from ..._core.labels import as_label, show_some
from ..._core.types import Array
from ..._inputs.columns import Values
from ..._inputs.encoder import Encoder
from ..._inputs.fields import Origin
from ..fields import check_distinct
from ..locations.listing import identity
from ..locations.opening import format_of, is_empty, named_format, on_this_machine, opened
from ..request import Field, Part, Request, Role, Rows, Source, Step
from ..text.decimal_marks import with_decimal_mark
from . import keyed
from .first_lines import FIRST_LINES, JOIN, Top, check_one_value_a_line, have_headers

#: The lines that are read at a time. An array is mapped anew for every `_ITEMS`, so that its pages do not add up.
_LINES = 2**18
_ITEMS = 2**22
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')


def parts(sources: Sequence[Source], request: Request, excuses_absent: bool) -> list[Part]:
    """Where the files have ids, `excuses_absent` makes a missing prediction of an id that only the truth has."""
    check_distinct(request, list(map(identity, sources)), "file")
    formats = list(map(format_of, sources))
    size = sum(source.size for source in sources)
    for source, kind in zip(sources, formats, strict=True):
        if kind not in ("npy", "csv", "json"):
            raise InputError(f"{source} is a table.", "pass it first, and name its columns", JOIN)
        if kind == "npy" and source.store:
            raise InputError(f"{source} is a .npy file in a store.", "download it first")
    if set(formats) != {"npy"}:
        return keyed.parts(sources, request, excuses_absent) or [
            Part("", size, _LineFiles(sources, request.fields).steps)
        ]
    arrays = list(map(_array, sources))
    if len({len(array) for array in arrays}) > 1:
        shapes = " and ".join(f"{source} has shape {a.shape}" for source, a in zip(sources, arrays, strict=True))
        raise InputError(f"The files differ in length: {shapes}.")
    length = len(arrays[0])
    rows = arrays[0].size
    text = truth_is_text(sources)
    step = max(1, _ITEMS * length // max(*(array.size for array in arrays), 1))
    cuts = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    shares = [((cut.stop - cut.start) / length, partial(_array_steps, sources, cut)) for cut in cuts]
    return [Part("", size * share, read, True, round(rows * share), text) for share, read in shares]


def truth_is_text(sources: Sequence[Source]) -> bool | None:
    """The truth's file comes first. Only if all are arrays do their types count."""
    are_arrays = all(format_of(source) == "npy" and not source.store for source in sources)
    if not are_arrays:
        return None
    return _array(sources[0]).dtype.kind in "US"


def _array(source: Source) -> Array:
    try:
        return np.atleast_1d(np.asarray(np.lib.format.open_memmap(source.path, mode="r")))
    except (ValueError, SyntaxError, TokenError, OSError) as error:
        # Windows cannot map more than a file holds, and says that memory is short.
        if isinstance(error, OSError) and not hasattr(error, "winerror"):
            raise
        raise InputError(f"{source} is not a whole .npy file of numbers or text: {error}") from None


def _array_steps(sources: Sequence[Source], cut: slice, request: Request) -> Iterator[Step]:
    yield Rows([_array(source)[cut] for source in sources], cut.stop - cut.start, Origin("items", "", (cut.start,)))


def _lines(source: Source, field: Field, encoding: str, has_header: bool) -> Generator[str, None, None]:
    if format_of(source) != "npy":
        with on_this_machine(source, encoding) as local, opened(local) as file:
            if not is_empty(local):
                yield from islice(dropwhile(str.isspace, file), 1, None) if has_header else file
    elif field.role is Role.CLASS_SCORES and _array(source).ndim > 1:
        yield from ("scores" for _ in range(len(_array(source))))
    else:
        yield from (
            "" if (label := as_label(value, source.name)) is None else str(label) for value in _array(source).flat
        )


def _rows(sources: Sequence[Source], request: Request, has_header: bool) -> Iterator[list[Values]]:
    """The cells, some at a time. A line that is blank in every file is no row. Any other blank is missing."""
    with ExitStack() as files:
        named = zip(sources, request.fields, strict=True)
        readers = [files.enter_context(closing(_lines(*each, request.reading.encoding, has_header))) for each in named]
        start = 0
        while length := max(map(len, lines := [list(islice(reader, _LINES)) for reader in readers])):
            codes = [Encoder().distinct(np.array(each + [""] * (length - len(each)), object), "") for each in lines]
            filled = [np.array([bool(str(line).strip()) for line in c.labels])[c.values] for c in codes]
            shortest = min(range(len(lines)), key=lambda at: len(lines[at]))
            for source, column, has_value in zip(sources, codes, filled, strict=True):
                if any("\0" in str(line) for line in column.labels):
                    raise InputError(f"{source} is truncated: it holds zero bytes, as an unfinished download does.")
                if has_value[len(lines[shortest]) :].any():
                    raise InputError(
                        f"The files differ in length: {sources[shortest]} ends before {source}. "
                        "Each needs one line for each row, and a blank line counts as one."
                    )
            kept = np.flatnonzero(np.logical_or.reduce(filled))
            columns = [
                Values(column.values[kept], None, _unquoted(column.labels, source, request))
                for source, column in zip(sources, codes, strict=True)
            ]
            for slot, (source, field) in enumerate(zip(sources, request.fields, strict=True)):
                if field.is_number:
                    columns[slot] = _numbers(columns[slot], source, field, start + kept, request.reading.decimal)
            if len(kept):
                yield columns
            start += length


def _unquoted(lines: Sequence[Any], source: Source, request: Request) -> list[str]:
    """The lines of a CSV file of one column are cells, which R puts in quotes, and pandas too if they are empty."""
    if named_format(source.path) != "csv" or request.reading.quotes is False:
        return list(lines)
    return [cell[1].replace('""', '"') if (cell := _QUOTED.fullmatch(line)) else line for line in lines]


def _numbers(cells: Values, source: Source, field: Field, rows: Array, decimal: str | None) -> Values:
    if format_of(source) == "npy":
        array = _array(source)
        # Scores keep their format, to which the threshold is rounded.
        is_table = field.role is Role.CLASS_SCORES
        if array.dtype.kind != "f":
            return cells
        return Values((array if is_table else array.flat)[rows])
    if decimal is None:
        return cells
    spelled = require("pyarrow", "files").array(cells.dictionary)
    return cells._replace(dictionary=with_decimal_mark(spelled, decimal).to_pylist())


class _LineFiles:
    """Files of which at least one is text."""

    def __init__(self, sources: Sequence[Source], fields: Sequence[Field]) -> None:
        self._sources = sources
        self._fields = fields
        self._has_header: bool | None = None
        self._notes: list[str] = []

    def steps(self, request: Request) -> Iterator[Step]:
        """The request may ask for only some of the files, and for the truth twice."""
        named = {field.name: source for field, source in zip(self._fields, self._sources, strict=True)}
        if self._has_header is None:
            self._has_header = self._look_at_first_lines(request)
        done = 0
        for columns in _rows([named[name] for name in request.columns], request, self._has_header):
            yield Rows(columns, len(columns[0].data), Origin("lines", "", (done,)))
            yield 0.0
            done += len(columns[0].data)
        yield from self._notes

    def _look_at_first_lines(self, request: Request) -> bool:
        reading = request.reading
        tops = []
        for source, field in zip(self._sources, self._fields, strict=True):
            if format_of(source) != "npy":
                with closing(_lines(source, field, reading.encoding, reading.has_said_header)) as lines:
                    filled = list(filter(None, map(str.strip, islice(lines, FIRST_LINES))))
                tops.append(Top(source, _unquoted(filled, source, request), field.role in (Role.TRUTH, Role.PRED)))
                check_one_value_a_line(tops[-1], request.declared)
        if reading.has_said_header or not reading.header:
            return reading.header
        if found := have_headers(tops, request.declared, len(tops) == len(self._sources)):
            self._notes = [
                f"The first lines ({show_some(top.lines[0] for top in tops if top.lines)}) are taken for headers."
            ]
        return found

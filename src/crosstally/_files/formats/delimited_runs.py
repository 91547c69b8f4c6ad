"""Small CSV files that begin alike, parsed as one text. If anything in that is irregular, each is read by itself."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import cast

from ..._core.errors import InputError
from ..._inputs.fields import Origin
from ..locations.opening import compression, is_empty
from ..request import Part, Request, Rows, Signal, Source, Step, name_of_all
from ..text import records
from ..text.decimal_marks import suggests_decimal_commas
from . import delimited
from .delimited import Layout
from .small_files import asked_folders, in_runs

_TOP_ROWS = re.compile(rb"(?:[^\n]*\n){1,%d}" % (delimited.TOP_LINES - 1))


def joint_parts(sources: Iterable[Source], request: Request) -> list[Part]:
    """For files on this machine that follow each other in a table."""
    found = []
    for _, alike in groupby(sources, lambda source: asked_folders(source, request)):
        for run in in_runs(alike, partial(_size_to_join, request), records.CHUNK_BYTES):
            if len(run) == 1:
                found += delimited.parts(run[0], request)
            else:
                size = sum(source.size for source in run)
                found.append(Part(name_of_all(run), size, partial(_steps, run), files=len(run)))
    return found


def _size_to_join(request: Request, source: Source) -> float:
    reading = request.reading
    is_plain = reading.header and reading.encoding == "utf-8" and not request.keeps_blanks
    return source.size if is_plain and source.path.lower().endswith((".csv", ".tsv")) else math.inf


def _steps(sources: Sequence[Source], request: Request) -> Iterator[Step]:
    rows = None
    with suppress(InputError, UnicodeError):
        rows = _joint_rows(sources, request)
    if rows is not None:
        yield rows
        return
    for source in sources:
        # To start again would take back the rows of the earlier files too.
        steps: list[Step] = []
        for step in delimited.steps(source, request):
            if isinstance(step, Signal):
                steps = []
            elif not isinstance(step, float):
                steps.append(step)
        yield from steps


def _joint_rows(sources: Sequence[Source], request: Request) -> Rows | None:
    """None unless each line below the headers is one row."""
    if compression(sources[0]) or is_empty(sources[0]):
        return None
    layout = delimited.layout_of(sources[0], request)
    text, edges = _bodies(sources, layout)
    if not text or b"\0" in text or not (text.isascii() or text.decode()):
        return None
    if not _agree_on_decimals(text, edges, request, layout):
        return None

    dialect = layout.dialects[0]
    wanted = delimited.wanted_of(request, layout)
    found = records.with_arrow(text, dialect, wanted)
    bodies = (memoryview(text)[start:stop] for start, stop in pairwise(edges))
    *starts, lines = accumulate((records.occurrences(body, ord("\n")) for body in bodies), initial=0)
    if found is None or found.spans_lines or found.rows != lines or records.has_lone_returns(text):
        return None
    if delimited.headers_of(request, layout, dialect).may_be_in(found._replace(text=text)):
        return None
    # What a comma in a number means is decided for each file.
    if any(records.has_character(found.columns[at], b",") for at in wanted.numbers):
        return None
    files = tuple(zip(starts, (source.name for source in sources), strict=True))
    origin = Origin("column", name_of_all(sources), (0,), files=files)
    return delimited.as_rows(found.columns, lines, origin, request, layout)


def _bodies(sources: Sequence[Source], layout: Layout) -> tuple[bytes, list[int]]:
    """The lines below each file's header, and where they meet. Empty unless all have the very same first line."""
    # New memory is slow to touch, so the files are read into one piece of it.
    text = bytearray(sum(source.size + 1 for source in sources))
    edges = [0]
    header = None
    for source in sources:
        with open(source.path, "rb") as file:  # noqa: PTH123
            top = file.readline()
            size = file.readinto(memoryview(text)[edges[-1] : edges[-1] + source.size + 1])
        header = header or top
        # R's row names have no heading, so only each file's own rows show whether it has them.
        names_all = top.count(layout.dialects[0].separator.encode()) + 1 >= len(layout.names)
        if top != header or len(top) != layout.start or not names_all or not 0 < size == source.size - len(top):
            return b"", []
        if text.startswith(codecs.BOM_UTF8, edges[-1]):
            return b"", []
        end = edges[-1] + size
        text[end] = ord("\n")
        edges.append(end + (text[end - 1] != ord("\n")))
    del text[edges[-1] :]
    return cast(bytes, text), edges


def _agree_on_decimals(text: bytes, edges: Sequence[int], request: Request, layout: Layout) -> bool:
    """Each file's own first lines say whether its numbers may have decimal commas."""
    if not any(field.is_number for field in request.fields):
        return True
    tops = (next(_TOP_ROWS.finditer(text, *ends))[0].decode().split("\n") for ends in pairwise(edges))
    separator = layout.dialects[0].separator
    return not (layout.has_decimal_commas or any(suggests_decimal_commas(top, separator) for top in tops))

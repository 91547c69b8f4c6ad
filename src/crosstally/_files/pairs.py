"""The reader for a file for each column: ``.npy`` arrays, or one value a line."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import numpy as np

from .._core.errors import InputError
from .._core.labels import as_label, show_some
from .._core.types import Array
from .._inputs.columns import Values, from_array
from .._inputs.encoder import Encoder
from .cells import text_batch
from .listing import format_of, opened
from .request import Part, Request, Signal, Source, Step
from .tokens import MISSING, number

#: The lines that are read at a time. An array is mapped anew for every `_ITEMS`, so that its pages do not add up.
_LINES, _ITEMS = 2**18, 2**22


def parts(sources: Sequence[Source], request: Request) -> list[Part]:
    formats = list(map(format_of, sources))
    size = sum(Path(source.path).stat().st_size for source in sources)
    if "parquet" in formats:
        raise InputError(f"{sources[formats.index('parquet')]} is a table.", "pass it first, and name its columns")
    if set(formats) != {"npy"}:
        return [Part("", size, partial(_line_steps, sources))]
    arrays = list(map(_array, sources))
    if len({len(array) for array in arrays}) > 1:
        shapes = " and ".join(f"{source} has shape {a.shape}" for source, a in zip(sources, arrays, strict=True))
        raise InputError(f"The files differ in length: {shapes}.")
    rows, length = request.batch(arrays, request.names("items", "", 0)).size, len(arrays[0])
    step, text = max(1, _ITEMS * length // max(rows, 1)), arrays[0].dtype.kind in "US"
    cuts = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    shares = [((cut.stop - cut.start) / length, partial(_array_steps, sources, cut)) for cut in cuts]
    return [Part("", size * share, read, round(rows * share), text) for share, read in shares]


def _array(source: Source) -> Array:
    try:
        return np.atleast_1d(np.asarray(np.lib.format.open_memmap(source.path, mode="r")))
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"{source} is not a whole .npy file of numbers or text: {error}") from None


def _array_steps(sources: Sequence[Source], cut: slice, request: Request) -> Iterator[Step]:
    columns = [from_array(_array(source)[cut], source.name) for source in sources]
    yield request.batch(columns, request.names("items", "", cut.start))


def _lines(source: Source, files: ExitStack) -> Iterator[str]:
    if format_of(source) != "npy":
        return files.enter_context(opened(source))
    return ("" if (label := as_label(value, source.name)) is None else str(label) for value in _array(source).flat)


def _rows(sources: Sequence[Source], request: Request) -> Iterator[list[Values]]:
    """The cells, some at a time. A line that is blank in every file is no row. Any other blank is missing."""
    with ExitStack() as files:
        readers, start = [_lines(source, files) for source in sources], 0
        while length := max(map(len, lines := [list(islice(reader, _LINES)) for reader in readers])):
            codes = [Encoder().distinct(np.array(each + [""] * (length - len(each)), object), "") for each in lines]
            filled = [np.array([bool(str(line).strip()) for line in c.labels])[c.values] for c in codes]
            shortest = min(range(len(lines)), key=lambda at: len(lines[at]))
            for source, has_value in zip(sources, filled, strict=True):
                if has_value[len(lines[shortest]) :].any():
                    raise InputError(
                        f"The files differ in length: {sources[shortest]} ends before {source}. "
                        "Each needs one line for each row, and a blank line counts as one."
                    )
            kept = np.flatnonzero(np.logical_or.reduce(filled))
            columns = [Values(c.values[kept], None, c.labels) for c in codes]
            for slot, source in enumerate(sources):
                # Scores keep their format, to which the threshold is rounded.
                if request.is_number(slot) and format_of(source) == "npy" and _array(source).dtype.kind == "f":
                    columns[slot] = Values(_array(source).flat[start + kept])
            if len(kept):
                yield columns
            start += length


def _texts(columns: Sequence[Values], rows: slice) -> list[str]:
    """The distinct cells in some rows of the truth and of the predictions."""
    return [str(c.dictionary[code]).strip() for c in columns[:2] if c.dictionary for code in np.unique(c.data[rows])]


def _line_steps(sources: Sequence[Source], request: Request, may_have_headers: bool = True) -> Iterator[Step]:
    """First lines that are words above nothing but numbers are headers."""
    heads: list[str] = []
    done, recur, started = 0, False, False
    for columns in _rows(sources, request):
        if not started:
            heads = [head for head in _texts(columns, slice(1)) if head not in MISSING and number(head) is None]
        below = _texts(columns, slice(0 if started else 1, None)) if len(heads) == 2 and not recur else []
        recur = recur or not set(heads).isdisjoint(below)
        if may_have_headers and len(heads) == 2:
            if any(number(word) is None and word not in MISSING for word in below) or not (started or below):
                yield Signal.START_AGAIN
                yield from _line_steps(sources, request, may_have_headers=False)
                return
            columns = [column._replace(data=column.data[0 if started else 1 :]) for column in columns]
        yield text_batch(columns, request, request.names("lines", "", done))
        yield 0.0
        done, started = done + len(columns[0].data), True
    if len(heads) == 2 and may_have_headers:
        yield f"The first lines ({show_some(heads)}) are taken for headers, because the rest are numbers."
    elif len(heads) == 2 and done > 1 and not recur:
        yield f"The first lines ({show_some(heads)}) occur nowhere else. If they are headers, remove them."

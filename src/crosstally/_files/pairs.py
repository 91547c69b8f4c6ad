"""The reader for a file for each column: ``.npy`` arrays, or one value a line."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from tokenize import TokenError

import numpy as np

from .._core.errors import InputError, Words
from .._core.labels import as_label, show_some
from .._core.types import Array
from .._inputs.columns import Values
from .._inputs.encoder import Encoder
from .batches import as_batch
from .class_scores import as_one_score
from .opening import format_of, is_empty, named_format, on_this_machine, opened
from .request import Field, Part, Request, Role, Rows, Signal, Source, Step
from .tokens import MISSING, number

#: The lines that are read at a time. An array is mapped anew for every `_ITEMS`, so that its pages do not add up.
_LINES, _ITEMS = 2**18, 2**22
_JOIN = Words("for two tables, pass that of the predictions first, and the other in {truth_from} with an id in {on}")


def parts(sources: Sequence[Source], request: Request) -> list[Part]:
    formats = list(map(format_of, sources))
    size = sum(source.size for source in sources)
    for source, kind in zip(sources, formats, strict=True):
        if kind not in ("npy", "csv", "json"):
            raise InputError(f"{source} is a table.", "pass it first, and name its columns", _JOIN)
        if kind == "npy" and source.store:
            raise InputError(f"{source} is a .npy file in a store.", "download it first")
    if set(formats) != {"npy"}:
        return [Part("", size, partial(_line_steps, dict(zip(request.columns, sources, strict=True))))]
    arrays = list(map(_array, sources))
    if len({len(array) for array in arrays}) > 1:
        shapes = " and ".join(f"{source} has shape {a.shape}" for source, a in zip(sources, arrays, strict=True))
        raise InputError(f"The files differ in length: {shapes}.")
    if request.swept and request.slots(Role.CLASS_SCORES) == [1] and arrays[1].size == arrays[0].size:
        request = as_one_score(request)
    batch, length = as_batch(Rows(arrays, len(arrays[0]), request.names("items", "", 0)), request, True), len(arrays[0])
    rows, step, text = batch.size, max(1, _ITEMS * length // max(batch.work, 1)), arrays[0].dtype.kind in "US"
    cuts = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    shares = [((cut.stop - cut.start) / length, partial(_array_steps, sources, cut)) for cut in cuts]
    return [Part("", size * share, read, True, round(rows * share), text) for share, read in shares]


def _array(source: Source) -> Array:
    try:
        return np.atleast_1d(np.asarray(np.lib.format.open_memmap(source.path, mode="r")))
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"{source} is not a whole .npy file of numbers or text: {error}") from None


def _array_steps(sources: Sequence[Source], cut: slice, request: Request) -> Iterator[Step]:
    yield Rows([_array(source)[cut] for source in sources], cut.stop - cut.start, request.names("items", "", cut.start))


def _lines(source: Source, field: Field, encoding: str) -> Generator[str, None, None]:
    if format_of(source) != "npy":
        with on_this_machine(source, encoding) as local, opened(local) as file:
            yield from () if is_empty(local) else file
    elif field.role is Role.CLASS_SCORES and _array(source).ndim > 1:
        yield from ("scores" for _ in range(len(_array(source))))
    else:
        yield from (
            "" if (label := as_label(value, source.name)) is None else str(label) for value in _array(source).flat
        )


def _refuse_tables(sources: Sequence[Source], lines: Sequence[list[str]]) -> None:
    """Lines that all differ, and all have as many separators, are the rows of a table with ids."""
    for source, top in zip(sources, (list(filter(str.strip, each[:100])) for each in lines), strict=True):
        widths = ({line.count(separator) for line in top} for separator in ",;\t")
        is_table = len(set(top)) == len(top) > 1 and any(len(found) == 1 and found != {0} for found in widths)
        if is_table and (named_format(source.path) or (len(top) > 2 and all(line[0].isdigit() for line in top[1:]))):
            raise InputError(f"{source} is a table, not one label a line.", _JOIN)


def _rows(sources: Sequence[Source], request: Request) -> Iterator[list[Values]]:
    """The cells, some at a time. A line that is blank in every file is no row. Any other blank is missing."""
    with ExitStack() as files:
        named = zip(sources, request.fields, strict=True)
        readers = [files.enter_context(closing(_lines(*each, request.reading.encoding))) for each in named]
        start = 0
        while length := max(map(len, lines := [list(islice(reader, _LINES)) for reader in readers])):
            if start == 0:
                labels = request.slots(Role.TRUTH, Role.PRED)
                _refuse_tables([sources[slot] for slot in labels], [lines[slot] for slot in labels])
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
            columns = [Values(c.values[kept], None, c.labels) for c in codes]
            for slot, source in enumerate(sources):
                # Scores keep their format, to which the threshold is rounded.
                if request.fields[slot].is_number and format_of(source) == "npy" and _array(source).dtype.kind == "f":
                    is_table = request.fields[slot].role is Role.CLASS_SCORES
                    columns[slot] = Values((_array(source) if is_table else _array(source).flat)[start + kept])
            if len(kept):
                yield columns
            start += length


def _texts(columns: Sequence[Values], rows: slice) -> list[str]:
    """The distinct cells in some rows of the truth and of the predictions."""
    return [str(c.dictionary[code]).strip() for c in columns[:2] if c.dictionary for code in np.unique(c.data[rows])]


def _line_steps(named: dict[str, Source], request: Request, may_have_headers: bool = True) -> Iterator[Step]:
    """First lines that are words above nothing but numbers are headers."""
    # A request may ask for the truth twice.
    sources = [named[name] for name in request.columns]
    firsts: list[str] = []
    heads: list[str] = []
    done, recur, started, has_words = 0, False, False, False
    for columns in _rows(sources, request):
        if not started:
            firsts = _texts(columns, slice(1))
            heads = [head for head in firsts if head not in MISSING and number(head) is None]
        below = _texts(columns, slice(0 if started else 1, None)) if heads and not recur else []
        has_words = has_words or any(number(word) is None and word not in MISSING for word in below)
        recur = recur or not set(heads).isdisjoint(below)
        if may_have_headers and len(heads) == 2:
            if has_words or not (started or below):
                yield Signal.START_AGAIN
                yield from _line_steps(named, request, may_have_headers=False)
                return
            columns = [column._replace(data=column.data[0 if started else 1 :]) for column in columns]
        yield Rows(columns, len(columns[0].data), request.names("lines", "", done))
        yield 0.0
        done, started = done + len(columns[0].data), True
    if len(heads) == 2 and may_have_headers:
        yield f"The first lines ({show_some(heads)}) are taken for headers, because the rest are numbers."
    elif (len(heads) == 2 or (heads and has_words and "0" in firsts)) and done > 1 and not recur:
        # pandas writes 0 above a series that has no name.
        yield f"The first lines ({show_some(firsts)}) occur nowhere else. If they are headers, remove them."
    elif len(heads) == 1 and done > 1 and not (recur or has_words):
        yield (
            f"One file begins with {show_some(heads)}, above nothing but numbers. If the first lines are headers, "
            "as pandas writes them, remove them from both files."
        )

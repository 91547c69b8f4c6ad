"""A file for each column: ``.npy`` arrays, or one label a line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from .._core.labels import as_label, show_some
from .._core.types import Array
from .listing import format_of, opened
from .request import Part, Request, Source, Step
from .tokens import MISSING, count_tokens, number
from .typed import typed_batch

#: An array is mapped anew for this many items, so that the pages read do not add up.
_LINES, _ITEMS = 2**18, 2**22


def parts(sources: Sequence[Source], request: Request) -> list[Part]:
    formats = list(map(format_of, sources))
    size = sum(Path(source.path).stat().st_size for source in sources)
    if "parquet" in formats:
        raise ValueError(f"{sources[formats.index('parquet')]} is a table. Pass it first, and name its columns.")
    if set(formats) == {"npy"}:
        arrays = list(map(_array, sources))
        if len({len(array) for array in arrays}) > 1:
            shapes = " and ".join(f"{source} has shape {a.shape}" for source, a in zip(sources, arrays, strict=True))
            raise ValueError(f"The files differ in length: {shapes}.")
        rows, length = typed_batch(arrays, request, "").size, len(arrays[0])
        step, text = max(1, _ITEMS * length // max(rows, 1)), arrays[0].dtype.kind in "US"
        cuts = [slice(start, min(start + step, length)) for start in range(0, length, step)]
        shares = [((cut.stop - cut.start) / length, partial(_array_steps, sources, request, cut)) for cut in cuts]
        return [Part("", size * share, steps, text, rows=round(rows * share)) for share, steps in shares]
    return [Part("", size, partial(_line_steps, sources, request), tokens=True)]


def _array(source: Source) -> Array:
    try:
        return np.atleast_1d(np.asarray(np.lib.format.open_memmap(source.path, mode="r")))
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"{source} is not a whole .npy file of numbers or text: {error}") from None


def _array_steps(sources: Sequence[Source], request: Request, cut: slice) -> Iterator[Step]:
    yield typed_batch([_array(source)[cut] for source in sources], request, "", cut.start)


def _lines(source: Source, files: ExitStack) -> Iterator[str]:
    if format_of(source) != "npy":
        return files.enter_context(opened(source))
    return ("" if (label := as_label(value, source.name)) is None else str(label) for value in _array(source).flat)


def _line_steps(sources: Sequence[Source], request: Request) -> Iterator[Step]:
    """A line that is blank in every file is no row. One that is blank in some holds a missing value there."""
    with ExitStack() as files:
        rows = zip_longest(*(_lines(source, files) for source in sources))
        first = next((row for row in rows if not _is_blank(row)), None)
        words: set[str] = set()
        while counted := Counter(islice(rows, _LINES)):
            yield _joint(counted, sources, request)
            if len(words) < _LINES:
                words.update(line.strip() for row in counted for line in row[:2] if line)
            yield 0.0
    if first is None:
        return
    heads = [line.strip() for line in first[:2] if line and line.strip() not in {*words, *MISSING}]
    if words and len(heads) == 2 and all(number(head) is None for head in heads):
        if all(number(word) is not None or word in MISSING for word in words):
            yield f"The first lines ({show_some(heads)}) are taken for headers, because the rest are numbers."
            return
        yield f"The first lines ({show_some(heads)}) occur nowhere else. If they are headers, remove them."
    yield _joint({first: 1}, sources, request)


def _is_blank(row: Sequence[str | None]) -> bool:
    return not any(line and line.strip() for line in row)


def _joint(counted: Any, sources: Sequence[Source], request: Request) -> Step:
    keys, entries = len(request.keys), []
    for row, times in counted.items():
        if _is_blank(row):
            continue
        if None in row:
            longer = next(source for source, line in zip(sources, row, strict=True) if line and line.strip())
            raise ValueError(
                f"The files differ in length: {sources[row.index(None)]} ends before {longer}. "
                "Each needs one line for each row, and a blank line counts as one."
            )
        tokens = list(row[:keys])
        if request.threshold is not None and isinstance(score := number(tokens[1].strip(), finite=False), int | float):
            tokens[1] = str(int(score >= request.threshold))
        weight = None if request.weight is None else number(row[-1].strip())
        bad = row[-1] if request.weight is not None and (weight is None or weight < 0) else None
        entries.append((*tokens, bad, times, weight and weight * times))
    return count_tokens(entries, request, "")

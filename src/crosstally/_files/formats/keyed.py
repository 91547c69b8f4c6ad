"""JSON files that each hold one object, from ids to labels. They are held in memory, and joined by their keys."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.errors import InputError, Words, show
from ..._inputs.columns import Values
from ..._inputs.fields import Origin
from ..locations.opening import format_of, on_this_machine, opened
from ..request import Part, Request, Role, Rows, Source, Step

#: The limit on the characters of one file.
_MOST_TEXT = 2**30
Document = dict[str, Any]


def _without_repeats(source: Source, pairs: list[tuple[str, Any]]) -> Document:
    document = dict(pairs)
    if len(document) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"{source} has the key {show(key)} more than once.", "remove the repeats")
    return document


def _document(source: Source, encoding: str) -> Document | None:
    """None unless the file begins with a brace. Numbers stay as they are spelled, like the cells of any text."""
    if format_of(source) != "json":
        return None
    with on_this_machine(source, encoding) as local, opened(local) as file:
        start = file.read(1024).lstrip()
        if not start.startswith("{"):
            return None
        text = start + file.read(_MOST_TEXT)
    decoder = json.JSONDecoder(object_pairs_hook=partial(_without_repeats, source), parse_int=str, parse_float=str)
    try:
        document, end = decoder.raw_decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{source} is truncated or malformed, or is larger than 1 GB: {error}") from None
    # More objects are JSON Lines, which is a table.
    return None if text[end:].strip() else document


def parts(sources: Sequence[Source], request: Request, excuses_absent: bool) -> list[Part]:
    """No part, if none of the files is such an object. The truth's file comes first."""
    documents = [_document(source, request.reading.encoding) for source in sources]
    keyed = [source for source, document in zip(sources, documents, strict=True) if document is not None]
    if not keyed:
        return []
    columns: dict[str, list[str | None]] = {}
    for source, document, field in zip(sources, documents, request.fields, strict=True):
        if document is None or documents[0] is None:
            other = source if document is None else sources[0]
            raise InputError(f"{keyed[0]} has its rows under ids, but {other} does not.", "save both alike")
        _check_ids(source, document, sources[0], documents[0], excuses_absent and field.role is Role.PRED)
        columns[field.name] = [_cell(source, key, document.get(key)) for key in documents[0]]
    ids = list(documents[0] or ())
    name = " and ".join(source.name for source in sources)
    return [Part("", sum(source.size for source in sources), partial(_steps, name, ids, columns))]


def _check_ids(source: Source, document: Document, truth_source: Source, truth: Document, may_lack: bool) -> None:
    if extra := [key for key in document if key not in truth]:
        problem = f"Of the ids in {source}, {len(extra):,} have no truth in {truth_source}, such as {show(extra[0])}."
        raise InputError(problem, "spell the ids alike", value=extra[0])
    if not may_lack and (absent := [key for key in truth if key not in document]):
        problem = f"Of the ids in {truth_source}, {len(absent):,} are not in {source}, such as {show(absent[0])}."
        raise InputError(problem, Words("count those rows as misses with {invalid:wrong}"), value=absent[0])


def _cell(source: Source, key: str, value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise InputError(
            f"{source} is a table: under {show(key)} it has more than one value.",
            Words("pass it first and name its columns, with {records:.} if its rows are under their ids"),
        )
    if isinstance(value, float):
        # Only NaN and the infinities are parsed as floats.
        return None if np.isnan(value) else str(value)
    return None if value is None else str(value)


def _steps(name: str, ids: list[str], columns: dict[str, list[str | None]], request: Request) -> Iterator[Step]:
    def coded(cells: list[str | None]) -> Values:
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        return Values(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), None, list(codes))

    if ids:
        origin = Origin("column", name, (0,), ids.__getitem__)
        yield Rows([coded(columns[column]) for column in request.columns], len(ids), origin)

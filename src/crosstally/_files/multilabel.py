"""Multilabel tables with a column for each label, or with sets of tags, as tables with a list in each row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError, Place, Words, show
from .._core.extras import require
from .._core.labels import show_some
from .._core.spellings import FORMULA_ERRORS, other_spellings, spelling_problem
from .._core.types import Array, Label
from .._inputs.chunked import is_list
from .._inputs.dimensions import Along, Labels
from .._inputs.fields import Origin
from .._inputs.query import Query
from .formats.arrow_tables import as_plain, batch_rows, is_text, whole
from .formats.streams import arrow_columns
from .request import Field, Part, Request, Role, Rows, Signal, Step
from .text.tokens import cleaned, typed_keys

#: Each row is counted once for each tag.
MOST_TAGS = 2**16
_SIDES = (Role.TRUTH, Role.PRED)
_Reader = Callable[[Request], Iterator[Step]]


def as_stored(request: Request) -> Request:
    """The request for the columns that the table has."""
    fields = [
        each
        for field in request.fields
        for each in ([Field(name, field.role) for name in field.columns] if field.columns else [field])
    ]
    keeps_blanks = request.keeps_blanks or bool(request.reading.tags)
    return request._replace(fields=tuple(fields), unpacks=False, may_group=False, keeps_blanks=keeps_blanks)


def as_lists(parts: Sequence[Part], request: Request, query: Query) -> tuple[list[Part], Query]:
    """For parts of the request `as_stored`. The query gets the names of the labels."""
    along = query.dimensions.slices
    if not isinstance(along, Along) or along.axis not in (1, -1):
        what = "Several columns of the truth are"
        if request.reading.tags:
            what = "Sets of tags are"
        raise InputError(f"{what} multilabel input.", Words("to score each label, pass {axis:-1} to {count_by!s}"))
    names: tuple[Label, ...] = query.dimensions.truth.columns
    if not request.reading.tags:
        readers = [partial(_of_columns, part.read, part.typed) for part in parts]
    else:
        if names or not isinstance(query.dimensions.model, Labels) or query.ignore is not None:
            raise InputError(Words("{tags} takes one column of true tags and one of predicted, and no {ignore_index}."))
        tags = _Tags(parts, request, query)
        names = tags.names
        query = query._replace(declared=Axis(range(2)))
        readers = [partial(tags.steps, part.read, part.typed) for part in parts]
        parts = [part._replace(text=None) for part in parts]
    listed = [part._replace(read=read, codings=()) for part, read in zip(parts, readers, strict=True)]
    return listed, query.with_dimensions(slices=along._replace(names=names))


def _of_columns(read: _Reader, typed: bool, request: Request) -> Iterator[Step]:
    for step in read(as_stored(request)):
        if not isinstance(step, Rows):
            yield step
            continue
        stored = iter(arrow_columns(step))
        own = [[next(stored) for _ in field.columns or [field]] for field in request.fields]
        pairs = zip(own, request.fields, strict=True)
        columns = [_interleaved(arrays, field, typed) if field.columns else arrays[0] for arrays, field in pairs]
        yield step._replace(columns=columns, size=len(columns[0]))


def _interleaved(columns: Sequence[Any], field: Field, typed: bool) -> Any:
    arrow = require("pyarrow", "files")
    columns = [as_plain(whole(column)) for column in columns]
    if any(is_list(column.type) for column in columns):
        raise InputError(f"Each of the columns {field.name} must hold one value a row.")
    kinds = {column.type for column in columns} - {arrow.null()}
    if typed and len(set(map(is_text, kinds))) > 1:
        raise InputError(f"Some of the columns {field.name} hold text, and others numbers.", "give them one type")
    if any(map(is_text, kinds)):
        common = arrow.string()
    else:
        common = arrow.float64()
    if len(kinds) == 1:
        common = kinds.pop()
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    flat = arrow.concat_arrays([column.cast(common) for column in columns]).take(order)
    return arrow.FixedSizeListArray.from_arrays(flat, len(columns))


class _Tags:
    """All the tags of a table. Unless they are declared, a first pass finds them."""

    def __init__(self, parts: Sequence[Part], request: Request, query: Query) -> None:
        self._separator = request.reading.tags
        self._excuses_unknown = query.invalid != "raise"
        if query.declared:
            self.names = tuple(query.declared.labels)
        else:
            self.names = self._found(parts, request)
        if len(self.names) < 2:
            problem = f"Multilabel input needs two tags or more, but there are {show_some(self.names) or 'none'}."
            raise InputError(problem, Words("list them all in {labels}"))
        # Three more columns follow those of the tags.
        self._blank, self._unknown, self._failed = range(len(self.names), len(self.names) + 3)
        positions = {cleaned(str(name)): position for position, name in enumerate(self.names)}
        self._positions = dict.fromkeys(FORMULA_ERRORS, self._failed) | positions | {None: self._blank}

    def _found(self, parts: Sequence[Part], request: Request) -> tuple[Label, ...]:
        slots = request.slots(*_SIDES)
        sides: list[set[str]] = [set() for _ in slots]
        for part in parts:
            before = [side.copy() for side in sides]
            for step in part.read(as_stored(request)._replace(again=True)):
                if isinstance(step, Signal):
                    sides = [side.copy() for side in before]
                for side, slot in zip(sides, slots, strict=True) if isinstance(step, Rows) else ():
                    column = arrow_columns(step)[slot]  # type: ignore[arg-type]
                    side.update(filter(None, self._split(column, request.fields[slot])[2]))
                    if len(side) > MOST_TAGS:
                        raise InputError(f"There are more than {MOST_TAGS:,} distinct tags, the limit.")
        words = sorted(set[str]().union(*sides) - FORMULA_ERRORS)
        if any(word[0] in "[{" for word in words) and any(word[-1] in "]}" for word in words):
            problem = f"The tags ({show_some(words)}) seem to be lists that were saved as text, with their brackets."
            raise InputError(problem, "save the table as JSON Lines or Parquet", Words("list the tags in {labels}"))
        for group in other_spellings(sides[0], set[str]().union(*sides[1:]))[:1] if len(sides) > 1 else ():
            raise InputError(spelling_problem(group), "spell them alike", Words("list the tags in {labels}"))
        typed = typed_keys(words)
        labels = {label for label in typed if label is not None}
        return tuple(sorted(labels) if len(labels) == len(words) else words)

    def _split(self, column: Any, field: Field) -> tuple[Array, Array, list[str | None]]:
        """The row and the code of each tag, and what the codes spell."""
        arrow = require("pyarrow", "files")
        compute = require("pyarrow.compute", "files")
        column = as_plain(whole(column))
        if not is_list(column.type) and self._separator is True and column.null_count < len(column):
            problem = f"The column {show(field.name)} holds no lists."
            raise InputError(problem, Words("name the character between its tags, as in {tags:;}"))
        if not is_list(column.type):
            column = compute.split_pattern(column.cast(arrow.string()), str(self._separator))
        codes = compute.list_flatten(column).cast(arrow.string()).fill_null("").dictionary_encode()
        rows = np.arange(len(column)).repeat(compute.list_value_length(column).fill_null(0))
        return rows, np.asarray(codes.indices), list(map(cleaned, codes.dictionary.to_pylist()))

    def steps(self, read: _Reader, typed: bool, request: Request) -> Iterator[Step]:
        most = batch_rows(len(self.names))
        for step in read(as_stored(request)):
            if not isinstance(step, Rows):
                yield step
                continue
            stored = arrow_columns(step)
            for start in range(0, len(stored[0]), most):
                columns = [column[start : start + most] for column in stored]
                origin = step.origin.after(start)
                for slot in request.slots(*_SIDES):
                    columns[slot] = self._as_bits(columns[slot], request.fields[slot], origin, typed)
                yield Rows(columns, len(columns[0]), origin)

    def _as_bits(self, column: Any, field: Field, origin: Origin, typed: bool) -> Any:
        """A list of zeros and ones in each row. They are missing where a cell is null or a formula's error."""
        arrow = require("pyarrow", "files")
        width = len(self.names)
        rows, codes, words = self._split(column, field)
        positions = np.array([self._positions.get(word, self._unknown) for word in words], np.intp)[codes]
        for at in np.flatnonzero(positions == self._unknown)[: not self._excuses_unknown].tolist():
            raise _unknown_tag(origin.place(field.name, (int(rows[at]),)), words[codes[at]])
        table = np.zeros((len(column), width + 3), np.int8)
        table[rows, positions] = 1
        missing = np.asarray(column.is_null()) | (table[:, self._failed] == 1)
        flat = arrow.array(table[:, :width].ravel(), mask=missing.repeat(width))
        if not typed:
            flat = arrow.DictionaryArray.from_arrays(flat, ["0", "1"])
        return arrow.FixedSizeListArray.from_arrays(flat, width)


def _unknown_tag(place: Place, tag: str | None) -> InputError:
    problem = Words("has the tag {}, which is not in {labels!s}.", show(tag))
    remedies = "add it there", Words("pass over such tags with {invalid:wrong}")
    return InputError(problem, *remedies, place=place, value=tag)

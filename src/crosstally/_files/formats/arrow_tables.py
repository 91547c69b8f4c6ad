"""The fields of a table that has Arrow's types: in Parquet or Feather, in a stream, or in a DataFrame."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.chunked import is_list
from ..._inputs.class_labels import ClassNames, names_in_schema, renumbered
from ..._inputs.columns import Column
from ..._inputs.fields import Origin
from ..fields import Found, Steps, leaves_of, locate, matches, no_column, not_one_value
from ..request import Coding, Constant, Field, Request, Role, Rows, Source
from .spark_vectors import as_lists, is_vector

BATCH_ROWS = 2**20
#: Batches of many scores a row are shorter, so that they hold at most about this many.
_BATCH_VALUES = 2**22
_COLUMN_VALUES = 2**13
#: The zeros that end a fraction of a second, and its point if nothing else is left of it.
_TRAILING_ZEROS = r"(?:(\.\d*[1-9])|\.)0*(Z|[+-]\d+)?$"


def is_text(kind: Any) -> bool | None:
    """Whether the labels of a type are text. None if it has no values."""
    types = require("pyarrow", "files").types
    while types.is_dictionary(kind) or is_list(kind):
        kind = kind.value_type
    numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
    is_number = any(test(kind) for test in numeric) or getattr(kind, "extension_name", "") == "arrow.bool8"
    if types.is_null(kind):
        return None
    return not is_number


def check_values(batch: Any) -> None:
    """Arrow's readers check neither that text is UTF-8, nor that an index lies within its dictionary."""
    for column in batch.columns:
        if hasattr(column, "dictionary") and len(column) > column.null_count == 0:
            # This is several times faster than Arrow's own check, which then only has to give the message.
            indices = column.indices.to_numpy()
            is_within = indices.view(f"u{indices.itemsize}").max() < len(column.dictionary)
            if is_within:
                column = column.dictionary
        column.validate(full="string" in str(column.type) or "dictionary" in str(column.type))


def batch_rows(values_in_a_row: float, columns: int = 1) -> int:
    """Each column of a batch has a fixed cost, so many columns do not make it shorter without end."""
    values = max(_BATCH_VALUES, columns * _COLUMN_VALUES)
    return max(1, min(BATCH_ROWS, int(values / max(values_in_a_row, 1))))


def _sketch(kind: Any) -> Any:
    """A record of dicts and lists with the shape of a type."""
    if require("pyarrow", "files").types.is_struct(kind):
        return {field.name: _sketch(field.type) for field in kind}
    if not is_list(kind):
        return None
    return [_sketch(kind.value_type)]


def leaves(schema: Any) -> Iterator[str]:
    return leaves_of({field.name: _sketch(field.type) for field in schema})


def as_plain(column: Any) -> Any:
    """Without dictionaries and views, which differ from batch to batch, or which Parquet or `take` lack."""
    arrow = require("pyarrow", "files")

    def plain(kind: Any) -> Any:
        if is_list(kind):
            return arrow.large_list(plain(kind.value_type))
        if arrow.types.is_struct(kind):
            return arrow.struct([field.with_type(plain(field.type)) for field in kind])
        if arrow.types.is_dictionary(kind):
            return plain(kind.value_type)
        if not arrow.types.is_string_view(kind):
            return kind
        return arrow.string()

    return column.cast(plain(column.type))


def inner(array: Any, steps: Steps) -> Any:
    """A nested field, which is null in the rows that lack it. None if the type has no such field."""
    for taken, step in enumerate(steps, 1):
        arrow = require("pyarrow", "files")
        compute = require("pyarrow.compute", "files")
        if is_vector(array.type) and not isinstance(step, str):
            array = as_lists(array)
        if step is ... and is_list(array.type):
            items = inner(compute.list_flatten(array), steps[taken:])
            if items is None:
                return None
            return lists_of(items, array)
        if isinstance(step, int) and is_list(array.type):
            lengths = np.asarray(compute.list_value_length(array).fill_null(0))
            at = lengths.cumsum() + (step - lengths if step >= 0 else step)
            array = as_plain(compute.list_flatten(array)).take(arrow.array(at, mask=lengths <= max(step, ~step)))
        elif isinstance(step, str) and arrow.types.is_map(array.type) and is_text(array.type.key_type):
            array = compute.map_lookup(array, arrow.scalar(step, array.type.key_type), "last")
        elif isinstance(step, str) and arrow.types.is_struct(array.type):
            if len(found := matches(step, [field.name for field in array.type])) != 1:
                return None
            array = compute.struct_field(array, found)
        else:
            return None
    if not is_vector(getattr(array, "type", None)):
        return array
    return as_lists(array)


def whole(column: Any) -> Any:
    """An Arrow column in one piece."""
    if not isinstance(column, require("pyarrow", "files").ChunkedArray):
        return column
    return column.combine_chunks()


def as_arrow_array(integers: Array, kind: Any) -> Any:
    """A vector of integers as values of a type that is stored so. `pyarrow.array` would import pandas."""
    arrow = require("pyarrow", "files")
    return arrow.Array.from_buffers(kind, len(integers), [None, arrow.py_buffer(np.ascontiguousarray(integers))])


def at_rows(rows: Any, positions: Array) -> Any:
    """Some rows of an Arrow column or table."""
    arrow = require("pyarrow", "files")
    if not isinstance(rows, arrow.Table) and "view" in str(rows.type):
        rows = as_plain(rows)
    return rows.take(as_arrow_array(positions.astype(np.int64, copy=False), arrow.int64()))


def lists_of(items: Any, like: Any) -> Any:
    """Flat items as lists of the same lengths as some others."""
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    ends = np.asarray(compute.list_value_length(like).fill_null(0)).cumsum(dtype=np.int64)
    return arrow.LargeListArray.from_arrays(np.append(0, ends), whole(items), mask=whole(like.is_null()))


def class_names(schema: Any, place: Found, field: Field) -> ClassNames | None:
    """Those of a field of labels that is a ``ClassLabel``."""
    is_label = field.role in (Role.TRUTH, Role.PRED)
    steps = [0 if step is ... else step for step in place.steps]
    if not is_label:
        return None
    return names_in_schema(schema, place.at, steps)


def with_shared_names(column: Any, coding: Coding, request: Request) -> Any:
    own = coding.class_names
    if not own:
        return column
    return renumbered(column, own, request.class_names, request.ignore)


class Selection(NamedTuple):
    """For each field, the name of its column and the steps within that; or its constant value."""

    places: list[tuple[str, Steps] | Constant]
    #: Whether the truth is text.
    text: bool | None
    codings: list[Coding]

    @classmethod
    def of(cls, schema: Any, request: Request, source: Source) -> "Selection":
        arrow = require("pyarrow", "files")
        names = schema.names
        found = locate(request, names, source, lambda: leaves(schema))
        kinds: dict[int, bool | None] = {}
        codings = [Coding()] * len(found)
        for slot, (name, place) in enumerate(zip(request.columns, found, strict=True)):
            if isinstance(place, Found):
                kind = schema.field(place.at).type
                if place.steps or is_vector(kind):
                    if (empty := inner(arrow.nulls(0, kind), place.steps)) is None:
                        raise no_column(name, leaves(schema), source)
                    kind = empty.type
                if arrow.types.is_nested(kind.value_type if is_list(kind) else kind):
                    raise not_one_value(request.fields[slot], leaves(schema), source)
                kinds[slot] = is_text(kind)
                zone = None
                if arrow.types.is_timestamp(kind):
                    zone = kind.tz or ""
                codings[slot] = Coding(class_names(schema, place, request.fields[slot]), zone)
        places: list[Any] = [(names[p.at], p.steps) if isinstance(p, Found) else p for p in found]
        sides = request.slots(Role.TRUTH, Role.PRED)
        for slot in sides:
            # A folder's name has no type, so it takes that of the labels beside it.
            if slot not in kinds and places[slot].value is not None:
                kinds[slot] = isinstance(places[slot].value, str) or any(map(kinds.get, sides))
                if kinds[slot]:
                    places[slot] = Constant(str(places[slot].value))
        return cls(places, kinds.get(0), codings)

    @property
    def columns(self) -> list[str]:
        """Those that must be read."""
        return list(dict.fromkeys(place[0] for place in self.places if not isinstance(place, Constant)))

    def rows(self, table: Any, size: int, request: Request, origin: Origin, dates_as_text: bool = True) -> Rows:
        """The `table` gives its columns by name."""
        columns = []
        for place, coding, field in zip(self.places, self.codings, request.fields, strict=True):
            column = place
            if not isinstance(place, Constant):
                column = inner(table[place[0]], place[1])
            column = with_shared_names(column, coding, request)
            columns.append(as_read_from_files(column, field, request.in_utc) if dates_as_text else column)
        return Rows(columns, size, origin)


def as_read_from_files(column: Any, field: Field, in_utc: bool) -> Any:
    """In every format of file, a date that is a label is the text that spells it, whatever unit it is stored in."""
    arrow = require("pyarrow", "files")
    if isinstance(column, Constant | Column | np.ndarray) or not arrow.types.is_temporal(column.type):
        return column
    if in_utc and arrow.types.is_timestamp(column.type):
        column = column.cast(arrow.timestamp(column.type.unit, "UTC" if field.is_time and column.type.tz else None))
    if field.is_time or field.role is Role.SHOWN:
        return column
    codes = whole(column).dictionary_encode()
    compute = require("pyarrow.compute", "files")
    words = compute.replace_substring_regex(codes.dictionary.cast(arrow.string()), _TRAILING_ZEROS, r"\1\2")
    return arrow.DictionaryArray.from_arrays(codes.indices, words)


def in_portions(batches: Iterable[Any]) -> Iterator[Any]:
    """Short batches joined, since each has a fixed cost, and long ones cut."""
    arrow = require("pyarrow", "files")
    waiting = []
    rows = 0
    size = 0
    for batch in batches:
        for start in range(0, batch.num_rows, BATCH_ROWS):
            waiting.append(part := batch.slice(start, BATCH_ROWS))
            rows = rows + part.num_rows
            size = size + part.nbytes
            if rows >= BATCH_ROWS // 2 or size >= 8 * _BATCH_VALUES:
                yield arrow.Table.from_batches(waiting)
                waiting = []
                rows = 0
                size = 0
    if waiting:
        yield arrow.Table.from_batches(waiting)

"""Arrow and Polars columns, which are stored in chunks."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from crosstally_kernels.keys import Keys, Layout

from .._core.errors import InputError
from .._core.labels import OrderedCategories, as_label
from .._core.types import Array, Dictionary
from .columns import Column, Region, Stored, Values, from_array

#: Chunks that are shorter than this on average are joined as they are read, since each block has a fixed cost.
_SHORT_CHUNK = 2**15
#: A float64 holds a number of this many digits exactly, so one division rounds a decimal correctly.
_EXACT_DIGITS = 15
#: Polars hands its strings over through PyArrow, whose import takes as long as Polars needs for this many.
_ARROW_ROWS = 2**22
_FEW_ROWS = 1000
_OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}

_Reader: TypeAlias = Callable[[Any], Values]


def _column(
    name: str,
    whole: Any,
    chunks: Sequence[Any],
    join: Callable[[Any], Any],
    values: _Reader,
    stored: Callable[[Any], Stored] | None = None,
) -> Column:
    """`join` makes one chunk of a part of the `whole`. `values` and `stored` read a part of a chunk."""
    chunks = [chunk for chunk in chunks if len(chunk)]
    starts = [0, *accumulate(map(len, chunks))]
    are_short = len(chunks) > 1 and starts[-1] < _SHORT_CHUNK * len(chunks)

    def part(region: Region) -> Any:
        (rows,) = region
        if are_short:
            return join(whole[rows])
        at = bisect_right(starts, rows.start) - 1
        return chunks[at][rows.start - starts[at] : rows.stop - starts[at]]

    edges = () if are_short else starts[1:-1]
    return Column(name, (starts[-1],), lambda r: values(part(r)), None, edges, stored and (lambda r: stored(part(r))))


def _in_place(column: Column) -> Column:
    """A column of one chunk, whose values are a view of it, as an array."""
    data, _, dictionary = column.read((slice(0, column.shape[0]),))
    return from_array(data, column.name, None, dictionary)


def _bits(buffer: Any, array: Any) -> Array:
    """The bools that an Arrow array packs into one of its buffers."""
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8)[first : first + (skipped + len(array) + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + len(array)].view(bool)


def _items(array: Any, dtype: Any, more: int = 0) -> Array:
    # `to_numpy` imports pandas, which a count of a file should not wait for.
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array) + more)[array.offset :]


def _arrow_numbers(array: Any, dictionary: Dictionary | None = None) -> Values:
    types = sys.modules["pyarrow"].types
    kind = array.type
    valid = None
    if array.null_count:
        valid = _bits(array.buffers()[0], array)
    if types.is_boolean(kind):
        data = _bits(array.buffers()[1], array)
    elif types.is_floating(kind):
        data = _items(array, f"f{kind.byte_width}")
        if valid is not None:
            data = (data.view(f"i{kind.byte_width}") * valid).view(data.dtype)
    else:
        # A null may lie over any value.
        if valid is None:
            data = _items(array, str(kind))
        else:
            data = _items(array, str(kind)) * valid
    return Values(data, None if valid is None else ~valid, dictionary)


def _arrow_text(array: Any) -> Stored:
    nulls, _, *buffers = array.buffers()
    text = tuple(np.frombuffer(buffer or b"", np.uint8) for buffer in buffers)
    validity = None
    if array.null_count:
        validity = (np.frombuffer(nulls, np.uint8), array.offset)
    if offsets := _OFFSET_TYPES.get(str(array.type)):
        keys = Keys(Layout.OFFSETS, _items(array, offsets, 1), text, validity)
    else:
        keys = Keys(Layout.VIEWS, _items(array, "V16"), text, validity)

    def take(rows: Array) -> list[Any]:
        # `take` is quicker for many rows, but its first call imports pandas.
        if offsets and len(rows) > _FEW_ROWS:
            return list(array.take(rows).to_pylist())
        return [array[row].as_py() for row in rows.tolist()]

    return Stored(keys, take, "string" in str(array.type))


def is_list(kind: Any) -> bool:
    """Whether an Arrow type is any of its kinds of list."""
    return "list" in str(kind).partition("<")[0]


def from_arrow(data: Any, name: str) -> Column:
    arrow = sys.modules["pyarrow"]
    kind = data.type
    types = arrow.types
    chunks = getattr(data, "chunks", [data])
    if isinstance(kind, arrow.BaseExtensionType):
        storage = arrow.chunked_array([chunk.storage for chunk in chunks], kind.storage_type)
        if kind.extension_name == "arrow.uuid":
            return _column(name, data, chunks, arrow.ChunkedArray.combine_chunks, _uuids)
        return from_arrow(storage.cast(arrow.bool_()) if kind.extension_name == "arrow.bool8" else storage, name)
    if is_list(kind) and not types.is_nested(kind.value_type):
        compute = import_module("pyarrow.compute")
        lengths = np.asarray(compute.list_value_length(data).fill_null(0))
        return from_arrow(compute.list_flatten(data), name)._replace(lengths=lengths)
    if types.is_nested(kind):
        raise InputError(f"{name} has the type {kind}, but must hold one value, or one list of values, in each row.")
    # The parts of a chunk share its dictionary, which is converted once.
    last: list[tuple[Any, Dictionary]] = [(None, ())]

    def values(part: Any) -> Values:
        if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
            return _arrow_numbers(part)
        if types.is_decimal(kind) and kind.bit_width < 128:
            part = part.cast(arrow.decimal128(kind.precision, kind.scale))
        if not types.is_dictionary(kind):
            part = part.dictionary_encode()
        words, dictionary = last[0]
        if words is None or not words.equals(part.dictionary):
            dictionary = tuple(as_label(value, name) for value in part.dictionary.to_pylist())
            if part.type.ordered:
                dictionary = OrderedCategories(dictionary)
            last[0] = (part.dictionary, dictionary)
        return _arrow_numbers(part.indices, dictionary)

    is_text = str(kind) in (*_OFFSET_TYPES, "string_view", "binary_view")
    column = _column(name, data, chunks, arrow.ChunkedArray.combine_chunks, values, _arrow_text if is_text else None)
    is_view = types.is_integer(kind) or types.is_floating(kind) or types.is_dictionary(kind)
    if is_view and len(chunks) == 1 and len(data) and not data.null_count:
        return _in_place(column)
    return column


def without_decimals(column: Any) -> Any:
    """An Arrow column in which each decimal has become the nearest float. Arrow's own cast can miss that by a bit."""
    arrow = sys.modules["pyarrow"]
    kind = column.type
    if is_list(kind) and arrow.types.is_decimal(kind.value_type):
        return column.cast(arrow.large_list(arrow.string())).cast(arrow.large_list(arrow.float64()))
    if not arrow.types.is_decimal(kind):
        return column
    if not 0 <= kind.scale <= kind.precision <= _EXACT_DIGITS:
        return column.cast(arrow.string()).cast(arrow.float64())
    narrow = column.cast(arrow.decimal64(kind.precision, kind.scale))
    digits = arrow.chunked_array([chunk.view(arrow.int64()) for chunk in getattr(narrow, "chunks", [narrow])], "int64")
    return import_module("pyarrow.compute").divide(digits.cast(arrow.float64()), 10.0**kind.scale)


def _uuids(part: Any) -> Values:
    return Values(np.fromiter((value and str(value) for value in part.to_pylist()), object))


def _polars_numbers(part: Any, dictionary: Dictionary | None = None) -> Values:
    missing = None
    if part.has_nulls():
        missing = part.is_null().to_numpy()
        part = part.fill_null(strategy="zero")
    return Values(part.to_numpy(), missing, dictionary)


def from_polars(series: Any, name: str) -> Column:
    polars = sys.modules["polars"]
    kind = series.dtype
    if kind in (polars.List, polars.Array) and not kind.inner.is_nested():
        rows = series
        if kind == polars.Array:
            rows = series.arr.to_list()
        lengths = rows.list.len().fill_null(0).to_numpy().astype(np.int64)
        return from_polars(rows.filter(lengths > 0).explode(), name)._replace(lengths=lengths)
    categories = None
    if kind == polars.Enum:
        categories = OrderedCategories(kind.categories.to_list())
    # NumPy has no 128-bit integers.
    is_number = kind.is_float() or (kind.is_integer() and "128" not in str(kind))

    def values(part: Any) -> Values:
        if kind == polars.Enum:
            return _polars_numbers(part.to_physical(), categories)
        if kind in (polars.String, polars.Categorical):
            words = part.unique().drop_nulls().cast(polars.String).to_list()
            return _polars_numbers(part.cast(polars.Enum(words)).to_physical(), tuple(words))
        if is_number or kind == polars.Boolean:
            return _polars_numbers(part)
        return Values(np.fromiter(part.to_list(), object))

    def stored(part: Any) -> Stored:
        if kind == polars.String:
            keys = _arrow_text(part.to_arrow(compat_level=polars.CompatLevel.newest())).keys
        else:
            codes = part.to_physical()
            keys = Keys(
                Layout.FIXED, (codes.cast(polars.Int64).fill_null(-1) if part.has_nulls() else codes).to_numpy()
            )
        return Stored(keys, lambda rows: part.gather(rows).to_list(), kind == polars.String)

    has_arrow = kind == polars.String and (
        "pyarrow" in sys.modules or (len(series) >= _ARROW_ROWS and find_spec("pyarrow"))
    )
    is_stored = has_arrow or kind == polars.Categorical
    column = _column(name, series, series.get_chunks(), polars.Series.rechunk, values, stored if is_stored else None)
    if is_number and series.n_chunks() == 1 and len(series) and not series.has_nulls():
        return _in_place(column)
    return column

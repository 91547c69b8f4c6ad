"""One interface to the arrays and columns of other libraries, none of which is imported here."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.errors import InputError
from .._core.extras import imported
from .._core.labels import as_label
from .._core.types import Array, Dictionary

#: A slice along each axis.
Region: TypeAlias = tuple[slice, ...]


class Values(NamedTuple):
    """Some of a column. With a dictionary, `data` holds codes, and one outside it is missing."""

    data: Array
    missing: Array | None = None
    dictionary: Dictionary | None = None


class Column(NamedTuple):
    """An argument, read a region at a time so that no conversion touches all of it."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[Region], Values]
    #: The array that `read` returns views of, if there is one.
    array: Array | None = None
    #: Rows at which a region must end.
    edges: Sequence[int] = ()


def as_column(data: Any, name: str) -> Column:
    """Wrap an argument. A library is looked for only if the caller has imported it."""
    if type(data) is np.ndarray:
        return from_array(data, name)
    if isinstance(data, Column):
        return data
    for module, kinds, wrap in _ADAPTERS:
        library = imported(module)
        if library and isinstance(data, kinds(library)):
            return wrap(data, name)
    if isinstance(data, np.ma.MaskedArray):
        return from_array(np.asarray(data.data), name, missing=np.broadcast_to(data.mask, data.shape))
    array, missing = _to_array(data, name), None
    if array.ndim > 1 and isinstance(data, Sequence) and any(isinstance(row, np.ma.MaskedArray) for row in data):
        missing = np.array([np.ma.getmaskarray(row) for row in data])
    return from_array(array, name, missing)


def from_array(array: Array, name: str, missing: Array | None = None, dictionary: Dictionary | None = None) -> Column:
    if array.ndim == 0:
        return from_array(array[None], name, None if missing is None else missing[None], dictionary)

    def read(region: Region) -> Values:
        return Values(array[region], None if missing is None else missing[region], dictionary)

    return Column(name, array.shape, read, array if missing is None else None)


def _to_array(data: Any, name: str) -> Array:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None
    if array.ndim == 0 and array.dtype.kind in "OUS":
        raise InputError(f"{name} must be an array, a column or a list, not {type(data).__name__}.")
    # From a list, NumPy makes text of a number or NaN among words, and rounds huge integers to floats.
    lossy = array.dtype.kind in "US" or (array.dtype.kind == "f" and (abs(array) >= 2**53).any())
    return np.array(data, dtype=object) if isinstance(data, Sequence) and lossy else array


def _dictionary(values: list[Any], name: str) -> Dictionary:
    return tuple(as_label(value, name) for value in values)


def _from_chunks(chunks: Sequence[Any], name: str, reader: Callable[[Any], Callable[[slice], Values]]) -> Column:
    """A column in parts. `reader(part)` gives the function that reads rows of it."""
    parts = [chunk for chunk in chunks if len(chunk)]
    readers = [reader(part) for part in parts]
    starts = [0, *accumulate(map(len, parts))]

    def read(region: Region) -> Values:
        (rows,) = region
        part = bisect_right(starts, rows.start) - 1
        return readers[part](slice(rows.start - starts[part], rows.stop - starts[part]))

    if len(parts) == 1 and _is_plain_integer(parts[0]):
        data, _, dictionary = readers[0](slice(0, starts[1]))
        return from_array(data, name, None, dictionary)
    return Column(name, (starts[-1],), read, None, starts[1:-1])


def _is_plain_integer(chunk: Any) -> bool:
    if hasattr(chunk, "type"):
        types = sys.modules["pyarrow"].types
        return bool((types.is_integer(chunk.type) or types.is_dictionary(chunk.type)) and not chunk.null_count)
    return bool(chunk.dtype.is_integer() and not chunk.has_nulls())


def _from_arrow(data: Any, name: str) -> Column:
    types = sys.modules["pyarrow"].types

    def numbers(array: Any, dictionary: Dictionary | None = None) -> Values:
        missing = None
        if array.null_count:
            missing = array.is_null().to_numpy(zero_copy_only=False)
            array = array.fill_null(False if types.is_boolean(array.type) else 0)
        if types.is_integer(array.type) and len(array):
            # `to_numpy` imports pandas, which a count of a file should not wait for.
            data = np.frombuffer(array.buffers()[1], str(array.type), array.offset + len(array))[array.offset :]
            return Values(data, missing, dictionary)
        return Values(array.to_numpy(zero_copy_only=False), missing, dictionary)

    def reader(chunk: Any) -> Callable[[slice], Values]:
        kind = chunk.type
        if types.is_dictionary(kind):
            dictionary = _dictionary(chunk.dictionary.to_pylist(), name)
            return lambda rows: numbers(chunk.indices[rows], dictionary)
        if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
            return lambda rows: numbers(chunk[rows])
        if types.is_nested(kind):
            raise InputError(f"{name} has the type {kind}, but must hold one value a row.")
        return lambda rows: reader(chunk[rows].dictionary_encode())(slice(None))

    return _from_chunks(getattr(data, "chunks", [data]), name, reader)


def _from_polars(series: Any, name: str) -> Column:
    polars = sys.modules["polars"]
    if isinstance(series, polars.DataFrame):
        if series.width == 1:
            return _from_polars(series.to_series(), name)
        # Nulls, or columns of different types, would otherwise be rounded through floats.
        uniform = len(set(series.dtypes)) == 1 and not any(column.has_nulls() for column in series)
        return as_column(series.to_numpy() if uniform else np.array(series.rows(), object), name)
    kind = series.dtype

    def numbers(part: Any, dictionary: Dictionary | None = None) -> Values:
        missing = None
        if part.has_nulls():
            missing, part = part.is_null().to_numpy(), part.fill_null(strategy="zero")
        return Values(part.to_numpy(), missing, dictionary)

    def text(part: Any) -> Values:
        words = part.unique().drop_nulls().cast(polars.String).to_list()
        return numbers(part.cast(polars.Enum(words)).to_physical(), tuple(words))

    def reader(chunk: Any) -> Callable[[slice], Values]:
        if kind == polars.Enum:
            return lambda rows: numbers(chunk[rows].to_physical(), categories)
        if kind in (polars.String, polars.Categorical):
            return lambda rows: text(chunk[rows])
        if kind.is_integer() or kind.is_float() or kind == polars.Boolean:
            return lambda rows: numbers(chunk[rows])
        return lambda rows: Values(np.fromiter(chunk[rows].to_list(), object))

    categories = tuple(kind.categories.to_list()) if kind == polars.Enum else None
    return _from_chunks(series.get_chunks(), name, reader)


def _from_pandas(data: Any, name: str) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(data, pandas.DataFrame):
        if data.shape[1] == 1:
            return _from_pandas(data.iloc[:, 0], name)
        return as_column((data if len(set(data.dtypes)) == 1 else data.astype(object)).to_numpy(), name)
    array = getattr(data, "array", data)
    if isinstance(array, pandas.Categorical):
        return from_array(array.codes, name, dictionary=_dictionary(array.categories.tolist(), name))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), name)
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray | pandas.arrays.FloatingArray):
        dtype = array.dtype.numpy_dtype

        def read(region: Region) -> Values:
            part = array[region[0]]
            return Values(part.to_numpy(dtype, na_value=dtype.type(0)), part.isna())

        return Column(name, array.shape, read)
    return from_array(np.asarray(array), name)


def _from_torch(tensor: Any, name: str) -> Column:
    if tensor.dtype == sys.modules["torch"].bfloat16:
        tensor = tensor.detach().reshape(tensor.shape or 1)
        return Column(name, tuple(tensor.shape), lambda region: Values(tensor[region].float().numpy(force=True)))
    return from_array(tensor.numpy(force=True), name)


_ADAPTERS: list[tuple[str, Callable[[Any], Any], Callable[[Any, str], Column]]] = [
    ("torch", lambda torch: torch.Tensor, _from_torch),
    ("pandas", lambda pd: (pd.Series, pd.Index, pd.DataFrame, pd.api.extensions.ExtensionArray), _from_pandas),
    ("polars", lambda pl: (pl.Series, pl.DataFrame), _from_polars),
    ("pyarrow", lambda pa: (pa.Array, pa.ChunkedArray), _from_arrow),
]

"""The arrays and columns of other libraries, and lists, as columns. None of those libraries is imported here."""

import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.extras import imported
from .._core.labels import OrderedCategories, as_label
from .._core.types import Array
from .chunked import from_arrow, from_polars
from .columns import Column, Region, Values, from_array


def as_column(data: Any, name: str) -> Column:
    """Wrap an argument. A library is looked for only if the caller has imported it."""
    if type(data) is np.ndarray:
        return _from_numpy(data, name)
    if isinstance(data, Column):
        return data
    for module, kinds, wrap in _ADAPTERS:
        library = imported(module)
        if library and isinstance(data, kinds(library)):
            return wrap(data, name)
    if is_masked(data):
        return from_array(np.asarray(data.data), name, missing=np.broadcast_to(data.mask, data.shape))
    array = _to_array(data, name)
    missing = None
    if array.ndim > 1 and isinstance(data, Sequence) and any(map(is_masked, data)):
        missing = np.array([np.ma.getmaskarray(row) for row in data])
    if missing is None:
        return _from_numpy(array, name)
    return from_array(array, name, missing)


def is_tensor(data: object) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(data, torch.Tensor)


def is_masked(data: Any) -> bool:
    return isinstance(data, getattr(imported("numpy.ma"), "MaskedArray", ()))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _from_numpy(array: Array, name: str) -> Column:
    """Objects that are sequences are a sequence of labels in each row. None is an empty one."""
    if array.dtype.kind != "O" or array.ndim != 1 or not _is_sequence(next((v for v in array if v is not None), 0)):
        return from_array(array, name)
    rows: list[Any] = [() if row is None else row for row in array]
    if not all(map(_is_sequence, rows)):
        raise InputError(f"{name} holds a sequence in some rows, and one value in others.")
    flat = list(chain.from_iterable(row.tolist() if hasattr(row, "tolist") else row for row in rows))
    if (column := as_column(flat, name)).lengths is not None or len(column.shape) > 1:
        raise InputError(f"{name} is not a rectangular array, and holds sequences within sequences.")
    return column._replace(lengths=np.fromiter(map(len, rows), np.int64, len(rows)))


def _to_array(data: Any, name: str) -> Array:
    if isinstance(data, list) and data and type(data[0]) is str:
        return np.fromiter(data, object, len(data))
    try:
        array = np.asarray(data)
    except ValueError as error:
        if isinstance(data, Sequence) and all(map(_is_sequence, data)):
            return np.fromiter(data, object, len(data))
        if isinstance(data, Sequence) and all(getattr(each, "ndim", 0) > 1 for each in data):
            raise InputError(
                f"{name} is a list of masks that differ in size.",
                "flatten each, as in [mask.ravel() for mask in masks]",
                "update an Accumulator with each, as mask[None]",
            ) from None
        raise InputError(f"{name} is not a rectangular array: {error}") from None
    if array.ndim == 0 and array.dtype.kind in "OUS":
        raise InputError(f"{name} must be an array, a column or a list, not {type(data).__name__}.")
    # From a list, NumPy makes text of a number or NaN among words, and rounds huge integers to floats.
    if not isinstance(data, Sequence):
        return array
    if array.dtype.kind in "US" or (array.dtype.kind == "f" and (abs(array) >= np.float64(2**53)).any()):
        return np.array(data, dtype=object)
    return array


def _from_polars(data: Any, name: str) -> Column:
    if isinstance(data, sys.modules["polars"].Series):
        return from_polars(data, name)
    if data.width == 1:
        return from_polars(data.to_series(), name)
    # Nulls, or columns of different types, would otherwise be rounded through floats.
    uniform = len(set(data.dtypes)) == 1 and not any(column.has_nulls() for column in data)
    return as_column(data.to_numpy() if uniform else np.array(data.rows(), object), name)


def _from_pandas(data: Any, name: str) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(data, pandas.DataFrame):
        if data.shape[1] == 1:
            return _from_pandas(data.iloc[:, 0], name)
        return as_column((data if len(set(data.dtypes)) == 1 else data.astype(object)).to_numpy(), name)
    array = getattr(data, "array", data)
    if isinstance(array, pandas.Categorical):
        categories = tuple(as_label(value, name) for value in array.categories.tolist())
        return from_array(array.codes, name, dictionary=OrderedCategories(categories) if array.ordered else categories)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name)
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray | pandas.arrays.FloatingArray):
        dtype = array.dtype.numpy_dtype

        def read(region: Region) -> Values:
            part = array[region[0]]
            return Values(part.to_numpy(dtype, na_value=dtype.type(0)), part.isna())

        return Column(name, array.shape, read)
    return _from_numpy(np.asarray(array), name)


def _from_torch(tensor: Any, name: str) -> Column:
    if tensor.dtype == sys.modules["torch"].bfloat16:
        tensor = tensor.detach().reshape(tensor.shape or 1)
        return Column(name, tuple(tensor.shape), lambda region: Values(tensor[region].float().numpy(force=True)))
    return from_array(tensor_values(tensor, name), name)


def tensor_values(tensor: Any, name: str) -> Array:
    try:
        return tensor.numpy(force=True)  # type: ignore[no-any-return]
    except TypeError as error:
        raise InputError(f"{name} is a tensor that NumPy cannot hold ({error}).", "convert it first") from None


_ADAPTERS: list[tuple[str, Callable[[Any], Any], Callable[[Any, str], Column]]] = [
    ("torch", lambda torch: torch.Tensor, _from_torch),
    ("pandas", lambda pd: (pd.Series, pd.Index, pd.DataFrame, pd.api.extensions.ExtensionArray), _from_pandas),
    ("polars", lambda pl: (pl.Series, pl.DataFrame), _from_polars),
    ("pyarrow", lambda pa: (pa.Array, pa.ChunkedArray), from_arrow),
]

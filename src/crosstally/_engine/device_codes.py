"""The columns of a device as one index, in their own library's operations. Only what is distinct comes to the host."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda.device import library
from .._core.extras import imported
from .._core.types import Array
from .._inputs.device import is_tensor
from .._inputs.shapes import Shape, squeezed

#: Integers that span less than this, and combinations of which fewer are possible, are not sorted.
_DENSE = 2**20


class Coded(NamedTuple):
    """An int64 index for each row, on the device; and on the host, the value in each column that it stands for."""

    index: Any
    columns: list[Array]

    @property
    def size(self) -> int:
        return len(self.columns[0])


def array_of(data: Any) -> Any:
    """A torch tensor or a CuPy array."""
    return data.detach() if is_tensor(data) else library().asarray(data)


def library_of(array: Any) -> Any:
    return imported("torch") if is_tensor(array) else library()


def as_type(array: Any, dtype: str) -> Any:
    return array.to(getattr(library_of(array), dtype)) if is_tensor(array) else array.astype(dtype)


def to_host(array: Any) -> Array:
    return np.asarray(array.cpu().numpy() if is_tensor(array) else array.get())


def beside(array: Any, values: Array) -> Any:
    """Values of the host, on the device of an array."""
    if is_tensor(array):
        return library_of(array).tensor(values, device=array.device)
    with library().cuda.Device(array.device.id):
        return library().asarray(values)


def per_row(array: Any, shape: Shape) -> Any:
    """In the `shape` of the labels, also if it has one value for each sample."""
    array = array.reshape(squeezed(tuple(array.shape)))
    return library_of(array).broadcast_to(array.reshape(*array.shape, *[1] * (len(shape) - array.ndim)), shape)


def _sorted(array: Any) -> tuple[Any, Array]:
    distinct, index = library_of(array).unique(array.reshape(-1), return_inverse=True)
    return as_type(index, "int64").reshape(array.shape), to_host(distinct)


def coded(array: Any) -> Coded:
    """For one column, which is not empty."""
    dtype = str(array.dtype).removeprefix("torch.")
    if "float" in dtype:
        values = array if dtype == "float64" else as_type(array, "float32")
        is_missing = values != values
        # Each NaN would be distinct.
        index, distinct = _sorted(library_of(array).where(is_missing, 0, values))
        labels = np.append(distinct, distinct.dtype.type(np.nan)).astype(dtype.replace("bfloat16", "float32"))
        return Coded(library_of(array).where(is_missing, len(distinct), index), [labels])
    # torch has few operations for unsigned integers. The largest wrap here, and wrap back on the host.
    values = as_type(array, "int64")
    low, high = int(values.min()), int(values.max())
    index, distinct = (values - low, low + np.arange(high - low + 1)) if high - low < _DENSE else _sorted(values)
    return Coded(index, [distinct.astype(dtype)])


def cut(scores: Any, threshold: float) -> Coded:
    """Scores that fall on the same side of the threshold, which is in their format, as the given ones."""
    index = as_type(scores >= threshold, "int64") + 2 * as_type(scores != scores, "int64")
    return Coded(index, [np.array([-np.inf, np.inf, np.nan])])


def ravelled(parts: Sequence[Coded]) -> Coded:
    total, *others = parts
    for part in others:
        index = total.index * part.size + part.index
        index, distinct = (
            _sorted(index) if total.size * part.size > _DENSE else (index, np.arange(total.size * part.size))
        )
        earlier, own = np.divmod(distinct, part.size)
        total = Coded(index, [*(column[earlier] for column in total.columns), *(each[own] for each in part.columns)])
    return total


def first_true(mask: Any) -> tuple[int, ...]:
    flat = int(as_type(mask, "uint8").reshape(-1).argmax())
    return tuple(map(int, np.unravel_index(flat, tuple(mask.shape))))


def rows_in(shape: Shape, most: int) -> list[slice]:
    """Parts along the first axis, of about `most` rows each."""
    step = max(1, most * shape[0] // max(math.prod(shape), 1))
    return [slice(start, start + step) for start in range(0, shape[0] if math.prod(shape) else 0, step)]


def squared(weights: Any) -> Any:
    """Finite, even where the weight is too large or is none."""
    return library_of(weights).nan_to_num(as_type(weights, "float64") ** 2).clip(max=1e280)


def has_fractions(weights: Any) -> bool:
    return "float" in str(weights.dtype) and bool((library_of(weights).floor(weights) < weights).any())


def along(array: Any, axis: int, first: int) -> Coded:
    """Each value's position along an axis, where the array begins at `first`."""
    shape = squeezed(tuple(array.shape))
    positions = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    return Coded(library_of(array).broadcast_to(beside(array, positions), shape), [positions.ravel() + first])

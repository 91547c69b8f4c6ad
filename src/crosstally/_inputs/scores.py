"""Scores in place of predicted labels: their formats, and thresholds."""

import math
import sys
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from crosstally_kernels.strides import merge_axes

from .._core.errors import InputError
from .._core.grouping import distinct_values
from .._core.types import Array
from .codes import vector, without_objects
from .columns import Column, Region, Values
from .libraries import as_column, is_masked, tensor_values
from .shapes import Shape, class_axis_of, squeezed

#: The bits of infinity in each format.
INFINITY = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0xFF << 23, "float64": 0x7FF << 52}
_BY_SIZE = {2: "float16", 4: "float32", 8: "float64"}


def check_threshold(value: Any) -> float:
    number = value
    if getattr(value, "shape", None) == ():
        number = value.item()
    if not isinstance(number, Real) or math.isnan(number):
        raise InputError(f"threshold is {value!r}, but must be a number.")
    return float(number)


def rounded(value: float, dtype: str) -> Array:
    """`value` in a format of scores, as an array of one item. A bfloat16 is given as the equal float32."""
    with np.errstate(over="ignore"):
        if dtype != "bfloat16":
            return np.array([value], dtype)
        if math.isfinite(value):
            # Eight significant bits, ties to even, and fewer below the smallest normal number.
            spacing = 2.0 ** (max(math.frexp(value)[1], -125) - 8)
            value = round(value / spacing) * spacing
        return np.array([value], np.float32)


def _format(dtype: np.dtype[Any], name: str = "scores") -> str:
    """The name of the format in which scores of this type are compared."""
    if dtype.kind == "f" and dtype.itemsize in _BY_SIZE:
        return _BY_SIZE[dtype.itemsize]
    if dtype.kind in "iub":
        return "float64"
    if dtype.name == "bfloat16":
        return "bfloat16"
    if dtype.kind in "UST":
        raise InputError(f"{name} is stored as text, but must hold numbers.", "convert the column to floats")
    raise InputError(f"{name} has the dtype {dtype}, but must hold numbers of up to 64 bits.")


def check_integer_scores(array: Array, name: str) -> None:
    if array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
        raise InputError(f"{name} holds integers beyond 2**53, which float64 would round. Scale them down.")


def _converted(array: Array, dtype: str, name: str = "scores") -> Array:
    check_integer_scores(array, name)
    return array.astype(dtype, order="C")


def as_floats(bits: Array, infinity: int) -> Array:
    """float32 or float64 numbers, from the bits of any format."""
    if infinity == INFINITY["bfloat16"]:
        return (bits.astype(np.int32) << 16).view(np.float32)
    floats = bits.view(f"f{bits.itemsize}")
    if bits.itemsize != 2:
        return floats
    return floats.astype(np.float32)


def is_widened(scores: Any) -> bool:
    """Whether these are bfloat16 scores, which a column reads as float32."""
    torch = sys.modules.get("torch")
    return torch is not None and getattr(scores, "dtype", None) is torch.bfloat16


def read_scores(values: Values, widened: bool = False, name: str = "scores") -> tuple[Array, str]:
    """One score a row as floats, of which a missing one is NaN; and the name of their format."""
    data = without_objects(values.data, name)
    dtype = "bfloat16"
    if not widened:
        dtype = _format(data.dtype if values.dictionary is None else np.dtype(str), name)
    if data.dtype.kind != "f":
        data = _converted(data, "float32" if dtype == "bfloat16" else dtype, name)
    if values.missing is not None and values.missing.any():
        data = np.where(values.missing, data.dtype.type(np.nan), data)
    return vector(data), dtype


def as_table(column: Column, choices: int = 0) -> Array:
    """A column of scores as floats: a vector, or for a sequence in each row, a table. A row without any is NaN.

    Where rows have up to so many `choices`, a shorter one is filled with scores that never win.
    """
    cuts = sorted({0, *column.edges, column.shape[0]})
    parts = [read_scores(column.read((slice(*ends),)))[0] for ends in pairwise(cuts)]
    if len(parts) == 1:
        flat = parts[0]
    else:
        flat = np.concatenate(parts or [np.zeros(0)])
    if (lengths := column.lengths) is None:
        return flat
    if (width := max(choices, int(lengths.max(initial=0)))) * len(lengths) == len(flat):
        return flat.reshape(len(lengths), width)
    if not choices and (odd := set(distinct_values(lengths).tolist()) - {0, width}):
        problem = f"{column.name} has {min(odd):,} scores in one row and {width:,} in another."
        raise InputError(problem, "if it is a table's column of choices, add [*] to its name")
    table = np.full((len(lengths), width), -np.inf, flat.dtype)
    table[np.arange(width) < lengths[:, None]] = flat
    table[lengths == 0] = np.nan
    return table


class ScoreTable:
    """Scores with the truth's axes, and the classes after them."""

    def __init__(self, scores: Any, truth: Shape, class_axis: int) -> None:
        array, self._format = _as_array(scores)
        axis = class_axis_of(array.shape, truth, class_axis)
        self.width: int = array.shape[axis]
        if axis != array.ndim - 1:
            array = np.moveaxis(array, axis, -1)
        if array.shape[:-1] == squeezed(truth):
            self._array = array
        else:
            self._array = array.reshape(-1, self.width)
        self.infinity = INFINITY[self._format]
        self._is_bits = self._format == "bfloat16" or (array.dtype.kind == "f" and array.dtype.isnative)

    @property
    def is_view(self) -> bool:
        return self._is_bits and _is_readable(self._array)

    def read(self, region: Region) -> Array:
        """The bits of a region, in a layout that the kernels read."""
        array = self._array[region]
        if not self._is_bits:
            array = _converted(array, self._format)
        elif not _is_readable(array):
            array = array.copy(order="C")
        return array.view(f"i{array.itemsize}")


def _is_readable(array: Array) -> bool:
    """Whether the scores of one row, or those of one class along the innermost axis, are consecutive."""
    if not array.flags.aligned:
        return False
    if array.strides[-1] == array.itemsize:
        return True
    return merge_axes(array.shape[:-1], [array.strides[:-1]])[1][-1] == [array.itemsize]


def _as_array(scores: Any) -> tuple[Array, str]:
    torch = sys.modules.get("torch")
    if torch and isinstance(scores, torch.Tensor):
        if scores.dtype == torch.bfloat16:
            return scores.detach().view(torch.int16).numpy(force=True), "bfloat16"
        scores = tensor_values(scores, "scores")
    try:
        if is_masked(scores):
            array = np.ma.filled(scores.astype(float), np.nan)
        else:
            array = np.asarray(scores)
    except ValueError as error:
        raise InputError(f"scores is not a rectangular array: {error}") from None
    if array.ndim == 1 and array.dtype.kind == "O" and (column := as_column(scores, "scores")).lengths is not None:
        array = as_table(column)
    array = without_objects(array, "scores")
    return array, _format(array.dtype)

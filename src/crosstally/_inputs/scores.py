"""Scores in place of predicted labels: their formats, and thresholds."""

import math
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.strides import merge_axes

from .._core.errors import InputError
from .._core.types import Array, Label
from .codes import Codes, vector, without_objects
from .columns import Region, Values
from .shapes import Shape, class_axis_of, squeezed

#: The bits of infinity in each format.
INFINITY = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0xFF << 23, "float64": 0x7FF << 52}
_BY_SIZE = {2: "float16", 4: "float32", 8: "float64"}


class Threshold(NamedTuple):
    """Until the two classes are known, its sides are False and True."""

    value: float
    negative: Label = False
    positive: Label = True


def check_threshold(value: Any) -> float:
    number = value.item() if getattr(value, "shape", None) == () else value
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


def _format(dtype: np.dtype[Any]) -> str:
    """The name of the format in which scores of this type are compared."""
    if dtype.kind == "f" and dtype.itemsize in _BY_SIZE:
        return _BY_SIZE[dtype.itemsize]
    if dtype.kind in "iub":
        return "float64"
    if dtype.name == "bfloat16":
        return "bfloat16"
    raise InputError(f"scores has the dtype {dtype}, but must hold numbers of up to 64 bits.")


def _as_floats(array: Array, dtype: str) -> Array:
    if array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
        raise InputError("scores holds integers beyond 2**53, which float64 would round. Scale them down.")
    return array.astype(dtype, order="C")


def is_widened(scores: Any) -> bool:
    """Whether these are bfloat16 scores, which a column reads as float32."""
    torch = sys.modules.get("torch")
    return torch is not None and getattr(scores, "dtype", None) is torch.bfloat16


def read_sides(values: Values, threshold: Threshold, widened: bool, compare: Callable[[Array, Array], Array]) -> Codes:
    """The labels that one score a row stands for. `compare` is an encoder's `sides`."""
    data = without_objects(values.data, "scores")
    dtype = "bfloat16" if widened else _format(data.dtype if values.dictionary is None else np.dtype(str))
    if data.dtype.kind != "f":
        data = _as_floats(data, "float32" if dtype == "bfloat16" else dtype)
    codes = compare(vector(data), rounded(threshold.value, dtype))
    if values.missing is not None:
        codes[values.missing.reshape(-1)] = 2
    return Codes(codes, threshold[1:])


class ScoreTable:
    """Scores with the truth's axes, and the classes after them."""

    def __init__(self, scores: Any, truth: Shape, class_axis: Any) -> None:
        array, self._format = _as_array(scores)
        axis = class_axis_of(array.shape, truth, class_axis)
        self.width: int = array.shape[axis]
        array = array if axis == array.ndim - 1 else np.moveaxis(array, axis, -1)
        self._array = array if array.shape[:-1] == squeezed(truth) else array.reshape(-1, self.width)
        self.infinity = INFINITY[self._format]
        self._is_bits = self._format == "bfloat16" or (array.dtype.kind == "f" and array.dtype.isnative)

    @property
    def is_view(self) -> bool:
        return self._is_bits and _is_readable(self._array)

    def read(self, region: Region) -> Array:
        """The bits of a region, in a layout that the kernels read."""
        array = self._array[region]
        if not self._is_bits:
            array = _as_floats(array, self._format)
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
        scores = scores.numpy(force=True)
    try:
        array = (
            np.ma.filled(scores.astype(float), np.nan) if isinstance(scores, np.ma.MaskedArray) else np.asarray(scores)
        )
    except ValueError as error:
        raise InputError(f"scores is not a rectangular array: {error}") from None
    array = without_objects(array, "scores")
    return array, _format(array.dtype)

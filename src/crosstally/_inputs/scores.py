"""Scores in place of predicted labels: their formats and shapes, and thresholds."""

import math
import sys
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.strides import merge_axes

from .._core.types import Array, Label
from .codes import without_objects
from .columns import Block, Column, Values, as_column
from .shapes import Shape, squeezed

#: The bits of infinity in each format.
INFINITY = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0xFF << 23, "float64": 0x7FF << 52}
_BY_SIZE = {2: "float16", 4: "float32", 8: "float64"}


class Threshold(NamedTuple):
    value: float
    negative: Label
    positive: Label


def check_threshold(value: Any) -> float:
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, Real) or math.isnan(number):
        raise ValueError(f"threshold is {value!r}, but must be a number.")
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


def class_axis_of(scores: Shape, truth: Shape, class_axis: Any) -> int:
    """Check that `scores` has the truth's axes and one for the classes, and return the index of that one."""
    shapes = f"scores has shape {scores} and y_true has shape {truth}"
    if squeezed(scores) == squeezed(truth):
        raise ValueError(
            f"{shapes}: one score a row needs threshold=, such as 0.5 for probabilities or 0 for logits. "
            "Predicted labels go in y_pred."
        )
    if not hasattr(class_axis, "__index__") or not -len(scores) <= class_axis < len(scores):
        raise ValueError(f"class_axis is {class_axis!r}, but {shapes}. Pass the axis along which the classes run.")

    def fits(axis: int) -> bool:
        return squeezed(scores[:axis] + scores[axis + 1 :]) == squeezed(truth)

    if not fits(axis := int(class_axis) % len(scores)):
        others = [f"Pass class_axis={other}." for other in range(len(scores)) if fits(other)]
        fix = others[0] if others else "The scores need the shape of y_true, and one more axis for the classes."
        raise ValueError(f"{shapes}, which do not match with class_axis={class_axis}. {fix}")
    if scores[axis] < 2:
        raise ValueError(f"{shapes}: an arg max needs two classes or more. One score a row needs threshold=.")
    return axis


def check_one_score_a_row(scores: Shape, truth: Shape) -> None:
    if squeezed(scores) != squeezed(truth):
        raise ValueError(
            f"scores has shape {scores} and y_true has shape {truth}, but threshold= takes one score a row. "
            "Pass the positive class's scores alone, or leave threshold out to take the arg max."
        )


def _format(dtype: np.dtype[Any]) -> str:
    """The name of the format in which scores of this type are compared."""
    if dtype.kind == "f" and dtype.itemsize in _BY_SIZE:
        return _BY_SIZE[dtype.itemsize]
    if dtype.kind in "iub":
        return "float64"
    if dtype.name == "bfloat16":
        return "bfloat16"
    raise ValueError(f"scores has the dtype {dtype}, but must hold numbers of up to 64 bits.")


def _as_floats(array: Array, dtype: str) -> Array:
    if array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
        raise ValueError("scores holds integers beyond 2**53, which float64 would round. Scale them down.")
    return array.astype(dtype, order="C")


def thresholded(scores: Any, truth: Shape, threshold: Threshold) -> Column:
    """The column of labels that one score a row stands for."""
    column = as_column(scores, "scores")
    check_one_score_a_row(column.shape, truth)
    dictionary = (threshold.negative, threshold.positive)
    # A column reads such a tensor as float32.
    widened = str(getattr(scores, "dtype", "")) == "torch.bfloat16"

    def read(block: Block) -> Values:
        data, missing, categories = column.read(block)
        data = without_objects(data, "scores")
        dtype = "bfloat16" if widened else _format(data.dtype if categories is None else np.dtype(str))
        if data.dtype.kind != "f":
            data = _as_floats(data, "float32" if dtype == "bfloat16" else dtype)
        undefined = np.isnan(data) if missing is None else np.isnan(data) | missing
        codes = (data >= rounded(threshold.value, dtype)[0]).view(np.uint8)
        return Values(np.where(undefined, np.uint8(2), codes) if undefined.any() else codes, None, dictionary)

    return Column(column.name, column.shape, read, None, column.edges)


class ScoreTable:
    """Scores with the truth's axes, and the classes after them."""

    name = "scores"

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

    def read(self, block: Block) -> Array:
        """The bits of a block, in a layout that the kernels read."""
        array = self._array[block]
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
        raise ValueError(f"scores is not a rectangular array: {error}") from None
    array = without_objects(array, "scores")
    return array, _format(array.dtype)

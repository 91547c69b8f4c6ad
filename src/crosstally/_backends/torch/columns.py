"""A batch's tensors: their views, their parts, and their values as integers."""

import math
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from ..._inputs.device import DeviceArray
from ..._inputs.shapes import Shape
from ..device_protocol import DeviceLookup


@cache
def library() -> Any:
    return import_module("torch")


def view_of(
    array: DeviceArray, tensor: Any = None, classes: tuple[int, ...] = (), class_stride: tuple[int, ...] = ()
) -> Any:
    """The tensor in the shape of the truth, with any axis for the classes last. By default it is the array's own."""
    tensor = array.owner if tensor is None else tensor
    shape, strides = array.shape + classes, array.strides + class_stride
    return tensor if tensor.shape == shape and tensor.stride() == strides else tensor.as_strided(shape, strides)


def both(one: Any, other: Any) -> Any:
    """Where two masks hold. None is a mask that holds everywhere, and costs nothing."""
    return other if one is None else one if other is None else one & other


def either(one: Any, other: Any) -> Any:
    """Where one of two masks holds. Here None holds nowhere."""
    return other if one is None else one if other is None else one | other


class Side(NamedTuple):
    """A column of labels, read."""

    #: A valid position on the axis for every row, which means nothing unless the row is `known`.
    position: Any
    known: Any
    ignored: Any = None
    missing: Any = None
    #: Fractions, which no option excuses.
    refused: Any = None


def whole_numbers(values: Any, lookup: DeviceLookup, array: DeviceArray) -> Side:
    """The values as int64 in place of positions, and which of them are whole numbers."""
    torch, whole, missing, refused = library(), None, None, None
    if array.is_float:
        wide, missing = values.double(), values.isnan()
        whole = (wide == wide.round()) & (wide >= -(2.0**63)) & (wide < 2.0**63)
        values, refused = torch.where(whole, wide, 0).long(), ~(whole | missing)
    else:
        values = values.view(torch.int64) if array.dtype == "uint64" else values.long()
    ignored = both(whole, values == as_int64(np.array([lookup.ignore]), array).item()) if lookup.ignoring else None
    return Side(values, whole, ignored, missing, refused)


def as_int64(values: Array, array: DeviceArray) -> Array:
    """Labels, or their bit patterns, as `whole_numbers` gives them."""
    return values.astype(array.label_dtype).astype(np.int64)


def uploaded(values: Array, device: str) -> Any:
    """A blocking copy would wait for the device. Tables that are made while a model is evaluated serve later too."""
    with library().inference_mode(False):
        return library().from_numpy(values).to(device, non_blocking=True)


def parts_of(shape: Shape, most: int) -> Iterator[tuple[int, tuple[slice, ...]]]:
    """Consecutive stretches of at most so many rows: the flat index of the first row of each, and its slices."""
    if math.prod(shape) <= most:
        yield 0, ()
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    inner = math.prod(shape[axis + 1 :])
    for number, outer in enumerate(np.ndindex(shape[:axis])):
        for start in range(0, shape[axis], most // inner):
            index = (*(slice(at, at + 1) for at in outer), slice(start, start + most // inner))
            yield (number * shape[axis] + start) * inner, index


def is_capturing() -> bool:
    """Whether the current stream is recording a CUDA graph."""
    return bool(library().cuda.is_available() and library().cuda.is_current_stream_capturing())

"""Arrays that are counted on their own device, described by their address. Nothing is copied."""

import math
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .array_libraries import AnyArray, library_of
from .libraries import is_tensor
from .shapes import Shape, is_column, squeezed

_DLPACK_CUDA = (2, 13)
FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
DTYPES = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)), *FLOAT_TYPES)


class DeviceArray(NamedTuple):
    name: str
    pointer: int
    dtype: str
    itemsize: int
    shape: Shape
    #: In items.
    strides: tuple[int, ...]
    #: Such as "cuda:0".
    device: str
    #: The stream on which its library is working.
    stream: int = 0
    #: The array that it describes, and whether the library of that may free it too early.
    source: Any = None
    is_borrowed: bool = False
    #: Where it is a part of the source: the positions along each axis, and the rows in C order, that come before it.
    corner: Shape = ()
    first_row: int = 0

    # As a column of a fill, it may stand for integers that follow from its scores.
    #: For `Stretch.sides`.
    threshold: float | None = None
    #: For the winner of each row, which is `width` for NaN: it describes the scores of the first class.
    width: int = 1
    class_axis: int = -1
    class_stride: int = 0
    #: In place of the winner: how many classes come before that of the truth.
    gives_ranks: bool = False
    #: Whether a NaN is the highest score, as in torch's arg max.
    nan_wins: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOAT_TYPES

    @property
    def gives_integers(self) -> bool:
        return self.threshold is not None or self.width > 1

    @property
    def value_type(self) -> np.dtype[Any]:
        """The type in which its labels are compared."""
        return np.dtype(np.int64 if self.is_float else self.dtype)

    @property
    def is_consecutive(self) -> bool:
        steps = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return all(
            length == 1 or own == step for length, own, step in zip(self.shape, self.strides, steps, strict=True)
        )

    @property
    def _outermost(self) -> int:
        """The first axis that can be cut."""
        return next((axis for axis, length in enumerate(self.shape) if length > 1), 0)

    def of(self, source: Any) -> "DeviceArray":
        """For another array of the same layout. Its address is left as it is."""
        # `_replace` takes several times as long, which shows in a small update.
        return tuple.__new__(DeviceArray, (*self[:_SOURCE], source, *self[_SOURCE + 1 :]))

    def whole_rows(self, rows: int) -> int:
        """About so many rows, but whole positions along its outermost axis."""
        each = math.prod(self.shape[self._outermost + 1 :])
        return max(1, rows // each) * each

    def part(self, start: int, stop: int) -> "DeviceArray":
        """Between two numbers of `whole_rows`."""
        axis = self._outermost
        each = math.prod(self.shape[axis + 1 :])
        shape = list(self.shape)
        shape[axis] = min(stop // each, shape[axis]) - start // each
        corner = [*self.corner, *[0] * (len(shape) - len(self.corner))]
        corner[axis] += start // each
        pointer = self.pointer + start // each * self.strides[axis] * self.itemsize
        return self._replace(
            pointer=pointer, shape=tuple(shape), corner=tuple(corner), first_row=self.first_row + start
        )

    def spread(self, shape: Shape) -> "DeviceArray":
        """In the shape of the labels, also if it has one value for each sample."""
        own = self.shape or (1,)
        if is_column(own):
            strides = self.strides[:1]
        else:
            strides = self.strides or (1,)
        return self._replace(shape=shape, strides=strides + (0,) * (len(shape) - len(strides)))

    def winners(self, axis: int, shape: Shape) -> "DeviceArray":
        """For scores whose classes run along an axis: the column of their winners, in the shape of the labels."""
        first_class = self._replace(
            shape=self.shape[:axis] + self.shape[axis + 1 :], strides=self.strides[:axis] + self.strides[axis + 1 :]
        )
        return first_class.spread(shape)._replace(
            width=self.shape[axis], class_axis=axis, class_stride=self.strides[axis]
        )

    def view(self) -> AnyArray:
        """As a tensor or a CuPy array of its shape, with any axis for the classes last."""
        if is_tensor(self.source):
            array = self.source
        else:
            array = import_module("cupy").asarray(self.source)
        library = library_of(array)
        classes: Shape = ()
        if self.width > 1:
            if self.class_axis != array.ndim - 1:
                array = library.module.moveaxis(array, self.class_axis, -1)
            classes = (self.width,)
        if array.shape == self.shape + classes:
            return array
        own = squeezed(tuple(array.shape[: array.ndim - len(classes)]))
        array = array.reshape(*own, *[1] * (len(self.shape) - len(own)), *classes)
        region = [
            slice(start, start + length) for start, length in zip(self.corner[: len(own)], self.shape, strict=False)
        ]
        return library.spread(array[tuple(region)], self.shape + classes)


_SOURCE = DeviceArray._fields.index("source")


def is_on_device(data: Any) -> bool:
    """Whether this is in the memory of a CUDA or ROCm device."""
    if data is None or type(data) is np.ndarray:
        return False
    if (is_cuda := getattr(data, "is_cuda", None)) is True or is_cuda is False:
        return is_cuda
    if (locate := getattr(type(data), "__dlpack_device__", None)) is None:
        return hasattr(type(data), "__cuda_array_interface__")
    # Arrow raises when asked this of a column that DLPack cannot describe.
    return not type(data).__module__.startswith("pyarrow") and locate(data)[0] in _DLPACK_CUDA


def describe_tensor(tensor: Any, name: str, stream: int = 0) -> DeviceArray:
    pointer = tensor.data_ptr()
    if pointer == 0 and tensor.numel() and not tensor.is_meta:
        raise InputError(
            f"{name} is a {type(tensor).__name__} that has no memory of its own.",
            "pass a plain tensor, such as its full_tensor() or to_local()",
        )
    return tensor_at(pointer, tensor, name, stream)


def tensor_at(pointer: int, tensor: Any, name: str = "", stream: int = 0) -> DeviceArray:
    """torch's own operations need no address."""
    layout = (str(tensor.dtype).removeprefix("torch."), tensor.element_size(), tuple(tensor.shape), tensor.stride())
    source = tensor
    if tensor.requires_grad:
        source = tensor.detach()
    return DeviceArray(name, pointer, *layout, str(tensor.device), stream, source)

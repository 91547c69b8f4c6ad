"""Arrays that are counted on their own device, described by their address. Nothing is copied."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .codes import mask_error
from .dimensions import ArgMax, Cut, Dimensions, Field, Labels
from .given import Given
from .shapes import Shape, is_column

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
    #: The tensor that it describes; or for memory that its library may free too early, what keeps that alive.
    owner: Any = None

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOAT_TYPES

    @property
    def label_dtype(self) -> np.dtype[Any]:
        """The type in which its labels are compared."""
        return np.dtype(np.int64 if self.is_float else self.dtype)


def is_tensor(data: Any) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(data, torch.Tensor)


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


def describe_tensor(tensor: Any, name: str, stream: int = 0, owner: Any = None) -> DeviceArray:
    pointer, dtype = tensor.data_ptr(), str(tensor.dtype).removeprefix("torch.")
    if pointer == 0 and tensor.numel() and not tensor.is_meta:
        raise InputError(
            f"{name} is a {type(tensor).__name__} that has no memory of its own.",
            "pass a plain tensor, such as its full_tensor() or to_local()",
        )
    layout = (tensor.element_size(), tuple(tensor.shape), tensor.stride())
    return DeviceArray(name, pointer, dtype, *layout, str(tensor.device), stream, owner)


class DeviceBatch(NamedTuple):
    """What one launch reads: the truth and one model. Every array has the shape of the truth."""

    truth: DeviceArray
    pred: DeviceArray
    where: DeviceArray | None = None
    weights: DeviceArray | None = None
    slices: DeviceArray | None = None
    #: For scores, `pred` describes those of the first class: how many a row has, and how far apart.
    width: int = 1
    class_stride: int = 0
    cut: Cut | None = None
    #: In place of `slices`: the axis whose positions are the slices.
    axis: int | None = None
    #: The slice of the first position.
    first_position: int = 0
    #: For a backend that `transforms_scores`: takes float64 scores with the classes last, before they go on the grid.
    transform: Callable[[Any], Any] | None = None

    @property
    def columns(self) -> tuple[DeviceArray | None, ...]:
        return self.truth, self.pred, self.where, self.weights, self.slices

    @property
    def arrays(self) -> list[DeviceArray]:
        return [array for array in self.columns if array is not None]

    @property
    def format(self) -> str:
        """That of the scores on the grid."""
        return self.pred.dtype if self.transform is None else "float64"

    @property
    def has_scores(self) -> bool:
        return self.width > 1 or self.cut is not None


def device_batch(
    describe: Callable[[Any, str], DeviceArray | None], dimensions: Dimensions, given: Given
) -> DeviceBatch:
    """Check all the fields, and describe those of the first model and the first column of slices.

    `describe` is a backend's. It gives None for data that is on the host.
    """
    arrays = _on_one_device({field: describe(data, field.name) for field, data in given.data.items()})
    dimensions.check({field: array.shape for field, array in arrays.items()})
    for array in (arrays[model.field] for model in dimensions.models if not isinstance(model, Labels)):
        if not array.is_float:
            problem = (
                f"{array.name} has the dtype {array.dtype}, but on a GPU and for the torch backend must hold floats."
            )
            raise InputError(problem, "convert it")
    if dimensions.mask and arrays[dimensions.mask].dtype != "bool":
        raise mask_error(arrays[dimensions.mask].dtype)
    model, truth = dimensions.model, _squeezed(arrays[dimensions.truth])

    def beside(field: Field | None) -> DeviceArray | None:
        return field and _per_row(arrays[field], truth.shape)

    pred, width, stride = arrays[model.field], 1, 0
    if isinstance(model, ArgMax):
        axis = model.axis_in(pred.shape, truth.shape)
        width, stride = pred.shape[axis], pred.strides[axis]
        shape, strides = (sizes[:axis] + sizes[axis + 1 :] for sizes in (pred.shape, pred.strides))
        pred = pred._replace(shape=shape, strides=strides)
    return DeviceBatch(
        truth,
        _squeezed(pred),
        beside(dimensions.mask),
        beside(dimensions.weights),
        beside(next(iter(dimensions.keys), None)),
        width,
        stride,
        model if isinstance(model, Cut) else None,
        dimensions.axis,
        given.origin.before(dimensions.axis or 0),
    )


def _on_one_device(arrays: Mapping[Field, DeviceArray | None]) -> dict[Field, DeviceArray]:
    places = {field.name: array.device if array else "the host" for field, array in arrays.items()}
    if len(set(places.values())) > 1:
        listed = ", ".join(f"{name} is on {place}" for name, place in places.items())
        raise InputError(f"The inputs are on different devices: {listed}. Move them to one.")
    found = {field: array for field, array in arrays.items() if array is not None}
    for array in found.values():
        if array.dtype not in DTYPES:
            raise InputError(f"{array.name} has the dtype {array.dtype}, but must hold integers, bools or floats.")
    return found


def _squeezed(array: DeviceArray) -> DeviceArray:
    if is_column(array.shape):
        return array._replace(shape=array.shape[:1], strides=array.strides[:1])
    return array if array.shape else array._replace(shape=(1,), strides=(1,))


def _per_row(array: DeviceArray, shape: Shape) -> DeviceArray:
    array = _squeezed(array)
    return array._replace(shape=shape, strides=array.strides + (0,) * (len(shape) - len(array.shape)))

"""Arrays that are counted on their own device, described by their address. Nothing is copied."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .arguments import Arguments, Names
from .codes import mask_error
from .scores import Threshold
from .shapes import Shape, check_one_score_a_row, check_shapes, check_spread, class_axis_of, is_column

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
    """Like `Batch`, on one device. Every array has the shape of the truth."""

    truth: DeviceArray
    pred: DeviceArray
    where: DeviceArray | None = None
    weights: DeviceArray | None = None
    third: DeviceArray | None = None
    #: For scores, `pred` describes those of the first class: how many a row has, and how far apart.
    width: int = 1
    class_stride: int = 0
    threshold: Threshold | None = None
    #: In place of `third`: the axis whose positions are the slices.
    axis: int | None = None
    #: The slice of the first position.
    first_position: int = 0

    @property
    def columns(self) -> tuple[DeviceArray | None, ...]:
        return self[:5]

    @property
    def arrays(self) -> list[DeviceArray]:
        return [array for array in self.columns if array is not None]

    @property
    def has_scores(self) -> bool:
        return self.width > 1 or self.threshold is not None


def device_batch(describe: Callable[[Any, str], DeviceArray | None], arguments: Arguments) -> DeviceBatch:
    """`describe` is a backend's. It gives None for data that is on the host."""
    scores, class_axis, threshold, names = arguments.scores, arguments.class_axis, arguments.threshold, arguments.names
    if arguments.more or arguments.tupled or (threshold and threshold.others):
        raise InputError(
            "On a GPU, a count takes one column of slices, or the labels of two models.",
            "combine the columns or apply the thresholds there first",
            "copy the data to the host",
        )
    given = {slot: data for slot, data in enumerate(arguments.data) if data is not None or slot == 0}
    arrays = {slot: describe(data, _name(slot, names)) for slot, data in given.items()}
    places = {_name(slot, names): array.device if array else "the host" for slot, array in arrays.items()}
    if len(set(places.values())) > 1:
        listed = ", ".join(f"{name} is on {place}" for name, place in places.items())
        raise InputError(f"The inputs are on different devices: {listed}. Move them to one.")
    for array in filter(None, arrays.values()):
        if array.dtype not in DTYPES:
            raise InputError(f"{array.name} has the dtype {array.dtype}, but must hold integers, bools or floats.")
    truth, labels, table, *others = map(arrays.get, range(len(arguments.data)))
    pred, width, stride = labels or table, 1, 0
    assert truth is not None
    assert pred is not None
    if scores is None:
        check_shapes(truth.shape, pred.shape, pred.name)
    elif not pred.is_float:
        raise InputError(
            f"scores has the dtype {pred.dtype}, but on a GPU and for the torch backend must hold floats.", "convert it"
        )
    elif threshold is not None:
        check_one_score_a_row(pred.shape, truth.shape)
    else:
        axis = class_axis_of(pred.shape, truth.shape, class_axis)
        width, stride = pred.shape[axis], pred.strides[axis]
        shape, strides = (sizes[:axis] + sizes[axis + 1 :] for sizes in (pred.shape, pred.strides))
        pred = pred._replace(shape=shape, strides=strides)
    if arguments.models > 1 and others[2]:
        check_shapes(truth.shape, others[2].shape, others[2].name)
    truth, pred = _squeezed(truth), _squeezed(pred)
    mask, weights, third = (array and _per_row(array, truth.shape) for array in others)
    if mask is not None and mask.dtype != "bool":
        raise mask_error(mask.dtype)
    batch = DeviceBatch(truth, pred, mask, weights, third, width, stride, threshold)
    return batch._replace(axis=arguments.axis, first_position=sum(names.first[arguments.axis or 0 :][:1]))


def _name(slot: int, names: Names) -> str:
    return (names.truth, names.pred, "scores", "where", names.weights, names.third)[slot]


def _squeezed(array: DeviceArray) -> DeviceArray:
    if is_column(array.shape):
        return array._replace(shape=array.shape[:1], strides=array.strides[:1])
    return array if array.shape else array._replace(shape=(1,), strides=(1,))


def _per_row(array: DeviceArray, shape: Shape) -> DeviceArray:
    check_spread(array.name, array.shape, shape)
    array = _squeezed(array)
    return array._replace(shape=shape, strides=array.strides + (0,) * (len(shape) - len(array.shape)))

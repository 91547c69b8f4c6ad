"""Arrays that live on a CUDA device, described by their address. Nothing is copied."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .arguments import Arguments
from .codes import mask_error
from .scores import Threshold
from .shapes import check_one_score_a_row, check_shapes, check_spread, class_axis_of, is_column

_DLPACK_CUDA = (2, 13)


class DeviceArray(NamedTuple):
    name: str
    pointer: int
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    #: In items.
    strides: tuple[int, ...]
    device: int
    #: The stream on which its library is working.
    stream: int
    #: For memory that its library may free while that stream still reads it: what keeps it alive.
    borrowed: object = None


def is_on_device(data: Any) -> bool:
    if data is None or type(data) is np.ndarray:
        return False
    if (is_cuda := getattr(data, "is_cuda", None)) is True or is_cuda is False:
        return is_cuda
    locate = getattr(type(data), "__dlpack_device__", None)
    # Arrow raises when asked this of a column that DLPack cannot describe.
    return locate is not None and not type(data).__module__.startswith("pyarrow") and locate(data)[0] in _DLPACK_CUDA


def as_device_array(data: Any, name: str, cupy: Any) -> DeviceArray:
    torch = sys.modules.get("torch")
    if torch and isinstance(data, torch.Tensor):
        # Its `__cuda_array_interface__` names no stream, and refuses a tensor that requires grad.
        device, dtype = data.device.index, str(data.dtype).removeprefix("torch.")
        if data.data_ptr() == 0 and data.numel():
            raise InputError(
                f"{name} is a {type(data).__name__} that has no memory of its own. "
                "Pass a plain tensor, such as its full_tensor() or to_local()."
            )
        stream = torch.cuda.current_stream(device).cuda_stream
        return DeviceArray(
            name, data.data_ptr(), dtype, data.element_size(), tuple(data.shape), data.stride(), device, stream
        )
    # DLPack makes CuPy's current stream wait for whatever is producing the data.
    array = data if isinstance(data, cupy.ndarray) else cupy.from_dlpack(data)
    size, pointer, device = array.itemsize, array.data.ptr, array.device.id
    if not array.dtype.isnative or any(offset % size for offset in (pointer, *array.strides)):
        raise InputError(f"{name} is byte-swapped, or its items are not aligned in memory. Pass a plain copy.")
    strides, stream = tuple(stride // size for stride in array.strides), cupy.cuda.get_current_stream(device).ptr
    borrowed = None if array is data else array
    return DeviceArray(name, pointer, array.dtype.name, size, array.shape, strides, device, stream, borrowed)


class DeviceBatch(NamedTuple):
    """Like `Batch`, on one device. Every array has the shape of the truth."""

    truth: DeviceArray
    pred: DeviceArray
    where: DeviceArray | None = None
    weights: DeviceArray | None = None
    #: For scores, `pred` describes those of the first class: how many a row has, and how far apart.
    width: int = 1
    class_stride: int = 0
    threshold: Threshold | None = None

    @property
    def columns(self) -> tuple[DeviceArray | None, ...]:
        return self.truth, self.pred, self.where, self.weights

    @property
    def arrays(self) -> list[DeviceArray]:
        return [array for array in self.columns if array is not None]

    @property
    def has_scores(self) -> bool:
        return self.width > 1 or self.threshold is not None


def device_batch(cupy: Any, arguments: Arguments) -> DeviceBatch:
    if arguments.third is not None:
        raise InputError("count_by and compare take arrays on the host, not on a CUDA device.", "copy them there first")
    scores, class_axis, threshold = arguments.scores, arguments.class_axis, arguments.threshold
    given = dict(zip(("y_true", "y_pred", "scores", "where", "sample_weight"), arguments.data, strict=False))
    given = {name: data for name, data in given.items() if data is not None or name == "y_true"}
    arrays = {name: as_device_array(data, name, cupy) for name, data in given.items() if is_on_device(data)}
    if len(arrays) < len(given) or len({array.device for array in arrays.values()}) > 1:
        places = (f"{name} is on {f'cuda:{arrays[name].device}' if name in arrays else 'the host'}" for name in given)
        raise InputError(f"The inputs are on different devices: {', '.join(places)}. Move them to one.")
    truth, pred, width, stride = arrays["y_true"], arrays["y_pred" if scores is None else "scores"], 1, 0
    if scores is None:
        check_shapes(truth.shape, pred.shape)
    elif threshold is not None:
        check_one_score_a_row(pred.shape, truth.shape)
    else:
        axis = class_axis_of(pred.shape, truth.shape, class_axis)
        width, stride = pred.shape[axis], pred.strides[axis]
        shape, strides = (sizes[:axis] + sizes[axis + 1 :] for sizes in (pred.shape, pred.strides))
        pred = pred._replace(shape=shape, strides=strides)
    truth, pred = _squeezed(truth), _squeezed(pred)
    mask, amounts = (
        _per_row(arrays[name], truth.shape) if name in arrays else None for name in ("where", "sample_weight")
    )
    if mask is not None and mask.dtype != "bool":
        raise mask_error(mask.dtype)
    return DeviceBatch(truth, pred, mask, amounts, width, stride, threshold)


def _squeezed(array: DeviceArray) -> DeviceArray:
    if is_column(array.shape):
        return array._replace(shape=array.shape[:1], strides=array.strides[:1])
    return array if array.shape else array._replace(shape=(1,), strides=(1,))


def _per_row(array: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
    check_spread(array.name, array.shape, shape)
    array = _squeezed(array)
    return array._replace(shape=shape, strides=array.strides + (0,) * (len(shape) - len(array.shape)))

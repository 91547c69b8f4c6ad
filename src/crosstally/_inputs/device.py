"""Arrays that live on a CUDA device, described by their address. Nothing is copied."""

import math
import sys
from typing import Any, NamedTuple

from .codes import mask_error
from .shapes import check_shapes, check_spread, is_column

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
        stream = torch.cuda.current_stream(device).cuda_stream
        return DeviceArray(
            name, data.data_ptr(), dtype, data.element_size(), tuple(data.shape), data.stride(), device, stream
        )
    # DLPack makes CuPy's current stream wait for whatever is producing the data.
    array = data if isinstance(data, cupy.ndarray) else cupy.from_dlpack(data)
    size, pointer, device = array.itemsize, array.data.ptr, array.device.id
    if not array.dtype.isnative or any(offset % size for offset in (pointer, *array.strides)):
        raise ValueError(f"{name} is byte-swapped, or its items are not aligned in memory. Pass a plain copy.")
    strides, stream = tuple(stride // size for stride in array.strides), cupy.cuda.get_current_stream(device).ptr
    borrowed = None if array is data else array
    return DeviceArray(name, pointer, array.dtype.name, size, array.shape, strides, device, stream, borrowed)


class DeviceBatch(NamedTuple):
    """Like `Batch`, on one device. Every array has the shape of the truth."""

    truth: DeviceArray
    pred: DeviceArray
    where: DeviceArray | None = None
    weights: DeviceArray | None = None

    @property
    def size(self) -> int:
        return math.prod(self.truth.shape)

    @property
    def arrays(self) -> list[DeviceArray]:
        return [array for array in self if array is not None]


def device_batch(y_true: Any, y_pred: Any, where: Any, sample_weight: Any, cupy: Any) -> DeviceBatch:
    given = {"y_true": y_true, "y_pred": y_pred, "where": where, "sample_weight": sample_weight}
    given = {name: data for name, data in given.items() if data is not None or name in ("y_true", "y_pred")}
    arrays = {name: as_device_array(data, name, cupy) for name, data in given.items() if is_on_device(data)}
    if len(arrays) < len(given) or len({array.device for array in arrays.values()}) > 1:
        places = (f"{name} is on {f'cuda:{arrays[name].device}' if name in arrays else 'the host'}" for name in given)
        raise ValueError(f"The inputs are on different devices: {', '.join(places)}. Move them to one.")
    check_shapes(arrays["y_true"].shape, arrays["y_pred"].shape)
    truth, pred = _squeezed(arrays["y_true"]), _squeezed(arrays["y_pred"])
    mask, weights = (
        _per_row(arrays[name], truth.shape) if name in arrays else None for name in ("where", "sample_weight")
    )
    if mask is not None and mask.dtype != "bool":
        raise mask_error(mask.dtype)
    return DeviceBatch(truth, pred, mask, weights)


def _squeezed(array: DeviceArray) -> DeviceArray:
    if is_column(array.shape):
        return array._replace(shape=array.shape[:1], strides=array.strides[:1])
    return array if array.shape else array._replace(shape=(1,), strides=(1,))


def _per_row(array: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
    check_spread(array.name, array.shape, shape)
    array = _squeezed(array)
    return array._replace(shape=shape, strides=array.strides + (0,) * (len(shape) - len(array.shape)))

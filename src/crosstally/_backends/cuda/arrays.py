"""The addresses and streams of the CUDA arrays of torch, CuPy, JAX and cuDF."""

import math
import sys
from typing import Any

import numpy as np

from ..._core.errors import InputError
from ..._inputs.device import DeviceArray, describe_tensor
from ..._inputs.libraries import is_tensor
from .device import library


def describe_array(data: Any, name: str) -> DeviceArray:
    if is_tensor(data):
        # Its `__cuda_array_interface__` names no stream, and refuses a tensor that requires grad.
        return describe_tensor(data, name, sys.modules["torch"].cuda.current_stream(data.device.index).cuda_stream)
    cupy = library()
    if not hasattr(type(data), "__dlpack_device__"):
        return _by_interface(data, name)
    # DLPack makes CuPy's current stream wait for whatever is producing the data.
    array = data
    if not isinstance(data, cupy.ndarray):
        array = cupy.from_dlpack(data)
    index = array.device.id
    stream = cupy.cuda.get_current_stream(index).ptr
    described = _described(name, array.data.ptr, array.dtype, array.shape, array.strides, index, stream, array)
    if array is data:
        return described
    return described._replace(is_borrowed=True)


def _by_interface(data: Any, name: str) -> DeviceArray:
    try:
        interface = data.__cuda_array_interface__
    except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"{name} is on a GPU, but is no array of numbers ({error}).", "pass integer codes") from None
    if interface.get("mask") is not None:
        raise InputError(f"{name} has a mask of missing values.", "fill them with a value that is no class, such as -1")
    cuda = library().cuda
    dtype = np.dtype(interface["typestr"])
    shape = interface["shape"]
    pointer = interface["data"][0]
    strides = interface.get("strides") or [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if pointer:
        index = cuda.runtime.pointerGetAttributes(pointer).device
    else:
        index = cuda.runtime.getDevice()
    stream = interface.get("stream") or cuda.get_current_stream(index).ptr
    return _described(name, pointer, dtype, shape, strides, index, stream, data)._replace(is_borrowed=True)


def _described(
    name: str, pointer: int, dtype: Any, shape: Any, strides: Any, index: int, stream: int, source: Any
) -> DeviceArray:
    """`strides` are in bytes."""
    size = dtype.itemsize
    if not dtype.isnative or math.gcd(pointer, *strides) % size:
        raise InputError(f"{name} is byte-swapped, or its items are not aligned in memory. Pass a plain copy.")
    steps = tuple([stride // size for stride in strides])
    return DeviceArray(
        name, pointer, _NAMES.get(dtype) or dtype.name, size, tuple(shape), steps, f"cuda:{index}", stream, source
    )


#: NumPy takes microseconds to name a dtype.
_NAMES = {np.dtype(code): np.dtype(code).name for code in "?bBhHiIlLqQefd"}

"""Long arrays in a saved result, as base64. They may also hold infinities, which JSON lacks."""

import base64
import zlib
from typing import Any

import numpy as np

from ..._core.types import Array

_TYPES = {"float32": "<f4", "float64": "<f8", "int64": "<i8"}


def packed(array: Array) -> dict[str, str]:
    data = zlib.compress(array.astype(_TYPES[array.dtype.name]).tobytes(), 1)
    return {"dtype": array.dtype.name, "data": base64.b64encode(data).decode()}


def unpacked(stored: Any) -> Array:
    try:
        data = zlib.decompress(base64.b64decode(stored["data"], validate=True))
    except zlib.error as error:
        raise ValueError(error) from None
    return np.frombuffer(data, _TYPES[stored["dtype"]]).astype(stored["dtype"])

"""Small plain arrays as a block, without the work of making a `Batch`, which would dwarf a training step's count."""

import sys
from typing import Any

import numpy as np

from crosstally_kernels.plan import ATOMIC_ROWS, Scores

from .._core.types import Array
from .block import Block
from .codes import Codes
from .scores import INFINITY

_INFINITY = {np.dtype(name): bits for name, bits in INFINITY.items() if name != "bfloat16"}
_LABEL_TYPES = {np.dtype(code) for code in "?bBhHiIlLqQ"}


def _plain_array(data: Any) -> Array | None:
    """`data` if it is a small contiguous NumPy array, or a view of it if it is such a CPU tensor."""
    if type(data) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is None or type(data) is not torch.Tensor or not data.is_cpu:
            return None
        try:
            data = data.detach().numpy() if data.requires_grad else data.numpy()
        except TypeError:
            # NumPy has no such dtype.
            return None
    return data if 0 < data.size <= ATOMIC_ROWS and data.flags.c_contiguous and data.flags.aligned else None


def plain_block(y_true: Any, predictions: Any, width: int | None) -> Block | None:
    """For a vector of integers beside another, or beside `width` floats a row. None for anything else."""
    truth, pred = _plain_array(y_true), _plain_array(predictions)
    if truth is None or pred is None or truth.ndim != 1 or truth.dtype not in _LABEL_TYPES:
        return None
    if width is None:
        return Block(Codes(truth), Codes(pred)) if pred.shape == truth.shape and pred.dtype in _LABEL_TYPES else None
    if pred.shape != (len(truth), width) or width < 2 or pred.dtype not in _INFINITY:
        return None
    return Block(Codes(truth), Scores(pred.view(f"i{pred.itemsize}"), _INFINITY[pred.dtype], 0, len(truth)))

"""Small plain arrays that a kernel can read as they are."""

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
    return data if 0 < data.size <= ATOMIC_ROWS and (flags := data.flags).c_contiguous and flags.aligned else None


def plain_labels(y_true: Any, y_pred: Any, may_flatten: bool) -> tuple[Array, Array] | None:
    """Two vectors of integers, or if it `may_flatten` them, two arrays of any one shape. None for anything else."""
    truth, pred = _plain_array(y_true), _plain_array(y_pred)
    if truth is None or pred is None or truth.shape != pred.shape:
        return None
    if truth.ndim != 1:
        if not may_flatten:
            return None
        truth, pred = truth.reshape(-1), pred.reshape(-1)
    return (truth, pred) if truth.dtype in _LABEL_TYPES and pred.dtype in _LABEL_TYPES else None


def plain_scores(y_true: Any, scores: Any, width: int) -> Block | None:
    """A vector of integers beside `width` floats a row. None for anything else."""
    truth, table = _plain_array(y_true), _plain_array(scores)
    if truth is None or table is None or truth.ndim != 1 or truth.dtype not in _LABEL_TYPES:
        return None
    if table.shape != (len(truth), width) or width < 2 or table.dtype not in _INFINITY:
        return None
    return Block(Codes(truth), (Scores(table.view(f"i{table.itemsize}"), _INFINITY[table.dtype], 0, len(truth)),))

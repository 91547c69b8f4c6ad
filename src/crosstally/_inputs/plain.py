"""Small plain arrays that a kernel can read as they are."""

import sys
from typing import Any

import numpy as np

from crosstally_kernels.contract import Scores

from .._core.types import Array
from .scores import INFINITY

#: A larger batch is worth threads, and dwarfs the cost of any checks.
MOST_ITEMS = 2**21
_INFINITY = {2: INFINITY["float16"], 4: INFINITY["float32"], 8: INFINITY["float64"]}


def plain_array(data: Any) -> Array | None:
    """`data` if it is a small contiguous NumPy array, or a view of it if it is such a CPU tensor."""
    if type(data) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is None or type(data) is not torch.Tensor or not data.is_cpu:
            return None
        try:
            if data.requires_grad:
                data = data.detach().numpy()
            else:
                data = data.numpy()
        except TypeError:
            # NumPy has no such dtype.
            return None
    flags = data.flags
    is_plain = data.ndim and 0 < data.size <= MOST_ITEMS and flags.c_contiguous and flags.aligned
    return data if is_plain else None


def plain_scores(table: Array) -> Scores:
    """For a plain table of floats."""
    return Scores(table.view(f"i{table.itemsize}"), _INFINITY[table.itemsize], 0, len(table))

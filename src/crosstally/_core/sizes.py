"""How many counters a matrix needs, and how much a counter can hold."""

import numpy as np

from crosstally_kernels.grid import FINEST_BITS

from .errors import InputError
from .types import Array

#: The largest total of integer counts.
MAX_TOTAL = 2**63 - 1
#: A matrix without cells has a row each for its hits, its misses, its false alarms and its unanswered rows.
MARGIN_ROWS = 4


def check_total(total: float) -> None:
    """Refuse a total, given as a Python number, that the counters cannot hold."""
    if isinstance(total, int) and total > MAX_TOTAL:
        raise InputError("The counts add up to more than 2**63 - 1, the limit of int64.", "use float weights or counts")
    if total == np.inf:
        raise InputError("The weights add up to more than float64 can hold.", "scale them down")


def exact_sum(values: Array) -> int:
    """The sum of fewer than 2**32 non-negative int64 values, without overflow."""
    if values.max(initial=0) <= MAX_TOTAL // max(values.size, 1):
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum(dtype=np.uint64))


def matrix_size(classes: int, margins: bool) -> int:
    """The counters of one matrix, with those for its unanswered rows."""
    return classes * (MARGIN_ROWS if margins else classes + 1)


def near_miss_size(top_k: tuple[int, ...]) -> int:
    """The counters that `top_k` needs. The first rank is the diagonal."""
    return top_k[-1] - 1 if top_k else 0


def grid_bits(width: int) -> int:
    """The bits of mantissa in the grid for this many scores a row. They keep a page at 256 kB or less."""
    return min(FINEST_BITS, max(0, 14 - (width - 1).bit_length()))

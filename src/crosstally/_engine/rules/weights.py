"""Whether integer weights still add up exactly."""

from collections.abc import Iterable

import numpy as np

from crosstally_kernels.contract import Channel

from ..._core.histogram import Histogram
from ..._core.sizes import MAX_TOTAL, check_total, exact_sum

#: A float64 sum of integer weights is at most this far off.
_ROUNDING = 1e-4


def check_weights(parts: Iterable[Histogram]) -> int:
    """The total of the parts that have no float weights. Raises if that, or the sum of a cell, is past the limit."""
    total = 0
    for part in parts:
        weights = part.channel(Channel.WEIGHT)
        with np.errstate(over="ignore"):
            estimate = float(part.channel(Channel.ESTIMATE).sum())
        if weights.dtype.kind == "f":
            check_total(estimate)
        elif estimate > MAX_TOTAL * (1 + _ROUNDING) or weights.min(initial=0) < 0:
            check_total(MAX_TOTAL + 1)
        else:
            total += exact_sum(weights)
    check_total(total)
    return total

"""The fixed grid of a sweep, which every kernel implements: the floats' own, with fewer bits of mantissa.

A score is taken as a float64 and rounded down to `bits` bits of mantissa, which gives the lower edge of its bin.
From 0.5 to 2, ``score - 1`` is rounded instead, so that confident probabilities are told apart as finely as tiny ones.
Exactly 0 has a bin to itself, and so has exactly 1.

Bins are numbered so that those of one sign and exponent lie together, on a *page*. Of the `PAGES` that exist, data
uses a few dozen, so a histogram has only those.
"""

from typing import Any

import numpy as np

from .contract import Array

#: The pages of a score of zero's exponent, of exactly zero, and of a score of 1.
PLAIN = 2048
ZERO = 4096
FOLDED = 5120
PAGES = 6144
MANTISSA = 52
#: The bits that are kept for one score a row, and for a few classes.
FINEST_BITS = 10
MAGNITUDE = 2**63 - 1


def bins_of(scores: Any, bits: int, library: Any = np) -> Any:
    """The number of the bin of each score. None is NaN. In another `library` than NumPy, they are float64."""
    wide = scores
    if library is np:
        wide = scores.astype(np.float64, copy=False)
    is_folded = (wide >= 0.5) & (wide < 2)
    word = library.where(is_folded, wide - 1, wide).view(library.int64)
    # As a signed magnitude, a negative number is rounded down by a shift, as a positive one is.
    key = library.where(word < 0, -(word & MAGNITUDE), word) >> (MANTISSA - bits)
    return library.where(wide == 0, ZERO << bits, key + is_folded * ((FOLDED - PLAIN) << bits) + (PLAIN << bits))


def edges_of(bins: Array, bits: int) -> tuple[Array, Array]:
    """The lowest score of each bin, and a bound that its scores stay below unless it holds just one."""
    folded = bins > ZERO << bits
    is_zero = bins == ZERO << bits
    key = np.where(is_zero, 0, bins - np.where(folded, FOLDED << bits, PLAIN << bits))

    def value(keys: Any) -> Any:
        magnitude = np.minimum(abs(keys), 0x7FF << bits) << (MANTISSA - bits)
        return np.copysign(magnitude.view(np.float64), keys) + folded

    low = np.where(bins == PLAIN << bits, np.nextafter(0, 1), value(key))
    return low, np.where(is_zero, 0, value(key + 1))

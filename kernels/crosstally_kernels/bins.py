"""Count scores on the grid of `grid`."""

import numpy as np

from .cache import kernel
from .grid import FINEST_BITS
from .plan import Array

#: A page for every sign and exponent of a float32, plain and folded.
SCRATCH_PAGES = 1024


def add_bins(
    scores: Array, truth: Array, weights: Array | None, directory: Array, sheet: Array, bits: int, start: int
) -> int:
    """See `Backend.add_bins`."""
    compiled = kernel("bins.adding", scores.itemsize, truth.itemsize, weights is not None, sheet.dtype.kind == "f")
    return int(compiled(scores.reshape(-1), truth, weights, directory, sheet, scores.shape[1], bits, start))


class PlainBins:
    """Holds one thread's scratch table, which is all zeros between calls."""

    #: For fewer rows, moving the pages takes longer than this kernel saves. More would overflow the scratch table.
    ROWS = range(2**17, 2**32)

    def __init__(self) -> None:
        self._scratch = np.zeros(SCRATCH_PAGES * 2 << FINEST_BITS, np.uint32)

    def try_add(self, scores: Array, truth: Array, directory: Array, sheet: Array) -> bool:
        """Count all the rows; or none, if the sheet lacks room or some score is denormal or infinite."""
        return bool(kernel("plain_bins.adding")(scores.reshape(-1), truth, directory, sheet, self._scratch))

"""Slices that are positions along an axis, such as images or the labels of a multilabel table.

No column of slices is made where the layout allows something quicker.
"""

from collections.abc import Iterator

import numpy as np

from crosstally_kernels.plan import Rows

from .._core.counts import Counts
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.codes import Codes, Positions

#: A run of one slice is worth a call of its own from this many rows on.
LONG_RUN = 2**12
#: The most ones that a byte can count, and about how many such sums stay in the cache.
_BYTE, _LANES = 255, 2**11


def has_long_runs(positions: Positions, counts: Counts) -> bool:
    return positions.run >= max(LONG_RUN, counts.first_dropped // max(counts.matrices, 1))


def runs(block: Block, rows: Rows) -> Iterator[tuple[int, slice, Rows]]:
    """For each stretch of a block that lies in one slice: that slice, the stretch, and its share of `rows`."""
    assert block.positions is not None
    (first, run, period), start = block.positions, 0
    while start < block.size:
        number = (block.offset + start) // run
        part = slice(start, min((number + 1) * run - block.offset, block.size))
        where = None if rows.where is None else rows.where[part]
        ranks = None if rows.ranks is None else rows.ranks[part]
        own = Rows(rows.truth[part], rows.pred[part], where, rows.truth_table, rows.pred_table, None, ranks)
        yield first + number % period, part, own
        start = part.stop


def grouped_columns(block: Block) -> Block | None:
    """A table of 0 and 1 that has a slice for each column, grouped into four entries for each column."""
    assert block.positions is not None
    (first, run, width), sides = block.positions, block.keys
    if run != 1 or block.offset or block.size < LONG_RUN or not block.where is block.weights is block.ranks is None:
        return None
    truth, pred = (side.values.view(f"u{side.values.itemsize}") for side in sides)
    sums, step = np.zeros((3, width), np.int64), _BYTE * width * max(1, _LANES // width)
    for start in range(0, block.size, step):
        y, p = truth[start : start + step], pred[start : start + step]
        if max(y.max(), p.max()) > 1:
            return None
        y, p = y.astype(np.uint8, copy=False), p.astype(np.uint8, copy=False)
        sums += [_column_sums(ones, width) for ones in (y, p, y & p)]
    actual, predicted, both = sums
    rows = np.array([block.size // width - actual - predicted + both, predicted - both, actual - both, both])
    cell, column = rows.nonzero()
    keys = [
        Codes(bits.astype(side.values.dtype), side.dictionary)
        for side, bits in zip(sides, divmod(cell, 2), strict=True)
    ]
    return Block(
        keys[0], (keys[1],), Codes(first + column), rows=rows[cell, column], names=block.names, origin=block.origin
    )


def _column_sums(ones: Array, width: int) -> Array:
    """NumPy adds long rows of bytes far faster than it adds short rows into wide counters."""
    whole = len(ones) - len(ones) % (_BYTE * width)
    partial = ones[:whole].reshape(_BYTE, -1).sum(0, np.uint8)
    return np.asarray(np.append(partial, ones[whole:]).reshape(-1, width).sum(0, np.int64))

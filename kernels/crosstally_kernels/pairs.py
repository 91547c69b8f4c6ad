"""The tuned loops, which count the pairs of offsets in two columns of labels.

A column's *offsets* are those of its `Lookup`: one for each value of its range, and last one for all other values.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .cache import is_repaid, kernel
from .contract import Array

#: Rows that are set apart take turns among this many cells after a table, so that they do not wait for each other.
SPARE = 4
#: Tables up to this size use `add_paired`; those above the second, `add_packed`.
PAIRED_CELLS = 204
PACKED_CELLS = 2**16
#: Clearing and reading a table is worth it from this many rows for each of its cells.
ROWS_PER_CELL = 4
#: The general kernel stands in for these loops so well that they save little on a row.
_ROWS_FOR_AN_ITEM = 4


class Ranges(NamedTuple):
    """The kernel's scalar arguments."""

    truth_first: int
    truth_span: int
    pred_first: int
    pred_span: int
    has_apart: int
    apart: int
    #: The offsets of the predictions, and the cells of a table without the spare ones.
    columns: int
    cells: int


class Variant(NamedTuple):
    """Everything that a compiled kernel is specialised on."""

    truth_bytes: int
    pred_bytes: int
    cell_bytes: int
    is_binary: bool
    is_masked: bool

    @property
    def is_paired(self) -> bool:
        return self.cell_bytes == 1 and not self.is_binary

    @property
    def is_packed(self) -> bool:
        return self.cell_bytes == 4


@lru_cache(256)
def _variant(truth_bytes: int, pred_bytes: int, ranges: Ranges, is_masked: bool) -> Variant:
    size = ranges.cells + SPARE
    if size <= PAIRED_CELLS:
        cell_bytes = 1
    else:
        cell_bytes = 2 if size <= PACKED_CELLS else 4
    return Variant(truth_bytes, pred_bytes, cell_bytes, ranges.truth_span == ranges.pred_span == 1, is_masked)


def count_pairs(
    truth: Array, pred: Array, mask: Array | None, ranges: Ranges, run: int, first_run: int, waits: bool
) -> Array | None:
    """A table of uint32 for each run of rows, end to end.

    Unless it `waits` for the compiler in any case, this returns None while that would not be repaid.
    """
    variant = _variant(truth.itemsize, pred.itemsize, ranges, mask is not None)
    if not (waits or is_repaid(("pairs.counting", variant), len(truth) // _ROWS_FOR_AN_ITEM)):
        return None
    size = ranges.cells + SPARE
    runs = 1 + max(0, -(-(len(truth) - first_run) // run))
    # The spare cells of one table are the first cells of the next, which are cleared before that is counted.
    tables = np.zeros(runs * ranges.cells + SPARE, np.uint32)
    if variant.is_paired:
        entries = size * size
    else:
        entries = size * variant.is_packed
    entries *= min(run, len(truth)) >= ROWS_PER_CELL * entries
    scratch = np.empty(entries, np.uint32 if variant.is_paired else np.uint8)
    kernel("pairs.counting", variant)((truth, pred, mask), tables, scratch, ranges, run, first_run)
    return tables[:-SPARE]

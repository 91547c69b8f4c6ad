"""The tuned loops for two columns of labels. They only group equal rows, and the general kernel then adds the groups.

A column's *offsets* are those of its `Lookup`: one for each value of its range, and last one for all other values.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .cache import kernel
from .contract import MASK, OUTSIDE, Array, Fill, Lookup, Positions, Rows
from .program import Program

#: Rows that are set apart take turns among this many cells after a table, so that they do not wait for each other.
SPARE = 4
#: Tables up to this size use `add_paired`; those above the second, `add_packed`.
PAIRED_CELLS = 204
PACKED_CELLS = 2**16
#: Clearing and reading a table is worth it from this many rows for each of its cells.
ROWS_PER_CELL = 4
#: Fewer rows than the first, or shorter runs than the second, are left to the general kernel.
FEWEST_ROWS = 2**12
_SHORTEST_RUN = 2**9
#: The tables count in 32 bits.
_MOST_ROWS = 2**32 - 1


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
    cell_bytes = 1 if size <= PAIRED_CELLS else 2 if size <= PACKED_CELLS else 4
    return Variant(truth_bytes, pred_bytes, cell_bytes, ranges.truth_span == ranges.pred_span == 1, is_masked)


def count_pairs(truth: Array, pred: Array, mask: Array | None, ranges: Ranges, run: int, first_run: int) -> Array:
    """A table of uint32 for each run of rows, end to end."""
    variant = _variant(truth.itemsize, pred.itemsize, ranges, mask is not None)
    size = ranges.cells + SPARE
    runs = 1 + max(0, -(-(len(truth) - first_run) // run))
    # The spare cells of one table are the first cells of the next, which are cleared before that is counted.
    tables = np.zeros(runs * ranges.cells + SPARE, np.uint32)
    entries = size * size if variant.is_paired else size * variant.is_packed
    entries *= min(run, len(truth)) >= ROWS_PER_CELL * entries
    scratch = np.empty(entries, np.uint32 if variant.is_paired else np.uint8)
    kernel("pairs.counting", variant)((truth, pred, mask), tables, scratch, ranges, run, first_run)
    return tables[:-SPARE]


class PairedFill:
    """A fill that reads two columns of integers, and perhaps a mask and `Positions`."""

    @classmethod
    def of(cls, fill: Fill, storage: Array, example: Rows) -> "PairedFill | None":
        """None for a fill that reads anything else."""
        read = [number for number, column in enumerate(example.columns) if isinstance(column, np.ndarray)]
        masks = [number for number in read if fill.binnings[number] is MASK]
        sides = [number for number in read if number not in masks]
        if example.repeats is not None or len(sides) != 2:
            return None
        truth, pred = (fill.binnings[number] for number in sides)
        if not (isinstance(truth, Lookup) and isinstance(pred, Lookup) and pred.apart is None):
            return None
        return cls(fill, storage, sides, next(iter(masks), None))

    def __init__(self, fill: Fill, storage: Array, sides: list[int], mask: int | None) -> None:
        self._fill = fill
        self._storage = storage
        self._sides = sides
        self._mask = mask
        truth, pred = (fill.binnings[number] for number in sides)
        assert isinstance(truth, Lookup)
        assert isinstance(pred, Lookup)
        columns = pred.span + 2
        apart = (int(truth.apart is not None), truth.apart or 0)
        self._ranges = Ranges(
            truth.first, truth.span, pred.first, pred.span, *apart, columns, (truth.span + 2) * columns
        )
        self._program: Program | None = None

    def try_add(self, rows: Rows) -> bool:
        """Add all of the rows; or none, if they are too few to repay the tables or one of them is outside an axis."""
        ranges = self._ranges
        places = [column for column in rows.columns if isinstance(column, Positions) and column.period > 1]
        # A longer run is a multiple of the shortest, since all come from the axes of one array.
        shortest = min(places, key=lambda place: place.run, default=Positions(0, rows.size, 1))
        is_repaid = min(shortest.run, rows.size) >= max(_SHORTEST_RUN, ROWS_PER_CELL * ranges.cells)
        if not (is_repaid and FEWEST_ROWS <= rows.size <= _MOST_ROWS):
            return False

        truth, pred = (rows.columns[number] for number in self._sides)
        mask = None if self._mask is None else rows.columns[self._mask]
        tables = count_pairs(truth, pred, mask, ranges, shortest.run, shortest.run - shortest.offset % shortest.run)
        groups = self._groups(rows, tables, shortest.run)
        self._program = self._program or Program(self._of_groups(), self._storage, groups)
        return self._program(groups, all_or_none=True) == groups.size

    def _groups(self, rows: Rows, tables: Array, run: int) -> Rows:
        """Each cell of the tables as a row, whose values follow from its position. An empty one is masked."""
        ranges = self._ranges
        columns = list(rows.columns)
        for number, column in enumerate(columns):
            if isinstance(column, Positions):
                cells = max(column.run // run, 1) * ranges.cells
                columns[number] = Positions(column.first, cells, column.period, column.offset // run * ranges.cells)
        columns[self._sides[0]] = Positions(ranges.truth_first, ranges.columns, ranges.truth_span + 2)
        columns[self._sides[1]] = Positions(ranges.pred_first, 1, ranges.columns)
        if self._mask is not None:
            columns[self._mask] = tables
        return Rows([*columns, tables], len(tables), tables)

    def _of_groups(self) -> Fill:
        """The last offset of the truth may be the very value that sets rows apart, but it holds none of those."""
        binnings = list(self._fill.binnings)
        truth = binnings[self._sides[0]]
        assert isinstance(truth, Lookup)
        binnings[self._sides[0]] = truth._replace(apart=None)
        projections = [
            projection._replace(limits=(*projection.limits, OUTSIDE), strides=(*projection.strides, 0))
            for projection in self._fill.projections
        ]
        return Fill((*binnings, MASK), tuple(projections))

"""A quicker way to do a fill whose columns hold few combinations: count those first, and then add each as one row.

The projections, the tables and the outcomes then cost nothing for each row. Two columns take the loops of `pairs`.
"""

import math

import numpy as np

from .contract import MASK, OUTSIDE, SPARE_CELLS, Array, Channel, Fill, Lookup, Positions, Projection, Rows
from .pairs import ROWS_PER_CELL, Ranges, count_pairs
from .program import Program

#: Fewer rows than the first, or shorter runs than the second, are not grouped.
FEWEST_ROWS = 2**12
_SHORTEST_RUN = 2**9
#: The tuned loops count in 32 bits.
_MOST_ROWS = 2**32 - 1


class GroupedFill:
    @classmethod
    def of(cls, fill: Fill, storage: Array, example: Rows, waits: bool) -> "GroupedFill | None":
        """None unless every array is a mask or has a `Lookup`, and there is something to gain."""
        read = [number for number, column in enumerate(example.columns) if isinstance(column, np.ndarray)]
        masks = [number for number in read if fill.binnings[number] is MASK]
        lookups = {
            number: each for number in read if isinstance(each := fill.binnings[number], Lookup) and each is not MASK
        }
        if example.repeats is not None or len(lookups) + len(masks) < len(read) or len(lookups) < 2:
            return None
        _, second, *others = lookups.values()
        if not others and second.apart is None:
            return cls(fill, storage, lookups, masks, waits)
        has_positions = any(isinstance(column, Positions) for column in example.columns)
        has_gain = len(fill.projections) > 1 or any(lookup.table is not None for lookup in lookups.values())
        if others and has_gain and not has_positions:
            return cls(fill, storage, lookups, masks, waits)
        return None

    def __init__(self, fill: Fill, storage: Array, lookups: dict[int, Lookup], masks: list[int], waits: bool) -> None:
        self._waits = waits
        self._fill = fill
        self._storage = storage
        self._lookups = lookups
        self._masks = masks
        #: The offsets of each column: one for each value of its range, and last one for all other values.
        self._lengths = [lookup.span + 2 for lookup in lookups.values()]
        self._cells = math.prod(self._lengths)
        self._counting: tuple[Program, Array] | None = None
        self._adding: Program | None = None

    def try_add(self, rows: Rows) -> bool:
        """Add all of the rows; or none, if they are too few to repay the tables or one of them is outside an axis."""
        places = [column for column in rows.columns if isinstance(column, Positions) and column.period > 1]
        # A longer run is a multiple of the shortest, since all come from the axes of one array.
        shortest = min(places, key=lambda place: place.run, default=Positions(0, rows.size, 1))
        is_repaid = min(shortest.run, rows.size) >= max(_SHORTEST_RUN, ROWS_PER_CELL * self._cells)
        if not is_repaid or rows.size > _MOST_ROWS:
            return False

        if len(self._lookups) == 2:
            tables = self._pairs(rows, shortest)
        else:
            tables = self._combinations(rows)
        if tables is None:
            return False
        groups = self._groups(rows, tables, shortest.run)
        self._adding = self._adding or Program(self._of_groups(), self._storage, groups)
        return self._adding(groups, all_or_none=True) == groups.size

    def _pairs(self, rows: Rows, runs: Positions) -> Array | None:
        first, second = self._lookups.values()
        apart = (int(first.apart is not None), first.apart or 0)
        ranges = Ranges(first.first, first.span, second.first, second.span, *apart, self._lengths[1], self._cells)
        truth, pred, mask, *_ = [*(rows.columns[number] for number in (*self._lookups, *self._masks)), None]
        return count_pairs(truth, pred, mask, ranges, runs.run, runs.run - runs.offset % runs.run, self._waits)

    def _combinations(self, rows: Rows) -> Array:
        rows = Rows([rows.columns[number] for number in (*self._lookups, *self._masks)], rows.size)
        if self._counting is None:
            offsets = [
                Lookup(each.first, each.span, other=each.span + 1, apart=each.apart) for each in self._lookups.values()
            ]
            strides = (*self._strides(), *[0] * len(self._masks))
            projection = Projection(self._cells, (OUTSIDE,) * len(strides), strides, {Channel.ROWS: 0})
            table = np.zeros(self._cells + SPARE_CELLS, np.int64)
            self._counting = Program(Fill((*offsets, *[MASK] * len(self._masks)), (projection,)), table, rows), table
        program, table = self._counting
        table.fill(0)
        program(rows)
        return table[: self._cells]

    def _strides(self) -> list[int]:
        return [math.prod(self._lengths[at + 1 :]) for at in range(len(self._lengths))]

    def _groups(self, rows: Rows, tables: Array, run: int) -> Rows:
        """Each cell of the tables as a row, whose values follow from its position. An empty one is masked."""
        columns = list(rows.columns)
        for number, column in enumerate(columns):
            if isinstance(column, Positions):
                cells = max(column.run // run, 1) * self._cells
                columns[number] = Positions(column.first, cells, column.period, column.offset // run * self._cells)
        for (number, lookup), stride, length in zip(self._lookups.items(), self._strides(), self._lengths, strict=True):
            columns[number] = Positions(lookup.first, stride, length)
        for number in self._masks:
            columns[number] = tables
        return Rows([*columns, tables], len(tables), tables)

    def _of_groups(self) -> Fill:
        """A column's last offset may be the very value that sets rows apart, but it holds none of those."""
        binnings = list(self._fill.binnings)
        for number, lookup in self._lookups.items():
            binnings[number] = lookup._replace(apart=None)
        projections = [
            projection._replace(limits=(*projection.limits, OUTSIDE), strides=(*projection.strides, 0))
            for projection in self._fill.projections
        ]
        return Fill((*binnings, MASK), tuple(projections))

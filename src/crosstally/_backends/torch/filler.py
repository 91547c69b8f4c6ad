"""The fill in torch's own operations."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crosstally_kernels.contract import OUTSIDE, SPARE_CELLS, Channel, Fill, Rows

from ..._inputs.array_libraries import torch_library
from ..._inputs.block import Column, column_part
from ..._inputs.device import DeviceArray
from ..amounts import amounts_of
from ..binning import Binned, Binner, is_inside, positions_of
from ..device_columns import binned_columns, first_position, values_of
from . import contention
from .notes import Notes
from .pairs import PairTable
from .storage import TorchStorage

if TYPE_CHECKING:
    from torch import Tensor

#: Longer batches are added in parts, since each step makes a tensor as long. For ranks, a part has this many scores.
PART_ROWS = 2**24


class TorchFiller:
    def __init__(self, fill: Fill, storage: TorchStorage, example: Rows) -> None:
        self._fill = fill
        self._storage = storage
        self._library = torch_library()
        self._binner = Binner(fill.binnings, self._library)
        self._pairs = PairTable.of(fill, example, storage)
        self._channels = {channel for projection in fill.projections for channel in projection.channels}
        #: Only the layouts are kept, so that the first batch is not held on to.
        self._layouts = [each.of(None) if isinstance(each, DeviceArray) else each for each in example.columns]
        ranked = [each.width for each in example.columns if isinstance(each, DeviceArray) and each.gives_ranks]
        self._most_rows = max(1, PART_ROWS // max(ranked, default=1))
        self._notes = Notes(fill, example, storage.words, storage.notes)
        storage.notes[self._notes.key] = self._notes
        with self._library.module.inference_mode(False):
            self._ones = storage.words.new_ones(1)

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        self._storage.follow()
        columns = [
            layout.of(column.source) if isinstance(layout, DeviceArray) else column
            for layout, column in zip(self._layouts, rows.columns, strict=True)
        ]
        self._add_in_parts(columns)
        return rows.size

    def _add_in_parts(self, columns: Sequence[Column]) -> None:
        """The last part comes first, so that the note of the first part that has any is the one that stays."""
        truth = columns[0]
        assert isinstance(truth, DeviceArray)
        if truth.size <= self._most_rows:
            (self._add if self._pairs is None else self._add_pairs)(columns, truth.first_row)
            return
        step = truth.whole_rows(self._most_rows)
        for start in reversed(range(0, truth.size, step)):
            self._add_in_parts([column and column_part(column, start, start + step) for column in columns])

    def _ones_for(self, positions: "Tensor") -> "Tensor":
        if len(self._ones) != len(positions):
            self._ones = self._ones[:1].expand(len(positions))
        return self._ones

    def _add_pairs(self, columns: Sequence[Column], first_row: int) -> None:
        pairs = self._pairs
        assert pairs is not None
        values = [values_of(column, self._library) for column in columns[:2]]
        cells = pairs.cells_of(*values)
        if self._notes.types:
            firsts = cells
            if pairs.depth != 1:
                firsts = cells[:: pairs.depth]
            highest, row = firsts.max(0, keepdim=True)
            self._notes.take(highest == pairs.cells - 1, row, values, first_row)
        if pairs.bins:
            self._add_groups(columns, cells, pairs)
        else:
            contention.add_at(self._storage.words, cells, self._ones_for(cells))

    def _add_groups(self, columns: Sequence[Column], cells: "Tensor", pairs: PairTable) -> None:
        """Count the cells at each position along the first axis, and add those counts as rows."""
        library = self._library
        runs = 1
        if any(columns[2:]):
            runs = len(columns[0].view())
        numbers = library.counting_up(cells, 0, runs)[:, None]
        positions = cells
        if runs > 1:
            positions = cells.view(runs, -1).add(numbers, alpha=pairs.cells).view(-1)
        table = contention.add_at(cells.new_zeros(runs * pairs.cells), positions, self._ones_for(cells)).view(runs, -1)
        self._storage.words[-1:].add_(table[:, -1].sum())

        found = list(pairs.bins)
        for binning, column in zip(self._fill.binnings[2:], columns[2:], strict=True):
            found.append(self._binner.one(binning, column and numbers + first_position(column), found))
        self._add_binned(found, self._binner.worst(found), {Channel.ROWS: table})

    def _add(self, columns: Sequence[Column], first_row: int) -> None:
        values, found = binned_columns(columns, self._binner, self._library)
        worst = self._binner.worst(found)
        if self._notes.types and worst is not None:
            is_outside = self._library.module.eq(worst, OUTSIDE).reshape(-1)
            has_any, row = is_outside.max(0, keepdim=True)
            self._notes.take(has_any, row, values, first_row)
            self._storage.words[-1:].add_(is_outside.sum())
        weights = None
        if self._fill.weights is not None:
            weights = values[self._fill.weights]
        self._add_binned(found, worst, amounts_of(self._channels, self._library, weights))

    def _add_binned(
        self, found: Sequence[Binned], worst: "Tensor | None", amounts: Mapping[Channel, "Tensor | None"]
    ) -> None:
        truth = found[0].bins
        for cells, limits, strides, channels in self._fill.projections:
            if any(strides):
                positions = positions_of(found, strides, self._library)
            else:
                positions = truth.new_zeros(())
            inside = is_inside(found, limits, worst)
            if inside is not None:
                positions = self._library.where(inside, positions, cells)
            for channel, first_word in channels.items():
                added = amounts[channel]
                at = _as_vector(positions, truth if added is None else added)
                if added is None:
                    added = self._ones_for(at)
                else:
                    added = added.reshape(-1)
                contention.add_at(self._storage.cells(first_word, cells + SPARE_CELLS, added.dtype), at, added)


def _as_vector(positions: "Tensor", rows: "Tensor") -> "Tensor":
    """One position for each of the rows."""
    if positions.shape != rows.shape:
        positions = positions.expand(rows.shape)
    return positions.flatten()

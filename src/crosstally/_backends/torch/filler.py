"""The fill in torch's own operations."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from crosstally_kernels.contract import OUTSIDE, SPARE_CELLS, Fill, Grid, Lookup, Positions, Rows, Weights

from ..._core.types import Array
from ..._inputs.array_libraries import torch_library
from ..._inputs.device import DeviceArray
from ..amounts import amounts_of
from ..binning import Binned, Binner, is_inside, positions_of
from ..device_backend import value_of
from ..device_columns import binned_columns, rows_in_a_part
from ..protocol import Outside
from . import contention
from .storage import TorchStorage

if TYPE_CHECKING:
    from torch import Tensor

#: Longer batches are added in parts along their first axis, since each step makes a tensor as long.
PART_ROWS = 2**24

Column = DeviceArray | Positions | None


class TorchFiller:
    def __init__(self, fill: Fill, storage: TorchStorage, example: Rows) -> None:
        self._fill = fill
        self._storage = storage
        self._library = torch_library()
        self._binner = Binner(fill.binnings, self._library)
        self._channels = {channel for projection in fill.projections for channel in projection.channels}
        #: Only the layouts are kept, so that the first batch is not held on to.
        self._layouts = [
            each._replace(source=None) if isinstance(each, DeviceArray) else each for each in example.columns
        ]
        #: The binnings that a note has the bin and the value of.
        self._noted = [
            number
            for number, (binning, column) in enumerate(zip(fill.binnings, example.columns, strict=True))
            if isinstance(column, DeviceArray) and _may_be_outside(binning, column)
        ]
        with self._library.module.inference_mode(False):
            #: Of the last batch that had a row outside an axis: the first such row, and its bins and values.
            self.notes = storage.words.new_full((1 + 2 * len(self._noted),), -1)
            self._one = storage.words.new_ones(1)
        storage.note_takers.append(self)

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        self._storage.follow()
        columns = [
            layout._replace(source=column.source) if isinstance(layout, DeviceArray) else column
            for layout, column in zip(self._layouts, rows.columns, strict=True)
        ]
        for part in _last_part_first(columns):
            self._add(part)
        return rows.size

    def _add(self, columns: Sequence[Column]) -> None:
        library = self._library
        truth = columns[0]
        assert isinstance(truth, DeviceArray)
        values, found = binned_columns(columns, self._binner, library)
        worst = self._binner.worst(found)
        if self._noted:
            self._take_note(values, found, worst == OUTSIDE, truth.first_row)

        weights = self._fill.weights
        amounts = amounts_of(self._channels, library, None if weights is None else values[weights])
        for cells, limits, strides, channels in self._fill.projections:
            inside = is_inside(found, limits, worst)
            positions = library.where(inside, positions_of(found, strides, library), cells).reshape(-1)
            for channel, first_word in channels.items():
                added = amounts[channel]
                added = self._one.expand(len(positions)) if added is None else added.reshape(-1)
                words = self._storage.words[first_word : first_word + cells + SPARE_CELLS]
                contention.add_at(words.view(added.dtype), positions, added)

    def _take_note(self, values: Sequence["Tensor"], found: Sequence[Binned], is_outside: "Tensor", first: int) -> None:
        torch = self._library.module
        is_outside = is_outside.reshape(-1)
        has_any, row = is_outside.max(0, keepdim=True)
        note = [row + first if first else row]
        for number in self._noted:
            bits = values[number].view(getattr(torch, f"int{8 * values[number].element_size()}"))
            note += [found[number].bins.take(row), bits.take(row)]
        torch.where(has_any, torch.cat(note), self.notes, out=self.notes)
        self._storage.words[-1:].add_(is_outside.sum())

    def outside(self, words: Array) -> Outside | None:
        row = int(words[0])
        for number, (found, bits) in zip(self._noted, words[1:].reshape(-1, 2).tolist(), strict=True):
            column = self._layouts[number]
            if row >= 0 and found == OUTSIDE:
                return Outside(1, row, row, number, value_of(bits, "int64" if column.gives_integers else column.dtype))
        return None


def _may_be_outside(binning: object, column: DeviceArray) -> bool:
    if isinstance(binning, Lookup):
        has_fractions = column.is_float and not column.gives_integers
        return has_fractions or binning.other == OUTSIDE or (binning.table is not None and OUTSIDE in binning.table)
    return isinstance(binning, Grid | Weights)


def _last_part_first(columns: Sequence[Column]) -> Iterator[Sequence[Column]]:
    """The note of the first part that has any is then the one that stays."""
    truth = columns[0]
    assert isinstance(truth, DeviceArray)
    rows = math.prod(truth.shape)
    step = truth.whole_rows(rows_in_a_part(columns, PART_ROWS))
    if rows <= step:
        yield columns
        return
    for start in reversed(range(0, rows, step)):
        yield [_part(column, start, start + step) for column in columns]


def _part(column: Column, start: int, stop: int) -> Column:
    if isinstance(column, Positions):
        return column.after(start)
    return column and column.part(start, stop)

"""What torch keeps of a row that is outside an axis: its number, and its value in each column that can be."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosstally_kernels.contract import OUTSIDE, Binning, Fill, Grid, Lookup, Rows, Weights

from ..._inputs.array_libraries import NUMPY, torch_library
from ..._inputs.device import DeviceArray
from ..binning import Binner
from ..device_backend import value_of
from ..protocol import Outside

if TYPE_CHECKING:
    from torch import Tensor

_NO_ROW = -1
#: Of other types, the bits are noted.
_READ_AS_THEY_ARE = frozenset(["uint8", "int8", "int16", "int32", "int64"])


class Notes:
    """Of the last batch that had any such row, the first."""

    def __init__(self, fill: Fill, example: Rows, beside: "Tensor", earlier: Mapping[Hashable, "Notes"]) -> None:
        """It goes on with the words of any `earlier` notes of the same `key`, which a captured graph may write to."""
        self._torch = torch_library().module
        self._binnings = fill.binnings
        #: The type of each column that is noted, by the number of its binning.
        self.types = {
            number: "int64" if column.gives_integers else column.dtype
            for number, (binning, column) in enumerate(zip(fill.binnings, example.columns, strict=True))
            if isinstance(column, DeviceArray) and _may_be_outside(binning, column)
        }
        self.key = tuple(self.types.items())
        if self.key in earlier:
            self._words: Tensor = earlier[self.key]._words
            return
        with self._torch.inference_mode(False):
            self._words = beside.new_full((1 + len(self.types),), _NO_ROW)

    def take(self, is_outside: "Tensor", row: "Tensor", values: Sequence["Tensor"], first_row: int) -> None:
        """Note a row if it is outside. Both are vectors of one item, and `values` has each binning's column."""
        note = [row + first_row if first_row else row]
        for number, dtype in self.types.items():
            column = values[number]
            if dtype not in _READ_AS_THEY_ARE:
                column = column.view(getattr(self._torch, f"int{8 * column.element_size()}"))
            note.append(column.take(row))
        self._torch.where(is_outside, self._torch.cat(note), self._words, out=self._words)

    def read(self) -> Outside | None:
        """This waits."""
        row, *words = self._words.tolist()
        binner = Binner(self._binnings, NUMPY)
        for (number, dtype), bits in zip(self.types.items(), words, strict=True):
            value = value_of(bits, dtype)
            if row != _NO_ROW and binner.one(self._binnings[number], np.array([value])).highest == OUTSIDE:
                return Outside(1, row, row, number, value)
        return None

    def clear(self) -> None:
        self._words.fill_(_NO_ROW)


def _may_be_outside(binning: Binning, column: DeviceArray) -> bool:
    if isinstance(binning, Lookup):
        has_fractions = column.is_float and not column.gives_integers
        return has_fractions or binning.other == OUTSIDE or (binning.table is not None and OUTSIDE in binning.table)
    return isinstance(binning, Grid | Weights)

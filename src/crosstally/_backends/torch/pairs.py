"""A quicker way to bin two columns of small integers: a table has the cell of each pair of values."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosstally_kernels.contract import APART, OUTSIDE, Channel, Fill, Lookup, Outcome, Projection, Rows

from ..._core.types import Array
from ..._inputs.array_libraries import NUMPY, torch_library
from ..._inputs.device import DeviceArray
from ..binning import Binned, Binner, is_inside, positions_of
from .storage import TorchStorage

if TYPE_CHECKING:
    from torch import Tensor

_MOST_ENTRIES = 2**22
_INTEGERS = ("bool", "uint8", "int8", "int16", "int32", "int64")
#: Grouping rows by their pairs is worth it from this many rows for each cell.
_ROWS_PER_CELL = 4


def _reach(lookup: object, column: object) -> range | None:
    """A run of values whose ends stand for all beyond them. Winners and the sides of a threshold lie within it."""
    if not (isinstance(lookup, Lookup) and isinstance(column, DeviceArray)) or lookup.keys is not None:
        return None
    ends = [0, lookup.first, lookup.first + lookup.span, lookup.apart or 0]
    if column.gives_integers:
        ends.append(max(column.width - 1, 1))
    elif column.dtype not in _INTEGERS:
        return None
    if max(ends) - min(ends) > _MOST_ENTRIES:
        return None
    return range(min(ends) - 1, max(ends) + 2)


def _as_indices(reach: range) -> Array:
    """The values, ordered so that each is its own index from either end."""
    return np.append(np.arange(reach.stop), np.arange(reach.start, 0))


def _words_of(projection: Projection, found: Sequence[Binned], worst: Array) -> Array:
    spare, limits, strides, channels = projection
    inside: Any = is_inside(found, limits, worst)
    return np.asarray(np.where(inside, positions_of(found, strides, NUMPY), spare) + channels[Channel.ROWS])


class PairTable:
    """Its cells are the words of the storage, with a table for each projection, if the fill reads no other column.

    Otherwise they are the pairs of `bins`, by which the rows are grouped first. Either way, the last cell is that of
    the rows outside an axis.
    """

    @classmethod
    def of(cls, fill: Fill, example: Rows, storage: TorchStorage) -> "PairTable | None":
        """None unless any other columns are positions along the first axis."""
        truth, pred, *others = [*example.columns, None]
        run = example.size // truth.shape[0]
        if any(isinstance(column, DeviceArray) or (column and column.run != run) for column in others):
            return None
        first, second, *_ = map(_reach, [*fill.binnings, None], [*example.columns, None])
        if first is None or second is None or len(first) * len(second) * len(fill.projections) > _MOST_ENTRIES:
            return None
        key = first, second, pred.gives_integers
        table: PairTable | None = storage.pair_table
        if table is None or table._fill is not fill or table._key != key:
            table = storage.pair_table = cls(fill, key, storage.words)
        is_repaid = table.cells * _ROWS_PER_CELL <= (run if any(others) else example.size)
        if is_repaid or not table.bins:
            return table
        return None

    def __init__(self, fill: Fill, key: tuple[range, range, bool], words: "Tensor") -> None:
        """The `key` has the reach of both columns, and whether the second is known to stay within its own."""
        self._fill = fill
        self._key = key
        first, second = map(_as_indices, key[:2])
        library = torch_library()
        binner = Binner(fill.binnings[:2], NUMPY)
        found = binner([first[:, None], second])
        worst = np.maximum(found[0].bins, found[1].bins)
        #: For each of the two binnings, the bin of each cell.
        self.bins: list[Binned] = []
        if all(isinstance(binning, Outcome) for binning in fill.binnings[2:]):
            found += [binner.one(binning, None, found) for binning in fill.binnings[2:]]
            self.cells = len(words)
            table = np.stack([_words_of(projection, found, worst) for projection in fill.projections], axis=-1)
            table[worst == OUTSIDE, 0] = self.cells - 1
            if len(fill.projections) == 1:
                table = table[..., 0]
        else:
            lengths = [int(each.bins[each.bins < OUTSIDE].max(initial=0)) + 1 for each in found]
            self.cells = lengths[0] * lengths[1] + 2
            table = np.where(worst < OUTSIDE, found[0].bins * lengths[1] + found[1].bins, self.cells - 2)
            table[worst == OUTSIDE] = self.cells - 1
            for bins in np.indices(lengths).reshape(2, -1):
                self.bins.append(Binned(library.beside(words, np.append(bins, [APART, APART])), APART))

        self._table = library.beside(words, np.ascontiguousarray(table))
        #: The cells of each row.
        self.depth = math.prod(table.shape[2:])
        self._bounds: dict[range, list[Tensor]] = {}

    def _clamped(self, labels: "Tensor", reach: range) -> "Tensor":
        library = torch_library()
        if labels.dtype == library.module.int64:
            return labels.clamp(reach[0], reach[-1])
        # Bounds that are int64 vectors make int64 of any labels.
        if reach not in self._bounds:
            self._bounds[reach] = [library.beside(labels, np.array([end], np.int64)) for end in (reach[0], reach[-1])]
        return labels.clamp(*self._bounds[reach])

    def cells_of(self, first: "Tensor", second: "Tensor") -> "Tensor":
        """As a vector, in which those of a row lie together."""
        first_reach, second_reach, is_within = self._key
        if not is_within:
            second = self._clamped(second, second_reach)
        return self._table[self._clamped(first, first_reach), second].flatten()

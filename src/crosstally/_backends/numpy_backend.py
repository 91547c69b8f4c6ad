"""The fill in NumPy: `bincount` over chunks that stay in the cache."""

import numpy as np

from crosstally_kernels.contract import SPARE_CELLS, Fill, Positions, Rows

from .._core.types import Array
from .._inputs.array_libraries import NUMPY
from .amounts import amounts_of
from .binning import Binner, is_inside, positions_of, rows_before_the_first_outside
from .protocol import Backend, BackendStatus, HostStorage, Storage

CHUNK = 2**15
#: Up to this many cells, `bincount` is quicker than `add.at` for any number of rows.
_FEW_CELLS = 256


class NumpyBackend(Backend):
    name = "numpy"

    @classmethod
    def status(cls) -> BackendStatus:
        return BackendStatus(True, f"NumPy {np.__version__}")

    def filler(self, fill: Fill, storage: Storage, example: Rows) -> "NumpyFiller":
        assert isinstance(storage, HostStorage)
        return NumpyFiller(fill, storage.words, example)


def part_of(rows: Rows, start: int, stop: int) -> Rows:
    """Some rows on the host, with an array in place of any `Positions`."""
    size = min(stop, rows.size) - start

    def part(column: Array | Positions | None) -> Array | None:
        if isinstance(column, Positions):
            return column.after(start).values(size)
        if column is None:
            return None
        return column[start : start + size]

    return Rows(list(map(part, rows.columns)), size, part(rows.repeats), part(rows.squares))


class NumpyFiller:
    def __init__(self, fill: Fill, words: Array, example: Rows) -> None:
        self._are_arrays = Positions not in map(type, example.columns)
        self._fill = fill
        self._words = words
        self._binner = Binner(fill.binnings, NUMPY)
        self._weights = fill.weights
        self._channels = {channel for projection in fill.projections for channel in projection.channels}

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        if self._are_arrays and (rows.size <= CHUNK or all_or_none):
            return self._add(rows, all_or_none)
        step = rows.size if all_or_none else CHUNK
        for start in range(0, rows.size, step):
            part = part_of(rows, start, start + step)
            done = self._add(part, all_or_none)
            if done < part.size:
                return start + done
        return rows.size

    def _add(self, rows: Rows, all_or_none: bool) -> int:
        found = self._binner(rows.columns)
        worst = self._binner.worst(found)
        done = rows_before_the_first_outside(worst, rows.size)
        if done < rows.size:
            if all_or_none or not done:
                return 0
            return self._add(part_of(rows, 0, done), False)

        weights = None
        if self._weights is not None:
            weights = rows.columns[self._weights]
        amounts = amounts_of(self._channels, NUMPY, weights, rows.repeats, rows.squares)
        for cells, limits, strides, channels in self._fill.projections:
            if any(strides):
                positions = positions_of(found, strides, NUMPY)
            else:
                positions = np.zeros(done, np.intp)
            inside = is_inside(found, limits, worst)
            if inside is not None:
                positions = np.where(inside, positions, cells)
            for channel, first_word in channels.items():
                _add_at(self._words[first_word : first_word + cells + SPARE_CELLS], positions, amounts[channel])
        return done


def _add_at(words: Array, positions: Array, amounts: Array | None) -> None:
    """One operation changes the words."""
    if amounts is None and len(words) <= max(len(positions), _FEW_CELLS):
        words += np.bincount(positions, minlength=len(words))
    elif amounts is None:
        np.add.at(words, positions, np.int64(1))
    else:
        # `bincount` would round integer weights to float64.
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(words.view(amounts.dtype), positions, amounts)

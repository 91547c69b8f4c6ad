"""The fill of projections that are too large to be dense. It gives entries, and is the same for every backend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.contract import OUTSIDE, Binning, Channel, Rows, Weights

from .._core.histogram import constant
from .._core.types import Array
from .._inputs.array_libraries import NUMPY, AnyArray, ArrayLibrary, library_of
from .amounts import amounts_of
from .binning import Binner, is_inside, rows_before_the_first_outside
from .device_columns import binned_columns
from .numpy_backend import part_of
from .protocol import Outside


class SparseProjection(NamedTuple):
    #: The binnings whose bins it keeps, each with the number of those.
    kept: tuple[tuple[int, int], ...]
    #: As for a dense one.
    limits: tuple[int, ...]
    channels: tuple[Channel, ...]


class Entries(NamedTuple):
    bins: list[Array]
    channels: dict[Channel, Array]
    #: On the host, where each entry is one of the rows: which those are.
    rows: Array | slice = slice(None)


class SparseFiller:
    def __init__(self, binnings: Sequence[Binning], projections: Sequence[SparseProjection]) -> None:
        self._binnings = binnings
        self._projections = projections
        self._channels = {channel for projection in projections for channel in projection.channels}
        self._weights = next((at for at, binning in enumerate(binnings) if isinstance(binning, Weights)), None)
        self._binner = Binner(binnings, NUMPY)

    def on_the_host(self, rows: Rows) -> tuple[int, list[Entries]]:
        """How many rows come before the first that is outside an axis, and each projection's entries of those."""
        rows = part_of(rows, 0, rows.size)
        found = self._binner(rows.columns)
        worst = self._binner.worst(found)
        done = rows_before_the_first_outside(worst, rows.size)
        if done < rows.size:
            return self.on_the_host(part_of(rows, 0, done)) if done else (0, [])

        weights = None if self._weights is None else rows.columns[self._weights]
        amounts = amounts_of(self._channels, NUMPY, weights, rows.repeats, rows.squares)
        entries = []
        for kept, limits, channels in self._projections:
            inside = is_inside(found, limits, worst)
            chosen = slice(None) if inside is None else np.flatnonzero(inside)
            size = done if isinstance(chosen, slice) else len(chosen)
            # These are copies, so the caller's arrays are not held on to.
            bins = [found[at].bins[chosen].astype(np.min_scalar_type(length)) for at, length in kept]
            sums = {
                each: constant(np.int64(1), size) if amounts[each] is None else np.array(amounts[each][chosen])
                for each in channels
            }
            entries.append(Entries(bins, sums, chosen))
        return done, entries

    def on_a_device(self, rows: Rows) -> tuple[Outside | None, list[Entries]]:
        """Equal rows are grouped there, so that only what is distinct comes to the host. This waits."""
        truth = rows.columns[0]
        library = library_of(truth.view())
        binner = Binner(self._binnings, library)
        values, found = binned_columns(rows.columns, binner, library)
        worst = binner.worst_of_each_row(found)

        def flat(array: AnyArray) -> AnyArray:
            return library.spread(array, truth.shape).reshape(-1)

        is_outside = flat(worst == OUTSIDE)
        if rows_outside := int(is_outside.sum()):
            row = int(library.converted(is_outside, "uint8").argmax())
            number = next(at for at, each in enumerate(found) if flat(each.bins)[row] == OUTSIDE)
            value = library.exactly(flat(values[number])[row : row + 1])[0]
            return Outside(rows_outside, truth.first_row + row, truth.first_row + row, number, value), []

        amounts = amounts_of(self._channels, library, None if self._weights is None else values[self._weights])
        entries = []
        for kept, limits, channels in self._projections:
            inside = flat(is_inside(found, limits, worst))
            keys = library.integers(inside[inside]) * 0
            bins, groups = _grouped(keys, [(flat(found[at].bins)[inside], length) for at, length in kept], library)
            sums = {}
            for channel in channels:
                if amounts[channel] is None:
                    added = keys + 1
                else:
                    added = flat(amounts[channel])[inside]
                totals = library.beside(keys, np.zeros(len(bins[0]), library.type_name(added)))
                library.add_at(totals, groups, added)
                sums[channel] = library.on_the_host(totals)
            entries.append(Entries(bins[1:], sums))
        return None, entries


def _grouped(
    zeros: AnyArray, columns: Sequence[tuple[AnyArray, int]], library: ArrayLibrary
) -> tuple[list[Array], AnyArray]:
    """The distinct combinations of a column of zeros and others with their sizes; and each row's among them."""
    keys = zeros
    bins = [np.zeros(1, np.int64)]
    waiting: list[int] = []
    possible = 1
    for column, size in (*columns, (None, 2**62)):
        if possible * size >= 2**62:
            distinct, keys = library.distinct(keys)
            earlier, *own = np.unravel_index(distinct, (len(bins[0]) or 1, *waiting))
            bins = [*(each[earlier] for each in bins), *own]
            waiting = []
            possible = len(distinct) or 1
        if column is not None:
            keys = keys * size + column
            waiting.append(size)
            possible *= size
    return bins, keys

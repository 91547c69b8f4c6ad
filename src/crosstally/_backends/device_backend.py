"""What a backend implements to fill storage on a device."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from crosstally_kernels.contract import OUTSIDE, Fill, Grid, Lookup, Rows

from .._core.types import Array
from .._inputs.array_libraries import library_of
from .._inputs.device import DeviceArray
from .amounts import is_float
from .binning import Binner, grid_bins
from .device_columns import binned_columns
from .numpy_backend import NumpyFiller, part_of
from .protocol import Backend, Filler, HostStorage, Storage
from .watching import WATCHES

#: The rows of host arrays that are on the device at a time.
STREAMED_ROWS = 2**22


def value_of(bits: int, dtype: str) -> Any:
    """The NumPy scalar that has these low bits."""
    word = np.array([bits % 2**64], np.uint64)
    if dtype == "bfloat16":
        return (word << 16).view(np.float32)[0]
    return word.view(dtype)[0]


class DeviceBackend(Backend):
    """Arrays on the host are encoded there, and their codes pass through the current device."""

    #: To fill a `TorchStorage`, it needs that made with so many `more_notes`.
    more_notes = 0

    @abstractmethod
    def describe(self, data: Any, name: str) -> DeviceArray | None:
        """None for data that is on the host."""

    @abstractmethod
    def upload(self, values: Array) -> DeviceArray:
        """A copy of a vector on the current device."""

    @abstractmethod
    def storage(self, device: str, words: int, lasting: bool) -> Storage:
        """Unless it is `lasting`, it is read before it is given up."""

    @abstractmethod
    def device_filler(self, fill: Fill, storage: Storage, example: Rows) -> Filler:
        """The first column is an array. `Rows.size` may stop short of its end."""

    @abstractmethod
    def is_capturing(self, array: DeviceArray) -> bool:
        """Whether a fill from the array would be recorded in a CUDA graph."""

    def takes(self, binnings: int, projections: int, dims: int) -> bool:
        """Whether it can do a fill of this size."""
        return True

    def filler(self, fill: Fill, storage: Storage, example: Rows) -> Filler:
        if not isinstance(storage, HostStorage):
            return self.device_filler(fill, storage, example)
        # Rows that are grouped already are few, and a device has no kernel for them.
        if example.repeats is not None or not self.takes(len(fill.binnings), len(fill.projections), 1):
            return NumpyFiller(fill, storage.words, example)
        return partial(self._stream, fill, storage.words)

    def is_all_or_none(self, fill: Fill) -> bool:
        return False

    def _stream(self, fill: Fill, words: Array, rows: Rows, all_or_none: bool = False) -> int:
        for start in range(0, rows.size, STREAMED_ROWS):
            part = part_of(rows, start, start + STREAMED_ROWS)
            before = time.perf_counter()
            columns = [None if column is None else self.upload(column) for column in part.columns]
            for watch in WATCHES:
                watch.upload_seconds.append(time.perf_counter() - before)
            assert columns[0] is not None
            storage = self.storage(columns[0].device, len(words), False)
            self.device_filler(fill, storage, Rows(columns, part.size))(Rows(columns, part.size))
            found, outside = storage.read()
            if outside is not None:
                # The rows after it were added too, so do this part again and stop short of it.
                return start + self._stream(fill, words, part._replace(size=outside.first_row))
            has_floats = fill.weights is not None and rows.columns[fill.weights].dtype.kind == "f"
            _add_words(fill, words, found, has_floats)
        return rows.size

    def values_outside(self, fill: Fill, rows: Rows, most: Sequence[int]) -> list[Array | None]:
        """For each binning: the whole numbers or the pages that are outside its axis, in rows that are not apart.

        They may be None if they are more than the `most` for that binning. This waits.
        """
        library = library_of(rows.columns[0].view())
        binner = Binner(fill.binnings, library)
        values, found = binned_columns(rows.columns, binner, library)
        is_wanted = binner.worst_of_each_row(found) == OUTSIDE

        outside: list[Array | None] = []
        for binning, column, array, binned in zip(fill.binnings, rows.columns, values, found, strict=True):
            if not isinstance(binning, Lookup | Grid) or not isinstance(column, DeviceArray):
                outside.append(np.zeros(0, np.int64))
            elif isinstance(binning, Grid):
                pages = grid_bins(array, binning.bits, library) >> binning.bits
                outside.append(library.unique(pages[is_wanted & (binned.bins == OUTSIDE)]))
            else:
                integers, is_whole = library.whole_numbers(array)
                chosen = integers[is_wanted & (binned.bins == OUTSIDE) & is_whole]
                outside.append(library.unique(chosen).astype(column.value_type))
        return outside


def _add_words(fill: Fill, words: Array, more: Array, has_float_weights: bool) -> None:
    for projection in fill.projections:
        for channel, first in projection.channels.items():
            dtype = np.float64 if is_float(channel, has_float_weights) else np.int64
            own = slice(first, first + projection.cells)
            with np.errstate(over="ignore"):
                words[own].view(dtype)[:] += more[own].view(dtype)

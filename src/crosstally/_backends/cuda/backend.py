"""The CuPy backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crosstally_kernels.contract import Fill, Grid, Positions, Projection, Rows
from crosstally_kernels.cuda.arguments import MOST_WORDS, Notes, packed, words_of

from ..._core.types import Array
from ..._inputs.array_libraries import torch_library
from ..._inputs.device import DTYPES, DeviceArray, is_on_device
from ..device_backend import DeviceBackend, value_of
from ..device_columns import first_position
from ..protocol import BackendStatus, Outside, Storage
from ..torch.storage import TorchStorage
from . import launch
from .arrays import describe_array
from .device import Device, current_device, device_named, probe

#: The sizes that the hash sets of discovery try in turn.
_SET_SIZES = (2**12, 2**17, 2**22)
_NOTE_WORDS = len(Notes._fields)


class CudaStorage:
    """One allocation holds the notes and then the words, so that one copy fetches both."""

    def __init__(self, device: Device, words: int, lasting: bool) -> None:
        self.device = device
        self._lasting = lasting
        self._words = _NOTE_WORDS + words
        self._memory = device.allocate(8 * self._words, lasting)
        self.notes_address: int = self._memory.ptr
        self.words_address = self.notes_address + 8 * _NOTE_WORDS
        #: That of the last fill.
        self.stream = device.stream
        #: A queued or captured launch goes on reading its tables.
        self._tables: dict[bytes, Any] = {}

    def upload(self, table: Array) -> int:
        content = table.tobytes()
        if content not in self._tables:
            self._tables[content] = self.device.upload(table, self._lasting)
        return int(self._tables[content].ptr)

    def read(self, and_clear: bool = False) -> tuple[Array, Outside | None]:
        words = np.empty(self._words, np.int64)
        if and_clear:
            self.device.download(self._memory, words, self.stream, and_clear=True)
        else:
            self.device.wait()
            self.device.download(self._memory, words)
        self.device.release()

        notes = Notes(*words[:_NOTE_WORDS].tolist())
        if not notes.rows:
            return words[_NOTE_WORDS:], None
        number, dtype = divmod(notes.tag, launch.TAG_STEP)
        value = value_of(notes.value, DTYPES[dtype])
        return words[_NOTE_WORDS:], Outside(notes.rows, ~notes.first_row_inverted, notes.row, number - 1, value)

    def clear(self) -> None:
        self.device.wait()
        self.device.release()
        self.device.clear(self._memory, 8 * self._words)


class KernelView:
    """A `TorchStorage` as the kernels see it. torch owns all the memory, and reads the counts without waiting."""

    def __init__(self, storage: TorchStorage, device: Device) -> None:
        self._words = storage.words
        self.device = device
        self.words_address: int = self._words.data_ptr()
        # The first note counts the rows that were outside an axis, as the storage's last word does.
        self.notes_address = self.words_address + 8 * (len(self._words) - 1)
        self.stream = self.device.stream
        #: A queued or captured launch goes on reading its tables.
        self._tables = storage.tables

    def upload(self, table: Array) -> int:
        content = table.tobytes()
        if content not in self._tables:
            self._tables[content] = torch_library().beside(self._words, np.frombuffer(content, np.uint8).copy())
        return int(self._tables[content].data_ptr())


class CudaFiller:
    """Its launch is worked out once. Each call only writes the addresses of other arrays into it."""

    def __init__(self, fill: Fill, storage: CudaStorage | KernelView, example: Rows) -> None:
        self._storage = storage
        launcher = launch.Launcher(storage.device, fill, example, storage.upload)
        self._launch, arguments = launcher.filling(storage.notes_address, storage.words_address)
        self._words = packed(arguments)
        first_words = list(map(arguments.first_word_of, range(len(fill.binnings))))
        columns = list(enumerate(zip(first_words, example.columns, strict=True)))
        self._arrays = [(number, word) for number, (word, column) in columns if isinstance(column, DeviceArray)]
        self._positions = [(number, word + 1) for number, (word, column) in columns if isinstance(column, Positions)]

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        words = self._words.copy()
        arrays = []
        for number, word in self._arrays:
            arrays.append(rows.columns[number])
            words[word] = arrays[-1].pointer
        for number, word in self._positions:
            words[word] = first_position(rows.columns[number])
        self._storage.stream = arrays[0].stream
        launch.run(self._storage.device, self._launch, arrays, words)
        return rows.size


class CupyBackend(DeviceBackend):
    name = "cupy"
    more_notes = _NOTE_WORDS - 1

    @classmethod
    def status(cls) -> BackendStatus:
        return BackendStatus(*probe())

    def describe(self, data: Any, name: str) -> DeviceArray | None:
        if not is_on_device(data):
            return None
        return describe_array(data, name)

    def upload(self, values: Array) -> DeviceArray:
        device = current_device()
        memory = device.upload(values, False)
        layout = (values.dtype.name, values.itemsize, values.shape, (1,))
        return DeviceArray("", memory.ptr, *layout, f"cuda:{device.index}", device.stream, memory, is_borrowed=True)

    def storage(self, device: str, words: int, lasting: bool) -> Storage:
        return CudaStorage(device_named(device), words, lasting)

    def device_filler(self, fill: Fill, storage: Storage, example: Rows) -> CudaFiller:
        if isinstance(storage, TorchStorage):
            return CudaFiller(fill, KernelView(storage, device_named(example.columns[0].device)), example)
        assert isinstance(storage, CudaStorage)
        return CudaFiller(fill, storage, example)

    def takes(self, binnings: int, projections: int, dims: int) -> bool:
        return words_of(dims, binnings, projections) <= MOST_WORDS

    def is_capturing(self, array: DeviceArray) -> bool:
        return device_named(array.device).is_capturing(array.stream)

    def values_outside(self, fill: Fill, rows: Rows, most: Sequence[int]) -> list[Array | None]:
        # C++ has no empty array, so there is one projection, which nothing reads.
        zeros = (0,) * len(fill.binnings)
        fill = fill._replace(projections=(Projection(0, zeros, zeros, {}),))
        if not self.takes(len(fill.binnings), len(fill.projections), len(rows.columns[0].shape)):
            return super().values_outside(fill, rows, most)
        device = device_named(rows.columns[0].device)
        tables = CudaStorage(device, 0, False)
        launcher = launch.Launcher(device, fill, rows, tables.upload)
        arrays = [column for column in rows.columns if isinstance(column, DeviceArray)]
        for size in _SET_SIZES:
            sets = np.empty((len(fill.binnings), size + 2), np.uint64)
            memory = device.allocate(sets.nbytes, False)
            discovery, arguments = launcher.discovering(memory.ptr, size)
            launch.run(device, discovery, arrays, packed(arguments))
            device.wait()
            device.download(memory, sets)
            if not any(is_crowded and 2 * wanted > size for is_crowded, wanted in zip(sets[:, -1], most, strict=True)):
                break

        found: list[Array | None] = []
        for binning, column, slots in zip(fill.binnings, rows.columns, sets, strict=True):
            has_zero, is_crowded = slots[-2:]
            words = np.append(slots[:-2][slots[:-2] != 0], np.zeros(int(has_zero), np.uint64))
            has_own_type = isinstance(column, DeviceArray) and not isinstance(binning, Grid)
            if has_own_type:
                dtype = column.value_type
            else:
                dtype = np.dtype(np.int64)
            found.append(None if is_crowded else words.astype(f"u{dtype.itemsize}").view(dtype))
        return found

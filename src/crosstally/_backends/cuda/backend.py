"""The CuPy backend."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Arguments, Lookup

from ..._core.types import Array
from ..._inputs.device import DTYPES, DeviceArray, DeviceBatch, is_on_device
from ..device_protocol import DeviceBackend, DeviceLookup, DevicePlan, DeviceSheet, Fault, Readout, Repeat, value_of
from ..protocol import BackendStatus
from . import launch
from .arrays import describe_array
from .device import Device, current_device, device_named, probe

#: The sizes that the hash sets of discovery try in turn.
_SET_SIZES = (2**12, 2**17, 2**22)


class CudaSheet(DeviceSheet):
    """One allocation holds the status and then the counters, so that one copy fetches both."""

    def __init__(self, device: Device, size: int, floats: bool, lasting: bool) -> None:
        self._device, self._lasting, self._size = device, lasting, size
        self._dtype = np.float64 if floats else np.int64
        self._memory = device.allocate(STATUS.itemsize + 8 * size, lasting)
        self._settings: weakref.WeakKeyDictionary[DevicePlan, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._tables: list[Any] = []
        self._stream = device.stream

    def add(self, batch: DeviceBatch, plan: DevicePlan, first_rows: int | None = None) -> Repeat | None:
        arguments = launch.describe(batch)
        if (rows := arguments.rows if first_rows is None else first_rows) == 0:
            return None
        if plan not in self._settings:
            self._settings[plan] = self._settings_for(plan)
        device = self._device
        arguments = arguments._replace(rows=rows, **self._settings[plan])
        ready = (
            launch.binning(device, batch, arguments)
            if plan.binned
            else launch.counting(device, batch, arguments, plan.margins)
        )
        packed, slots = ready.arguments.pack().view(np.int64), launch.pointer_slots(batch)

        def repeat(arrays: Sequence[DeviceArray]) -> None:
            words = packed.copy()
            for slot, array in zip(slots, arrays, strict=True):
                words[slot] = array.pointer
            self._stream = arrays[0].stream
            launch.run(device, ready, arrays, words.view(launch.PACKED))

        repeat(batch.arrays)
        return repeat

    def _settings_for(self, plan: DevicePlan) -> dict[str, Any]:
        return {
            "truth_classes": self._lookup(plan.truth),
            "pred_classes": self._lookup(plan.pred),
            "slice_positions": self._lookup(plan.slices or DeviceLookup()),
            "sliced": int(plan.slices is not None),
            "top_label": int(plan.top_label),
            "classes": plan.classes,
            "matrices": plan.matrices,
            "dropped": plan.first_dropped,
            "unanswered": int(plan.unanswered),
            "halt": int(not plan.drop),
            "positive": plan.positive,
            "near_misses": plan.near_misses,
            "status": self._memory.ptr,
            "sheet": self._memory.ptr + STATUS.itemsize,
        }

    def _lookup(self, lookup: DeviceLookup) -> Lookup:
        first, span, shift, table, ignoring, ignore, keys = lookup
        if keys is not None and table is not None:
            words = keys.view(f"u{keys.itemsize}").astype(np.uint64)
            keys, table, span = np.sort(words), table[:-1][words.argsort()], len(words) - 1
        return Lookup(first, span, shift, self._upload(table), self._upload(keys), ignoring, ignore)

    def _upload(self, values: Array | None) -> int:
        if values is None:
            return 0
        self._tables.append(self._device.upload(values, self._lasting))
        return int(self._tables[-1].ptr)

    def read(self, and_clear: bool = False) -> Readout:
        device, copy = self._device, np.empty(STATUS.itemsize + 8 * self._size, np.uint8)
        if and_clear:
            device.download(self._memory, copy, self._stream, and_clear=True)
        else:
            device.wait()
            device.download(self._memory, copy)
        device.release()
        status, fault = copy[: STATUS.itemsize].view(STATUS)[0], None
        if status["faults"]:
            value = value_of(int(status["fault_value"]), DTYPES[status["fault_dtype"]])
            where = (~status["first_fault_inverted"], status["fault_row"], status["fault_column"])
            fault = Fault(int(status["faults"]), int(where[0]), int(where[1]), int(where[2]), value)
        return Readout(copy[STATUS.itemsize :].view(self._dtype), fault, float(status["weight"]))

    def reset(self) -> None:
        self._device.wait()
        self._device.release()
        self._device.clear(self._memory, STATUS.itemsize + 8 * self._size)


class CupyBackend(DeviceBackend):
    name = "cupy"

    @classmethod
    def status(cls) -> BackendStatus:
        return BackendStatus(*probe())

    def describe(self, data: Any, name: str) -> DeviceArray | None:
        return describe_array(data, name) if is_on_device(data) else None

    def upload(self, values: Array) -> DeviceArray:
        device = current_device()
        memory, layout = device.upload(values, False), (values.dtype.name, values.itemsize, values.shape, (1,))
        return DeviceArray("", memory.ptr, *layout, f"cuda:{device.index}", device.stream, memory)

    def sheet(self, device: str, size: int, floats: bool, lasting: bool) -> DeviceSheet:
        return CudaSheet(device_named(device), size, floats, lasting)

    def is_capturing(self, batch: DeviceBatch) -> bool:
        return device_named(batch.truth.device).is_capturing(batch.truth.stream)

    def discover(self, batch: DeviceBatch, plan: DevicePlan, most: int) -> list[int] | None:
        device = device_named(batch.truth.device)
        truth, pred = (Lookup(ignoring=side.ignoring, ignore=side.ignore) for side in (plan.truth, plan.pred))
        arguments: Arguments = launch.describe(batch)._replace(
            truth_classes=truth, pred_classes=pred, unanswered=int(not plan.drop)
        )
        for size in _SET_SIZES:
            sets, status = np.zeros((2, size + 1), np.uint64), np.zeros(1, STATUS)
            device_sets, device_status = device.allocate(sets.nbytes, False), device.allocate(status.nbytes, False)
            arguments = arguments._replace(classes=size, sheet=device_sets.ptr, status=device_status.ptr)
            launch.run(device, launch.discover_labels(device, batch, arguments), batch.arrays)
            device.wait()
            if not device.download(device_status, status)["faults"]:
                break
        else:
            return None
        found = []
        for slots, array in zip(device.download(device_sets, sets), (batch.truth, batch.pred), strict=True):
            words = np.append(slots[:-1][slots[:-1] != 0], np.zeros(int(slots[-1]), np.uint64))
            found += words.astype(f"u{array.label_dtype.itemsize}").view(array.label_dtype).tolist()
        return found

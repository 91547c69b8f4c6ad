"""Running counts on a CUDA device. A kernel there cannot halt, so it records bad rows for `counts` to raise."""

from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Lookup

from .._backends.cuda import launch
from .._backends.cuda.device import Device, device_at
from .._core.axis import Axis
from .._core.counts import MAX_TOTAL, Counts, check_total, matrix_size, near_miss_size
from .._core.errors import InputError, Place, show
from .._core.labels import as_label, sorted_union
from .._core.types import Array, Label
from .._inputs.device import DeviceArray, DeviceBatch
from .._inputs.lookups import ignore_pattern, integer_lookup, integers_within, value_range
from .dense import DenseCounter
from .review import label_error, weight_error
from .spec import MAX_DISCOVERED, CountSpec

#: The sizes that the hash sets of discovery try in turn.
_SET_SIZES = (2**12, 2**17, 2**22)
#: A float64 sum of integer weights is at most this far off.
_ROUNDING = 1e-4


def _label_dtype(array: DeviceArray) -> np.dtype[Any]:
    """The type in which a kernel compares this array's labels."""
    return np.dtype(np.int64 if launch.is_float(array) else array.dtype)


def _ignoring(ignore: Label | None, dtype: np.dtype[Any]) -> Lookup:
    ignoring, pattern = ignore_pattern(ignore, dtype)
    return Lookup(ignoring=ignoring, ignore=pattern)


class DeviceCounter:
    """Counters for fixed classes. Once it has seen a kind of batch, `add` is one launch and nothing else."""

    def __init__(self, spec: CountSpec, classes: Axis, device: int) -> None:
        if not isinstance(classes.labels, range) and (odd := [v for v in classes.labels if not isinstance(v, int)]):
            raise InputError(
                f"Labels on a GPU are integers, but the classes include {show(odd[0])} ({type(odd[0]).__name__}). "
                "Declare integer classes."
            )
        self.spec, self.classes, self.device = spec, classes, device_at(device)
        self.margins = spec.counts_margins(classes.size)
        self._counted = matrix_size(classes.size, self.margins)
        self._near_misses = near_miss_size(spec.top_k)
        self._status = self.device.allocate(STATUS.itemsize)
        #: Integer and float counts are kept apart, so that a captured launch stays valid whatever follows it.
        self._sheets: dict[bool, Any] = {}
        self._lookups: dict[tuple[str, bool], Lookup] = {}
        self._tables: list[Any] = []
        self._flat, self._predictions, self._weighted = False, "y_pred", False

    def add(self, batch: DeviceBatch, first_rows: int | None = None) -> None:
        arguments = launch.describe(batch)
        if first_rows is not None:
            arguments = arguments._replace(rows=first_rows)
        if arguments.rows == 0:
            return
        floats = launch.is_float(batch.weights)
        self._weighted |= batch.weights is not None
        if floats not in self._sheets:
            self._sheets[floats] = self.device.allocate(8 * (self._counted + self._near_misses))
        self._flat, self._predictions = self._flat or len(batch.truth.shape) > 1, batch.pred.name
        arguments = arguments._replace(
            truth_classes=self._lookup(batch.truth, True),
            pred_classes=Lookup() if batch.has_scores else self._lookup(batch.pred, False),
            positive=self.classes.index[batch.threshold.positive] if batch.threshold else 0,
            near_misses=self._near_misses,
            classes=self.classes.size,
            stray=self._counted,
            unanswered=int(self.spec.invalid == "wrong"),
            halt=int(self.spec.invalid != "drop"),
            sheet=self._sheets[floats].ptr,
            status=self._status.ptr,
        )
        launch.count(self.device, batch, arguments, self.margins)

    def _lookup(self, array: DeviceArray, is_truth: bool) -> Lookup:
        if (lookup := self._lookups.get((array.dtype, is_truth))) is not None:
            return lookup
        dtype = _label_dtype(array)
        lookup = _ignoring(self.spec.ignore if is_truth else None, dtype)
        if (dense := integer_lookup(self.classes, dtype)) is not None:
            table = 0 if dense.table is None else self._upload(dense.table)
            lookup = lookup._replace(first=dense.first, span=dense.span, shift=dense.shift, table=table)
        else:
            indices = integers_within(self.classes, value_range(dtype))
            keys = np.array(list(indices), dtype).view(f"u{dtype.itemsize}").astype(np.uint64)
            order = keys.argsort()
            table = self._upload(np.array(list(indices.values()), np.uint32)[order])
            lookup = lookup._replace(span=len(keys) - 1, table=table, keys=self._upload(keys[order]))
        self._lookups[array.dtype, is_truth] = lookup
        return lookup

    def _upload(self, values: Array) -> int:
        self._tables.append(self.device.upload(values))
        return int(self._tables[-1].ptr)

    def reset(self) -> None:
        """Clear the counters where they lie, so that captured launches go on working."""
        self.device.wait()
        for memory in (self._status, *self._sheets.values()):
            self.device.clear(memory)

    def status(self) -> Any:
        """Wait for the device, and return what the kernels have recorded."""
        self.device.wait()
        self.device.keep_alive((), self.device.stream)
        return self.device.download(self._status, np.zeros(1, STATUS))[0]

    def counts(self) -> list[Counts]:
        """The integer counts so far, and then any float counts."""
        status = self.status()
        if status["faults"]:
            raise self.error(status, int(status["faults"]))
        if status["weight"] > MAX_TOTAL * (1 + _ROUNDING):
            check_total(MAX_TOTAL + 1)
        found = [self.spec.zeros(self.classes)]
        found[0].dropped_by_slice[0], found[0].weighted = status["dropped"], self._weighted
        for floats, memory in self._sheets.items():
            counts = self.spec.zeros(self.classes, np.float64) if floats else found[0]
            numbers = self.device.download(memory, np.empty(self._counted + self._near_misses, counts.sheet.dtype))
            counts.sheet[: self._counted], counts.near_misses[:] = np.split(numbers, [self._counted])
            if floats and counts.checked_total():
                found.append(counts)
        return found

    def error(self, status: Any, faults: int) -> InputError:
        column, dtype = int(status["fault_column"]), launch.DTYPES[status["fault_dtype"]]
        bits = np.array([status["fault_value"]])
        value = (bits << 16).view(np.float32)[0] if dtype == "bfloat16" else bits.view(dtype)[0]
        name = ("y_true", self._predictions, "sample_weight")[column - 1]
        place = Place(name, (int(status["fault_row"]),), "flat" if self._flat else "array")
        if column == 3:
            error = weight_error(place, value.item())
        else:
            error = label_error(place, as_label(value, name), column == 1, self.classes, self.spec)
        error.note = f"(Bad rows on cuda:{self.device.index}: {faults:,}.)"
        return error


def _discover(batch: DeviceBatch, spec: CountSpec, device: Device) -> Axis:
    dtypes = [_label_dtype(batch.truth), _label_dtype(batch.pred)]
    arguments = launch.describe(batch)._replace(
        truth_classes=_ignoring(spec.ignore, dtypes[0]),
        pred_classes=_ignoring(spec.ignore, dtypes[1]),
        unanswered=int(spec.invalid != "drop"),
    )
    for size in _SET_SIZES:
        sets, status = np.zeros((2, size + 1), np.uint64), np.zeros(1, STATUS)
        device_sets, device_status = device.allocate(sets.nbytes), device.allocate(status.nbytes)
        arguments = arguments._replace(classes=size, sheet=device_sets.ptr, status=device_status.ptr)
        launch.run(device, launch.discover_labels(device, batch, arguments), batch.arrays)
        device.wait()
        if not device.download(device_status, status)["faults"]:
            break
    else:
        spec.check_classes(Axis(range(MAX_DISCOVERED + 1)))
    found = []
    for slots, dtype in zip(device.download(device_sets, sets), dtypes, strict=True):
        words = np.append(slots[:-1][slots[:-1] != 0], np.zeros(int(slots[-1]), np.uint64))
        found.append(words.astype(f"u{dtype.itemsize}").view(dtype).tolist())
    classes = Axis(sorted_union(*found))
    spec.check_classes(classes)
    return classes


def count_on_device(batch: DeviceBatch, spec: CountSpec) -> DenseCounter:
    """Count a batch from nothing, and wait for the result."""
    classes = spec.declared or _discover(batch, spec, device_at(batch.truth.device))
    on_device, counter = DeviceCounter(spec, classes, batch.truth.device), DenseCounter(spec)
    on_device.add(batch)
    if (status := on_device.status())["faults"]:
        # The kernel records any one bad value. Counted again up to the first bad row, that one is the only one.
        on_device.reset()
        on_device.add(batch, int(~status["first_fault_inverted"]) + 1)
        raise on_device.error(on_device.status(), int(status["faults"]))
    for counts in on_device.counts():
        counter.add_counts(counts)
    return counter

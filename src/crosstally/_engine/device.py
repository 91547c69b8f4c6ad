"""Running counts on a CUDA device. A kernel there cannot halt, so it records bad rows for `collect` to raise."""

from typing import Any

import numpy as np

from crosstally_kernels.cuda.arguments import STATUS, Lookup

from .._backends.cuda import launch
from .._backends.cuda.device import Device, device_at
from .._core.counts import checked_total
from .._core.labels import as_label, show, sorted_union
from .._core.sheet import MAX_TOTAL, Sheet, check_total
from .._core.types import Array, Label
from .._inputs.device import DeviceArray, DeviceBatch
from .._inputs.lookups import Classes, ignore_pattern, value_range
from .dense import Tally
from .review import label_error, weight_error
from .spec import MAX_DISCOVERED, Options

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


class DeviceTally:
    """Counters for fixed classes. Once it has seen a kind of batch, `add` is one launch and nothing else."""

    def __init__(self, options: Options, classes: Classes, device: int) -> None:
        if not isinstance(classes.labels, range) and (odd := [v for v in classes.labels if not isinstance(v, int)]):
            raise ValueError(
                f"Labels on a GPU are integers, but the classes include {show(odd[0])} ({type(odd[0]).__name__}). "
                "Declare integer classes."
            )
        self.options, self.classes, self.device = options, classes, device_at(device)
        self.margins = options.counts_margins(classes.size)
        self._stray = Sheet.counters(classes.size, self.margins)
        self._status = self.device.allocate(STATUS.itemsize)
        #: Integer and float counts are kept apart, so that a captured launch stays valid whatever follows it.
        self._sheets: dict[bool, Any] = {}
        self._lookups: dict[tuple[str, bool], Lookup] = {}
        self._tables: list[Any] = []
        self._flat, self._predictions, self._weighted = False, "y_pred", False

    def add(self, batch: DeviceBatch) -> None:
        arguments = launch.describe(batch)
        if arguments.rows == 0:
            return
        floats = launch.is_float(batch.weights)
        self._weighted |= batch.weights is not None
        if floats not in self._sheets:
            self._sheets[floats] = self.device.allocate(8 * (self._stray + self.options.near_misses))
        self._flat, self._predictions = self._flat or len(batch.truth.shape) > 1, batch.pred.name
        arguments = arguments._replace(
            truth_classes=self._lookup(batch.truth, True),
            pred_classes=Lookup() if batch.has_scores else self._lookup(batch.pred, False),
            positive=self.classes.index[batch.threshold.positive] if batch.threshold else 0,
            near_misses=self.options.near_misses,
            classes=self.classes.size,
            stray=self._stray,
            unanswered=int(self.options.invalid == "wrong"),
            halt=int(self.options.invalid != "drop"),
            sheet=self._sheets[floats].ptr,
            status=self._status.ptr,
        )
        launch.count(self.device, batch, arguments, self.margins)

    def _lookup(self, array: DeviceArray, is_truth: bool) -> Lookup:
        if (lookup := self._lookups.get((array.dtype, is_truth))) is not None:
            return lookup
        dtype = _label_dtype(array)
        lookup = _ignoring(self.options.ignore if is_truth else None, dtype)
        if (dense := self.classes.integer_lookup(dtype)) is not None:
            table = 0 if dense.table is None else self._upload(dense.table)
            lookup = lookup._replace(first=dense.first, span=dense.span, shift=dense.shift, table=table)
        else:
            indices = self.classes.integers_within(value_range(dtype))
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

    def collect(self, tally: Tally) -> None:
        """Wait for the device, and add its counts to `tally`."""
        self.device.wait()
        self.device.keep_alive((), self.device.stream)
        status = self.device.download(self._status, np.zeros(1, STATUS))[0]
        if status["faults"]:
            raise self._error(status)
        if status["weight"] > MAX_TOTAL * (1 + _ROUNDING):
            check_total(MAX_TOTAL + 1)
        for floats, memory in self._sheets.items():
            sheet = Sheet(self.classes.size, self.margins, np.float64 if floats else np.int64, self.options.near_misses)
            counts = self.device.download(memory, np.empty(self._stray + len(sheet.near_misses), sheet.flat.dtype))
            sheet.flat[: self._stray], sheet.near_misses[:] = np.split(counts, [self._stray])
            if total := checked_total(sheet):
                tally.absorb(self.classes.labels, sheet, 0, 0 if floats else int(total))
        tally.dropped += int(status["dropped"])
        tally.weighted |= self._weighted

    def _error(self, status: Any) -> ValueError:
        column, dtype = int(status["fault_column"]), launch.DTYPES[status["fault_dtype"]]
        bits = np.array([status["fault_value"]])
        value = (bits << 16).view(np.float32)[0] if dtype == "bfloat16" else bits.view(dtype)[0]
        name = ("y_true", self._predictions, "sample_weight")[column - 1]
        place = f"{name}[{'flat index ' * self._flat}{status['fault_row']}]"
        if column == 3:
            error = weight_error(place, value.item())
        else:
            error = label_error(place, as_label(value, name), column == 1, self.classes, self.options)
        return ValueError(f"{error} (Bad rows on cuda:{self.device.index}: {status['faults']:,}.)")


def _discover(batch: DeviceBatch, options: Options, device: Device) -> Classes:
    dtypes = [_label_dtype(batch.truth), _label_dtype(batch.pred)]
    arguments = launch.describe(batch)._replace(
        truth_classes=_ignoring(options.ignore, dtypes[0]),
        pred_classes=_ignoring(options.ignore, dtypes[1]),
        unanswered=int(options.invalid != "drop"),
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
        options.check_classes(Classes(range(MAX_DISCOVERED + 1)))
    found = []
    for slots, dtype in zip(device.download(device_sets, sets), dtypes, strict=True):
        words = np.append(slots[:-1][slots[:-1] != 0], np.zeros(int(slots[-1]), np.uint64))
        found.append(words.astype(f"u{dtype.itemsize}").view(dtype).tolist())
    classes = Classes(sorted_union(*found))
    options.check_classes(classes)
    return classes


def tally_on_device(batch: DeviceBatch, options: Options) -> Tally:
    """Count a batch from nothing, and wait for the result."""
    classes = options.declared or _discover(batch, options, device_at(batch.truth.device))
    counters, tally = DeviceTally(options, classes, batch.truth.device), Tally(options, classes)
    counters.add(batch)
    counters.collect(tally)
    return tally

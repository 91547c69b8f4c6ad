"""`Accumulator`."""

import copy
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from crosstally_kernels.cuda.arguments import GROUP_BYTES

from .._backends import UPDATE_COST, Backend, choose
from .._backends.device_protocol import DeviceBackend, Repeat
from .._core import storage
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.types import Invalid, Keep, Label
from .._engine.dense import DenseCounter
from .._engine.device import DeviceCounter
from .._engine.dispatch import AnyBatch, OnDevice, as_batch, count_batch, count_on_host, thread_count
from .._engine.prepare import prepare
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments
from .._inputs.batch import Batch
from .._inputs.block import Block
from .._inputs.codes import Codes
from .._inputs.device import DeviceArray, is_on_device
from .._inputs.lazy import is_lazy
from .._inputs.plain import plain_labels, plain_scores
from .._inputs.shards import ShardedBatch, is_sharded
from .._results.matrix import ConfusionMatrix

#: Sequences of many lengths give many layouts, of which only the latest are remembered.
_MOST_LAYOUTS = 256
_ARGUMENTS = ("y_true", "y_pred", "scores", "where", "sample_weight")


class Accumulator:
    """Count batch after batch. The result equals one `count` of all the rows.

    Threads may share an accumulator, and then take turns. To count side by side, give each its own and `merge` them.

    Parameters
    ----------
    num_classes, labels, ignore_index, invalid, keep, backend, threads, top_k
        As for `count`. Without declared classes, the first batch of scores declares them for good.
    class_axis, threshold, positive
        Defaults for `update`.
    defer_errors : bool
        Make `update` only record a bad label or weight, as it does on a GPU. `compute` then raises, until `reset`.
        Use it in a distributed run, where an error on one rank would leave the others waiting.

    Examples
    --------
    >>> import crosstally as ct
    >>> acc = ct.Accumulator(num_classes=3, ignore_index=255)
    >>> acc.update([0, 1, 255], [0, 2, 1])
    >>> acc.update([2, 2], scores=[[0.1, 0.2, 0.7], [-1.0, 0.0, 3.0]])
    >>> acc.compute().accuracy()
    0.75
    """

    def __init__(
        self,
        *,
        num_classes: int | None = None,
        labels: Iterable[Any] | None = None,
        ignore_index: Label | None = None,
        invalid: Invalid = "raise",
        keep: Keep = "auto",
        backend: str = "auto",
        threads: int | None = None,
        top_k: int | Iterable[int] | None = None,
        class_axis: int = -1,
        threshold: float | None = None,
        positive: Any = None,
        defer_errors: bool = False,
    ) -> None:
        spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, top_k)
        self._class_axis, self._threshold, self._positive = class_axis, threshold, positive
        self._defer_errors = defer_errors
        self._history = 0
        self._counter = DenseCounter(spec)
        self._on_devices: dict[tuple[str, str], DeviceCounter] = {}
        #: For each layout of GPU arrays that `update` has seen, the launch that counts it; and the backend of those.
        self._repeats: dict[object, Repeat] = {}
        self._device_backend: DeviceBackend | None = None
        self._error: InputError | None = None
        self._lock = threading.RLock()

    @property
    def _spec(self) -> CountSpec:
        return self._counter.spec

    def reset(self) -> None:
        """Forget the counts, any discovered classes and any recorded error."""
        with self._lock:
            self._counter, self._error = DenseCounter(self._spec), None
            for counter in self._on_devices.values():
                counter.reset()

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        scores: Any = None,
        class_axis: int | None = None,
        threshold: float | None = None,
        positive: Any = None,
        sample_weight: Any = None,
        where: Any = None,
    ) -> None:
        """Add a batch, given as to `count`. If this raises, the accumulator is as it was.

        Ctrl-C leaves all of the batch or none of it.

        On a GPU, with declared classes, this is one launch on the current stream and does not wait. A bad label is
        then only recorded, and `compute` raises.
        """
        if scores is not None:
            threshold = self._threshold if threshold is None else threshold
            positive = self._positive if positive is None else positive
        class_axis = self._class_axis if class_axis is None else class_axis
        with self._lock:
            counter = self._counter
            if self._device_backend is not None:
                columns = (y_true, y_pred, scores, where, sample_weight)
                arrays, layout = _layout(self._device_backend, columns, (class_axis, threshold, positive))
                if (repeat := self._repeats.get(layout)) is not None:
                    repeat(arrays)
                    return
            if sample_weight is where is threshold is positive is None and self._try_plain(
                y_true, y_pred, scores, class_axis
            ):
                return
            if threshold is not None and not counter.spec.declared and _is_empty(y_true) and _is_empty(scores):
                # No rows say nothing of the two classes.
                return
            given = Arguments(y_true, y_pred, scores, where, sample_weight, None, class_axis)
            batch, spec = prepare(given, counter.spec, threshold, positive, counter.classes.labels)
            if spec is not counter.spec:
                counter = _holding(counter.copy().counts(), spec)
            repeat = self._add(batch, counter)
            self._counter = counter
            if repeat is not None and isinstance(batch, OnDevice):
                if len(self._repeats) >= _MOST_LAYOUTS:
                    self._repeats.clear()
                columns, self._device_backend = (y_true, y_pred, scores, where, sample_weight), batch.backend
                self._repeats[_layout(batch.backend, columns, (class_axis, threshold, positive))[1] or object()] = (
                    repeat
                )

    def _try_plain(self, y_true: Any, y_pred: Any, scores: Any, class_axis: int) -> bool:
        """Count small plain arrays without making a `Batch` of them, which would dwarf a training step's count."""
        counter = self._counter
        if counter.spec.backend == "torch":
            return False
        if scores is None:
            if counter.spec.top_k or (labels := plain_labels(y_true, y_pred)) is None:
                return False
            if counter.try_add_again(*labels):
                return True
            return counter.try_add(Block(Codes(labels[0]), Codes(labels[1])), self._backend(len(labels[0])))
        if y_pred is not None or class_axis not in (1, -1) or (classes := counter.spec.declared) is None:
            return False
        block = plain_scores(y_true, scores, classes.size)
        return block is not None and counter.try_add(block, self._backend(block.size * classes.size))

    def _backend(self, cost: int) -> Backend:
        backend = choose(self._counter.spec.backend, cost, self._history)
        self._history += UPDATE_COST
        return backend

    def _add(self, batch: AnyBatch, counter: DenseCounter) -> Repeat | None:
        spec = counter.spec
        if isinstance(batch, OnDevice) and spec.declared:
            place = (batch.backend.name, batch.batch.truth.device)
            on_device = self._on_devices.get(place) or DeviceCounter(spec, batch.backend, place[1], spec.declared)
            repeat, self._on_devices[place] = on_device.add(batch.batch), on_device
            return repeat
        if isinstance(batch, ShardedBatch) and spec.declared and all(is_on_device(s.truth) for s in batch.shards):
            for shard in [as_batch(shard, spec) for shard in batch.shards]:
                self._add(shard, counter)
            return None
        try:
            if not isinstance(batch, Batch):
                counter.merge(count_batch(batch, spec))
                return None
            backend = self._backend(batch.cost)
            regions = list(batch.regions(backend.block_rows))
            # Counting in place saves making and merging a second counter, which would dwarf a small batch.
            small = len(regions) == 1 and thread_count(batch, spec, counter.size) == 1
            if regions and not (small and counter.try_add(batch.read(regions[0], backend), backend)):
                counter.merge(count_on_host(batch, spec, backend))
        except InputError as error:
            if not self._defer_errors:
                raise
            # Its traceback would keep the batch alive.
            self._error = self._error or copy.copy(error)
        return None

    def compute(self) -> ConfusionMatrix:
        """The counts so far. Later updates do not change the result."""
        return self._result()

    def _result(self, and_clear: bool = False) -> ConfusionMatrix:
        """With `and_clear`, this also resets; and it waits for a GPU once, where `compute` and `reset` do often."""
        with self._lock:
            counter, error = self._counter.copy(), self._error
            if and_clear:
                self._counter, self._error = DenseCounter(self._spec), None
            if error:
                raise copy.copy(error)
            for on_device in self._on_devices.values():
                for counts in on_device.counts(and_clear):
                    counter.add_counts(counts)
        return ConfusionMatrix._of(counter.counts())

    def merge(self, other: "Accumulator | ConfusionMatrix") -> Self:
        """Add the counts of another accumulator, or of a result, to this one, and return it.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.Accumulator().merge(ct.count([1, 2], [1, 1])).compute().total
        2
        """
        matrix = other.compute() if isinstance(other, Accumulator) else other
        if not isinstance(matrix, ConfusionMatrix):
            raise TypeError(f"merge takes an Accumulator or a ConfusionMatrix, not {type(other).__name__}.")
        with self._lock:
            self._counter.add_counts(matrix._counts)
        return self

    def state_dict(self) -> dict[str, Any]:
        """The counts as plain Python values, which ``torch.load(weights_only=True)`` accepts.

        Examples
        --------
        >>> import crosstally as ct
        >>> before, after = ct.Accumulator(), ct.Accumulator()
        >>> before.update([0, 1], [1, 1])
        >>> after.load_state_dict(before.state_dict())
        >>> after.compute().total
        2
        """
        return storage.to_document(self.compute()._counts)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts with those of a `state_dict`. The options must agree with it."""
        counter = _holding(storage.from_document(dict(state), "The state dict"), self._spec)
        with self._lock:
            self.reset()
            self._counter = counter

    def __getstate__(self) -> dict[str, Any]:
        # Public names only, so that a pickle outlives changes to the internals.
        spec = self._spec
        arguments = {name: getattr(spec, name) for name in ("invalid", "keep", "backend", "threads", "top_k")}
        arguments |= {
            name: getattr(self, f"_{name}") for name in ("class_axis", "threshold", "positive", "defer_errors")
        }
        if spec.declared is not None:
            labels = spec.declared.labels
            arguments |= {"num_classes": len(labels)} if isinstance(labels, range) else {"labels": labels}
        state: dict[str, Any] = {"options": arguments | {"ignore_index": spec.ignore}}
        try:
            return state | {"counts": self.compute()}
        except InputError as error:
            return state | {"error": error}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Accumulator.__init__(self, **state["options"])
        self._error = state.get("error")
        if "counts" in state:
            self.merge(state["counts"])


def _layout(
    backend: DeviceBackend, columns: tuple[Any, ...], options: tuple[Any, ...]
) -> tuple[list[DeviceArray], object]:
    """The arrays, and all that their launch depends on except their addresses. That is None unless all are on a GPU."""
    arrays: list[DeviceArray] = []
    layout = [option if type(option) in (int, float, str) or option is None else repr(option) for option in options]
    for data, name in zip(columns, _ARGUMENTS, strict=True):
        if data is None:
            layout.append(None)
        elif is_sharded(data) or (array := backend.describe(data, name)) is None:
            return [], None
        else:
            arrays.append(array)
            layout += (array[2:7], array.pointer % GROUP_BYTES)
    return arrays, tuple(layout)


def _holding(counts: Counts, spec: CountSpec) -> DenseCounter:
    counter = DenseCounter(spec)
    counter.add_counts(counts)
    return counter


def _is_empty(data: Any) -> bool:
    return not is_lazy(data) and 0 in np.shape(data)

"""`Accumulator`."""

import copy
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from .._backends import UPDATE_COST, Backend, choose
from .._backends.device_protocol import Repeat
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.labels import same_columns
from .._core.types import Invalid, Keep, Label
from .._engine.dense import DenseCounter
from .._engine.device import DeviceCounter
from .._engine.dispatch import AnyBatch, OnDevice, as_batch, count_batch, count_on_host, thread_count
from .._engine.overlap import check_overlap
from .._engine.prepare import is_empty, prepare
from .._engine.relaunch import Relauncher
from .._engine.running_slices import RunningSlices
from .._engine.spec import CountSpec
from .._inputs.arguments import Arguments
from .._inputs.batch import Batch
from .._inputs.block import Block
from .._inputs.codes import Codes
from .._inputs.device import is_on_device
from .._inputs.label_tables import TableCheck
from .._inputs.layouts import with_axis
from .._inputs.plain import plain_labels, plain_scores
from .._inputs.shards import ShardedBatch
from .._results.groups import Groups, kind_along
from .._results.matrix import ConfusionMatrix
from .counting import with_slices
from .load import from_document


class Accumulator:
    """Count batch after batch. The result equals one `count` of all the rows.

    Threads may share an accumulator, and then take turns. To count side by side, give each its own and `merge` them.

    Parameters
    ----------
    num_classes, labels, ignore_index, invalid, keep, backend, threads, top_k
        As for `count`. Without declared classes, the first batch of scores declares them for good.
    class_axis, threshold, positive
        Defaults for `update`.
    axis : int, optional
        As for `count_by`. Along axis 0, the samples are numbered on from batch to batch. `groups` gives the slices.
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
        axis: int | None = None,
        defer_errors: bool = False,
    ) -> None:
        spec = CountSpec.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, top_k)
        self._class_axis, self._threshold, self._positive = class_axis, threshold, positive
        self._defer_errors = defer_errors
        self._history = 0
        self._counter = DenseCounter(spec)
        self._on_devices: dict[tuple[str, str], DeviceCounter] = {}
        self._relauncher: Relauncher | None = None
        #: The rows that came with slices, and the names of the columns of those. The two counters above have the rest.
        self._axis, self._slices, self._names = axis, None if axis is None else self._new_slices(), tuple[str, ...]()
        self._error: InputError | None = None
        self._tables = TableCheck(may_wait=False)
        self._lock = threading.RLock()

    @property
    def _spec(self) -> CountSpec:
        return self._counter.spec

    def _new_slices(self) -> RunningSlices:
        if self._spec.top_k:
            raise InputError("top_k is not counted for slices. Leave it out, or use a second accumulator.")
        return RunningSlices(self._spec)

    def reset(self) -> None:
        """Forget the counts, any discovered classes and any recorded error."""
        with self._lock:
            self._counter, self._error, self._names = DenseCounter(self._spec), None, ()
            if self._tables.has_refused:
                self._tables, self._relauncher = TableCheck(may_wait=False), None
            for counter in self._on_devices.values():
                counter.reset()
            if self._slices is not None:
                self._slices.reset()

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
        by: Any = None,
    ) -> None:
        """Add a batch, given as to `count` or `count_by`. If this raises, the accumulator is as it was.

        Ctrl-C leaves all of the batch or none of it.

        On a GPU, with declared classes, this is one launch on the current stream and does not wait. A bad label is
        then only recorded, and `compute` raises. With `by` it does wait, to find the slices.
        """
        if scores is not None:
            threshold = self._threshold if threshold is None else threshold
            positive = self._positive if positive is None else positive
        class_axis = self._class_axis if class_axis is None else class_axis
        with self._lock:
            counter, is_sliced = self._counter, by is not None or self._axis is not None
            columns, options = (y_true, y_pred, scores, where, sample_weight), (class_axis, threshold, positive)
            if not is_sliced and self._relauncher is not None and self._relauncher.try_add(columns, options):
                return
            is_plain = not is_sliced and sample_weight is where is threshold is positive is None
            if is_plain and self._try_plain(y_true, y_pred, scores, class_axis):
                return
            if threshold is not None and not counter.spec.declared and is_empty(y_true) and is_empty(scores):
                # No rows say nothing of the two classes.
                return
            given = Arguments(y_true, y_pred, scores, where, sample_weight, None, class_axis, axis=self._axis)
            if is_sliced:
                self._add_slices(given, by, threshold, positive)
                return
            batch, spec = prepare(given, counter.spec, threshold, positive, counter.classes.labels, self._tables)
            if spec is not counter.spec:
                counter = _holding(counter.copy().counts(), spec)
            repeat = self._add(batch, counter)
            self._counter = counter
            if repeat is not None and isinstance(batch, OnDevice):
                self._relauncher = self._relauncher or Relauncher(batch.backend)
                self._relauncher.remember(columns, options, repeat)

    def _add_slices(self, given: Arguments, by: Any, threshold: Any, positive: Any) -> None:
        if by is not None and self._axis is not None:
            raise InputError("This accumulator slices along an axis, so update takes no by=.")
        counter, slices = self._counter, self._slices or self._new_slices()
        given, names = with_slices(given, by, False)
        names = same_columns(self._names, names)
        are_samples = self._axis is not None and with_axis(given)[0].axis == 0
        sliced = replace(counter.spec, third="slices")
        batch, spec = prepare(given, sliced, threshold, positive, counter.classes.labels, self._tables)
        if spec.declared is not counter.spec.declared:
            counter = _holding(counter.copy().counts(), replace(spec, third=None, positions=None))
        try:
            slices.add(batch, spec, are_samples)
        except InputError as error:
            self._record(error, isinstance(batch, OnDevice) and error.row is not None)
        self._counter, self._slices, self._names = counter, slices, names

    def _record(self, error: InputError, always: bool = False) -> None:
        if not (self._defer_errors or always):
            raise error
        # Its traceback would keep the batch alive.
        self._error = self._error or copy.copy(error)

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
            self._record(error)
        return None

    def compute(self) -> ConfusionMatrix:
        """The counts so far, of all slices together. Later updates do not change the result."""
        result = self._result() if self._slices is None else self._groups().total()
        check_overlap(result._counts)
        return result

    def groups(self) -> Groups:
        """The slices so far. Rows that came without any form the slice None.

        Examples
        --------
        >>> import crosstally as ct
        >>> acc = ct.Accumulator(num_classes=2, axis=0)
        >>> acc.update([[0, 1], [1, 1]], [[0, 1], [0, 0]])
        >>> acc.update([[1, 1]], [[1, 0]])
        >>> [cm.accuracy() for cm in acc.groups().values()]
        [1.0, 0.0, 0.5]
        """
        groups = self._groups()
        check_overlap(groups.total()._counts)
        return groups

    def _groups(self) -> Groups:
        with self._lock:
            slices = self._slices or self._new_slices()
            kind = kind_along(0 if slices.samples else self._axis)
            return Groups._of(slices.counts(self._spec, self._result()._counts), self._names, kind)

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
            self._tables.check()
        return ConfusionMatrix._of(counter.counts())

    def merge(self, other: "Accumulator | ConfusionMatrix | Groups") -> Self:
        """Add the counts of another accumulator, or of a result, to this one, and return it.

        With ``axis=0``, the other's samples are numbered after these.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.Accumulator().merge(ct.count([1, 2], [1, 1])).compute().total
        2
        """
        result = other._saved() if isinstance(other, Accumulator) else other
        if not isinstance(result, ConfusionMatrix | Groups):
            raise TypeError(f"merge takes an Accumulator or a ConfusionMatrix, or Groups, not {type(other).__name__}.")
        with self._lock:
            if isinstance(result, ConfusionMatrix):
                self._counter.add_counts(result._counts)
                return self
            slices, counts = self._slices or self._new_slices(), result._as_counts()
            names = same_columns(self._names, result._names)
            samples = len(result) - (None in result) if self._axis == 0 or result._kind == "samples" else 0
            if samples and tuple(result)[:samples] != tuple(range(samples)):
                raise InputError("With axis=0 the slices are numbered from 0, but these have other keys.")
            slices.add_counts(
                counts.laid_out(counts.classes, Axis(range(samples))) if samples else counts, self._spec, samples > 0
            )
            if samples and None in result:
                self._counter.add_counts(result[None]._counts)
            self._slices, self._names = slices, names
        return self

    def _saved(self, and_clear: bool = False) -> ConfusionMatrix | Groups:
        """All that it holds. For `and_clear`, see `_result`."""
        if self._slices is None:
            return self._result(and_clear)
        try:
            return self._groups()
        finally:
            if and_clear:
                self.reset()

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
        return self._saved().__getstate__()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts with those of a `state_dict`. The options must agree with it."""
        loaded = Accumulator(**self._options()).merge(from_document(dict(state), "The state dict", sweeps=False))
        with self._lock:
            self.reset()
            self._counter = _holding(loaded._counter.counts(), self._spec)
            self._slices, self._names = loaded._slices, loaded._names

    def _options(self) -> dict[str, Any]:
        """Public names only, so that a pickle outlives changes to the internals."""
        spec = self._spec
        arguments = {name: getattr(spec, name) for name in ("invalid", "keep", "backend", "threads", "top_k")}
        arguments |= {
            name: getattr(self, f"_{name}") for name in ("class_axis", "threshold", "positive", "axis", "defer_errors")
        }
        if spec.declared is not None:
            labels = spec.declared.labels
            arguments |= {"num_classes": len(labels)} if isinstance(labels, range) else {"labels": labels}
        return arguments | {"ignore_index": spec.ignore}

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = {"options": self._options()}
        try:
            return state | {"counts": self._saved()}
        except InputError as error:
            return state | {"error": error}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Accumulator.__init__(self, **state["options"])
        self._error = state.get("error")
        if "counts" in state:
            self.merge(state["counts"])


def _holding(counts: Counts, spec: CountSpec) -> DenseCounter:
    counter = DenseCounter(spec)
    counter.add_counts(counts)
    return counter

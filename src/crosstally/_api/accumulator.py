"""`Accumulator`."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from .._backends import UPDATE_COST, Backend, choose
from .._core import storage
from .._core.counts import Record
from .._core.types import Invalid, Keep, Label
from .._engine.arguments import prepare
from .._engine.dense import Tally
from .._engine.device import DeviceTally
from .._engine.dispatch import AnyBatch, Call, tally_anywhere
from .._engine.shortcut import Shortcut
from .._engine.spec import Options
from .._engine.threads import tally_batch, thread_count
from .._inputs.batch import Batch
from .._inputs.device import DeviceBatch
from .._inputs.lazy import is_lazy
from .._results.matrix import ConfusionMatrix


class Accumulator:
    """Count batch after batch. The result equals one `count` of all the rows.

    An accumulator is for one thread at a time. Give each thread its own, and `merge` them.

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
        options = Options.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, top_k)
        self._class_axis, self._threshold, self._positive = class_axis, threshold, positive
        self._defer_errors = defer_errors
        self._history = 0
        self._on_devices: dict[int, DeviceTally] = {}
        self._error: str | None = None
        self._hold(Tally(options))

    def _hold(self, tally: Tally) -> None:
        self._tally, self._options = tally, tally.options
        self._shortcut = Shortcut(tally) if tally.options.declared else None

    def reset(self) -> None:
        """Forget the counts, any discovered classes and any recorded error."""
        self._hold(Tally(self._options))
        self._error = None
        for counters in self._on_devices.values():
            counters.reset()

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

        On a GPU, with declared classes, this is one launch on the current stream and does not wait. A bad label is
        then only recorded, and `compute` raises.
        """
        if scores is not None:
            threshold = self._threshold if threshold is None else threshold
            positive = self._positive if positive is None else positive
        class_axis = self._class_axis if class_axis is None else class_axis
        if self._shortcut and sample_weight is where is threshold is positive is None:
            scored = y_pred is None and class_axis in (1, -1)
            predictions = scores if scored else y_pred
            if (scored or scores is None) and self._shortcut.try_add(y_true, predictions, scored, self._backend):
                return
        call = Call(y_true, y_pred, scores, where, sample_weight, None, class_axis, threshold, positive)
        if threshold is not None and not self._options.declared and _is_empty(y_true) and _is_empty(scores):
            # No rows say nothing of the two classes.
            return
        batch, options = prepare(call, self._options, self._tally.classes.labels)
        tally = self._tally if options is self._options else self._under(options, self._tally.copy().record())
        if isinstance(batch, DeviceBatch) and options.declared:
            index = batch.truth.device
            counters = self._on_devices.get(index) or DeviceTally(options, options.declared, index)
            counters.add(batch)
            self._on_devices[index] = counters
        else:
            try:
                self._add(batch, tally)
            except ValueError as error:
                if not self._defer_errors:
                    raise
                self._error = self._error or str(error)
        if tally is not self._tally:
            self._hold(tally)

    def _backend(self, work: int) -> Backend:
        backend = choose(self._options.backend, work, self._history)
        self._history += work + UPDATE_COST
        return backend

    def _add(self, batch: AnyBatch, tally: Tally) -> None:
        if not isinstance(batch, Batch):
            tally.merge(tally_anywhere(batch, tally.options))
            return
        backend, blocks = self._backend(batch.work), list(batch.blocks())
        # Counting in place saves clearing and adding a whole sheet, which dwarfs a small batch.
        in_place = len(blocks) == 1 and thread_count(batch, tally.options, tally.classes.size) == 1
        if blocks and not (in_place and tally.try_add(batch.read(blocks[0]), backend)):
            tally.merge(tally_batch(batch, tally.options, backend))

    @staticmethod
    def _under(options: Options, record: Record) -> Tally:
        """A new tally that holds `record`."""
        tally = Tally(options)
        tally.merge_record(record)
        return tally

    def compute(self) -> ConfusionMatrix:
        """The counts so far. Later updates do not change the result."""
        if self._error:
            raise ValueError(self._error)
        tally = self._tally.copy()
        for counters in self._on_devices.values():
            counters.collect(tally)
        return ConfusionMatrix._from_record(tally.record())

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
        self._tally.merge_record(matrix._record)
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
        return storage.to_document(self.compute()._record)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts with those of a `state_dict`. The options must agree with it."""
        tally = self._under(self._options, storage.from_document(dict(state), "The state dict"))
        self.reset()
        self._hold(tally)

    def __getstate__(self) -> dict[str, Any]:
        # Public names only, so that a pickle outlives changes to the internals.
        options = self._options
        arguments = {name: getattr(options, name) for name in ("invalid", "keep", "backend", "threads", "top_k")}
        arguments |= {
            name: getattr(self, f"_{name}") for name in ("class_axis", "threshold", "positive", "defer_errors")
        }
        if options.declared is not None:
            labels = options.declared.labels
            arguments |= {"num_classes": len(labels)} if isinstance(labels, range) else {"labels": labels}
        return {"options": arguments | {"ignore_index": options.ignore}, "counts": self.compute()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Accumulator.__init__(self, **state["options"])
        self.merge(state["counts"])


def _is_empty(data: Any) -> bool:
    return not is_lazy(data) and 0 in np.shape(data)

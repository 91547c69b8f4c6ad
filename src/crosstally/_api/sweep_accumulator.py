"""`SweepAccumulator`."""

import copy
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, Literal, Self

from .._core import sweep_storage
from .._core.axis import Axis
from .._core.errors import InputError
from .._core.labels import show_some
from .._core.sweep_counts import SweepCounts, grid_bits
from .._core.types import Label
from .._engine.device_sweeping import DeviceSweepCounter
from .._engine.dispatch import AnyBatch, OnDevice, count_batch
from .._engine.prepare import is_empty, prepare
from .._engine.spec import CountSpec
from .._engine.sweeping import SweepCounter, is_exact
from .._engine.thresholds import with_two_classes
from .._inputs.arguments import Arguments
from .._inputs.label_tables import TableCheck
from .._inputs.scores import Threshold
from .._results.sweep import Sweep
from .._scoring.grid_error import is_too_coarse
from .sweep import lowest_threshold, sweep_spec


class SweepAccumulator:
    """Sweep batch after batch. The result equals one `sweep` of all the rows.

    Parameters
    ----------
    positive, exact, softmax, class_axis, num_classes, labels, ignore_index, invalid, backend, threads
        As for `sweep`. On a GPU, `update` does not wait if the classes are declared, and otherwise only until it has
        seen both.
    defer_errors : bool
        As for `Accumulator`.

    Examples
    --------
    >>> import crosstally as ct
    >>> acc = ct.SweepAccumulator(positive=1)
    >>> acc.update([0, 0], [0.1, 0.4])
    >>> acc.update([1, 1], [0.35, 0.8])
    >>> acc.compute().roc_auc()
    0.75
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        exact: bool | Literal["auto"] = "auto",
        softmax: bool | None = None,
        class_axis: int = -1,
        num_classes: int | None = None,
        labels: Iterable[Any] | None = None,
        ignore_index: Label | None = None,
        invalid: Literal["raise", "drop"] = "raise",
        backend: str = "auto",
        threads: int | None = None,
        defer_errors: bool = False,
    ) -> None:
        listed = labels if labels is None or hasattr(labels, "__len__") else list(labels)
        self._spec = sweep_spec(exact, softmax, num_classes, listed, ignore_index, invalid, backend, threads)
        self._options: dict[str, Any] = {
            "positive": positive,
            "exact": exact,
            "softmax": softmax,
            "class_axis": class_axis,
            "num_classes": num_classes,
            "labels": None if listed is None or self._spec.declared is None else self._spec.declared.labels,
            "ignore_index": ignore_index,
            "invalid": invalid,
            "backend": backend,
            "threads": threads,
        }
        self._defer_errors, self._lock = defer_errors, threading.RLock()
        #: A counter for each place, and for each way in which the classes were settled.
        self._on_host: dict[object, SweepCounter] = {}
        self._on_devices: dict[object, DeviceSweepCounter] = {}
        self._merged: list[SweepCounts] = []
        self._error: InputError | None = None
        self._tables = TableCheck(may_wait=False)

    def reset(self) -> None:
        """Forget the counts and any recorded error."""
        with self._lock:
            self._on_host, self._merged, self._error = {}, [], None
            if self._tables.has_refused:
                self._tables = TableCheck(may_wait=False)
            for counter in self._on_devices.values():
                counter.reset()

    def update(self, y_true: Any, scores: Any, *, sample_weight: Any = None, where: Any = None) -> None:
        """Add a batch, given as to `sweep`. If this raises, or Ctrl-C stops it, the accumulator is as it was."""
        if is_empty(y_true) and is_empty(scores):
            return
        positive = self._options["positive"]
        given = Arguments(y_true, None, scores, where, sample_weight, None, self._options["class_axis"], swept=True)
        with self._lock:
            threshold = lowest_threshold(y_true, scores)
            try:
                batch, spec = prepare(given, self._spec, threshold, positive, (), self._tables)
                self._add(batch, spec)
            except InputError as error:
                if not self._defer_errors:
                    raise
                self._error = self._error or copy.copy(error)
                return
            if not spec.provisional:
                self._spec = replace(spec, positive=None)

    def _add(self, batch: AnyBatch, spec: CountSpec) -> None:
        kind = (spec.declared and tuple(spec.declared.labels), spec.positive, spec.provisional)
        earlier = [each.spec.positive for each in self._counters()] + [
            c.positive for c in self._merged if not c.is_blank
        ]
        if any((positive is None) != (spec.positive is None) for positive in earlier):
            raise InputError("Some batches have one score a row, and others a score for each class.")
        if isinstance(batch, OnDevice):
            place = (batch.backend.name, batch.batch.truth.device, kind)
            counter = self._on_devices.get(place) or DeviceSweepCounter(spec, batch.backend, place[1])
            counter.add(batch.batch)
            self._on_devices[place] = counter
        elif isinstance(counted := count_batch(batch, spec), SweepCounter):
            total = self._on_host[kind].copy() if kind in self._on_host else SweepCounter(spec)
            counted.detach()
            total.merge(counted)
            self._on_host[kind] = total
        else:
            self._merged = [reduce(add, self._merged, counted.counts())]

    def _counters(self) -> list[SweepCounter | DeviceSweepCounter]:
        return [*self._on_host.values(), *self._on_devices.values()]

    def compute(self) -> Sweep:
        """The sweep so far. Later updates do not change it."""
        with self._lock:
            if self._error:
                raise copy.copy(self._error)
            parts = [
                *(c.copy().counts() for c in self._on_host.values()),
                *(c.counts() for c in self._on_devices.values()),
                *self._merged,
            ]
            self._tables.check()
        return self._joined(parts)

    def _joined(self, parts: list[SweepCounts]) -> Sweep:
        spec = self._spec
        total = reduce(add, parts or [self._blank()])
        rows = max(len(each.thresholds) for each in total.histograms) if total.weighted else int(total.total)
        if is_exact(spec, rows) or not total.exact:
            return Sweep._of(total)
        on_grid = replace(total.on_grid(grid_bits(len(total.histograms))), automatic=spec.sweep == "auto")
        return Sweep._of(total if is_too_coarse(on_grid) else on_grid)

    def _blank(self) -> SweepCounts:
        spec, positive = self._spec, self._options["positive"]
        if spec.declared is None or positive is not None or spec.declared.consecutive == range(2):
            spec = with_two_classes(Threshold(0), positive, spec, (), tuple, ())[1]
        return SweepCounter(spec).counts()

    def merge(self, other: "SweepAccumulator | Sweep") -> Self:
        """Add the counts of another accumulator, or of a `Sweep`, to this one, and return it."""
        sweep = other.compute() if isinstance(other, SweepAccumulator) else other
        if not isinstance(sweep, Sweep):
            raise TypeError(f"merge takes a SweepAccumulator or a Sweep, not {type(other).__name__}.")
        with self._lock:
            spec = self._holding(sweep._counts, self._spec)
            self._joined([self.compute()._counts, sweep._counts])
            self._spec, self._merged = spec, [reduce(add, self._merged, sweep._counts)]
        return self

    def _holding(self, counts: SweepCounts, spec: CountSpec) -> CountSpec:
        """The spec with the classes of counts that were made elsewhere. Raises if those do not fit."""
        given, positive = Sweep._of(counts), self._options["positive"]
        if not counts.is_blank and positive is not None and given.positive != positive:
            raise InputError(
                f"Cannot merge a sweep of {given.positive!r} into an accumulator whose positive is {positive!r}."
            )
        if counts.ignore_index != self._spec.ignore:
            raise InputError(
                f"Cannot merge a sweep with ignore_index {counts.ignore_index!r} into one with {self._spec.ignore!r}."
            )
        if counts.is_blank or counts.provisional:
            return spec
        if spec.declared is not None and set(spec.declared.labels) != set(given.labels):
            ours, theirs = show_some(spec.declared.labels), show_some(given.labels)
            raise InputError(f"Cannot merge a sweep of the classes {theirs} into an accumulator that has {ours}.")
        return spec.declaring(spec.declared or Axis(given.labels, "the earlier rows"))

    def state_dict(self) -> dict[str, Any]:
        """The counts as plain Python values, which ``torch.load(weights_only=True)`` accepts."""
        return sweep_storage.to_document(self.compute()._counts)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts with those of a `state_dict`. The options must agree with it."""
        counts = sweep_storage.from_document(dict(state), "The state dict")
        with self._lock:
            self._spec = self._holding(counts, self._spec)
            self.reset()
            self._merged = [counts]

    def __getstate__(self) -> dict[str, Any]:
        state = {"options": self._options | {"defer_errors": self._defer_errors}}
        try:
            return state | {"counts": self.compute()}
        except InputError as error:
            return state | {"error": error}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle without this option holds scores that were taken as they were.
        SweepAccumulator.__init__(self, **{"softmax": False} | state["options"])
        self._error = state.get("error")
        if "counts" in state:
            self.merge(state["counts"])

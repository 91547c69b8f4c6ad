"""`Accumulator`."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from .._core.types import Invalid, Keep, Label
from .._inputs.layouts import is_empty
from .._inputs.query import Query
from .._results.matrix import ConfusionMatrix
from .accumulating import NO_DIMENSIONS, Accumulating
from .arguments import Arguments
from .registry import is_tracing


class Accumulator(Accumulating):
    """Count batch after batch. The result equals one `count` of all the rows.

    Threads may share an accumulator, and then take turns. To count side by side, give each its own and `merge` them.

    Parameters
    ----------
    num_classes, labels, map_pred, ignore_index, invalid, keep, backend, threads, top_k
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

    _result_type = ConfusionMatrix

    def __init__(
        self,
        *,
        num_classes: int | None = None,
        labels: Iterable[Any] | None = None,
        map_pred: Mapping[Any, Any] | None = None,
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
        query = Query.of(
            NO_DIMENSIONS,
            num_classes=num_classes,
            labels=labels,
            ignore_index=ignore_index,
            invalid=invalid,
            keep=keep,
            top_k=top_k,
            backend=backend,
            threads=threads,
        )
        super().__init__(query, axis, defer_errors)
        self._class_axis = class_axis
        self._threshold = threshold
        self._positive = positive
        if map_pred is None:
            self._map_pred = None
        else:
            self._map_pred = copy.copy(map_pred)

    def _options(self) -> dict[str, Any]:
        query = self._run.query
        options: dict[str, Any] = {
            "class_axis": self._class_axis,
            "threshold": self._threshold,
            "positive": self._positive,
        }
        if self._map_pred:
            options["map_pred"] = self._map_pred
        if query.declared is not None:
            labels = query.declared.labels
            options |= {"num_classes": len(labels)} if isinstance(labels, range) else {"labels": labels}
        return super()._options() | options | {"keep": query.keep, "top_k": query.top_k}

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
        cluster: Any = None,
    ) -> None:
        """Add a batch, given as to `count` or `count_by`. If this raises, the accumulator is as it was.

        Ctrl-C leaves all of the batch or none of it.

        On a GPU, with declared classes, this is one launch on the current stream and does not wait. A bad label is
        then only recorded, and `compute` raises. With `by` or `cluster` it does wait, to find their values.
        """
        if is_tracing():
            from .traced import queue

            queue(
                self._key, [y_true, y_pred, scores, sample_weight, where, by, cluster], class_axis, threshold, positive
            )
            return
        if scores is not None:
            if threshold is None:
                threshold = self._threshold
            if positive is None:
                positive = self._positive
        if class_axis is None:
            class_axis = self._class_axis
        with self._lock:
            if self._first_rows.room and where is None:
                self._first_rows.keep(y_true, y_pred if scores is None else scores, class_axis)
            # The short path spares a training step the cost of a `Batch`, which would dwarf its count.
            repeatable = None
            has_keys = by is not None or cluster is not None or self._axis is not None
            if not has_keys and self._map_pred is None and (y_pred is None or scores is None):
                arguments = (y_true, y_pred if scores is None else scores, where, sample_weight)
                options: Hashable = (scores is None, class_axis)
                if threshold is not None or positive is not None:
                    options = (options, _as_key(threshold), _as_key(positive))
                if self._run.try_again(arguments, options):
                    return
                repeatable = arguments, options
            if threshold is not None and not self._run.query.declared and is_empty(y_true) and is_empty(scores):
                # No rows say nothing of the two classes.
                return
            given = Arguments(y_true)
            model = given.model(y_pred, scores, threshold, class_axis, self._map_pred)
            self._add(given, model, positive, where, sample_weight, by, cluster, repeatable)

    def _traced_update(
        self, columns: list[Any], class_axis: int | None, threshold: float | None, positive: int | None
    ) -> None:
        named = dict(
            zip(("y_true", "y_pred", "scores", "sample_weight", "where", "by", "cluster"), columns, strict=True)
        )
        self.update(**named, class_axis=class_axis, threshold=threshold, positive=positive)

    def _use_rule(self, invalid: Invalid) -> None:
        """Go on under another rule for bad predictions."""
        with self._lock:
            if invalid != self._run.query.invalid:
                error = self._run.error
                self._run.error = None
                options: dict[str, Any] = self._options() | {"invalid": invalid}
                other = type(self)(**options).merge(self._saved())
                self._run = other._run
                self._run.error = error

    def compute(self) -> ConfusionMatrix:
        """The counts so far, of all slices together. Later updates do not change the result."""
        result: ConfusionMatrix = self._total()
        return result


def _as_key(option: object) -> Hashable:
    """An option may be an array or a tensor of one item."""
    if option is None or type(option) in (int, float, str):
        return option
    return repr(option)

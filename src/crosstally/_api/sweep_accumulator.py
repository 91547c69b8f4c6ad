"""`SweepAccumulator`."""

from collections.abc import Iterable
from typing import Any, Literal

from .._core.errors import InputError
from .._core.types import Label
from .._inputs.layouts import is_empty
from .._results.sweep import Sweep
from .accumulating import NO_DIMENSIONS, Accumulating
from .arguments import Arguments
from .registry import is_tracing
from .sweep import sweep_query


class SweepAccumulator(Accumulating):
    """Sweep batch after batch. The result equals one `sweep` of all the rows.

    Parameters
    ----------
    positive, exact, softmax, class_axis, num_classes, labels, ignore_index, invalid, backend, threads
        As for `sweep`. On a GPU, `update` does not wait if the classes are declared, and otherwise only until it has
        seen both.
    axis, defer_errors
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

    _result_type = Sweep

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
        axis: int | None = None,
        defer_errors: bool = False,
    ) -> None:
        query = sweep_query(
            NO_DIMENSIONS,
            exact,
            softmax,
            num_classes=num_classes,
            labels=labels,
            ignore_index=ignore_index,
            invalid=invalid,
            positive=positive,
            backend=backend,
            threads=threads,
        )
        super().__init__(query, axis, defer_errors)
        self._class_axis = class_axis
        self._own_options = {"positive": positive, "exact": exact, "softmax": softmax, "class_axis": class_axis}
        if query.declared is not None:
            self._own_options |= {"num_classes": num_classes} if labels is None else {"labels": query.declared.labels}

    def _options(self) -> dict[str, Any]:
        return super()._options() | self._own_options

    def update(
        self,
        y_true: Any,
        scores: Any,
        *,
        sample_weight: Any = None,
        where: Any = None,
        by: Any = None,
        cluster: Any = None,
    ) -> None:
        """Add a batch, given as to `sweep`. If this raises, or Ctrl-C stops it, the accumulator is as it was."""
        if is_tracing():
            from .traced import queue

            queue(self._key, [y_true, scores, sample_weight, where, by, cluster])
            return
        if is_empty(y_true) and is_empty(scores):
            return
        given = Arguments(y_true)
        model = given.swept(scores, self._class_axis)
        with self._lock:
            try:
                self._add(given, model, self._run.query.positive, where, sample_weight, by, cluster)
            except InputError as error:
                # A bad label may already show while the two classes are looked for.
                self._run.record(error)

    def _traced_update(self, columns: list[Any], *options: Any, **named: Any) -> None:
        self.update(**dict(zip(("y_true", "scores", "sample_weight", "where", "by", "cluster"), columns, strict=True)))

    def compute(self) -> Sweep:
        """The sweep so far, of all slices together. Later updates do not change it."""
        result: Sweep = self._total()
        return result

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle without this option holds scores that were taken as they were.
        super().__setstate__(state | {"options": {"softmax": False} | state["options"]})

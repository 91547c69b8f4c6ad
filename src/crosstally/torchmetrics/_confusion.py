"""`ConfusionMetric`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._api.accumulator import Accumulator
from .._core.axis import Axis
from .._core.checks import whole_number
from .._core.errors import InputError
from .._inputs.device import is_on_device
from .._results.groups import Groups, total_of
from .._results.matrix import ConfusionMatrix
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import PER_CLASS, Metric, several
from ..torch import all_reduce
from ._base import CountingMetric, not_compiled, note_new_rows


class ConfusionMetric(CountingMetric):
    """Several metrics from one count, with torchmetrics' interface and argument order.

    `preds` holds labels if it has the shape of `target` and there is no threshold, and otherwise scores.
    The counts live in an `Accumulator`, not in tensors, so moving or casting the model does not touch them.
    In a distributed run, `compute` adds the ranks with `crosstally.torch.all_reduce`, and raises any bad label.

    Parameters
    ----------
    num_classes : int
    metrics : sequence of str, or str
        What `compute` returns, as a flat dict: overall metrics (``"mcc"``), averages (``"macro_f1"``), per-class
        metrics (``"recall"`` gives ``"recall_0"``, ...), ``"quadratic_kappa"`` and ``"top_5_accuracy"``. One name on
        its own gives a bare tensor, which Lightning's ``self.log`` accepts, or for a per-class metric a vector.
    num_labels : int, optional
        In place of `num_classes`, for multilabel tables of 0 and 1. Per-class metrics and averages are then those of
        the labels, and overall metrics those of all cells pooled.
    class_axis : int
        The axis of the labels; or of the classes, when `preds` has one more than `target`.
    threshold : float, optional
        Take `preds` as one score for each value of `target`.
    label, beta, exclude : optional
        The metrics' own arguments, each for those that take it: one class, the beta of ``"fbeta"``, and the classes
        to leave out of averages.
    invalid : {"raise", "wrong", "drop"}, optional
        As for `count`. By default a bad label raises, and a row with a NaN score is a miss, with one warning.
    labels, ignore_index, keep, backend, threads, positive
        As for `count`.
    **kwargs
        For ``torchmetrics.Metric``.

    Examples
    --------
    >>> import torch
    >>> metric = ConfusionMetric(2, metrics=["accuracy", "recall"])
    >>> metric.update(torch.tensor([[0.2, 0.8], [0.4, 0.6]]), torch.tensor([1, 0]))
    >>> {name: value.item() for name, value in metric.compute().items()}
    {'accuracy': 0.5, 'recall_0': 0.0, 'recall_1': 1.0}
    """

    # A pickle of an earlier release has these defaults.
    _arguments: Mapping[str, dict[str, Any]] = {}
    _excuses_nan = _has_warned = False

    def __init__(
        self,
        num_classes: int | None = None,
        metrics: str | Sequence[str] = ("accuracy", "balanced_accuracy", "macro_f1", "mcc"),
        *,
        num_labels: int | None = None,
        class_axis: int = 1,
        threshold: float | None = None,
        positive: Any = None,
        label: Any = None,
        beta: float | None = None,
        exclude: Any = None,
        labels: Iterable[Any] | None = None,
        ignore_index: int | None = None,
        invalid: str | None = None,
        keep: str = "auto",
        backend: str = "auto",
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        if (num_classes is None and labels is None) == (num_labels is None):
            raise InputError("ConfusionMetric needs num_classes or labels; or for multilabel input, num_labels alone.")
        if isinstance(metrics, str):
            names = [metrics]
        else:
            names = list(metrics)
        settings: dict[str, Any] = {
            "num_classes": num_classes if num_labels is None else 2,
            "labels": None if labels is None else list(labels),
            "top_k": [k for name in names if (k := Metric.parse(name).arguments.get("k"))],
            "class_axis": class_axis,
            "threshold": threshold,
            "positive": positive,
            "ignore_index": ignore_index,
            "invalid": invalid or "raise",
            "keep": keep,
            "backend": backend,
            "threads": threads,
            "axis": None if num_labels is None else class_axis,
        }
        super().__init__(Accumulator(**settings), metrics if isinstance(metrics, str) else names, **kwargs)
        self._settings = settings
        if num_labels is None:
            self._num_labels = None
        else:
            self._num_labels = whole_number("num_labels", num_labels, 1)
        # Made on first use, for `forward`.
        self._batch: Accumulator | None = None
        given = {"label": label, "beta": beta, "exclude": exclude}
        self._arguments = several(
            names, Metric.parse, {name: value for name, value in given.items() if value is not None}
        )
        measures = [Metric.parse(name, **own) for name, own in self._arguments.items()]
        for measure in measures:
            measure.check_arguments()
        self._set_direction(measures)
        self._scores(self._own_result())
        self._excuses_nan = invalid is None

    def _warn_of_nan(self, cm: ConfusionMatrix) -> None:
        if rows := cm.unanswered.sum():
            self._has_warned = True
            advice = 'Look for an overflow. To stop at such a row instead, pass invalid="raise".'
            warnings.warn(f"Rows with a NaN score ({rows:,.0f} so far) count as misses. {advice}", stacklevel=2)

    def _values(self, result: Any, name: str) -> tuple[Any, Sequence[Any] | None]:
        metric = Metric.parse(name, **self._arguments.get(name, {}))
        if self._excuses_nan and not self._has_warned:
            self._warn_of_nan(total_of(result))
        if isinstance(result, Groups):
            is_by_label = self._num_labels is not None and metric.method in PER_CLASS
            if is_by_label:
                result = LabelMetrics(result._slices.tally().matrices[0], Axis(range(self._num_labels or 0)))
            else:
                result = result.total()
        if metric.is_per_class:
            return (metric(result).tolist(), result.labels)
        return (metric(result), None)

    def _count(self, acc: Accumulator, preds: Any, target: Any, sample_weight: Any, where: Any) -> None:
        shapes = [tuple(np.shape(side)) for side in (preds, target)]
        self._check_labels(target, acc._class_axis)
        # Axes of length 1 aside, labels have the shape of the target.
        sizes = [[length for length in shape if length != 1] for shape in shapes]
        scored = self._settings["threshold"] is not None or sizes[0] != sizes[1]
        if self._excuses_nan:
            # Of scores, only a NaN can be a bad prediction.
            acc._use_rule("wrong" if scored else "raise")
        acc._run.defers_errors = self.distributed_available_fn()
        acc.update(
            target,
            None if scored else preds,
            scores=preds if scored else None,
            sample_weight=sample_weight,
            where=where,
        )

    @not_compiled
    def forward(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> Any:
        """Add a batch, and return its own scores. On a GPU this waits for them once; `update` does not."""
        self._before_update()
        # On a GPU the batch is counted twice, since that costs less than fetching all its cells to add them here.
        twice = not self.dist_sync_on_step and (is_on_device(target) or self._settings["backend"] == "torch")
        if self._batch is None:
            needs_cells = not twice or any(name.endswith("_kappa") for name in self._names)
            self._batch = Accumulator(
                **{**self._settings, "keep": self._settings["keep"] if needs_cells else "margins"}
            )
        batch = self._batch
        twice |= batch._run.query.keep != self._settings["keep"]
        if not twice:
            batch.reset()
        self._count(batch, preds, target, sample_weight, where)
        try:
            result = batch._saved(and_clear=twice)
        except InputError as error:
            if not batch._run.defers_errors:
                raise
            self._counts._run.record(error, always=True)
            result = Accumulator(**self._settings)._saved()
        if twice and not self._follows:
            self._count(self._counts, preds, target, sample_weight, where)
        elif not self._follows:
            self._counts.merge(result)
        scores = self._scores(all_reduce(batch, self.process_group) if self.dist_sync_on_step else result)
        note_new_rows(self, scores)
        return scores

    @not_compiled
    def confusion_matrix(self) -> ConfusionMatrix:
        """The counts so far: those of all ranks, unless ``sync_on_compute=False``. Multilabel cells are pooled."""
        result = self._result()
        pooled: ConfusionMatrix = total_of(result)
        return pooled

"""`SweepMetric`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import torch

from .._api.sweep_accumulator import SweepAccumulator
from .._core.checks import whole_number
from .._core.errors import InputError
from .._inputs.device import is_on_device
from .._results.groups import Groups
from .._results.sweep import Sweep
from .._scoring.grid_error import CoarseGridError
from .._scoring.names import OF_CLASSES, Metric
from ..torch import all_reduce
from ._base import CountingMetric, not_compiled, note_new_rows

#: A batch of up to this many scores is smaller than most grids.
_FETCHED_SCORES = 2**22


class SweepMetric(CountingMetric):
    """ROC AUC and its kin from one `SweepAccumulator`, with torchmetrics' interface and argument order.

    No sigmoid is ever applied to `preds`, and a softmax only if you ask for it.

    Parameters
    ----------
    metrics : sequence of str, or str
        Of "roc_auc", "average_precision", "brier" and "log_loss". With a score for each class, the first two give a
        value for each, and "macro_roc_auc", "weighted_average_precision" and so on give their means.
    num_classes, labels, positive, exact, softmax, class_axis, ignore_index, invalid, backend, threads
        As for `sweep`. By default the classes are 0 and 1.
    num_labels : int, optional
        For multilabel tables of 0 and 1. The first two metrics and their means are then those of the labels.
    **kwargs
        For ``torchmetrics.Metric``.

    Examples
    --------
    >>> import torch
    >>> metric = SweepMetric("roc_auc")
    >>> metric.update(torch.tensor([0.1, 0.4, 0.35, 0.8]), torch.tensor([0, 0, 1, 1]))
    >>> metric.compute().item()
    0.75
    """

    def __init__(
        self,
        metrics: str | Sequence[str] = ("roc_auc", "average_precision"),
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        labels: Iterable[Any] | None = None,
        positive: Any = None,
        exact: bool | Literal["auto"] = "auto",
        softmax: bool | None = None,
        class_axis: int = 1,
        ignore_index: int | None = None,
        invalid: Literal["raise", "drop"] = "raise",
        backend: str = "auto",
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        counts = SweepAccumulator(
            positive=positive,
            exact=exact,
            softmax=softmax,
            class_axis=class_axis,
            num_classes=2 if num_classes is None and labels is None else num_classes,
            labels=labels,
            ignore_index=ignore_index,
            invalid=invalid,
            backend=backend,
            threads=threads,
            axis=None if num_labels is None else class_axis,
        )
        super().__init__(counts, metrics, **kwargs)
        if num_labels is None:
            self._num_labels = None
        else:
            self._num_labels = whole_number("num_labels", num_labels, 1)
        self._set_direction(map(Metric.of_sweep, self._names))

    def _values(self, result: Sweep | Groups, name: str) -> tuple[Any, Sequence[Any] | None]:
        metric = Metric.of_sweep(name)
        labels = self._labels(result, metric)
        if isinstance(result, Groups):
            if metric.method in OF_CLASSES and not result:
                return self._undefined(labels)
            result = result._by_label if metric.method in OF_CLASSES else result.total()  # type: ignore[assignment]
        return metric(result).tolist() if labels else metric(result), labels

    def _labels(self, result: Sweep | Groups, metric: Metric) -> Sequence[Any] | None:
        """What the metric has a value for each of."""
        if not metric.is_per_class:
            return None
        if isinstance(result, Groups):
            return range(self._num_labels or 0)
        if result.positive is not None:
            return None
        return result.labels

    @staticmethod
    def _undefined(labels: Sequence[Any] | None) -> tuple[Any, Sequence[Any] | None]:
        return [math.nan] * len(labels) if labels else math.nan, labels

    def _batch_values(self, result: Sweep | Groups, name: str) -> tuple[Any, Sequence[Any] | None]:
        """One batch whose scores a device's grid cannot tell apart must not end the training, so its score is NaN."""
        try:
            return self._values(result, name)
        except CoarseGridError:
            return self._undefined(self._labels(result, Metric.of_sweep(name)))

    def _count(self, acc: SweepAccumulator, preds: Any, target: Any, sample_weight: Any, where: Any) -> None:
        self._check_labels(target, acc._class_axis)
        acc._run.defers_errors = self.distributed_available_fn()
        acc.update(target, preds, sample_weight=sample_weight, where=where)

    @not_compiled
    def forward(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> Any:
        """Add a batch, and return its own scores. On a GPU this waits, and fetches the batch or its grid."""
        self._before_update()
        options = self._counts._options()
        columns = [preds, target, sample_weight, where]
        is_counted_there = is_on_device(preds) or options["backend"] == "torch"
        if is_counted_there and isinstance(preds, torch.Tensor) and preds.numel() <= _FETCHED_SCORES:
            options |= {"backend": "auto"}
            columns = [column.detach().cpu() if isinstance(column, torch.Tensor) else column for column in columns]
        batch = SweepAccumulator(**options)
        self._count(batch, *columns)
        try:
            if self.dist_sync_on_step:
                result = all_reduce(batch, self.process_group)
            else:
                result = batch._saved()
        except InputError:
            if not batch._run.defers_errors:
                raise
            result = SweepAccumulator(**self._counts._options())._saved()
        if not self._follows:
            self._count(self._counts, preds, target, sample_weight, where)
        note_new_rows(self, scores := self._scores(result, self._batch_values))
        return scores

    @not_compiled
    def sweep(self) -> Sweep:
        """The sweep so far: that of all ranks, unless ``sync_on_compute=False``. Multilabel cells are pooled."""
        result: Sweep = found.total() if isinstance(found := self._result(), Groups) else found
        return result

"""`SweepMetric`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from .._api.sweep_accumulator import SweepAccumulator
from .._core.errors import InputError
from .._results.sweep import Sweep, SweepScore
from .._scoring.grid_error import CoarseGridError
from ..torch import all_reduce
from ._base import CountingMetric, not_compiled, note_new_rows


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
        )
        super().__init__(counts, metrics, **kwargs)
        for name in self._names:
            SweepScore.parse(name)

    def _values(self, result: Any, name: str) -> tuple[Any, Sequence[Any] | None]:
        score = SweepScore.parse(name)
        return (
            (score(result).tolist(), result.labels)
            if score.is_per_class and result.positive is None
            else (score(result), None)
        )

    def _batch_values(self, result: Sweep, name: str) -> tuple[Any, Sequence[Any] | None]:
        """One batch whose scores a device's grid cannot tell apart must not end the training, so its score is NaN."""
        try:
            return self._values(result, name)
        except CoarseGridError:
            if SweepScore.parse(name).is_per_class and result.positive is None:
                return [math.nan] * len(result.labels), result.labels
            return math.nan, None

    def _count(self, acc: SweepAccumulator, preds: Any, target: Any, sample_weight: Any, where: Any) -> None:
        acc._defer_errors = self.distributed_available_fn()
        acc.update(target, preds, sample_weight=sample_weight, where=where)

    @not_compiled
    def update(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> None:
        """Add a batch. On a GPU this does not wait."""
        self._before_update()
        self._count(self._counts, preds, target, sample_weight, where)

    @not_compiled
    def forward(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> Any:
        """Add a batch, and return its own scores. On a GPU this fetches the whole grid, so prefer `update`."""
        self._before_update()
        batch = SweepAccumulator(**self._counts._options)
        self._count(batch, preds, target, sample_weight, where)
        try:
            result = all_reduce(batch, self.process_group) if self.dist_sync_on_step else batch.compute()
        except InputError:
            if not batch._defer_errors:
                raise
            result = SweepAccumulator(**self._counts._options).compute()
        if not self._follows:
            self._count(self._counts, preds, target, sample_weight, where)
        note_new_rows(self, scores := self._scores(result, self._batch_values))
        return scores

    @not_compiled
    def sweep(self) -> Sweep:
        """The sweep so far: that of all ranks, unless ``sync_on_compute=False``."""
        return self._result()  # type: ignore[no-any-return]

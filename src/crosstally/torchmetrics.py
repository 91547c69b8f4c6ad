"""A ``torchmetrics.Metric`` that counts with crosstally."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torchmetrics import Metric

from ._api.accumulator import Accumulator
from ._core.errors import InputError
from ._inputs.device import is_on_device
from ._inputs.shapes import squeezed
from ._results.matrix import ConfusionMatrix
from ._scoring.names import PER_CLASS
from ._scoring.names import Metric as NamedMetric
from .torch import all_reduce

__all__ = ["ConfusionMetric"]

Method = TypeVar("Method", bound=Callable[..., Any])


def _not_compiled(method: Method) -> Method:
    """Keep `torch.compile` from tracing into NumPy and the kernels."""
    return cast(Method, torch.compiler.disable(method))


def _values(cm: ConfusionMatrix, name: str) -> dict[str, float]:
    metric = NamedMetric.parse(name)
    if name == "top_k_accuracy" or metric.method == "fbeta":
        raise InputError(f"There is no metric {name!r} without an argument. Name one such as 'f1' or 'top_5_accuracy'.")
    if metric.is_per_class:
        return {f"{name}_{label}": value for label, value in zip(cm.labels, metric(cm).tolist(), strict=True)}
    return {name: metric(cm)}


def _note_new_rows(metric: Any, batch_scores: Any = None) -> None:
    """Do the bookkeeping of `Metric.forward`, which only private attributes allow. Lightning logs the batch's scores.

    tests/test_private_names.py fails if these attributes move.
    """
    metric._computed = None
    if batch_scores is not None:
        metric._update_count += 1
        metric._forward_cache = batch_scores


class ConfusionMetric(Metric):  # type: ignore[misc]
    """Several metrics from one count, with torchmetrics' interface and argument order.

    The counts live in an `Accumulator`, not in tensors, so moving or casting the model does not touch them.
    In a distributed run, `compute` adds the ranks with `crosstally.torch.all_reduce`, and raises any bad label.

    Parameters
    ----------
    num_classes : int
    metrics : sequence of str, or str
        What `compute` returns, as a flat dict: overall metrics (``"mcc"``), averages (``"macro_f1"``), per-class
        metrics (``"recall"`` gives ``"recall_0"``, ...), ``"quadratic_kappa"`` and ``"top_5_accuracy"``. One name on
        its own gives a bare tensor, which Lightning's ``self.log`` accepts.
    class_axis : int
        The axis of the classes, when `preds` has one more than `target`.
    threshold : float, optional
        Take `preds` as one score a row.
    labels, ignore_index, invalid, keep, backend, threads, positive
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

    is_differentiable = False
    # `forward` does not read this. It makes `Running`, which works by copying state tensors, refuse the metric.
    full_state_update = True

    def __init__(
        self,
        num_classes: int | None = None,
        metrics: str | Sequence[str] = ("accuracy", "balanced_accuracy", "macro_f1", "mcc"),
        *,
        class_axis: int = 1,
        threshold: float | None = None,
        positive: Any = None,
        labels: Iterable[Any] | None = None,
        ignore_index: int | None = None,
        invalid: str = "raise",
        keep: str = "auto",
        backend: str = "auto",
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("dist_sync_fn") is not None:
            raise InputError("ConfusionMetric syncs with one all_reduce, and takes no dist_sync_fn. Leave it out.")
        # With a cache, a rank that saw no new rows would skip the collective and leave the others waiting.
        super().__init__(**{"compute_with_cache": False, **kwargs})
        if num_classes is None and labels is None:
            raise InputError("ConfusionMetric needs num_classes or labels.")
        self._names, self._bare = [metrics] if isinstance(metrics, str) else list(metrics), isinstance(metrics, str)
        self._settings: dict[str, Any] = {
            "num_classes": num_classes,
            "labels": None if labels is None else list(labels),
            "top_k": [k for name in self._names if (k := NamedMetric.parse(name).arguments.get("k"))],
            "class_axis": class_axis,
            "threshold": threshold,
            "positive": positive,
            "ignore_index": ignore_index,
            "invalid": invalid,
            "keep": keep,
            "backend": backend,
            "threads": threads,
        }
        self._counts, self._checkpointed = Accumulator(**self._settings), False
        # Made on first use, for `forward`.
        self._batch: Accumulator | None = None
        if self._bare and metrics in PER_CLASS:
            raise InputError(f"{metrics!r} has a value for each class. Pass it in a list, or name an average.")
        self._scores(self._counts.compute())

    def _scores(self, cm: ConfusionMatrix) -> Any:
        values = {key: value for name in self._names for key, value in _values(cm, name).items()}
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        # A blocking copy would wait for the device.
        tensors = (
            torch.tensor(list(values.values()), dtype=dtype)
            .to(self.device, non_blocking=self.device.type == "cuda")
            .unbind()
        )
        return tensors[0] if self._bare else dict(zip(values, tensors, strict=True))

    def _count(self, acc: Accumulator, preds: Any, target: Any, sample_weight: Any, where: Any) -> None:
        scored = self._settings["threshold"] is not None or squeezed(tuple(np.shape(preds))) != squeezed(
            tuple(np.shape(target))
        )
        acc._defer_errors = self.distributed_available_fn()
        acc.update(
            target,
            None if scored else preds,
            scores=preds if scored else None,
            sample_weight=sample_weight,
            where=where,
        )

    @_not_compiled
    def update(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> None:
        """Add a batch. `preds` holds labels if it has the shape of `target` and there is no threshold, else scores."""
        self._count(self._counts, preds, target, sample_weight, where)

    @_not_compiled
    def forward(self, preds: Any, target: Any, sample_weight: Any = None, where: Any = None) -> Any:
        """Add a batch, and return its own scores. On a GPU this waits for them once; `update` does not."""
        # On a GPU the batch is counted twice, since that costs less than fetching all its cells to add them here.
        twice = not self.dist_sync_on_step and (is_on_device(target) or self._settings["backend"] == "torch")
        if self._batch is None:
            needs_cells = not twice or any(name.endswith("_kappa") for name in self._names)
            self._batch = Accumulator(
                **{**self._settings, "keep": self._settings["keep"] if needs_cells else "margins"}
            )
        batch = self._batch
        twice |= batch._spec.keep != self._settings["keep"]
        if not twice:
            batch.reset()
        self._count(batch, preds, target, sample_weight, where)
        try:
            cm = batch._result(and_clear=twice)
        except InputError as error:
            if not batch._defer_errors:
                raise
            self._counts._error, cm = self._counts._error or error, Accumulator(**self._settings).compute()
        if twice:
            self._count(self._counts, preds, target, sample_weight, where)
        else:
            self._counts.merge(cm)
        scores = self._scores(all_reduce(batch, self.process_group) if self.dist_sync_on_step else cm)
        _note_new_rows(self, scores)
        return scores

    @_not_compiled
    def confusion_matrix(self) -> ConfusionMatrix:
        """The counts so far: those of all ranks, unless ``sync_on_compute=False``."""
        synced = self.sync_on_compute and self.distributed_available_fn()
        return all_reduce(self._counts, self.process_group) if synced else self._counts.compute()

    @_not_compiled
    def compute(self) -> Any:
        """The chosen metrics, as scalar tensors."""
        return self._scores(self.confusion_matrix())

    @_not_compiled
    def reset(self) -> None:
        """Forget the counts."""
        super().reset()
        self._counts.reset()

    def merge_state(self, incoming_state: "ConfusionMetric") -> None:
        """Add the counts of another `ConfusionMetric`."""
        self._counts.merge(incoming_state._counts)
        _note_new_rows(self)

    def persistent(self, mode: bool = False) -> None:
        """Choose whether this rank's counts go into the model's ``state_dict``."""
        self._checkpointed = mode

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if self._checkpointed:
            destination[f"{prefix}counts"] = self._counts.state_dict()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if f"{prefix}counts" in state_dict:
            self._counts.load_state_dict(state_dict.pop(f"{prefix}counts"))
            _note_new_rows(self)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_batch": None}

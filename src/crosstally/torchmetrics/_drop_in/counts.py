"""The metrics that rest on stat scores or on a confusion matrix."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .states import AS_LOGITS, OUTCOME_STATES, Counting
from .tables import CELLS, OUTCOMES, THRESHOLD, Counted, Request


def has_class_axis(preds: Tensor, target: Tensor, classes: int) -> bool:
    return bool(preds.is_floating_point() and preds.shape == (target.shape[0], classes, *target.shape[1:]))


class OfClasses(Counting):
    """For multiclass metrics."""

    def _request(self, preds: Tensor, target: Tensor) -> Request | None:
        classes = self.num_classes
        if classes is None or classes < 2 or target.ndim <= self._is_samplewise():
            return None
        has_labels = preds.shape == target.shape and getattr(self, "top_k", 1) == 1
        if not (has_labels or has_class_axis(preds, target, classes)):
            return None
        kind = CELLS if "confmat" in self._held else OUTCOMES
        return Request(kind, classes, self.ignore_index, (0,) * self._is_samplewise())

    def _as_counted(self, preds: Tensor, target: Tensor) -> Tensor:
        """As in torchmetrics, a row predicts its true class if that is among the top k, and otherwise the first."""
        if getattr(self, "top_k", 1) == 1:
            return preds
        top = preds.topk(self.top_k, 1).indices
        is_truth = top == target.unsqueeze(1)
        return torch.where(is_truth.any(1), target.long(), top[:, 0])

    def _add(self, counted: Counted) -> None:
        counts = counted.counts
        if "confmat" in self._held:
            self._increase("confmat", counts)
            return
        if self.average == "micro" and self.top_k == 1 and not self._is_samplewise():
            counts = counts.sum(-1)
        for name, outcome in zip(OUTCOME_STATES, counts.unbind(), strict=True):
            self._increase(name, outcome)


class OfZerosAndOnes(Counting):
    """For binary and multilabel metrics, and for the matrices of a curve.

    torchmetrics takes the scores of a batch for logits if any lies outside [0, 1]. Its states here are as it could
    leave them. One more holds what changes if all rows are logits, and `compute` adds that if any batch had some.
    """

    def _add_states(self) -> None:
        super()._add_states()
        if "confmat" in self._held:
            self._add_counts(AS_LOGITS, (*self._held["confmat"].shape[:-2], 3))
        elif not self._is_samplewise():
            self._add_counts(AS_LOGITS, (*self._label_shape(), 3))
        elif AS_LOGITS not in self._defaults:
            self.add_state(AS_LOGITS, [], dist_reduce_fx="cat")

    def _label_shape(self) -> tuple[int, ...]:
        if not hasattr(self, "num_labels"):
            return ()
        return (self.num_labels,)

    def _kept_axes(self, preds: Tensor, target: Tensor) -> tuple[int, ...] | None:
        """None if the shapes do not fit."""
        labels = self._label_shape()
        axes = (0,) * self._is_samplewise() + (1,) * len(labels)
        if preds.shape != target.shape or target.shape[1 : 1 + len(labels)] != labels or target.ndim <= len(axes):
            return None
        return axes

    def _reads_ignored(self) -> bool:
        """As in torchmetrics, an ignored row can be a sign of logits for stat scores, and for several labels."""
        return "confmat" not in self._held or bool(self._label_shape())

    def _request(self, preds: Tensor, target: Tensor) -> Request | None:
        axes = self._kept_axes(preds, target)
        if axes is None:
            return None
        if not preds.is_floating_point():
            return Request(CELLS, 2, self.ignore_index, axes)
        return Request(THRESHOLD, 2, self.ignore_index, axes, (float(self.threshold),), self._reads_ignored())

    def _add(self, counted: Counted) -> None:
        if counted.logits is None:
            self._add_matrices(counted.counts)
            if self._is_samplewise():
                self._add_no_shift(len(counted.counts))
            return
        as_probabilities, as_logits = self._readings(counted.counts)
        are_logits = counted.logits > 0
        matrices = torch.where(are_logits, as_logits, as_probabilities)
        self._add_matrices(matrices)
        more_alarms, more_hits = (as_logits - matrices)[..., 1].unbind(-1)
        self._increase(AS_LOGITS, torch.stack([more_hits, more_alarms, are_logits.expand_as(more_hits)], -1))

    def _readings(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """For the one threshold."""
        return counts[0, 0], counts[1, 0]

    def _add_matrices(self, matrices: Tensor) -> None:
        if "confmat" in self._held:
            self._increase("confmat", matrices)
            return
        # torchmetrics drops every axis of length 1 from a batch's outcomes.
        for name, outcome in zip(("tn", "fp", "fn", "tp"), matrices.flatten(-2).unbind(-1), strict=True):
            self._increase(name, outcome.squeeze())

    def _no_shift(self, samples: int) -> Tensor:
        return torch.zeros(samples, *self._label_shape(), 3, dtype=torch.int64, device=self._device)

    def _add_no_shift(self, samples: int) -> None:
        self._increase(AS_LOGITS, self._no_shift(samples))

    def _update_as_torchmetrics(self, preds: Tensor, target: Tensor) -> None:
        super()._update_as_torchmetrics(preds, target)
        if self._is_samplewise():
            self._add_no_shift(len(target))

    def _shift(self) -> tuple[Tensor, Tensor]:
        """The true and the false positives that are added."""
        held = self.as_logits
        if isinstance(held, list):
            held = torch.cat([each.to(held[0].device) for each in held])
        more_hits, more_alarms, _ = (held * held[..., 2].any()).unbind(-1)
        return more_hits, more_alarms

    def _final_state(self) -> tuple[Tensor, ...]:
        tp, fp, tn, fn = super()._final_state()
        hits, alarms = self._shift()
        if self._is_samplewise():
            hits = hits.reshape(tp.shape)
            alarms = alarms.reshape(tp.shape)
        return tp + hits, fp + alarms, tn - alarms, fn - hits

    def _final_matrices(self) -> Tensor:
        hits, alarms = self._shift()
        return self.confmat + torch.stack([-alarms, alarms, -hits, hits], -1).unflatten(-1, (2, 2))

    def _completed(self, states: Mapping[str, Any]) -> dict[str, Any]:
        completed = super()._completed(states)
        if AS_LOGITS in completed or AS_LOGITS not in self._defaults:
            return completed
        if not self._is_samplewise():
            return completed | {AS_LOGITS: torch.zeros_like(self._defaults[AS_LOGITS])}
        samples = [len(counts.reshape(-1, *self._label_shape())) for counts in states["tp"]]
        return completed | {AS_LOGITS: list(map(self._no_shift, samples))}

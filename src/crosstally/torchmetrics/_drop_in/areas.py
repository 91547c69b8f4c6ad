"""ROC AUC and average precision with torchmetrics' conventions, in operations that never wait for a device."""

from typing import NamedTuple

import torch
from torch import Tensor


class Points(NamedTuple):
    """Curves, each in a row, from the highest threshold to the lowest."""

    true_positives: Tensor
    false_positives: Tensor
    #: One column each.
    positives: Tensor
    negatives: Tensor

    @classmethod
    def of_matrices(cls, matrices: Tensor) -> "Points":
        """From a matrix for each threshold, in rising order, and perhaps for each class."""
        curves = matrices.reshape(len(matrices), -1, 2, 2).flip(0).transpose(0, 1)
        totals = curves[:, :1].sum(-1)
        return cls(curves[..., 1, 1], curves[..., 0, 1], totals[..., 1], totals[..., 0])


def widened(numbers: Tensor) -> Tensor:
    """As float64, or on MPS, which lacks that, as float32."""
    return numbers.float() if numbers.is_mps else numbers.double()


def _share(part: Tensor, whole: Tensor) -> Tensor:
    """0 of nothing."""
    return widened(part) / whole.masked_fill(whole == 0, 1)


def roc_auc(points: Points, max_fpr: float | None = None) -> Tensor:
    """Up to `max_fpr`, it is standardised after McClish (1989)."""
    recall = _share(points.true_positives, points.positives)
    alarm_rate = _share(points.false_positives, points.negatives)
    area = torch.trapezoid(recall, alarm_rate)
    if max_fpr is None or max_fpr == 1:
        return area
    widths = alarm_rate.clamp(max=max_fpr).diff()
    mean_heights = recall[:, :-1] + recall.diff() * _share(widths, alarm_rate.diff()) / 2
    by_chance = max_fpr**2 / 2
    standardised = (1 + ((widths * mean_heights).sum(1) - by_chance) / (max_fpr - by_chance)) / 2
    return torch.where(recall.any(1) & alarm_rate.any(1), standardised, area)


def average_precision(points: Points) -> Tensor:
    precision = _share(points.true_positives, points.true_positives + points.false_positives)
    found = points.true_positives.diff(prepend=torch.zeros_like(points.positives))
    return _share((found * precision).sum(1), points.positives[:, 0])


def averaged(values: Tensor, positives: Tensor, average: str | None) -> Tensor:
    """Values that are NaN are left out of a mean."""
    if average == "macro":
        return values.nanmean()
    if average == "weighted":
        return _share((values * positives).nansum(), positives.sum())
    if average == "micro":
        return values[0]
    return values

"""The metrics of a matrix whose computation in torchmetrics waits for the device. These serve a `forward` there."""

from typing import Any

import torch
from torch import Tensor

from .areas import widened
from .states import Counting

_SUMMED_AXES = {"true": (-1,), "pred": (-2,), "all": (-2, -1)}


class NormalisedMatrix(Counting):
    def _of_matrices(self, matrices: Tensor) -> Any:
        if self._may_wait() or self.normalize not in _SUMMED_AXES:
            return super()._of_matrices(matrices)
        return (matrices / matrices.sum(_SUMMED_AXES[self.normalize], keepdim=True)).nan_to_num(0)


class Correlation(Counting):
    def _of_matrices(self, matrices: Tensor) -> Any:
        if self._may_wait():
            return super()._of_matrices(matrices)
        matrix = widened(matrices.sum(0) if matrices.ndim == 3 else matrices)
        actual = matrix.sum(1)
        predicted = matrix.sum(0)
        hits = matrix.diagonal().sum()
        rows = matrix.sum()
        covariance = hits * rows - (actual * predicted).sum()
        spread = ((actual * (rows - actual)).sum() * (predicted * (rows - predicted)).sum()).sqrt()
        undefined = torch.zeros_like(spread)
        if len(matrix) == 2:
            undefined = _limit_of_two_classes(2 * hits - rows, rows, torch.cat([actual, predicted]))
        return torch.where(spread > 0, covariance / spread, undefined).float()


def _limit_of_two_classes(lead: Tensor, rows: Tensor, margins: Tensor) -> Tensor:
    """torchmetrics' value where a margin is empty. The `lead` is that of the right predictions over the wrong ones."""
    epsilon = torch.finfo(torch.float32).eps
    limit = lead * (epsilon / (margins + epsilon).prod()).sqrt()
    return torch.where(lead.abs() == rows, lead.sign(), limit)

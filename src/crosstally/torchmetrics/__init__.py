"""Subclasses of ``torchmetrics.Metric`` that count with crosstally."""

from ._confusion import ConfusionMetric
from ._sweep import SweepMetric

__all__ = ["ConfusionMetric", "SweepMetric"]

"""The Brier score and the log loss, each of which is the mean of a loss over the rows."""

from typing import Any

import numpy as np

from .._core.types import FloatArray
from .tallies.sweep_counts import ScoreCounts


def loss_of(metric: str, scores: Any, is_positive: Any, is_one_of_many: bool = False) -> FloatArray:
    """That of a row. Where each class has a score, the log loss takes only that of the true one."""
    if metric == "brier":
        return np.asarray(np.where(is_positive, 1 - scores, scores) ** 2)
    chances = np.where(is_positive, scores, 1 - scores)
    if is_one_of_many:
        chances = np.where(is_positive, chances, 1)
    with np.errstate(divide="ignore"):
        return np.asarray(0.0 - np.log(chances))


def summed(metric: str, histogram: ScoreCounts, scores: tuple[Any, Any], is_one_of_many: bool) -> float:
    """Over the rows of a histogram, of which the negatives have the first `scores` and the positives the second."""
    total = 0.0
    for is_positive, (rows, own) in enumerate(zip(histogram[1:], scores, strict=True)):
        at = rows > 0
        total += float((rows[at] * loss_of(metric, own[at], is_positive, is_one_of_many)).sum())
    return total

"""Scores of a part of the ROC curve: the KS statistic, and the area up to a false positive rate."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .._core.errors import InputError, Words
from .._core.types import Array
from .ranking import reaching
from .tallies.sweep_counts import ScoreCounts


def _rates(histogram: ScoreCounts) -> tuple[Array, Array] | None:
    """The false and the true positive rate at each threshold, and above them all. None without both classes."""
    false_alarms, hits = map(reaching, histogram[1:])
    if not (false_alarms[0] and hits[0]):
        return None
    return false_alarms / false_alarms[0], hits / hits[0]


def ks_bounds(histogram: ScoreCounts, unordered: Array) -> tuple[float, float]:
    """The first is the statistic at the thresholds. Within the `unordered` bins, either class may come first."""
    if (rates := _rates(histogram)) is None:
        return math.nan, math.nan
    fpr, tpr = rates
    found = float(abs(tpr - fpr).max())
    within = np.maximum(tpr[:-1] - fpr[1:], fpr[:-1] - tpr[1:])
    return found, float(within.max(initial=found, where=unordered))


def check_max_fpr(max_fpr: Any) -> float:
    if not isinstance(max_fpr, Real) or not 0 < float(max_fpr) <= 1:
        raise InputError(Words("{max_fpr!s} is {!r}, but must be above 0 and at most 1, such as 0.01.", max_fpr))
    return float(max_fpr)


def partial_auc(histogram: ScoreCounts, max_fpr: float, unordered: Array) -> tuple[float, float, float]:
    """With McClish's (1989) standardisation, under which chance scores 0.5. Then come its two bounds."""
    if (rates := _rates(histogram)) is None:
        return math.nan, math.nan, math.nan
    fpr, tpr = rates
    at = np.flatnonzero((fpr[1:] < max_fpr) & (fpr[1:] < fpr[:-1]))
    widths = np.minimum(fpr[at], max_fpr) - fpr[at + 1]
    # Tied rows make a slope. In a bin that is unordered, the curve may take either corner.
    slope = widths / (fpr[at] - fpr[at + 1]) / 2
    shares = (slope, np.where(unordered[at], 0, slope), np.where(unordered[at], 1, slope))
    areas = (float(widths @ (tpr[at + 1] + share * (tpr[at] - tpr[at + 1]))) for share in shares)
    chance = max_fpr**2 / 2
    estimate, low, high = (min(1.0, (1 + (area - chance) / (max_fpr - chance)) / 2) for area in areas)
    return estimate, low, high

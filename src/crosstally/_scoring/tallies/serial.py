"""Whether samples that lie next to each other have errors that go together, as the rows of one image do.

The test is of the correlation between the ranks of neighbours. tests/stats/test_samples.py has its simulation.
"""

import math

import numpy as np

from ..._core.types import Array, FloatArray
from .entries import NEAR_MISS, POSITIVE, Entries

#: In standard errors. Independent samples pass the first about once in 10,000 times. The others go together: a
#: slighter sign in the errors is enough where the truth is plainly smooth.
_PLAIN = 3.7
_SLIGHT = 1.5
_SMOOTH = 3.5
#: A lower correlation costs an interval under three points of coverage.
_NEGLIGIBLE = 0.1


def go_together(entries: Entries) -> bool:
    """For samples that are numbered in their order, and not folded."""
    if entries.scores is None:
        entries = entries.where((entries.truth >= 0) & (entries.pred > NEAR_MISS))
    if not entries.size:
        return False
    samples = np.unique(entries.clusters, return_inverse=True)[1]
    rows = np.bincount(samples, entries.amounts)

    def correlation(values: Array) -> float:
        return _correlation_of_neighbours(np.bincount(samples, entries.amounts * values) / rows)

    if entries.scores is None:
        in_commonest = entries.truth == np.bincount(entries.truth, entries.amounts).argmax()
        errors = correlation(entries.truth != entries.pred)
        truth = correlation(in_commonest)
    else:
        errors = correlation(_misplacement(entries, entries.scores))
        truth = correlation(entries.pred == POSITIVE)
    error = 1 / math.sqrt(len(rows))
    is_smooth = errors > _SLIGHT * error and truth > _SMOOTH * error
    return errors > _NEGLIGIBLE and (errors > _PLAIN * error or is_smooth)


def _misplacement(entries: Entries, scores: Array) -> FloatArray:
    """For each entry of a sweep, the share of the other class that it is wrongly ordered with."""
    at = np.unique(scores, return_inverse=True)[1]
    is_positive = entries.pred == POSITIVE
    negatives, positives = (np.bincount(at, entries.amounts * side) for side in (~is_positive, is_positive))
    above = (negatives.sum() - negatives.cumsum() + negatives / 2) / (negatives.sum() or 1)
    below = (positives.cumsum() - positives / 2) / (positives.sum() or 1)
    return np.asarray(np.where(is_positive, above[at], below[at]))


def _correlation_of_neighbours(values: FloatArray) -> float:
    # Sums that differ only by rounding are ties.
    _, at, times = np.unique(values.round(12), return_inverse=True, return_counts=True)
    ranks = (times.cumsum() - times / 2)[at] - len(values) / 2
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1))

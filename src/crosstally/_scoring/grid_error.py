"""How far the scores of a sweep on a grid can be from the exact ones, and how far ``exact="auto"`` lets them be."""

import numpy as np

from .._core.errors import InputError, Words
from .._core.types import Array
from . import ranking
from .tallies.sweep_counts import ScoreCounts, SweepCounts

#: If a score can be further than this from the exact one, the rows are read again where they can be.
TOLERANCE = 1e-3
#: Where they cannot, a score whose bounds are further apart than this is refused.
WIDEST_BOUNDS = 0.01


def is_too_coarse(counts: SweepCounts) -> bool:
    """Whether a grid that nobody asked for may put a class's ROC AUC or average precision beyond the tolerance."""
    return counts.automatic and any(_is_too_coarse(counts, histogram) for histogram in counts.histograms)


def _is_too_coarse(counts: SweepCounts, histogram: ScoreCounts) -> bool:
    if not (histogram.positives.any() and histogram.negatives.any()):
        return False
    at = np.flatnonzero(histogram.positives)
    # Most data passes even if every bin is taken to hold several scores, and its rows for weights, which is quicker.
    if _error(histogram, at, histogram.positives[at].astype(np.float64), True) <= TOLERANCE:
        return False
    unordered = counts.upper_edges(histogram) > histogram.thresholds
    return _error(histogram, at, histogram.positives[at], unordered[at]) > TOLERANCE


def _error(histogram: ScoreCounts, at: Array, positives: Array, unordered: Array | bool) -> float:
    """The most by which the order within the bins can move either score. Those `at` these positions have positives."""
    negatives = histogram.negatives[at]
    shares = positives / positives.sum() * unordered
    auc = (shares * negatives).sum() / histogram.negatives.sum() / 2
    lowest, tied, highest = ranking.precisions_within(positives, negatives, ranking.reaching(histogram.negatives)[at])
    return float(max(auc, (shares * (tied - lowest)).sum(), (shares * (highest - tied)).sum()))


class CoarseGridError(InputError):
    pass


def check_bounds(metric: str, low: object, high: object) -> None:
    """The ends are numbers, or arrays with one for each class."""
    lows, highs = np.atleast_1d(np.asarray(low, float), np.asarray(high, float))
    widths = np.nan_to_num(highs - lows)
    if widths.max(initial=0) > WIDEST_BOUNDS:
        at = widths.argmax()
        raise CoarseGridError(
            f"The {metric} lies somewhere from {lows[at]:.4f} to {highs[at]:.4f}. The scores were counted on a grid, "
            "where too many of them share a bin, and could not be read again.",
            f'take bounds("{metric}")',
            Words("count on the host with {exact:True}"),
            Words("take the scores of a bin for tied, with {exact:False}"),
        )

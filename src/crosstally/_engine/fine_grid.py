"""Histograms in bounded memory: exact while the scores are few, and then on the finest grid that fits."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.grid import bins_of

from .._core.sweep_counts import MOST_BITS, Histogram, coarsest, grid_bits

#: The thresholds that are kept: in all, or if that is more, for each class; but never more than the third.
THRESHOLDS, _FOR_EACH_CLASS, _MOST_THRESHOLDS = 2**22, 2**15, 2**26


class Histograms(NamedTuple):
    """The result does not depend on the batches, since some of the scores never need a coarser grid than all do."""

    histograms: Sequence[Histogram]
    #: As for `SweepCounts`.
    bits: int | None = None

    def joined(self, other: "Histograms") -> "Histograms":
        bits = coarsest(self.bits, other.bits)
        classes = zip(self.on_grid(bits).histograms, other.on_grid(bits).histograms, strict=True)
        return Histograms(list(map(Histogram.joined, classes)), bits)

    def on_grid(self, bits: int | None) -> "Histograms":
        if bits is None or bits == self.bits:
            return self
        return Histograms([histogram.on_grid(bits) for histogram in self.histograms], bits)

    def within_the_limit(self, slices: int) -> "Histograms":
        """It is one of so many `slices`, which share the limit."""
        width = len(self.histograms)
        limit = min(max(THRESHOLDS, _FOR_EACH_CLASS * (width * slices - 1)), _MOST_THRESHOLDS) // slices
        if sum(len(histogram.thresholds) for histogram in self.histograms) <= limit:
            return self

        def is_too_fine(bits: int) -> bool:
            bins = (bins_of(histogram.thresholds, bits) for histogram in self.histograms)
            return sum(int(np.count_nonzero(np.diff(each))) + 1 for each in bins) > limit

        choices = range(grid_bits(width), MOST_BITS + 1 if self.bits is None else self.bits)
        fitting = bisect_left(choices, True, key=is_too_fine)
        return self.on_grid(choices[fitting - 1] if fitting else grid_bits(width))

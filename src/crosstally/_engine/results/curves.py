"""The counts of one slice at each threshold: exact while the scores are few, and then on the finest grid that fits."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.contract import Channel
from crosstally_kernels.grid import bins_of

from ..._core.axis import Axis
from ..._core.histogram import Histogram, total
from ..._core.sizes import grid_bits
from ..._inputs.query import Query
from ..._scoring.tallies.sweep_counts import MOST_BITS, ScoreCounts, coarsest
from ..question.projections import IS_POSITIVE, SCORE, SCORE_CLASS, SLICE, Name
from .scores import counted_by_group, with_scores

#: The thresholds that are kept: in all, or if that is more, for each class; but never more than the third.
THRESHOLDS = 2**22
_FOR_EACH_CLASS = 2**15
_MOST_THRESHOLDS = 2**26


class Curves(NamedTuple):
    """The result does not depend on the batches, since some of the scores never need a coarser grid than all do."""

    #: For each channel, and within that for each class.
    channels: Sequence[Sequence[ScoreCounts]]
    #: As for `SweepCounts`.
    bits: int | None = None

    def on_grid(self, bits: int | None) -> "Curves":
        if bits is None or bits == self.bits:
            return self
        return Curves([[counts.on_grid(bits) for counts in classes] for classes in self.channels], bits)

    def within_the_limit(self, slices: int) -> "Curves":
        """It is one of so many `slices`, which share the limit."""
        classes = self.channels[0]
        width = len(classes)
        limit = min(max(THRESHOLDS, _FOR_EACH_CLASS * (width * slices - 1)), _MOST_THRESHOLDS) // slices
        if sum(len(counts.thresholds) for counts in classes) <= limit:
            return self

        def is_too_fine(bits: int) -> bool:
            bins = (bins_of(counts.thresholds, bits) for counts in classes)
            return sum(int(np.count_nonzero(np.diff(each))) + 1 for each in bins) > limit

        choices = range(grid_bits(width), MOST_BITS + 1 if self.bits is None else self.bits)
        fitting = bisect_left(choices, True, key=is_too_fine)
        return self.on_grid(choices[fitting - 1] if fitting else grid_bits(width))


def no_curves(channels: int, width: int, dtype: type, bits: int | None) -> Curves:
    nothing = ScoreCounts(np.zeros(0, dtype), np.zeros(0, np.int64), np.zeros(0, np.int64))
    return Curves([[nothing] * width] * channels, bits)


def channels_of(parts: Mapping[Name, Sequence[Histogram]]) -> list[Channel]:
    """The weights, and their squares if there are weights and all of them have those."""
    every = [part for each in parts.values() for part in each]
    has_squares = any(part.is_weighted for part in every) and all(part.has(Channel.SQUARES) for part in every)
    if has_squares:
        return [Channel.WEIGHT, Channel.SQUARES]
    return [Channel.WEIGHT]


def curves_by_slice(
    parts: Mapping[Name, Sequence[Histogram]], width: int, dtype: type, query: Query
) -> dict[object, Curves]:
    """For histograms of the same scores. A slice is on the coarsest grid that any of its entries is on."""
    channels = channels_of(parts)
    found: defaultdict[object, list[Curves]] = defaultdict(list)
    for name, each in parts.items():
        own: dict[object, list[list[ScoreCounts]]] = {}
        for key, column, counts in counted_by_group(with_scores(name, total(each), dtype), channels, query):
            if key not in own:
                own[key] = list(map(list, no_curves(len(channels), width, dtype, None).channels))
            for classes, in_channel in zip(own[key], counts, strict=True):
                classes[column] = in_channel
        for key, curves in own.items():
            found[key].append(Curves(curves, name.bits))
    return {key: _joined(each) for key, each in found.items()}


def _joined(parts: Sequence[Curves]) -> Curves:
    bits = coarsest(*(part.bits for part in parts))
    channels = zip(*(part.on_grid(bits).channels for part in parts), strict=True)
    return Curves([list(map(ScoreCounts.joined, zip(*each, strict=True))) for each in channels], bits)


def compacted(
    parts: Mapping[Name, Sequence[Histogram]], classes: Axis, dtype: type, query: Query
) -> Iterator[tuple[Name, Histogram]]:
    """Histograms that have about the same counts as those of the same scores, in bounded memory."""
    channels = channels_of(parts)
    is_weighted = any(part.is_weighted for each in parts.values() for part in each)
    slices = curves_by_slice(parts, classes.size, dtype, query)
    for key, curves in slices.items():
        curves = curves.within_the_limit(len(slices))
        sizes = [len(counts.thresholds) for counts in curves.channels[0]]
        rows = 2 * sum(sizes)
        bins = {
            SLICE: np.broadcast_to(np.uint8(0), rows),
            SCORE_CLASS: np.arange(classes.size, dtype=np.min_scalar_type(classes.size)).repeat(2 * np.array(sizes)),
            IS_POSITIVE: np.tile(np.array([0, 1], np.uint8), len(sizes)).repeat(np.repeat(sizes, 2)),
            SCORE: np.concatenate([np.tile(counts.thresholds, 2) for counts in curves.channels[0]]),
        }
        sums = {
            channel if is_weighted else Channel.ROWS: np.concatenate([side for counts in each for side in counts[1:]])
            for channel, each in zip(channels, curves.channels, strict=True)
        }
        axes = {SLICE: Axis((key,)), SCORE_CLASS: classes, IS_POSITIVE: Axis((False, True)), SCORE: None}
        histogram = Histogram(axes, sums, bins)
        yield (
            next(iter(parts))._replace(bits=curves.bits, is_paged=False, grouping=None),
            histogram.where(histogram.channel(Channel.WEIGHT) > 0),
        )

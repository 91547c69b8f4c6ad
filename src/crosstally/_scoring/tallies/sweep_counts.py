"""What a sweep holds: the negatives and positives between consecutive thresholds, and how such counts add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crosstally_kernels.grid import FINEST_BITS, bins_of, edges_of

from ..._core.axis import Axis
from ..._core.errors import InputError, Words, show
from ..._core.labels import show_some
from ..._core.sizes import check_total, exact_sum
from ..._core.types import Array, Label
from .clusters import Clusters, Kind, merged, numbered
from .counts import sum_of_rows
from .entries import NEGATIVE, OTHER, POSITIVE, UNSLICED, Entries

#: For each format of scores, the bits of its mantissa and its lowest exponent.
FORMATS = {"float16": (10, -14), "bfloat16": (7, -126), "float32": (23, -126), "float64": (52, -1022)}


#: The most bits of mantissa for which the number of a bin fits in int64.
MOST_BITS = 50


def coarsest(*bits: int | None) -> int | None:
    """Of some grids, where None is no grid at all."""
    return min((each for each in bits if each is not None), default=None)


def common_format(formats: frozenset[str]) -> str | None:
    """The narrowest format that holds the scores of all of them. None is that of no scores."""
    if len(formats) < 2:
        return next(iter(formats), None)
    if "float64" in formats:
        return "float64"
    return "float32"


class ScoreCounts(NamedTuple):
    """For each threshold in rising order, the rows from it up to the next. Each threshold has some."""

    thresholds: Array
    negatives: Array
    positives: Array

    @classmethod
    def of(cls, scores: Array, negatives: Array, positives: Array) -> "ScoreCounts":
        """From entries in any order, whose scores may repeat."""
        kept = np.flatnonzero((negatives > 0) | (positives > 0))
        order = kept[scores[kept].argsort(kind="stable")]
        scores = scores[order] + scores.dtype.type(0)
        starts = np.flatnonzero(np.append(True, scores[1:] != scores[:-1])[: len(scores)])
        return cls(scores[starts], *(np.add.reduceat(side[order], starts) for side in (negatives, positives)))

    @classmethod
    def joined(cls, parts: Sequence["ScoreCounts"]) -> "ScoreCounts":
        if len(parts) == 1:
            return parts[0]
        return cls.of(*map(np.concatenate, zip(*parts, strict=True)))

    def on_grid(self, bits: int) -> "ScoreCounts":
        return ScoreCounts.of(as_thresholds(bins_of(self.thresholds, bits), bits, self.thresholds.dtype), *self[1:])


def as_thresholds(bins: Array, bits: int, dtype: object) -> Array:
    """The lower edges of bins, in the type of their scores. That holds each exactly, unless it is below its range."""
    with np.errstate(over="ignore"):
        return np.asarray(edges_of(bins, bits)[0].astype(np.float64 if dtype == np.float64 else np.float32))


@dataclass(frozen=True)
class SweepCounts:
    classes: Axis
    #: For one score a row, the position of the positive class. Otherwise each class has a histogram against the rest.
    positive: int | None
    histograms: tuple[ScoreCounts, ...]
    #: The bits of mantissa in its grid. None if the thresholds are the distinct scores.
    bits: int | None
    #: Those that its scores came in.
    formats: frozenset[str]
    dropped: int = 0
    weighted: bool = False
    ignore_index: Label | None = None
    #: Whether the negative class is only a stand-in, because no row has had it and nobody has declared it.
    provisional: bool = False
    #: Whether it is on a grid that nobody asked for, so that a score must not be given if the grid decides it.
    automatic: bool = False
    #: With a score for each class: the sweep of each row's highest score, positive where that class is the true one.
    top: "SweepCounts | None" = None
    #: As for `Counts`. The squares have the same thresholds.
    squares: "SweepCounts | None" = None
    fractional: bool = False
    clusters: Clusters | None = None
    #: Under weights: the rows that were counted, if that is known.
    rows: int | None = None
    #: As for `Counts`. Beside slices, the blank sweep has it.
    defaulted: float = 0

    @property
    def format(self) -> str | None:
        return common_format(self.formats)

    @property
    def is_blank(self) -> bool:
        """Whether it has had no batch, so that its classes say nothing."""
        return self.format is None and not self.dropped

    @property
    def exact(self) -> bool:
        return self.bits is None

    @property
    def total(self) -> int | float:
        sides = self.histograms[0][1:]
        return sum(float(side.sum()) if side.dtype.kind == "f" else exact_sum(side) for side in sides)

    @property
    def counted_rows(self) -> int | None:
        if self.weighted:
            return self.rows
        return int(self.total)

    def blank(self) -> "SweepCounts":
        """No rows of the same classes."""
        empty = tuple(ScoreCounts(*(array[:0].copy() for array in each)) for each in self.histograms)
        top = self.top and self.top.blank()
        emptied = replace(self.bare(), histograms=empty, formats=frozenset(), top=top)
        return replace(emptied, dropped=0, defaulted=0, weighted=False, rows=None)

    def bare(self) -> "SweepCounts":
        """Without what only intervals need."""
        return replace(self, squares=None, fractional=False, clusters=None)

    def known_squares(self) -> "SweepCounts | None":
        if self.weighted:
            return self.squares
        return replace(self.bare(), top=None)

    def after(self, samples: int) -> "SweepCounts":
        """These counts with so many samples before their own."""
        if self.clusters is None:
            return self
        return replace(self, clusters=self.clusters.after(samples))

    def of_class(self, position: int) -> "SweepCounts":
        """With a score for each class: one of them, as True, against the rest."""
        label = self.classes.labels[position]

        def own(entries: Entries) -> Entries:
            found = entries.where(entries.truth == Axis(entries.classes).position(label))
            return found._replace(truth=np.full(found.size, OTHER), classes=())

        return replace(
            self,
            classes=Axis((False, True)),
            positive=1,
            histograms=self.histograms[position : position + 1],
            ignore_index=None,
            top=None,
            squares=self.squares and self.squares.of_class(position),
            clusters=self.clusters and self.clusters.changed(own),
        )

    def on_grid(self, bits: int | None) -> "SweepCounts":
        """These counts on a grid that is no finer than their own."""
        if bits is None or bits == self.bits:
            return self
        top = self.top and self.top.on_grid(coarsest(self.top.bits, max(bits, FINEST_BITS)))
        histograms = tuple(each.on_grid(bits) for each in self.histograms)
        squares = self.squares and self.squares.on_grid(bits)
        clusters = self.clusters and self.clusters.on_grid(bits)
        return replace(self, histograms=histograms, bits=bits, top=top, squares=squares, clusters=clusters)

    def upper_edges(self, histogram: ScoreCounts) -> Array:
        """A bound that the scores of each bin stay below. It is the threshold itself where they all equal that."""
        low = histogram.thresholds.astype(np.float64)
        if self.bits is None:
            return low
        high = edges_of(bins_of(low, self.bits), self.bits)[1]
        mantissa, lowest = FORMATS[self.format or "float64"]
        nearest = np.minimum(abs(low), abs(high))
        spacing = np.ldexp(1.0, np.where(nearest > 0, np.frexp(nearest)[1] - 1, lowest).clip(lowest) - mantissa)
        with np.errstate(invalid="ignore"):
            return np.where((high - low <= spacing) | (low == np.inf), low, high)

    def __add__(self, other: "SweepCounts") -> "SweepCounts":
        return sum_of([self, other.after(numbered(self.clusters))])

    def _in_the_order_of(self, other: "SweepCounts") -> list[ScoreCounts]:
        return [self.histograms[at] for at in other._positions_in(self)]

    def _positions_in(self, other: "SweepCounts") -> list[int]:
        """Where `other` has the histogram that goes with each of these."""
        ours = self.classes.labels
        theirs = other.classes.labels
        if self.positive is None or other.positive is None:
            if self.positive is other.positive and set(ours) == set(theirs):
                return list(other.classes.positions(ours))
        elif ours[self.positive] == theirs[other.positive] and (other.provisional or set(ours) == set(theirs)):
            return [0]
        raise InputError(f"Cannot add a sweep of {self._subject()} and one of {other._subject()}.")

    def _subject(self) -> str:
        labels = self.classes.labels
        if self.positive is None:
            return f"each of {show_some(labels)}"
        return f"{show(labels[self.positive])} against {show(labels[1 - self.positive])}"


def sum_of(parts: Sequence[SweepCounts]) -> SweepCounts:
    """Each histogram is sorted once, however many parts there are."""
    for part in parts:
        if part.ignore_index != parts[0].ignore_index:
            both = show(parts[0].ignore_index), show(part.ignore_index)
            raise InputError(Words("Cannot add sweeps made with {ignore_index!s} {} and {}.", *both))
    # A blank one may hold the clusters of the slices beside it.
    clusters = merged(*(part.clusters for part in parts))
    defaulted = sum(part.defaulted for part in parts)
    parts = [part for part in parts if not part.is_blank] or parts[-1:]
    if len(parts) == 1:
        if clusters is parts[0].clusters and defaulted == parts[0].defaulted:
            return parts[0]
        return replace(parts[0], clusters=clusters, defaulted=defaulted)
    named = next((part for part in parts if not part.provisional), parts[-1])
    check_total(sum(part.total for part in parts))
    bits = coarsest(*(part.bits for part in parts))
    in_order = [part.on_grid(bits)._in_the_order_of(named) for part in parts]
    tops = [part.top for part in parts if part.top is not None]
    weighted = any(part.weighted for part in parts)
    squares = [found for part in parts if weighted and (found := part.known_squares())]
    return replace(
        named,
        histograms=tuple(map(ScoreCounts.joined, zip(*in_order, strict=True))),
        bits=bits,
        formats=frozenset[str]().union(*(part.formats for part in parts)),
        rows=sum_of_rows([part.counted_rows for part in parts]) if weighted else None,
        dropped=sum(part.dropped for part in parts),
        defaulted=defaulted,
        weighted=weighted,
        automatic=any(part.automatic for part in parts),
        top=sum_of(tops) if len(tops) == len(parts) else None,
        squares=sum_of(squares) if len(squares) == len(parts) else None,
        fractional=any(part.fractional for part in parts),
        clusters=clusters and clusters.on_grid(bits),
    )


def as_clusters(sweeps: Sequence[SweepCounts], ids: Sequence[int], kind: Kind, buckets: int = 0) -> Clusters:
    """Each of the sweeps as one cluster."""
    parts = []
    for sweep, cluster in zip(sweeps, ids, strict=True):
        classes = sweep.classes.labels if sweep.positive is None else ()
        for column, (scores, *sides) in enumerate(sweep.histograms):
            for side, amounts in zip((NEGATIVE, POSITIVE), sides, strict=True):
                ones = np.ones(len(scores), np.int64)
                truth = (column if classes else OTHER) * ones
                entries = Entries(
                    cluster * ones, 0 * ones, truth, side * ones, amounts, UNSLICED, classes, scores, buckets
                )
                parts.append(entries.where(amounts > 0))
    return Clusters(kind, tuple(parts), numbered=len(sweeps) * (kind != "ids"))


def side_by_side(sweeps: Sequence[SweepCounts], classes: Axis) -> SweepCounts:
    """Sweeps of one class each, as one that has a class for each of them."""
    bits = coarsest(*(each.bits for each in sweeps))
    squares = [each.squares for each in sweeps if each.squares]

    def as_class(position: int, entries: Entries) -> Entries:
        return entries._replace(truth=np.full(entries.size, position), classes=classes.labels)

    clusters = [each.clusters and each.clusters.changed(partial(as_class, at)) for at, each in enumerate(sweeps)]
    return replace(
        sweeps[0],
        classes=classes,
        positive=None,
        histograms=tuple(each.on_grid(bits).histograms[0] for each in sweeps),
        bits=bits,
        automatic=any(each.automatic for each in sweeps),
        ignore_index=None,
        squares=side_by_side(squares, classes) if len(squares) == len(sweeps) else None,
        clusters=merged(*clusters),
    )

"""The binnings of `crosstally_kernels.contract` as operations on whole arrays, in NumPy, CuPy or torch."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from crosstally_kernels import grid
from crosstally_kernels.buckets import FIRST_FACTOR, SECOND_FACTOR
from crosstally_kernels.contract import (
    APART,
    HIT,
    OUTSIDE,
    OVERFLOW,
    Binning,
    Buckets,
    Edges,
    Grid,
    Lookup,
    Outcome,
    Weights,
)

from .._core.types import Array
from .._inputs.array_libraries import NUMPY, AnyArray, ArrayLibrary
from .._inputs.lookups import bit_pattern


class Binned(NamedTuple):
    """Each row's bin on one axis."""

    bins: AnyArray
    #: No bin is higher than this.
    highest: int


class Binner:
    """Serves the binnings of one fill, and keeps their tables where the arrays are."""

    def __init__(self, binnings: Sequence[Binning], library: ArrayLibrary) -> None:
        self.binnings = binnings
        self._library = library
        self._tables: dict[tuple[int, str], AnyArray] = {}

    def __call__(self, columns: Sequence[AnyArray]) -> list[Binned]:
        """The columns are arrays whose shapes broadcast together, and None for an `Outcome`."""
        found: list[Binned] = []
        for binning, column in zip(self.binnings, columns, strict=True):
            found.append(self.one(binning, column, found))
        return found

    def one(self, binning: Binning, column: AnyArray, earlier: Sequence[Binned] = ()) -> Binned:
        match binning:
            case Lookup():
                return self._look_up(binning, column)
            case Buckets():
                return Binned(_hashed(self._library.integers(column)) & (binning.count - 1), binning.count - 1)
            case Grid():
                return self._put_on_grid(binning, column)
            case Edges():
                return self._count_edges(binning, column)
            case Weights():
                return self._weigh(binning, column)
            case Outcome():
                return self._compare(binning, earlier[binning.first], earlier[binning.second])

    def _table(self, binning: Binning, field: str, beside: AnyArray) -> AnyArray:
        key = id(binning), field
        if key not in self._tables:
            values = getattr(binning, field)
            if values is None:
                assert isinstance(binning, Lookup)
                values = np.append(np.arange(binning.span + 1) + binning.shift, binning.other)
            self._tables[key] = self._library.beside(beside, values.astype(np.int64))
        return self._tables[key]

    def _look_up(self, lookup: Lookup, values: AnyArray) -> Binned:
        library = self._library
        if library.is_float(values):
            return self._look_up_floats(lookup, values)
        reach = None
        if lookup.keys is None:
            reach = library.highest_offset(values, lookup.first)
        if reach is not None and reach <= lookup.span and lookup.table is None and _is_beyond(lookup, reach):
            offset = lookup.shift - lookup.first
            is_bin = not offset and values.dtype.char not in "?LQ"
            return Binned(values if is_bin else library.integers(values) + offset, reach + lookup.shift)

        values = library.integers(values)
        if lookup.keys is None:
            # An offset of -1 takes the last entry of the table too.
            entries = (values - lookup.first if lookup.first else values).clip(-1, lookup.span + 1)
        else:
            keys = self._table(lookup, "keys", values)
            entries = library.sorted_positions(keys, values).clip(0, lookup.span)
            entries = library.where(keys.take(entries) == values, entries, -1)
        bins = library.take(self._table(lookup, "table", values), entries)
        if lookup.apart is not None:
            return self._measured(library.overwritten(bins, values == lookup.apart, APART), APART)
        if lookup.table is None:
            return self._measured(bins, max(lookup.span + lookup.shift, lookup.other))
        return self._measured(bins, int(lookup.table.max()))

    def _look_up_floats(self, lookup: Lookup, values: AnyArray) -> Binned:
        """NaN is one of the other values. A fraction is outside every axis."""
        library = self._library
        integers, is_whole = library.whole_numbers(values)
        bins = library.where(is_whole, self._look_up(lookup, integers).bins, OUTSIDE)
        return self._measured(library.where(values != values, lookup.other, bins), APART)

    def _put_on_grid(self, binning: Grid, scores: AnyArray) -> Binned:
        library = self._library
        numbers = grid_bins(scores, binning.bits, library)
        pages = self._table(binning, "pages", scores).take(numbers >> binning.bits)
        bins = (pages << binning.bits) + (numbers & ((1 << binning.bits) - 1))
        return self._measured(library.where(pages == OUTSIDE, OUTSIDE, bins), OUTSIDE)

    def _count_edges(self, binning: Edges, scores: AnyArray) -> Binned:
        library = self._library
        if library.type_name(scores) != "float64":
            scores = library.converted(scores, "float32")
        dtype = library.type_name(scores)
        key = id(binning), dtype
        if key not in self._tables:
            # Only NaN is sorted after infinity.
            edges = np.append(binning.for_scores_of(dtype), np.array(np.inf, dtype))
            self._tables[key] = library.beside(scores, edges)
        return Binned(library.sorted_positions(self._tables[key], scores), len(binning.values) + 1)

    def _weigh(self, binning: Weights, weights: AnyArray) -> Binned:
        library = self._library
        if not library.is_float(weights):
            return self._measured(library.integers(library.integers(weights) < 0) * binning.other, binning.other)
        is_fraction = library.integers(library.module.floor(weights) != weights)
        return self._measured(
            library.where((weights >= 0) & (weights < math.inf), is_fraction, binning.other), binning.other
        )

    def _compare(self, binning: Outcome, first: Binned, second: Binned) -> Binned:
        bins = self._library.zeros_and_ones(first.bins == second.bins)
        overflowing = [side for side in (first, second) if side.highest >= binning.size]
        for side in overflowing:
            bins = self._library.where(side.bins >= binning.size, OVERFLOW, bins)
        return Binned(bins, OVERFLOW if overflowing else HIT)

    def _measured(self, bins: AnyArray, possible: int) -> Binned:
        """A device would have to wait for the highest bin, so there the highest `possible` one stands in."""
        return Binned(bins, int(bins.max()) if self._library is NUMPY else possible)

    def worst(self, found: Sequence[Binned]) -> AnyArray | None:
        """Each row's highest bin, unless it is known that none is `APART` or `OUTSIDE`."""
        suspects = [each.bins for each in found if each.highest >= OUTSIDE]
        if not suspects:
            return None
        return reduce(self._library.module.maximum, suspects)

    def worst_of_each_row(self, found: Sequence[Binned]) -> AnyArray:
        """As `worst`, and where that is known to be neither, the bins of the first axis."""
        worst = self.worst(found)
        if worst is None:
            return found[0].bins
        return worst


def _is_beyond(lookup: Lookup, reach: int) -> bool:
    """Whether the value that sets rows apart is none of those up to an offset."""
    return lookup.apart is None or (lookup.apart - lookup.first) % 2**64 > reach


def _hashed(ids: AnyArray) -> AnyArray:
    """`buckets_of` in signed integers, since torch has few operations for unsigned ones."""
    for shift, factor in ((30, FIRST_FACTOR), (27, SECOND_FACTOR)):
        ids = (ids ^ ((ids >> shift) & (2 ** (64 - shift) - 1))) * bit_pattern(factor)
    return ids >> 56


def grid_bins(scores: AnyArray, bits: int, library: ArrayLibrary) -> AnyArray:
    """`grid.bins_of` in any library. NaN has the bin of zero."""
    wide = library.converted(scores, "float64")
    return grid.bins_of(library.where(wide == wide, wide, 0), bits, library.module)


def is_inside(found: Sequence[Binned], limits: Sequence[int], worst: AnyArray | None) -> AnyArray | None:
    """Whether each row is within all the limits of a projection. None if it is known that all are."""
    tests = [each.bins < limit for each, limit in zip(found, limits, strict=True) if OUTSIDE > limit <= each.highest]
    if worst is not None:
        tests.append(worst < OUTSIDE)
    if not tests:
        return None
    return reduce(lambda one, other: one & other, tests)


def positions_of(found: Sequence[Binned], strides: Sequence[int], library: ArrayLibrary) -> AnyArray:
    """0 if there is no stride."""
    terms = [(library.integers(each.bins), stride) for each, stride in zip(found, strides, strict=True) if stride]
    if not terms:
        return 0
    (positions, first_stride), *others = sorted(terms, key=lambda term: term[1])
    if first_stride != 1:
        positions = positions * first_stride
    for bins, stride in others:
        positions = library.plus_times(positions, bins, stride)
    return positions


def rows_before_the_first_outside(worst: Array | None, rows: int) -> int:
    if worst is None:
        return rows
    is_outside = worst == OUTSIDE
    if not is_outside.any():
        return rows
    return int(is_outside.argmax())

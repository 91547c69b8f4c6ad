"""Each backend's fill against a row-by-row reading of `crosstally_kernels.contract`."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from crosstally._backends import numba_backend, numpy_backend, require
from crosstally._backends.protocol import HostStorage
from crosstally_kernels import grouping, pairs, program
from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.contract import (
    APART,
    HIT,
    MASK,
    MISS,
    OUTSIDE,
    OVERFLOW,
    SPARE_CELLS,
    Buckets,
    Channel,
    Edges,
    Fill,
    Grid,
    Lookup,
    Outcome,
    Positions,
    Projection,
    Rows,
    Weights,
)
from crosstally_kernels.grid import PAGES, bins_of
from crosstally_kernels.loops.increments import BLOCK
from crosstally_kernels.loops.intrinsics import LANES
from crosstally_kernels.loops.masks import LEAVE_SKEWED, STRETCH
from tests.helpers import slow_except

#: Words before each channel, which no fill may touch.
GUARD = 8
EDGES = [0, LANES, program.BLOCK, BLOCK, 2 * BLOCK, STRETCH * LANES]
lengths = st.builds(lambda edge, off: max(0, edge + off), st.sampled_from(EDGES), st.integers(-1, 1))
#: Each stretch has a length, and a share of rows outside its own dominant cell.
stretches = st.lists(
    st.tuples(lengths, st.sampled_from([0, 0.002, 0.05, LEAVE_SKEWED / LANES, 1])), min_size=1, max_size=3
)


def bin_of(binning, value, earlier):
    match binning:
        case Lookup(first, span, shift, table, other, apart):
            if value == apart:
                return APART
            if not 0 <= value - first <= span:
                return other
            return value - first + shift if table is None else int(table[value - first])
        case Buckets(count):
            return int(buckets_of(np.array([value]))[0]) % count
        case Grid(bits, pages):
            page, step = divmod(int(bins_of(np.array([value]), bits)[0]), 2**bits)
            return OUTSIDE if pages[page] == OUTSIDE else int(pages[page]) * 2**bits + step
        case Edges(edges):
            return len(edges) + 1 if math.isnan(value) else sum(value > edge for edge in edges.tolist())
        case Weights(other):
            return int(value % 1 > 0) if 0 <= value < math.inf else other
        case Outcome(first, second, size):
            if max(earlier[first], earlier[second]) >= size:
                return OVERFLOW
            return HIT if earlier[first] == earlier[second] else MISS


def by_a_plain_loop(fill, rows, words):
    """The rows before the first that is outside an axis, and what those add to each word."""
    columns = [column.values(rows.size) if isinstance(column, Positions) else column for column in rows.columns]
    columns = [[None] * rows.size if column is None else column.tolist() for column in columns]
    sums = np.zeros(words)
    for row, values in enumerate(zip(*columns, strict=True)):
        bins = []
        for binning, value in zip(fill.binnings, values, strict=True):
            bins.append(bin_of(binning, value, bins))
        if APART in bins:
            continue
        if OUTSIDE in bins:
            return row, sums
        weight = 1 if fill.weights is None else values[fill.weights]
        for _, limits, strides, channels in fill.projections:
            if all(found < limit for found, limit in zip(bins, limits, strict=True)):
                position = sum(found * stride for found, stride in zip(bins, strides, strict=True))
                for channel, first in channels.items():
                    sums[first + position] += {Channel.ROWS: 1, Channel.SQUARES: weight**2}.get(channel, weight)
    return rows.size, sums


class Maker:
    """Draws the columns and the binnings of a fill. Each of those comes with its number of bins."""

    def __init__(self, seed, parts, spoiled):
        self.random = np.random.default_rng(seed)
        self.parts = parts
        self.size = sum(length for length, _ in parts)
        self.spoiled = spoiled

    def spoil(self, column, values):
        column[self.random.integers(self.size, size=self.spoiled)] = self.random.choice(values, self.spoiled)
        return column

    def labels(self, dtype, k, is_truth=False, has_table=False):
        random = self.random
        first = 0 if dtype[0] == "u" else -1
        each = [
            np.where(random.random(length) < share, random.integers(k, size=length), random.integers(k))
            for length, share in self.parts
        ]
        column = self.spoil(np.concatenate(each) + first, [first - 1, first + k, -100]).astype(dtype)
        other = int(random.choice([k, OUTSIDE]))
        table = np.append(random.permutation(k), other).astype("u4") if has_table else None
        apart = int(np.array(random.choice([first, -100])).astype(dtype)) if is_truth and random.integers(2) else None
        return Lookup(first, k - 1, 0, table, other, apart), column, k + 1

    def further(self, feature, k):
        random = self.random
        if feature == "mask":
            return MASK, random.random(self.size) < random.choice([0.5, 0.99]), 1
        if feature == "outcome":
            return Outcome(0, 1, k), None, 3
        if feature == "slices":
            return self.labels("i2", 4, has_table=bool(random.integers(2)))
        if feature == "positions":
            run = int(random.choice([1, 7, 600]))
            return Lookup(10, 2), Positions(10, run, 3, int(random.integers(2 * run))), 3
        if feature.startswith("ids"):
            return Buckets(8), random.integers(-(2**40), 2**40, self.size).astype(feature[-2:]), 8
        if feature.startswith("scores"):
            scores = random.choice([0, 0.1, 0.11, 0.7, 1, -3], self.size).astype(feature[-2:])
            used = np.unique(bins_of(scores, 0))
            pages = np.full(PAGES, OUTSIDE, "u4")
            pages[used] = np.arange(len(used))
            return Grid(2, pages), self.spoil(scores, [1e-9]), 4 * len(used)
        if feature.startswith("edges"):
            edges = np.sort(random.choice(np.linspace(-1, 1, 201), random.choice([1, 4, 31, 32, 100]), replace=False))
            scores = random.choice([*edges, *np.nextafter(edges, 2), -np.inf, np.inf, np.nan], self.size)
            return Edges(edges), scores.astype(feature[-2:]), len(edges) + 2
        weights = random.integers(0, 9, self.size).astype(feature[-2:])
        if weights.dtype.kind == "i":
            return Weights(), self.spoil(weights, [-1]), 2
        return Weights(), self.spoil(weights / 4, [-1, np.nan, np.inf]), 2

    def projections(self, sizes, channels):
        """The first keeps every binning. Any other keeps some, and leaves some rows out."""
        word = 0
        found = []
        for number in range(self.random.choice([1, 1, 3])):
            kept = [size if not number or self.random.integers(2) else 1 for size in sizes]
            strides = [math.prod(kept[at + 1 :]) * (size > 1) for at, size in enumerate(kept)]
            limits = [size - 1 if number and size > 1 and self.random.integers(2) else OUTSIDE for size in sizes]
            firsts = {}
            for channel in channels:
                firsts[channel] = word + GUARD
                word += GUARD + math.prod(kept) + SPARE_CELLS
            found.append(Projection(math.prod(kept), tuple(limits), tuple(strides), firsts))
        return tuple(found), word + GUARD


# The types of the two sides, their classes, and what else a fill has. Each of the first few has a tuned loop.
FILLS = [
    "u1 u1 2",
    "i8 i8 2 mask",
    "u1 u1 10 positions",
    "i2 i2 256 table",
    "i8 i8 5 outcome slices",
    "u1 u1 2 mask weights-f4 ids-u4",
    "u1 i8 3 weights-i8 scores-f8 positions",
    "i4 u1 200 scores-f4",
    "u1 u1 2 edges-f4 edges-f8",
    "i1 i1 2 table",
    "u1 i8 12 outcome",
    "i4 i4 14 mask positions",
    "u1 u1 254",
    "i4 i4 6 weights-f8 outcome ids-i8",
    "u1 u1 2 ids-i1 mask slices",
]


@pytest.mark.wide(quick=5)
@pytest.mark.parametrize("name", slow_except(FILLS, *FILLS[:9]))
@pytest.mark.parametrize("backend", slow_except(["numpy", "numba", "torch"], "numpy", "numba"))
@settings(max_examples=15)
@given(
    parts=stretches.filter(lambda parts: any(length for length, _ in parts)),
    seed=st.integers(0, 2**32),
    spoiled=st.sampled_from([0, 0, 1, 3, 2000]),
    all_or_none=st.booleans(),
)
def test_a_fill_equals_a_plain_loop(monkeypatch, backend, name, parts, seed, spoiled, all_or_none):
    monkeypatch.setattr(numba_backend, "FEWEST_ROWS", 1 if seed % 4 else 2**30)
    monkeypatch.setattr(grouping, "ROWS_PER_CELL", 0)
    monkeypatch.setattr(pairs, "ROWS_PER_CELL", 4 * (seed % 2))
    monkeypatch.setattr(numpy_backend, "CHUNK", BLOCK)
    truth_type, pred_type, k, *features = name.split()
    maker = Maker(seed, parts, spoiled)
    has_table = "table" in features
    made = [maker.labels(truth_type, int(k), True, has_table), maker.labels(pred_type, int(k), False, has_table)]
    made += [maker.further(feature, int(k)) for feature in features if feature != "table"]
    binnings, columns, sizes = zip(*made, strict=True)
    channels = [Channel.ROWS]
    if "weights" in name:
        channels += [Channel.WEIGHT, Channel.SQUARES, *[Channel.ESTIMATE] * ("weights-i8" in name)]
    projections, words = maker.projections(sizes, channels)
    fill = Fill(binnings, projections)
    rows = Rows(columns, maker.size)
    storage = HostStorage(words)
    all_or_none &= backend != "torch"

    done = require(backend).filler(fill, storage, rows)(rows, all_or_none)

    inside, expected = by_a_plain_loop(fill, rows, words)
    if all_or_none and inside < rows.size:
        inside, expected = 0, 0 * expected
    assert done == inside
    found = storage.read()[0].astype(float)
    for cells, _, _, firsts in projections:
        for channel, first in firsts.items():
            if channel >= Channel.SQUARES or (channel is Channel.WEIGHT and "weights-f" in name):
                found[first : first + cells] = storage.words[first : first + cells].view(float)
            found[first + cells : first + cells + SPARE_CELLS] = 0
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("row", [0, 70, 2 * BLOCK + 2])
def test_a_square_that_overflows_costs_only_the_interval(count, row):
    labels = np.arange(2 * BLOCK + 3) % 2
    weights = np.full(2 * BLOCK + 3, 0.5)
    assert count(labels, labels, num_classes=2, sample_weight=weights).interval("accuracy").low > 0.99
    weights[row] = 1e200
    cm = count(labels, labels, num_classes=2, sample_weight=weights)
    assert cm.tp().tolist() == [1e200, (BLOCK + 1) / 2]
    with pytest.raises(ct.InputError):
        cm.interval("accuracy")


@pytest.mark.parametrize("more", [{}, {"cluster": np.arange(600_003) % 5}])
def test_byte_counters_carry(count, more):
    """Three cells take turns, so none dominates and each byte wraps many times."""
    labels = np.tile(np.array([3, 299, 7], "i2"), 200_001)
    assert count(labels, labels, num_classes=300, **more).tp()[[3, 7, 299]].tolist() == [200_001] * 3

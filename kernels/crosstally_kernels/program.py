"""A `Fill` as the integers that the general Numba kernel reads, so that one compilation serves every question."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .cache import kernel
from .contract import (
    LINE_BYTES,
    MASK,
    OUTSIDE,
    SPARE_CELLS,
    Array,
    Binning,
    Buckets,
    Channel,
    Edges,
    Fill,
    Grid,
    Lookup,
    Outcome,
    Positions,
    Rows,
)

#: The rows that pass through each axis in turn. Their bins stay in the first cache.
BLOCK = 1024
#: The scratch memory for eight bytes of each. The odd lines keep the blocks out of each other's cache sets.
BLOCK_BYTES = 8 * BLOCK + 5 * LINE_BYTES
#: A small projection is added in this many copies, so that additions to one cell do not wait for each other.
COPIES = 4
_MOST_COPIED_CELLS = 2**12
#: From this many cells, single rows are counted in bytes.
_FEWEST_CELLS_IN_BYTES = 2**14
#: Adding to one cell of a list takes as long as adding to this many in a row.
_CELLS_FOR_A_SCATTER = 16
#: A pass over a block serves this many runs of pages. Empty ones make up their number.
RUNS_AT_ONCE = 4
#: A power of two, so that a score's piece is found without rounding.
SEARCH_PIECES = 2**11
_HASHED_TYPES = ("i4", "i8", "u8")


class Kind(IntEnum):
    LOOKUP = 0
    BUCKETS = 1
    GRID = 2
    INTEGER_WEIGHTS = 3
    FLOAT_WEIGHTS = 4
    OUTCOME = 5
    EDGES = 6


class Step(NamedTuple):
    """One binning.

    A `Grid` has its bits as the shift, and `span` runs of pages in its table. An `Outcome` has its binnings as `first`
    and `span`. `Edges` have `span` edges in their table, and then infinities. For them, see `_search` too.
    """

    kind: int
    #: The bytes of an item, or 0 for `Positions`.
    item: int = 0
    first: int = 0
    span: int = 0
    shift: int = 0
    #: An address, or 0.
    table: int = 0
    other: int = 0
    has_apart: int = 0
    apart: int = 0
    may_be_outside: int = 1


class Target(NamedTuple):
    """One channel of a projection."""

    #: The addresses of its cells, of their copies, and of their low bytes. Each is 0 if there are none.
    cells: int = 0
    copies: int = 0
    low_bytes: int = 0


STEP_WORDS = len(Step._fields)
TARGET_WORDS = len(Target._fields)
CHANNELS = len(Channel)
#: The words before the first step: the numbers of binnings and projections, and the bytes of an item of `repeats`.
HEADER_WORDS = 3
#: The blocks of scratch words that follow those of the binnings.
WORK_BLOCKS = 3 + CHANNELS


def _needs_widening(binning: Binning, column: Array | Positions | None) -> bool:
    """The kernel hashes only int32 and integers of eight bytes."""
    return isinstance(binning, Buckets) and isinstance(column, np.ndarray) and column.dtype.str[1:] not in _HASHED_TYPES


def _runs_of(grid: Grid) -> Array:
    """For each run of pages that are neighbours on the grid and on the axis: its first bin, its bins, and its place."""
    pages = np.flatnonzero(grid.pages != OUTSIDE)
    places = grid.pages[pages].astype(np.int64)
    starts = np.flatnonzero((np.diff(pages, prepend=-2) != 1) | (np.diff(places, prepend=-2) != 1))
    lengths = np.diff(starts, append=len(pages))
    runs = np.zeros((RUNS_AT_ONCE * max(1, math.ceil(len(starts) / RUNS_AT_ONCE)), 3), np.uint32)
    runs[: len(starts)] = np.column_stack([pages[starts], lengths, places[starts]]) << grid.bits
    return runs


def _search(edges: Array, kept: list[object]) -> Step:
    """A score's search among edges begins at those of its own piece of the unit interval, where most scores lie.

    `first` is the address of the number of edges before each piece, and `shift` the first step of a binary search.
    """
    pieces = (edges.clip(0, 1) * SEARCH_PIECES).astype(np.int64)
    before = pieces.searchsorted(np.arange(SEARCH_PIECES + 2)).astype(np.uint32)
    reach = 1 << int(np.diff(before).max()).bit_length()
    table = np.append(edges, np.full(reach, np.inf, edges.dtype))
    kept += [before, table]
    return Step(Kind.EDGES, edges.itemsize, before.ctypes.data, len(edges), reach // 2, table.ctypes.data)


def _step(binning: Binning, column: Array | Positions | None, kept: list[object]) -> Step:
    """Any table that it makes is added to those that are `kept` alive."""
    if isinstance(binning, Outcome):
        return Step(Kind.OUTCOME, first=binning.first, span=binning.second, other=binning.size)
    item = 0
    if isinstance(column, np.ndarray):
        item = column.itemsize
    if isinstance(binning, Lookup):
        table = 0
        if binning.table is not None:
            table = binning.table.ctypes.data
        apart = (binning.apart is not None, binning.apart or 0)
        return Step(
            Kind.LOOKUP,
            item,
            binning.first,
            binning.span,
            binning.shift,
            table,
            binning.other,
            *apart,
            binning is not MASK,
        )
    if isinstance(binning, Buckets):
        return Step(Kind.BUCKETS, 8 if _needs_widening(binning, column) else item, span=binning.count - 1)
    if isinstance(binning, Grid):
        runs = _runs_of(binning)
        kept.append(runs)
        return Step(Kind.GRID, item, span=len(runs), shift=binning.bits, table=runs.ctypes.data)
    assert isinstance(column, np.ndarray)
    if isinstance(binning, Edges):
        return _search(binning.for_scores_of(column.dtype.name), kept)
    if column.dtype.kind == "f":
        kind = Kind.FLOAT_WEIGHTS
    else:
        kind = Kind.INTEGER_WEIGHTS
    return Step(kind, item, other=binning.other)


class LowBytes:
    """The rows that programs have counted in a byte for each cell, and not yet added to their one storage."""

    def __init__(self, storage: Array) -> None:
        self._storage = storage
        self._by_first_word: dict[int, Array] = {}

    def of_channel(self, first_word: int, cells: int) -> Array:
        if first_word not in self._by_first_word:
            self._by_first_word[first_word] = np.zeros(cells + SPARE_CELLS, np.uint8)
        return self._by_first_word[first_word]

    def settle(self) -> None:
        """Move them to the storage."""
        for first_word, low_bytes in self._by_first_word.items():
            used: Array | slice = slice(None)
            if np.count_nonzero(low_bytes) < len(low_bytes) // _CELLS_FOR_A_SCATTER:
                used = np.flatnonzero(low_bytes != 0)
            self._storage[first_word : first_word + len(low_bytes)][used] += low_bytes[used]
            low_bytes[used] = 0


class Program:
    """Fills one storage from rows whose columns have the types of `example`. Only one thread may use it at a time.

    Integer weights are int64, and scores and other weights are float32 or float64.
    """

    def __init__(self, fill: Fill, storage: Array, example: Rows, low_bytes: LowBytes | None = None) -> None:
        """It holds rows back in any `low_bytes`, but none of a call with `all_or_none`."""
        #: The program holds only the addresses of these.
        self._kept: list[object] = [fill, storage]
        self._address = storage.ctypes.data
        self._low_bytes = low_bytes
        words = [len(fill.binnings), len(fill.projections), 0 if example.repeats is None else example.repeats.itemsize]
        for binning, column in zip(fill.binnings, example.columns, strict=True):
            words += _step(binning, column, self._kept)
        for projection in fill.projections:
            words += [projection.cells, *projection.limits, *projection.strides]
            for channel in Channel:
                is_one_a_row = channel is Channel.ROWS and example.repeats is None
                words += self._target(projection.channels.get(channel), projection.cells, is_one_a_row)

        self._words = np.array(words, np.int64)
        self._scratch = np.empty(((len(fill.binnings) + WORK_BLOCKS) * BLOCK_BYTES + LINE_BYTES) // 8, np.int64)
        self._kernel = kernel("fill.filling")
        pairs = list(enumerate(zip(fill.binnings, example.columns, strict=True)))
        #: The columns that the kernel cannot read as they are.
        self._converted = [at for at, pair in pairs if isinstance(pair[1], Positions) or _needs_widening(*pair)]

    def _target(self, first_word: int | None, cells: int, is_one_a_row: bool) -> Target:
        if first_word is None:
            return Target()
        address = self._address + 8 * first_word
        if self._low_bytes and is_one_a_row and cells >= _FEWEST_CELLS_IN_BYTES:
            return Target(address, low_bytes=self._low_bytes.of_channel(first_word, cells).ctypes.data)
        if cells > _MOST_COPIED_CELLS:
            return Target(address)
        copies = np.zeros(COPIES * (cells + SPARE_CELLS), np.int64)
        self._kept.append(copies)
        return Target(address, copies.ctypes.data)

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        """Returns how many rows it has added."""
        arrays = [*rows.columns, rows.repeats, rows.squares]
        for at in self._converted:
            arrays[at] = np.array(arrays[at], np.int64)
        return self._kernel(self._words, tuple(arrays), self._scratch, rows.size, all_or_none)  # type: ignore[no-any-return]

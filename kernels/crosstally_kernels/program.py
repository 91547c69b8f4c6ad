"""A `Fill` as the integers that the general Numba kernel reads, so that one compilation serves every question."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .cache import kernel
from .contract import SPARE_CELLS, Array, Binning, Buckets, Channel, Fill, Grid, Lookup, Outcome, Positions, Rows

#: The rows that pass through each axis in turn. Their bins stay in the first cache.
BLOCK = 1024
#: A small projection is added in this many copies, so that additions to one cell do not wait for each other.
COPIES = 4
_MOST_COPIED_CELLS = 2**12
_HASHED_TYPES = ("i4", "i8", "u8")


class Kind(IntEnum):
    LOOKUP = 0
    BUCKETS = 1
    GRID = 2
    INTEGER_WEIGHTS = 3
    FLOAT_WEIGHTS = 4
    OUTCOME = 5


class Step(NamedTuple):
    """One binning. A `Grid` has its bits as the shift, and an `Outcome` its binnings as `first` and `span`."""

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


class Target(NamedTuple):
    """One channel of a projection."""

    #: The addresses of its cells, and of their copies. Either is 0 if there are none.
    cells: int = 0
    copies: int = 0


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


def _step(binning: Binning, column: Array | Positions | None) -> Step:
    if isinstance(binning, Outcome):
        return Step(Kind.OUTCOME, first=binning.first, span=binning.second, other=binning.size)
    item = column.itemsize if isinstance(column, np.ndarray) else 0
    if isinstance(binning, Lookup):
        table = 0 if binning.table is None else binning.table.ctypes.data
        apart = (binning.apart is not None, binning.apart or 0)
        return Step(Kind.LOOKUP, item, binning.first, binning.span, binning.shift, table, binning.other, *apart)
    if isinstance(binning, Buckets):
        return Step(Kind.BUCKETS, 8 if _needs_widening(binning, column) else item, span=binning.count - 1)
    if isinstance(binning, Grid):
        return Step(Kind.GRID, item, shift=binning.bits, table=binning.pages.ctypes.data)
    assert isinstance(column, np.ndarray)
    kind = Kind.FLOAT_WEIGHTS if column.dtype.kind == "f" else Kind.INTEGER_WEIGHTS
    return Step(kind, item, other=binning.other)


class Program:
    """Fills one storage from rows whose columns have the types of `example`. Only one thread may use it at a time.

    Integer weights are int64, and scores and other weights are float32 or float64.
    """

    def __init__(self, fill: Fill, storage: Array, example: Rows) -> None:
        #: The program holds only the addresses of these.
        self._kept: list[object] = [fill, storage]
        words = [len(fill.binnings), len(fill.projections), 0 if example.repeats is None else example.repeats.itemsize]
        for binning, column in zip(fill.binnings, example.columns, strict=True):
            words += _step(binning, column)
        for projection in fill.projections:
            words += [projection.cells, *projection.limits, *projection.strides]
            for channel in Channel:
                words += self._target(storage, projection.channels.get(channel), projection.cells)

        self._words = np.array(words, np.int64)
        self._scratch = np.empty((len(fill.binnings) + WORK_BLOCKS) * BLOCK, np.int64)
        self._kernel = kernel("fill.filling")
        pairs = list(enumerate(zip(fill.binnings, example.columns, strict=True)))
        #: The columns that the kernel cannot read as they are.
        self._converted = [at for at, pair in pairs if isinstance(pair[1], Positions) or _needs_widening(*pair)]

    def _target(self, storage: Array, first_word: int | None, cells: int) -> Target:
        if first_word is None:
            return Target()
        address = storage.ctypes.data + storage.itemsize * first_word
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

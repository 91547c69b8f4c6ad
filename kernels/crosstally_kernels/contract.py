"""What every backend does: give each row a bin on each axis, and add its amounts at the position that those give.

A `Fill` has a *binning* for each axis, and any number of `Projection`s of those axes. Its storage is one vector of
eight-byte words, in which each channel of each projection has its cells, and then `SPARE_CELLS` that nobody reads.

Two bins lie beyond every axis. A row that is `APART` on any axis is passed over. Any other row that is `OUTSIDE` an
axis cannot be placed: on the host the fill stops before it, and a device, which cannot stop, takes note of it.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

OUTSIDE = 2**32 - 2
APART = 2**32 - 1
#: Rows that a projection leaves out are added here, so that inner loops need no branch.
SPARE_CELLS = 1
LINE_BYTES = 64


class Lookup(NamedTuple):
    """The binning of integers. Values of 64 unsigned bits are given as the signed integers with the same bits.

    The values `first` to ``first + span`` have the bins from `shift` on, or with a `table`, its entries. All other
    values have the bin `other`, which is also the last entry of a table.
    """

    first: int = 0
    span: int = 0
    shift: int = 0
    #: As uint32.
    table: Array | None = None
    other: int = OUTSIDE
    #: The value that sets its row apart.
    apart: int | None = None
    #: For values too sparse for a range: the sorted int64 value of each entry of the table.
    keys: Array | None = None


#: Sets apart the rows that have a zero.
MASK = Lookup(other=0, apart=0)


class Buckets(NamedTuple):
    """The binning of integers by the hash of `buckets`. Their `count` is a power of two."""

    count: int  # type: ignore[assignment]


class Grid(NamedTuple):
    """The binning of scores on the grid of `grid`. NaN is in the bin of zero."""

    bits: int
    #: As uint32, for each page: its position among the pages of the axis, or `OUTSIDE`.
    pages: Array


class Edges(NamedTuple):
    """The binning of scores by how many edges they exceed. NaN has the bin after those."""

    #: As float64, in rising order.
    values: Array

    def for_scores_of(self, dtype: str) -> Array:
        """The edges in float32 or float64. They are rounded down, so that every score exceeds the same ones."""
        with np.errstate(over="ignore"):
            nearest = self.values.astype(dtype)
            return np.where(nearest > self.values, np.nextafter(nearest, -np.inf), nearest)


class Weights(NamedTuple):
    """The binning of the column that holds the weights."""

    #: The bin of a weight that is negative, infinite or NaN.
    other: int = OUTSIDE


#: The bins of `Weights`.
WHOLE = 0
FRACTION = 1


class Outcome(NamedTuple):
    """The binning by whether two earlier binnings agree. Each has `size` bins, and perhaps an overflow bin."""

    first: int
    second: int
    size: int


#: The bins of `Outcome`.
MISS = 0
HIT = 1
OVERFLOW = 2

Binning: TypeAlias = Lookup | Buckets | Grid | Edges | Weights | Outcome


class Channel(IntEnum):
    #: As int64.
    ROWS = 0
    #: As int64 for integer weights, and as float64 for others.
    WEIGHT = 1
    #: As float64.
    SQUARES = 2
    #: Integer weights as float64, which shows whether their exact sum has wrapped around.
    ESTIMATE = 3


class Projection(NamedTuple):
    """A row's position is the sum of its bins times the `strides`. It is left out if a bin reaches its limit."""

    cells: int
    limits: tuple[int, ...]
    strides: tuple[int, ...]
    #: The word of the storage at which each channel begins.
    channels: Mapping[Channel, int]


class Fill(NamedTuple):
    binnings: tuple[Binning, ...]
    projections: tuple[Projection, ...]

    @property
    def weights(self) -> int | None:
        """The number of the binning whose column holds the weights."""
        kinds = list(map(type, self.binnings))
        if Weights not in kinds:
            return None
        return kinds.index(Weights)


class Positions(NamedTuple):
    """A column that needs no memory. Row i has the value ``first + (offset + i) // run % period``."""

    first: int
    run: int
    period: int
    offset: int = 0

    def after(self, rows: int) -> "Positions":
        return self._replace(offset=self.offset + rows)

    def values(self, rows: int) -> Array:
        first, run, period, offset = self
        start = offset // run
        stop = (offset + rows - 1) // run + 1
        column: Array
        if stop <= period:
            column = np.arange(first + start, first + stop)
        else:
            numbers = np.arange(first, first + period, dtype=np.int32 if first + period < 2**31 else np.int64)
            column = np.tile(np.roll(numbers, -start), -((start - stop) // period))[: stop - start]
        if run == 1:
            return column
        ends = (np.arange(start, stop + 1) * run).clip(offset, offset + rows)
        return column.repeat(np.diff(ends))


class Rows(NamedTuple):
    """What one fill reads. On the host, each array is a contiguous and aligned vector in native byte order."""

    #: One for each binning: an array, `Positions`, or for an `Outcome`, None.
    columns: Sequence[Any]
    size: int
    #: Where equal rows were grouped: how many each entry stands for, and the sum of their squared weights.
    repeats: Array | None = None
    squares: Array | None = None


class Scores(NamedTuple):
    """Rows of scores, which a backend turns into predictions."""

    #: Floats as the signed integers with their bits. The classes run along the last axis.
    bits: Array
    #: The bits of infinity, which tell the formats of one size apart.
    infinity: int
    #: The rows meant, in the C order of the other axes.
    start: int
    stop: int

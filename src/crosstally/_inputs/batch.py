"""The arguments of one call: their shapes, and how they are cut into pieces."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.types import Array
from .codes import Codes, encode, read_mask, read_weights
from .columns import Block, Column, Values, as_column, from_array
from .scores import ScoreTable, Threshold, thresholded
from .shapes import check_shapes, check_spread, is_column

#: The most rows in a piece that is a view of the input, and in one that has to be converted.
VIEW_ROWS, COPY_ROWS = 2**25, 2**17


class Piece(NamedTuple):
    """Rows that are ready for a kernel. They start `offset` rows into `block`."""

    truth: Codes
    pred: Codes | Scores
    where: Array | None
    weights: Array | None
    batch: "Batch"
    block: Block
    third: Codes | None = None
    offset: int = 0

    @property
    def size(self) -> int:
        return len(self.truth.values)

    def part(self, start: int, stop: int | None = None) -> "Piece":
        rows = slice(start, stop)
        where, weights = (None if array is None else array[rows] for array in (self.where, self.weights))
        truth, pred = self.truth.part(rows), self.pred.part(rows)
        third = None if self.third is None else self.third.part(rows)
        return Piece(truth, pred, where, weights, self.batch, self.block, third, self.offset + start)

    def position(self, row: int) -> tuple[int, ...]:
        """The index of `row` in the caller's array."""
        order = self.batch.order
        within = np.unravel_index(self.offset + row, [self.block[a].stop - self.block[a].start for a in order])
        return tuple(rows.start + int(within[order.index(axis)]) for axis, rows in enumerate(self.block))


def _subscript(name: str, position: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, position))}]"


class Names(NamedTuple):
    """What messages call the columns."""

    truth: str = "y_true"
    pred: str = "y_pred"
    third: str = "by"
    weights: str = "sample_weight"
    #: Whether the third column holds predictions.
    compared: bool = False
    #: Names a value, from its column's name and its index.
    place: Callable[[str, tuple[int, ...]], str] = _subscript

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.truth, self.pred, self.third

    @property
    def sides(self) -> int:
        """How many of the columns, from the first, hold classes."""
        return 3 if self.compared else 2


class Batch:
    """Truth, predictions, mask and weights, brought to one shape without a copy.

    `third` is one more column of labels: the slices, or a second model's predictions.
    """

    def __init__(
        self,
        y_true: Any,
        y_pred: Any,
        scores: Any = None,
        where: Any = None,
        weights: Any = None,
        third: Any = None,
        class_axis: int = -1,
        threshold: Threshold | None = None,
        names: Names = Names(),  # noqa: B008
    ) -> None:
        truth = as_column(y_true, names.truth)
        self.pred: Column | ScoreTable
        if scores is None:
            pred = as_column(y_pred, names.pred)
            check_shapes(truth.shape, pred.shape, names.pred)
            self.pred = _squeezed(pred)
        elif threshold is not None:
            self.pred = _squeezed(thresholded(scores, truth.shape, threshold))
        else:
            self.pred = ScoreTable(scores, truth.shape, class_axis)
        self.truth, self.names = _squeezed(truth), names if scores is None else names._replace(pred=self.pred.name)
        self.shape = self.truth.shape
        self.size = math.prod(self.shape)
        #: The scores in a row, or 1; and the size of the batch in rows of labels that take as long.
        self.width = self.pred.width if isinstance(self.pred, ScoreTable) else 1
        self.work = self.size * self.width
        self.where = None if where is None else self._per_row(as_column(where, "where"))
        self.weights = None if weights is None else self._per_row(as_column(weights, "sample_weight"))
        self.third = None if third is None else self._third(as_column(third, names.third))
        columns = (self.truth, self.pred, self.where, self.weights, self.third)
        self.columns = [column for column in columns if isinstance(column, Column)]
        # Follow the truth's layout in memory, so that Fortran order and transposes are read without a copy.
        self.order = list(range(len(self.shape)))
        if len(self.shape) > 1 and self.width == 1 and (array := self.truth.array) is not None:
            self.order.sort(key=lambda axis: -abs(array.strides[axis]))

    def _third(self, column: Column) -> Column:
        if self.names.compared:
            check_shapes(self.shape, column.shape, column.name)
        return self._per_row(column)

    def _per_row(self, given: Column) -> Column:
        check_spread(given.name, given.shape, self.shape)
        column = _squeezed(given)
        if column.shape == self.shape:
            return column

        def read(block: Block) -> Values:
            shape = [rows.stop - rows.start for rows in block]
            spread = (slice(None), *[None] * (len(block) - 1))
            data, missing, dictionary = column.read(block[:1])
            missing = None if missing is None else np.broadcast_to(missing[spread], shape)
            return Values(np.broadcast_to(data[spread], shape), missing, dictionary)

        return Column(column.name, self.shape, read, None, column.edges)

    @property
    def is_view(self) -> bool:
        """Whether the kernels can read every column, scores aside, where it lies."""
        for column in self.columns:
            array = column.array
            if array is None or not (array.flags.aligned and array.dtype.isnative):
                return False
            ready = array.dtype in (np.int64, np.float64) if column is self.weights else array.dtype.kind in "iub"
            if not (ready and array.transpose(self.order).flags.c_contiguous):
                return False
        return True

    def blocks(self, shares: int = 1) -> Iterator[Block]:
        """Cover the rows, in memory order, with blocks that `shares` threads can divide evenly."""
        if self.size == 0:
            return
        limit = COPY_ROWS if self.size <= COPY_ROWS or not self.is_view else VIEW_ROWS
        if isinstance(self.pred, ScoreTable):
            limit = min(limit, math.ceil((VIEW_ROWS if self.pred.is_view else COPY_ROWS) / self.width))
        if self.size <= limit and shares == 1 and not any(column.edges for column in self.columns):
            yield tuple(slice(0, length) for length in self.shape)
            return
        room = math.ceil(self.size / (math.ceil(self.size / limit / shares) * shares))
        cuts = {}
        for axis in reversed(self.order):
            length = self.shape[axis]
            step = max(1, min(room, length))
            room //= length
            edges = (edge for column in self.columns for edge in column.edges) if axis == 0 else ()
            cuts[axis] = [slice(*ends) for ends in pairwise(sorted({*range(0, length, step), *edges, length}))]
        for chosen in product(*(cuts[axis] for axis in self.order)):
            yield tuple(chosen[self.order.index(axis)] for axis in range(len(chosen)))

    def read(self, block: Block) -> Piece:
        def values(column: Column) -> Values:
            data, missing, dictionary = column.read(block)
            missing = None if missing is None else missing.transpose(self.order)
            return Values(data.transpose(self.order), missing, dictionary)

        truth = encode(values(self.truth), self.truth.name)
        return Piece(
            truth,
            Scores(self.pred.read(block), self.pred.infinity, 0, len(truth.values))
            if isinstance(self.pred, ScoreTable)
            else encode(values(self.pred), self.pred.name),
            None if self.where is None else read_mask(values(self.where)),
            None if self.weights is None else read_weights(values(self.weights)),
            self,
            block,
            None if self.third is None else encode(values(self.third), self.third.name),
        )


def _squeezed(column: Column) -> Column:
    """(N, 1) as (N,)."""
    if not is_column(column.shape):
        return column
    if column.array is not None:
        return from_array(column.array[:, 0], column.name)

    def read(block: Block) -> Values:
        data, missing, dictionary = column.read((block[0], slice(0, 1)))
        return Values(data[:, 0], None if missing is None else missing[:, 0], dictionary)

    return Column(column.name, column.shape[:1], read)

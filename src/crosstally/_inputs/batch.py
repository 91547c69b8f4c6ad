"""The columns of one call on the host: their shapes, and how they are cut into regions and read as blocks."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.errors import InputError
from .._core.types import Array
from .arguments import Arguments
from .block import Block, Positions
from .codes import Codes, combined, factorize, read_mask, read_weights
from .columns import Column, Region, Values, from_array
from .encoder import Encoder
from .libraries import as_column
from .lookups import TABLE_SPAN
from .ragged import Sequences
from .scores import ScoreTable, is_widened, read_scores, rounded
from .shapes import check_one_score_a_row, check_shapes, check_spread, is_column, squeezed

#: The most rows in a block that is a view of the input. For one that is converted, see `Encoder.block_rows`.
VIEW_ROWS = 2**25
#: The most rows whose arg max is held at a time.
_SCORED_ROWS = 2**20
#: Measured for `Batch.cost`: by the kind of a column; and for an arg max, for each row and for each score.
_ENCODING_COST = {"f": 0.2, "stored": 2.5, "sparse": 5, "O": 11, "U": 28, "S": 20, "T": 28}
_ARG_MAX_COST = (1.2, 0.075)
_SWEEP_COST = 8
_FEW_ROWS = 256


class Batch:
    """Truth, predictions, slices, mask and weights, brought to one shape without a copy."""

    def __init__(self, given: Arguments) -> None:
        self.given, names = given, given.names
        has_table = given.scores is not None and given.threshold is None
        data = (given.truth, None if has_table else given.pred if given.scores is None else given.scores, None)
        truth, pred, _, where, weights, *further = [
            None if column is None and slot else as_column(column, name)
            for slot, (column, name) in enumerate(zip((*data, *given.data[3:]), given.data_names, strict=True))
        ]
        assert truth is not None
        self._sequences = None
        if truth.lengths is not None or (pred and pred.lengths is not None):
            sequences = self._sequences = Sequences(truth, names)
            truth, pred = sequences.truth, pred and sequences.flat(pred, True)
            where, weights = (column and sequences.flat(column, False) for column in (where, weights))
            further = [column and sequences.flat(column, at < given.models) for at, column in enumerate(further, 1)]
        elif ragged := [column for column in (where, weights, *further) if column and column.lengths is not None]:
            raise InputError(f"{ragged[0].name} holds a sequence in each row, but the labels hold one value a row.")

        self.pred: Column | ScoreTable
        if pred is None:
            self.pred = ScoreTable(given.scores, truth.shape, given.class_axis)
        elif given.threshold is None:
            check_shapes(truth.shape, pred.shape, names.pred)
            self.pred = _squeezed(pred)
        else:
            check_one_score_a_row(pred.shape, truth.shape)
            self.pred = _squeezed(pred)
        self.truth = _squeezed(truth)
        self.shape = self.truth.shape
        self.size = math.prod(self.shape)
        #: The scores in a row, or 1; and the size of the batch in rows of labels that take as long.
        self.width = self.pred.width if isinstance(self.pred, ScoreTable) else 1
        self.work = self.size * self.width

        self.where, self.weights = where and self._per_row(where), weights and self._per_row(weights)
        #: The predictions of any further models, and then the columns of slices.
        self.further = [self._further(column, at < given.models) for at, column in enumerate(further, 1) if column]
        columns = (self.truth, self.pred, self.where, self.weights, *self.further)
        self.columns = [column for column in columns if isinstance(column, Column)]

        # Follow the truth's layout in memory, so that Fortran order and transposes are read without a copy.
        self._order = list(range(len(self.shape)))
        if len(self.shape) > 1 and self.width == 1 and (array := self.truth.array) is not None:
            self._order.sort(key=lambda axis: -abs(array.strides[axis]))

    def _further(self, column: Column, is_model: bool) -> Column:
        if is_model:
            check_shapes(self.shape, column.shape, column.name)
        if squeezed(column.shape) == self.shape:
            return self._per_row(column)

        def read(region: Region) -> Values:
            # One value a sample is encoded before it is spread over the sample's rows.
            values, dictionary = factorize(Encoder().labels(column.read(region), column.name))
            shape = [rows.stop - rows.start for rows in region]
            return Values(values.astype(np.min_scalar_type(len(dictionary or ()))).reshape(shape), None, dictionary)

        return self._per_row(Column(column.name, column.shape, read, None, column.edges))

    def _per_row(self, given: Column) -> Column:
        check_spread(given.name, given.shape, self.shape)
        column = _squeezed(given)
        if column.shape == self.shape:
            return column

        def read(region: Region) -> Values:
            shape = [rows.stop - rows.start for rows in region]
            spread = (slice(None), *[None] * (len(region) - 1))
            data, missing, dictionary = column.read(region[:1])
            missing = None if missing is None else np.broadcast_to(missing[spread], shape)
            return Values(np.broadcast_to(data[spread], shape), missing, dictionary)

        return Column(column.name, self.shape, read, None, column.edges)

    @property
    def lengths(self) -> Array | None:
        """If each row holds a sequence of labels, their lengths."""
        return None if self._sequences is None else self._sequences.truth.lengths

    @property
    def is_view(self) -> bool:
        """Whether the kernels can read every column, tables of scores aside, where it lies."""
        converted = self.weights is not None or self.given.threshold is not None or self.given.tupled
        return not converted and all(
            (array := column.array) is not None
            and array.dtype.kind in "iub"
            and array.flags.aligned
            and array.dtype.isnative
            and array.transpose(self._order).flags.c_contiguous
            for column in self.columns
        )

    @property
    def cost(self) -> int:
        """The rows of integer labels that NumPy counts in the time that it needs for this batch."""
        if self.size < _FEW_ROWS:
            return self.work
        labels = [self.truth, *self.further, self.pred if self.given.scores is None else None]
        factor = 1 + sum(_extra_cost(column) for column in labels if isinstance(column, Column))
        factor += len(self.further) * (4 if self.given.models > 1 else 1.5) + (self.weights is not None)
        factor += _SWEEP_COST * self.width * self.given.swept
        return int(self.size * (factor + (_ARG_MAX_COST[0] + _ARG_MAX_COST[1] * self.width if self.width > 1 else 0)))

    def regions(self, converted: int, shares: int = 1, most: int | None = None) -> Iterator[Region]:
        """Cover the rows, in memory order, with regions that `shares` threads can divide evenly.

        A region has at most `most` rows, and if it must be converted, at most `converted`.
        """
        if self.size == 0:
            return
        limit = most or (converted if self.size <= converted or not self.is_view else VIEW_ROWS)
        if isinstance(self.pred, ScoreTable):
            limit = min(limit, _SCORED_ROWS, math.ceil((VIEW_ROWS if self.pred.is_view else converted) / self.width))
        if self.size <= limit and shares == 1 and not any(column.edges for column in self.columns):
            yield tuple(slice(0, length) for length in self.shape)
            return
        room = math.ceil(self.size / (math.ceil(self.size / limit / shares) * shares))
        cuts = {}
        for axis in reversed(self._order):
            length = self.shape[axis]
            step = max(1, min(room, length))
            room //= length
            edges = (edge for column in self.columns for edge in column.edges) if axis == 0 else ()
            cuts[axis] = [slice(*ends) for ends in pairwise(sorted({*range(0, length, step), *edges, length}))]
        for chosen in product(*(cuts[axis] for axis in self._order)):
            yield tuple(chosen[self._order.index(axis)] for axis in range(len(chosen)))

    def blocks(self, encoder: Encoder, most: int | None = None) -> Iterator[Block]:
        return (self.read(region, encoder) for region in self.regions(encoder.block_rows, most=most))

    def read(self, region: Region, encoder: Encoder) -> Block:
        def values(column: Column) -> Values:
            found = column.read(region)
            if len(region) == 1:
                return found
            missing = None if found.missing is None else found.missing.transpose(self._order)
            return Values(found.data.transpose(self._order), missing, found.dictionary)

        def codes(column: Column) -> Codes:
            hashed = encoder.text(column.stored, region, column.name) if column.stored else None
            return hashed or encoder.labels(values(column), column.name)

        given, truth, scores = self.given, codes(self.truth), None

        def sides(column: Column, data: Any, lowest: float) -> tuple[Codes, tuple[Array, str]]:
            assert given.threshold is not None
            floats, dtype = read_scores(values(column), is_widened(data))
            return Codes(encoder.sides(floats, rounded(lowest, dtype)), given.threshold[1:3]), (floats, dtype)

        pred: Codes | Scores
        if isinstance(self.pred, ScoreTable):
            pred = Scores(self.pred.read(region), self.pred.infinity, 0, len(truth.values))
        elif given.threshold is not None:
            pred, scores = sides(self.pred, given.scores, given.threshold.value)
        else:
            pred = codes(self.pred)
        lowest = given.threshold.others if given.threshold else ()
        further = [
            sides(column, given.data[5 + at], lowest[at])[0] if at < len(lowest) else codes(column)
            for at, column in enumerate(self.further)
        ]
        if given.tupled:
            further[given.models - 1 :] = [combined(further[given.models - 1 :])]
        return Block(
            truth,
            pred,
            further[0] if further else None,
            None if self.where is None else read_mask(values(self.where)),
            None if self.weights is None else read_weights(values(self.weights)),
            names=given.names,
            index_of=partial(self._index, region),
            more=tuple(further[1:]),
            positions=None if given.axis is None else self._positions(region, given.axis),
            scores=scores if given.swept else None,
        )

    def _positions(self, region: Region, axis: int) -> Positions:
        lengths = [region[each].stop - region[each].start for each in self._order]
        before = sum(self.given.names.first[axis : axis + 1])
        if axis >= len(region):
            # It is the second axis of (N, 1), which is counted as (N,).
            return Positions(before, lengths[0], 1)
        at = self._order.index(axis)
        return Positions(before + region[axis].start, math.prod(lengths[at + 1 :]), lengths[at])

    def _index(self, region: Region, row: int) -> tuple[int, ...]:
        """The index in the caller's array of a row of `region`."""
        within = np.unravel_index(row, [region[axis].stop - region[axis].start for axis in self._order])
        index = tuple(rows.start + int(within[self._order.index(axis)]) for axis, rows in enumerate(region))
        return index if self._sequences is None else self._sequences.index(index[0])

    def sample(self, rows: int) -> "Batch | None":
        """Evenly spaced rows, where the columns can be read at random. Scores and weights are left out."""
        pred = self.pred if isinstance(self.pred, Column) and self.given.threshold is None else self.truth
        columns = (self.truth, pred, self.where, self.further[0] if self.further else None)
        if self.given.tupled or any(column is not None and column.array is None for column in columns):
            return None
        # Such a column takes arrays of positions as readily as slices.
        at = np.unravel_index(np.linspace(0, self.size - 1, rows).astype(np.intp), self.shape)
        truth, labels, where, third = (column and _taken(column, at) for column in columns)
        return Batch(Arguments(truth, labels, None, where, None, third))


def _extra_cost(column: Column) -> float:
    """What encoding a column adds for NumPy, where counting two columns of integers costs 1."""
    if column.stored is not None:
        return _ENCODING_COST["stored"]
    if column.array is None:
        return _ENCODING_COST["f"]
    first = column.array.flat[:_FEW_ROWS]
    is_sparse = first.dtype.kind in "iu" and int(first.max()) - int(first.min()) >= TABLE_SPAN
    return _ENCODING_COST.get("sparse" if is_sparse else first.dtype.kind, 0)


def _taken(column: Column, at: Any) -> Column:
    data, missing, dictionary = column.read(at)
    return from_array(data, column.name, missing, dictionary)


def _squeezed(column: Column) -> Column:
    """(N, 1) as (N,)."""
    if not is_column(column.shape):
        return column
    if column.array is not None:
        return from_array(column.array[:, 0], column.name)

    def read(region: Region) -> Values:
        data, missing, dictionary = column.read((region[0], slice(0, 1)))
        return Values(data[:, 0], None if missing is None else missing[:, 0], dictionary)

    return Column(column.name, column.shape[:1], read)

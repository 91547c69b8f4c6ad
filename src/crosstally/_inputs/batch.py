"""The columns of one call on the host: their shapes, and how they are cut into regions and read as blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from crosstally_kernels.contract import Positions, Scores

from .._core.errors import InputError
from .._core.types import Array
from .block import Block
from .codes import Codes, factorize, read_mask, read_weights
from .columns import Column, Region, Values, from_array
from .dimensions import ArgMax, Cut, Dimensions
from .encoder import Encoder
from .fields import Field, Role, SequenceRows
from .given import Given
from .libraries import as_column
from .lookups import TABLE_SPAN
from .ragged import Sequences
from .scores import ScoreTable, is_widened, read_scores, rounded
from .shapes import check_spread, is_column, squeezed

#: The most rows in a block that is a view of the input. For one that is converted, see `Encoder.block_rows`.
VIEW_ROWS = 2**25
#: The most rows whose arg max is held at a time.
_SCORED_ROWS = 2**20
#: Measured for `Batch.cost`: by the kind of a column; and for an arg max, for each row and for each score.
_ENCODING_COST = {"f": 0.2, "stored": 2.5, "sparse": 5, "O": 11, "U": 28, "S": 20, "T": 28}
_ARG_MAX_COST = (1.2, 0.075)
#: The same for a sweep, for a further model, and for each column of slices or ids.
_SWEEP_COST = 8
_MODEL_COST = 4
_KEY_COST = 2
_FEW_ROWS = 256


class Batch:
    """The fields of some dimensions, brought to one shape without a copy."""

    def __init__(self, dimensions: Dimensions, given: Given) -> None:
        self.dimensions = dimensions
        self.given = given
        first = dimensions.model
        tabled = first.field if isinstance(first, ArgMax) else None
        columns = {field: _column_of(field, data) for field, data in given.data.items() if field != tabled}
        self.sequences: Sequences | None = None
        if any(column.lengths is not None for column in columns.values()):
            columns = self._flat(columns)
        truth = columns[dimensions.truth].shape
        self.table = ScoreTable(given.data[first.field], truth, first.class_axis) if isinstance(first, ArgMax) else None
        for model in dimensions.models if self.table is None else ():
            model.check(columns[model.field].shape, truth)
        self.shape = squeezed(truth)
        self.size = math.prod(self.shape)
        #: The scores in a row, or 1; and the size of the batch in rows of labels that take as long.
        self.width = 1 if self.table is None else self.table.width
        self.work = self.size * self.width
        self.columns = {field: self._in_shape(field, column) for field, column in columns.items()}
        self.truth = self.columns[dimensions.truth]
        # Follow the truth's layout in memory, so that Fortran order and transposes are read without a copy.
        self.order = list(range(len(self.shape)))
        if len(self.shape) > 1 and self.width == 1 and (array := self.truth.array) is not None:
            self.order.sort(key=lambda axis: -abs(array.strides[axis]))

    def _flat(self, columns: dict[Field, Column]) -> dict[Field, Column]:
        """For columns of which some hold a sequence in each row."""
        truth = self.dimensions.truth
        beside = self.dimensions.beside
        ragged = [field for field, column in columns.items() if column.lengths is not None]
        if set(ragged) <= set(beside):
            raise InputError(f"{ragged[0].name} holds a sequence in each row, but the labels hold one value a row.")
        sequences = self.sequences = Sequences(columns.pop(truth), self.given.origin)
        flat = {field: sequences.flat(column, field not in beside) for field, column in columns.items()}
        return {truth: sequences.truth, **flat}

    def _in_shape(self, field: Field, column: Column) -> Column:
        if column.shape == self.shape:
            return column
        if not field.is_key or squeezed(column.shape) == self.shape:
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
            if missing is not None:
                missing = np.broadcast_to(missing[spread], shape)
            return Values(np.broadcast_to(data[spread], shape), missing, dictionary)

        return Column(column.name, self.shape, read, None, column.edges)

    @property
    def lengths(self) -> Array | None:
        """If each row holds a sequence of labels, their lengths."""
        if self.sequences is None:
            return None
        return self.sequences.truth.lengths

    @property
    def is_view(self) -> bool:
        """Whether the kernels can read every column, tables of scores aside, where it lies."""
        dimensions = self.dimensions
        if dimensions.weights or dimensions.ids or isinstance(dimensions.model, Cut) or len(dimensions.keys) > 1:
            return False
        arrays = [column.array for column in self.columns.values()]
        return all(array is not None and array.dtype.kind in "iub" and self._is_in_order(array) for array in arrays)

    def _is_in_order(self, array: Array) -> bool:
        """Whether its rows can be read as a vector without a copy."""
        return array.flags.aligned and array.dtype.isnative and array.transpose(self.order).flags.c_contiguous

    def _most_rows(self, converted: int) -> int:
        if self.size <= converted // 2:
            return converted
        if self.is_view:
            return VIEW_ROWS
        # A copy takes more memory than codes do.
        arrays = [column.array for column in self.columns.values() if column.array is not None]
        if all(map(self._is_in_order, arrays)):
            return converted
        return converted // 2

    @property
    def cost(self) -> int:
        """The rows of integer labels that NumPy counts in the time that it needs for this batch."""
        if self.size < _FEW_ROWS:
            return self.work
        dimensions = self.dimensions
        labels = [column for field, column in self.columns.items() if field.repeats and field.role is not Role.MASK]
        factor = 1 + sum(map(_extra_cost, labels)) + (dimensions.weights is not None)
        factor += _MODEL_COST * (len(dimensions.models) - 1)
        factor += _KEY_COST * (len(dimensions.keys) + (dimensions.ids is not None))
        factor += _SWEEP_COST * self.width * dimensions.keeps_scores
        if self.width > 1:
            factor += _ARG_MAX_COST[0] + _ARG_MAX_COST[1] * self.width
        return int(self.size * factor)

    def regions(self, converted: int, shares: int = 1, most: int | None = None) -> Iterator[Region]:
        """Cover the rows, in memory order, with regions that `shares` threads can divide evenly.

        A region has at most `most` rows, and if it must be converted, at most `converted`.
        """
        if self.size == 0:
            return
        limit = most or self._most_rows(converted)
        if self.table is not None:
            limit = min(limit, _SCORED_ROWS, math.ceil((VIEW_ROWS if self.table.is_view else converted) / self.width))
        edges = [edge for column in self.columns.values() for edge in column.edges]
        if self.size <= limit and shares == 1 and not edges:
            yield tuple(slice(0, length) for length in self.shape)
            return
        room = math.ceil(self.size / (math.ceil(self.size / limit / shares) * shares))
        cuts = {}
        for axis in reversed(self.order):
            length = self.shape[axis]
            step = max(1, min(room, length))
            room //= length
            starts = {*range(0, length, step), *(edges if axis == 0 else ())}
            cuts[axis] = [slice(*ends) for ends in pairwise(sorted({*starts, length}))]
        for chosen in product(*(cuts[axis] for axis in self.order)):
            yield tuple(chosen[self.order.index(axis)] for axis in range(len(chosen)))

    def blocks(self, encoder: Encoder, most: int | None = None) -> Iterator[Block]:
        return (self.read(region, encoder) for region in self.regions(encoder.block_rows, most=most))

    def read(self, region: Region, encoder: Encoder, with_scores: bool = False) -> Block:
        """The block of a sweep always has the scores that lie behind its thresholds."""
        dimensions = self.dimensions
        rows = _Stretch(self, region, encoder)
        return Block.of(dimensions, rows)._replace(
            where=dimensions.mask and read_mask(rows.values(dimensions.mask)),
            weights=dimensions.weights and read_weights(rows.values(dimensions.weights)),
            scores=tuple(rows.scores_read) if dimensions.keeps_scores or with_scores else (),
            index_of=partial(self._index, region),
        )

    def _index(self, region: Region, row: int) -> tuple[int, ...]:
        """The index in the caller's array of a row of `region`."""
        return tuple(int(each[0]) for each in self._indices(region, np.array([row])))

    def _indices(self, region: Region, rows: Array) -> Sequence[Array]:
        within = np.unravel_index(rows, [region[axis].stop - region[axis].start for axis in self.order])
        indices = [own.start + within[self.order.index(axis)] for axis, own in enumerate(region)]
        if self.sequences is None:
            return indices
        return self.sequences.indices(indices[0])

    def rows_and_positions(self, region: Region, labels: Array) -> tuple[Array, Array | None]:
        """For some labels of `region`: their places along the first axis, and any within that, in C order."""
        rows, *others = self._indices(region, labels)
        if len(others) > 1:
            return rows, np.ravel_multi_index(others, self.shape[1:])
        return rows, next(iter(others), None)

    @property
    def rows(self) -> int:
        """The length of the first axis."""
        return self.shape[0] if self.sequences is None else self.sequences.count


class _Stretch:
    """A region of a batch, as `fields.Stretch` lays down."""

    def __init__(self, batch: Batch, region: Region, encoder: Encoder) -> None:
        self._batch = batch
        self._region = region
        self._encoder = encoder
        self.shape = batch.shape
        self.origin = batch.given.origin
        self.scores_read: list[tuple[Array, str]] = []

    def values(self, field: Field) -> Values:
        found = self._batch.columns[field].read(self._region)
        order = self._batch.order
        if len(order) == 1:
            return found
        missing = None
        if found.missing is not None:
            missing = found.missing.transpose(order)
        return Values(found.data.transpose(order), missing, found.dictionary)

    def codes(self, field: Field) -> Codes:
        return self._encoded(field, self._encoder.text)

    def ids(self, field: Field) -> Codes:
        return self._encoded(field, self._encoder.text_ids)

    def _encoded(self, field: Field, encode_text: Callable[..., Codes | None]) -> Codes:
        stored = self._batch.columns[field].stored
        hashed = None
        if stored:
            hashed = encode_text(stored, self._region, field.name)
        return hashed or self._encoder.labels(self.values(field), field.name)

    def floats(self, field: Field) -> Array:
        return read_scores(self.values(field), name=field.name)[0]

    def sides(self, field: Field, threshold: float) -> Array:
        scores, format = read_scores(self.values(field), is_widened(self._batch.given.data[field]))
        self.scores_read.append((scores, format))
        return self._encoder.sides(scores, rounded(threshold, format))

    def sides_by_key(self, field: Field, keys: Codes, threshold_of: Callable[[Any], float]) -> Array:
        scores, format = read_scores(self.values(field), is_widened(self._batch.given.data[field]))
        if isinstance(keys.values, Positions):
            keys = Codes(keys.values.values(len(scores)))
        keys = factorize(keys)
        thresholds = np.concatenate([rounded(threshold_of(key), format) for key in keys.labels])
        return Encoder().sides(scores, thresholds[keys.values])

    def table(self, field: Field) -> Scores:
        table = self._batch.table
        assert table is not None
        return Scores(table.read(self._region), table.infinity, 0, math.prod(self._lengths()))

    def positions(self, axis: int) -> Positions:
        lengths = self._lengths()
        before = self.origin.before(axis)
        if axis >= len(lengths):
            # It is the second axis of (N, 1), which is counted as (N,).
            return Positions(before, lengths[0], 1)
        at = self._batch.order.index(axis)
        return Positions(before + self._region[axis].start, math.prod(lengths[at + 1 :]), lengths[at])

    def sequences(self) -> SequenceRows | None:
        sequences = self._batch.sequences
        if sequences is None:
            return None
        return SequenceRows(sequences.rows(self._region), sequences.count)

    def with_dictionary(self, codes: Codes) -> Codes:
        return factorize(codes)

    def tuples(self, columns: Sequence[Codes]) -> Codes:
        return self._encoder.tuples(columns)

    def _lengths(self) -> list[int]:
        """In the order of memory."""
        return [self._region[axis].stop - self._region[axis].start for axis in self._batch.order]


def _column_of(field: Field, data: object) -> Column:
    if field.role is not Role.TIME:
        return as_column(data, field.name)
    from .periods import period_column

    return period_column(data, field)


def _extra_cost(column: Column) -> float:
    """What encoding a column adds for NumPy, where counting two columns of integers costs 1."""
    if column.stored is not None:
        return _ENCODING_COST["stored"]
    if column.array is None:
        return _ENCODING_COST["f"]
    first = column.array.flat[:_FEW_ROWS]
    is_sparse = first.dtype.kind in "iu" and int(first.max()) - int(first.min()) >= TABLE_SPAN
    return _ENCODING_COST.get("sparse" if is_sparse else first.dtype.kind, 0)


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

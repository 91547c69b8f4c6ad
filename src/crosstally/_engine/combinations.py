"""Group equal rows. Memory follows the combinations of values that occur, and no rule about classes applies."""

import math
from collections.abc import Sequence

import numpy as np

from crosstally_kernels.plan import SINKS, Plan, Rows

from .._backends import Backend
from .._core.counts import check_total, exact_sum, matrix_size
from .._core.errors import InputError
from .._core.grouping import as_one_key, sums_by_key
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.codes import Codes, bad_weights, concatenated, factorize, widened
from .._inputs.lookups import bit_pattern
from .._inputs.ravel import FIRST_LOOK, Ranges, as_integers
from .query import Query

#: Each takes about 100 bytes while they are sorted.
MAX_COMBINATIONS = 5_000_000
#: The most rows that are sorted at a time.
SORTED_ROWS = 2**22
_SMALL_SHEET, _PENDING = 2**12, 2**18
#: Fewer rows than this wait to be grouped together with others.
_KERNEL_ROWS = 2**11
#: A kernel groups the rows if it has this many of them for each counter.
_ROWS_PER_COUNTER = 4


class Combinations:
    """Sparse storage for any number of dimensions. Its result is a grouped block."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._blocks: list[Block] = []
        self._held = self._pending = 0
        #: The rows that it was given, skipped ones included.
        self.rows = 0
        #: Whether any of them were in a cluster, which the groups do not tell.
        self.had_clusters = False

    def add(self, block: Block, backend: Backend) -> None:
        self.rows += block.size
        self.had_clusters |= block.clusters is not None
        few = block if block.rows is not None or block.size < _KERNEL_ROWS else grouped_by_kernel(block, backend)
        for start in range(0, (whole := few or block).size, SORTED_ROWS):
            part = _without_skipped(whole.part(start, start + SORTED_ROWS))
            if part.size:
                self._keep(part.with_keys(list(map(factorize, part.keys))))

    def merge(self, other: "Combinations") -> None:
        self.rows += other.rows
        self.had_clusters |= other.had_clusters
        for block in other._blocks:
            self._keep(block)

    def _keep(self, block: Block) -> None:
        self._blocks.append(block)
        self._pending += block.size + 100
        if self._pending > max(self._held, _PENDING):
            self.entries()

    def entries(self) -> Block | None:
        """One entry for each combination. Its dictionaries hold only what occurs."""
        if not self._blocks:
            return None
        block = _grouped(self._blocks, self._query)
        self._blocks, self._held, self._pending = [block], block.size, 0
        return block


def _without_skipped(block: Block) -> Block:
    kept = slice(None) if block.where is None else block.where
    keys = [Codes(codes.values[kept], codes.dictionary) for codes in block.keys]
    rows = np.ones(len(keys[0].values), np.int64) if block.rows is None else block.rows[kept]
    if block.weights is None:
        return block.with_entries(keys, rows, None)
    return _with_squares(block.with_entries(keys, rows, widened(block.weights[kept]).copy()), block, kept)


def _with_squares(entries: Block, rows: Block, kept: Array | slice) -> Block:
    squares = rows.squared_weights()
    assert squares is not None
    return entries._replace(squares=squares[kept], fractional=rows.has_fractions())


def _grouped(blocks: Sequence[Block], query: Query) -> Block:
    columns = list(map(concatenated, zip(*(block.keys for block in blocks), strict=True)))
    shape = [len(column.labels) for column in columns]
    for name, size in zip(blocks[0].key_names, shape, strict=False):
        query.check_distinct(size, repr(name))
    amounts = [np.concatenate([block.rows for block in blocks if block.rows is not None])]
    if weights := [block.weights for block in blocks if block.weights is not None]:
        given = np.concatenate(weights)
        amounts += [_checked(np.where(bad := bad_weights(given), 0, given)), bad.astype(np.int64)]
        amounts.append(np.concatenate([block.squares for block in blocks if block.squares is not None]))
    key, possible, apart = as_one_key([column.values for column in columns], shape)
    with np.errstate(over="ignore", invalid="ignore"):
        distinct, (rows, *sums) = sums_by_key(key, possible, amounts)
    if len(distinct) > MAX_COMBINATIONS:
        raise InputError(f"The columns have more than {MAX_COMBINATIONS:,} combinations of values. Is one an id?")
    keys = [
        Codes(own.astype(np.int32), column.dictionary) for own, column in zip(apart(distinct), columns, strict=True)
    ]
    # One bad weight makes its entry's weight bad. The entry's rows share their truth, so all are ignored or none.
    entries = blocks[0].with_entries(keys, rows, np.where(sums[1], -1, sums[0]) if sums else None)
    return entries._replace(squares=sums[2] if sums else None, fractional=any(block.fractional for block in blocks))


def _checked(weights: Array) -> Array:
    """Refuse non-negative weights whose sums would overflow."""
    with np.errstate(over="ignore"):
        check_total(float(weights.sum()) if weights.dtype.kind == "f" else exact_sum(weights))
    return weights


def grouped_by_kernel(block: Block, backend: Backend) -> Block | None:
    """The block grouped, if its codes lie in narrow ranges and its weights are sound."""
    columns = list(map(as_integers, block.keys))
    # The first rows usually show the ranges. If they do not, the kernel halts, and all the rows are looked at.
    for look in (FIRST_LOOK, None):
        ranges = Ranges.of(columns, look)
        # A kernel's matrix is square, and has one more row for the unanswered.
        side = max(ranges.sizes[:2])
        shape = (*ranges.sizes[2:], side + 1, side)
        if math.prod(shape) > max(min(block.size // _ROWS_PER_COUNTER, SORTED_ROWS), _SMALL_SHEET):
            return None
        if (rows := _counted(columns, ranges, block.where, None, backend)) is not None:
            break
    assert rows is not None
    cells, weights, squares = np.flatnonzero(rows), None, None
    if block.weights is not None:
        if bad_weights(block.weights).any():
            return None
        weights = _counted(columns, ranges, block.where, _checked(widened(block.weights)), backend)
        if (squares := _counted(columns, ranges, block.where, block.squared_weights(), backend)) is None:
            return None
    *others, row, column = np.unravel_index(cells, shape)
    keys = [
        Codes((offsets.astype(values.dtype) + values.dtype.type(low)).view(given.values.dtype), given.dictionary)
        for given, values, offsets, low in zip(block.keys, columns, (row, column, *others), ranges.lows, strict=True)
    ]
    entries = block.with_entries(keys, rows[cells], None if weights is None else weights[cells])
    return entries if squares is None else entries._replace(squares=squares[cells], fractional=block.has_fractions())


def _counted(
    columns: Sequence[Array], ranges: Ranges, where: Array | None, weights: Array | None, backend: Backend
) -> Array | None:
    """A counter for each combination of codes, or None if one is out of its range.

    A kernel counts two columns. The others are ravelled into its index of slices.
    """
    first, second, *others = columns
    ends = [(bit_pattern(low), size - 1) for low, size in zip(*ranges, strict=True)]
    other_ranges = Ranges(ranges.lows[2:], ranges.sizes[2:])
    side, slices = max(ranges.sizes[:2]), other_ranges.size
    end = slices * matrix_size(side, False)
    slice_first, slice_span = ends[2] if len(others) == 1 else (0, slices - 1)
    plan = Plan(side, end, end + slices, end, *ends[0], 0, *ends[1], 0, slice_first=slice_first, slice_span=slice_span)
    sheet = np.zeros(end + SINKS, np.int64 if weights is None else weights.dtype)
    step = backend.block_rows if len(others) > 1 else len(first)
    for start in range(0, len(first), step):
        part = slice(start, start + step)
        index = others[0] if len(others) == 1 else None
        if len(others) > 1 and (index := backend.ravel([values[part] for values in others], other_ranges)) is None:
            return None
        rows = Rows(first[part], second[part], None if where is None else where[part], None, None, index)
        if backend.count(rows, None if weights is None else weights[part], sheet, False, plan) < len(rows.truth):
            return None
    return sheet[:end]

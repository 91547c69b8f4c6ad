"""Group equal rows. Memory follows the combinations of values that occur, and no rule about classes applies."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from crosstally_kernels.plan import SINKS, Plan, Rows

from .._backends import Backend
from .._core.counts import check_total, exact_sum, matrix_size
from .._core.errors import InputError
from .._core.types import Array, Label
from .._inputs.block import Block
from .._inputs.codes import Codes, bad_weights, factorize, widened
from .._inputs.lookups import bit_pattern
from .spec import CountSpec

#: Each takes about 100 bytes while they are sorted.
MAX_COMBINATIONS = 5_000_000
#: The most rows that are sorted at a time.
SORTED_ROWS = 2**22
_FIRST_LOOK, _SMALL_SHEET, _PENDING = 2**14, 2**12, 2**18
#: Fewer rows than this wait to be grouped together with others.
_KERNEL_ROWS = 2**11
#: A kernel groups the rows if it has this many of them for each counter.
_ROWS_PER_COUNTER = 4


class Combinations:
    """A counter whose result is a grouped block."""

    def __init__(self, spec: CountSpec) -> None:
        self._spec = spec
        self._blocks: list[Block] = []
        self._held = self._pending = 0
        #: The rows that it was given, skipped ones included.
        self.rows = 0

    def add(self, block: Block, backend: Backend) -> None:
        self.rows += block.size
        few = block if block.rows is not None or block.size < _KERNEL_ROWS else grouped_by_kernel(block, backend)
        for start in range(0, (whole := few or block).size, SORTED_ROWS):
            part = _without_skipped(whole.part(start, start + SORTED_ROWS))
            if part.size:
                self._keep(part.with_keys(list(map(factorize, part.keys))))

    def merge(self, other: "Combinations") -> None:
        self.rows += other.rows
        for block in other._blocks:
            self._keep(block)

    def _keep(self, block: Block) -> None:
        self._blocks.append(block)
        self._pending += block.size + 100
        if self._pending > max(self._held, _PENDING):
            self.counts()

    def counts(self) -> Block | None:
        """One entry for each combination. Its dictionaries hold only what occurs."""
        if not self._blocks:
            return None
        block = _grouped(self._blocks, self._spec)
        self._blocks, self._held, self._pending = [block], block.size, 0
        return block


def _without_skipped(block: Block) -> Block:
    kept = block.taken(slice(None) if block.where is None else block.where)
    weights = None if kept.weights is None else widened(kept.weights).copy()
    return kept._replace(weights=weights, rows=np.ones(kept.size, np.int64) if kept.rows is None else kept.rows)


def _as_one_key(codes: Sequence[Array], shape: Sequence[int]) -> tuple[Array, int, Callable[[Array], list[Array]]]:
    """An integer for each row's codes, how many such are possible, and a function that takes them apart again."""
    key, possible, steps = codes[0].astype(np.int64), shape[0], []
    for column, size in zip(codes[1:], shape[1:], strict=True):
        earlier = None
        if possible * size >= 2**62:
            earlier, key = np.unique(key, return_inverse=True)
            possible = len(earlier)
        key, possible = key * size + column, possible * size
        steps.append((size, earlier))

    def apart(keys: Array) -> list[Array]:
        columns = []
        for size, earlier in reversed(steps):
            keys, column = divmod(keys, size)
            keys = keys if earlier is None else earlier[keys]
            columns.append(column)
        return [keys, *reversed(columns)]

    return key, possible, apart


def _grouped(blocks: Sequence[Block], spec: CountSpec) -> Block:
    codes, dictionaries = [], []
    for name, *columns in zip(blocks[0].names.keys, *(block.keys for block in blocks), strict=False):
        seen: defaultdict[Label | None, int] = defaultdict(count().__next__)
        codes.append(
            np.concatenate([np.fromiter(map(seen.__getitem__, c.labels), np.int32)[c.values] for c in columns])
        )
        spec.check_distinct(len(seen), repr(name))
        dictionaries.append(list(seen))
    shape = [len(dictionary) for dictionary in dictionaries]
    amounts = [np.concatenate([block.rows for block in blocks if block.rows is not None])]
    if weights := [block.weights for block in blocks if block.weights is not None]:
        given = np.concatenate(weights)
        amounts += [_checked(np.where(bad := bad_weights(given), 0, given)), bad.astype(np.int64)]
    key, possible, apart = _as_one_key(codes, shape)
    distinct, (rows, *sums) = _sums_by_key(key, possible, amounts)
    if len(distinct) > MAX_COMBINATIONS:
        raise InputError(f"The columns have more than {MAX_COMBINATIONS:,} combinations of values. Is one an id?")
    keys = [Codes(c.astype(np.int32), d) for c, d in zip(apart(distinct), dictionaries, strict=True)]
    # One bad weight makes its entry's weight bad. The entry's rows share their truth, so all are ignored or none.
    summed = np.where(sums[1], -1, sums[0]) if sums else None
    return Block(keys[0], keys[1], weights=summed, rows=rows, names=blocks[0].names).with_keys(keys)


def _sums_by_key(keys: Array, possible: int, amounts: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The distinct keys in order, and the sums of each amount. The first amount is never zero."""
    if possible <= _ROWS_PER_COUNTER * len(keys):
        tables = [np.zeros(possible, amount.dtype) for amount in amounts]
        for table, amount in zip(tables, amounts, strict=True):
            np.add.at(table, keys, amount)
        distinct = np.flatnonzero(tables[0])
        return distinct, [table[distinct] for table in tables]
    if len(amounts) == 1 and (amounts[0] == 1).all():
        # A plain sort is several times as fast as one that carries positions.
        distinct, rows = np.unique(keys, return_counts=True)
        return distinct, [rows]
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], [np.add.reduceat(amount[order], starts) for amount in amounts]


def _checked(weights: Array) -> Array:
    """Refuse non-negative weights whose sums would overflow."""
    with np.errstate(over="ignore"):
        check_total(float(weights.sum()) if weights.dtype.kind == "f" else exact_sum(weights))
    return weights


def grouped_by_kernel(block: Block, backend: Backend) -> Block | None:
    """The block grouped, if its codes lie in narrow ranges and its weights are sound."""
    if block.more:
        return None
    columns = [codes.values.view("u1") if codes.values.dtype.kind == "b" else codes.values for codes in block.keys]
    # The first rows usually show the ranges. If they do not, the kernel halts, and all the rows are looked at.
    for look in (_FIRST_LOOK, block.size):
        lows = [int(values[:look].min()) for values in columns]
        spans = [int(values[:look].max()) - low for values, low in zip(columns, lows, strict=True)]
        k, slices = max(spans[:2]) + 1, sum(spans[2:]) + 1
        end = slices * matrix_size(k, False)
        if end > max(min(block.size // _ROWS_PER_COUNTER, SORTED_ROWS), _SMALL_SHEET):
            return None
        t, p, s = (*((bit_pattern(low), span) for low, span in zip(lows, spans, strict=True)), (0, 0))[:3]
        plan = Plan(k, end, end + slices, end, *t, 0, *p, 0)._replace(slice_first=s[0], slice_span=s[1])
        rows = Rows(columns[0], columns[1], block.where, None, None, *columns[2:])
        sheet = np.zeros(end + SINKS, np.int64)
        if backend.count(rows, None, sheet, False, plan) == block.size:
            break
    cells, weights = np.flatnonzero(sheet[:end]), None
    if block.weights is not None:
        if bad_weights(block.weights).any():
            return None
        given = _checked(widened(block.weights))
        weights = np.zeros(end + SINKS, given.dtype)
        backend.count(rows, given, weights, False, plan)
    third, row, column = np.unravel_index(cells, (slices, k + 1, k))
    keys = [
        Codes((offsets.astype(values.dtype) + values.dtype.type(low)).view(given.values.dtype), given.dictionary)
        for given, values, offsets, low in zip(block.keys, columns, (row, column, third), lows, strict=False)
    ]
    return block._replace(
        where=None, weights=weights if weights is None else weights[cells], rows=sheet[cells]
    ).with_keys(keys)

"""Add up the rows that have the same codes."""

from collections.abc import Callable, Sequence

import numpy as np

from .types import Array

#: A table is quicker than a sort while it has no more than this many counters for each row.
_COUNTERS_PER_ROW = 4
_FEW_TO_SORT = 2**11


def distinct_values(values: Array) -> Array:
    """In order. Asked for nothing else, `np.unique` would import `numpy.ma`, which takes a command 10 ms."""
    return np.unique(values, return_counts=True)[0]


def stable_order(values: Array, sort: Callable[[Array], Array] = np.sort) -> Array:
    """``values.argsort(kind="stable")``, for int64, or for floats that are neither NaN nor -0.

    A plain sort is many times as fast, so each value carries its row in its lowest bits.
    """
    if len(values) < _FEW_TO_SORT:
        return values.argsort(kind="stable")
    keys = values
    if values.dtype.kind == "f":
        keys = values.view(f"i{values.itemsize}")
        # The bits of negative floats rise as the floats fall.
        keys = keys ^ (keys >> (8 * keys.itemsize - 1) & np.iinfo(keys.dtype).max)
    row_bits = len(keys).bit_length()
    lowest = int(keys.min())
    lost_bits = max(0, (int(keys.max()) - lowest).bit_length() + row_bits - 64)

    packed = np.subtract(keys, lowest, dtype=np.int64).view(np.uint64)
    packed >>= lost_bits
    packed <<= row_bits
    packed |= np.arange(len(keys), dtype=np.min_scalar_type(len(keys)))
    packed = sort(packed)
    packed &= 2**row_bits - 1
    order = packed.view(np.int64)
    if not lost_bits:
        return order
    # They are nearly in order now, which is the best case of a stable sort.
    return order[keys[order].argsort(kind="stable")]


def numbered_values(values: Array) -> tuple[Array, Array]:
    """The distinct values in order, and the position of each given one among them. Close integers need no sort."""
    low = values.min().item()
    if values.dtype.kind != "i" or values.max().item() - low > _COUNTERS_PER_ROW * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - np.int64(low)
    occurs = np.bincount(offsets) > 0
    return np.flatnonzero(occurs) + low, offsets if occurs.all() else (occurs.cumsum() - 1)[offsets]


def as_one_key(codes: Sequence[Array], shape: Sequence[int]) -> tuple[Array, int, Callable[[Array], list[Array]]]:
    """An integer for each row's codes, how many such are possible, and a function that takes them apart again."""
    key = codes[0].astype(np.int64)
    possible = shape[0]
    steps = []
    for column, size in zip(codes[1:], shape[1:], strict=True):
        earlier = None
        if possible * size >= 2**62:
            earlier, key = np.unique(key, return_inverse=True)
            possible = len(earlier)
        key = key * size + column
        possible = possible * size
        steps.append((size, earlier))

    def apart(keys: Array) -> list[Array]:
        columns = []
        for size, earlier in reversed(steps):
            keys, column = divmod(keys, size)
            if earlier is not None:
                keys = earlier[keys]
            columns.append(column)
        return [keys, *reversed(columns)]

    return key, possible, apart


def sums_by_key(keys: Array, possible: int, amounts: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The distinct keys in order, and the sums of each amount. The first amount is never zero."""
    if possible <= _COUNTERS_PER_ROW * len(keys):
        tables = [np.zeros(possible, amount.dtype) for amount in amounts]
        for table, amount in zip(tables, amounts, strict=True):
            np.add.at(table, keys, amount)
        distinct = np.flatnonzero(tables[0])
        return distinct, [table[distinct] for table in tables]
    if len(amounts) == 1 and (amounts[0] == 1).all():
        # A plain sort is several times as fast as one that carries positions.
        distinct, rows = np.unique(keys, return_counts=True)
        return distinct, [rows]
    order = stable_order(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], [np.add.reduceat(amount[order], starts) for amount in amounts]

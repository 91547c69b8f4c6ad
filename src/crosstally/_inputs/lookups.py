"""How the values of a column map to bins on an axis."""

from functools import cache
from typing import Any

import numpy as np

from crosstally_kernels.contract import Lookup, Positions

from .._core.axis import Axis
from .._core.types import Array, Label
from .codes import Codes

#: Integer labels that span more than this are too sparse for a table indexed by value.
TABLE_SPAN = 2**20


@cache
def value_range(dtype: np.dtype[Any]) -> range:
    """The integers that `dtype` holds."""
    if dtype.kind == "b":
        return range(2)
    bits = 8 * dtype.itemsize
    if dtype.kind == "u":
        return range(2**bits)
    return range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def bit_pattern(value: int) -> int:
    """A uint64 value as the int64 with the same bits."""
    if value >= 2**63:
        return value - 2**64
    return value


def pattern_of(label: Label | None, dtype: np.dtype[Any]) -> int | None:
    """None for a label that no value of `dtype` equals."""
    is_held = isinstance(label, int) and int(label) in value_range(dtype)
    if not is_held:
        return None
    return bit_pattern(int(label or 0))


def needs_hashing(codes: Codes, axis: Axis) -> bool:
    """On the host: whether a column holds integers whose axis is too sparse for a table."""
    if codes.dictionary is not None or isinstance(codes.values, Positions) or codes.values.dtype.kind == "b":
        return False
    return axis.consecutive is None and axis.integer_span >= TABLE_SPAN


def integer_lookup(axis: Axis, dtype: np.dtype[Any], other: int) -> Lookup:
    """For values of `dtype` that are labels themselves. Those that are not on the axis get the bin `other`."""
    # Only labels that the dtype can hold take part, so no label is ever narrowed to match a value.
    held = value_range(dtype)
    if (run := axis.consecutive) is not None:
        first = max(run.start, held.start)
        stop = min(run.stop, held.stop)
        if first < stop:
            return Lookup(bit_pattern(first), stop - first - 1, first - run.start, None, other)

    bins = {int(label): at for at, label in enumerate(axis.labels) if isinstance(label, int) and int(label) in held}
    first = min(bins, default=0)
    span = max(bins, default=0) - first
    if span >= TABLE_SPAN:
        keys = np.array(list(map(bit_pattern, bins)), np.int64)
        table = np.append(np.array(list(bins.values()))[keys.argsort()], other)
        return Lookup(0, len(keys) - 1, 0, table.astype(np.uint32), other, keys=np.sort(keys))
    table = np.full(span + 2, other, np.uint32)
    table[[label - first for label in bins]] = list(bins.values())
    return Lookup(bit_pattern(first), span, 0, table, other)


def dictionary_lookup(bins: Array, dtype: np.dtype[Any], other: int) -> Lookup:
    """For codes of `dtype` into a dictionary whose entries have these bins. A code outside it gets the bin `other`."""
    bins = bins[: value_range(dtype).stop]
    if len(bins) and bins[-1] < other and np.array_equal(bins, np.arange(len(bins)) + bins[0]):
        return Lookup(0, len(bins) - 1, int(bins[0]), None, other)
    table = np.append(bins, [other] * (1 if len(bins) else 2))
    return Lookup(0, len(table) - 2, 0, table.astype(np.uint32), other)

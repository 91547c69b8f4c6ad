"""How the codes of a column map to positions on an axis."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.axis import Axis
from .._core.types import Array, Dictionary, Label

#: Integer classes that span more than this are too sparse for a table indexed by value.
TABLE_SPAN = 2**20
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Lookup(NamedTuple):
    """One side's share of a `crosstally_kernels.plan.Plan`."""

    first: int
    span: int
    shift: int
    table: Array | None

    def positions(self, values: Array, unknown: int) -> Array:
        """Each value's position. Without a table, that of a value outside the span is `unknown`."""
        # The subtraction wraps, so one comparison tests both ends of the range.
        values, first = unsigned(values, self.first)
        offsets = values - first if first else values
        found = offsets.astype(np.intp)
        if offsets.max() > self.span:
            found[offsets > self.span] = unknown - self.shift if self.table is None else self.span + 1
        if self.table is not None:
            return self.table.take(found).astype(np.intp)
        if self.shift:
            found += self.shift
        return found


def unsigned(values: Array, scalar: int) -> tuple[Array, int]:
    return values.view(_UNSIGNED[values.itemsize]), scalar % 2 ** (8 * values.itemsize)


@cache
def value_range(dtype: np.dtype[Any]) -> range:
    """The integers that `dtype` holds."""
    if dtype.kind == "b":
        return range(2)
    bits = 8 * dtype.itemsize
    return range(2**bits) if dtype.kind == "u" else range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def bit_pattern(value: int) -> int:
    """A uint64 value as the int64 with the same bits."""
    return value - 2**64 if value >= 2**63 else value


def ignore_pattern(ignore: Label | None, dtype: np.dtype[Any]) -> tuple[int, int]:
    """A plan's `ignoring` and `ignore`. A value that `dtype` cannot hold matches nothing."""
    held = isinstance(ignore, int) and int(ignore) in value_range(dtype)
    return (1, bit_pattern(int(ignore or 0))) if held else (0, 0)


def integers_within(axis: Axis, held: range) -> dict[int, int]:
    """The position of each integer label that is in `held`."""
    low, stop = held.start, held.stop
    return {int(label): at for at, label in enumerate(axis.labels) if isinstance(label, int) and low <= label < stop}


def integer_lookup(axis: Axis, dtype: np.dtype[Any]) -> Lookup | None:
    """For values of `dtype` that are labels themselves. None if the labels are too sparse."""
    # Only labels that the dtype can hold take part, so no label is ever narrowed to match a value.
    held = value_range(dtype)
    if (run := axis.consecutive) is not None:
        first, stop = max(run.start, held.start), min(run.stop, held.stop)
        if first < stop:
            return Lookup(bit_pattern(first), stop - first - 1, first - run.start, None)
    ends = [label for label in (*axis.labels[:1], *axis.labels[-1:]) if isinstance(label, int) and label in held]
    if ends and abs(ends[-1] - ends[0]) >= TABLE_SPAN:
        # This spares a look at every one of a million ids.
        return None
    reachable = integers_within(axis, held)
    first, last = min(reachable, default=0), max(reachable, default=0)
    if last - first >= TABLE_SPAN:
        return None
    table = np.full(last - first + 2, axis.size, np.uint32)
    table[[label - first for label in reachable]] = list(reachable.values())
    return Lookup(bit_pattern(first), last - first, 0, table)


def dictionary_lookup(axis: Axis, dictionary: Dictionary, dtype: np.dtype[Any], ignore: Label | None) -> Lookup:
    """For codes of `dtype` into `dictionary`. A code outside it is a missing value."""
    entries = dictionary[: value_range(dtype).stop] or (None,)
    found, missing = axis.positions(entries), axis.position(None)
    if ignore is not None:
        found[[at for at, label in enumerate(entries) if label == ignore]] = axis.size + 1
    if missing == axis.size > found[-1] and np.array_equal(found, np.arange(len(found)) + found[0]):
        return Lookup(0, len(found) - 1, int(found[0]), None)
    return Lookup(0, len(found) - 1, 0, np.append(found, missing).astype(np.uint32))

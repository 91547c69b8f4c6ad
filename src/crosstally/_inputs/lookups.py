"""An ordered set of classes, and how a block's codes map onto it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, Label
from .columns import Dictionary

#: Integer classes that span more than this are too sparse for a table indexed by value.
TABLE_SPAN = 2**20


class Lookup(NamedTuple):
    """One side's share of a `crosstally_kernels.plan.Plan`."""

    first: int
    span: int
    shift: int
    table: Array | None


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


class Classes:
    """Distinct labels, all text or all numbers. `source` says what fixed them, if the caller did not."""

    def __init__(self, labels: Sequence[Label], source: str = "") -> None:
        self.labels, self.source = labels, source
        self.size = len(labels)
        self.is_text = self.size > 0 and isinstance(labels[0], str)
        self._integer_lookups: dict[np.dtype[Any], Lookup | None] = {}

    @cached_property
    def index(self) -> dict[Label | None, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def consecutive(self) -> range | None:
        """The labels as a range, if they are consecutive integers in rising order."""
        labels = self.labels
        if isinstance(labels, range):
            return labels
        if self.size == 0 or not isinstance(labels[0], int):
            return None
        candidate = range(labels[0], labels[0] + self.size)
        return candidate if tuple(candidate) == tuple(labels) else None

    def integer_lookup(self, dtype: np.dtype[Any]) -> Lookup | None:
        """For values of `dtype` that are labels themselves; None if the classes are too sparse."""
        if dtype not in self._integer_lookups:
            self._integer_lookups[dtype] = self._integer_lookup(value_range(dtype))
        return self._integer_lookups[dtype]

    def _integer_lookup(self, held: range) -> Lookup | None:
        # Only classes that the dtype can hold take part, so no label is ever narrowed to match a value.
        if (run := self.consecutive) is not None:
            first, stop = max(run.start, held.start), min(run.stop, held.stop)
            if first < stop:
                return Lookup(bit_pattern(first), stop - first - 1, first - run.start, None)
        reachable = self.integers_within(held)
        first, last = min(reachable, default=0), max(reachable, default=0)
        if last - first >= TABLE_SPAN:
            return None
        table = np.full(last - first + 2, self.size, np.uint32)
        table[[label - first for label in reachable]] = list(reachable.values())
        return Lookup(bit_pattern(first), last - first, 0, table)

    def integers_within(self, held: range) -> dict[int, int]:
        """The class index of each integer label in `held`."""
        return {int(v): i for i, v in enumerate(self.labels) if isinstance(v, int) and int(v) in held}

    def dictionary_lookup(self, dictionary: Dictionary, dtype: np.dtype[Any], ignore: Label | None) -> Lookup:
        """For codes of `dtype` into `dictionary`."""
        entries = dictionary[: value_range(dtype).stop] or (None,)
        indices = [self.index.get(label, self.size) for label in entries]
        if ignore is not None:
            indices = [self.size + 1 if label == ignore else i for label, i in zip(entries, indices, strict=True)]
        if indices == list(range(len(entries))) and len(entries) <= self.size:
            return Lookup(0, len(entries) - 1, 0, None)
        return Lookup(0, len(entries) - 1, 0, np.array([*indices, self.size], np.uint32))

"""The labels along one axis of the counts."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from .types import Array

#: Above this many labels, it pays to look for integers with NumPy.
_MANY = 2**12


class Axis:
    """Distinct labels in order: the classes, or the keys of the slices.

    `source` says what fixed the classes, for messages, if the caller did not declare them.
    """

    def __init__(self, labels: Sequence[Any], source: str = "") -> None:
        self.labels = labels
        self.source = source
        self.size = len(labels)

    @classmethod
    def of_integers(cls, values: Array) -> "Axis":
        """For distinct values in rising order."""
        is_consecutive = int(values[-1]) - int(values[0]) + 1 == len(values)
        axis = cls(range(values[0], int(values[-1]) + 1) if is_consecutive else tuple(values.tolist()))
        axis.integers = values
        return axis

    @cached_property
    def integers(self) -> Array | None:
        """The labels as int64, if they all are such. NumPy sorts and finds many ids far faster than Python does."""
        try:
            if isinstance(self.labels, range):
                return np.arange(self.size) + self.labels.start
            if set(map(type, self.labels)) != {int}:
                return None
            return np.array(self.labels, np.int64)
        except OverflowError:
            return None

    @property
    def is_text(self) -> bool:
        return self.size > 0 and isinstance(self.labels[0], str)

    @cached_property
    def index(self) -> dict[Any, int]:
        return dict(zip(self.labels, range(self.size), strict=True))

    @cached_property
    def consecutive(self) -> range | None:
        """The labels as a range, if they are consecutive integers in rising order."""
        labels = self.labels
        if isinstance(labels, range):
            return labels
        if self.size == 0 or not isinstance(labels[0], int) or labels[-1] != labels[0] + self.size - 1:
            return None
        candidate = range(labels[0], labels[0] + self.size)
        if tuple(candidate) == tuple(labels):
            return candidate
        return None

    @property
    def key(self) -> Hashable:
        """Equal for axes that have the same labels, of the same types."""
        labels = self.labels
        if isinstance(labels, range):
            return labels
        return (*labels, *map(type, labels))

    @property
    def position_range(self) -> range:
        """For an axis whose labels are a range."""
        assert isinstance(self.labels, range)
        return self.labels

    @cached_property
    def integer_span(self) -> int:
        """How far apart its lowest and its highest integer are."""
        if self.consecutive is not None:
            return self.size - 1
        if self.integers is not None:
            return int(self.integers.max()) - int(self.integers.min())
        integers = [label for label in self.labels if isinstance(label, int)]
        return max(integers, default=0) - min(integers, default=0)

    def position(self, label: Any) -> int:
        """`size` for a label that is not on this axis."""
        if isinstance(run := self.labels, range):
            if isinstance(label, int) and run.start <= label < run.stop:
                return label - run.start
            return self.size
        return self.index.get(label, self.size)

    def positions(self, labels: Sequence[Any]) -> Array:
        ours = self.labels
        if isinstance(ours, range) and isinstance(labels, range) and abs(labels.start - ours.start) < 2**62:
            moved = np.arange(len(labels)) + (labels.start - ours.start)
            return np.where((moved >= 0) & (moved < self.size), moved, self.size)
        if len(labels) > _MANY and self.integers is not None and (wanted := Axis(labels).integers) is not None:
            # Both are sorted, so that the search goes through memory once.
            order = self.integers.argsort(kind="stable")
            ranks = wanted.argsort()
            at = np.empty(len(wanted), np.intp)
            at[ranks] = order[self.integers[order].searchsorted(wanted[ranks]).clip(max=self.size - 1)]
            return np.where(self.integers[at] == wanted, at, self.size)
        if isinstance(ours, range):
            found = map(self.position, labels)
        else:
            found = map(self.index.get, labels, repeat(self.size))
        return np.fromiter(found, np.intp, len(labels))

    def equals(self, other: "Axis") -> bool:
        if self.labels is other.labels or self.labels == other.labels:
            return True
        return self.size == other.size and tuple(self.labels) == tuple(other.labels)

    def where(self, kept: Array) -> "Axis":
        """The labels for which `kept` is True."""
        positions = np.flatnonzero(kept)
        if len(positions) and positions[-1] - positions[0] + 1 == len(positions):
            return Axis(self.labels[positions[0] : positions[-1] + 1])
        return Axis(tuple(map(self.labels.__getitem__, positions.tolist())))


def union(axes: Sequence[Axis]) -> Axis:
    """The labels of all. Integers come in order, since consecutive ones need no table, and others as they occur."""
    distinct = [axis for axis in {id(axis): axis for axis in axes}.values() if axis.size] or axes[:1]
    first = distinct[0]
    if all(axis.equals(first) and type(axis.labels[0]) is type(first.labels[0]) for axis in distinct[1:]):
        return first
    integers = [axis.integers for axis in distinct if axis.integers is not None]
    if len(integers) == len(distinct):
        # `np.unique` hashes integers, which takes ten times as long.
        values = np.sort(np.concatenate(integers))
        return Axis.of_integers(values[np.append(True, values[1:] != values[:-1])])

    labels = list(chain.from_iterable(axis.labels for axis in distinct))
    if {bool, int} <= set(map(type, labels)):
        labels = [int(label) if isinstance(label, bool) else label for label in labels]
    return Axis(tuple(dict.fromkeys(labels)))

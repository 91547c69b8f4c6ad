"""The labels along one axis of the counts."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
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
        self.labels, self.source, self.size = labels, source, len(labels)

    @classmethod
    def of_integers(cls, values: Array) -> "Axis":
        axis = cls(tuple(values.tolist()))
        axis.integers = values
        return axis

    @cached_property
    def integers(self) -> Array | None:
        """The labels as int64, if they all are such. NumPy sorts and finds many ids far faster than Python does."""
        try:
            return np.array(self.labels, np.int64) if set(map(type, self.labels)) == {int} else None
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
        return candidate if tuple(candidate) == tuple(labels) else None

    def position(self, label: Any) -> int:
        """`size` for a label that is not on this axis."""
        if isinstance(run := self.labels, range):
            return label - run.start if isinstance(label, int) and run.start <= label < run.stop else self.size
        return self.index.get(label, self.size)

    def positions(self, labels: Sequence[Any]) -> Array:
        ours = self.labels
        if isinstance(ours, range) and isinstance(labels, range) and abs(labels.start - ours.start) < 2**62:
            moved = np.arange(len(labels)) + (labels.start - ours.start)
            return np.where((moved >= 0) & (moved < self.size), moved, self.size)
        if len(labels) > _MANY and self.integers is not None and (wanted := Axis(labels).integers) is not None:
            # Both are sorted, so that the search goes through memory once.
            order, ranks = self.integers.argsort(kind="stable"), wanted.argsort()
            at = np.empty(len(wanted), np.intp)
            at[ranks] = order[self.integers[order].searchsorted(wanted[ranks]).clip(max=self.size - 1)]
            return np.where(self.integers[at] == wanted, at, self.size)
        found = (
            map(self.position, labels) if isinstance(ours, range) else map(self.index.get, labels, repeat(self.size))
        )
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

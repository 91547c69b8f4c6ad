"""The counters, in the layout that `crosstally_kernels.plan` describes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from crosstally_kernels.plan import MARGIN_ROWS, SINKS

from .types import Array, Label

#: The largest total of integer counts.
MAX_TOTAL = 2**63 - 1


def check_total(total: float) -> None:
    """Refuse a total, given as a Python number, that the counters cannot hold."""
    if isinstance(total, int) and total > MAX_TOTAL:
        raise ValueError("The counts add up to more than 2**63 - 1, the limit of int64. Use float weights or counts.")
    if total == np.inf:
        raise ValueError("The weights add up to more than float64 can hold. Scale them down.")


def exact_sum(values: Array) -> int:
    """The sum of fewer than 2**32 non-negative int64 values, without overflow."""
    if values.max(initial=0) <= MAX_TOTAL // max(values.size, 1):
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum(dtype=np.uint64))


class Sheet:
    """K x K cells, or hits, misses and false alarms; then the unanswered, by true class."""

    def __init__(self, classes: int, margins: bool, dtype: Any = np.int64, near_misses: int = 0) -> None:
        self.classes, self.margins = classes, margins
        self.stray = self.counters(classes, margins)
        self.flat: Array = np.zeros(self.stray + SINKS, dtype)
        #: For top-k: the rows whose true class had the second highest score, the third, and so on.
        self.near_misses: Array = np.zeros(near_misses, dtype)

    def over(self, counters: Array) -> "Sheet":
        """A sheet of this layout that is a view of `counters`."""
        result = copy.copy(self)
        result.flat = counters
        return result

    @staticmethod
    def counters(classes: int, margins: bool) -> int:
        return classes * (MARGIN_ROWS if margins else classes + 1)

    @property
    def table(self) -> Array:
        return self.flat[: self.stray].reshape(MARGIN_ROWS if self.margins else self.classes + 1, self.classes)

    @property
    def body(self) -> Array:
        """The cells, or the three margins."""
        return self.table[:-1]

    @property
    def unanswered(self) -> Array:
        return self.table[self.table.shape[0] - 1]  # type: ignore[no-any-return]

    @property
    def is_float(self) -> bool:
        return self.flat.dtype.kind == "f"

    def take_strays(self) -> int:
        """Return the number of strays, and clear it."""
        strays = int(self.flat[self.stray])
        self.flat[self.stray] = 0
        return strays

    def occurring(self) -> list[int]:
        """The classes that have a count, on either side."""
        occurs = self.table.max(axis=0, initial=0) > 0
        if not self.margins:
            unsure = np.flatnonzero(~occurs)
            occurs[unsure] = self.body[unsure].any(axis=1)
        return np.flatnonzero(occurs).tolist()

    def copy(self, dtype: Any = None) -> "Sheet":
        result = self._blank(self.classes, self.margins, dtype)
        result.table[...] = self.table
        return result

    def _blank(self, classes: int, margins: bool, dtype: Any = None) -> "Sheet":
        """A sheet that has only this one's near misses."""
        result = Sheet(classes, margins, dtype or self.flat.dtype)
        result.near_misses = self.near_misses.astype(result.flat.dtype)
        return result

    def add(self, other: "Sheet") -> None:
        """Add a sheet of the same layout, in place."""
        self.table[...] += other.table
        self.near_misses += other.near_misses

    def as_margins(self) -> "Sheet":
        if self.margins:
            return self
        result, cells = self._blank(self.classes, True), self.body
        hits = cells.diagonal()
        if self.is_float:
            # Subtracting a heavy diagonal would round the errors away.
            off = ~np.eye(self.classes, dtype=bool)
            errors = cells.sum(1, where=off), cells.sum(0, where=off)
        else:
            errors = cells.sum(1) - hits, cells.sum(0) - hits
        result.table[...] = (hits, *errors, self.unanswered)
        return result

    def laid_out(self, labels: Sequence[Label], wanted: Sequence[Label], margins: bool) -> "Sheet":
        """These counts under other labels, which must cover every class that has any. May return `self`."""
        source = self.as_margins() if margins else self
        if len(labels) == len(wanted) and (labels is wanted or tuple(labels) == tuple(wanted)):
            return source
        index = {label: position for position, label in enumerate(wanted)}
        kept = [position for position, label in enumerate(labels) if label in index]
        old, new = _selector(kept), _selector([index[labels[position]] for position in kept])
        result = self._blank(len(wanted), source.margins)
        result.unanswered[new] = source.unanswered[old]
        if source.margins:
            result.body[:, new] = source.body[:, old]
        else:
            result.body[_square(new)] = source.body[_square(old)]
        return result


def _selector(positions: list[int]) -> slice | Array:
    """A slice where one will do, since it copies far faster."""
    first = positions[0] if positions else 0
    run = range(first, first + len(positions))
    return slice(run.start, run.stop) if positions == list(run) else np.array(positions)


def _square(selector: slice | Array) -> Any:
    return (selector, selector) if isinstance(selector, slice) else np.ix_(selector, selector)

"""What a backend implements. Its one job is the fill of `crosstally_kernels.contract`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from crosstally_kernels.contract import Fill, Rows
from crosstally_kernels.program import LowBytes
from crosstally_kernels.sorting import Counted, SideBySide

from .._core.types import Array
from .._inputs.encoder import Encoder


class BackendStatus(NamedTuple):
    """Whether a backend can run here. `reason` gives its version, or what is missing."""

    usable: bool
    reason: str


class Filler(Protocol):
    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        """Add rows up to the first that is outside an axis, and return how many those are.

        With `all_or_none`, Ctrl-C too leaves all or none. A device queues all of the rows, and does not wait.
        """


class Outside(NamedTuple):
    """A device's note of the rows that were outside an axis: their number and the first, and one of their values."""

    rows: int
    first_row: int
    #: Where the value is, which may be in another row than the first.
    row: int
    binning: int
    value: Any


class Storage(Protocol):
    """The words of a fill, on the host or on a device."""

    def read(self, and_clear: bool = False) -> tuple[Array, Outside | None]:
        """As int64. This waits for the whole device; or with `and_clear`, once and only for the last fill's stream."""

    def clear(self) -> None:
        """The words stay where they lie, so that captured launches go on working."""


class HostStorage:
    def __init__(self, words: int) -> None:
        self.words = np.zeros(words, np.int64)
        self.low_bytes = LowBytes(self.words)
        #: Whether a filler may have held rows back in those.
        self.is_behind = False

    def read(self, and_clear: bool = False) -> tuple[Array, None]:
        if self.is_behind:
            self.low_bytes.settle()
            self.is_behind = False
        if not and_clear:
            return self.words, None
        words = self.words.copy()
        self.clear()
        return words, None

    def clear(self) -> None:
        self.read()[0].fill(0)


class Backend(Encoder, ABC):
    """Fills storage on the host. It inherits NumPy's encoders. Each thread makes its own."""

    name: ClassVar[str]
    #: The most rows of a device that it takes at a time, if it may wait between them.
    rows_on_a_device = 2**62
    #: Whether "auto" has chosen it. It then waits for no compiler that its work would not repay.
    is_automatic = False

    def another(self) -> Self:
        """One like it, for another thread."""
        other = type(self)()
        other.is_automatic = self.is_automatic
        return other

    @classmethod
    @abstractmethod
    def status(cls) -> BackendStatus:
        """Load what this backend needs, and say whether that worked."""

    @abstractmethod
    def filler(self, fill: Fill, storage: Storage, example: Rows) -> Filler:
        """For rows whose columns have the types of the `example`, and on a device its layout too."""

    def is_all_or_none(self, fill: Fill) -> bool:
        """Whether its filler keeps the promise of `all_or_none` under Ctrl-C."""
        return sum(len(projection.channels) for projection in fill.projections) == 1

    def count_scores(self, scores: Array, is_positive: Array, side_by_side: SideBySide) -> list[Counted]:
        """For each row of a contiguous table of scores, and of one of bools. A row holds the scores of one class."""
        return [_count_scores(*row, side_by_side) for row in zip(scores, is_positive, strict=True)]


def _count_scores(scores: Array, is_positive: Array, side_by_side: SideBySide) -> Counted:
    both, positive = side_by_side(lambda side: np.sort(scores[is_positive] if side else scores))
    is_last = np.ones(len(both), bool)
    np.not_equal(both[1:], both[:-1], out=is_last[:-1])
    last_rows = is_last.nonzero()[0]
    distinct = both[last_rows] + both.dtype.type(0)
    rows = np.diff(last_rows, prepend=-1)
    positives = np.bincount(distinct.searchsorted(positive), minlength=len(distinct))
    return distinct, rows - positives, positives

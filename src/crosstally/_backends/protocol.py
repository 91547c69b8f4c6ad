"""What a backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.grid import PAGES, bins_of
from crosstally_kernels.plan import Plan, Rows, Runs
from crosstally_kernels.sorting import Counted, SideBySide

from .._core.types import Array
from .._inputs.codes import squared
from .._inputs.encoder import Encoder


class BackendStatus(NamedTuple):
    """Whether a backend can run here. `reason` gives its version, or what is missing."""

    usable: bool
    reason: str


class Backend(Encoder, ABC):
    """Counts codes on the host. It inherits NumPy's encoders. Each thread makes its own."""

    name: ClassVar[str]
    #: Whether it has `count_runs`.
    counts_runs: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def status(cls) -> BackendStatus:
        """Load what this backend needs, and say whether that worked."""

    @abstractmethod
    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        """Count onto a sheet as `crosstally_kernels.plan` lays down, and return how many rows came before a halt."""

    def count_with_squares(
        self, rows: Rows, weights: Array, sheet: Array, squares: Array, margins: bool, plan: Plan
    ) -> int:
        """Like `count`, and add the squares of the weights to a second sheet."""
        done = self.count(rows, weights, sheet, margins, plan)
        if done and self.count(rows.first(done), squared(weights[:done]), squares, margins, plan) < done:
            squares[plan.stray] = np.inf
        return done

    def count_runs(
        self, rows: Rows, weights: Array | None, sheets: Array, margins: bool, plan: Plan, runs: Runs
    ) -> int:
        """Like `count` without slices, onto a table that has a sheet in each of its rows."""
        raise NotImplementedError

    def buckets(self, ids: Array) -> Array:
        return buckets_of(ids)

    def bind(self, rows: Rows, sheet: Array, margins: bool, plan: Plan) -> Callable[[Array, Array], bool] | None:
        """A quicker way, if there is one, to count more truths and predictions of the same types as in `rows`.

        The call counts all of them or, if it would halt, none; and says which.
        """
        return None

    def add_bins(
        self, scores: Array, truth: Array, weights: Array | None, directory: Array, sheet: Array, bits: int, start: int
    ) -> int:
        """Count (N, K) scores from the flat index `start` on, onto the pages of `crosstally_kernels.grid`.

        A row is positive in the column whose number is its `truth`: uint8 for one column, and otherwise uint32. Weights
        have the type of the sheet. Returns the index at which the sheet had no room for another page, or the end.
        """
        width, flat = scores.shape[1], scores.reshape(-1)
        for first in range(start, len(flat), self.block_rows):
            bins = bins_of(flat[first : first + self.block_rows], bits)
            new = np.flatnonzero((np.bincount(bins >> bits, minlength=PAGES) > 0) & (directory[:PAGES] < 0))
            if (int(directory[PAGES]) + len(new)) * width << (bits + 1) > len(sheet):
                return first
            directory[new], directory[PAGES] = directory[PAGES] + np.arange(len(new)), directory[PAGES] + len(new)
            row, column = divmod(np.arange(first, first + len(bins)), width)
            at = ((directory[bins >> bits].astype(np.int64) * width + column) << bits) + (bins & (1 << bits) - 1)
            np.add.at(sheet, 2 * at + (truth[row] == column), sheet.dtype.type(1) if weights is None else weights[row])
        return len(flat)

    def count_scores(self, scores: Array, is_positive: Array, side_by_side: SideBySide) -> list[Counted]:
        """For each row of a contiguous table of scores, and of one of bools. A row holds the scores of one class."""
        return [_count_scores(*row, side_by_side) for row in zip(scores, is_positive, strict=True)]


def _count_scores(scores: Array, is_positive: Array, side_by_side: SideBySide) -> Counted:
    both, positive = side_by_side(lambda side: np.sort(scores[is_positive] if side else scores))
    is_last = np.ones(len(both), bool)
    np.not_equal(both[1:], both[:-1], out=is_last[:-1])
    rows = is_last.nonzero()[0]
    distinct = both[rows] + both.dtype.type(0)
    rows[1:], rows[0] = rows[1:] - rows[:-1], rows[0] + 1
    positives = np.bincount(distinct.searchsorted(positive), minlength=len(distinct))
    return distinct, rows - positives, positives

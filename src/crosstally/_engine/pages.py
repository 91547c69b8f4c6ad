"""Running counts on the grid of a sweep, in the pages that `crosstally_kernels.grid` describes."""

import copy
from typing import Any

import numpy as np

from crosstally_kernels.grid import PAGES, bins_of

from .._backends import Backend
from .._core.sweep_counts import Histogram, as_thresholds, grid_bits
from .._core.types import Array

_FIRST_PAGES = 32


class Pages:
    def __init__(self, width: int) -> None:
        self.width, self.bits = width, grid_bits(width)
        #: After the entries comes the number of pages in use.
        self.directory: Array = np.append(np.full(PAGES, -1, np.int32), np.int32(0))
        self.page_size = width << (self.bits + 1)
        self.sheet: Array = np.zeros(0, np.int64)

    @classmethod
    def for_every_score(cls, width: int, dtype: Any) -> "Pages":
        """A directory with a place for each page that scores of this type can reach, for a kernel that cannot halt."""
        pages, limits = cls(width), np.finfo(dtype)
        powers = np.ldexp(dtype(1), np.arange(limits.minexp - limits.nmant, limits.maxexp))
        steps = np.concatenate([powers, np.nextafter(powers, dtype(0)), [0, limits.max, np.inf]])
        scores = np.concatenate([steps, -steps, 1 + steps, 1 - steps])
        pages._place(np.unique(bins_of(scores, pages.bits) >> pages.bits))
        return pages

    @property
    def size(self) -> int:
        return int(self.directory[PAGES]) * self.page_size

    def _place(self, pages: Array) -> None:
        new = pages[self.directory[pages] < 0]
        self.directory[new] = self.directory[PAGES] + np.arange(len(new))
        self.directory[PAGES] += len(new)

    def _make_room(self, size: int, floats: bool) -> None:
        if size > len(self.sheet) or (floats and self.sheet.dtype.kind != "f"):
            sheet = np.zeros(max(size, len(self.sheet)), np.float64 if floats else self.sheet.dtype)
            sheet[: len(self.sheet)], self.sheet = self.sheet, sheet

    def add(self, scores: Array, truth: Array, weights: Array | None, backend: Backend) -> None:
        """The arguments are those of `Backend.add_bins`."""
        self._make_room(_FIRST_PAGES * self.page_size, weights is not None and weights.dtype.kind == "f")
        weights, done = None if weights is None else weights.astype(self.sheet.dtype, copy=False), 0
        while (
            done := backend.add_bins(scores, truth, weights, self.directory, self.sheet, self.bits, done)
        ) < scores.size:
            self._make_room(2 * len(self.sheet), False)

    def merge(self, other: "Pages") -> None:
        pages = np.flatnonzero(other.directory[:PAGES] >= 0)
        self._place(pages)
        self._make_room(self.size, other.sheet.dtype.kind == "f")
        ours, theirs = (side.sheet.reshape(-1, self.page_size) for side in (self, other))
        ours[self.directory[pages]] += theirs[other.directory[pages]]

    def holding(self, sheet: Array) -> "Pages":
        """These pages with counters that were kept elsewhere."""
        result = copy.copy(self)
        result.sheet = sheet
        return result

    def copy(self) -> "Pages":
        return copy.deepcopy(self)

    def histograms(self, dtype: Any) -> list[Histogram]:
        """One for each class. `dtype` is that of the scores."""
        table = self.sheet[: self.size].reshape(-1, self.width, 1 << self.bits, 2)
        pages, used = np.flatnonzero(self.directory[:PAGES] >= 0), np.flatnonzero(table.any(axis=(1, 2, 3)))
        table, pages = table[used], pages[self.directory[pages].argsort()][used]
        bins = ((pages << self.bits)[:, None] + np.arange(1 << self.bits)).reshape(-1)
        edges = as_thresholds(bins, self.bits, dtype)
        return [Histogram.of(edges, *table[:, column].reshape(-1, 2).T) for column in range(self.width)]

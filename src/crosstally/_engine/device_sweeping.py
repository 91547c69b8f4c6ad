"""The counter for every threshold at once, on a device. It always uses the grid, and never waits in `add`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._backends.device_protocol import DeviceBackend, DeviceLookup, DevicePlan, DeviceSheet
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.sweep_counts import Histogram, grid_bits
from .._core.tally import Tally
from .._inputs.device import DeviceBatch
from .dense import DenseCounter
from .device import DeviceCounter
from .fine_grid import Histograms
from .pages import Pages
from .query import Query
from .softmax import check_probabilities
from .sweeping import sweep_tally, width_of

#: The classes of all slices together. Past this, a page of the grid cannot be made smaller.
MAX_COLUMNS = 2**14


class _Kind(NamedTuple):
    """What needs a sheet of its own."""

    is_top_label: bool
    is_float64: bool
    has_float_weights: bool


class DeviceSweepCounter:
    """The slices share a grid, which gets coarser with their number as it does with that of the classes."""

    def __init__(
        self, query: Query, backend: DeviceBackend, device: str, slices: Axis | None = None, lasting: bool = True
    ) -> None:
        if query.sweep == "exact":
            raise InputError(
                "An exact sweep sorts every score on the host, so it cannot run on a GPU or with the torch backend.",
                "pass exact=False",
                "pass arrays on the host, and leave backend out",
            )
        assert query.declared is not None
        self._query, self._backend, self._device, self._lasting = query, backend, device, lasting
        self.checker = DeviceCounter(query, backend, device, query.declared, slices, lasting)
        self._slices, self._width = 1 if slices is None else slices.size, width_of(query)
        if slices is not None and self._slices * self._width > MAX_COLUMNS:
            problem = f"On a GPU, the slices of a sweep may have {MAX_COLUMNS:,} scores in all, one for each class."
            raise InputError(problem, "use fewer slices", "copy the data to the host")
        self._sheets: dict[_Kind, tuple[Pages, DeviceSheet]] = {}
        self._plans: dict[tuple[DevicePlan, _Kind], DevicePlan] = {}
        self._formats = frozenset[str]()

    def add(self, batch: DeviceBatch) -> None:
        self.checker.add(batch)
        self.add_bins(batch)

    def _columns(self, is_top_label: bool) -> int:
        return 1 if is_top_label else self._width

    def add_bins(self, batch: DeviceBatch) -> None:
        plan = self.checker.plan(batch)
        for is_top_label in (False, True) if self._width > 1 else (False,):
            kind = _Kind(is_top_label, batch.format == "float64", bool(batch.weights and batch.weights.is_float))
            if kind not in self._sheets:
                pages = Pages.for_every_score(self._slices * self._columns(is_top_label), _dtype(kind))
                sheet = self._backend.sheet(self._device, pages.size, kind.has_float_weights, self._lasting)
                self._sheets[kind] = pages, sheet
            pages, sheet = self._sheets[kind]
            if (plan, kind) not in self._plans:
                directory = DeviceLookup(shift=pages.bits, table=pages.directory.clip(0).astype(np.uint32))
                self._plans[plan, kind] = replace(plan, pred=directory, binned=True, top_label=is_top_label)
            sheet.add(batch, self._plans[plan, kind])
        self._formats |= {batch.format}

    def reset(self) -> None:
        self.checker.reset()
        for _, sheet in self._sheets.values():
            sheet.reset()

    def tallies(self, and_clear: bool = False) -> list[Tally]:
        counter = DenseCounter(self._query)
        for tally in self.checker.tallies():
            counter.absorb(tally)
        tally = self.tally_beside(counter.counts())
        if and_clear:
            self.reset()
        return [tally]

    def tally_beside(self, checked: Counts) -> Tally:
        """`checked` are the counts of the same rows at the lowest threshold."""
        checked.checked_total()
        tops = self._grids(True) if self._width > 1 else None
        tally = sweep_tally(self._query, checked, self._formats, self._grids(False), tops)
        for counts in tally.each_sweep if self._width > 1 and self._query.softmax is None else ():
            for histogram in counts.histograms if counts.total else ():
                check_probabilities(float(histogram.thresholds[0]), float(histogram.thresholds[-1]))
        return tally

    def _grids(self, is_top_label: bool) -> list[Histograms]:
        """For each slice."""
        width, parts = self._columns(is_top_label), []
        for kind, (pages, sheet) in self._sheets.items():
            if kind.is_top_label == is_top_label:
                parts.append(pages.holding(sheet.read().sheet).histograms(_dtype(kind)))
        filled = [part for part in parts if any(len(histogram.thresholds) for histogram in part)] or parts[:1]
        columns = list(map(Histogram.joined, zip(*filled, strict=True)))
        bits = grid_bits(self._slices * width)
        return [Histograms(columns[first : first + width], bits) for first in range(0, len(columns), width)]


def _dtype(kind: _Kind) -> type:
    return np.float64 if kind.is_float64 else np.float32

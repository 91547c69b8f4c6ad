"""The counter for every threshold at once, on a device. It always uses the grid, and never waits in `add`."""

from dataclasses import replace

import numpy as np

from .._backends.device_protocol import DeviceBackend, DeviceLookup, DevicePlan, DeviceSheet
from .._core.errors import InputError
from .._core.sweep_counts import Histogram, SweepCounts, common_format, grid_bits
from .._inputs.device import DeviceBatch
from .dense import DenseCounter
from .device import DeviceCounter
from .pages import Pages
from .softmax import check_probabilities
from .spec import CountSpec
from .sweeping import rules_of, sweep_counts, width_of


class DeviceSweepCounter:
    def __init__(self, spec: CountSpec, backend: DeviceBackend, device: str, lasting: bool = True) -> None:
        if spec.sweep == "exact":
            raise InputError(
                "An exact sweep sorts every score on the host, so it cannot run on a GPU or with the torch backend.",
                "pass exact=False",
                "pass arrays on the host, and leave backend out",
            )
        assert spec.declared is not None
        self.spec, self._backend, self._device, self._lasting = spec, backend, device, lasting
        self.rules = DeviceCounter(rules_of(spec), backend, device, spec.declared, lasting=lasting)
        #: By whether the scores are float64, and whether the weights are floats.
        self._sheets: dict[tuple[bool, bool], tuple[Pages, DeviceSheet]] = {}
        self._plans: dict[tuple[DevicePlan, bool], DevicePlan] = {}
        self._format: str | None = None

    def add(self, batch: DeviceBatch) -> None:
        self.rules.add(batch)
        self.add_bins(batch)

    def add_bins(self, batch: DeviceBatch) -> None:
        wide, floats = batch.pred.dtype == "float64", batch.weights is not None and batch.weights.is_float
        if (wide, floats) not in self._sheets:
            pages = Pages.for_every_score(width_of(self.spec), np.float64 if wide else np.float32)
            self._sheets[wide, floats] = pages, self._backend.sheet(self._device, pages.size, floats, self._lasting)
        (pages, sheet), plan = self._sheets[wide, floats], self.rules.plan(batch)
        if (plan, wide) not in self._plans:
            directory = DeviceLookup(shift=pages.bits, table=pages.directory.clip(0).astype(np.uint32))
            self._plans[plan, wide] = replace(plan, pred=directory, binned=True)
        sheet.add(batch, self._plans[plan, wide])
        self._format = common_format(self._format, batch.pred.dtype)

    def reset(self) -> None:
        self.rules.reset()
        for _, sheet in self._sheets.values():
            sheet.reset()

    def counts(self) -> SweepCounts:
        counter, parts = DenseCounter(rules_of(self.spec)), []
        for counts in self.rules.counts():
            counter.add_counts(counts)
        rules = counter.counts()
        rules.checked_total()
        for (wide, _), (pages, sheet) in self._sheets.items():
            pages.sheet = sheet.read().sheet
            parts.append(pages.histograms(np.float64 if wide else np.float32))
            pages.sheet = np.zeros(0, np.int64)
        filled = [part for part in parts if len(part[0].thresholds)] or [Pages(width_of(self.spec)).histograms("f4")]
        histograms = list(map(Histogram.joined, zip(*filled, strict=True)))
        swept = sweep_counts(self.spec, rules, histograms, grid_bits(width_of(self.spec)), self._format)
        for histogram in histograms if swept.total else ():
            highest = swept.upper_edges(histogram)[-1]
            check_probabilities(float(histogram.thresholds[0]), float(highest), self.spec)
        return swept

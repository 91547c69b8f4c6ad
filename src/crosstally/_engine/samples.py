"""The slices of an accumulator that are samples along axis 0, which are numbered on from batch to batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.counts import Counts, matrix_size, stack
from .._core.errors import InputError
from .._core.labels import check_one_kind, sorted_union
from .._core.tally import Tally
from .counter import holding
from .device import DeviceCounter
from .device_once import OnDevice
from .query import Query

#: A device gets room for the samples of many batches at a time: about this many counters.
_ROOM = 2**20


@dataclass
class _Room:
    """Consecutive samples on a device, of which the first `used` have been counted."""

    counter: DeviceCounter
    place: tuple[str, str]
    size: int
    used: int = 0


class NumberedSlices:
    def __init__(self) -> None:
        self._parts: list[Tally | _Room] = []
        #: An example of the classes so far, which later ones must go with.
        self._some_classes: list[Any] = []

    def __len__(self) -> int:
        return sum(part.used if isinstance(part, _Room) else _length(part) for part in self._parts)

    def absorb(self, tally: Tally, query: Query) -> None:
        """Nothing changes if this raises."""
        classes, total = tally.counts.classes, len(self) + _length(tally)
        check_one_kind(some_classes := [*self._some_classes[:1], *classes.labels[:1]], "The batches")
        holding(
            query.unsliced(),
            Tally(sweep=tally.each_sweep[-1]) if query.sweep else Tally((tally.matrices[0].bare().total(),)),
        )
        query.check_slices(classes.size, total)
        if tally.matrices and query.keeps_margins(classes.size, total):
            tally = Tally((tally.matrices[0].as_margins(pool=not query.keeps_margins(classes.size)),))
        self._parts = [*self._parts, tally]
        self._some_classes = some_classes

    def add_on_device(self, rows: OnDevice, query: Query) -> None:
        """With declared classes. This does not wait."""
        assert query.declared is not None
        assert query.positions is not None
        if rows.backend.is_capturing(rows.batch):
            problem = "Each update along axis=0 adds new slices, so a CUDA graph cannot replay one."
            raise InputError(problem, "call update outside the graph")
        classes, length, place = query.declared, query.positions.size, (rows.backend.name, rows.batch.truth.device)
        query.check_slices(classes.size, len(self) + length)
        last = self._parts[-1] if self._parts else None
        if not isinstance(last, _Room) or last.place != place or last.used + length > last.size:
            size = max(length, _ROOM // matrix_size(classes.size, query.counts_margins(classes.size, length)))
            last = _Room(DeviceCounter(query, rows.backend, place[1], classes, Axis(range(size))), place, size)
            self._parts.append(last)
        last.counter.add(rows.batch._replace(first_position=last.used))
        last.used += length

    def tally(self, query: Query) -> Tally:
        """The slices of one part after those of another, numbered from 0."""
        parts = [_fetched(part, query) if isinstance(part, _Room) else part for part in self._parts]
        if not query.sweep:
            return Tally((_stacked([part.matrices[0] for part in parts], query),))
        sweeps = [part.select(at).each_sweep[0] for part in parts for at in range(_length(part))]
        return Tally(sweep=parts[-1].sweep, sweeps=dict(enumerate(sweeps)))


def _length(tally: Tally) -> int:
    return tally.slices.size if tally.slices else 0


def _fetched(room: _Room, query: Query) -> Tally:
    found = [tally.matrices[0] for tally in room.counter.tallies()]
    used = [Tally((counts.laid_out(counts.classes, Axis(range(room.used))),)) for counts in found]
    return holding(query.by_any_keys(), *used).tally()


def _stacked(parts: list[Counts], query: Query) -> Counts:
    classes = query.declared or Axis(sorted_union(*(part.classes.labels for part in parts)))
    slices, dtype = sum(part.matrices for part in parts), np.result_type(*{part.sheet.dtype for part in parts})
    margins = query.keeps_margins(classes.size, slices) or any(part.margins for part in parts)
    result, start = parts[0].blank(classes, margins, dtype, Axis(range(slices))), 0
    placed = []
    for part in parts:
        placed.append((range(start, start + part.matrices), (part.as_margins() if margins else part).laid_out(classes)))
        start += part.matrices
    stack(result, placed)
    (total,) = holding(query.unsliced(), *(Tally((part.bare().total(),)) for part in parts)).tally().matrices
    result.weighted, result.fractional, result.offenders = total.weighted, total.fractional, total.offenders
    result.pooled = total.bare().laid_out(classes) if margins and not total.margins else None
    return result

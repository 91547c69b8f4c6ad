"""The counter for any number of models on the same rows, with or without slices.

It groups equal rows. Which pairs are to be compared is known only once the models are ranked, and each pair is then
counted from those groups.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import Backend, require
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.labels import sorted_keys, sorted_union
from .._inputs.block import Block
from .combinations import Combinations
from .dense import DenseCounter
from .paired import COMPARED_ROWS, PairedCounter, PairedCounts, blanked, without_junk
from .review import review
from .spec import CountSpec, Third


class Lineup:
    """The grouped rows of several models. All have the same classes, and drop the same rows."""

    def __init__(self, entries: Block | None, spec: CountSpec, ordered: bool) -> None:
        self._entries, self._spec, self._ordered = entries, spec, ordered

    def matrix(self, model: int) -> Counts:
        counts: Counts = self._counted(DenseCounter(replace(self._spec, third=None)), model)
        counts.ordered, counts.offenders = self._ordered, {}
        return counts

    def pair(self, a: int, b: int, third: Third) -> PairedCounts:
        counts: PairedCounts = self._counted(PairedCounter(replace(self._spec, third=third)), a, b)
        counts.a.ordered = counts.b.ordered = self._ordered
        return counts

    def _counted(self, counter: Any, *models: int) -> Any:
        if (entries := self._entries) is not None:
            keys = [entries.truth, *(entries.keys[1 + model] for model in models)]
            counter.add(entries.with_keys(keys), require("numpy"))
        return counter.counts()

    def slices(self) -> Iterator[tuple[Any, "Lineup"]]:
        """Each slice in order, with its rows."""
        if (entries := self._entries) is None or len(entries.keys) == self._spec.sides:
            return
        column = entries.keys[-1]
        keys = Axis(sorted_keys(column.labels, "by"))
        positions = keys.positions(column.labels)[column.values]
        order = positions.argsort(kind="stable")
        starts = positions[order].searchsorted(np.arange(keys.size + 1))
        for at in np.flatnonzero(np.diff(starts)).tolist():
            yield keys.labels[at], Lineup(entries.taken(order[starts[at] : starts[at + 1]]), self._spec, self._ordered)


def model_counts(result: Counts | PairedCounts | Lineup, model: int) -> Counts:
    """The counts of one model over all slices, whichever counter gave the result."""
    if isinstance(result, Lineup):
        return result.matrix(model)
    return (result.a, result.b)[model] if isinstance(result, PairedCounts) else result.total()


class LineupCounter:
    size = 0

    def __init__(self, spec: CountSpec) -> None:
        self.spec, self._combinations = spec, Combinations(spec)

    def add(self, block: Block, backend: Backend) -> None:
        spec, known = self.spec, self.spec.declared or Axis(())
        for start in range(0, block.size, COMPARED_ROWS):
            part = block.part(start, start + COMPARED_ROWS)
            found, keys = review(part, known, spec), part.keys
            keys[1 : spec.sides] = (without_junk(side, known, spec) for side in keys[1 : spec.sides])
            self._combinations.add(part.with_keys(keys)._replace(where=found.counted | found.dropped), backend)

    def merge(self, other: "LineupCounter") -> None:
        self._combinations.merge(other._combinations)

    def counts(self) -> Lineup:
        spec, entries = self.spec, self._combinations.counts()
        if entries is None:
            return Lineup(None, spec, spec.declared is not None)
        found = review(entries, spec.declared or Axis(()), spec)
        if spec.declared is None and found.classes:
            spec.check_classes(classes := Axis(sorted_union(found.classes)))
            spec = replace(spec, declared=classes, fractions=False)
        # A row that is dropped for one model has no labels for any.
        keys = [blanked(side, found.dropped) for side in entries.keys[: spec.sides]] + entries.keys[spec.sides :]
        return Lineup(entries.with_keys(keys), spec, self.spec.declared is not None)

"""What every counter gives: projections of one table, whose axes are the slices, the truth and each model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .axis import Axis
from .counts import Counts
from .labels import sorted_keys
from .sweep_counts import SweepCounts, sum_of
from .types import Array


class Joint(NamedTuple):
    """The models against each other. Each array has a column for each combination that occurs, in order of slices."""

    slices: Array
    #: For each model, whether it is right.
    right: Array
    #: If they were kept: the class index of the truth and of each model, where K is no answer.
    cells: Array | None
    #: The rows of each combination, or their weight.
    amounts: Array

    def select(self, position: int) -> "Joint":
        own = slice(*self.slices.searchsorted([position, position + 1]))
        cells = None if self.cells is None else self.cells[:, own]
        return Joint(self.slices[own], self.right[:, own], cells, self.amounts[own])


class Pair(NamedTuple):
    """What a test of two models reads."""

    a: Counts
    b: Counts
    #: The rows that both got right, or their weight.
    both_right: int | float
    #: As for `Joint`, in a fixed order, which makes a seeded bootstrap independent of the threads.
    cells: Array | None
    amounts: Array | None


@dataclass(frozen=True)
class Tally:
    """It holds either matrices or sweeps."""

    #: Each model against the truth. They have the same classes and slices.
    matrices: tuple[Counts, ...] = ()
    joint: Joint | None = None
    #: The truth against the scores. With slices it is blank, and only tells the classes.
    sweep: SweepCounts | None = None
    sweeps: Mapping[Any, SweepCounts] | None = None

    @property
    def counts(self) -> Counts | SweepCounts:
        """Those of its first model."""
        return self.sweep or self.matrices[0]

    @cached_property
    def slices(self) -> Axis | None:
        if self.sweep is None:
            return self.matrices[0].slices
        return None if self.sweeps is None else Axis(sorted_keys(list(self.sweeps), "by"))

    @property
    def each_sweep(self) -> list[SweepCounts]:
        return [self.sweep, *(self.sweeps or {}).values()] if self.sweep else []

    @property
    def has_rows(self) -> bool:
        """Whether any row was counted or dropped."""
        if self.sweep is not None:
            return any(each.dropped or each.total for each in self.each_sweep)
        return bool(self.counts.dropped or self.matrices[0].table.any())

    @property
    def total(self) -> "Tally":
        """The projection without slices."""
        return self if self.slices is None else self._pooled

    @cached_property
    def _pooled(self) -> "Tally":
        if self.sweep is not None:
            return Tally(sweep=sum_of(self.each_sweep))
        return Tally(tuple(counts.total() for counts in self.matrices), self.joint)

    def select(self, position: int) -> "Tally":
        """One slice."""
        if self.sweeps is not None and self.slices is not None:
            return Tally(sweep=self.sweeps[self.slices.labels[position]])
        joint = self.joint and self.joint.select(position)
        matrices = [counts.one_slice(position) for counts in self.matrices]
        if joint is not None and matrices[0].margins and not self.total.matrices[0].margins:
            matrices = [_with_cells(counts, joint, model) for model, counts in enumerate(matrices)]
        return Tally(tuple(matrices), joint)

    def pair(self, a: int, b: int) -> Pair:
        """The projection to two of the models, for a tally without slices."""
        assert self.joint is not None
        _, right, cells, amounts = self.joint
        both_right = amounts[right[a] & right[b]].sum().item()
        if cells is None:
            return Pair(self.matrices[a], self.matrices[b], both_right, None, None)
        cells = cells[[0, 1 + a, 1 + b]]
        order = np.lexsort(cells[::-1])
        starts = np.flatnonzero(np.diff(cells[:, order], prepend=-1).any(axis=0))
        summed = np.add.reduceat(amounts[order], starts)
        return Pair(self.matrices[a], self.matrices[b], both_right, cells[:, order[starts]], summed)

    def only(self, slices: Axis) -> "Tally":
        """Some of the slices of one model."""
        if self.sweeps is not None:
            return replace(self, sweeps={key: self.sweeps[key] for key in slices.labels})
        return Tally(tuple(counts.laid_out(counts.classes, slices) for counts in self.matrices))

    def renamed(self, slices: Axis) -> "Tally":
        """The same slices in the same order, under other keys."""
        if self.sweeps is not None and self.slices is not None:
            keys = zip(self.slices.labels, slices.labels, strict=True)
            return replace(self, sweeps={new: self.sweeps[old] for old, new in keys})
        return replace(self, matrices=tuple(counts.renamed(slices) for counts in self.matrices))

    def as_slice(self, key: Any) -> "Tally":
        """For a tally without slices."""
        if self.sweep is not None:
            return Tally(sweep=self.sweep.blank(), sweeps={key: self.sweep})
        return self.renamed(Axis((key,)))


def _with_cells(margins: Counts, joint: Joint, model: int) -> Counts:
    """Very many slices keep only their margins, but the cells of each follow from those of the models together."""
    if joint.cells is None:
        return margins
    counts = margins.blank(margins.classes, False, margins.sheet.dtype, None)
    truth, pred = joint.cells[0], joint.cells[1 + model]
    is_answered = pred < margins.classes.size
    np.add.at(counts.body, (truth[is_answered], pred[is_answered]), joint.amounts[is_answered])
    counts.unanswered[:] = margins.unanswered
    counts.dropped_by_slice[0] = margins.dropped
    return counts

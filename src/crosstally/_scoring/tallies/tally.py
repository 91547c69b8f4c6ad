"""What every counter gives: projections of one table, whose axes are the slices, the truth and each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._core.axis import Axis
from ..._core.labels import sorted_keys
from ..._core.types import Array, Orders
from .clusters import numbered
from .counts import Counts
from .sweep_counts import SweepCounts, as_clusters, sum_of


class Joint(NamedTuple):
    """The models against each other. Each array has a column for each combination that occurs, in order of slices."""

    slices: Array
    #: For each model, whether it is right.
    right: Array
    #: If they were kept: the class index of the truth and of each model, where K is no answer.
    cells: Array | None
    #: The rows of each combination, or their weight.
    amounts: Array
    #: Under weights, the sums of their squares.
    squares: Array | None = None

    def select(self, position: int) -> "Joint":
        own = slice(*self.slices.searchsorted([position, position + 1]))
        cells = None
        if self.cells is not None:
            cells = self.cells[:, own]
        return Joint(
            self.slices[own],
            self.right[:, own],
            cells,
            self.amounts[own],
            None if self.squares is None else self.squares[own],
        )


class Pair(NamedTuple):
    """Two models against each other, in a fixed order, which makes a seeded bootstrap independent of the threads."""

    #: As for `Joint`. Without its cells, these are whether the truth, which always is, and each model are right.
    cells: Array
    amounts: Array
    squares: Array | None


@dataclass(frozen=True)
class Tally:
    """It holds either matrices or sweeps."""

    #: Each model against the truth. They have the same classes and slices.
    matrices: tuple[Counts, ...] = ()
    joint: Joint | None = None
    #: The truth against the scores. With slices it is blank, and only tells the classes.
    sweep: SweepCounts | None = None
    sweeps: Mapping[Any, SweepCounts] | None = None
    #: For the scores of several models: a tally of each. `sweep` and `sweeps` are then those of the first.
    models: tuple["Tally", ...] = ()
    #: For a sweep of a score for each class: the matrix of the highest, without slices. It is checked, and not saved.
    arg_max: Counts | None = None
    orders: Orders = ()

    @property
    def counts(self) -> Counts | SweepCounts:
        """Those of its first model."""
        return self.sweep or self.matrices[0]

    @cached_property
    def slices(self) -> Axis | None:
        if self.sweep is None:
            return self.matrices[0].slices
        if self.sweeps is None:
            return None
        return Axis(sorted_keys(list(self.sweeps), "by", self.orders))

    @property
    def each_sweep(self) -> list[SweepCounts]:
        if not self.sweep:
            return []
        return [self.sweep, *(self.sweeps or {}).values()]

    @property
    def has_rows(self) -> bool:
        """Whether any row was counted or dropped."""
        if self.sweep is not None:
            return any(each.dropped or each.total for each in self.each_sweep)
        return bool(self.counts.dropped or self.matrices[0].table.any())

    @property
    def total(self) -> "Tally":
        """The projection without slices."""
        if self.slices is None:
            return self
        return self._pooled

    @cached_property
    def _pooled(self) -> "Tally":
        if self.sweep is not None:
            return of_models([each.total for each in self.models]) or Tally(sweep=self._pooled_sweep())
        return Tally(tuple(counts.total() for counts in self.matrices), self.joint)

    def _pooled_sweep(self) -> SweepCounts:
        total = sum_of(self.each_sweep)
        if total.clusters is None or total.clusters.lack != "slices":
            return total
        samples = list((self.sweeps or {}).values())
        return replace(total, clusters=as_clusters(samples, range(len(samples)), "samples").on_grid(total.bits))

    def select(self, position: int) -> "Tally":
        """One slice."""
        if found := of_models([each.select(position) for each in self.models]):
            return found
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
        _, right, cells, amounts, squares = self.joint
        if cells is None:
            cells = np.array([np.ones(len(amounts), int), right[a], right[b]])
        else:
            cells = cells[[0, 1 + a, 1 + b]]
        order = np.lexsort(cells[::-1])
        starts = np.flatnonzero(np.diff(cells[:, order], prepend=-1).any(axis=0))
        if squares is not None:
            squares = np.add.reduceat(squares[order], starts)
        return Pair(cells[:, order[starts]], np.add.reduceat(amounts[order], starts), squares)

    def alone(self, a: int, b: int) -> tuple[float, float]:
        """The rows that only each of two models got right, or their weight."""
        assert self.joint is not None
        right = self.joint.right
        amounts = self.joint.amounts
        return amounts[right[a] > right[b]].sum().item(), amounts[right[b] > right[a]].sum().item()

    def after(self, samples: int) -> "Tally":
        """For one model: its counts with so many samples before their own."""
        if self.counts.clusters is None and not any(each.clusters for each in self.each_sweep):
            return self
        sweeps = self.sweeps and {key: each.after(samples) for key, each in self.sweeps.items()}
        matrices = tuple(counts.after(samples) for counts in self.matrices)
        return Tally(matrices, None, self.sweep and self.sweep.after(samples), sweeps, orders=self.orders)

    @property
    def numbered(self) -> int:
        """The number that the next sample would get."""
        return max(numbered(each.clusters) for each in self.each_sweep or self.matrices)

    def with_defaulted(self, ids: float) -> "Tally":
        """For a tally that no result has been made of yet."""
        for counts in self.matrices:
            counts.defaulted = ids
        if self.sweep is None:
            return self
        models = tuple(model.with_defaulted(ids) for model in self.models)
        return replace(self, sweep=replace(self.sweep, defaulted=ids), models=models)

    def only(self, slices: Axis) -> "Tally":
        """Some of the slices of one model."""
        if self.sweeps is not None:
            return replace(self, sweeps={key: self.sweeps[key] for key in slices.labels})
        matrices = tuple(counts.laid_out(counts.classes, slices) for counts in self.matrices)
        for counts in matrices:
            counts.rows = None
        return Tally(matrices)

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


def of_models(models: Sequence[Tally]) -> Tally | None:
    """From the sweeps of each model, if there are any."""
    if not models:
        return None
    return replace(models[0], models=tuple(models), arg_max=None)


def _with_cells(margins: Counts, joint: Joint, model: int) -> Counts:
    """Very many slices keep only their margins, but the cells of each follow from those of the models together."""
    if joint.cells is None:
        return margins
    counts = margins.blank(margins.classes, False, margins.buffer.dtype, None)
    truth = joint.cells[0]
    pred = joint.cells[1 + model]
    is_answered = pred < margins.classes.size
    np.add.at(counts.body, (truth[is_answered], pred[is_answered]), joint.amounts[is_answered])
    counts.unanswered[:] = margins.unanswered
    counts.dropped_by_slice[0] = margins.dropped
    counts.clusters = margins.clusters
    if margins.squares is not None and joint.squares is not None:
        counts.squares = _with_cells(margins.squares, joint._replace(amounts=joint.squares, squares=None), model)
    return counts

"""Rows that are encoded, and ready for a kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.errors import Place
from .._core.types import Array
from .arguments import Names
from .codes import Codes


def _in_vector(row: int) -> tuple[int, ...]:
    return (row,)


class Positions(NamedTuple):
    """Slices along an axis. Row i is in the slice ``first + i // run % period``."""

    first: int
    run: int
    period: int


class Block(NamedTuple):
    """Vectors of one length. Scores stay scores until the counter, which knows the classes, has them encoded."""

    truth: Codes
    pred: Codes | Scores
    third: Codes | None = None
    where: Array | None = None
    weights: Array | None = None
    #: Where equal rows were grouped: how many each entry stands for. Its weight is then that of all of them.
    rows: Array | None = None
    #: See `crosstally_kernels.plan.Rows`.
    ranks: Array | None = None
    names: Names = Names()
    #: Gives a row's index in the caller's array. This block's first row is row `offset` to it.
    index_of: Callable[[int], tuple[int, ...]] = _in_vector
    offset: int = 0
    #: Further models after the third column, and then any slices.
    more: tuple[Codes, ...] = ()
    #: In place of a column of slices.
    positions: Positions | None = None
    #: For a sweep of one score a row: those scores as floats, and the name of their format.
    scores: tuple[Array, str] | None = None

    @property
    def size(self) -> int:
        return len(self.truth.values)

    @property
    def keys(self) -> list[Codes]:
        """The truth, the predicted labels and any further columns."""
        assert isinstance(self.pred, Codes)
        return [self.truth, self.pred] if self.third is None else [self.truth, self.pred, self.third, *self.more]

    def with_keys(self, keys: list[Codes]) -> "Block":
        return self._replace(
            truth=keys[0], pred=keys[1], third=keys[2] if len(keys) > 2 else None, more=tuple(keys[3:])
        )

    def part(self, start: int, stop: int | None = None) -> "Block":
        cut = slice(start, stop)
        third = None if self.third is None else self.third.part(cut)
        where, weights, rows, ranks = (None if array is None else array[cut] for array in self[3:7])
        truth, pred = self.truth.part(cut), self.pred.part(cut)
        more, scores = tuple(c.part(cut) for c in self.more), self.scores and (self.scores[0][cut], self.scores[1])
        place = (self.names, self.index_of, self.offset + start)
        return Block(truth, pred, third, where, weights, rows, ranks, *place, more, self.positions, scores)

    def taken(self, chosen: Array | slice) -> "Block":
        """Some of the rows, without their mask and places."""
        keys = [Codes(codes.values[chosen], codes.dictionary) for codes in self.keys]
        weights, rows = (None if array is None else array[chosen] for array in (self.weights, self.rows))
        return Block(keys[0], keys[1], weights=weights, rows=rows, names=self.names._replace(identify=None)).with_keys(
            keys
        )

    def with_slices(self) -> "Block":
        """The block with a column of slices in place of any `positions`."""
        if self.positions is None:
            return self
        first, run, period = self.positions
        numbers = np.arange(first, first + period, dtype=np.min_scalar_type(first + period))
        start, stop = self.offset // run, (self.offset + self.size - 1) // run + 1
        slices = np.tile(np.roll(numbers, -start), -((start - stop) // period))[: stop - start]
        if run > 1:
            ends = (np.arange(start, stop + 1) * run).clip(self.offset, self.offset + self.size)
            slices = slices.repeat(np.diff(ends))
        return self._replace(third=Codes(slices), positions=None)

    def place(self, column: str, row: int) -> Place:
        return self.names.place(column, self.index_of(self.offset + row))

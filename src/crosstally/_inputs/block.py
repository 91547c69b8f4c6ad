"""Rows that are encoded, and ready for a kernel."""

from collections.abc import Callable
from typing import NamedTuple

from crosstally_kernels.plan import Scores

from .._core.errors import Place
from .._core.types import Array
from .arguments import Names
from .codes import Codes


def _in_vector(row: int) -> tuple[int, ...]:
    return (row,)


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

    @property
    def size(self) -> int:
        return len(self.truth.values)

    @property
    def keys(self) -> list[Codes]:
        """The truth, the predicted labels and any third column."""
        assert isinstance(self.pred, Codes)
        return [self.truth, self.pred] if self.third is None else [self.truth, self.pred, self.third]

    def with_keys(self, keys: list[Codes]) -> "Block":
        return self._replace(truth=keys[0], pred=keys[1], third=keys[2] if len(keys) > 2 else None)

    def part(self, start: int, stop: int | None = None) -> "Block":
        cut = slice(start, stop)
        third = None if self.third is None else self.third.part(cut)
        where, weights, rows, ranks = (None if array is None else array[cut] for array in self[3:7])
        truth, pred = self.truth.part(cut), self.pred.part(cut)
        return Block(truth, pred, third, where, weights, rows, ranks, self.names, self.index_of, self.offset + start)

    def place(self, column: str, row: int) -> Place:
        return self.names.place(column, self.index_of(self.offset + row))

"""Rows that are encoded, and ready for a kernel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.errors import Place
from .._core.types import Array
from .codes import Codes, Positions
from .given import Origin


def _in_vector(row: int) -> tuple[int, ...]:
    return (row,)


class Names(NamedTuple):
    """What messages call a block's columns."""

    truth: str = "y_true"
    models: tuple[str, ...] = ("y_pred",)
    slices: str = "by"
    weights: str = "sample_weight"


class Block(NamedTuple):
    """Vectors of one length. Scores stay scores until the counter, which knows the classes, has them encoded."""

    truth: Codes
    models: tuple[Codes | Scores, ...]
    slices: Codes | None = None
    where: Array | None = None
    weights: Array | None = None
    #: Where equal rows were grouped: how many each entry stands for. Its weight is then that of all of them.
    rows: Array | None = None
    #: See `crosstally_kernels.plan.Rows`.
    ranks: Array | None = None
    #: In place of `slices`.
    positions: Positions | None = None
    #: For a sweep of one score a row: those scores as floats, and the name of their format.
    scores: tuple[Array, str] | None = None
    names: Names = Names()
    origin: Origin = Origin()
    #: Gives a row's index in the caller's array. This block's first row is row `offset` to it.
    index_of: Callable[[int], tuple[int, ...]] = _in_vector
    offset: int = 0

    @property
    def size(self) -> int:
        return len(self.truth.values)

    @property
    def pred(self) -> Codes:
        """The predicted labels of its one model."""
        (pred,) = self.models
        assert isinstance(pred, Codes)
        return pred

    @property
    def sides(self) -> list[Codes]:
        """The columns that hold labels: the truth, and each model's predictions."""
        return [self.truth, *self.models]  # type: ignore[list-item]

    @property
    def keys(self) -> list[Codes]:
        """The sides, and any slices. `with_keys` takes such a list, and `key_names` goes with it."""
        return self.sides if self.slices is None else [*self.sides, self.slices]

    @property
    def key_names(self) -> list[str]:
        return [self.names.truth, *self.names.models, self.names.slices]

    def with_keys(self, keys: Sequence[Codes]) -> "Block":
        truth, *models = keys
        slices = None if self.slices is None else models.pop()
        return self._replace(truth=truth, models=tuple(models), slices=slices)

    def of_model(self, number: int) -> "Block":
        names = self.names._replace(models=(self.names.models[number],))
        return self._replace(models=(self.models[number],), names=names)

    def of_the_truth(self) -> "Block":
        """The truth against itself, which finds its labels."""
        names = self.names._replace(models=(self.names.truth,))
        return self._replace(models=(self.truth,), slices=None, positions=None, scores=None, weights=None, names=names)

    def part(self, start: int, stop: int | None = None) -> "Block":
        cut = slice(start, stop)

        def of(array: Array | None) -> Array | None:
            return None if array is None else array[cut]

        return Block(
            self.truth.part(cut),
            tuple(model.part(cut) for model in self.models),
            self.slices and self.slices.part(cut),
            of(self.where),
            of(self.weights),
            of(self.rows),
            of(self.ranks),
            self.positions,
            self.scores and (self.scores[0][cut], self.scores[1]),
            self.names,
            self.origin,
            self.index_of,
            self.offset + start,
        )

    def with_entries(self, keys: Sequence[Codes], rows: Array | None, weights: Array | None) -> "Block":
        """Other rows of the same columns, which have no mask and no place."""
        origin = self.origin._replace(identify=None)
        entries = Block(self.truth, self.models, self.slices, None, weights, rows, names=self.names, origin=origin)
        return entries.with_keys(keys)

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
        return self._replace(slices=Codes(slices), positions=None)

    def place(self, column: str, row: int) -> Place:
        return self.origin.place(column, self.index_of(self.offset + row))

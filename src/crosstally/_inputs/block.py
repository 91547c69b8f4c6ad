"""Rows that are encoded, and ready for a kernel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.errors import Place
from .._core.types import Array, Label
from .codes import Codes, Membership, Positions, has_fractions, squared
from .given import Origin


def _in_vector(row: int) -> tuple[int, ...]:
    return (row,)


class Names(NamedTuple):
    """What messages call a block's columns."""

    truth: str = "y_true"
    models: tuple[str, ...] = ("y_pred",)
    slices: str = "by"
    weights: str = "sample_weight"
    clusters: str = "cluster"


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
    #: For a sweep of one score a row: each model's scores as floats, and the name of their format.
    scores: tuple[tuple[Array, str], ...] = ()
    names: Names = Names()
    origin: Origin = Origin()
    #: Gives a row's index in the caller's array. This block's first row is row `offset` to it.
    index_of: Callable[[int], tuple[int, ...]] = _in_vector
    offset: int = 0
    clusters: Membership | None = None
    #: For grouped rows with weights: the sums of their squares, and whether any was no whole number.
    squares: Array | None = None
    fractional: bool = False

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

    def rows_not_skipped(self, ignore: Label | None) -> int:
        """Those that are neither masked nor have the truth `ignore`."""
        live = self.where
        values, dictionary = self.truth
        codes = [ignore] if dictionary is None else [code for code, label in enumerate(dictionary) if label == ignore]
        for code in codes if ignore is not None else ():
            live = values != code if live is None else np.logical_and(live, values != code)
        if self.rows is not None:
            return int(self.rows.sum(where=True if live is None else live.astype(bool)))
        return self.size if live is None else int(np.count_nonzero(live))

    def with_keys(self, keys: Sequence[Codes]) -> "Block":
        truth, *models = keys
        slices = None if self.slices is None else models.pop()
        return self._replace(truth=truth, models=tuple(models), slices=slices)

    def of_model(self, number: int) -> "Block":
        names = self.names._replace(models=(self.names.models[number],))
        return self._replace(models=(self.models[number],), scores=self.scores[number : number + 1], names=names)

    def of_the_truth(self) -> "Block":
        """The truth against itself, which finds its labels."""
        names = self.names._replace(models=(self.names.truth,))
        alone = self._replace(models=(self.truth,), slices=None, positions=None, scores=(), names=names)
        return alone._replace(weights=None, squares=None, clusters=None)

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
            tuple((scores[cut], format) for scores, format in self.scores),
            self.names,
            self.origin,
            self.index_of,
            self.offset + start,
            self.clusters and self.clusters.part(cut),
            of(self.squares),
            self.fractional,
        )

    def squared_weights(self) -> Array | None:
        """None if each entry is one row without a weight."""
        if self.weights is None:
            return None if self.rows is None else self.rows.astype(np.float64)
        return squared(self.weights) if self.squares is None else self.squares

    def has_fractions(self) -> bool:
        return self.fractional or (self.squares is None and self.weights is not None and has_fractions(self.weights))

    def cluster_codes(self) -> Codes:
        found = self.clusters and self.clusters.of
        assert found is not None
        return found if isinstance(found, Codes) else Codes(found.as_column(self.offset, self.size))

    def with_entries(self, keys: Sequence[Codes], rows: Array | None, weights: Array | None) -> "Block":
        """Other rows of the same columns, which have no mask and no place."""
        origin = self.origin._replace(identify=None)
        entries = Block(self.truth, self.models, self.slices, None, weights, rows, names=self.names, origin=origin)
        return entries.with_keys(keys)

    def with_slices(self) -> "Block":
        """The block with a column of slices in place of any `positions`."""
        if self.positions is None:
            return self
        return self._replace(slices=Codes(self.positions.as_column(self.offset, self.size)), positions=None)

    def place(self, column: str, row: int) -> Place:
        return self.origin.place(column, self.index_of(self.offset + row))

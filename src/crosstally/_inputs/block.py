"""Rows that are encoded, and ready for a fill."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from crosstally_kernels.contract import Positions, Scores

from .._core.errors import Place
from .._core.types import Array, Orders
from .clusters import Membership
from .codes import Codes
from .device import DeviceArray
from .dimensions import Along, Cut, Dimensions
from .fields import Origin, Stretch
from .verdicts import RIGHT

#: A vector on the host, `Positions`, `Scores`, or a `DeviceArray`.
Column: TypeAlias = Any


def _in_vector(row: int) -> tuple[int, ...]:
    return (row,)


class Names(NamedTuple):
    """What messages call a block's columns."""

    truth: str = "y_true"
    models: tuple[str, ...] = ("y_pred",)
    slices: str = "by"
    weights: str = "sample_weight"
    clusters: str = "cluster"

    @classmethod
    def of(cls, dimensions: Dimensions) -> "Names":
        return cls(
            dimensions.truth.name,
            tuple([model.field.name for model in dimensions.models]),
            " and ".join([field.name for field in dimensions.keys]),
            dimensions.weights.name if dimensions.weights else "",
            dimensions.ids.name if dimensions.ids else "",
        )


class Block(NamedTuple):
    """Columns of the same rows, on the host or on a device."""

    truth: Codes
    models: tuple[Codes, ...]
    slices: Codes | None = None
    clusters: Membership | None = None
    where: Column | None = None
    weights: Column | None = None
    #: For top-k: how many classes come before the true one.
    ranks: Column | None = None
    #: For a sweep: each model's score, and the name of its format.
    scores: tuple[tuple[Column, str], ...] = ()
    #: Where a row is one of the scores of a row: the class that it is for.
    score_classes: Positions | None = None

    # Where equal rows were grouped, an entry's weight is that of all its rows.
    #: How many rows each entry stands for. For a sweep, they were grouped by the bins of its grid.
    rows: Array | None = None
    #: The sums of their squared weights, and whether any weight was no whole number.
    squares: Array | None = None
    fractional: bool = False

    #: Those of the slices.
    orders: Orders = ()
    names: Names = Names()
    origin: Origin = Origin()
    #: Gives a row's index in the caller's array. This block's first row is row `offset` to it.
    index_of: Callable[[int], tuple[int, ...]] = _in_vector
    offset: int = 0

    @classmethod
    def of(cls, dimensions: Dimensions, rows: Stretch) -> "Block":
        """With the columns that the dimensions encode."""
        slices, orders = (None, ()) if dimensions.slices is None else dimensions.slices.encode(rows)
        if slices is not None and isinstance(cut := dimensions.model, Cut) and cut.by_slice is not None:
            names = dimensions.slices.names if isinstance(dimensions.slices, Along) else ()
            models: tuple[Codes, ...] = (cut.encode_by_slice(rows, slices, names),)
        else:
            models = tuple([model.encode(rows) for model in dimensions.models])
        return cls(
            models[0].mapped(lambda _: RIGHT) if dimensions.has_verdicts else rows.codes(dimensions.truth),
            models,
            slices,
            dimensions.clusters and dimensions.clusters.encode(rows, dimensions.axis),
            orders=orders,
            names=Names.of(dimensions),
            origin=rows.origin,
        )

    @property
    def size(self) -> int:
        return self.truth.values.size  # type: ignore[no-any-return]

    @property
    def device(self) -> str | None:
        if not isinstance(self.truth.values, DeviceArray):
            return None
        return self.truth.values.device

    @property
    def has_float_weights(self) -> bool:
        weights = self.weights
        return weights is not None and (weights.is_float if self.device else weights.dtype.kind == "f")

    @property
    def sides(self) -> list[Codes]:
        """The columns that hold labels: the truth, and each model's predictions."""
        return [self.truth, *self.models]

    @property
    def keys(self) -> list[Codes]:
        """The sides, and any slices. `with_keys` takes such a list, and `key_names` goes with it."""
        if self.slices is None:
            return self.sides
        return [*self.sides, self.slices]

    @property
    def key_names(self) -> list[str]:
        return [self.names.truth, *self.names.models, self.names.slices]

    def with_keys(self, keys: Sequence[Codes]) -> "Block":
        truth, *models = keys
        slices = None if self.slices is None else models.pop()
        return self._replace(truth=truth, models=tuple(models), slices=slices)

    def of_the_truth(self) -> "Block":
        """The truth against itself, which finds its labels."""
        names = self.names._replace(models=(self.names.truth,))
        alone = self._replace(models=(self.truth,), slices=None, scores=(), names=names)
        return alone._replace(weights=None, squares=None, clusters=None)

    def mapped(self, change: Callable[[Column], Column]) -> "Block":
        """With a change to each of its columns."""

        def of_codes(codes: Codes) -> Codes:
            return Codes(change(codes.values), codes.dictionary)

        clusters = self.clusters
        if clusters is not None and clusters.codes is not None:
            clusters = clusters._replace(codes=of_codes(clusters.codes))
        others = {
            name: getattr(self, name) for name in ("where", "weights", "ranks", "score_classes", "rows", "squares")
        }
        return self._replace(
            truth=of_codes(self.truth),
            models=tuple(map(of_codes, self.models)),
            slices=self.slices and of_codes(self.slices),
            clusters=clusters,
            scores=tuple((change(scores), format) for scores, format in self.scores),
            **{name: change(column) for name, column in others.items() if column is not None},
        )

    def part(self, start: int, stop: int | None = None) -> "Block":
        """On a device, both ends are `whole_rows`."""
        if stop is None:
            end = self.size
        else:
            end = min(stop, self.size)
        if start == 0 and end == self.size:
            return self
        return self.mapped(lambda column: column_part(column, start, end))._replace(offset=self.offset + start)

    def pieces(self, most: int) -> Iterator["Block"]:
        """Parts of at most so many rows."""
        if self.size <= most:
            yield self
            return
        step = most
        if self.device:
            step = self.truth.values.whole_rows(most)
        for start in range(0, self.size, step):
            yield from self.part(start, start + step).pieces(most)

    def with_arrays(self) -> "Block":
        """On the host: with a vector in place of any `Positions`."""
        if self.slices is None and self.clusters is None and self.score_classes is None:
            return self
        size = self.size
        return self.mapped(lambda column: column.values(size) if isinstance(column, Positions) else column)

    def sample(self, rows: int) -> "Block":
        """On the host: about so many rows, evenly spaced, and the extreme scores. They have no place."""
        step = self.size // rows | 1
        extremes = [[scores.argmin(), scores.argmax()] for scores, _ in self.scores]
        at = np.concatenate([np.arange(0, self.size, step), *extremes])

        def sampled(column: Column) -> Column:
            if isinstance(column, Positions):
                return column.first + (column.offset + at) // column.run % column.period
            return column[at]

        return self.mapped(sampled)

    def place(self, column: str, row: int) -> Place:
        return self.origin.place(column, self.index_of(self.offset + row))


def column_part(column: Column, start: int, stop: int) -> Column:
    if isinstance(column, Positions):
        return column.after(start)
    if isinstance(column, Scores):
        return column._replace(start=column.start + start, stop=column.start + stop)
    if isinstance(column, DeviceArray):
        return column.part(start, stop)
    return column[start:stop]

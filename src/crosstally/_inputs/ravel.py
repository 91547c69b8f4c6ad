"""Several columns of codes as one index, so that a kernel with one column of slices counts any number of dimensions."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, Dictionary
from .codes import Codes, factorize

#: The first rows usually show the ranges of all.
FIRST_LOOK = 2**14


def as_integers(codes: Codes) -> Array:
    values: Array = codes.values
    if values.dtype.kind != "b":
        return values
    return values.view(np.uint8)


class Ranges(NamedTuple):
    """For each column, its lowest code and how many there are from that up."""

    lows: tuple[int, ...]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, columns: Sequence[Array], rows: int | None = None) -> "Ranges":
        lows = [int(values[:rows].min()) for values in columns]
        sizes = [int(values[:rows].max()) + 1 - low for values, low in zip(columns, lows, strict=True)]
        return cls(tuple(lows), tuple(sizes))

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def tuples(self, columns: Sequence[Codes]) -> Dictionary:
        """The labels that each index stands for."""
        spans = [range(low, low + size) for low, size in zip(self.lows, self.sizes, strict=True)]
        labels: Any = list(product(*map(Codes.labels_of, columns, spans)))
        return labels  # type: ignore[no-any-return]


def sparse_tuples(columns: Sequence[Codes]) -> Codes:
    """Codes for the tuples of the labels in each row, where too many are possible to list them all."""
    values: Any = 0
    tuples: list[Any] = [()]
    for column in map(factorize, columns):
        size = len(column.labels)
        pairs = factorize(Codes(np.asarray(values, np.int64) * size + column.values))
        indices: Any = pairs.labels
        values = pairs.values
        tuples = [(*tuples[index // size], column.labels[index % size]) for index in indices]
    return Codes(values, tuples)

"""Slices by the band in which a number falls."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from .._core.errors import InputError, show
from .._core.labels import OrderedCategories, as_label
from .array_libraries import library_of
from .codes import Codes
from .fields import Field, Stretch

MOST_EDGES = 1000


@dataclass(frozen=True, eq=False)
class Bands:
    """What `bands` returns. Pass it in ``by=``."""

    column: Any
    edges: tuple[float, ...]


def bands(numbers: Any, edges: Iterable[float]) -> Bands:
    """Slices by the band in which a number falls, for ``by=``. They keep their order.

    A number on an edge is in the band above it. Rows without a number form the slice None.

    Parameters
    ----------
    numbers : array-like or str
        With ``data=``, the name of a column.
    edges : sequence of float
        In rising order. There is also a band below the first, and one from the last up.

    Examples
    --------
    >>> import crosstally as ct
    >>> list(ct.count_by([1, 0, 1], [1, 0, 0], by=ct.bands([250.0, 10.0, 9.99], [10, 100])))
    ['< 10', '[10, 100)', '>= 100']
    """
    listed: list[Any] = []
    if isinstance(edges, Iterable) and not isinstance(edges, str):
        listed = [as_label(edge, "edges") for edge in edges]
    are_numbers = all(type(edge) in (int, float) and math.isfinite(edge) for edge in listed)
    if not (listed and are_numbers and all(lower < upper for lower, upper in pairwise(listed))):
        raise InputError(
            f"The edges of bands are {show(listed or edges)}, but must be finite numbers that rise, such as 10, 100."
        )
    if len(listed) > MOST_EDGES:
        raise InputError(f"Bands have {len(listed):,} edges, but the limit is {MOST_EDGES:,}.")
    return Bands(numbers, tuple(listed))


class ByBand(NamedTuple):
    """A `Key`. Like a threshold, an edge is rounded to the format of the numbers."""

    field: Field
    edges: tuple[float, ...]
    names: OrderedCategories

    @classmethod
    def of(cls, field: Field, edges: tuple[float, ...]) -> "ByBand":
        between = [f"[{lower}, {upper})" for lower, upper in pairwise(edges)]
        return cls(field, edges, OrderedCategories([f"< {edges[0]}", *between, f">= {edges[-1]}"]))

    @property
    def description(self) -> str:
        return f"bands at {', '.join(map(str, self.edges))}"

    def encode(self, rows: Stretch) -> Codes:
        numbers = rows.floats(self.field)
        return Codes(library_of(numbers).edges_reached(numbers, self.edges), self.names)

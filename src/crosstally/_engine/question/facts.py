"""What some rows were like, which their histograms do not tell."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ..._core.labels import both_orders, commonest_of_both
from ..._core.types import Label, Orders

InvalidValues = Mapping[Label | None, int]


class Facts(NamedTuple):
    is_sliced: bool = False
    is_weighted: bool = False
    #: For rows that were grouped already: whether some weight was no whole number.
    is_fractional: bool = False
    #: Whether some scores were on a device, which has only the grid.
    is_on_grid: bool = False
    #: For each model: the formats of its scores, and its invalid values.
    formats: tuple[frozenset[str], ...] = ()
    invalid_values: tuple[InvalidValues, ...] = ()
    #: The ways in which the rows went together, whether or not a histogram keeps that.
    groupings: frozenset[Hashable] = frozenset()
    #: The number after the last of their samples.
    numbered: int = 0
    orders: Orders = ()

    def plus(self, other: "Facts") -> "Facts":
        if other == self and not other.invalid_values:
            return self
        formats = map(frozenset.union, self.formats, other.formats)
        values = map(commonest_of_both, self.invalid_values, other.invalid_values)
        return Facts(
            self.is_sliced or other.is_sliced,
            self.is_weighted or other.is_weighted,
            self.is_fractional or other.is_fractional,
            self.is_on_grid or other.is_on_grid,
            tuple(formats) or self.formats or other.formats,
            tuple(values) or self.invalid_values or other.invalid_values,
            self.groupings | other.groupings,
            max(self.numbered, other.numbered),
            both_orders(self.orders, other.orders),
        )

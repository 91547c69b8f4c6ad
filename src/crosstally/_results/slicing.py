"""What the keys of some slices are."""

from typing import NamedTuple

from .._core.errors import InputError
from .._core.labels import both_orders, show_some
from .._core.types import Orders, SliceKind
from .._inputs.periods import PERIODS

#: How slices are computed that are each one file of a folder of masks.
IMAGE = "image"


class Slicing(NamedTuple):
    kind: SliceKind = "keys"
    #: Where the keys are tuples, the names of their columns.
    names: tuple[str, ...] = ()
    orders: Orders = ()
    #: If any column's slices are computed: how those of each are, such as "week" or "bands at 10, 100".
    computed: tuple[str, ...] = ()

    def plus(self, other: "Slicing") -> "Slicing":
        """That of a sum, of which either side may have no slices yet. It has the kind of the first."""
        names = _the_same(self.names, other.names)
        computed = _the_same(self.computed, other.computed)
        return Slicing(self.kind, names, both_orders(self.orders, other.orders), computed)

    @property
    def time(self) -> int | None:
        """The position of the column of periods, if there is just one."""
        columns = [at for at, how in enumerate(self.computed) if how in PERIODS]
        if len(columns) != 1:
            return None
        return columns[0]

    @property
    def are_images(self) -> bool:
        """Whether each slice is one sample."""
        return self.kind == "samples" or self.computed == (IMAGE,)

    @property
    def title(self) -> str:
        """For the keys in a table."""
        if (self.time is not None and not self.names) or self.computed == (IMAGE,):
            return self.computed[0]
        return "slice"


def _the_same(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    if ours and theirs and ours != theirs:
        problem = f"Cannot add slices by {show_some(theirs, width=60)} to slices by {show_some(ours, width=60)}."
        raise InputError(problem, "count both by the same columns, in the same order")
    return ours or theirs

"""The data of a count, and where its rows came from."""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.errors import Place, show
from .dimensions import Field

_PLAIN = {np.ndarray, list}


class Origin(NamedTuple):
    """Where rows came from, for messages."""

    #: As for `Place`.
    kind: Literal["array", "flat", "column", "lines", "items", "id"] = "array"
    source: str = ""
    #: The index of the first row, where these rows are part of a larger array or file.
    first: tuple[int, ...] = ()
    #: For rows that have no order, as after a join: gives the id of a row.
    identify: Callable[[int], object] | None = None
    #: The number of the file or the partition, where each counts its rows from 0.
    part: int = 0

    def place(self, column: str, index: tuple[int, ...]) -> Place:
        if self.identify is not None:
            return Place(column, index, "id", f"{self.source}, at the id {show(self.identify(index[0]))}")
        return Place(column, tuple(map(sum, zip_longest(index, self.first, fillvalue=0))), self.kind, self.source)

    def after(self, rows: int) -> "Origin":
        """That of the rows which follow so many."""
        if (identify := self.identify) is not None:
            return self._replace(identify=lambda row: identify(rows + row), first=(self.before(0) + rows,))
        return self._replace(first=(self.before(0) + rows, *self.first[1:]))

    def before(self, axis: int) -> int:
        """The positions along an axis that come before these rows."""
        return sum(self.first[axis : axis + 1])


class Given(NamedTuple):
    """For each field, an array or a column of any library."""

    data: Mapping[Field, Any]
    origin: Origin = Origin()

    @property
    def are_plain(self) -> bool:
        """Whether all are NumPy arrays or lists."""
        return _PLAIN.issuperset(map(type, self.data.values()))

    def changed(self, data: Mapping[Field, Any]) -> "Given":
        return Given({**self.data, **data}, self.origin)

    def only(self, fields: list[Field]) -> "Given":
        return Given({field: self.data[field] for field in fields}, self.origin)

"""One ``GROUP BY``, put together a key and an aggregate at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.types import Array
from .tables import EngineTable

#: If there are more groups than this, the rows are streamed instead.
MOST_GROUPS = 2**22


class UnusualError(Exception):
    """The rows themselves are needed, if only to say what is wrong with them."""


class Statement:
    """Each key and aggregate gets a name, under which the groups then have it."""

    def __init__(self, table: EngineTable, frame: Any) -> None:
        self.table = table
        self.nw = table.narwhals
        self.frame = frame
        self._values: dict[str, Any] = {}
        self._keys: list[str] = []
        self._words: list[str] = []
        self._aggregates = [self.nw.len().alias("rows")]
        #: Each takes the groups, and raises if they cannot stand for the rows.
        self.checks: list[Callable[[Any], None]] = []

    def float(self, number: float) -> Any:
        # SQL takes a plain literal for a decimal, and may round it on the way to a float.
        return self.nw.lit(repr(number)).cast(self.nw.Float64)

    def columns(self, *values: Any) -> list[Any]:
        """For expressions that others use several times, and which would else be written out each time."""
        first = len(self.frame.columns)
        named = {f"crosstally{number}": value for number, value in enumerate(values, first)}
        self.frame = self.frame.with_columns(**named)
        return list(map(self.nw.col, named))

    def _named(self, value: Any) -> str:
        name = f"value{len(self._values)}"
        self._values[name] = value
        return name

    def key(self, value: Any, is_text: bool = False) -> str:
        name = self._named(value)
        self._keys.append(name)
        if is_text:
            self._words.append(name)
        return name

    def aggregate(self, value: Any, how: str) -> str:
        """By its "sum", its "min" or its "max"."""
        name = self._named(value)
        self._aggregates.append(getattr(self.nw.col(name), how)())
        return name

    @staticmethod
    def insist(groups_stand_for_rows: bool) -> None:
        if not groups_stand_for_rows:
            raise UnusualError

    def fetch(self) -> Any:
        """The groups as an Arrow table, with their numbers of "rows"."""
        selected, more = self.table.without_collations(self.frame.select(**self._values), self._words)
        groups = self.table.fetched(selected.group_by(*self._keys, *more).agg(*self._aggregates).head(MOST_GROUPS + 1))
        if groups.num_rows > MOST_GROUPS:
            raise UnusualError
        for check in self.checks:
            check(groups)
        return groups


def as_floats(column: Any) -> Array:
    """With NaN for null."""
    return np.asarray(column.cast("float64", safe=False))


def as_integers(column: Any) -> Array:
    """With -1 for null."""
    return np.asarray(column.cast("int64", safe=False).fill_null(-1))

"""The rows of a table by their numbers, so that two tables which are cut differently can be read side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from ..._inputs.columns import Column, from_array
from ..request import Constant, Field, Part, Request, Role, Rows, has_changed


class NumberedRows:
    """Parts that know how many rows they have."""

    def __init__(self, name: str, parts: Sequence[Part], request: Request) -> None:
        """The `request` says how they are read."""
        self._name = name
        self._parts = parts
        self.request = request
        self.ids = [field for field in request.fields if field.role is Role.ID]
        self.edges = list(accumulate((part.rows or 0 for part in parts), initial=0))
        self.size = self.edges[-1]

    def read(self, fields: Sequence[Field], span: range, unpacks: bool) -> Iterator[Rows]:
        request = self.request._replace(fields=tuple(fields), unpacks=unpacks)
        for part, (first, stop) in zip(self._parts, pairwise(self.edges), strict=True):
            if stop <= span.start or first >= span.stop:
                continue
            for rows in (step for step in part.read(request) if isinstance(step, Rows)):
                if first + rows.size > span.start and rows.size:
                    yield some_of(rows, max(span.start - first, 0), min(span.stop - first, rows.size))
                first += rows.size
                if first >= span.stop < stop:
                    return
            if first != stop:
                raise has_changed(self._name)


def spans_of(tables: Sequence[NumberedRows]) -> list[range]:
    """The parts of the table that has the fewest. Only a part of another that lies across an end is read twice."""
    edges = min((table.edges for table in tables), key=len)
    return [range(*ends) for ends in pairwise(edges) if ends[0] < ends[1]]


def some_of(rows: Rows, start: int, stop: int) -> Rows:
    if stop - start == rows.size:
        return rows
    return Rows([_cut(column, slice(start, stop)) for column in rows.columns], stop - start, rows.origin.after(start))


def _cut(column: Any, rows: slice) -> Any:
    if isinstance(column, Constant):
        return column
    if isinstance(column, Column):
        values = column.read((rows, *(slice(0, length) for length in column.shape[1:])))
        return from_array(values.data, column.name, values.missing, values.dictionary)
    return column[rows]


def in_step(ours: Iterable[Rows], theirs: Iterable[Rows]) -> Iterator[tuple[Rows, Rows]]:
    """Batches of equal length, from two tables that have equally many rows."""
    others = iter(theirs)
    other = None
    for rows in ours:
        while rows.size:
            if other is None or not other.size:
                other = next(others)
            size = min(rows.size, other.size)
            yield some_of(rows, 0, size), some_of(other, 0, size)
            rows = some_of(rows, size, rows.size)
            other = some_of(other, size, other.size)

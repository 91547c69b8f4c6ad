"""Columns that hold a sequence of labels in each row, such as the tags of a sentence. They are counted flat."""

from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.types import Array
from .columns import Column, Region, Values, from_array
from .fields import Origin


def _with_lengths(column: Column) -> Column:
    """A table as sequences of one length."""
    if column.lengths is None and column.array is not None and len(column.shape) == 2:
        return from_array(column.array.reshape(-1), column.name)._replace(lengths=np.full(*column.shape))
    return column


def _taken(column: Column, at: Array) -> Values:
    """The values at some positions that lie between two of the column's edges."""
    first = int(at.min())
    data, missing, dictionary = column.read((slice(first, int(at.max()) + 1),))
    return Values(data[at - first], None if missing is None else missing[at - first], dictionary)


class Sequences:
    """Where the sequence of each row begins among the flat labels."""

    def __init__(self, truth: Column, origin: Origin) -> None:
        self._origin = origin
        self._name = truth.name
        self.truth = _with_lengths(truth)
        if self.truth.lengths is None:
            raise InputError(f"The predictions hold a sequence in each row, but {truth.name} holds one value a row.")
        self._lengths = self.truth.lengths
        self.count = len(self._lengths)
        self._starts: Array = np.append(0, self._lengths.cumsum())

    def flat(self, given: Column, is_label: bool) -> Column:
        """`given` with a value for each flat label. Only what is no label may have one value a row."""
        column = _with_lengths(given)
        rows = len(self._lengths)
        if (found := column.shape[0] if column.lengths is None else len(column.lengths)) != rows:
            raise InputError(f"{self._name} has {rows:,} rows, but {column.name} has {found:,}.")
        if column.lengths is None and (is_label or len(column.shape) > 1):
            raise InputError(f"{self._name} holds a sequence in each row, but {column.name} holds one value a row.")
        if column.lengths is None:
            return self._repeated(column)
        # A row without any prediction has a missing one for each of its labels.
        differs = column.lengths != self._lengths
        for row in np.flatnonzero(differs & (column.lengths > 0) if is_label else differs)[:1].tolist():
            problem = f"has {column.lengths[row]:,} values, but {self._name} has {self._lengths[row]:,} in that row."
            raise InputError(problem, "give one for each true label", place=self._origin.place(column.name, (row,)))
        if not differs.any():
            return column
        return self._with_gaps(column, column.lengths)

    def rows(self, region: Region) -> Any:
        """The row of each flat label."""
        return self._starts.searchsorted(np.r_[region[0]], "right") - 1

    def _repeated(self, column: Column) -> Column:
        edges = self._starts[list(column.edges)].tolist()
        return Column(column.name, self.truth.shape, lambda region: _taken(column, self.rows(region)), None, edges)

    def _with_gaps(self, column: Column, lengths: Array) -> Column:
        starts = np.append(0, lengths.cumsum())

        def read(region: Region) -> Values:
            rows = self.rows(region)
            absent = lengths[rows] == 0
            at = np.r_[region[0]] - self._starts[rows] + starts[rows]
            if absent.all():
                return Values(np.zeros(len(rows), np.uint8), absent)
            data, missing, dictionary = _taken(column, np.where(absent, at[absent.argmin()], at))
            return Values(data, absent if missing is None else absent | missing, dictionary)

        edges = self._starts[starts.searchsorted(list(column.edges))].tolist()
        return Column(column.name, self.truth.shape, read, None, edges)

    def indices(self, flat: Array) -> tuple[Array, Array]:
        """The rows of some flat labels, and their positions in those rows."""
        rows = self._starts.searchsorted(flat, "right") - 1
        return rows, flat - self._starts[rows]


def as_rectangle(column: Column) -> Column:
    """Sequences of one length as a table."""
    assert column.lengths is not None
    rows = len(column.lengths)
    width = int(column.lengths.max(initial=0))
    if (column.lengths != width).any():
        problem = f"axis= needs rows of one length, but those of {column.name} differ."
        raise InputError(problem, "for a slice of each row, number the rows in by=")

    def read(region: Region) -> Values:
        data, missing, dictionary = column.read((slice(region[0].start * width, region[0].stop * width),))
        if missing is not None:
            missing = missing.reshape(-1, width)[:, region[1]]
        return Values(data.reshape(-1, width)[:, region[1]], missing, dictionary)

    return Column(column.name, (rows, width), read, None, [edge // width for edge in column.edges])

"""Columns that hold a sequence of labels in each row, such as the tags of a sentence. They are counted flat."""

from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.types import Array
from .arguments import Names
from .columns import Column, Region, Values, from_array


def _with_lengths(column: Column) -> Column:
    """A table as sequences of one length."""
    if column.lengths is None and column.array is not None and len(column.shape) == 2:
        return from_array(column.array.reshape(-1), column.name)._replace(lengths=np.full(*column.shape))
    return column


class Sequences:
    """Where the sequence of each row begins among the flat labels."""

    def __init__(self, truth: Column, names: Names) -> None:
        self._names, self._name, self.truth = names, truth.name, _with_lengths(truth)
        if self.truth.lengths is None:
            raise InputError(f"The predictions hold a sequence in each row, but {truth.name} holds one value a row.")
        self._lengths = self.truth.lengths
        self._starts: Array = np.append(0, self._lengths.cumsum())

    def flat(self, given: Column, is_label: bool) -> Column:
        """`given` with a value for each flat label. Only what is no label may have one value a row."""
        column, rows = _with_lengths(given), len(self._lengths)
        if (found := column.shape[0] if column.lengths is None else len(column.lengths)) != rows:
            raise InputError(f"{self._name} has {rows:,} rows, but {column.name} has {found:,}.")
        if column.lengths is None and (is_label or len(column.shape) > 1):
            raise InputError(f"{self._name} holds a sequence in each row, but {column.name} holds one value a row.")
        if column.lengths is None:
            return self._repeated(column)
        for row in np.flatnonzero(column.lengths != self._lengths)[:1].tolist():
            problem = f"has {column.lengths[row]:,} values, but {self._name} has {self._lengths[row]:,} in that row."
            raise InputError(problem, "give one for each true label", place=self._names.place(column.name, (row,)))
        return column

    def _repeated(self, column: Column) -> Column:
        def read(region: Region) -> Values:
            rows: Any = self._starts.searchsorted(np.r_[region[0]], "right") - 1
            data, missing, dictionary = column.read((slice(rows[0], rows[-1] + 1),))
            return Values(data[rows - rows[0]], None if missing is None else missing[rows - rows[0]], dictionary)

        return Column(column.name, self.truth.shape, read, None, self._starts[list(column.edges)].tolist())

    def index(self, flat: int) -> tuple[int, int]:
        """The row of a flat label, and its position in that row."""
        row = int(self._starts.searchsorted(flat, "right")) - 1
        return row, flat - int(self._starts[row])

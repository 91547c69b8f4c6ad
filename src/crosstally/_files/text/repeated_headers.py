"""Headers in the middle of delimited text, where files were joined end to end."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..._core.types import Array
from .records import Dialect, Records, every_column
from .tokens import number


class RepeatedHeaders:
    """A line is a repeated header only if all of it is the header, and it cannot be data.

    It can be data if each of its cells is a number, or is in a column of labels that other rows show to hold such.
    """

    def __init__(self, names: Sequence[str], labels: Collection[int], dialect: Dialect, declared: Collection[str]):
        """`labels` are the positions of the columns that are read as labels."""
        self._names, self._dialect = [name.strip() for name in names], dialect
        words = [at for at, name in enumerate(self._names) if number(name) is None]
        self._worded_labels = [at for at in words if at in labels]
        self._telling = max((self._names[at] for at in words), key=len, default=None)
        self._may_be_data = words == self._worded_labels
        self._are_labels = any(self._names[at] in declared for at in self._worded_labels)
        #: The lines that are the header, and those that have its names in another order.
        self.repeats = self.reordered = 0

    @property
    def are_data(self) -> bool:
        """Whether the lines that have been taken for the header have turned out to be rows."""
        return self._may_be_data and self._are_labels

    def rows_in(self, found: Records) -> Array | None:
        """Which records are no repeated header. None if all are none."""
        if not self._may_be_in(found):
            return None
        spelled = np.array([self._spelled(column) for column in every_column(found, self._dialect)])
        own = np.array([self._names.index(name) for name in self._names])[:, None]
        is_header = (spelled == own).all(axis=0)
        has_its_names = (np.sort(spelled, axis=0) == np.sort(own, axis=0)).all(axis=0)
        others = spelled[self._worded_labels][:, ~has_its_names]
        self._are_labels |= bool(np.isin(others, own[self._worded_labels]).any())
        self.repeats += int(is_header.sum())
        self.reordered += int((has_its_names & ~is_header).sum())
        return np.asarray(~is_header)

    def _may_be_in(self, found: Records) -> bool:
        if self._worded_labels:
            names = {self._names[at] for at in self._worded_labels}
            return any(not names.isdisjoint(_cells(found.columns[at])[1]) for at in self._worded_labels)
        if self._telling is None:
            return False
        separator = self._dialect.separator.encode()
        if not self._telling:
            # pandas writes no name above its index.
            starts = (separator, b'""' + separator)
            return found.text.startswith(starts) or any(b"\n" + start in found.text for start in starts)
        name = self._telling.encode()
        return name in found.text and any(name + end in found.text for end in (separator, b'"', b" ", b"\r", b"\n"))

    def _spelled(self, column: Any) -> Array:
        """Which of the names each cell spells, or -1."""
        codes, cells = _cells(column)
        positions = {name: self._names.index(name) for name in self._names}
        return np.asarray(np.take([positions.get(cell, -1) for cell in cells], codes.indices.to_numpy()))


def _cells(column: Any) -> tuple[Any, list[str]]:
    codes = column.dictionary_encode()
    return codes, [cell.strip().lstrip("\ufeff") for cell in codes.dictionary.to_pylist()]

"""Headers in the middle of delimited text, where files were joined end to end."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..._core.spellings import MISSING
from ..._core.types import Array
from .records import Dialect, Records, every_column
from .tokens import number


class RepeatedHeaders:
    """A line is a repeated header only if all of it is the header, and it cannot be data.

    It can be data if each of its cells is like the rest of its column: a number in a column that is no labels, or a
    label that other rows show to be possible. Letter case does not matter.
    """

    def __init__(self, names: Sequence[str], labels: Collection[int], dialect: Dialect, declared: Collection[str]):
        """`labels` are the positions of the columns that are read as labels."""
        self._names = list(map(_folded, names))
        self._dialect = dialect
        words = [at for at, name in enumerate(self._names) if number(name) is None]
        self._telling = max((self._names[at] for at in words), key=len, default=None)
        self._may_be_data = set(words) <= set(labels)
        #: The columns of labels that can show the header to be no row. One named by a number does so by holding words.
        if words:
            self._shown_by = [at for at in words if at in labels]
        else:
            self._shown_by = list(labels)
        self._are_labels = any(names[at].strip() in declared for at in self._shown_by)
        self._has_words = bool(words)
        #: The lines that are the header; that have its names in another order; and that have only some of them.
        self.repeats = self.reordered = self.partial = 0

    @property
    def are_data(self) -> bool:
        """Whether the lines that have been taken for the header have turned out to be rows."""
        return self._may_be_data and (self._are_labels or not self._has_words)

    def may_be_in(self, found: Records) -> bool:
        """False if a quick look shows that no record is a repeated header."""
        return self._telling is None or self._may_be_in(found)

    def rows_in(self, found: Records) -> Array | None:
        """Which records are no repeated header. None if all are none."""
        if self._telling is None and not self._are_labels:
            self._compare_kinds(found)
        if (self._telling is None and self._are_labels) or not self._may_be_in(found):
            return None
        spelled = np.array([self._spelled(column) for column in every_column(found, self._dialect)])
        own = np.array([self._names.index(name) for name in self._names])[:, None]
        is_header = (spelled == own).all(axis=0)
        has_its_names = (np.sort(spelled, axis=0) == np.sort(own, axis=0)).all(axis=0)
        is_partial = (spelled == own)[self._shown_by].all(axis=0) & ~is_header & self._are_above_numbers(found)
        others = spelled[self._shown_by][:, ~has_its_names & ~is_partial]
        self._are_labels |= bool(np.isin(others, own[self._shown_by]).any())
        self.repeats += int(is_header.sum())
        self.reordered += int((has_its_names & ~is_header).sum())
        self.partial += int(is_partial.sum())
        return np.asarray(~is_header)

    def _other_labels(self, found: Records) -> set[str]:
        """Those that are not the name of their own column."""
        others: set[str] = set()
        for at in self._shown_by:
            others |= set(map(_folded, found.columns[at].unique().to_pylist())) - {self._names[at]}
        return others.difference(map(_folded, MISSING))

    def _compare_kinds(self, found: Records) -> None:
        """For a header that has only numbers."""
        are_numbers = [number(cell) is not None for cell in self._other_labels(found)]
        self._has_words |= not all(are_numbers)
        self._are_labels |= any(are_numbers)

    def _are_above_numbers(self, found: Records) -> bool:
        others = self._other_labels(found) if len(self._shown_by) > 1 else ()
        return bool(others) and all(number(cell) is not None for cell in others)

    def _may_be_in(self, found: Records) -> bool:
        if self._shown_by:
            names = {self._names[at] for at in self._shown_by}
            return any(not names.isdisjoint(_cells(found.columns[at])[1]) for at in self._shown_by)
        if self._telling is None:
            return False
        separator = self._dialect.separator.encode()
        if not self._telling:
            # pandas writes no name above its index.
            starts = (separator, b'""' + separator)
            return found.text.startswith(starts) or any(b"\n" + start in found.text for start in starts)
        name = self._telling.encode()
        text = found.text.lower()
        return name in text and any(name + end in text for end in (separator, b'"', b" ", b"\r", b"\n"))

    def _spelled(self, column: Any) -> Array:
        """Which of the names each cell spells, or -1."""
        codes, cells = _cells(column)
        positions = {name: self._names.index(name) for name in self._names}
        return np.asarray(np.take([positions.get(cell, -1) for cell in cells], codes.indices.to_numpy()))


def _cells(column: Any) -> tuple[Any, list[str]]:
    codes = column.dictionary_encode()
    return codes, list(map(_folded, codes.dictionary.to_pylist()))


def _folded(cell: str) -> str:
    return cell.strip().lstrip("\ufeff").lower()

"""A result for each slice, whatever the question."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from .._core.labels import as_label
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows
from .._render.slices import slice_names
from .._render.summary import plain
from .slicing import Slicing

Result = TypeVar("Result", bound=Any)


class BySlice(Mapping[Any, Result], Generic[Result]):
    """A read-only mapping from each slice, in sorted order, to its result.

    Comparisons and leaderboards come in this class, which prints as a report. Matrices and sweeps, which are counts and
    so can also be added and saved, come in its subclass `Groups`.
    """

    #: A pickle of an earlier release has none of its own.
    _slicing = Slicing()

    def __init__(self, pooled: Result, slices: Mapping[Any, Result], slicing: Slicing | None = None) -> None:
        self._slicing = slicing or Slicing()
        self._pooled = pooled
        self._slices = slices

    def __getitem__(self, key: Any) -> Result:
        return self._slices[as_label(key, "key") if isinstance(key, np.datetime64) else key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)

    def total(self) -> Result:
        """The result for all rows, pooled."""
        return self._pooled

    def _sections(self, names: tuple[str, str] = ("A", "B")) -> list[Section]:
        columns, note = self._pooled._by_slice(list(self.values()), names)
        table = Section((), columns_as_rows({f"{self._slicing.title}  ": slice_names(list(self))} | columns), [note])
        return [*self._pooled._sections(names), table]

    def report(self, names: tuple[str, str] = ("A", "B")) -> str:
        """The report of all rows, and then a line for each slice. Only a comparison uses `names`, for its models."""
        return as_text(self._sections(names))

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --by COLUMN --json`` prints."""
        groups = [{"group": plain(key), **each.to_dict()} for key, each in self.items()]
        return {**self._pooled.to_dict(), "groups": groups}

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each slice, or for a leaderboard, for each model in each slice."""
        import pandas

        return pandas.DataFrame([{"slice": key, **row} for key, each in self.items() for row in each._rows()])

    def plot(self, *, ax: Any = None, names: tuple[str, str] = ("A", "B")) -> Any:
        """Draw the difference of two models in each slice, or by `periods` over time, and return the ``Axes``."""
        return self._pooled._plot_slices(self, self._slicing, names, ax)

    def to_html(self, *, about: Mapping[str, object] | None = None) -> str:
        """The report as one self-contained page."""
        return page("Models by slice", self._sections(), {"The models compared": lambda ax: self.plot(ax=ax)}, about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<BySlice: a {type(self._pooled).__name__} for each of {len(self):,} slices>"

"""The rows that filters and masks let pass."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._core.errors import InputError, Words, show
from .._core.labels import as_label
from .._core.types import Array
from .._inputs.codes import factorize
from .._inputs.encoder import Encoder
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .request import Field, Request, Role
from .text.tokens import number, typed_keys


class Accepted(tuple[Any, ...]):
    """The values of a filter, in one count.

    A number matches any spelling of itself, so 8 takes the hour 08. But a column that has both 7 and 007 holds codes.
    That shows only as the rows pass, and they are then counted again by a filter that is `strict`.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self.strict = False
        self.spelled = set(map(_spelled, self))
        self._numbers = {number(each) for each in self.spelled if isinstance(each, str)} - {None}
        self._met: defaultdict[Any, set[Any]] = defaultdict(set)

    def takes(self, value: Any) -> bool:
        cell = _spelled(value)
        if cell in self.spelled:
            self._met[cell].add(cell)
            return True
        if isinstance(value, int | float):
            return value in self._numbers
        spelled = None
        if isinstance(cell, str) and not self.strict:
            spelled = number(cell)
        if spelled is not None and spelled in self.spelled:
            self._met[spelled].add(cell)
            return True
        return False

    @property
    def has_mixed_codes(self) -> bool:
        return any(value in cells and len(cells) > 1 for value, cells in self._met.items()) and not self.strict

    @classmethod
    def of(cls, field: Field) -> Self:
        if isinstance(field.accepted, cls):
            return field.accepted
        return cls(field.accepted)


def watched(fields: Iterable[Field]) -> tuple[Field, ...]:
    """The fields, with filters that remember what they have met."""
    return tuple(f._replace(accepted=Accepted(f.accepted)) if f.role is Role.FILTER else f for f in fields)


def made_strict(fields: Iterable[Field]) -> bool:
    """Whether any filter has taken two codes for one number. It will not do so again."""
    mixed = [f.accepted for f in fields if isinstance(f.accepted, Accepted) and f.accepted.has_mixed_codes]
    for accepted in mixed:
        accepted.strict = True
    return bool(mixed)


def no_row_error(request: Request, table: str) -> InputError | None:
    """For a count of no rows, if filters chose them."""
    tests = request.filters
    if not tests:
        return None
    asked = " and ".join(f"{show(field.name)} as {' or '.join(map(show, field.accepted))}" for field in tests)
    return InputError(f"No row to count in {table} has {asked}.", Words("check the spelling in {where!s}"))


def _spelled(value: Any) -> Any:
    """What a filter compares. Text is a number where no spelling is lost by that, so 1.0 is 1 but 007 is not 7."""
    label = as_label(value, "where")
    if isinstance(label, int | float | None):
        return label
    return typed_keys([str(label).strip()])[0]


def _flag(field: Field, value: Any) -> bool:
    if (flag := _spelled(value)) not in (0, 1):
        raise InputError(f"The column {show(field.name)} must hold True or False, not {show(value)}.")
    return bool(flag)


def chosen(data: Any, field: Field) -> Array:
    """The rows that a filter or a mask lets pass."""
    if is_lazy(data):
        raise InputError("A Dask DataFrame takes a column of bools as where=, but no filter.", "filter it first")
    column = as_column(data, field.name)
    parts = [np.zeros(0, bool)]
    if len(column.shape) > 1 or column.lengths is not None:
        raise InputError(f"The column {show(field.name)} chooses rows, so it must hold one value a row.")
    accepted = Accepted.of(field)
    for ends in pairwise(sorted({*range(0, column.shape[0], 2**20), *column.edges, column.shape[0]})):
        codes = factorize(Encoder().labels(column.read((slice(*ends),)), field.name))
        passes = [accepted.takes(label) if field.role is Role.FILTER else _flag(field, label) for label in codes.labels]
        parts.append(np.array(passes)[codes.values])
    return np.concatenate(parts)

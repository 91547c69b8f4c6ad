"""The rows that filters and masks let pass."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._core.errors import InputError, Words, show
from .._core.labels import as_label
from .._core.types import Array
from .._inputs.codes import Codes, factorize
from .._inputs.encoder import Encoder
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .request import Field, Request, Role
from .text.tokens import number, typed_keys

#: A column is encoded this many rows at a time.
_ROWS = 2**22
#: Among fewer codes than the first, up to the second are looked for one by one.
_FEW_CODES = 256
_MOST_COMPARED = 16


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

    def may_take(self, value: Any) -> bool:
        """For a value that no row need have."""
        return self._matches(value) != []

    def takes(self, value: Any) -> bool:
        """For the value of a row, whose spelling it remembers."""
        for match in self._matches(value):
            self._met[match].add(_spelled(value))
            return True
        return False

    def _matches(self, value: Any) -> list[Any]:
        """The accepted value that it matches, if there is one."""
        cell = _spelled(value)
        if cell in self.spelled or (isinstance(value, int | float) and value in self._numbers):
            return [cell]
        if (
            isinstance(cell, str)
            and not self.strict
            and (spelled := number(cell)) is not None
            and spelled in self.spelled
        ):
            return [spelled]
        return []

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
    for ends in pairwise(sorted({*range(0, column.shape[0], _ROWS), *column.edges, column.shape[0]})):
        codes = Encoder().labels(column.read((slice(*ends),)), field.name)
        parts.append(_with_any(codes, Accepted.of(field)) if field.role is Role.FILTER else _flags(codes, field))
    return parts[1] if len(parts) == 2 else np.concatenate(parts)


def _flags(codes: Codes, field: Field) -> Array:
    values = codes.values
    if codes.dictionary is None and values.min() >= 0 and values.max() <= 1:
        return np.asarray(values != 0)
    codes = factorize(codes)
    return np.asarray(np.array([_flag(field, label) for label in codes.labels])[codes.values])


def _with_any(codes: Codes, accepted: Accepted) -> Array:
    """The rows that have an accepted value. A comparison with one code is thirty times as quick as a lookup."""
    low = int(codes.values.min())
    high = int(codes.values.max())
    if high - low < _FEW_CODES:
        labels = dict(zip(range(low, high + 1), codes.labels_of(range(low, high + 1)), strict=True))
        wanted = [code for code, label in labels.items() if accepted.may_take(label)]
        if len(wanted) <= _MOST_COMPARED:
            masks = {code: codes.values == codes.values.dtype.type(code) for code in wanted}
            taken = [mask for code, mask in masks.items() if mask.any() and accepted.takes(labels[code])]
            return reduce(np.logical_or, taken) if taken else np.zeros(len(codes.values), bool)
    codes = factorize(codes)
    return np.asarray(np.array(list(map(accepted.takes, codes.labels)))[codes.values])

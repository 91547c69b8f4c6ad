"""The rows that filters and masks let pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._core.errors import InputError, show
from .._core.labels import OrderedCategories, as_label
from .._core.spellings import FORMULA_ERRORS, MISSING
from .._core.types import Array
from .._inputs.chunked import without_decimals
from .._inputs.codes import Codes, factorize
from .._inputs.columns import Values
from .._inputs.encoder import Encoder
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .._inputs.times import as_time, time_column
from .bounds import Bound
from .request import Field, Role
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
        if isinstance(cell, datetime) and cell.replace(tzinfo=None) in self.spelled:
            # A time without a zone is what the clocks show in the column's own.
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


class Excluded:
    """The values that a filter keeps out. It keeps out a missing one too."""

    def __init__(self, field: Field) -> None:
        self._values = Accepted.of(field)
        # Among words, NA is a word.
        are_words = all(isinstance(value, str | None) for value in self._values.spelled)
        self._missing = FORMULA_ERRORS | {""} if are_words else MISSING

    def _is_missing(self, value: Any) -> bool:
        return value is None or (isinstance(value, str) and value.strip() in self._missing)

    def may_take(self, value: Any) -> bool:
        """A value that is only another spelling of a listed number may yet turn out to be another code."""
        return not self._is_missing(value) and _spelled(value) not in self._values.spelled

    def takes(self, value: Any) -> bool:
        return not self._is_missing(value) and not self._values.takes(value)


def filter_of(field: Field) -> Accepted | Excluded | Bound:
    if field.is_bound:
        return Bound(field)
    if field.sign == "not in":
        return Excluded(field)
    return Accepted.of(field)


def watched(fields: Iterable[Field]) -> tuple[Field, ...]:
    """The fields of filters, which now remember what they have met."""
    return tuple(dict.fromkeys(field._replace(accepted=Accepted(field.accepted)) for field in fields))


def made_strict(fields: Iterable[Field]) -> bool:
    """Whether any filter has taken two codes for one number. It will not do so again."""
    mixed = [f.accepted for f in fields if isinstance(f.accepted, Accepted) and f.accepted.has_mixed_codes]
    for accepted in mixed:
        accepted.strict = True
    return bool(mixed)


def _spelled(value: Any) -> Any:
    """What a filter compares. Text is a time if it spells one, and a number if that loses nothing: 007 is not 7."""
    label = as_label(value, "where")
    if isinstance(label, int | float | None):
        return label
    return as_time(label) or typed_keys([str(label).strip()])[0]


def _flag(field: Field, value: Any) -> bool:
    if (flag := _spelled(value)) not in (0, 1):
        raise InputError(f"The column {show(field.name)} must hold True or False, not {show(value)}.")
    return bool(flag)


def chosen(data: Any, field: Field) -> Array:
    """The rows that a filter or a mask lets pass."""
    if is_lazy(data):
        raise InputError("A Dask DataFrame takes a column of bools as where=, but no filter.", "filter it first")
    if field.is_time:
        times = time_column(data, field.name)
        return _in_stretches(lambda rows: Bound(field).of_times(times.read(rows)), times.shape[0], times.edges)
    if "decimal" in str(getattr(data, "type", "")) and field.is_number:
        data = without_decimals(data)
    column = as_column(data, field.name)
    if len(column.shape) > 1 or column.lengths is not None:
        raise InputError(f"The column {show(field.name)} chooses rows, so it must hold one value a row.")
    return _in_stretches(lambda rows: _passing(column.read((rows,)), field), column.shape[0], column.edges)


def _in_stretches(test: Callable[[slice], Array], size: int, edges: Sequence[int]) -> Array:
    parts = [test(slice(*ends)) for ends in pairwise(sorted({*range(0, size, _ROWS), *edges, size}))]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([np.zeros(0, bool), *parts])


def _passing(values: Values, field: Field) -> Array:
    if field.is_number and values.dictionary is None and values.data.dtype.kind in "iubf":
        passing = Bound(field).of_numbers(values.data)
        if values.missing is not None:
            passing &= ~values.missing
        return passing
    if field.is_bound and isinstance(values.dictionary, OrderedCategories):
        Bound(field).check_order(values.dictionary)
    codes = Encoder().labels(values, field.name)
    if field.role is not Role.FILTER:
        return _flags(codes, field)
    # A bound raises for a value of another kind, so it is not shown one that no row has.
    if not field.is_bound and (passing_few := _by_comparing(codes, filter_of(field))) is not None:
        return passing_few
    codes = factorize(codes)
    return np.asarray(np.array(list(map(filter_of(field).takes, codes.labels)))[codes.values])


def _flags(codes: Codes, field: Field) -> Array:
    values = codes.values
    if codes.dictionary is None and values.min() >= 0 and values.max() <= 1:
        return np.asarray(values != 0)
    codes = factorize(codes)
    return np.asarray(np.array([_flag(field, label) for label in codes.labels])[codes.values])


def _by_comparing(codes: Codes, test: Accepted | Excluded | Bound) -> Array | None:
    """None unless few codes pass. A comparison with one code is thirty times as quick as a lookup."""
    low = int(codes.values.min())
    high = int(codes.values.max())
    if high - low >= _FEW_CODES:
        return None
    labels = dict(zip(range(low, high + 1), codes.labels_of(range(low, high + 1)), strict=True))
    # A filter that keeps values out must meet those too, to see their spellings.
    wanted = [code for code, label in labels.items() if isinstance(test, Excluded) or test.may_take(label)]
    if len(wanted) > _MOST_COMPARED:
        return None
    masks = {code: codes.values == codes.values.dtype.type(code) for code in wanted}
    taken = [mask for code, mask in masks.items() if mask.any() and test.takes(labels[code])]
    return reduce(np.logical_or, taken) if taken else np.zeros(len(codes.values), bool)

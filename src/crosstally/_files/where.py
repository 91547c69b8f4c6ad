"""From ``where=``, as a caller writes it, to the fields of filters."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._core.errors import InputError, Words, show
from .._core.labels import as_label, one_or_several
from .._inputs.fields import ORDERINGS
from .._inputs.times import as_time
from .request import Field, Role, column_name
from .text.tokens import number

_SIGNS = {"==": "in", "=": "in", "in": "in", "!=": "not in", "not in": "not in"} | {sign: sign for sign in ORDERINGS}
#: Text that looks like a date or an amount, and would not sort as one. A month and a time of day do sort.
_MISLEADING = re.compile(r"(?!\d{4}-\d\d$|\d\d:\d\d(:\d\d)?$)[-+$€£]?\d[\d.,/:T -]*%?")


def is_filter(where: object) -> bool:
    """Whether ``where=`` holds filters, and not the name of a column of bools."""
    return isinstance(where, Mapping | list | tuple)


def filters(where: Any) -> tuple[Field, ...]:
    """From a mapping of columns to a value or to several, or from a list of comparisons as pandas' ``filters=``."""
    if isinstance(where, Mapping):
        where = [(name, "in", given) for name, given in where.items()]
    if isinstance(where, tuple) and where and isinstance(where[0], str):
        where = [where]
    if not isinstance(where, list | tuple) or not all(map(_is_comparison, where)):
        raise InputError(
            f"where is {show(where)}, but must map columns to values, as in {{'split': 'test'}}, "
            "or list comparisons that must all hold, as in [('amount', '>=', 10)]."
        )
    return tuple(dict.fromkeys(_filter(*comparison) for comparison in where))


def _is_comparison(given: object) -> bool:
    return isinstance(given, list | tuple) and len(given) == 3 and isinstance(given[1], str)


def _filter(column: Any, sign: str, given: Any) -> Field:
    name = column_name(column)
    if sign not in _SIGNS:
        raise InputError(f"The filter on {show(name)} has the sign {show(sign)}.", f"use one of {', '.join(_SIGNS)}")
    if sign in ORDERINGS:
        return Field(name, Role.FILTER, (_bound(given, name, sign),), sign=sign)
    values = tuple(as_label(value, "where") for value in one_or_several(given))
    if not values and _SIGNS[sign] == "in":
        raise InputError(f"The filter on {show(name)} lists no value, so no row would pass.")
    return Field(name, Role.FILTER, values, sign=_SIGNS[sign])


def _bound(given: Any, name: str, sign: str) -> Any:
    """A number, a datetime or text. Text that spells a number or a time is taken for that."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    value = None if is_several else as_label(given, "where")
    if isinstance(value, str):
        value = value.strip()
        spelled = number(value, finite=False)
        if spelled is not None:
            value = spelled
    if value in (None, "") or (isinstance(value, float) and math.isnan(value)):
        raise InputError(f"The filter on {show(name)} compares by {sign}, which needs one value, not {show(given)}.")
    if (time := as_time(value)) is not None:
        return time
    if isinstance(value, str) and _MISLEADING.fullmatch(value):
        raise InputError(
            f"The filter on {show(name)} compares with {show(value)}, which is neither a number nor a valid date.",
            "write a date as 2026-03-02, and a number as 1250.5",
        )
    return value


def no_row_error(tests: Iterable[Field], table: str) -> InputError | None:
    """For a count of no rows, if filters chose them."""
    asked = " and ".join(map(_described, tests))
    if not asked:
        return None
    return InputError(f"No row to count in {table} has {asked}.", Words("check the spelling in {where!s}"))


def _described(field: Field) -> str:
    values = " or ".join(show(value) if isinstance(value, str) else str(value) for value in field.accepted)
    sign = {"in": "as", "not in": "other than"}.get(field.sign, field.sign)
    return f"{show(field.name)} {sign} {values}"

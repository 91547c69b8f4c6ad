"""Checks of arguments that are not data."""

import operator
from collections.abc import Collection, Iterable
from typing import Any, NoReturn, TypeVar

from .errors import InputError

Class = TypeVar("Class", bound=type)
#: Each rank up to the largest `top_k` takes a counter.
MAX_TOP_K = 1_000_000


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} is {value!r}, but must be an integer of at least {least}.")
    return operator.index(value)


def check_top_k(top_k: Any) -> tuple[int, ...]:
    if top_k is None:
        return ()
    values = tuple(sorted({whole_number("top_k", k, 1) for k in (top_k if isinstance(top_k, Iterable) else [top_k])}))
    if values and values[-1] > MAX_TOP_K:
        raise InputError(f"top_k is {values[-1]:,}, but the limit is {MAX_TOP_K:,}.")
    return values


def not_addable(result: Class) -> Class:
    """For a result that is a named tuple, whose ``+`` would otherwise join two of them end to end."""

    def refuse(self: object, other: object) -> NoReturn:
        raise TypeError(f"A {type(self).__name__} cannot be added. Add the counts, or score all the rows at once.")

    result.__add__ = refuse  # type: ignore[operator]
    return result


def check_same_width(ours: int | None, theirs: int | None) -> None:
    """For the positions along an axis of two sets of rows, of which either may have none."""
    if ours and theirs and ours != theirs:
        raise InputError(
            f"Some rows have {ours:,} positions along the axis, and others {theirs:,}, so their slices differ.",
            "pad the shorter ones with ignore_index",
            "name each label's slice in by=",
        )

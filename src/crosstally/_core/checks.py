"""Checks of arguments that are not data."""

import operator
from collections.abc import Collection
from typing import Any


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} is {value!r}, but must be an integer of at least {least}.")
    return operator.index(value)

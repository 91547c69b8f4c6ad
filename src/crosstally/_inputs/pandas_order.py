"""pandas objects whose names say that they pair otherwise than by position."""

import sys
from typing import Any

from .._core.errors import InputError
from .arguments import Arguments

#: A few of one index's labels tell most other indexes apart.
_PROBES = 16


def check_order(given: Arguments) -> None:
    """Refuse arguments that have the same rows, or the same columns, in another order."""
    slots = [slot for slot, data in enumerate(given.data) if data is not None and _has_index(data)]
    for slot in slots[1:]:
        first, other = given.data[slots[0]], given.data[slot]
        if _is_reordered(first.index, other.index):
            ours, theirs = _names(given, slots[0], slot)
            raise InputError(
                f"{ours} and {theirs} have the same index in another order. Do the rows pair by position, or by index?",
                f"to pair them by index, pass {theirs}.loc[{ours}.index]",
                f"to pair them by position, {theirs}.to_numpy()",
            )
        if first.ndim == other.ndim == 2 and _is_reordered(first.columns, other.columns):
            ours, theirs = _names(given, slots[0], slot)
            raise InputError(
                f"{ours} and {theirs} have the same columns in another order.",
                f"to pair them by name, pass {theirs}[{ours}.columns]",
                f"to pair them by position, {theirs}.to_numpy()",
            )


def _has_index(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(data, (getattr(pandas, "Series", ()), getattr(pandas, "DataFrame", ())))


def _names(given: Arguments, *slots: int) -> list[str]:
    return ["scores" if given.data[slot] is given.scores else given.data_names[slot] for slot in slots]


def _is_range(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex"


def _is_reordered(first: Any, second: Any) -> bool:
    if _is_range(first) and _is_range(second):
        return first.step == -second.step and len(first) > 1 and first[::-1].equals(second)
    if first.is_(second) or len(first) != len(second) or first.nlevels != second.nlevels:
        return False
    if _is_range(first):
        first, second = second, first
    if _is_range(second):
        probes = first[:: max(1, len(first) // _PROBES)]
        if not all(label in second for label in probes):
            return False
    return not first.equals(second) and bool(first.isin(second).all() and second.isin(first).all())

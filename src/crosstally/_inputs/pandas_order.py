"""pandas objects whose names say that they pair otherwise than by position."""

import sys
from typing import Any

from .._core.errors import InputError
from .given import Given

#: A few of one index's labels tell most other indexes apart.
_PROBES = 16


def check_order(given: Given) -> None:
    """Refuse arguments that have the same rows, or the same columns, in another order."""
    indexed = [(field.name, data) for field, data in given.data.items() if _has_index(data)]
    for theirs, other in indexed[1:]:
        ours, first = indexed[0]
        if _is_reordered(first.index, other.index):
            raise InputError(
                f"{ours} and {theirs} have the same index in another order. Do the rows pair by position, or by index?",
                f"to pair them by index, pass {theirs}.loc[{ours}.index]",
                f"to pair them by position, {theirs}.to_numpy()",
            )
        if first.ndim == other.ndim == 2 and _is_reordered(first.columns, other.columns):
            raise InputError(
                f"{ours} and {theirs} have the same columns in another order.",
                f"to pair them by name, pass {theirs}[{ours}.columns]",
                f"to pair them by position, {theirs}.to_numpy()",
            )


def _has_index(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(data, (getattr(pandas, "Series", ()), getattr(pandas, "DataFrame", ())))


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

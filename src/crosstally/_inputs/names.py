"""The names of a frame's rows and columns, which may say that it pairs with another otherwise than by position."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .._core.errors import InputError
from .fields import Role
from .given import Given

#: A few of one index's labels tell most other indexes apart.
_PROBES = 16
#: The columns of these are classes and keys, and not those of the truth.
_OWN_COLUMNS = (Role.CLASS_SCORES, Role.SLICE)


def _all_columns(frame: Any) -> Any:
    # pandas would look for an unknown attribute among its labels.
    if hasattr(type(frame), "column_names"):
        return frame.column_names
    if not hasattr(type(frame), "columns"):
        return ()
    return frame.columns


def column_names(frame: Any) -> list[Any] | None:
    """Those of a pandas, Polars, Dask or cuDF frame, or of an Arrow table. None if its library made them up."""
    names = _all_columns(frame)
    if not len(names) or (_is_range(names) and names.start == 0 and names.step == 1):
        return None
    if list(names) == [f"column_{at}" for at in range(len(names))]:
        return None
    return list(names)


def stems(names: Sequence[Any]) -> Iterator[list[str]]:
    """The names in lower case, with less and less of what they all begin and end with."""
    folded = [str(name).casefold() for name in names]
    before = len(os.path.commonprefix(folded))  # noqa: RUF071
    after = len(os.path.commonprefix([name[::-1] for name in folded]))  # noqa: RUF071
    for start in range(before + 1):
        for end in range(after + 1):
            yield [name[start : len(name) - end] for name in folded]


def check_order(given: Given) -> None:
    """Refuse arguments that have the same rows, or the same columns, in another order."""
    _check_rows([(field.name, data) for field, data in given.data.items() if _has_index(data)])
    frames = [(field.name, data) for field, data in given.data.items() if field.role not in _OWN_COLUMNS]
    named = [(name, list(columns)) for name, data in frames if len(columns := _all_columns(data)) > 1]
    _check_columns(named)


def _check_rows(indexed: Sequence[tuple[str, Any]]) -> None:
    for theirs, other in indexed[1:]:
        ours, first = indexed[0]
        if _is_reordered(first.index, other.index):
            aligned = "put the rows in one order"
            if first.index.is_unique:
                aligned = f"pass {theirs}.loc[{ours}.index]"
            raise InputError(
                f"{ours} and {theirs} have the same index in another order. Do the rows pair by position, or by index?",
                f"to pair them by index, {aligned}",
                f"to pair them by position, pass {theirs}.to_numpy()",
            )


def _check_columns(named: Sequence[tuple[str, list[Any]]]) -> None:
    for theirs, other in named[1:]:
        ours, first = named[0]
        *_, own = stems(first)
        *_, others = stems(other)
        if own != others and sorted(own) == sorted(others):
            raise InputError(
                f"{ours} and {theirs} have the same columns in another order.",
                f"to pair them by name, select those of {theirs} in the order of {ours}.columns",
                f"to pair them by position, pass {theirs}.to_numpy()",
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


def in_the_order_of(truths: Sequence[str], others: Sequence[str]) -> list[str]:
    """The column of each label's predictions. Names such as p_cat and y_cat pair up, and any others by position."""
    if len(truths) != len(others):
        sizes = f"The truth has {max(len(truths), 1)} and the predictions have {max(len(others), 1)}"
        raise InputError(f"Multilabel input needs a list of columns on both sides, one for each label. {sizes}.")
    for own in stems(truths):
        for theirs in stems(others):
            if len(set(own)) == len(own) and sorted(own) == sorted(theirs):
                return [others[theirs.index(stem)] for stem in own]
    return list(others)

"""The columns that are shown beside the rows that are listed, from any library or reader."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._core.extras import imported, require
from ..._core.types import Array
from ..._files.formats.arrow_tables import as_plain, at_rows, whole
from ..._files.request import Constant
from ..._inputs.columns import Column, Values

#: Text becomes numbers only if that loses nothing: 007 may be a code, and a long run of digits an id.
_PATTERNS = {"int64": r"^-?(0|[1-9]\d*)$", "float64": r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?$"}
_TEXT = "string"


def is_arrow(column: object) -> bool:
    arrow = imported("pyarrow")
    return arrow is not None and isinstance(column, arrow.Array | arrow.ChunkedArray)


def taken(column: Any, rows: Array) -> Any:
    """Some rows, as an array of NumPy, Arrow, pandas or Polars."""
    if isinstance(column, Constant):
        return np.full(len(rows), column.value, None if isinstance(column.value, int | float) else object)
    if isinstance(column, Column):
        column = column.read(tuple(slice(0, length) for length in column.shape))
    if isinstance(column, Values):
        return _of_values(column, rows)
    if is_arrow(column):
        # Arrow would first join all the chunks.
        first = int(rows.min(initial=len(column)))
        return at_rows(whole(column[first : int(rows.max(initial=0)) + 1]), rows - first)
    return getattr(column, "iloc", column)[rows]


def _of_values(values: Values, rows: Array) -> Array:
    data: Array = values.data[rows]
    if values.dictionary is not None:
        entries = np.fromiter([*values.dictionary, None], object)
        data = entries[np.where((data >= 0) & (data < len(entries)), data.astype(np.intp), -1)]
    if values.missing is not None and values.missing[rows].any():
        return np.where(values.missing[rows], None, data)  # type: ignore[call-overload, no-any-return]
    return data


def as_numpy(column: Any) -> Array:
    """Integers of which some are missing, and times that have a zone, are objects. NumPy would lose a part of them."""
    if hasattr(column, "to_arrow") and imported("pyarrow"):
        column = column.to_arrow()
    if is_arrow(column):
        column = as_plain(column)
        is_lossy = (column.null_count and "int" in str(column.type)) or getattr(column.type, "tz", None)
        if is_lossy:
            return np.fromiter(column.to_pylist(), object, len(column))
        return np.asarray(column)
    if getattr(column, "hasnans", False) and column.dtype.kind not in "fM":
        return column.to_numpy(object, na_value=None)  # type: ignore[no-any-return]
    return np.asarray(column)


def joined(parts: Sequence[Array]) -> Array:
    """Beside text, NumPy would make text of a number."""
    parts = [part for part in parts if len(part)] or parts[:1]
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        return np.concatenate([part.astype(object) for part in parts])
    return np.concatenate(parts)


def as_cells(column: Any) -> Any:
    """For a column of a text file: its cells in Arrow, of which an empty one is missing."""
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    column = as_plain(column) if is_arrow(column) else arrow.array(column)
    if arrow.types.is_nested(column.type):
        return column
    column = column.cast(arrow.string())
    return compute.if_else(compute.equal(column, ""), None, column)


def narrowest_type(cells: Any, so_far: str | None) -> str:
    """The type that holds these cells of text, and those that were seen before them."""
    compute = require("pyarrow.compute", "files")
    names = [*_PATTERNS, _TEXT]
    if str(cells.type) != _TEXT:
        return _TEXT
    for name in names[names.index(so_far or names[0]) : -1]:
        if compute.all(compute.match_substring_regex(cells, _PATTERNS[name]), min_count=0).as_py():
            with suppress(require("pyarrow", "files").ArrowInvalid):
                cells.cast(name)
                return name
    return _TEXT

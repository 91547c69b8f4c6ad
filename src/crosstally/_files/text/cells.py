"""The cells of a text file as columns. Labels stay as they are spelled, and scores and weights become numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from crosstally_kernels.buckets import integer_of, integers_of

from ..._core.errors import InputError, Place, show
from ..._core.extras import require
from ..._core.sizes import check_total
from ..._core.spellings import MISSING
from ..._core.types import Array
from ..._inputs.chunked import is_list
from ..._inputs.codes import MISSING_WEIGHT, weight_error
from ..._inputs.columns import Values
from ..._inputs.libraries import as_column
from ..request import Constant
from .decimal_marks import ambiguous_mark, commas_as_points
from .tokens import cleaned, number

_LAST_OF_ASCII = 127


def as_cells(column: Any, rows: int, is_number: bool) -> tuple[Values, Array | None]:
    """Numbers, where they should be and plainly are, and otherwise codes of the text. For lists, their lengths too."""
    lengths = None
    if isinstance(column, Constant):
        column = Values(np.zeros(rows, np.uint8), None, (None if column.value is None else str(column.value),))
    elif not isinstance(column, Values):
        arrow = require("pyarrow", "files")
        if isinstance(column, arrow.ChunkedArray):
            column = column.combine_chunks()
        if is_list(column.type):
            lengths = np.asarray(column.value_lengths().fill_null(0))
            column = column.flatten()
        column = _arrow_cells(column, is_number)
    cells: Values = column
    if cells.dictionary is not None:
        cells = cells._replace(dictionary=list(map(cleaned, cells.dictionary)))
    return cells, lengths


def plain_ids(column: Any) -> Values | None:
    """The integers that stand for the ids of clusters, by the kernels. None if a cell needs cleaning, or is missing."""
    if str(getattr(column, "type", "")) != "string" or column.null_count or not len(column):
        return None
    ids = as_column(column, "")
    if ids.edges or ids.stored is None:
        return None
    keys = ids.stored((slice(0, len(column)),)).keys
    offsets = keys.items
    text = keys.buffers[0]
    if not np.diff(offsets).all() or text[offsets[0] : offsets[-1]].max() > _LAST_OF_ASCII:
        return None
    if min(text[offsets[:-1]].min(), text[offsets[1:] - 1].min()) <= ord(" "):
        return None
    integers = integers_of(keys)
    if np.isin(integers, list(map(integer_of, MISSING))).any():
        return None
    return Values(integers)


def _arrow_cells(array: Any, is_number: bool) -> Values:
    arrow = require("pyarrow", "files")
    if not len(array):
        return Values(np.zeros(0, np.uint8), None, None if is_number else ())
    if is_number and (arrow.types.is_floating(array.type) or arrow.types.is_integer(array.type)):
        return _values(array)
    if not is_number and arrow.types.is_dictionary(array.type) and arrow.types.is_string(array.type.value_type):
        return _values(array)
    array = array.cast(arrow.string())
    if is_number:
        with suppress(arrow.ArrowInvalid):
            return _values(_as_numbers(array))
        compute = require("pyarrow.compute", "files")
        trimmed = commas_as_points(compute.utf8_trim_whitespace(array))
        with suppress(arrow.ArrowInvalid):
            return _values(_as_numbers(compute.if_else(compute.is_in(trimmed, arrow.array(MISSING)), None, trimmed)))
        array = trimmed
    return _values(array.dictionary_encode())


def with_points(cells: Values) -> Values:
    """`commas_as_points`, for the lines of a file of numbers."""
    tokens = [token and str(token) for token in cells.dictionary or ()]
    if not any(token and number(token, finite=False) is None and token[-1].isdigit() for token in tokens):
        return cells
    return cells._replace(dictionary=commas_as_points(require("pyarrow", "files").array(tokens)).to_pylist())


def _as_numbers(array: Any) -> Any:
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    floats = array.cast(arrow.float64())
    # Beyond 2**53, a float may have rounded a whole number.
    if 2**53 <= (compute.max(compute.abs(floats)).as_py() or 0) < 2**64:
        return array.cast(arrow.int64())
    return floats


def _values(array: Any) -> Values:
    return as_column(array, "A column").read((slice(0, len(array)),))


def each_cell(cells: Values, function: Any, dtype: Any) -> Array:
    """A function of each cell's text, which is called once for each distinct text."""
    table = np.array([*map(function, cells.dictionary or ()), function(None)], dtype)
    return table[cells.data if cells.missing is None else np.where(cells.missing, np.intp(-1), cells.data)]


def numbers(cells: Values, is_weight: bool, place: Callable[[int], Place], where: Array | None) -> Values:
    """Scores as floats. Weights that are whole give exact integer counts, however they are spelled."""
    if cells.dictionary is None:
        values = cells.data
        if is_weight and values.dtype.kind == "f":
            if where is None:
                sound = np.isfinite(values)
            else:
                sound = np.isfinite(values) & where
            is_whole = not (values[sound] % 1).any() and abs(values[sound]).max(initial=0) < 2**53
            if is_whole and not np.isinf(values).any():
                if cells.missing is None:
                    missing = ~sound
                else:
                    missing = ~sound | cells.missing
                return Values(np.where(sound, values, 0).astype(np.int64), missing)
        return cells

    cells = with_points(cells)
    tokens = [str(token) for token in cells.dictionary or () if token is not None]
    found: dict[Any, Any] = {token: number(token, finite=False) for token in tokens}
    if any(isinstance(value, float) or value not in (None, 0, 1) for value in found.values()):
        # Beside other numbers, True and False are flags that were taken along, and no scores.
        found = {token: None if isinstance(value, bool) else value for token, value in found.items()}
    unreadable = each_cell(cells, lambda token: token in found and token not in MISSING and found[token] is None, bool)
    if (unreadable := unreadable if where is None else unreadable & where).any():
        row = int(unreadable.argmax())
        token = str((cells.dictionary or ())[cells.data[row]])
        if re.fullmatch(r"[+-]?\d[\d.]*,[\d,.]+", token):
            raise ambiguous_mark(token, place(row))
        if is_weight:
            raise weight_error(place(row), token)
        raise InputError(f"is {show(token)}, but must be a number such as 0.5.", place=place(row), value=token)
    if is_weight and not any(isinstance(value, float) for value in found.values()):
        check_total(max(filter(None, found.values()), default=0))
        weights = {token: max(value, -(2**62)) for token, value in found.items() if value is not None}
        return Values(each_cell(cells, lambda token: weights.get(token, MISSING_WEIGHT), np.int64))
    return Values(each_cell(cells, lambda token: np.nan if found.get(token) is None else found[token], np.float64))

"""The cells of a text file as a batch. Labels stay as they are spelled, and scores and weights become numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.counts import check_total
from .._core.errors import InputError, show
from .._core.extras import require
from .._core.types import Array, Label
from .._engine.review import weight_error
from .._inputs.arguments import Names
from .._inputs.batch import Batch
from .._inputs.codes import MISSING_WEIGHT
from .._inputs.columns import Values, from_array
from .._inputs.libraries import as_column
from .request import Request
from .tokens import MISSING, cleaned, number


def constant_cells(value: Label | None, rows: int) -> Values:
    return Values(np.zeros(rows, np.uint8), None, (None if value is None else str(value),))


def arrow_cells(array: Any, is_number: bool) -> Values:
    """An Arrow array of text as numbers, where it should be and plainly is, and otherwise as codes of its cells."""
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    if is_number:
        array = array.cast(arrow.string())
        with suppress(arrow.ArrowInvalid):
            return _values(_as_numbers(array))
        trimmed = compute.utf8_trim_whitespace(array)
        with suppress(arrow.ArrowInvalid):
            return _values(_as_numbers(compute.if_else(compute.is_in(trimmed, arrow.array(MISSING)), None, trimmed)))
    return _values(array.dictionary_encode())


def _as_numbers(array: Any) -> Any:
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    floats = array.cast(arrow.float64())
    # Beyond 2**53, a float may have rounded a whole number.
    return array.cast(arrow.int64()) if 2**53 <= (compute.max(floats).as_py() or 0) < 2**64 else floats


def _values(array: Any) -> Values:
    return as_column(array, "A column").read((slice(0, len(array)),))


def text_batch(columns: Sequence[Values], request: Request, names: Names) -> Batch:
    """`columns` has numbers, or codes of the cells' text, for each slot. Ignored rows are masked."""
    columns = [c if c.dictionary is None else c._replace(dictionary=list(map(cleaned, c.dictionary))) for c in columns]
    where = None
    if (ignore := request.ignore) is not None:
        where = _each(columns[0], lambda token: token is None or ignore not in (token, number(token)), bool)
    data = [
        _numbers(c, slot, request, names, where) if request.is_number(slot) else c for slot, c in enumerate(columns)
    ]
    wrapped = [from_array(c.data, show(name, 200), *c[1:]) for c, name in zip(data, request.columns, strict=True)]
    return request.batch(wrapped, names, where)


def _each(cells: Values, function: Any, dtype: Any) -> Array:
    """A function of each cell's text, which is called once for each distinct text."""
    table = np.array([*map(function, cells.dictionary or ()), function(None)], dtype)
    return table[cells.data if cells.missing is None else np.where(cells.missing, -1, cells.data)]


def _numbers(cells: Values, slot: int, request: Request, names: Names, where: Array | None) -> Values:
    is_weight = slot == len(request.keys)
    if cells.dictionary is None:
        values = cells.data
        if is_weight and values.dtype.kind == "f":
            # Whole weights give exact integer counts, however they are spelled.
            sound = np.isfinite(values) if where is None else np.isfinite(values) & where
            if (
                not (values[sound] % 1).any()
                and abs(values[sound]).max(initial=0) < 2**53
                and not np.isinf(values).any()
            ):
                missing = ~sound if cells.missing is None else ~sound | cells.missing
                return Values(np.where(sound, values, 0).astype(np.int64), missing)
        return cells if is_weight or values.dtype.kind == "f" else cells._replace(data=values.astype(np.float64))
    found: dict[Any, Any] = {token: number(str(token), finite=False) for token in cells.dictionary if token is not None}
    unreadable = _each(cells, lambda token: token is not None and token not in MISSING and found[token] is None, bool)
    if (unreadable := unreadable if where is None else unreadable & where).any():
        row = int(unreadable.argmax())
        place, token = names.place(request.columns[slot], (row,)), cells.dictionary[cells.data[row]]
        if is_weight:
            raise weight_error(place, str(token))
        raise InputError(f"is {show(token)}, but a score is a number such as 0.5.", place=place, value=token)
    if is_weight and not any(isinstance(value, float) for value in found.values()):
        check_total(max(filter(None, found.values()), default=0))
        return Values(
            _each(cells, lambda t: MISSING_WEIGHT if found.get(t) is None else max(found[t], -(2**62)), np.int64)
        )
    return Values(_each(cells, lambda token: np.nan if found.get(token) is None else found[token], np.float64))

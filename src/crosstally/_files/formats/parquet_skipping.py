"""The row groups in which no row can pass a filter, by the least and the greatest value that the footer states."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.fields import ORDERINGS
from ..._inputs.times import as_time
from ..filters import Accepted, chosen, filter_of
from ..request import Constant, Field, Request
from .arrow_tables import Selection, as_arrow_array, is_text
from .parquet_footer import Footer

#: A filter that lists more values than this would take longer to check than the rows take to read.
_MOST_VALUES = 64
_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
#: Clocks are put back by no more than this, so a row's may show an earlier time than the first of its group.
_CLOCK_CHANGE = np.timedelta64(2, "h")
_DATE_LENGTH = len("2026-03-02")


def may_pass(footer: Footer, selection: Selection, request: Request) -> Array:
    """For each row group, whether the filters that may skip rows can let any of its rows pass."""
    kept = np.ones(len(footer.rows), bool)
    schema = footer.schema
    for field in request.skipping:
        place = selection.places[request.fields.index(field)]
        if isinstance(place, Constant):
            kept &= filter_of(field).may_take(place.value)
        elif not place[1] and kept.any() and None not in field.accepted:
            kind = schema.arrow.field(place[0]).type
            if not require("pyarrow", "files").types.is_nested(kind):
                kept &= _by_statistics(footer, schema.positions(place[:1])[0], kind, field)
    return kept


def _by_statistics(footer: Footer, position: int, kind: Any, field: Field) -> Array:
    metadata = footer.metadata([position])
    stated = [metadata.row_group(group).column(position).statistics for group in range(len(footer.rows))]
    known = [group for group, each in enumerate(stated) if each is not None and each.has_min_max]
    kept = np.ones(len(stated), bool)
    if known and (ends := _ends([stated[group] for group in known], kind)) is not None:
        kept[known] = _may_lie_between(*ends, field)
    return kept


def _ends(stated: Sequence[Any], kind: Any) -> tuple[Any, Any] | None:
    """The least values and the greatest, as two columns. None for a type whose order is not that of its filters."""
    arrow = require("pyarrow", "files")
    types = arrow.types
    if types.is_dictionary(kind):
        kind = kind.value_type
    if types.is_timestamp(kind):
        return _time_ends(stated, kind.tz)
    is_plain = types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind) or types.is_date32(kind)
    if not (is_plain or kind in (arrow.float32(), arrow.float64()) or "string" in str(kind)):
        return None
    try:
        ends = np.array([[each.min for each in stated], [each.max for each in stated]], object)
    except (ValueError, OverflowError):
        # Text may have been cut off within a character.
        return None
    if types.is_floating(kind):
        ends = ends.astype(f"f{kind.byte_width}")
    if (ends != ends).any() or (is_text(kind) and not is_plain and not isinstance(ends[0, 0], str)):
        return None
    return ends[0], ends[1]


def _time_ends(stated: Sequence[Any], zone: str | None) -> tuple[Any, Any] | None:
    """PyArrow's own conversion of these would import pandas."""
    arrow = require("pyarrow", "files")
    unit = _UNITS.get(json.loads(stated[0].logical_type.to_json()).get("timeUnit"))
    if unit is None:
        return None
    lows = np.array([each.min_raw for each in stated], f"M8[{unit}]")
    highs = np.array([each.max_raw for each in stated], f"M8[{unit}]")
    if zone not in (None, "UTC"):
        lows -= _CLOCK_CHANGE
        highs += _CLOCK_CHANGE
    kind = arrow.timestamp(unit, zone)
    return as_arrow_array(lows.view(np.int64), kind), as_arrow_array(highs.view(np.int64), kind)


def _may_lie_between(lows: Any, highs: Any, field: Field) -> Array:
    if isinstance(lows[0], str):
        return np.array([_may_text_lie_between(*ends, field) for ends in zip(lows, highs, strict=True)])
    if field.sign in ORDERINGS:
        return np.asarray(chosen(lows, field) | chosen(highs, field))

    values = Accepted.of(field).spelled
    are_times = not isinstance(lows, np.ndarray) or as_time(lows[0]) is not None
    are_comparable = all(isinstance(value, datetime if are_times else int | float) for value in values)
    if len(values) > _MOST_VALUES or not are_comparable or any(getattr(value, "tzinfo", None) for value in values):
        return np.ones(len(lows), bool)

    def compared(ends: Any, sign: str, value: Any) -> Array:
        return chosen(ends, field._replace(accepted=(value,), sign=sign))

    if field.sign == "in":
        return np.asarray(np.any([compared(lows, "<=", each) & compared(highs, ">=", each) for each in values], 0))
    if getattr(lows, "dtype", None) == np.float32:
        # A float32 is listed by its shortest spelling, and many more numbers round to it.
        return np.ones(len(lows), bool)
    differing = [compared(lows, "<", each) | compared(highs, ">", each) for each in values]
    return np.asarray(np.all([np.ones(len(lows), bool), *differing], 0))


def _may_text_lie_between(low: str, high: str, field: Field) -> bool:
    """Text sorts by its characters, which says nothing of the numbers that it spells."""
    test = filter_of(field)
    if low == high:
        return test.may_take(low)
    are_dates = all(len(end) == _DATE_LENGTH and as_time(end) for end in (low, high))
    if field.sign in ORDERINGS:
        (bound,) = field.accepted
        is_in_order = isinstance(bound, str) or (isinstance(bound, datetime) and bound.tzinfo is None and are_dates)
        return not is_in_order or test.may_take(low) or test.may_take(high)
    # A filter passes over the spaces around a word.
    may_have_spaces = low[:1] <= " " or not high[:1].isascii()
    if field.sign != "in" or may_have_spaces:
        return True
    for value in Accepted.of(field).spelled:
        if isinstance(value, datetime) and value.tzinfo is None and are_dates:
            value = value.date().isoformat()
        if not isinstance(value, str) or low[: len(value)] <= value <= high:
            return True
    return False

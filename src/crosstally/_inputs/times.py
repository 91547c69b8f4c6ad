"""Columns of dates and times, of any library or as text, as the clocks of their own time zone show them."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, show
from .._core.extras import imported
from .._core.spellings import MISSING
from .._core.types import Array
from .codes import Codes, factorize
from .columns import Values
from .encoder import Encoder
from .libraries import as_column
from .shapes import Shape

EPOCH = datetime(1970, 1, 1)
#: With the year first, the order of the month and the day is not in doubt.
_SPELLED = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)([T ]\d.*?)?( UTC)?")
_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)$"
_NO_ZONE = np.timedelta64("NaT", "s")
_NOT_A_TIME = np.iinfo(np.int64).min
#: Up to this many steps between the first and the last time of a block are listed whether or not they occur.
_LISTED_STEPS = 2**12


class Times(NamedTuple):
    #: What the clocks showed, as datetime64. A missing time is NaT.
    clock: Array
    #: How far those were ahead of UTC, as one timedelta64 or one for each row. It is NaT for times without a zone.
    offsets: Any = _NO_ZONE


class TimeColumn(NamedTuple):
    """Like a `Column`, for times."""

    shape: Shape
    read: Callable[[slice], Times]
    edges: Sequence[int] = ()


def as_time(value: object) -> datetime | None:
    """The time that a label stands for, if it is one. A date stands for its midnight."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if not isinstance(value, str) or not (found := _SPELLED.fullmatch(value.strip())):
        return None
    year, month, day, clock, utc = found.groups("")
    with suppress(ValueError):
        return datetime.fromisoformat(f"{year}-{month}-{day}{clock}{'Z' * bool(utc)}")
    return None


def zone_named(name: str) -> tzinfo:
    """From its name in Arrow or Polars, which may also be an offset such as +01:00."""
    if name in ("UTC", "Etc/UTC"):
        return UTC
    try:
        return datetime.strptime(name, "%z").tzinfo or UTC
    except ValueError:
        zones = import_module("zoneinfo")
    try:
        return zones.ZoneInfo(name)  # type: ignore[no-any-return]
    except (zones.ZoneInfoNotFoundError, ValueError):
        raise InputError(f"The time zone {show(name)} is not known here.", "pip install tzdata") from None


def steps_of(times: Array, length: timedelta, start: datetime = EPOCH) -> Codes:
    """For each time, how many whole steps of this length lie between the `start` and it. NaT has no label."""
    times = times.astype(np.result_type(times.dtype, "M8[s]"), copy=False)
    tick = np.array(1, times.dtype.str.replace("M", "m"))
    ticks = times.view(np.int64)
    step = int(np.timedelta64(length) // tick)
    origin = int(np.timedelta64(start - EPOCH) // tick)

    is_missing = None
    present = ticks
    earliest = int(ticks.min())
    if earliest == _NOT_A_TIME:
        is_missing = ticks == _NOT_A_TIME
        present = ticks[~is_missing]
        if not len(present):
            return Codes(np.zeros(len(ticks), np.uint8), (None,))
        earliest = int(present.min())
    numbers: Sequence[Any] = range((earliest - origin) // step, (int(present.max()) - origin) // step + 1)
    if len(numbers) < _LISTED_STEPS:
        codes = np.empty(len(ticks), np.min_scalar_type(len(numbers)))
        np.floor_divide(ticks - (numbers[0] * step + origin), step, out=codes, casting="unsafe")
    else:
        if is_missing is not None:
            ticks = np.where(is_missing, earliest, ticks)
        codes, numbers = factorize(Codes((ticks - origin) // step))  # type: ignore[assignment]
    if is_missing is None:
        return Codes(codes, numbers)
    codes[is_missing] = len(numbers)
    return Codes(codes, (*numbers, None))


def after_steps(number: int, length: timedelta, start: datetime = EPOCH) -> datetime:
    try:
        return start + number * length
    except OverflowError:
        raise InputError("A time lies outside the years 1 to 9999.", "check the unit of its column") from None


def in_zone(instants: Array, zone: tzinfo) -> Times:
    """From times in UTC."""
    fixed = zone.utcoffset(None)
    if fixed is not None:
        offsets: Any = np.timedelta64(int(fixed.total_seconds()), "s")
    else:
        offsets = _offsets(instants, zone, (timedelta(days=1), timedelta(minutes=1)))
    if not offsets.any():
        return Times(instants, offsets)
    return Times(instants + offsets, offsets)


def _offsets(instants: Array, zone: tzinfo, lengths: Sequence[timedelta]) -> Any:
    """The zone is asked once for each day, and only within a day on which the clocks change, for each minute."""
    length, *shorter = lengths
    steps = steps_of(instants, length)

    def at(number: Any) -> timedelta | None:
        return after_steps(number, length).replace(tzinfo=UTC).astimezone(zone).utcoffset()

    numbers = [number or 0 for number in steps.labels]
    before = np.array(list(map(at, numbers)), "m8[s]")
    changes = before != np.array([at(number + 1) for number in numbers], "m8[s]")  # type: ignore[operator]
    if not changes.any() and (before == before[0]).all():
        return before[0]
    offsets = before[steps.values]
    changing = np.flatnonzero(changes[steps.values])
    if shorter and len(changing):
        offsets[changing] = _offsets(instants[changing], zone, shorter)
    return offsets


def time_column(data: Any, name: str) -> TimeColumn:
    pandas = imported("pandas")
    polars = imported("polars")
    arrow = imported("pyarrow")
    if pandas and isinstance(data, pandas.Series | pandas.Index):
        data = data.array
    if pandas and isinstance(data, pandas.arrays.ArrowExtensionArray):
        data = data.__arrow_array__()
    if pandas and isinstance(data, pandas.arrays.PeriodArray):
        data = data.to_timestamp()

    if pandas and isinstance(data, pandas.arrays.DatetimeArray) and data.tz is not None:
        return TimeColumn(data.shape, lambda rows: in_zone(np.asarray(data[rows].tz_convert(None)), data.tz))
    if polars and isinstance(data, polars.Series) and data.dtype in (polars.Date, polars.Datetime):
        zone = getattr(data.dtype, "time_zone", None)
        return TimeColumn(data.shape, lambda rows: _of_stored(data[rows].to_numpy(), zone))
    if arrow and isinstance(data, arrow.Array | arrow.ChunkedArray):
        return TimeColumn((len(data),), lambda rows: _of_arrow(data[rows], name))
    return _plain_column(data, name)


def _plain_column(data: Any, name: str) -> TimeColumn:
    column = as_column(data, name)
    if len(column.shape) > 1 or column.lengths is not None:
        raise InputError(f"{name} must hold one date or time in each row.")
    return TimeColumn(column.shape, lambda rows: _of_values(column.read((rows,)), name), column.edges)


def _of_stored(times: Array, zone: str | None) -> Times:
    """Arrow and Polars store times that have a zone in UTC."""
    if not zone:
        return Times(times)
    return in_zone(times, zone_named(zone))


def _of_arrow(column: Any, name: str) -> Times:
    arrow = sys.modules["pyarrow"]
    if isinstance(column, arrow.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type
    if arrow.types.is_date(kind):
        column = column.cast(arrow.timestamp("s"), safe=False)
    if arrow.types.is_timestamp(column.type):
        return _of_stored(_ticks(column), column.type.tz)
    if arrow.types.is_string(kind) or arrow.types.is_large_string(kind):
        with suppress(arrow.ArrowInvalid):
            return _of_plain_text(column)
    return _plain_column(column, name).read(slice(0, len(column)))


def _ticks(timestamps: Any) -> Array:
    ticks, missing, _ = as_column(timestamps.view("int64"), "").read((slice(0, len(timestamps)),))
    if missing is not None:
        ticks = np.where(missing, _NOT_A_TIME, ticks)
    return ticks.view(f"M8[{timestamps.type.unit}]")


def _of_plain_text(text: Any) -> Times:
    """Arrow parses a column in which every time has an offset, or none has. It raises for any other."""
    arrow = sys.modules["pyarrow"]
    compute = import_module("pyarrow.compute")
    first = compute.first(text).as_py()
    if not compute.min(compute.binary_length(text)).as_py():
        text = compute.if_else(compute.equal(text, ""), None, text)
        first = compute.first(text).as_py()
    if getattr(as_time(first), "tzinfo", None) is None:
        return Times(_ticks(text.cast(arrow.timestamp("ns"))))
    instants = _ticks(text.cast(arrow.timestamp("ns", "UTC")))
    if compute.all(compute.ends_with(text, "Z")).as_py():
        return in_zone(instants, UTC)
    clock = _ticks(compute.replace_substring_regex(text, _OFFSET, "").cast(arrow.timestamp("ns")))
    return Times(clock, clock - instants)


def _of_values(values: Values, name: str) -> Times:
    if values.data.dtype.kind == "M":
        times = values.data.astype(values.data.dtype.newbyteorder("="), copy=False)
        if values.missing is not None:
            times = np.where(values.missing, np.array("NaT", times.dtype), times)
        return Times(times)
    codes = factorize(Encoder().labels(values, name))
    found = [_checked_time(label, name) for label in codes.labels]
    clock = np.array([time and time.replace(tzinfo=None) for time in found], "M8[us]")
    offsets = np.array([time and time.utcoffset() for time in found], "m8[s]")
    return Times(clock[codes.values], offsets[codes.values])


def _checked_time(label: object, name: str) -> datetime | None:
    if label is None or (isinstance(label, str) and label.strip() in MISSING | {"NaT"}):
        return None
    time = as_time(label)
    if time is None:
        raise InputError(
            f"{show(name)} holds {show(label)}, but a time is a date, a datetime, or text such as 2026-03-02 14:30.",
            "convert the column, as with pandas.to_datetime and its unit or format",
            value=label,
        )
    return time

"""Slices by the hour, day, week, month, quarter or year of a time."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._core.checks import check_choice
from .._core.types import Dictionary
from .codes import Codes
from .columns import Column, Region, Values
from .fields import Field, Stretch
from .ravel import sparse_tuples
from .times import Times, after_steps, steps_of, time_column

Period: TypeAlias = Literal["hour", "day", "week", "month", "quarter", "year"]
PERIODS: tuple[str, ...] = get_args(Period)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_LENGTHS = {"hour": timedelta(hours=1), "week": timedelta(weeks=1)}
_DAY = timedelta(days=1)
_FIRST_MONDAY = datetime(1970, 1, 5)


@dataclass(frozen=True, eq=False)
class Periods:
    """What `periods` returns. Pass it in ``by=``."""

    column: Any
    period: str


def periods(times: Any, period: Period) -> Periods:
    """Slices by the period in which a time falls, for ``by=``.

    The key of a period is its start: a date, or for an hour a datetime. Weeks start on Monday. A time that has a zone
    or an offset falls in the period that the clocks showed there. Rows without a time form the slice None.

    Parameters
    ----------
    times : array-like or str
        Dates, datetimes, or text such as ``2026-03-02 14:30``. With ``data=``, the name of such a column.
    period : {"hour", "day", "week", "month", "quarter", "year"}

    Examples
    --------
    >>> import crosstally as ct
    >>> days = ["2026-03-01", "2026-03-02", "2026-03-08"]
    >>> groups = ct.count_by([1, 0, 1], [1, 0, 0], by=ct.periods(days, "week"))
    >>> {str(monday): cm.total for monday, cm in groups.items()}
    {'2026-02-23': 1, '2026-03-02': 2}
    """
    check_choice("period", period, PERIODS)
    return Periods(times, period)


class ByPeriod(NamedTuple):
    """A `Key`. A batch reads its field through `period_column`, since each library stores times in its own way."""

    field: Field

    @property
    def description(self) -> str:
        return self.field.period

    def encode(self, rows: Stretch) -> Codes:
        return rows.codes(self.field)


def period_column(data: Any, field: Field) -> Column:
    """A column of times as one of the periods in which they fall."""
    times = time_column(data, field.name)

    def read(region: Region) -> Values:
        codes = periods_of(times.read(region[0]), field.period)
        return Values(codes.values, None, codes.dictionary)

    return Column(field.name, times.shape, read, None, times.edges)


def periods_of(times: Times, period: str) -> Codes:
    steps = steps_of(times.clock, _LENGTHS.get(period, _DAY), _FIRST_MONDAY)
    starts = Codes(steps.values, _starts(steps.labels, period))
    if period != "hour" or np.isnat(times.offsets).all():
        return starts
    # The offset tells apart the two passes of an hour that a clock change repeats.
    seconds = np.broadcast_to(times.offsets.astype("m8[s]").view(np.int64), len(times.clock))
    if np.ndim(times.offsets) == 0:
        return starts.mapped(lambda start: _with_offset(start, int(seconds[0])))
    return sparse_tuples([starts, Codes(seconds)]).mapped(lambda both: _with_offset(*both))


def _with_offset(start: Any, seconds: int) -> Any:
    offset = np.int64(seconds).view("m8[s]").item()
    if start is None or offset is None:
        return start
    return start.replace(tzinfo=timezone(offset))


def _starts(numbers: Dictionary, period: str) -> Dictionary:
    if isinstance(numbers, range):
        return _starts_of_range(numbers, period)
    return [None if number is None else _start(int(number), period) for number in numbers]


@lru_cache(8)
def _starts_of_range(numbers: range, period: str) -> Dictionary:
    """A run keeps its plan for as long as a column's dictionary is the same object."""
    return tuple(_start(number, period) for number in numbers)


def _start(number: int, period: str) -> Any:
    time = after_steps(number, _LENGTHS.get(period, _DAY), _FIRST_MONDAY)
    if period == "hour":
        return time
    if period not in _MONTHS:
        return time.date()
    return date(time.year, time.month - (time.month - 1) % _MONTHS[period], 1)


def are_adjacent(earlier: Any, later: Any, period: str) -> bool:
    """Whether no period lies between two of their starts."""
    if period in _MONTHS:
        return bool(12 * (later.year - earlier.year) + later.month - earlier.month <= _MONTHS[period])
    return bool(later - earlier <= _LENGTHS.get(period, _DAY))

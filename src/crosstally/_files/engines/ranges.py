"""What an engine groups by for bands, periods and filters by order, each of which cuts a column into ranges.

A group's least value stands in for the others. Its greatest shows whether the engine has cut where the rows would be.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.bands import ByBand
from ..._inputs.chunked import without_decimals
from ..._inputs.dimensions import Dimensions, Keys
from ..._inputs.fields import ORDERINGS
from ..._inputs.periods import periods_of
from ..._inputs.times import time_column, zone_named
from ..bounds import Bound
from ..filters import chosen
from ..formats.arrow_tables import is_text, whole
from ..request import Field, Role

#: An engine may read a time in another zone than the column's, and no two zones are further apart than this.
_ANY_ZONE = timedelta(days=2)
_LONGEST_INTEGER = 2**63


def is_cut_into_ranges(field: Field, kind: Any) -> bool:
    """Text is grouped as it is spelled."""
    types = require("pyarrow", "files").types
    if field.is_time:
        return bool(types.is_timestamp(kind))
    is_cut = field.is_bound or field.role is Role.MEASURE
    return is_cut and field.is_number and is_text(kind) is False and not types.is_boolean(kind)


def by_ranges(statement: Any, field: Field, value: Any, kind: Any, dimensions: Dimensions) -> str:
    """Group by the ranges of a field. Returns the name of the groups' stand-in."""
    nw = statement.nw
    tests = [field] if field.is_bound else _edges_of(field, dimensions)
    statement.insist(bool(tests) or field.role is Role.TIME)
    for test in tests:
        statement.key(comparison(nw, test, value, kind))
    sides: list[Callable[[Any], Array]] = [partial(chosen, field=test) for test in tests]
    if field.role is Role.TIME:
        statement.key(value.dt.date())
        if field.period == "hour":
            statement.key(value.dt.hour())
        sides.append(partial(_periods, field))
    if require("pyarrow", "files").types.is_floating(kind):
        statement.key(value.is_nan())
        # See `scores._check_no_nan`. A NaN is then the greatest value of its group.
        sides.append(lambda column: np.isnan(np.asarray(column)))

    ends = [statement.aggregate(value, how) for how in ("min", "max")]

    def check(groups: Any) -> None:
        least, greatest = (without_decimals(whole(groups[end])) for end in ends)
        for side in sides if groups.num_rows else ():
            statement.insist(np.array_equal(side(least), side(greatest)))

    statement.checks.append(check)
    return str(ends[0])


def _edges_of(field: Field, dimensions: Dimensions) -> Sequence[Field]:
    """Those of all the bands of a field, each as the filter that takes the numbers from it up."""
    keys = dimensions.slices.columns if isinstance(dimensions.slices, Keys) else ()
    edges = {edge for key in keys if isinstance(key, ByBand) and key.field == field for edge in key.edges}
    return [Field(field.name, Role.FILTER, (edge,), sign=">=") for edge in sorted(edges)]


def _periods(field: Field, times: Any) -> Array:
    codes = periods_of(time_column(times, field.name).read(slice(0, len(times))), field.period)
    return np.asarray(np.array(codes.labels, object)[codes.values])


def comparison(nw: Any, field: Field, value: Any, kind: Any, is_generous: bool = False) -> Any:
    """The expression for a filter by order, on numbers or on times. One that `is_generous` passes any row in doubt."""
    types = require("pyarrow", "files").types
    holds = ORDERINGS[field.sign]
    (bound,) = field.accepted
    if isinstance(bound, datetime):
        outwards = -1 if ">" in field.sign else 1
        if is_generous and 1 < bound.year < 9999:
            bound += outwards * _ANY_ZONE
        if types.is_date(kind):
            return holds(value, nw.lit(bound.date()))
        if kind.tz is None or bound.tzinfo is None:
            bound = bound.replace(tzinfo=kind.tz and zone_named(kind.tz))
        return holds(value, nw.lit(bound))
    if types.is_integer(kind) and abs(bound) < _LONGEST_INTEGER:
        return holds(value, nw.lit(Bound(field).for_numbers(np.dtype(np.int64))))

    dtype = np.dtype(np.float32 if types.is_float32(kind) else np.float64)
    number = float(Bound(field).for_numbers(dtype))
    if is_generous and types.is_decimal(kind):
        # An engine's cast of a decimal may miss the nearest float.
        number += (-1e-9 if ">" in field.sign else 1e-9) * abs(number)
    # SQL takes a plain literal for a decimal, and may round it on the way to a float.
    return holds(value.cast(nw.Float64), nw.lit(repr(number)).cast(nw.Float64))

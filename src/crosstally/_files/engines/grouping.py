"""Have an engine group equal rows, so that only counts travel.

The groups come back as rows that each stand for many. Every rule about labels, filters and weights is then applied to
them as to any other rows. In place of its scores, a group has scores that lead to the same predictions.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.extras import require
from ..._core.sizes import check_total
from ..._core.types import Array
from ..._inputs.chunked import is_list
from ..._inputs.dimensions import Cut
from ..._inputs.fields import Origin
from ..._inputs.query import Query
from ..._inputs.scores import rounded
from ..formats.arrow_tables import Selection, is_text
from ..formats.streams import FRAME
from ..request import Field, Part, Request, Role, Rows, Step
from .tables import EngineTable

#: If there are more groups than this, the rows are streamed instead.
MOST_GROUPS = 1_000_000
#: The classes that have a row's highest score are the bits of one integer.
_MOST_CLASSES = 62
#: The rows that show how long the lists of scores are.
_FIRST_ROWS = 2**12
_LARGEST_WEIGHT = 1e140


class _Key(NamedTuple):
    """An expression to group by, and how its values become the columns of some fields again."""

    value: Any
    columns: Callable[[Any], dict[Field, Any]]
    is_text: bool = False


class _UnusualError(Exception):
    """The rows themselves are needed, if only to say what is wrong with them."""


def grouped_parts(table: EngineTable, request: Request, query: Query) -> list[Part]:
    """No part, if the query needs the rows themselves or their groups are too many."""
    if query.sweep or query.top_k or query.dimensions.axis is not None:
        return []
    if request.slots(Role.MEASURE):
        return []
    selection = Selection.of(table.arrow_schema, request, FRAME)
    try:
        groups = _Grouping(table, selection, request, query).fetch()
    except _UnusualError:
        return []
    return [Part(FRAME.name, 1, partial(_steps, *groups), True, None, selection.text, selection.codings)]


def _steps(columns: dict[Field, Any], groups: Rows, request: Request) -> Iterator[Step]:
    if groups.size:
        yield groups._replace(columns=[columns[field] for field in request.fields])


class _Grouping:
    def __init__(self, table: EngineTable, selection: Selection, request: Request, query: Query) -> None:
        self._table = table
        self._query = query
        self._nw = table.narwhals
        self._frame = table.filtered(selection, request)
        #: The scores of the rows in which the engine sees no NaN.
        self._trusted: list[Any] = []
        #: The expression and the type of each field.
        self._values: dict[Field, tuple[Any, Any]] = {}
        for slot, field in enumerate(request.fields):
            if (found := table.value(selection, slot)) is None or (field.is_number and is_text(found[1]) is not False):
                raise _UnusualError
            if is_list(found[1]) and field.role is not Role.CLASS_SCORES:
                raise _UnusualError
            self._values[field] = found

    def fetch(self) -> tuple[dict[Field, Any], Rows]:
        """A column for each field, and what else is known of the groups."""
        nw = self._nw
        keys = self._keys()
        weights = self._query.dimensions.weights
        named = {f"key{at}": key.value for at, key in enumerate(keys)}
        summed = self._of_the_weight(weights) if weights else {}
        if self._trusted:
            summed["scores"] = nw.sum_horizontal(*self._trusted)
        sums = [nw.len().alias("rows"), *(nw.col(name).sum() for name in summed if name != "is_sound")]
        words = [name for name, key in zip(named, keys, strict=True) if key.is_text]
        selected, more = self._table.without_collations(self._frame.select(**named, **summed), words)
        grouped = selected.group_by(*named, *more, *["is_sound"] * bool(weights)).agg(*sums)
        groups = self._table.fetched(grouped.head(MOST_GROUPS + 1))
        if groups.num_rows > MOST_GROUPS:
            raise _UnusualError
        # DuckDB takes a Parquet column to have no NaN if its statistics show none, and most writers leave it out there.
        if self._trusted and np.isnan(_as_numpy(groups["scores"].fill_null(0), "float64")).any():
            raise _UnusualError
        columns: dict[Field, Any] = {}
        for name, key in zip(named, keys, strict=True):
            columns |= key.columns(groups[name].combine_chunks())
        rows = Rows((), groups.num_rows, Origin("id", FRAME.name), _as_numpy(groups["rows"], "int64"))
        if not weights:
            return columns, rows
        if not np.all(groups["is_sound"]):
            raise _UnusualError
        is_whole = not _is_fractional(self._values[weights][1])
        if is_whole:
            check_total(int(_as_numpy(groups["as_float"], "float64").sum()))
        columns[weights] = _as_numpy(groups["weight"], "int64" if is_whole else "float64")
        fractional = bool(_as_numpy(groups["fractions"], "float64").any())
        return columns, rows._replace(squares=_as_numpy(groups["square"], "float64"), fractional=fractional)

    def _keys(self) -> list[_Key]:
        keys = [
            _Key(value, partial(_as_it_is, field), str(kind) in ("string", "large_string", "string_view"))
            for field, (value, kind) in self._values.items()
            if field.repeats
        ]
        keys += [self._thresholds_reached(field) for field in self._values if field.role is Role.SCORE]
        if classes := [field for field in self._values if field.role is Role.CLASS_SCORES]:
            keys += self._highest(classes)
        return keys

    def _float(self, number: float) -> Any:
        # SQL takes a plain literal for a decimal, and may round it on the way to a float.
        return self._nw.lit(repr(number)).cast(self._nw.Float64)

    def _if_scored(self, scores: Sequence[Any], key: Any) -> Any:
        """The key, or null for a row with a score that is missing."""
        nw = self._nw
        has_scores = nw.all_horizontal(*(~each.is_null() & ~each.is_nan() for each in scores), ignore_nulls=False)
        self._trusted.append(nw.when(has_scores).then(nw.sum_horizontal(*scores)))
        return nw.when(has_scores).then(key)

    def _thresholds_reached(self, field: Field) -> _Key:
        nw = self._nw
        value, kind = self._values[field]
        format = "float64"
        if require("pyarrow", "files").types.is_floating(kind):
            format = f"float{kind.bit_width}"
        cuts = [model for model in self._query.dimensions.models if isinstance(model, Cut) and model.field == field]
        steps = sorted({rounded(cut.threshold, format).item() for cut in cuts})
        score = value.cast(nw.Float64)
        reached = sum((score >= self._float(step)).cast(nw.Int32) for step in steps)
        stand_ins = np.array([-np.inf, *steps, np.nan], format)
        return _Key(self._if_scored([score], reached), lambda key: {field: stand_ins[_codes(key)]})

    def _highest(self, fields: list[Field]) -> list[_Key]:
        """Which classes share the highest score. Ties stay open, since the order of the classes is not known yet."""
        nw = self._nw
        first, kind = self._values[fields[0]]
        scores = [self._values[field][0] for field in fields]
        keys = []
        if any(is_list(self._values[field][1]) for field in fields) != (len(fields) == 1):
            raise _UnusualError
        if is_list(kind):
            lengths = self._table.fetched(self._frame.select(length=first.list.len()).head(_FIRST_ROWS))["length"]
            scores = [self._table.item(first, at) for at in range(max(filter(None, lengths.to_pylist()), default=0))]
            keys.append(_Key(first.list.len(), partial(_check_lengths, len(scores))))
        if not 2 <= len(scores) <= _MOST_CLASSES:
            raise _UnusualError
        scores = [score.cast(nw.Float64) for score in scores]
        self._frame = self._frame.with_columns(crosstally_highest=nw.max_horizontal(*scores))
        are_highest = [(score == nw.col("crosstally_highest")).cast(nw.Int64) for score in scores]
        bits = nw.sum_horizontal(*(bit * nw.lit(2**at, nw.Int64) for at, bit in enumerate(are_highest)))
        return [*keys, _Key(self._if_scored(scores, bits), partial(_as_scores, fields, len(scores)))]

    def _of_the_weight(self, field: Field) -> dict[str, Any]:
        """What is summed, and whether a weight is sound."""
        nw = self._nw
        value, kind = self._values[field]
        number = value.cast(nw.Float64)
        is_sound = ((number >= 0) & (number < self._float(_LARGEST_WEIGHT))).fill_null(False)
        sound = nw.when(is_sound).then(number).otherwise(0.0)
        weight = sound
        if not _is_fractional(kind):
            weight = value.cast(nw.Int64)
        fractions = (sound % 1 != 0).cast(nw.Int64)
        return {
            "is_sound": is_sound,
            "weight": weight,
            "as_float": sound,
            "square": sound * sound,
            "fractions": fractions,
        }


def _is_fractional(kind: Any) -> bool:
    types = require("pyarrow", "files").types
    return bool(types.is_floating(kind) or types.is_decimal(kind))


def _as_numpy(column: Any, dtype: str) -> Array:
    return np.asarray(column.cast(dtype, safe=False))


def _codes(key: Any) -> Array:
    """With -1 for a row that has no score."""
    return np.asarray(key.cast("int64").fill_null(-1))


def _as_it_is(field: Field, key: Any) -> dict[Field, Any]:
    return {field: key}


def _check_lengths(width: int, key: Any) -> dict[Field, Any]:
    if set(key.unique().to_pylist()) - {None, 0, width}:
        raise _UnusualError
    return {}


def _as_scores(fields: Sequence[Field], width: int, key: Any) -> dict[Field, Any]:
    bits = _codes(key)[:, None]
    table = np.where(bits < 0, np.nan, bits >> np.arange(width) & 1).astype(np.float32)
    if len(fields) == 1:
        return {fields[0]: table}
    return dict(zip(fields, table.T, strict=True))

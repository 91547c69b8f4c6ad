"""Tables whose rows are not one case each: tables of counts, and logs that have each question once for each filter."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.errors import InputError, Pasted, Words, show
from .._core.labels import show_some
from .._core.types import Label
from .._inputs.dimensions import Dimensions, Labels
from .._inputs.query import Query
from .._scoring.tallies.tally import Tally
from .fields import same_name
from .locations.opening import named_format, opened
from .request import Field, Role, Source

Count = Callable[[Query], Tally]
_NAMED_AS_COUNTS = re.compile(r"(.*[\W_])?(freq(uency)?|counts?|n|num|cnt|total|rows|cases|size|len)([\W_].*)?", re.I)
_PLAINLY_COUNTS = re.compile(r"freq(uency)?|counts?|n|cnt|count(_star)?\(.*\)", re.I)
_WHOLE_NUMBER = re.compile(r"\d+|\d{1,3}([, ']\d{3})+")
_NAMED_AS_IDS = re.compile(r"(.*[\W_])?(id|idx|index|key|row|no|year|fold|unnamed)([\W_].*)?|", re.I)
#: The share of the grid that a table of counts fills, beside a column that is named as counts, and beside any other.
_FILLED_IF_NAMED = 0.5
_FILLED = 0.75
#: A column of any other name has a count as large as this, and this many times its smallest. Ages seldom do.
_LARGE_COUNT = 10
_SPREAD = 5
#: A table of counts has at most this many rows for one pair of labels.
_MOST_PARTS = 64
_MOST_COLUMNS = 16


def _values_of(column: str, count: Count) -> Sequence[Label]:
    """The distinct values of a column, or none if they could not be labels."""
    query = Query(Dimensions(Field(column, Role.TRUTH)).of_the_truth(), invalid="drop", keep="margins", as_given=True)
    with suppress(InputError):
        return count(query).counts.classes.labels
    return ()


def check_not_counts(tally: Tally, query: Query, columns: Callable[[], Iterable[str]], count: Count) -> None:
    """Refuse a table that has each pair of labels once, beside a column of counts that was not named as weights."""
    dimensions = query.dimensions
    if query.sweep or dimensions.weights or dimensions.axis is not None or not isinstance(dimensions.model, Labels):
        return
    counts = tally.matrices[0]
    if counts.margins or counts.buffer[0] > _MOST_PARTS or not 0 < (most := counts.body.max(initial=0)) <= _MOST_PARTS:
        return
    rows = int(counts.body.sum())
    filled = float(np.mean(counts.body > 0))
    # A table that is also grouped by a site, or by another model, has each pair about equally often.
    is_stacked = most > 1 and most <= 2 * counts.body.min()
    if rows < 3 or filled < _FILLED_IF_NAMED or (most > 1 and not is_stacked):
        return
    unused = [name for name in columns() if not any(same_name(name, field.name) for field in dimensions.fields)]
    for name in unused[:_MOST_COLUMNS]:
        is_named = (_PLAINLY_COUNTS if is_stacked else _NAMED_AS_COUNTS).fullmatch(name.strip()) is not None
        may_be_counts = not is_stacked and filled >= _FILLED and not _NAMED_AS_IDS.fullmatch(name.strip())
        if (is_named or may_be_counts) and _are_counts(_values_of(name, count), rows, is_named):
            how_many = "one row"
            if is_stacked:
                how_many = "about as many rows"
            raise InputError(
                f"Each pair of labels has {how_many}, beside the column {show(name)}, as in a table of counts.",
                Words("pass {sample_weight:{}}", name),
                Words("if each row is one case, pass {flatten:True}"),
            )


def _are_counts(values: Sequence[Label], rows: int, is_named: bool) -> bool:
    if not values or not all(_WHOLE_NUMBER.fullmatch(str(value)) for value in values):
        return False
    numbers = sorted(int(re.sub(r"\D", "", str(value))) for value in values)
    if is_named:
        return numbers[-1] > 1
    is_numbering = len(numbers) == rows and len(set(np.diff(numbers).tolist())) == 1
    return numbers[-1] >= max(_LARGE_COUNT, _SPREAD * numbers[0]) and not is_numbering


def is_harness_log(source: Source) -> bool:
    """Whether its first record has the keys of lm-evaluation-harness."""
    if source.store or named_format(source.path) != "json":
        return False
    with opened(source, "rb") as file:
        start = file.readline(2**24)
    return b'"doc_id"' in start and b'"filter"' in start


def is_harness_frame(frame: Any) -> bool:
    names = getattr(frame, "column_names", None) or getattr(frame, "columns", frame)
    return "doc_id" in names and "filter" in names


def check_one_filter(source: Source, query: Query, count: Count) -> None:
    """The harness logs each question once for each way of extracting its answer."""
    if any(same_name(field.name, "filter") for field in query.dimensions.keys):
        return
    if len(filters := _values_of("filter", count)) > 1:
        raise InputError(
            f"{source} has each doc_id once for each filter ({show_some(filters)}), so they would be pooled.",
            Words("choose one with {}", _choosing(str(filters[0]))),
            Words("score each apart with {by:filter}"),
        )


def _choosing(name: str) -> Pasted:
    return Pasted(f"where={ {'filter': name}!r}", f"--where {shlex.quote(f'filter={name}')}")

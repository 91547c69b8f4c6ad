"""The ids that pair rows: how they are compared, and what is wrong if one is missing, repeated or unmatched."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from ..._core.errors import InputError, Words, show
from ..._core.labels import as_label
from ..._core.types import Array
from ..._inputs.chunked import is_list
from ..._inputs.query import Query
from ..formats.arrow_tables import BATCH_ROWS, is_text
from ..formats.streams import arrow_columns
from ..request import Field, Role
from .join_sides import Side, passing
from .spans import NumberedRows


def with_keys(sides: Sequence[Side], connection: Any) -> list[Side]:
    if not (count := len(sides[0].ids)):
        return list(sides)
    types = zip(*(side.types(connection)[-count:] for side in sides), strict=True)
    keys = map(comparable, zip(*(side.ids for side in sides), strict=True), types)
    return [side._replace(keys=own) for side, own in zip(sides, zip(*keys, strict=True), strict=True)]


def comparable(columns: Sequence[str], types: Sequence[Any]) -> list[str]:
    """For one id in all the sides. Text matches text as it is spelled, and a number by its value."""
    numbers = [kind for kind in types if is_text(kind) is False]
    if len(numbers) == len(types) or len(set(types)) == 1:
        return list(columns)
    if not numbers:
        return [f"{column}::VARCHAR" for column in columns]

    def as_number(column: str) -> str:
        if not all("int" in str(kind) or getattr(kind, "scale", None) == 0 for kind in numbers):
            return f"TRY_CAST({column}::VARCHAR AS DOUBLE)"
        # A plain cast would round 1.5 to an integer.
        return rf"TRY_CAST(nullif(regexp_extract({column}::VARCHAR, '^([+-]?\d+)(\.0*)?$', 1), '') AS HUGEINT)"

    return [column if kind in numbers else as_number(column) for column, kind in zip(columns, types, strict=True)]


def matched(first: Side, second: Side) -> str:
    return " AND ".join(f"{ours} = {theirs}" for ours, theirs in zip(first.keys, second.keys, strict=True))


def whole_id(side: Side) -> str:
    """SQL for the one id, or for a tuple of several."""
    if len(side.ids) == 1:
        return side.ids[0]
    return f"row({', '.join(side.ids)})"


def plain_id(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(plain_id, value))
    if not isinstance(value, Decimal):
        return value
    return as_label(value, "")


def id_at(columns: Sequence[Any], row: int) -> object:
    """From an Arrow array for each id."""
    values = tuple(column[row].as_py() for column in columns)
    return plain_id(values if len(values) > 1 else values[0])


def id_of_row(table: NumberedRows, row: int) -> object:
    """Only a message needs one, so it is read again."""
    return id_at(arrow_columns(next(table.read(table.ids, range(row, row + 1), False))), 0)


def _about(count: int, example: object, where: str, what: str) -> str:
    if count == 1:
        return f"1 id in {where} has {what}: {show(plain_id(example))}."
    return f"{count:,} ids in {where} have {what}, such as {show(plain_id(example))}."


def check_unique(side: Side, connection: Any) -> None:
    """Raise for an id that is missing or repeated."""
    for column, field in zip(side.ids, side.fields[-len(side.ids) :], strict=True):
        if missing := connection.sql(f"SELECT count(*) FROM {side.table} WHERE {column} IS NULL").fetchall()[0][0]:
            problem = f"In {side.name}, the id {show(field.name)} is missing in {missing:,} of the rows."
            raise InputError(problem, "fill it in")
    present = " AND ".join(f"{key} IS NOT NULL" for key in side.keys)
    repeated = f"FROM {side.table} WHERE {present} GROUP BY {', '.join(side.keys)} HAVING count(*) > 1"
    query = f"SELECT count(*), min(id) FROM (SELECT min({whole_id(side)}) AS id {repeated})"
    count, example = connection.sql(query).fetchall()[0]
    if count:
        remedies = Words("choose one row for each with {where}"), Words("name more columns in {on}")
        problem = _about(count, example, side.name, "more than one row")
        raise InputError(problem, "remove the repeats", *remedies, value=example)


def check_matched(side: Side, other: Side, what: str, connection: Any, *remedies: str) -> None:
    """Raise for an id that the `other` side lacks. Such an id has `what`."""
    unmatched = f"{side.table} ANTI JOIN {other.table} ON {matched(side, other)}"
    count, example = connection.sql(f"SELECT count(*), min({whole_id(side)}) FROM {unmatched}").fetchall()[0]
    if count:
        remedy = Words("check that {on} names the same id in both")
        raise InputError(_about(count, example, side.name, what), remedy, *remedies, value=example)


def check_overlap(side: Side, others: Sequence[Side], connection: Any) -> None:
    """Raise if no other side has any of a side's ids. They are then most likely spelled in another way."""

    def first_id(rows: str, of: Side) -> Any:
        return connection.sql(f"SELECT min({whole_id(of)}) FROM {rows}").fetchall()[0][0]

    shared = (first_id(f"{side.table} SEMI JOIN {other.table} ON {matched(side, other)}", side) for other in others)
    if any(each is not None for each in shared) or (ours := first_id(side.table, side)) is None:
        return
    for other in others:
        if (theirs := first_id(other.table, other)) is not None:
            raise InputError(
                f"No id of {side.name} is in another run. It has ids such as {show(plain_id(ours))}, "
                f"and {other.name} such as {show(plain_id(theirs))}.",
                "spell the ids alike",
                Words("check that {on} names the same id in each"),
            )


def need_predictions(columns: Sequence[Any], truth: Side, query: Query) -> Array:
    """Of some rows of the truth's side that have no prediction, those that the options do not excuse."""
    needed = np.full(len(columns[0]), query.invalid != "wrong")
    truths = [column for column, field in zip(columns, truth.fields, strict=True) if field.role is Role.TRUTH]
    for column, field in zip(columns, truth.fields, strict=True):
        if field.role in (Role.FILTER, Role.MASK):
            needed &= passing(column, field, truth.typed)
    if query.ignore is not None and len(truths) == 1 and not is_list(truths[0].type):
        needed &= ~passing(truths[0], Field("", Role.FILTER, (query.ignore,)), truth.typed)
    return needed


def check_answered(truth: Side, ours: Side, query: Query, connection: Any, has_default: bool = False) -> None:
    """Raise for a row without a prediction. It is never dropped, since leaving out hard rows must not raise a score."""
    columns = ", ".join(f"{truth.alias}.c{at}" for at in range(len(truth.fields)))
    unanswered = connection.sql(f"SELECT {columns} FROM {truth.table} ANTI JOIN {ours.table} ON {matched(truth, ours)}")
    count = 0
    examples = list[Any]()
    for batch in unanswered.to_arrow_reader(BATCH_ROWS):
        needed = batch.filter(need_predictions(batch.columns, truth, query))
        ids = [column.to_pylist() for column in needed.columns[-len(truth.ids) :]]
        count += needed.num_rows
        examples = sorted([*examples, *(zip(*ids, strict=True) if len(ids) > 1 else ids[0])])[:1]
    if count:
        problem = _about(count, examples[0], truth.name, f"no prediction in {ours.name}")
        if has_default:
            ours_first = plain_id(connection.sql(f"SELECT min({whole_id(ours)}) FROM {ours.table}").fetchall()[0][0])
            raise InputError(
                f"{problem} The predictions have ids such as {show(ours_first)}.",
                "spell the ids alike, if they differ only in that",
                Words("name the predictions of all days, and choose some with {where}"),
                "filter the truth's table, with truth_from=scan(..., where=) or --truth-where",
                value=examples[0],
            )
        remedies = [Words("name all the predictions, and choose the rows to score with {where}")]
        if not query.sweep:
            remedies.append(Words("count the rows that have none as misses with {invalid:wrong}"))
        raise InputError(problem, *remedies, value=examples[0])


def under_one_filter(ours: Side, truth: Side, connection: Any) -> tuple[Side, Side]:
    """Where only the predictions have a filter's column, leave out the truths whose prediction fails it.

    That holds if each id has one prediction, as with a split. Otherwise the filter chooses among an id's
    predictions, as for one model of several, and an id for which none passes has been left out by that model.
    """
    unique = f"SELECT count(*) = count(DISTINCT {whole_id(ours)}) FROM {ours.unfiltered} {ours.alias}"
    if not connection.sql(unique).fetchall()[0][0]:
        return ours._replace(name=f"the chosen rows of {ours.name}"), truth
    failing = f"(FROM {ours.unfiltered} WHERE NOT passes) {ours.alias}"
    query = f"(SELECT {truth.alias}.* FROM {truth.table} ANTI JOIN {failing} ON {matched(ours, truth)})"
    return ours, truth._replace(query=query)


def check_same_size(sides: Sequence[Side], sizes: Sequence[int]) -> None:
    for side, size in zip(sides, sizes, strict=True):
        if size != sizes[0]:
            both = f"{sides[0].name} has {sizes[0]:,} rows and {side.name} has {size:,}"
            raise InputError(f"{both}, so they do not pair by position.", Words("name an id in {on}"))

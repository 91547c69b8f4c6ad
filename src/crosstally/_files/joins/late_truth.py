"""A truth's table that lacks some ids. Those get a default truth, or are dropped as not yet known."""

from collections.abc import Sequence
from typing import Any

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.spellings import FORMULA_ERRORS, MISSING
from ..._core.types import Label
from ..._inputs.chunked import is_list
from ..._inputs.dimensions import Labels
from ..._inputs.query import Query
from .. import duck
from ..fields import same_name
from ..formats.arrow_tables import is_text, whole
from ..request import Field, Part, Role
from ..text.tokens import Word, cleaned, from_words, number
from .ids import comparable, matched, plain_id, whole_id
from .join_sides import Side
from .lookup import Truths

REMEDIES = (
    Words("if an id without one has a known label, name that in {default_truth}"),
    Words("if its label is not yet known, pass {invalid:drop}"),
)


#: A column of text with more distinct cells than this is left as text.
_MOST_TYPED_CELLS = 100
_SQL_TYPES = {int: "BIGINT", bool: "BOOLEAN", str: "VARCHAR"}


def _truth_of(truths: Side) -> Field:
    return next(field for field in truths.fields if field.role is Role.TRUTH)


def is_truth(field: Field, truths: Side) -> bool:
    """The truth's column may be asked for twice, as when it is a slice too."""
    return field.role is not Role.ID and same_name(field.name, _truth_of(truths).name)


def with_types(truths: Side, predictions: Sequence[Part], query: Query, default: Label | None, connection: Any) -> Side:
    """A text file of truths with the type that its cells plainly have, so that the predictions keep their own types.

    Otherwise every column of the join would be spelled out and typed again, which takes ten times as long.
    """
    if truths.typed or [field.role for field in truths.fields if field.role is not Role.ID] != [Role.TRUTH]:
        return truths
    if not all(is_text(layout[0]) for layout in truths.layouts):
        return truths
    cells = connection.sql(f"SELECT DISTINCT c0 FROM {truths.query} WHERE c0 <> '' LIMIT {_MOST_TYPED_CELLS + 1}")
    kinds = [_plain_type(cell) for (cell,) in cells.fetchall()]
    if len(kinds) > _MOST_TYPED_CELLS or len(set(kinds)) != 1 or (kind := kinds[0]) is None:
        return truths
    if isinstance(default, Word):
        (default,) = from_words([default], None)
    is_of_another_kind = isinstance(default, str) != (kind is str)
    if is_of_another_kind and query.declared is not None:
        return truths
    if is_of_another_kind and default is not None:
        raise _other_kind(default, truths, "text" if kind is str else "numbers")
    if not all(part.typed for part in predictions):
        return truths
    named = [query.ignore, query.positive, *(query.declared.labels[:1] if query.declared else ())]
    are_text = {isinstance(label, str) for label in named if label is not None}
    if isinstance(query.dimensions.model, Labels):
        are_text |= {bool(part.text) for part in predictions}
    if are_text - {kind is str} or (kind is bool and default not in (None, 0, 1)):
        return truths
    typed = truths._replace(query=f"(SELECT * REPLACE nullif(c0, '')::{_SQL_TYPES[kind]} AS c0 FROM {truths.query})")
    return typed._replace(typed=True, layouts=[tuple(typed.types(connection))])


def _plain_type(cell: str) -> type | None:
    """None if the meaning of a cell depends on the others."""
    value = number(cell, finite=False)
    if isinstance(value, int) and str(value).lower() == cell.lower() and abs(value) < 2**63:
        return type(value)
    if value is None and cell == cleaned(cell) and cell not in {*MISSING, *FORMULA_ERRORS}:
        return str
    return None


def held(truths: Side, has_text_ids: bool, default: Label | None, connection: Any) -> Truths:
    """The whole table, with its ids as they are compared with text or with integers."""
    arrow = require("pyarrow", "files")
    our_type = arrow.string() if has_text_ids else arrow.int64()
    their_type = truths.types(connection)[-1]
    key = comparable([truths.ids[0], ""], [their_type, our_type])[0]
    if is_text(their_type) and not has_text_ids:
        key = f"TRY_CAST({key} AS BIGINT)"
    fields = truths.fields[:-1]
    stored = ", ".join(f"t.c{at}" for at in range(len(fields)))
    lacking = ", ".join(
        default_in_sql(default, truths) if default is not None and is_truth(field, truths) else "NULL"
        for field in fields
    )
    rows = f"SELECT {key} AS id, {stored}, false AS lacking FROM {truths.table} UNION ALL SELECT NULL, {lacking}, true"
    table = connection.sql(f"SELECT * EXCLUDE lacking FROM ({rows}) ORDER BY lacking").to_arrow_table()
    ids, *columns = map(whole, table.columns)
    in_zones = map(truths.in_own_zone, columns, fields)
    return Truths(ids[:-1], dict(zip(fields, in_zones, strict=True)))


def default_in_sql(default: Label, truth: Side) -> str:
    """The default as a value of the truth's column."""
    slot = truth.fields.index(_truth_of(truth))
    kind = truth.layouts[0][slot]
    name = show(truth.fields[slot].name)
    if isinstance(default, Word):
        (default,) = from_words([default], is_text(kind))
    if is_list(kind) or sum(field.role is Role.TRUTH for field in truth.fields) > 1:
        raise InputError(Words("{default_truth!s} is one label, but {} has several in each row.", name))
    if is_text(kind) and (isinstance(default, str) or not truth.typed):
        return duck.literal(str(default))
    is_bool = require("pyarrow", "files").types.is_boolean(kind)
    if is_text(kind) or isinstance(default, str) or (is_bool and default not in (0, 1)):
        raise _other_kind(default, truth, "text" if is_text(kind) else "bools" if is_bool else "numbers")
    if is_bool:
        return str(bool(default))
    return repr(default + 0)


def _other_kind(default: Label, truths: Side, kind: str) -> InputError:
    name = _truth_of(truths).name
    problem = Words("{default_truth!s} is {}, but the column {} holds {}.", show(default), show(name), kind)
    return InputError(problem, "pass a label of that kind")


def filter_error(field: Field, truth: str) -> InputError:
    """For a filter whose column only the truth's table has."""
    return InputError(
        Words(
            "Only {} has the column {}, so with {default_truth} a filter on it could mean two things: "
            "that the ids which fail it get the default, or that they are left out.",
            truth,
            show(field.name),
        ),
        "to give them the default, filter that table alone, with truth_from=scan(..., where=) or --truth-where",
        "filter by a column of the predictions",
    )


def check_not_filtered_out(ours: Side, truth: Side, connection: Any) -> None:
    """For a filter that was applied to both tables. An id whose truth alone has failed it does have a truth."""
    unknown = (
        f"(SELECT {ours.alias}.* FROM {ours.table} ANTI JOIN {truth.table} ON {matched(ours, truth)}) {ours.alias}"
    )
    failing = f"{unknown} SEMI JOIN {truth.unfiltered} {truth.alias} ON {matched(ours, truth)}"
    example = connection.sql(f"SELECT min({whole_id(ours)}) FROM {failing}").fetchall()[0][0]
    if example is not None:
        raise InputError(
            f"The id {show(plain_id(example))} passes a filter in {ours.name}, but fails it in {truth.name}, "
            "which has a column of the same name.",
            "if the two columns mean different things, rename one",
            value=example,
        )

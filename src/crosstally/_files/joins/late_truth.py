"""Ids that the truth's table lacks. They get a default truth, or are dropped as not yet known."""

from typing import Any

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.types import Label
from ..._inputs.chunked import is_list
from .. import duck
from ..formats.arrow_tables import is_text
from ..request import Field, Role
from ..text.tokens import Word, from_words
from .ids import matched, plain_id, whole_id
from .join_sides import Side

REMEDIES = (
    Words("if an id without one has a known label, name that in {default_truth}"),
    Words("if its label is not yet known, pass {invalid:drop}"),
)


def default_in_sql(default: Label, truth: Side) -> str:
    """The default as a value of the truth's column."""
    slot = next(at for at, field in enumerate(truth.fields) if field.role is Role.TRUTH)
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
        problem = Words("{default_truth!s} is {}, but the column {} holds {}.", show(default), name, str(kind))
        raise InputError(problem, "pass a label of that kind")
    if is_bool:
        return str(bool(default))
    return repr(default + 0)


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

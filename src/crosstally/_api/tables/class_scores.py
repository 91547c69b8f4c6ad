"""Which class each column of scores stands for."""

import math
from collections.abc import Iterable

from ..._core.errors import show
from ..._core.extras import require
from ..._core.spellings import MISSING
from ..._core.types import Label
from ..._engine.first_rows.score_names import by_their_names, first_truths
from ..._engine.prepare import with_score_classes
from ..._files.batches import holds_lists
from ..._files.fields import takes_every_item
from ..._files.request import Field, Request, Role, Rows
from ..._files.text.tokens import number
from ..._inputs.batch import Batch
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.query import Query


def may_be_one_score(query: Query) -> bool:
    """Whether this is a sweep of one column, which may hold one score a row or a list of them."""
    model = query.dimensions.model
    return query.sweep is not None and isinstance(model, ArgMax) and len(model.columns) == 1


def as_one_score(query: Query) -> Query:
    return query.with_dimensions(models=(Cut(Field(query.dimensions.model.field.name, Role.SCORE), -math.inf),))


def with_most_choices(query: Query, request: Request, all_rows: Iterable[Rows]) -> Query:
    """For a score in every item of a list: unless they are declared, the classes are as many as the longest has."""
    model = query.dimensions.model
    if not (isinstance(model, ArgMax) and len(model.columns) == 1 and takes_every_item(model.field.name)):
        return query
    if query.declared:
        return query.with_dimensions(models=(model._replace(width=query.declared.size),))
    compute = require("pyarrow.compute", "files")
    slot = request.fields.index(model.field)
    lists = (rows.columns[slot] for rows in all_rows if holds_lists(rows.columns[slot]))
    width = max((compute.max(compute.list_value_length(column)).as_py() or 0 for column in lists), default=0)
    return query.with_dimensions(models=(model._replace(width=width),))


def with_classes(query: Query, model: ArgMax, first: Batch | None, typed: bool, request: Request) -> Query:
    """The query with its columns of scores in the order of the classes, which it declares."""
    columns = model.columns
    if request.reading.header:
        names = [column.name for column in columns]
        order, query = by_their_names(names, query, lambda: _truths(first, typed, query), request.class_names)
        columns = tuple(columns[at] for at in order)
    model = model._replace(columns=columns, width=len(columns) if first is None else first.width)
    subject = f"The scores in {show(model.field.name, 200)} are for"
    return with_score_classes(query.with_dimensions(models=(model,)), model.width, subject)


def _truths(first: Batch | None, typed: bool, query: Query) -> list[Label]:
    labels = [] if first is None else first_truths(first)
    if typed:
        return labels
    cells = [cell for cell in map(str, labels) if cell not in MISSING and cell != str(query.ignore)]
    return [cell if number(cell) is None else number(cell) for cell in cells]

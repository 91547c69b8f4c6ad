"""From the rows that a reader gives to the arguments of the engine."""

import sys
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .._core.errors import InputError, Place, Words, show
from .._core.types import Array
from .._inputs.arguments import Arguments, Names
from .._inputs.batch import Batch
from .._inputs.columns import Column, from_array
from .._inputs.layouts import with_axis
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .._inputs.scores import as_table
from .cells import as_cells, each_cell, numbers
from .filters import chosen
from .request import Constant, Field, Request, Role, Rows
from .tokens import number


class NoScoresError(InputError):
    """No row of a batch has a list of scores, so it does not show how long those are."""


def as_batch(rows: Rows, request: Request, typed: bool) -> Batch:
    names = _named(rows.names, request)
    try:
        given = as_arguments(rows, request) if typed else _arguments(*_text_columns(rows, request), request, names)
        batch = Batch(given if request.axis is None else along_axis(given, request.axis))
        if request.tables is not None:
            request.tables.see(batch.given, batch, (names.source, names.first))
            request.tables.check_early()
    except InputError as error:
        raise in_files(error, names) from None
    return batch


def along_axis(given: Arguments, axis: int) -> Arguments:
    given, _ = with_axis(given._replace(axis=axis))
    if given.axis == 0 != axis:
        raise InputError(Words("{axis:{}} is the axis of the rows.", axis), Words("for a slice of each, pass {axis:0}"))
    return given


def as_arguments(rows: Rows, request: Request) -> Arguments:
    """For columns that have types, of any library."""
    columns = [_typed(column, field, rows.size) for column, field in zip(rows.columns, request.fields, strict=True)]
    masks = [chosen(columns[slot], request.fields[slot]) for slot in request.slots(Role.FILTER)]
    masks += [
        columns[slot] if not masks else chosen(columns[slot], request.fields[slot]) for slot in request.slots(Role.MASK)
    ]
    return _arguments(columns, reduce(np.logical_and, masks) if masks else None, request, _named(rows.names, request))


def in_files(error: InputError, names: Names) -> InputError:
    """An error of the engine, which says what was being counted if it has no place."""
    columns = " and ".join(show(name, 200) for name in names.keys[:2])
    return error._within(f"In {names.source}, counting {columns}: " if names.source else f"In {columns}: ")


def _named(names: Names, request: Request) -> Names:
    weights = [request.columns[slot] for slot in request.slots(Role.WEIGHT)]
    pred = ", ".join(request.columns[slot] for slot in request.slots(Role.CLASS_SCORES)) or request.columns[1]
    return names._replace(truth=request.truth, pred=pred, weights="".join(weights))


def _typed(column: Any, field: Field, rows: int) -> Any:
    if isinstance(column, Constant):
        return from_array(np.zeros(rows, np.uint8), field.name, dictionary=column)
    arrow = sys.modules.get("pyarrow")
    if field.is_number and arrow and isinstance(column, arrow.Array | arrow.ChunkedArray):
        return column.cast(arrow.float64()) if arrow.types.is_decimal(column.type) else column
    return column


def _arguments(columns: Sequence[Any], where: Any, request: Request, names: Names) -> Arguments:
    models, table = request.slots(Role.PRED, Role.SCORE) or [1], request.slots(Role.CLASS_SCORES)
    weights = next((columns[slot] for slot in request.slots(Role.WEIGHT)), None)
    given = Arguments(columns[0], None, None, where, weights, threshold=request.threshold, names=names)
    if table:
        given = given._replace(scores=_score_table([columns[slot] for slot in table], names.pred, request.width))
    else:
        given = given._replace(pred=columns[1]) if request.threshold is None else given._replace(scores=columns[1])
        _check_nesting(columns[:2], request)
    further = [(request.columns[slot], columns[slot]) for slot in (*models[1:], *request.slots(Role.SLICE))]
    return given.with_further(further)._replace(models=len(models), tupled=request.tupled, swept=request.swept)


def holds_lists(column: Any) -> bool:
    if isinstance(column, Column):
        return column.lengths is not None
    kind = str(getattr(column, "type", getattr(column, "dtype", ""))).lower()
    return "list" in kind or kind.startswith("array") or getattr(column, "ndim", 1) > 1


def _check_nesting(sides: Sequence[Any], request: Request) -> None:
    nested = [holds_lists(side) and getattr(side, "ndim", 1) == 1 for side in sides]
    if nested[0] != nested[1] and not holds_lists(sides[nested[0]]):
        name, other = request.columns[nested[1]], request.columns[nested[0]]
        problem = f"the column {show(name)} holds a list in each row, but {show(other)} holds one value a row."
        remedies = [Words("if it has a score for each class, name it in {scores} alone")] if nested[1] else []
        raise InputError(problem, f"name one item, such as {show(name + '[0]')}", *remedies)


def _score_table(columns: Sequence[Any], name: str, width: int) -> Any:
    if any(map(is_lazy, columns)):
        return sys.modules["dask.dataframe"].concat(list(columns), axis=1)
    if len(columns) == 1 and getattr(columns[0], "ndim", 1) > 1:
        return columns[0]
    tables = [as_table(as_column(column, name)) for column in columns]
    if len(tables) == 1 and tables[0].ndim == 1:
        problem = Words("{} holds one score a row, which needs {threshold}.", show(name))
        raise InputError(problem, Words("name a column for each class in {scores}"))
    if len(tables) == 1 and tables[0].shape[1] == 0:
        if not width:
            raise NoScoresError(f"{show(name)} holds no scores.")
        return np.full((len(tables[0]), width), np.nan)
    if len(tables) > 1 and any(table.ndim > 1 for table in tables):
        raise InputError("Of several columns of scores, each must hold one score a row.")
    # The kernels take one class at a time through many rows, so the columns are not interleaved.
    return tables[0] if len(tables) == 1 else np.stack(tables).T


def _text_columns(rows: Rows, request: Request) -> tuple[list[Column], Any]:
    """The columns, and the mask of the rows that are neither filtered out nor ignored."""
    fields, ignore = request.fields, request.ignore
    read = [as_cells(column, rows.size, field.is_number) for column, field in zip(rows.columns, fields, strict=True)]

    def wrapped(slot: int) -> Column:
        cells, lengths = read[slot]
        return from_array(cells.data, fields[slot].name, *cells[1:])._replace(lengths=lengths)

    masks = [chosen(wrapped(slot), fields[slot]) for slot in request.slots(Role.FILTER, Role.MASK)]
    by_row: Any = reduce(np.logical_and, masks) if masks else None
    truth, lengths = read[0]
    flat = by_row if lengths is None or by_row is None else by_row.repeat(lengths)
    if ignore is not None:
        counted = each_cell(truth, lambda token: token is None or ignore not in (token, number(token)), bool)
        flat = counted if flat is None else counted & flat
        by_row = flat if lengths is None else by_row

    for slot in request.slots(Role.SCORE, Role.CLASS_SCORES, Role.WEIGHT):
        cells, own = read[slot]
        where = by_row if own is None or by_row is None else by_row.repeat(own)
        place = partial(_place, rows.names, fields[slot].name, own)
        read[slot] = numbers(cells, fields[slot].role is Role.WEIGHT, place, where), own
    columns: list[Any] = [cells.data if cells.data.ndim > 1 else wrapped(slot) for slot, (cells, _) in enumerate(read)]
    return columns, None if flat is None else from_array(flat, "where")._replace(lengths=lengths)


def _place(names: Names, column: str, lengths: Array | None, cell: int) -> Place:
    return names.place(column, (cell if lengths is None else int(lengths.cumsum().searchsorted(cell, "right")),))

"""From the rows that a reader gives to the arguments of the engine."""

import sys
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .._core.errors import InputError, Place, Words, show
from .._core.labels import as_label
from .._core.types import Array
from .._inputs.arguments import Arguments, Names
from .._inputs.batch import Batch
from .._inputs.codes import factorize
from .._inputs.columns import Column, from_array
from .._inputs.encoder import Encoder
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .._inputs.scores import as_table
from .cells import as_cells, each_cell, numbers
from .request import Constant, Field, Request, Role, Rows
from .tokens import number, typed_keys


class NoScoresError(InputError):
    """No row of a batch has a list of scores, so it does not show how long those are."""


def as_batch(rows: Rows, request: Request, typed: bool) -> Batch:
    names = _named(rows.names, request)
    try:
        if typed:
            return Batch(as_arguments(rows, request))
        return Batch(_arguments(*_text_columns(rows, request), request, names))
    except InputError as error:
        raise in_files(error, names) from None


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


def _spelled(value: Any) -> Any:
    """What a filter compares. Text is a number where no spelling is lost by that, so 1.0 is 1 but 007 is not 7."""
    label = as_label(value, "where")
    return label if isinstance(label, int | float | None) else typed_keys([str(label).strip()])[0]


def accepts(field: Field, value: Any) -> bool:
    if field.role is Role.FILTER:
        spellings = [_spelled(each) for each in field.accepted]
        numeric = [number(each) for each in spellings if isinstance(each, str) and isinstance(value, int | float)]
        return _spelled(value) in (*spellings, *filter(None, numeric))
    if (flag := _spelled(value)) not in (0, 1):
        raise InputError(f"The column {show(field.name)} must hold True or False, not {show(value)}.")
    return bool(flag)


def chosen(data: Any, field: Field) -> Array:
    """The rows that a filter or a mask lets pass."""
    if is_lazy(data):
        raise InputError("A Dask DataFrame takes a column of bools as where=, but no filter.", "filter it first")
    column, parts = as_column(data, field.name), [np.zeros(0, bool)]
    if len(column.shape) > 1 or column.lengths is not None:
        raise InputError(f"The column {show(field.name)} chooses rows, so it must hold one value a row.")
    cuts = sorted({*range(0, column.shape[0], 2**20), *column.edges, column.shape[0]})
    for ends in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        codes = Encoder().labels(column.read((slice(*ends),)), field.name)
        codes = factorize(codes)
        parts.append(np.array([accepts(field, label) for label in codes.labels])[codes.values])
    return np.concatenate(parts)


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

"""From the rows that a reader gives to the batches of the engine."""

import sys
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, Place, Words, show
from .._core.types import Array
from .._inputs.batch import Batch
from .._inputs.chunked import without_decimals
from .._inputs.columns import Column, Values, from_array
from .._inputs.dimensions import ArgMax, Cut, Dimensions, Labels, Model
from .._inputs.fields import WHERE, Origin
from .._inputs.given import Given
from .._inputs.label_tables import TableCheck
from .._inputs.layouts import with_axis, without_channel
from .._inputs.lazy import is_lazy
from .._inputs.libraries import as_column
from .._inputs.scores import as_table
from .fields import takes_every_item
from .filters import chosen
from .request import APPLIED, Constant, Field, Request, Role, Rows
from .text.cells import as_cells, each_cell, numbers, plain_ids
from .text.tokens import meanings, number


class NoScoresError(InputError):
    """No row of a batch has a list of scores, so it does not show how long those are."""


class Binding(NamedTuple):
    """What a reader is asked for, and the dimensions that its columns make."""

    dimensions: Dimensions
    request: Request
    #: Sees every batch, unless the caller has said that each cell of a table of labels is a row.
    tables: TableCheck | None = None
    #: The truth that marks a row as ignored.
    ignore: object = None

    def of(self, dimensions: Dimensions) -> "Binding":
        return self._replace(dimensions=dimensions, request=self.request.asking(dimensions))

    def with_request(self, **changes: Any) -> "Binding":
        return self._replace(request=self.request._replace(**changes))

    def given(self, rows: Rows, typed: bool = True) -> tuple[Dimensions, Given]:
        """The dimensions with one mask for all the filters, and their data."""
        named = zip(self.request.fields, rows.columns, strict=True)
        read = {field: column for field, column in named if column is not APPLIED and field.role is not Role.SHOWN}
        if typed:
            columns, mask = _typed_columns(read, rows)
        else:
            columns, mask = _text_columns(read, rows, self)
        dimensions = self.dimensions._replace(mask=None if mask is None else WHERE)
        if not typed:
            dimensions = dimensions._replace(models=tuple(map(_for_cells, dimensions.models)))
        if isinstance(model := dimensions.model, ArgMax):
            columns[model.field] = _score_table([columns[field] for field in model.columns], model)
        else:
            _check_nesting({field: columns[field] for field in (dimensions.truth, model.field)})
        columns[WHERE] = mask
        given = Given({field: columns[field] for field in dimensions.fields}, rows.origin)
        if (axis := dimensions.axis) is None:
            return dimensions, given
        dimensions, given = with_axis(dimensions, given)
        if dimensions.axis == 0 != axis:
            raise InputError(
                Words("{axis:{}} is the axis of the rows.", axis), Words("for a slice of each, pass {axis:0}")
            )
        return dimensions, given

    def batch(self, rows: Rows, typed: bool) -> Batch:
        try:
            dimensions, given = without_channel(*self.given(rows, typed))
            batch = Batch(dimensions, given)
            if self.tables is not None:
                self.tables.see(dimensions, given, batch, self.ignore, (rows.origin.source, rows.origin.first))
                self.tables.check_early()
        except InputError as error:
            raise in_files(error, self.dimensions, rows.origin) from None
        return batch


def _for_cells(model: Model) -> Model:
    if isinstance(model, Labels) and model.renamed is not None:
        return model._replace(renamed=model.renamed._replace(number=number))
    if isinstance(model, Cut) and model.by_slice is not None:
        return model._replace(by_slice=model.by_slice._replace(meanings=meanings))
    return model


def in_files(error: InputError, dimensions: Dimensions, origin: Origin) -> InputError:
    """An error of the engine, which says what was being counted if it has no place."""
    columns = " and ".join(show(field.name, 200) for field in (dimensions.truth, dimensions.model.field))
    return error._within(f"In {origin.source}, counting {columns}: " if origin.source else f"In {columns}: ")


def _typed_columns(read: dict[Field, Any], rows: Rows) -> tuple[dict[Field, Any], Any]:
    """For columns that have types, of any library. A mask alone stays where it is, which may be on a device."""
    columns = {field: typed_column(column, field, rows.size) for field, column in read.items()}
    tests = [field for field in columns if field.role in (Role.FILTER, Role.MASK)]
    if [field.role for field in tests] == [Role.MASK]:
        return columns, columns[tests[0]]
    masks = [chosen(columns[field], field) for field in tests]
    return columns, reduce(np.logical_and, masks) if masks else None


def typed_column(column: Any, field: Field, rows: int) -> Any:
    if isinstance(column, Constant):
        if field.is_number and isinstance(column.value, int | float):
            return np.full(rows, column.value)
        return from_array(np.zeros(rows, np.uint8), field.name, dictionary=column)
    if isinstance(column, Values):
        return from_array(column.data, field.name, column.missing, column.dictionary)
    arrow = sys.modules.get("pyarrow")
    if field.is_number and arrow and isinstance(column, arrow.Array | arrow.ChunkedArray):
        return without_decimals(column)
    return column


def holds_lists(column: Any) -> bool:
    if isinstance(column, Column):
        return column.lengths is not None
    kind = str(getattr(column, "type", getattr(column, "dtype", ""))).lower()
    return "list" in kind or kind.startswith("array") or getattr(column, "ndim", 1) > 1


def _check_nesting(sides: dict[Field, Any]) -> None:
    nested = [field for field, side in sides.items() if holds_lists(side) and getattr(side, "ndim", 1) == 1]
    plain = [field for field, side in sides.items() if not holds_lists(side)]
    if nested and plain:
        name = nested[0].name
        problem = f"the column {show(name)} holds a list in each row, but {show(plain[0].name)} holds one value a row."
        as_scores = Words("if it has a score for each class, name it in {scores} alone")
        raise InputError(
            problem, f"name one item, such as {show(name + '[0]')}", *[as_scores] * (plain[0].role is Role.TRUTH)
        )


def _score_table(columns: Sequence[Any], model: ArgMax) -> Any:
    name = model.field.name
    width = model.width
    if any(map(is_lazy, columns)):
        return sys.modules["dask.dataframe"].concat(list(columns), axis=1)
    if len(columns) == 1 and getattr(columns[0], "ndim", 1) > 1:
        return columns[0]
    choices = width if takes_every_item(name) else 0
    tables = [as_table(as_column(column, name), choices) for column in columns]
    if len(tables) == 1 and tables[0].ndim == 1:
        problem = Words("{} holds one score a row, which needs {threshold}.", show(name))
        raise InputError(problem, Words("name a column for each class in {scores}"))
    if len(tables) == 1 and tables[0].shape[1] == 0:
        if not width:
            raise NoScoresError(f"{show(name)} holds no scores.")
        return np.full((len(tables[0]), width), np.nan)
    if len(tables) == 1 and width not in (0, tables[0].shape[1]):
        raise InputError(f"{show(name)} has {tables[0].shape[1]:,} scores in a row, but there are {width:,} classes.")
    if len(tables) > 1 and any(table.ndim > 1 for table in tables):
        raise InputError("Of several columns of scores, each must hold one score a row.")
    # The kernels take one class at a time through many rows, so the columns are not interleaved.
    if len(tables) == 1:
        return tables[0]
    return np.stack(tables).T


def _text_columns(read: dict[Field, Any], rows: Rows, binding: Binding) -> tuple[dict[Field, Any], Column | None]:
    """The columns, and the mask of the rows that are neither filtered out nor ignored."""
    cells: dict[Field, tuple[Values, Array | None]] = {}
    times = {field: typed_column(column, field, rows.size) for field, column in read.items() if field.is_time}
    for field, column in read.items():
        if field.is_time:
            continue
        ids = plain_ids(column) if field.role is Role.CLUSTER and binding.request.unpacks else None
        cells[field] = as_cells(column, rows.size, field.is_number) if ids is None else (ids, None)

    def wrapped(field: Field) -> Column:
        if field.is_time:
            return times[field]  # type: ignore[no-any-return]
        values, lengths = cells[field]
        return from_array(values.data, field.name, values.missing, values.dictionary)._replace(lengths=lengths)

    masks = [chosen(wrapped(field), field) for field in read if field.role in (Role.FILTER, Role.MASK)]
    by_row: Any = reduce(np.logical_and, masks) if masks else None
    truth, lengths = cells[binding.dimensions.truth]
    if lengths is None or by_row is None:
        flat = by_row
    else:
        flat = by_row.repeat(lengths)
    if (ignore := binding.request.ignore) is not None:
        counted = each_cell(truth, lambda token: token is None or ignore not in (token, number(token)), bool)
        flat = counted if flat is None else counted & flat
        if lengths is None:
            by_row = flat
    for field, (values, own) in cells.items():
        if field.is_number and not field.is_bound:
            if own is None or by_row is None:
                where = by_row
            else:
                where = by_row.repeat(own)
            place = partial(_place, rows.origin, field.name, own)
            cells[field] = numbers(values, field.role is Role.WEIGHT, place, where), own
    columns = {field: values.data if values.data.ndim > 1 else wrapped(field) for field, (values, _) in cells.items()}
    return columns | times, None if flat is None else from_array(flat, "where")._replace(lengths=lengths)


def _place(origin: Origin, column: str, lengths: Array | None, cell: int) -> Place:
    return origin.place(column, (cell if lengths is None else int(lengths.cumsum().searchsorted(cell, "right")),))

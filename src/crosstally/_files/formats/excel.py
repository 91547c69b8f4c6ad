"""The reader for ``.xlsx`` workbooks. A sheet is copied to a CSV file, so that its cells follow the rules for text."""

import csv
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.labels import show_some
from ..fields import matches
from ..locations.opening import on_this_machine
from ..locations.scratch import scratch_file
from ..request import Part, Request, Source, Step
from ..text.header import HEADER_LINES
from . import delimited


def parts(source: Source, request: Request) -> list[Part]:
    return [Part(source.name, source.size, partial(_steps, source))]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    calamine = require("python_calamine", "files")
    with scratch_file() as copy:
        try:
            with on_this_machine(source) as local, open(local.path, "rb") as file:  # noqa: PTH123
                sheet = _sheet(calamine.CalamineWorkbook.from_filelike(file), source, request)
                with copy.open("w", encoding="utf-8", newline="") as text:
                    csv.writer(text).writerows(_rows(sheet, request))
        except calamine.CalamineError as error:
            raise InputError(f"{source} is truncated, corrupt or not a workbook: {error}") from None
        reading = request.reading._replace(separator=",", encoding="utf-8", quotes=True, decimal=None)
        yield from delimited.steps(source._replace(path=str(copy), store=None), request._replace(reading=reading))


def _cells(row: list[Any]) -> list[str]:
    """A workbook holds every number as a float."""
    return [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in row]


def _rows(sheet: Any, request: Request) -> list[list[str]]:
    """A cell that is merged over several rows, as pandas saves an index, is stored once but holds for them all."""
    error = require("python_calamine", "files").CellError
    stored = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [_cells(["#N/A" if isinstance(cell, error) else cell for cell in row]) for row in stored]
    first = _first_row_of_data(rows, request)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if top >= first:
            for row in rows[top + 1 : bottom + 1]:
                # A merged cell that is empty may lie beyond the last column.
                row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _first_row_of_data(rows: list[list[str]], request: Request) -> int:
    if request.reading.header:
        for index, row in enumerate(rows[:HEADER_LINES]):
            if any(matches(name, row) for name in request.columns):
                return index + 1
    return 0


def _sheet(book: Any, source: Source, request: Request) -> Any:
    """The sheet that was named; or else the only one that has any cells, or the columns."""
    names = book.sheet_names
    asked = request.reading.sheet
    if asked is not None:
        if not (found := matches(asked, names)):
            raise InputError(f"{source} has no sheet {show(asked)}. Its sheets are {show_some(names, 60)}.")
        return book.get_sheet_by_index(found[0], load_merged_cells=True)
    wanted = [name for name in request.columns if not matches(name, list(source.constants))]

    def has_columns(sheet: Any) -> bool:
        return any(all(matches(name, _cells(row)) for name in wanted) for row in sheet.to_python(nrows=HEADER_LINES))

    sheets = [book.get_sheet_by_index(index, load_merged_cells=True) for index in range(len(names))]
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(fitting := (request.reading.header and list(filter(has_columns, filled))) or filled) > 1:
        listed = show_some((sheet.name for sheet in fitting), 60)
        raise InputError(f"{source} has the sheets {listed}.", Words("choose one with {sheet}"))
    return fitting[0]

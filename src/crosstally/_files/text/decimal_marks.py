"""Commas and points in the numbers of a text file, either of which may mark decimals or group thousands."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..._core.errors import InputError, Place, Words, show
from ..._core.extras import require

_DECIMAL_COMMA = r"^([+-]?\d*),(\d+([eE][+-]?\d+)?)$"
_DECIMAL_POINT = r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$"
#: Besides commas and points, these group thousands: spaces of three widths, and apostrophes.
_GAPS = " \u00a0\u2009\u202f'\u2019"


def _thousands(mark: str) -> str:
    """A number that could as well be a whole one, with the mark between its thousands."""
    return rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _settling(mark: str) -> str:
    """A number whose thousands are grouped in a way that leaves only this mark for its decimals."""
    other = "," if mark == "." else "."
    start = r"^[+-]?[1-9]\d{0,2}"
    end = rf"[{mark}]\d*$"
    return rf"{start}(([{other}]\d{{3}})+{end}|([{other}]\d{{3}}){{2,}}$|([{_GAPS}]\d{{3}})+{end})"


def _matching(cells: Any, pattern: str) -> Any:
    return require("pyarrow.compute", "files").match_substring_regex(cells, pattern)


def _count(cells: Any, pattern: str) -> int:
    return int(_matching(cells, pattern).true_count)


def _trimmed(cells: Any) -> Any:
    return require("pyarrow.compute", "files").utf8_trim_whitespace(cells.cast(require("pyarrow", "files").string()))


def ambiguous_mark(cell: str, place: Place) -> InputError:
    return InputError(
        f"is {show(cell)}, in which a comma or a point may mark either decimals or thousands.",
        Words("say which marks the decimals, with {decimal:,} or {decimal:.}"),
        "write the numbers with a decimal point alone",
        place=place,
        value=cell,
    )


def commas_as_points(cells: Any) -> Any:
    """Decimal commas as points, unless the cells leave open whether a comma or a point groups thousands."""
    marks = [mark for mark in ".," if _count(cells, _settling(mark))]
    if len(marks) == 1:
        return with_decimal_mark(cells, marks[0])
    cells = _without_grouping(cells, _GAPS, ".,")
    is_decimal = _count(cells, _DECIMAL_COMMA) > _count(cells, _thousands(",")) and not _count(cells, _thousands("."))
    compute = require("pyarrow.compute", "files")
    if not is_decimal:
        return cells
    return compute.replace_substring_regex(cells, _DECIMAL_COMMA, r"\1.\2")


def suggests_decimal_commas(lines: Sequence[str], separator: str) -> bool:
    """Whether the first lines have some. A semicolon suggests them too, unless a cell has a decimal point."""
    cells = [cell for line in lines for cell in (line.split('"')[1::2] if separator == "," else line.split(separator))]

    def has(decimals: str, mark: str) -> bool:
        marked = (cell.strip(' \r\n"') for cell in cells if mark in cell)
        return any(re.match(decimals, cell) and not re.match(_thousands(mark), cell) for cell in marked)

    return has(_DECIMAL_COMMA, ",") or has(_settling(","), ",") or (separator == ";" and not has(_DECIMAL_POINT, "."))


def check_points(cells: Any, place: Callable[[tuple[int]], Place]) -> None:
    """For text that seems to have decimal commas. Refuse a column whose every point could be grouping thousands."""
    cells = cells.cast(require("pyarrow", "files").string())
    if b"." not in bytes(cells.buffers()[2] or b""):
        return
    cells = _trimmed(cells)
    grouped = _matching(cells, _thousands("."))
    if 0 < grouped.true_count == _count(cells, _DECIMAL_POINT) and not _count(cells, _settling(",")):
        row = grouped.index(True).as_py()
        raise ambiguous_mark(cells[row].as_py(), place((row,)))


def _without_grouping(cells: Any, groups: str, marks: str) -> Any:
    """The characters of `groups` are removed only where they do group thousands."""
    compute = require("pyarrow.compute", "files")
    is_grouped = _matching(cells, rf"^[+-]?[1-9]\d{{0,2}}([{groups}]\d{{3}})+([{marks}]\d*)?$")
    return compute.if_else(is_grouped, compute.replace_substring_regex(cells, f"[{groups}]", ""), cells)


def with_decimal_mark(cells: Any, mark: str) -> Any:
    """Numbers with a decimal point alone."""
    compute = require("pyarrow.compute", "files")
    other = "," if mark == "." else "."
    cells = _without_grouping(_trimmed(cells), other + _GAPS, mark)
    if mark == ".":
        return cells
    return compute.replace_substring_regex(cells, _DECIMAL_COMMA, r"\1.\2")

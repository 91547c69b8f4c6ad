"""Rows of the user's own table, as a table of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from .report import Section
from .text import printable

_LONGEST_CELL = 80


def rows_section(rows: Sequence[Mapping[str, Any]], title: str) -> Section:
    if not rows:
        return Section([title])
    names = list(rows[0])
    left = [at for at, name in enumerate(names) if any(isinstance(row[name], str | list) for row in rows)]
    return Section([title], [list(map(_cell, names)), *(list(map(_cell, row.values())) for row in rows)], (), left)


def _cell(value: object) -> str:
    if value is None:
        return "(missing)"
    text = (
        f"{value:.7g}" if isinstance(value, float) and abs(value) < 1e5 else printable(str(value)[: 2 * _LONGEST_CELL])
    )
    if len(text) <= _LONGEST_CELL:
        return text
    return f"{text[: _LONGEST_CELL - 3]}..."

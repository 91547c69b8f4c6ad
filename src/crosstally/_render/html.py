"""Results as notebooks show them. All text is escaped."""

from collections.abc import Sequence
from html import escape

import numpy as np

from .._scoring.overall_metrics import Metrics
from .report import Section
from .text import amount, name

_MOST_CLASSES = 12


def _text(text: str) -> str:
    # A notebook typesets what lies between two dollar signs, unless they are in different elements.
    return escape(text).replace("$", "<span>$</span>")


def _table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,), shades: Sequence[Sequence[float]] = ()) -> str:
    def cell(row: int, column: int, text: str) -> str:
        style = f"text-align:{'left' if column in left else 'right'}"
        if len(shades) and row and column:
            style += f";background:rgba(66,146,198,{0.7 * shades[row - 1][column - 1]:.2f})"
        tag = "td" if row else "th"
        return f'<{tag} style="{style}">{_text(text)}</{tag}>'

    lines = ("".join(cell(r, c, text) for c, text in enumerate(row)) for r, row in enumerate(rows))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _section(section: Section) -> str:
    before, after = ("".join(f"<p>{_text(line)}</p>" for line in lines) for lines in (section.before, section.after))
    return before + (_table(section.rows, section.left) if section.rows else "") + after


def _cells(cm: Metrics) -> str:
    """The matrix, shaded by each row's shares."""
    if not (cm.has_cells and 0 < len(cm.labels) <= _MOST_CLASSES):
        return ""
    names, counts = list(map(name, cm.labels)), cm.counts
    rows = [[label, *map(amount, row)] for label, row in zip(names, counts.tolist(), strict=True)]
    shades = counts / np.maximum(cm.support(), np.finfo(float).tiny)[:, None]
    return _table([["truth \\ predicted", *names], *rows], shades=shades)


def to_html(sections: Sequence[Section], cm: Metrics | None = None) -> str:
    first, *rest = map(_section, sections)
    return f'<div class="tex2jax_ignore mathjax_ignore">{first}{_cells(cm) if cm else ""}{"".join(rest)}</div>'

"""Results as HTML, for a notebook or a page. All text is escaped."""

from collections.abc import Sequence
from html import escape

import numpy as np

from .._scoring.overall_metrics import Metrics
from .report import Section
from .text import amount, namer

_MOST_CLASSES = 12


def _text(text: str) -> str:
    # A notebook typesets what lies between two dollar signs, unless they are in different elements.
    return escape(text).replace("$", "<span>$</span>")


def _table(section: Section) -> str:
    rows = section.rows
    left = section.left
    shades = section.shades

    def cell(row: int, column: int, text: str) -> str:
        style = f"text-align:{'left' if column in left else 'right'}"
        if len(shades) and row and column:
            style += f";background:rgba(66,146,198,{0.7 * shades[row - 1][column - 1]:.2f})"
        tag = "td" if row else "th"
        return f'<{tag} style="{style}">{_text(text)}</{tag}>'

    lines = ("".join(cell(r, c, text) for c, text in enumerate(row)) for r, row in enumerate(rows))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    if not rows:
        return ""
    return f'<div class="scrolls"><table>{body}</table></div>'


def _paragraphs(lines: Sequence[str]) -> str:
    marks = (' class="warning"' * line.startswith("Warning:") for line in lines)
    return "".join(f"<p{mark}>{_text(line)}</p>" for mark, line in zip(marks, lines, strict=True) if line)


def with_cells(sections: Sequence[Section], cm: Metrics) -> list[Section]:
    """A matrix's sections, with its cells after the heading, shaded by each row's shares."""
    if not (cm.has_cells and 0 < len(cm.labels) <= _MOST_CLASSES):
        return list(sections)
    names = list(map(namer(cm.labels), cm.labels))
    counts = cm.counts
    rows = [[label, *map(amount, row)] for label, row in zip(names, counts.tolist(), strict=True)]
    shades = counts / np.maximum(cm.support(), np.finfo(float).tiny)[:, None]
    return [sections[0], Section((), [["truth \\ predicted", *names], *rows], shades=shades), *sections[1:]]


def as_html(sections: Sequence[Section]) -> str:
    body = "".join(_paragraphs(each.before) + _table(each) + _paragraphs(each.after) for each in sections)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

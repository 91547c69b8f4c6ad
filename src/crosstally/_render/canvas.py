"""What the plots share."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .._core.extras import require

COLOUR = "#2171b5"
#: Without these, a label such as $5 or a_b$ would be read as mathematics.
PLAIN = {"parse_math": False, "usetex": False}


def axes(ax: Any, width: float, height: float) -> Any:
    """`ax`, or new Axes of this size in inches. A figure made by `blank_axes` takes the size too."""
    if ax is None:
        return require("matplotlib.pyplot", "plot").subplots(figsize=(width, height), layout="constrained")[1]
    if ax.figure.get_label() == __name__:
        ax.figure.set_size_inches(width, height)
    return ax


def blank_axes() -> Any:
    """Axes that need no screen, for saving."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained", dpi=130)
    figure.set_label(__name__)
    return figure.subplots()


def picture(draw: Callable[[Any], Any], format: str) -> bytes:
    """The file of what a function draws on new Axes."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which needs no warning for each letter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(blank_axes()).figure.savefig(file, format=format, bbox_inches="tight")
    return file.getvalue()


def rows_axes(ax: Any, names: Sequence[str]) -> Any:
    """Axes with a row for each name, from the top down."""
    ax = axes(ax, 5.5 + 0.075 * max(map(len, names), default=0), 1.5 + 0.26 * len(names))
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax


def bars(ax: Any, names: Sequence[str], values: Sequence[float], texts: Sequence[str], colour: Any = COLOUR) -> Any:
    ax = rows_axes(ax, names)
    ax.bar_label(ax.barh(range(len(names)), values, color=colour), texts, padding=3, **PLAIN)
    ax.margins(x=0.15)
    return ax

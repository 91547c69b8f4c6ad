"""The difference between two models, with its interval: in all rows, in each slice, or over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._stats.intervals import Interval
from .score_plot import Shown, plot_intervals
from .text import namer


def what_differs(metric: str, names: tuple[str, str]) -> str:
    first, second = map(namer(names, 24), names)
    return f"{metric}: {second} less {first}"


def plot_differences(ax: Any, rows: Sequence[tuple[str, Interval]], what: str, most: int = 40) -> Any:
    """The first row is that of all the rows together. Of many others, the lowest and the highest are drawn."""
    pooled, *slices = (Shown(*row) for row in rows)
    title = "The difference between the two models"
    if len(slices) > most:
        order = np.argsort([np.nan_to_num(each.interval.estimate) for each in slices], kind="stable")
        title = f"The {most // 2} lowest and highest of {len(slices):,} slices"
        slices = [slices[at] for at in (*order[: most // 2], *order[-most // 2 :])]
    return plot_intervals(ax, [pooled, *slices], what, title, ("no difference", 0))

"""Scores of classes or of slices, with their intervals."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._scoring.names import Metric
from .._stats.intervals import FEW_ROWS, Interval
from .canvas import COLOUR, PLAIN, rows_axes


class Shown(NamedTuple):
    name: str
    interval: Interval
    #: Whether the score rests on too few rows to be trusted.
    is_few: bool = False


def plot_scores(
    ax: Any,
    scores: Sequence[Shown],
    metric: Metric,
    things: str,
    of: int,
    line: tuple[str, float],
    in_order: bool = False,
) -> Any:
    """There is a score for each of the `things` shown."""
    if not in_order:
        scores = sorted(scores, key=lambda score: np.nan_to_num(score.interval.estimate, nan=math.inf))
    if len(scores) < of:
        shown = f"The {len(scores):,} {'lowest' if metric.direction > 0 else 'highest'} of {of:,} {things}"
    else:
        shown = f"{of:,} {things}"
    return plot_intervals(ax, scores, str(metric), shown, (f"{line[0]}: {line[1]:.4g}", line[1]))


def plot_intervals(ax: Any, scores: Sequence[Shown], what: str, title: str, line: tuple[str, float]) -> Any:
    """A row for each, and a named value to set them against."""
    ax = rows_axes(ax, [score.name for score in scores])
    bounded = any(not math.isnan(found.low) for _, found, _ in scores)
    # An infinite bound is drawn to just past every finite one.
    edge = 1.1 * max((abs(value) for _, found, _ in scores for value in found[:3] if math.isfinite(value)), default=1)
    for row, (_, found, is_few) in enumerate(scores):
        ax.plot(
            [max(found.low, -edge), min(found.high, edge) if bounded else math.nan], [row, row], color=COLOUR, alpha=0.6
        )
        if found.high == math.inf:
            ax.plot(edge, row, ">", color=COLOUR, alpha=0.6)
        if math.isfinite(found.estimate):
            ax.plot(found.estimate, row, "o", color=COLOUR, mfc="white" if bounded and is_few else COLOUR)
        else:
            text = "infinite"
            if math.isnan(found.estimate):
                text = "undefined"
            ax.text(0.01, row, text, va="center", color="0.4", transform=ax.get_yaxis_transform())
    if math.isfinite(line[1]):
        ax.axvline(line[1], color="0.3", linestyle="--", linewidth=1, label=line[0])
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    ax.set_xlabel(f"{what}{f', with {scores[0].interval.level * 100:g}% interval' if bounded else ''}", **PLAIN)
    few = ""
    if bounded and any(score.is_few for score in scores):
        few = f"; hollow: rests on under {FEW_ROWS} rows"
    ax.set_title(title + few, loc="left", fontsize="medium")
    return ax

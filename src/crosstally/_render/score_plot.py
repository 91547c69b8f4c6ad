"""Scores of classes or of slices, with their intervals."""

import math
from collections.abc import Sequence
from typing import Any

from .._scoring.names import Metric
from .._stats.intervals import FEW_ROWS, Interval
from .canvas import COLOUR, PLAIN, rows_axes
from .text import amount


def plot_scores(
    ax: Any,
    scores: Sequence[tuple[str, float, Interval]],
    metric: Metric,
    things: str,
    of: int,
    line: tuple[str, float],
    in_order: bool = False,
) -> Any:
    """`scores` has a name, a number of rows and an interval for each of the `things` shown."""
    if not in_order:
        scores = sorted(scores, key=lambda score: math.inf if math.isnan(score[2].estimate) else score[2].estimate)
    ax = rows_axes(ax, [f"{name} ({amount(rows)})" for name, rows, _ in scores])
    bounded = any(not math.isnan(found.low) for _, _, found in scores)
    # An infinite bound is drawn to just past every finite one.
    edge = 1.1 * max((value for _, _, found in scores for value in found[:3] if math.isfinite(value)), default=1)
    for row, (_, rows, found) in enumerate(scores):
        ax.plot([found.low, min(found.high, edge) if bounded else math.nan], [row, row], color=COLOUR, alpha=0.6)
        if found.high == math.inf:
            ax.plot(edge, row, ">", color=COLOUR, alpha=0.6)
        if math.isfinite(found.estimate):
            ax.plot(found.estimate, row, "o", color=COLOUR, mfc="white" if bounded and rows < FEW_ROWS else COLOUR)
        else:
            text = "undefined" if math.isnan(found.estimate) else "infinite"
            ax.text(0.01, row, text, va="center", color="0.4", transform=ax.get_yaxis_transform())
    if math.isfinite(line[1]):
        ax.axvline(line[1], color="0.3", linestyle="--", linewidth=1, label=f"{line[0]}: {line[1]:.4g}")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    ax.set_xlabel(f"{metric}{f', with {scores[0][2].level * 100:g}% interval' if bounded else ''}", **PLAIN)
    shown = (
        f"The {len(scores):,} {'lowest' if metric.direction > 0 else 'highest'} of {of:,} {things}"
        if len(scores) < of
        else f"{of:,} {things}"
    )
    few = f"; hollow: under {FEW_ROWS} rows" if bounded and any(rows < FEW_ROWS for _, rows, _ in scores) else ""
    ax.set_title(shown + few, loc="left", fontsize="medium")
    return ax

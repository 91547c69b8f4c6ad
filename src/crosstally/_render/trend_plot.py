"""Scores over time: a line through the periods, with its interval."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.extras import require
from .._inputs.periods import are_adjacent
from .._stats.intervals import FEW_ROWS
from .canvas import COLOUR, PLAIN, axes
from .slices import slice_names

#: There are no more colours that can be told apart.
MOST_LINES = 10
#: More bands than this blend into one colour.
_MOST_WITH_BANDS = 3
_MOST_MARKED = 120
_MOST_NAMED = 14


class Step(NamedTuple):
    """The score of one period."""

    start: Any
    estimate: float
    low: float
    high: float
    is_few: bool = False


def as_lines(keys: Sequence[Any], steps: Sequence[Sequence[Any]], time: int) -> dict[str, list[Step]]:
    """A line for each value of the columns beside that of the periods. Rows without a time are on none."""
    lines: dict[tuple[Any, ...], list[Step]] = {}
    for key, values in zip(keys, steps, strict=True):
        parts = list(key) if isinstance(key, tuple) else [key]
        start = parts.pop(time)
        if start is not None:
            lines.setdefault(tuple(parts), []).append(Step(start, *values))
    if not lines:
        raise InputError("There is nothing to plot: no row has a time.")
    return dict(zip(slice_names(list(lines)), lines.values(), strict=True))


def has_few_lines(keys: Sequence[Any], time: int) -> bool:
    others = {key[:time] + key[time + 1 :] for key in keys if isinstance(key, tuple)}
    return len(others) <= MOST_LINES


def plot_trend(
    ax: Any, lines: Mapping[str, Sequence[Step]], period: str, what: str, level: float, line: tuple[str, float]
) -> Any:
    """`what` names the score, and `line` is a value to set it against."""
    ax = axes(ax, 8.5, 4.2)
    if len(lines) > _MOST_WITH_BANDS:
        lines = {name: [step._replace(low=math.nan, high=math.nan) for step in each] for name, each in lines.items()}
    steps = [step for each in lines.values() for step in each]
    handles = []
    for number, each in enumerate(lines.values()):
        handles.append(_draw(ax, each, period, COLOUR if len(lines) == 1 else f"C{number}"))
    names = list(lines)
    if len(lines) == 1 and not names[0]:
        handles = []
        names = []
    if math.isfinite(line[1]):
        handles.append(ax.axhline(line[1], color="0.3", linestyle="--", linewidth=1))
        names.append(line[0])
    for text in ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
        text.set(**PLAIN)

    _name_the_times(ax, sorted({step.start for step in steps}))
    is_bounded = any(not math.isnan(step.low) for step in steps)
    ax.set_xlabel(f"start of the {period}" + _from_when(min(step.start for step in steps)))
    ax.set_ylabel(what + f", with {level * 100:g}% interval" * is_bounded, **PLAIN)
    few = f"; hollow: rests on under {FEW_ROWS} rows" * any(
        step.is_few for each in lines.values() if len(each) <= _MOST_MARKED for step in each
    )
    ax.set_title(f"By {period}{few}", loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    return ax


def _from_when(first: Any) -> str:
    """Hours are all drawn at the offset of the first."""
    if not isinstance(first, datetime):
        return ""
    return f", from {first.date()}" + f", at {first.tzinfo}" * (first.tzinfo is not None)


def _draw(ax: Any, steps: Sequence[Step], period: str, colour: str) -> Any:
    """A period that has no rows, or no score, is a gap."""
    with_gaps: list[Step] = []
    for step in sorted(steps, key=lambda step: step.start):
        if with_gaps and not are_adjacent(with_gaps[-1].start, step.start, period):
            with_gaps.append(Step(with_gaps[-1].start, math.nan, math.nan, math.nan))
        with_gaps.append(step)
    starts = np.array([step.start for step in with_gaps], object)
    values = np.array([step[1:] for step in with_gaps], float)
    estimate, low, high = np.where(np.isfinite(values), values, np.nan).T[:3]
    is_few = values[:, 3] > 0

    (drawn,) = ax.plot(starts, estimate, color=colour, linewidth=1.5 if len(steps) <= _MOST_MARKED else 0.6)
    ax.fill_between(starts, low, high, color=colour, alpha=0.15, linewidth=0)
    # A line and a band need a neighbour.
    is_absent = np.isnan(np.pad(estimate, 1, constant_values=np.nan))
    is_alone = is_absent[:-2] & is_absent[2:] & ~is_absent[1:-1]
    ax.vlines(starts[is_alone], low[is_alone], high[is_alone], color=colour, alpha=0.4)
    is_marked = is_alone | (len(steps) <= _MOST_MARKED)
    for chosen, filling in ((is_marked & ~is_few, colour), (is_marked & is_few, "white")):
        ax.scatter(starts[chosen], estimate[chosen], s=18, edgecolors=colour, color=filling, zorder=3)
    return drawn


def _name_the_times(ax: Any, starts: Sequence[Any]) -> None:
    if len(starts) <= _MOST_NAMED and not isinstance(starts[0], datetime):
        ax.set_xticks(starts, list(map(str, starts)), rotation=30, ha="right")
        return
    dates = require("matplotlib.dates", "plot")
    zone = getattr(starts[0], "tzinfo", None)
    locator = dates.AutoDateLocator(zone)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, show_offset=not isinstance(starts[0], datetime))
    )

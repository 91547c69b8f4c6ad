"""The table of slices."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .._scoring.names import Metric
from .._stats.intervals import Interval
from .report import columns_as_rows, sizes_column
from .text import amount, decimal, namer, percent, span

_NAMED_SLICES = 10


class Sizes(NamedTuple):
    """The rows of each slice."""

    total: Array
    dropped: Array
    unanswered: Array | None = None
    positives: Array | None = None


class SliceScores(NamedTuple):
    """A metric of some slices, with its 95% interval."""

    metric: Metric
    estimate: Array
    low: Array
    high: Array


class Mean(NamedTuple):
    value: float
    #: The slices for which the metric is defined.
    slices: int


def slice_names(keys: Sequence[Any]) -> list[str]:
    if set(map(type, keys)) == {int}:
        return list(map(str, keys))
    parts = [key if isinstance(key, tuple) else (key,) for key in keys]
    name = namer([part for key in parts for part in key])
    return [", ".join("(missing)" if part is None else name(part) for part in key) for key in parts]


def _texts(values: Array, style: Callable[[Any], str]) -> list[str]:
    """Many slices have few distinct values, so each is formatted once."""
    distinct, at = np.unique(values, return_inverse=True)
    return list(np.array(list(map(style, distinct.tolist())), object)[at])


def style_of(metric: Metric) -> Callable[[float], str]:
    if metric.limits == (0, 1) and not metric.is_of_sweep:
        return percent
    return decimal


def slices_table(
    title: str,
    keys: Sequence[Any],
    sizes: Sizes,
    scores: Sequence[SliceScores],
    extra: Mapping[str, Array],
    unit: str,
    is_few: Array,
) -> tuple[list[tuple[str, ...]], list[str]]:
    """The rows, and any note on them. Each array has a value for each key, and last one for the pooled rows."""
    totals, notes = sizes_column(unit, sizes.total, is_few)
    columns = {f"{title}  ": [*slice_names(keys), "(pooled)"], **totals}
    for name, values in (("positives", sizes.positives), ("unanswered", sizes.unanswered), ("dropped", sizes.dropped)):
        if values is not None and values[-1]:
            columns[name] = _texts(values, amount)
    for number, (metric, estimate, low, high) in enumerate(scores):
        ends = zip(np.isnan(low).tolist(), _texts(low, style_of(metric)), _texts(high, style_of(metric)), strict=True)
        columns[str(metric)] = _texts(estimate, style_of(metric))
        columns["95% interval" + " " * number] = ["" if none else f"{a} to {b}" for none, a, b in ends]
    columns |= {name: _texts(values, percent) for name, values in extra.items()}
    return columns_as_rows(columns), notes


def mean_line(metric: Metric, mean: Mean, slices: int, interval: Interval | None) -> str:
    over = f"the {mean.slices:,} slice{'s' * (mean.slices != 1)}" + " for which it is defined" * (mean.slices < slices)
    line = f"Mean {metric} over {over}: {style_of(metric)(mean.value)}"
    if interval is None or not (ends := span(interval.low, interval.high, style_of(metric))):
        return line
    return f"{line} ({ends})"


def gap_line(metric: Metric, gap: Interval) -> str:
    style = style_of(metric)
    return f"Gap in {metric}, highest slice less lowest: {style(gap.estimate)} ({span(gap.low, gap.high, style)})"


def significance_line(metric: Metric, worst: Sequence[Any]) -> list[str]:
    if not worst:
        return []
    names = slice_names(worst)
    listed = "; ".join(names[:_NAMED_SLICES])
    if len(names) > _NAMED_SLICES:
        listed += f"; and {len(names) - _NAMED_SLICES:,} more"
    if metric.method in ("accuracy", "error_rate"):
        return [f"Slices with significantly more errors than their classes explain, worst first: {listed}."]
    return [f"Slices with a significantly worse {metric} than the other rows, worst first: {listed}."]


def worst_line(metric: Metric, shown: int, slices: int) -> list[str]:
    worst = "lowest" if metric.direction > 0 else "highest"
    if shown < slices:
        return [f"The {shown:,} of {slices:,} slices with the {worst} {metric}:"]
    return []

"""The table of slices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .._stats.intervals import has_rows, shown_intervals
from .report import Section, columns_as_rows, sizes_column, without_intervals
from .text import amount, decimal, namer, percent, span


class SliceScores(NamedTuple):
    """Some slices, with a metric of each and its 95% interval."""

    keys: Sequence[Any]
    #: Gives a value for each of these slices, from a function of many matrices.
    of: Callable[[Callable[[Any], Array]], Array]
    estimate: Array
    low: Array
    high: Array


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


def slices_section(
    title: str,
    scores: SliceScores,
    slices: int,
    pooled: Metrics,
    metric: Metric,
    mean_over: tuple[float, int],
    frequencies: bool,
) -> Section:
    """`mean_over` is the mean of all the `slices`, and for how many it is defined."""
    (mean, defined), style = mean_over, percent if metric.limits == (0, 1) else decimal

    def column(function: Callable[[Any], Any], style: Callable[[Any], str]) -> list[str]:
        return [*_texts(scores.of(function), style), style(np.asarray(function(pooled)).item())]

    totals = [*scores.of(lambda cm: cm._outcomes.total).tolist(), pooled.total]
    unit = "weight" if pooled._counts.weighted and not frequencies else "rows"
    sizes, notes = sizes_column(unit, totals, has_rows(pooled._counts, frequencies))
    columns = {f"{title}  ": [*slice_names(scores.keys), "(pooled)"], **sizes}
    if pooled.unanswered.any():
        columns["unanswered"] = column(lambda cm: cm.unanswered.sum(-1), amount)
    if pooled.dropped:
        columns["dropped"] = column(lambda cm: cm._counts.dropped_by_slice.astype(np.int64), amount)
    (whole,) = shown_intervals(pooled, [metric], frequencies)
    ends = zip(np.isnan(scores.low).tolist(), _texts(scores.low, style), _texts(scores.high, style), strict=True)
    columns[str(metric)] = [*_texts(scores.estimate, style), style(whole.estimate)]
    columns["95% interval"] = [
        *("" if none else f"{a} to {b}" for none, a, b in ends),
        span(whole.low, whole.high, style),
    ]
    is_complete = bool(whole.method) and not (np.isnan(scores.low) & ~np.isnan(scores.estimate)).any()
    notes += without_intervals(pooled, is_complete, frequencies, bool(scores.of(_has_cells).all()))
    if metric.method == "accuracy":
        columns["majority baseline"] = column(Metrics.majority_baseline, percent)
        columns["balanced"] = column(Metrics.balanced_accuracy, percent)
    over = f"the {defined:,} slice{'s' * (defined != 1)}" + " for which it is defined" * (defined < slices)
    worst, shown = "lowest" if metric.direction > 0 else "highest", len(scores.keys)
    before = [f"The {shown:,} of {slices:,} slices with the {worst} {metric}:"] if shown < slices else []
    return Section(before, columns_as_rows(columns), [f"Mean {metric} over {over}: {style(mean)}", *notes])


def _has_cells(cm: Metrics) -> Array:
    return np.full(cm._counts.matrices, cm.has_cells)

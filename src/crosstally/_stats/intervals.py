"""Which method gives the interval of which metric."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.checks import check_choice, not_addable, whole_number
from .._core.counts import Counts, check_total
from .._core.errors import InputError, Words
from .._core.types import Array
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from . import proportions
from .resampling import Bootstrap, bounds

Bounds: TypeAlias = Callable[[float], tuple[float, float]]
#: A class or a slice with fewer rows than this is marked.
FEW_ROWS = 30
#: A report leaves out the bootstrap above this many non-zero cells, with eight more for each class.
SHOWN_CELLS = 4000
METHODS = ("auto", "wilson", "exact", "log", "score", "bootstrap")


@not_addable
class Interval(NamedTuple):
    """A score, the bounds of its confidence interval, and the method that gave them."""

    estimate: float
    low: float
    high: float
    method: str
    level: float


def tail_of(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}, but must be between 0 and 1, such as 0.95.")
    return (1 - float(level)) / 2


def has_rows(counts: Counts, frequencies: bool) -> bool:
    """Whether the counts are numbers of rows, which every interval and test assumes."""
    if frequencies and counts.is_float:
        if (counts.table % 1).any():
            raise InputError(
                Words("{frequencies:True} says that the weights count rows, but they are not whole numbers.")
            )
        check_total(int(counts.table.sum()))
    return frequencies or not (counts.weighted or counts.is_float)


def check_rows(counts: Counts, frequencies: bool) -> None:
    if not has_rows(counts, frequencies):
        raise InputError(
            "These counts are weighted, and weights do not tell how many rows stand behind them.",
            Words("if each weight is a number of identical rows, pass {frequencies:True}"),
        )


def share(cm: Metrics, metric: Metric) -> tuple[Any, Any] | None:
    """The hits and misses of a metric that is a proportion of rows, as floats or for many matrices as arrays."""
    t, method, parts = cm._outcomes, metric.method, metric.facts.share
    if parts and metric.label is not None:
        at = cm._position(metric.label)
        hits, misses = (sum(getattr(t, outcome)[..., at] for outcome in side) for side in (parts.hits, parts.misses))
    elif parts and metric.average in parts.pooled:
        among = cm._included(metric.arguments.get("exclude"))
        hits, misses = (sum((getattr(t, each) * among).sum(-1) for each in side) for side in (parts.hits, parts.misses))
    elif method in ("accuracy", "error_rate", "top_k_accuracy", "majority_baseline"):
        near = cm._counts.near_misses[..., : metric.arguments.get("k", 1) - 1].sum(-1)
        others = {"error_rate": t.fn.sum(-1), "majority_baseline": t.actual.max(-1, initial=0)}
        hits = others.get(method, t.tp.sum(-1) + near)
        misses = t.total - hits
    else:
        return None
    return hits * 1.0, misses * 1.0


def _as_f1(metric: Metric, low: Any, high: Any) -> tuple[Any, Any]:
    return (2 * low / (1 + low), 2 * high / (1 + high)) if metric.method == "f1" else (low, high)


def many_bounds(many: Metrics, metric: Metric, estimates: Array) -> tuple[Array, Array] | None:
    """The 95% intervals of many matrices at once, if the metric is a proportion or a mean of recalls."""
    if metric.method != "majority_baseline" and (counts := share(many, metric)) is not None:
        with np.errstate(invalid="ignore"):
            low, high = _as_f1(metric, *proportions.wilson(*counts, tail_of(0.95)))
        low, high = np.nan_to_num(low), np.nan_to_num(high, nan=1)
    elif (around := _mean_of_recalls(many, metric, estimates)) is not None:
        low, high = around(tail_of(0.95))
    else:
        return None
    return np.minimum(low.clip(min=metric.limits[0]), estimates), np.maximum(high.clip(max=metric.limits[1]), estimates)


def _mean_of_recalls(cm: Metrics, metric: Metric, estimate: Any) -> Callable[[float], tuple[Any, Any]] | None:
    """Score intervals for what is a mean of the classes' recalls, which are independent. `cm` may be many matrices."""
    t, method = cm._outcomes, metric.method
    included = cm._included(metric.arguments.get("exclude"))
    among = (t.actual > 0) & (included | (metric.average is None))
    hits, misses, classes = t.tp * among, t.fn * among, among.sum(-1)
    if method == "balanced_accuracy":
        slope = classes / np.maximum(1, classes - 1) if metric.arguments.get("adjusted") else 1
    elif method in ("recall", "false_negative_rate") and metric.average == "macro":
        left_out = math.isnan(metric.arguments.get("zero_division", 0))
        slope = 1 if left_out else classes / np.maximum(1, included.sum(-1))
        hits, misses = (hits, misses) if method == "recall" else (misses, hits)
    elif method == "youden_j" and metric.label is not None:
        at, slope = cm._position(metric.label), 2
        hits, misses = (np.stack([a[..., at], b[..., at]], -1) for a, b in ((t.tp, t.tn), (t.fn, t.fp)))
    else:
        return None

    def around(tail: float) -> tuple[Any, Any]:
        below, above = proportions.mean_margins(hits * 1.0, misses * 1.0, tail)
        return estimate - slope * below, estimate + slope * above

    return around


def _combined(cm: Metrics, metric: Metric, estimate: float) -> Bounds | None:
    """Score intervals for what is made of the classes' recalls."""
    t = cm._outcomes
    if metric.method == "chance_baseline":
        return lambda _: (estimate, estimate)
    if metric.method == "g_mean":
        return lambda tail: proportions.geometric_mean(t.tp[t.actual > 0] * 1.0, t.fn[t.actual > 0] * 1.0, tail)
    return _mean_of_recalls(cm, metric, estimate)


def _formulas(cm: Metrics, metric: Metric, estimate: float) -> dict[str, Bounds]:
    """The methods that need no resampling, with the one that "auto" picks first."""
    if (counts := share(cm, metric)) is not None:

        def using(method: Callable[[Any, Any, float], Any]) -> Bounds:
            def given(tail: float) -> tuple[float, float]:
                low, high = method(*counts, tail)
                if metric.method == "majority_baseline":
                    # Any class could have come out largest by luck.
                    low = method(*counts, tail / np.count_nonzero(cm._outcomes.actual))[0]
                return _as_f1(metric, low, high)

            return given if sum(counts) else lambda _: (0, 1)

        return {"wilson": using(proportions.wilson), "exact": using(proportions.exact)}
    if metric.facts.ratio and metric.label is not None:
        a, b, c, d = (float(getattr(cm._outcomes, name)[cm._position(metric.label)]) for name in metric.facts.ratio)
        return {"log": lambda tail: proportions.log_ratio(a, b, c, d, "odds" in metric.method, tail)}
    combined = _combined(cm, metric, estimate)
    return {"score": combined} if combined else {}


def in_range(estimate: float, low: float, high: float, limits: tuple[float, float]) -> tuple[float, float]:
    """Bounds within the limits, and around the estimate."""
    return float(min(max(low, limits[0]), estimate)), float(max(min(high, limits[1]), estimate))


def intervals(
    cm: Metrics,
    metrics: Sequence[Metric],
    level: float = 0.95,
    method: str = "auto",
    resamples: int = 2000,
    seed: Any = 0,
) -> list[Interval]:
    """For counts of rows. The metrics that need the bootstrap share its resamples."""
    check_choice("method", method, METHODS)
    tail, resamples = tail_of(level), whole_number("resamples", resamples, 2)
    estimates, methods, found = [metric(cm) for metric in metrics], [], {}
    for slot, (metric, estimate) in enumerate(zip(metrics, estimates, strict=True)):
        formulas = _formulas(cm, metric, estimate)
        usable = [*formulas, *["bootstrap"] * (metric.method != "top_k_accuracy")]
        methods.append(usable[0] if method == "auto" else method)
        if methods[-1] not in usable:
            raise InputError(f"method={method!r} does not apply to {metric}. Use {' or '.join(map(repr, usable))}.")
        if math.isnan(estimate):
            found[slot] = (math.nan, math.nan)
        elif methods[-1] in formulas:
            found[slot] = in_range(estimate, *formulas[methods[-1]](tail), metric.limits)
    if left := [slot for slot in range(len(metrics)) if slot not in found]:
        cells = np.column_stack([cm._cells("The bootstrap"), cm._counts.unanswered])
        spreads = Bootstrap(cm, np.array(cells.nonzero()), cells[cells > 0]).spread(
            [metrics[i] for i in left], resamples, seed
        )
        for slot, spread in zip(left, spreads, strict=True):
            found[slot] = in_range(estimates[slot], *bounds(spread, tail), metrics[slot].limits)
    return [Interval(estimates[slot], *found[slot], methods[slot], level) for slot in range(len(metrics))]


def interval_if_possible(
    cm: Metrics, metric: Metric, level: float, resamples: int, seed: Any, frequencies: bool
) -> Interval:
    """One that needs the cells has NaN for bounds if those were not kept."""
    check_rows(cm._counts, frequencies)
    if cm.has_cells or _formulas(cm, metric, 0):
        return intervals(cm, [metric], level, "auto", resamples, seed)[0]
    return Interval(metric(cm), math.nan, math.nan, "", level)


def shown_intervals(cm: Metrics, metrics: Sequence[Metric], frequencies: bool) -> list[Interval]:
    """The 95% intervals of a report or a plot. One that cannot be had, or not at once, has NaN for bounds."""
    found = [Interval(metric(cm), math.nan, math.nan, "", 0.95) for metric in metrics]
    if has_rows(cm._counts, frequencies):
        quick = cm.has_cells and np.count_nonzero(cm._counts.table) + 8 * len(cm.labels) <= SHOWN_CELLS
        slots = [slot for slot, metric in enumerate(metrics) if quick or _formulas(cm, metric, 0)]
        for slot, interval in zip(slots, intervals(cm, [metrics[slot] for slot in slots]), strict=True):
            found[slot] = interval
    return found

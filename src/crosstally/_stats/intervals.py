"""Which method gives the interval of which metric."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.checks import check_choice, not_addable, whole_number
from .._core.errors import InputError, Words
from .._core.labels import as_label, one_or_several
from .._core.types import Array
from .._scoring.names import Metric
from .._scoring.outcomes import Outcomes, divide
from .._scoring.outcomes import others as of_others
from .._scoring.overall_metrics import ManyMetrics, Metrics
from . import jackknife, means, proportions, weighted
from .basis import CLUSTERED, WEIGHTED, Basis, NoIntervalError, basis_or_reason
from .jackknife import EachCluster, Spread, basis_of_rows
from .resampling import Bootstrap, bounds
from .weighted import Sums

Bounds: TypeAlias = Callable[[float], tuple[float, float]]
#: A class or a slice with fewer rows than this is marked.
FEW_ROWS = 30
#: A report leaves out the bootstrap above this many non-zero cells, with eight more for each class.
SHOWN_CELLS = 4000
METHODS = ("auto", "wilson", "exact", "log", "score", "bootstrap", "gamma", "jackknife")
#: A mean over classes gets no interval if those that the sample hardly has could move it by this share of the width.
_THIN_SHARE = 0.5
_ABOUT_ONE_ROW = 1.5
#: Under weights, a class of n effective rows can bias a mean over classes by about this much over n, beyond what the
#: bootstrap sees. tests/stats/grid.py shows it.
_UNSEEN_BIAS = 0.05
#: With clusters: among up to so many classes, one with fewer hits, misses or false alarms than the second
#: makes the counts sparse.
_FEW_CLASSES = 10
_FEW_EVENTS = 10
_FLOOR_RESAMPLES = 1000
#: A score with these degrees of freedom rests on enough clusters.
_AMPLE_FREEDOM = 14
THIN_CLASSES = (
    "Some classes have one row or none, or few for their weights, "
    "so these rows do not show how far a mean over the classes can be trusted.",
    Words("find them in the report's table of classes, and leave them out of {labels} or of the average with exclude="),
    "score more rows",
)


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


def share(cm: Metrics, metric: Metric) -> tuple[Any, Any] | None:
    """The hits and misses of a metric that is a proportion of rows, as floats or for many matrices as arrays."""
    t = cm._outcomes
    method = metric.method
    parts = metric.facts.share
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
    if metric.method == "f1":
        return (2 * low / (1 + low), 2 * high / (1 + high))
    return (low, high)


def denominators(cm: Metrics, metric: Metric) -> Any:
    """The rows that a score rests on. For a mean over classes that is far less than all, if one class is rare."""
    if (counts := share(cm, metric)) is not None:
        return sum(counts)
    actual = cm._outcomes.actual * 1.0
    if metric.label is not None:
        own = actual[..., cm._position(metric.label)]
        return np.minimum(own, actual.sum(-1) - own)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num((actual > 0).sum(-1) ** 2 / np.where(actual > 0, 1 / actual, 0).sum(-1))


def weighted_share(cm: Metrics, metric: Metric) -> weighted.Share | None:
    """`share`, under sampling weights."""
    assert cm._counts.squares is not None
    squared = ManyMetrics(cm._counts.squares)
    sums = share(cm, metric)
    squares = share(squared, metric)
    if sums is None or squares is None or metric.method == "majority_baseline":
        return None
    sides = [Sums(np.maximum(own, 0), np.maximum(square, 0)) for own, square in zip(sums, squares, strict=True)]
    classes = Sums(cm._outcomes.actual, squared._outcomes.actual)
    of_any = Sums(classes.weights.sum(-1), classes.squares.sum(-1)).heavy
    of_classes = [of_any, of_any]
    if metric.facts.share and metric.label is not None:
        at = cm._position(metric.label)
        own, others = (Sums(*(sums[..., at] for sums in each)).heavy for each in (classes, map(of_others, classes)))
        # A class without a row may have any weight.
        own = np.where(own > 0, own, of_any)
        others = np.where(others > 0, others, of_any)
        heavy = {"tp": own, "fn": own, "fp": others, "tn": others}
        of_classes = [np.maximum.reduce([heavy[outcome] for outcome in side]) for side in metric.facts.share[:2]]
    next_hit, next_miss = (np.maximum(side.heavy, each) for side, each in zip(sides, of_classes, strict=True))
    return weighted.Share(sides[0], sides[1], next_hit, next_miss)


def many_bounds(
    many: Metrics, metric: Metric, estimates: Array, basis: Basis, level: float = 0.95
) -> tuple[Array, Array] | None:
    """The intervals of many matrices at once, if the metric is a proportion or, without weights, a mean of recalls."""
    tail = tail_of(level)
    if basis == "weights" and (sums := weighted_share(many, metric)) is not None:
        low, high = _as_f1(metric, *sums.bounds(tail))
    elif basis != "rows":
        return None
    elif metric.method != "majority_baseline" and (counts := share(many, metric)) is not None:
        with np.errstate(invalid="ignore"):
            low, high = _as_f1(metric, *proportions.wilson(*counts, tail))
        low = np.nan_to_num(low)
        high = np.nan_to_num(high, nan=1)
    elif (around := _mean_of_recalls(many, metric, estimates)) is not None:
        low, high = around(tail)
    else:
        return None
    low = np.minimum(low.clip(min=metric.limits[0]), estimates)
    high = np.maximum(high.clip(max=metric.limits[1]), estimates)
    is_thin = _is_thin(many, metric, high - low)
    return np.where(is_thin, np.nan, low), np.where(is_thin, np.nan, high)


def exact_bounds(many: Metrics, metric: Metric, level: float) -> tuple[Array, Array, Array] | None:
    """For a proportion of rows: Clopper and Pearson's bounds, and the hits or the misses, whichever are fewer."""
    if metric.method == "majority_baseline" or (counts := share(many, metric)) is None:
        return None
    return *_as_f1(metric, *proportions.exact(*counts, tail_of(level))), np.minimum(*counts)


def is_mean_over_classes(metric: Metric) -> bool:
    return metric.average == "macro" or metric.method in ("balanced_accuracy", "g_mean")


def _independent_rows(cm: Metrics, basis: Basis) -> Array:
    """What each class's score rests on: its rows, their effective number under weights, or its clusters."""
    if basis in CLUSTERED:
        return EachCluster(cm).holding()
    if basis == "weights" and cm._counts.squares is not None:
        return np.asarray(Sums(cm._outcomes.actual, ManyMetrics(cm._counts.squares)._outcomes.actual).rows)
    return cm._outcomes.actual


def _is_thin(cm: Metrics, metric: Metric, width: Any, basis: Basis | None = None) -> Any:
    """Whether a mean over classes hangs on declared ones that have no row, or with a `basis`, on any that have one."""
    if not is_mean_over_classes(metric):
        return False
    counts = cm._counts
    actual = cm._outcomes.actual
    meant = (actual > 0) | counts.ordered
    listed = one_or_several(metric.arguments.get("exclude"))
    left_out = counts.classes.positions([as_label(label, "exclude") for label in (counts.ignore_index, *listed)])
    meant[..., left_out[left_out < counts.classes.size]] = False
    if basis is None:
        is_thin = actual == 0
    else:
        is_thin = _independent_rows(cm, basis) < _ABOUT_ONE_ROW
    return (meant & is_thin).sum(-1) > _THIN_SHARE * width * meant.sum(-1)


def _unseen_bias(cm: Metrics, metric: Metric, basis: Basis) -> float:
    """A small class often lacks its heaviest rows, and so the errors among those. No resample can have them either."""
    if basis not in WEIGHTED or len(cm.labels) <= 2:
        return 0.0
    if not (is_mean_over_classes(metric) or (metric.average == "weighted" and metric.method != "recall")):
        return 0.0
    rows = cm
    if basis != "weights":
        rows = EachCluster(cm).as_rows(basis)
    assert rows._counts.squares is not None
    classes = Sums(cm._outcomes.actual, ManyMetrics(rows._counts.squares)._outcomes.actual)
    heavy = classes.heavy
    if metric.method not in ("recall", "balanced_accuracy", "g_mean", "false_negative_rate"):
        # Its false alarms come from the other classes.
        heavy = np.maximum(heavy, Sums(*map(of_others, classes)).heavy)
    included = (classes.weights > 0) & cm._included(metric.arguments.get("exclude"))
    parts = included
    if metric.average == "weighted":
        parts = classes.weights * included
    return _UNSEEN_BIAS * float(np.nan_to_num(divide(np.fmin(divide(heavy, classes.weights), 1) @ parts, parts.sum())))


def _mean_of_recalls(cm: Metrics, metric: Metric, estimate: Any) -> Callable[[float], tuple[Any, Any]] | None:
    """Score intervals for what is a mean of the classes' recalls, which are independent. `cm` may be many matrices."""
    t = cm._outcomes
    method = metric.method
    included = cm._included(metric.arguments.get("exclude"))
    among = (t.actual > 0) & (included | (metric.average is None))
    hits = t.tp * among
    misses = t.fn * among
    classes = among.sum(-1)
    if method == "balanced_accuracy":
        slope = 1
        if metric.arguments.get("adjusted"):
            slope = classes / np.maximum(1, classes - 1)
    elif method in ("recall", "false_negative_rate") and metric.average == "macro":
        left_out = math.isnan(metric.arguments.get("zero_division", 0))
        slope = 1
        if not left_out:
            slope = classes / np.maximum(1, included.sum(-1))
        if method != "recall":
            hits, misses = misses, hits
    elif method == "youden_j" and metric.label is not None:
        at = cm._position(metric.label)
        slope = 2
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

            if sum(counts):
                return given
            return lambda _: (0, 1)

        return {"wilson": using(proportions.wilson), "exact": using(proportions.exact)}
    if metric.facts.ratio and metric.label is not None:
        a, b, c, d = (float(getattr(cm._outcomes, name)[cm._position(metric.label)]) for name in metric.facts.ratio)
        return {"log": lambda tail: proportions.log_ratio(a, b, c, d, "odds" in metric.method, tail)}
    combined = _combined(cm, metric, estimate)
    return {"score": combined} if combined else {}


def in_range(estimate: float, low: float, high: float, limits: tuple[float, float]) -> tuple[float, float]:
    """Bounds within the limits, and around the estimate."""
    return float(min(max(low, limits[0]), estimate)), float(max(min(high, limits[1]), estimate))


def _methods(cm: Metrics, metric: Metric, estimate: float, basis: Basis) -> dict[str, Bounds | None]:
    """Those that apply, with the one that "auto" picks first. Those that resample the rows or clusters have None."""
    resampled: dict[str, Bounds | None] = {} if metric.method == "top_k_accuracy" else {"bootstrap": None}
    if metric.method == "chance_baseline" or basis == "rows":
        return {**_formulas(cm, metric, estimate), **resampled}
    if basis in CLUSTERED:
        return {"jackknife": None}
    if (sums := weighted_share(cm, metric)) is None:
        return resampled
    return {"gamma": lambda tail: _as_f1(metric, *sums.bounds(tail)), **resampled}


def _by_bootstrap(
    cm: Metrics, metrics: Sequence[Metric], basis: Basis, tail: float, resamples: int, seed: Any
) -> list[tuple[float, float]]:
    cells = np.column_stack([cm._cells("The bootstrap"), cm._counts.unanswered])
    squares = None
    if basis == "weights" and (known := cm._counts.squares) is not None:
        squares = np.column_stack([known.body, known.unanswered])[cells > 0]
    spreads = Bootstrap(cm, np.array(cells.nonzero()), cells[cells > 0], squares).spread(metrics, resamples, seed)
    return [bounds(spread, tail) for spread in spreads]


def _by_jackknife(cm: Metrics, metrics: Sequence[Metric], basis: Basis, tail: float) -> list[tuple[float, float]]:
    each = EachCluster(cm)
    found = []
    for metric, changes in zip(metrics, each.changes(metrics), strict=True):
        estimate = metric(cm)
        spread = Spread.of(changes)
        is_plain = spread.error > 0 and metric.limits[0] < estimate < metric.limits[1]
        may_rest_on_few = spread.freedom < _AMPLE_FREEDOM and (metric.label is not None or len(cm.labels) == 2)
        if is_plain and not may_rest_on_few:
            telling = each.size
        else:
            telling = _telling_clusters(each, metric)
        low, high = jackknife.bounds(estimate, spread, telling, metric.limits, tail)
        if is_plain and metric.function:
            # Its limits are not known, so no scale follows its skew.
            extremes = means.outermost_clusters(estimate, changes)
            low, high = means.Mean(estimate, spread.resting_on(telling), each.size).bounds(extremes, tail)
        if is_plain and is_mean_over_classes(metric) and len(cm.labels) > 2:
            low, high = jackknife.without_bias(low, high, changes)
        found.append((low, high))
    return _no_narrower_than_rows(each.as_rows(basis), metrics, found, tail)


def _no_narrower_than_rows(
    rows: Metrics, metrics: Sequence[Metric], found: list[tuple[float, float]], tail: float
) -> list[tuple[float, float]]:
    """A few errors, or a few hits, say little of how those go together. But clusters tell no more than their rows."""
    basis = basis_of_rows(rows)
    effective = rows._outcomes
    if rows._counts.squares is not None:
        effective = Outcomes(
            *(Sums(*each).rows for each in zip(effective, ManyMetrics(rows._counts.squares)._outcomes, strict=True))
        )
    occurs = effective.actual > 0
    fewest = np.minimum.reduce([effective.tp, effective.fn, effective.fp])[occurs].min(initial=FEW_ROWS)
    is_sparse = effective.fn.sum() < FEW_ROWS or (len(rows.labels) <= _FEW_CLASSES and fewest < _FEW_EVENTS)
    floors = {}
    for slot, metric in enumerate(metrics):
        formula = next(iter(_methods(rows, metric, metric(rows), basis).values()))
        if formula is not None and (basis == "rows" or is_sparse):
            floors[slot] = formula(tail)
    left = [slot for slot, metric in enumerate(metrics) if slot not in floors and _needs_cells(rows, metric, basis)]
    if left and is_sparse and _is_quick(rows):
        ends = _by_bootstrap(rows, [metrics[slot] for slot in left], basis, tail, _FLOOR_RESAMPLES, 0)
        floors.update(zip(left, ends, strict=True))
    both = [(own, floors.get(slot, own)) for slot, own in enumerate(found)]
    return [(min(own[0], floor[0]), max(own[1], floor[1])) for own, floor in both]


def _telling_clusters(each: EachCluster, metric: Metric) -> int:
    """Those in the denominator of a proportion; or for another score, those that have the rarest class."""
    holding: Any = 0
    for matrices in each.matrices():
        counts = share(matrices, metric)
        holding = holding + np.count_nonzero(matrices._outcomes.actual if counts is None else sum(counts), axis=0)
    holding = np.atleast_1d(holding)
    if not holding.any():
        return 0
    return int(holding[holding > 0].min())


def intervals(
    cm: Metrics,
    metrics: Sequence[Metric],
    basis: Basis,
    level: float = 0.95,
    method: str = "auto",
    resamples: int = 2000,
    seed: Any = 0,
) -> list[Interval]:
    """The metrics share any resamples. One that `THIN_CLASSES` rule out has no method, and NaN for bounds."""
    check_choice("method", method, METHODS)
    tail = tail_of(level)
    resamples = whole_number("resamples", resamples, 2)
    estimates = [metric(cm) for metric in metrics]
    methods = []
    found = {}
    for slot, (metric, estimate) in enumerate(zip(metrics, estimates, strict=True)):
        usable = _methods(cm, metric, estimate, basis)
        methods.append(next(iter(usable)) if method == "auto" else method)
        if methods[-1] not in usable:
            under = "" if basis == "rows" else f" with {basis}"
            raise InputError(
                f"method={method!r} does not apply to {metric}{under}. Use {' or '.join(map(repr, usable))}."
            )
        if math.isnan(estimate):
            found[slot] = (math.nan, math.nan)
        elif (formula := usable[methods[-1]]) is not None:
            found[slot] = formula(tail)
    if left := [slot for slot in range(len(metrics)) if slot not in found]:
        rest = [metrics[slot] for slot in left]
        if basis in CLUSTERED:
            ends = _by_jackknife(cm, rest, basis, tail)
        else:
            ends = _by_bootstrap(cm, rest, basis, tail, resamples, seed)
        found.update(zip(left, ends, strict=True))
    result = []
    for slot, (metric, estimate) in enumerate(zip(metrics, estimates, strict=True)):
        low, high = in_range(estimate, *found[slot], metric.limits)
        # The recall of one row is unbiased, and the score method allows for it.
        is_thin = _is_thin(cm, metric, high - low, None if methods[slot] == "score" else basis)
        if bias := _unseen_bias(cm, metric, basis):
            is_thin |= bias > _THIN_SHARE * (high - low)
            low, high = in_range(estimate, low - bias, high + bias, metric.limits)
        result.append(
            _without_bounds(estimate, level) if is_thin else Interval(estimate, low, high, methods[slot], level)
        )
    return result


def _without_bounds(estimate: float, level: float) -> Interval:
    return Interval(estimate, math.nan, math.nan, "", level)


def _needs_cells(cm: Metrics, metric: Metric, basis: Basis) -> bool:
    return next(iter(_methods(cm, metric, 0, basis))) == "bootstrap"


def interval_if_possible(
    cm: Metrics, metric: Metric, frequencies: bool | None, level: float, resamples: int = 2000, seed: Any = 0
) -> Interval:
    """One that cannot be had has NaN for bounds."""
    basis = basis_or_reason(cm._counts, frequencies)
    if not isinstance(basis, NoIntervalError) and (cm.has_cells or not _needs_cells(cm, metric, basis)):
        with suppress(NoIntervalError):
            return intervals(cm, [metric], basis, level, "auto", resamples, seed)[0]
    return _without_bounds(metric(cm), level)


def _is_quick(cm: Metrics) -> bool:
    return cm.has_cells and int(np.count_nonzero(cm._counts.table)) + 8 * len(cm.labels) <= SHOWN_CELLS


def shown_intervals(
    cm: Metrics, metrics: Sequence[Metric], frequencies: bool | None, level: float = 0.95
) -> list[Interval]:
    """The intervals of a report or a plot. One that cannot be had, or not at once, has NaN for bounds."""
    found = [_without_bounds(metric(cm), level) for metric in metrics]
    if not isinstance(basis := basis_or_reason(cm._counts, frequencies), NoIntervalError):
        is_quick = _is_quick(cm)
        slots = [slot for slot, metric in enumerate(metrics) if is_quick or not _needs_cells(cm, metric, basis)]
        with suppress(NoIntervalError):
            for slot, interval in zip(
                slots, intervals(cm, [metrics[slot] for slot in slots], basis, level), strict=True
            ):
                found[slot] = interval
    return found


def why_not_shown(cm: Metrics, metric: Metric, frequencies: bool | None) -> str:
    """For a score that `shown_intervals` has left without one."""
    basis = basis_or_reason(cm._counts, frequencies)
    if isinstance(basis, NoIntervalError):
        return basis._for_both_interfaces()
    if _needs_cells(cm, metric, basis) and not cm.has_cells:
        return "Intervals that need the bootstrap are left out, because only margins were kept."
    if _needs_cells(cm, metric, basis) and not _is_quick(cm):
        return "Intervals that need the bootstrap take long with this many cells. Ask interval() for each."
    if metric.function or metric.arguments.get("weights"):
        return f"The {metric} has no interval for clusters of this many classes."
    return "A mean over the classes has no interval where some of them have one row or none, or few for their weights."

"""Draw the non-zero cells again and again, and score all the draws at once."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from .._core.types import Array, FloatArray
from .._scoring.names import Metric
from .._scoring.outcomes import Outcomes
from .._scoring.overall_metrics import ManyMetrics, Metrics
from .._scoring.tallies.counts import Counts
from .proportions import normal_quantile
from .weighted import Sums

#: The draws in memory at a time hold about this many numbers.
_CHUNK = 2**19
_SMALLEST = 6
_LARGEST = 2
#: Under sampling weights, the extra row is this much larger.
_WEIGHTED_EXTRA = 1.4
#: The mean size of the extra row, for one model and for two.
_EXTRA = {1: 0.75, 2: 0.25}


class Resamples(ManyMetrics):
    """Many matrices with the same cells and classes. Each metric gives an array with a value for each.

    `counts` has a row for each matrix and a column for each cell. A prediction of K is no answer. The counts of
    any `base` are added.
    """

    def __init__(self, like: Counts, truth: Array, pred: Array, counts: Array, base: "Resamples | None" = None) -> None:
        super().__init__(like)
        self._truth = truth
        self._pred = pred
        self._amounts = counts
        self._base = base

    def _sums(self, index: Array, length: int) -> Array:
        spread = index + length * np.arange(len(self._amounts))[:, None]
        return np.bincount(spread.ravel(), self._amounts.ravel(), length * len(spread)).reshape(-1, length)

    @cached_property
    def _margins(self) -> Array:
        k = self._counts.classes.size
        truth = self._truth
        pred = self._pred
        margin = np.where(pred == k, 3, truth != pred)
        sums = self._sums(margin * k + truth, 4 * k).reshape(-1, 4, k)
        sums[:, 2] = self._sums(np.where(margin == 1, pred, k), k + 1)[:, :k]
        if self._base is None:
            return sums
        return sums + self._base._margins

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.from_margins(*self._margins.swapaxes(0, 1))

    @cached_property
    def _by_distance(self) -> Array:
        k = self._counts.classes.size
        sums = self._sums(np.where(self._pred == k, 0, abs(self._truth - self._pred)), k)
        if self._base is None:
            return sums
        return sums + self._base._by_distance

    def _table_at(self, position: int) -> Array:
        k = self._counts.classes.size
        cells = np.where(self._pred == k, k * k + self._truth, self._truth * k + self._pred)
        table = np.bincount(cells, self._amounts[position], k * k + k).reshape(k + 1, k)
        if self._base is None:
            return table
        return np.asarray(table + self._base._table_at(position % len(self._base._amounts)))

    def _each_matrix(self) -> Iterator[Counts]:
        # Taking a part of a cell away may leave a trace below zero.
        return (self._with_table(self._table_at(at).clip(0)) for at in range(len(self._amounts)))


def draws(
    counts: Array, squares: Array | None, classes: int, resamples: int, random: "np.random.Generator"
) -> Iterator[FloatArray]:
    """Resamples of the cells, some at a time: multinomial ones, or under sampling weights Poisson's.

    Those draw each cell's effective rows. Unlike a gamma variable they can leave a cell empty, as a new sample can.
    """
    # The last cell takes what rounding leaves over, so that one is the largest.
    order = counts.argsort()
    total = int(counts.sum())
    step = max(1, _CHUNK // max(len(counts), 8 * classes))
    back = order.argsort()
    for start in range(0, resamples, step):
        size = min(step, resamples - start)
        if squares is None:
            yield random.multinomial(total, counts[order] / total, size)[:, back].astype(float)
        else:
            sums = Sums(counts, squares)
            yield random.poisson(sums.rows, (size, len(counts))) * sums.heavy


def _telling_classes(cm: Metrics, metric: Metric) -> list[int]:
    """The classes in which one more row is likeliest to move a metric most: the smallest and the largest."""
    t = cm._outcomes
    occurring = np.flatnonzero(cm._averaged)
    if len(occurring) < 2:
        occurring = np.arange(len(t.tp))
    by_size = occurring[(t.actual + t.predicted)[occurring].argsort(kind="stable")]
    named = []
    if metric.label is not None:
        named = [cm._position(metric.label)]
    return sorted({*by_size[:_SMALLEST], *by_size[-_LARGEST:], occurring[0], occurring[-1], *named})


def _unseen_rows(cm: Metrics, metric: Metric, models: int) -> Array:
    """Kinds of row that a small sample may lack: in each column, a truth and each model's prediction."""
    classes = _telling_classes(cm, metric)
    truths = [index for index in classes if cm._outcomes.actual[index]]
    pairs = list(product(truths or classes, classes if len(classes) > 1 else [0, 1]))
    return np.array(pairs if models == 1 else [row for t, p in pairs for row in ((t, t, p), (t, p, t))]).T


class Bootstrap:
    """Resamples of one model's cells, scored; or of two models' joint cells, scored as the second less the first.

    A resample holds no kind of row that the sample lacks, so a few rows that are all right would look certain.
    Each bound therefore comes from resamples with part of one more row, of the kind that moves it outwards most.
    """

    def __init__(self, cm: Metrics, cells: Array, counts: Array, squares: Array | None = None) -> None:
        """`cells` has a row for the truth and one for each model. `squares` are those of sampling weights."""
        self._cm = cm
        self._cells = cells
        self._amounts = counts
        self._squares = squares
        self._sample = self._resampled(counts[None].astype(float))

    def _score(self, metric: Metric, models: Sequence[Resamples]) -> FloatArray:
        first, *second = (metric(model) for model in models)
        with np.errstate(invalid="ignore"):
            return np.asarray(second[0] - first if second else first)

    def _resampled(self, counts: Array) -> list[Resamples]:
        return [Resamples(self._cm._counts, self._cells[0], pred, counts) for pred in self._cells[1:]]

    @cached_property
    def _extra_weights(self) -> FloatArray:
        """For each true class, the weight of one more row: that of its heaviest cell, or of any if it has none."""
        weights = np.zeros(len(self._cm.labels) + 1)
        if self._squares is None:
            return weights + 1
        np.maximum.at(weights, self._cells[0], Sums(self._amounts, self._squares).heavy)
        return np.where(weights > 0, weights, weights.max())

    def _outermost(self, metric: Metric) -> Array:
        """The two kinds of row that lower and raise the metric most."""
        rows = _unseen_rows(self._cm, metric, len(self._cells) - 1)
        step = max(1, _CHUNK // (8 * len(self._cm.labels)))
        parts = [rows[:, start : start + step] for start in range(0, rows.shape[1], step)]
        moved = np.concatenate(
            [self._score(metric, _plus(self._sample, part, np.diag(self._extra_weights[part[0]]))) for part in parts]
        )
        lowest = np.where(np.isnan(moved), np.inf, moved)
        highest = np.where(np.isnan(moved), -np.inf, moved)
        return rows[:, [lowest.argmin(), highest.argmax()]]

    def _with_row(self, metric: Metric, drawn: Sequence[Resamples], row: Array, amounts: Array) -> FloatArray:
        return self._score(metric, _plus(drawn, row[:, None], amounts * self._extra_weights[row[0]]))

    def _may_be_biased(self, metric: Metric) -> bool:
        """Bias builds up over many classes. For one or two, a shift shows only that a small cell can be empty."""
        return metric.label is None and len(self._cm.labels) > 2

    def spread(self, metrics: Sequence[Metric], resamples: int, seed: Any) -> list[tuple[FloatArray, FloatArray]]:
        """For each metric, the values from which to read its lower bound, and those for its upper bound."""
        random = np.random.default_rng(seed)
        outermost = list(map(self._outermost, metrics))
        extra = []
        scores = []
        models = len(self._cells) - 1
        size = _EXTRA[models] * (1 if self._squares is None else _WEIGHTED_EXTRA)
        for counts in draws(self._amounts, self._squares, len(self._cm.labels), resamples, random):
            drawn = self._resampled(counts)
            amounts = random.gamma(size, size=(len(counts), 1))
            scores.append([self._score(metric, drawn) if self._may_be_biased(metric) else () for metric in metrics])
            pairs = zip(metrics, outermost, strict=True)
            extra.append([[self._with_row(metric, drawn, row, amounts) for row in rows.T] for metric, rows in pairs])
        result = []
        plains = map(np.concatenate, zip(*scores, strict=True))
        for metric, plain, sides in zip(metrics, plains, np.concatenate(extra, -1), strict=True):
            # A resample is as far off the sample as the sample is off the truth, so the bias goes twice.
            shifts = plain[~np.isnan(plain)] - np.nan_to_num(self._score(metric, self._sample), posinf=0, neginf=0)
            # The mean of an unbounded ratio follows its few largest values, and says nothing of its bias.
            is_bounded = np.isfinite([*shifts, *(() if metric.function else metric.limits)]).all()
            bias = 0
            if len(shifts) and is_bounded:
                bias = shifts.mean()
            low, high = (values[~np.isnan(values)] - 2 * bias for values in sides)
            result.append((low, high))
        return result


def _plus(models: Sequence[Resamples], rows: Array, counts: Array) -> list[Resamples]:
    return [Resamples(base._counts, rows[0], pred, counts, base) for base, pred in zip(models, rows[1:], strict=True)]


def bounds(spread: tuple[FloatArray, FloatArray], tail: float) -> tuple[float, float]:
    """No bounds at all where the resamples cannot vary, as for the MCC of a truth that has one class."""
    if all(map(len, spread)):
        low = np.sort(spread[0])[math.floor((len(spread[0]) - 1) * tail)]
        high = np.sort(spread[1])[math.ceil((len(spread[1]) - 1) * (1 - tail))]
        if len(spread[0]) * tail < 1 and np.isfinite([*spread[0], *spread[1]]).all():
            # No resample lies this far out, so the normal distribution takes over.
            low = min(low, spread[0].mean() - normal_quantile(tail) * spread[0].std())
            high = max(high, spread[1].mean() + normal_quantile(tail) * spread[1].std())
        if low != high:
            return float(low), float(high)
    return -np.inf, np.inf

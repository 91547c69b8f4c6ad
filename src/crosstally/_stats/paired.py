"""Tests of two models on the same rows. A difference is the second model's score less the first one's."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.types import Array, FloatArray
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .._scoring.tallies.tally import Pair
from . import proportions, resampling
from .jackknife import Spread, one_sided
from .resampling import Bootstrap, Resamples
from .weighted import Sums

#: With fewer resamples than this beyond zero, the normal distribution gives the p-value if that is lower.
_FEW_RESAMPLES = 3
_CHUNK = 2**19


class PairedTest(NamedTuple):
    low: float
    high: float
    p_value: float
    standard_error: float
    method: str
    #: Where the test has an allowance of ours: the p-value without it.
    plain_p_value: float | None = None

    @classmethod
    def of(cls, difference: float, spread: Spread, tail: float, method: str) -> "PairedTest":
        margin = spread.margin(tail)
        return cls(difference - margin, difference + margin, spread.p_value(difference), spread.error, method)


def mcnemar(only_a: float, only_b: float, total: float, tail: float) -> PairedTest:
    error = math.sqrt(max(only_a + only_b - (only_b - only_a) ** 2 / total, 0)) / total
    ends = proportions.paired_difference(only_a, only_b, total, tail)
    return PairedTest(*ends, proportions.mcnemar(only_a, only_b), error, "mcnemar")


def by_weights(pair: Pair, sign: int, tail: float) -> PairedTest:
    """For accuracy, or with a `sign` of -1 the error rate. The variance allows for one more row, a heavy one."""
    assert pair.squares is not None
    truth, a, b = pair.cells
    gains = sign * ((b == truth) * 1.0 - (a == truth))
    total = float(pair.amounts.sum())
    difference = float(gains @ pair.amounts) / total
    heavy = float(Sums(total, pair.squares.sum()).heavy)
    error = math.sqrt(float((gains - difference) ** 2 @ pair.squares) + heavy**2) / total
    return PairedTest.of(difference, Spread(error, math.inf), tail, "weighted")


def by_jackknife(difference: float, changes: FloatArray, tail: float, width: float) -> PairedTest:
    """From how the difference changes without each cluster. `width` is that of the metric's range."""
    spread = Spread.of(changes)
    if spread.error > 0:
        return PairedTest.of(difference, spread, tail, "jackknife")
    # The clusters show no variance, but a share of those that were not seen may differ by any amount.
    unseen = 1.0
    if not math.isnan(spread.error):
        unseen = 1 - tail ** (1 / len(changes))
    low, high = (difference - unseen * (difference - end) if width < math.inf else end for end in (-width, width))
    return PairedTest(low, high, min(1.0, 2 * one_sided(abs(difference), changes)), spread.error, "jackknife")


def by_bootstrap(
    first: Metrics, pair: Pair, metric: Metric, difference: float, tail: float, resamples: int, seed: Any
) -> PairedTest:
    if resamples * tail < 1:
        level = round(1 - 2 * tail, 12)
        raise InputError(
            f"A test at level={level} needs at least {math.ceil(1 / tail):,} resamples, not {resamples:,}."
        )
    (spread,) = Bootstrap(first, pair.cells, pair.amounts, pair.squares).spread([metric], resamples, seed)
    # The level at which the interval would just reach zero.
    values = spread[0] if difference > 0 else -spread[1]
    beyond = int((values <= 0).sum())
    p_value = 1.0
    if difference != 0:
        p_value = min(1.0, 2 * (beyond + 1) / (len(values) + 1))
    error = math.nan
    if len(values) and np.isfinite(values).all():
        error = float(values.std())
    if beyond < _FEW_RESAMPLES and error > 0:
        # However far apart the scores are, a few rows that tell the models apart may all favour one by chance.
        apart = pair.cells[1] != pair.cells[2]
        if pair.squares is None:
            rows = pair.amounts[apart].sum()
        else:
            rows = Sums(pair.amounts[apart].sum(), pair.squares[apart].sum()).rows
        p_value = min(p_value, max(2 * NormalDist().cdf(-values.mean() / error), 2 * 0.5 ** float(rows)))
    return PairedTest(*resampling.bounds(spread, tail), p_value, error, "bootstrap")


def _without_part_of_each(whole: Resamples, metric: Metric, truth: Array, pred: Array, parts: Array) -> FloatArray:
    """How a score changes when each of these cells in turn loses its part."""
    step = max(1, min(256, _CHUNK // (8 * len(whole.labels))))
    found = []
    for start in range(0, len(parts), step):
        own = slice(start, start + step)
        found.append(metric(Resamples(whole._counts, truth[own], pred[own], -np.diag(parts[own]), whole)))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.concatenate(found) - metric(whole))


def without_each_row(cm: Metrics, metric: Metric, truth: Array, pred: Array, amounts: Array) -> FloatArray:
    """How a score changes without one row of each of these cells, which may repeat and hold all the rows."""
    classes = len(cm.labels)
    cells, index = np.unique(truth * (classes + 1) + pred, return_inverse=True)
    whole = Resamples(cm._counts, truth, pred, amounts[None].astype(float))
    return np.asarray(_without_part_of_each(whole, metric, *np.divmod(cells, classes + 1), np.ones(len(cells)))[index])


def spread_of_weighted_rows(cm: Metrics, pair: Pair, metric: Metric) -> Spread:
    """The jackknife of each cell's effective rows, for a mean over classes.

    One heavy false alarm costs a small class most of its score, and a second little more. Resamples then vary less
    than samples do, while the jackknife errs on the safe side (Efron and Stein 1981).
    """
    assert pair.squares is not None
    sums = Sums(pair.amounts.astype(float), pair.squares)
    truth = pair.cells[0]
    # Rounding must not leave a trace of a cell that has one row.
    parts = np.where(sums.rows < 1 + 1e-9, sums.weights, sums.heavy)
    changes = []
    for pred in pair.cells[1:]:
        whole = Resamples(cm._counts, truth, pred, sums.weights[None])
        changes.append(_without_part_of_each(whole, metric, truth, pred, parts))
    return Spread.of(changes[1] - changes[0], sums.rows)

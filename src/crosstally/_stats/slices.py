"""Which slices are worse than the rest, and how far the best and the worst are apart."""

import math
from typing import NamedTuple

import numpy as np

from .._core.types import Array, FloatArray
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import ManyMetrics, Metrics
from . import beta
from .basis import FEWEST_CLUSTERS, WEIGHTED, Basis
from .intervals import share
from .jackknife import EachCluster, Spread, basis_of_rows
from .weighted import Sums

#: The gap's bounds are looked for among this many slices at each end.
_CANDIDATES = 500


def is_testable(metric: Metric) -> bool:
    """Whether it is a proportion of rows that is better at one end."""
    if metric.method in ("accuracy", "error_rate", "top_k_accuracy"):
        return True
    parts = metric.facts.share
    is_share = parts is not None and (metric.label is not None or metric.average in parts.pooled)
    return is_share and metric.method != "selection_rate"


class Trials(NamedTuple):
    """The rows that count against a metric, and all that it judges. The last axis is that of strata."""

    failures: FloatArray
    rows: FloatArray

    @classmethod
    def of(cls, cm: Metrics, metric: Metric) -> "Trials":
        """For accuracy the strata are the true classes, so that a slice is not blamed for its mix of those."""
        if metric.method in ("accuracy", "error_rate"):
            return cls(cm._outcomes.fn * 1.0, cm._outcomes.actual * 1.0)
        hits, misses = (np.asarray(side)[..., None] for side in share(cm, metric) or ())
        return cls(misses if metric.direction > 0 else hits, hits + misses)

    def without(self, part: "Trials") -> "Trials":
        return Trials((self.failures - part.failures).clip(0), (self.rows - part.rows).clip(0))


def excess_of_rows(own: Trials, rest: Trials) -> FloatArray:
    """The chance of this many failures or more, if each stratum's fell at random among the slice and the rest.

    That is Fisher's exact test, stratified as by Mantel and Haenszel (1959). A binomial distribution with the same
    mean and variance stands in for the sum of hypergeometric ones.
    """
    rows = own.rows + rest.rows
    failures = own.failures + rest.failures
    rate = np.nan_to_num(divide(failures, rows))
    certain = (failures - rest.rows).clip(0)
    found = (own.failures - certain).sum(-1)
    mean = (own.rows * rate - certain).sum(-1).clip(0)
    variance = (own.rows * rest.rows * rate * (1 - rate) / np.maximum(rows - 1, np.minimum(rows, 1) / 2 + 1e-300)).sum(
        -1
    )
    trials = np.fmax(divide(mean**2, np.maximum(mean - variance, 1e-9 * mean)), np.maximum(found, mean))
    p_values = beta.cdf(np.maximum(found, 1e-9), trials - found + 1, beta.odds_of(divide(mean, trials)))
    return np.where(own.rows.sum(-1) > 0, np.where((variance > 0) & (found > mean), p_values, 1), np.nan)


def _effective(sums: Trials, squares: Trials) -> Trials:
    """Weights in units of a heavy row, which is one of the failures if those are heavier."""
    heavy = np.maximum(*(Sums(*pair).heavy for pair in zip(sums, squares, strict=True)))
    return Trials(*(np.nan_to_num(divide(each, heavy), posinf=0) for each in sums))


def excess_of_many(many: Metrics, pooled: Metrics, metric: Metric, basis: Basis) -> FloatArray:
    """For one slice or many, without clusters: the p-value for no more failures than the rest of the rows have."""
    own = Trials.of(many, metric)
    rest = Trials.of(pooled, metric).without(own)
    if basis != "weights" or many._counts.squares is None or pooled._counts.squares is None:
        return excess_of_rows(own, rest)
    squares = Trials.of(ManyMetrics(many._counts.squares), metric)
    others = Trials.of(ManyMetrics(pooled._counts.squares), metric).without(squares)
    return excess_of_rows(_effective(own, squares), _effective(rest, others))


class ClusteredExcess:
    """`excess_of_many` with clusters, which may lie within one slice or span several."""

    def __init__(self, pooled: Metrics, metric: Metric, basis: Basis) -> None:
        self._metric = metric
        self._basis = basis
        each = EachCluster(pooled)
        self._ids, self._all = self._by_cluster(each)
        self._weights = each.row_weights() if basis in WEIGHTED else None
        self._rows = each.as_rows(basis, self._weights)

    def _by_cluster(self, each: EachCluster) -> tuple[Array, Trials]:
        parts = [Trials.of(matrices, self._metric) for matrices in each.matrices()]
        return each.ids, Trials(*map(np.concatenate, zip(*parts, strict=True)))

    def p_value(self, cm: Metrics) -> float:
        """NaN if too few clusters have rows of the slice, or of the rest."""
        each = EachCluster(cm)
        ids, within = self._by_cluster(each)
        own = Trials(*map(np.zeros_like, self._all))
        own.failures[self._ids.searchsorted(ids)], own.rows[self._ids.searchsorted(ids)] = within
        rate = np.nan_to_num(divide(self._all.failures.sum(0), self._all.rows.sum(0)))
        part = np.nan_to_num(divide(own.rows.sum(0), self._all.rows.sum(0)))
        excess = 0.0
        changes = np.zeros(len(self._ids))
        fewest = len(self._ids)
        for side, share_of_it, sign in ((own, 1 - part, 1), (self._all.without(own), part, -1)):
            more = (side.failures - side.rows * rate) @ share_of_it
            rows = side.rows @ share_of_it
            fewest = min(fewest, int(np.count_nonzero(rows > 1e-9 * rows.sum())))
            if fewest < FEWEST_CLUSTERS:
                return math.nan
            excess += sign * more.sum()
            changes += sign * (more - more.sum() * rows / rows.sum()) / (1 - rows / rows.sum())
        spread = Spread.of(changes / self._all.rows.sum())
        spread = spread._replace(freedom=min(spread.freedom, fewest - 1))
        p_value = 0.5**fewest
        if spread.error > 0:
            p_value = spread.p_value(excess / self._all.rows.sum()) / 2
        # Clusters tell no more than their rows would.
        as_rows = each.as_rows(self._basis, self._weights)
        p_value = max(p_value, float(excess_of_many(as_rows, self._rows, self._metric, basis_of_rows(as_rows))))
        return p_value if excess > 0 else 1.0


def corrected_level(level: float, slices: int) -> float:
    """Any pair of slices may look furthest apart by luck."""
    return 1 - (1 - level) / math.comb(slices, 2)


def gap_bounds(scores: Array, usual: Array, corrected: Array) -> tuple[float, float]:
    """From each slice's bounds at the level, and at the corrected one. Zou and Donner (2008) combine two of those.

    The upper bound needs no correction, since it holds whenever that of the pair that is truly furthest apart does.
    """

    def differences(firsts: Array, seconds: Array, sign: int) -> float:
        tops = np.argsort(-firsts)[:_CANDIDATES, None]
        bottoms = np.argsort(seconds)[None, :_CANDIDATES]
        margins = np.hypot(firsts[tops] - scores[tops], seconds[bottoms] - scores[bottoms])
        return float(np.where(tops == bottoms, -np.inf, scores[tops] - scores[bottoms] + sign * margins).max())

    with np.errstate(invalid="ignore"):
        low = differences(corrected[:, 0], corrected[:, 1], -1)
        high = differences(usual[:, 1], usual[:, 0], 1)
    return low if low > 0 else 0.0, math.inf if math.isnan(high) else high

"""Several models on the same rows: their scores, and the test that suits each pair."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .._core.types import FloatArray
from .._scoring.names import LOSSES
from .._scoring.tallies.tally import Pair, Tally
from .._stats import influence, loss_intervals, paired, paired_scores
from .._stats.basis import CLUSTERED, WEIGHTED, NoIntervalError, basis_or_reason, statement
from .._stats.intervals import Interval, in_range, interval_if_possible, tail_of
from .._stats.jackknife import EachCluster, Spread
from .._stats.paired import PairedTest
from .._stats.paired_scores import Allowance, RowChanges
from .._stats.proportions import holm
from .._stats.ranking_intervals import telling_clusters
from .comparison import SHARES_RIGHT, Comparison, Testing, allowance_of
from .matrix import ConfusionMatrix
from .sweep import Sweep

#: From the positions of two models to their comparison.
Pairs = dict[tuple[int, int], Comparison]


class PairedModels:
    """For a tally without slices."""

    def __init__(self, tally: Tally, testing: Testing) -> None:
        self._tally = tally
        self.testing = testing
        self._tail = tail_of(testing.level)
        self._sweeps = [model.each_sweep[0] for model in tally.models]
        self.results: list[Any] = list(map(ConfusionMatrix._of, tally.matrices))
        for counts in self._sweeps:
            is_of_rows = counts.clusters is not None and counts.clusters.kind == "rows"
            self.results.append(Sweep._of(replace(counts, clusters=None) if is_of_rows else counts))
        self.scores: list[float] = [testing.metric(result) for result in self.results]
        self._basis = basis_or_reason(self.results[0]._counts, testing.frequencies)
        self.note = statement(self.results[0]._counts, self._basis, "Intervals and tests")

    def check(self) -> None:
        """Raise if the caller's own weights or clusters allow no test. Samples that nobody named only get none."""
        clusters = self.results[0]._counts.clusters
        if isinstance(self._basis, NoIntervalError) and (clusters is None or clusters.kind == "ids"):
            raise self._basis

    def interval(self, model: int) -> Interval:
        metric, level, resamples, seed, frequencies = self.testing
        result = self.results[model]
        if isinstance(result, Sweep):
            return result._shown_interval(metric.method, frequencies, level)
        return interval_if_possible(result, metric, frequencies, level, resamples, seed)

    def all_pairs(self) -> Pairs:
        """A bootstrap of every pair would take too long, so that is left for where the jackknife cannot tell."""
        return {pair: self.compare(*pair, is_one_of_many=True) for pair in combinations(range(len(self.scores)), 2)}

    def compare(self, a: int, b: int, is_one_of_many: bool = False) -> Comparison:
        metric = self.testing.metric
        difference = self.scores[b] - self.scores[a]
        if self._sweeps:
            only_a, only_b = (None, None)
        else:
            only_a, only_b = self._tally.alone(a, b)
        if self._basis == "rows" and only_a is not None and only_b is not None:
            only_a = int(only_a)
            only_b = int(only_b)
        low, high, p_value, error, method, plain = PairedTest(math.nan, math.nan, math.nan, math.nan, "")
        if not isinstance(self._basis, NoIntervalError):
            method = "mcnemar"
            if metric.method not in SHARES_RIGHT:
                method = "jackknife" if self._sweeps else "bootstrap"
        if method and math.isfinite(difference):
            if metric.method in LOSSES:
                found = self._of_losses(a, b)
            elif self._sweeps:
                found = self._of_scores(a, b)
            else:
                found = self._of_labels(a, b, is_one_of_many)
            low, high, p_value, error, method, plain = found
            if p_value >= 2 * self._tail:
                # An exact test is stricter than its interval, and the two must not contradict each other.
                low = min(low, 0)
                high = max(high, 0)
            low, high = in_range(difference, low, high, (-self._width, self._width))
        scores = (self.scores[a], self.scores[b], only_a, only_b)
        about = (str(metric), method, self.testing.level)
        results = self.results[a], self.results[b]
        return Comparison(
            difference, low, high, p_value, *scores, *about, *results, None, error, self.note, plain, self._rows
        )

    @property
    def _rows(self) -> int | None:
        first = self.results[0]
        return int(first.total) if self._basis == "rows" or self.testing.frequencies else first._counts.counted_rows

    @property
    def _width(self) -> float:
        low, high = self.testing.metric.limits
        return high - low

    def _of_labels(self, a: int, b: int, is_one_of_many: bool) -> PairedTest:
        metric, _, resamples, seed, _ = self.testing
        first = self.results[a]
        tail = self._tail
        difference = self.scores[b] - self.scores[a]
        is_share = metric.method in SHARES_RIGHT
        if self._basis in CLUSTERED:
            found = paired.by_jackknife(difference, self._by_cluster[b] - self._by_cluster[a], tail, self._width)
            if not is_share or self._basis in WEIGHTED:
                return found
            # Clusters tell no more than their rows would.
            of_rows = self._mcnemar(a, b)
            ends = min(found.low, of_rows.low), max(found.high, of_rows.high)
            return found._replace(low=ends[0], high=ends[1], p_value=max(found.p_value, of_rows.p_value))
        if is_share and self._basis == "rows":
            return self._mcnemar(a, b)
        if is_share:
            return paired.by_weights(self._pair(a, b), metric.direction, tail)
        spread = None
        if is_one_of_many and self._basis == "rows" and self._tally.joint is not None:
            spread = Spread.of(self._by_row[b] - self._by_row[a], self._tally.joint.amounts)
        elif self._basis == "weights" and metric.average in ("macro", "weighted") and len(first.labels) > 2:
            spread = paired.spread_of_weighted_rows(first, self._pair(a, b), metric)
        if spread is not None and spread.error > 0:
            return PairedTest.of(difference, spread, tail, "jackknife")
        return paired.by_bootstrap(first, self._pair(a, b), metric, difference, tail, resamples, seed)

    def _mcnemar(self, a: int, b: int) -> PairedTest:
        lost, gained = self._tally.alone(a, b)[:: self.testing.metric.direction]
        return paired.mcnemar(lost, gained, self.results[a].total, self._tail)

    def _pair(self, a: int, b: int) -> Pair:
        pair = self._tally.pair(a, b)
        if self._basis == "weights":
            return pair
        return pair._replace(squares=None)

    @cached_property
    def _by_row(self) -> list[FloatArray]:
        """For each model, how its score changes without one row of each combination."""
        joint = self._tally.joint
        metric = self.testing.metric
        assert joint is not None
        assert joint.cells is not None
        models = zip(self.results, joint.cells[1:], strict=True)
        return [paired.without_each_row(cm, metric, joint.cells[0], pred, joint.amounts) for cm, pred in models]

    @cached_property
    def _by_cluster(self) -> list[FloatArray]:
        """For each model, how its score changes without each cluster. A grid's rows are in buckets."""
        metric = self.testing.metric
        if not self._sweeps:
            return [EachCluster(cm).changes([metric])[0] for cm in self.results]
        each = [counts.clusters.entries for counts in self._sweeps if counts.clusters]
        return [influence.without_each_cluster(entries, metric.method) for entries in each]

    @cached_property
    def _by_scored_row(self) -> list[RowChanges]:
        name = self.testing.metric.method
        are_weights = self._basis == "weights"
        return [RowChanges.of(counts, name, are_weights) for counts in self._sweeps]

    @cached_property
    def _allowances(self) -> list[Allowance]:
        return [allowance_of(sweep, self.testing.metric.method, self._basis == "weights") for sweep in self.results]

    def _of_losses(self, a: int, b: int) -> PairedTest:
        assert not isinstance(self._basis, NoIntervalError)
        name = self.testing.metric.method
        (low_a, high_a), (low_b, high_b) = (self.results[model].bounds(name) for model in (a, b))
        difference = self.scores[b] - self.scores[a]
        margins = max(0, difference - (low_b - high_a)), max(0, high_b - low_a - difference)
        sweeps = self._sweeps[a], self._sweeps[b]
        return loss_intervals.paired(sweeps, name, difference, margins, self._basis, self._tail)

    def _of_scores(self, a: int, b: int) -> PairedTest:
        """Rows that are all held get DeLong's test, or for average precision the jackknife of single rows."""
        counts = self._sweeps[a]
        assert counts.clusters is not None
        method = "jackknife"
        if self._basis in CLUSTERED or not counts.clusters.are_single_rows:
            changes = self._by_cluster[b] - self._by_cluster[a]
            spread = Spread.of(changes).resting_on(telling_clusters(counts.clusters.entries))
        elif self._basis == "weights":
            parts = self._by_scored_row[b].minus(self._by_scored_row[a])
            spread = Spread.of(np.concatenate([changes * weights for changes, weights in parts]))
        else:
            parts = self._by_scored_row[b].minus(self._by_scored_row[a])
            error = math.sqrt(sum((changes**2 * rows).sum() for changes, rows in parts))
            spread = Spread(error, float(counts.histograms[0].positives.sum()) - 1)
            if self.testing.metric.method == "roc_auc":
                spread = Spread(error, math.inf)
                method = "delong"
        difference = self.scores[b] - self.scores[a]
        return paired_scores.judged(difference, spread, self._allowances[a], self._allowances[b], self._tail, method)


def corrected(families: Sequence[Pairs]) -> list[Pairs]:
    """With one correction for all of their tests together."""
    adjusted = iter(holm([each.p_value for pairs in families for each in pairs.values()]))
    return [
        {pair: each._replace(adjusted_p_value=next(adjusted)) for pair, each in pairs.items()} for pairs in families
    ]

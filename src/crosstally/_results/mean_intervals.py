"""The interval of a mean over slices. What it takes as random depends on how the rows were sliced."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.grouping import distinct_values
from .._core.types import Array, FloatArray
from .._scoring.names import RANKINGS, Metric
from .._scoring.overall_metrics import Metrics
from .._scoring.tallies.clusters import Clusters
from .._scoring.tallies.counts import Counts
from .._stats import influence, means
from .._stats.basis import CLUSTERED, NoIntervalError, basis_of
from .._stats.intervals import Interval, in_range, share, tail_of
from .._stats.jackknife import EachCluster, Spread
from .._stats.means import Mean, SliceChanges
from .slice_stores import Matrices, Slices
from .slicing import Slicing


class MeanOverSlices:
    def __init__(self, slices: Slices[Any], metric: Metric, scores: FloatArray, frequencies: bool | None) -> None:
        """The `scores` are those that enter the mean, and NaN for the slices that stay out of it."""
        self._slices = slices
        self._metric = metric
        self._scores = scores
        self._defined = np.flatnonzero(~np.isnan(scores))
        self._frequencies = frequencies

    def interval(self, estimate: float, slicing: Slicing, level: float) -> Interval:
        tail = tail_of(level)
        pooled = self._slices.example(self._slices.total, self._metric)
        has_clusters = basis_of(pooled, self._frequencies) in CLUSTERED
        if not math.isfinite(estimate):
            return Interval(estimate, math.nan, math.nan, "jackknife" if has_clusters else "mover", level)

        method = "jackknife"
        if not has_clusters or pooled.clusters is None:
            method = "mover"
            ends = self._with_bias(means.of_independent(*self._intervals(level)))
        elif pooled.clusters.only_pooled:
            ends, method = self._over_labels(estimate, pooled.clusters, level)
        elif slicing.kind == "samples" and pooled.clusters.kind == "samples":
            scores = self._scores[self._defined]
            ends = means.of_values(scores, np.ones(len(scores))).bounds(self._extremes, tail)
        else:
            ends = self._by_clusters(estimate, pooled.clusters, tail)
        return Interval(estimate, *in_range(estimate, *ends, self._metric.limits), method, level)

    @property
    def _extremes(self) -> tuple[float, float]:
        """Where a score has no limit, the furthest that a slice has stands in."""
        seen = np.nanmin(self._scores), np.nanmax(self._scores)
        low, high = (
            limit if math.isfinite(limit) else float(end) for limit, end in zip(self._metric.limits, seen, strict=True)
        )
        return low, high

    def _intervals(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The scores that enter the mean, and the ends of each. One that stands in for an undefined score has any."""
        slices = self._slices
        own = slices.scores(self._metric)
        ends = slices.intervals(self._metric, own, self._defined, self._frequencies, level)
        ends[np.isnan(own[self._defined])] = self._extremes
        for at in self._defined[np.isnan(ends).any(axis=1)][:1].tolist():
            result = slices[slices.axis.labels[at]]
            raise NoIntervalError(slices.why_not_shown(result, self._metric, self._frequencies))
        return self._scores[self._defined], ends

    def _with_bias(self, ends: tuple[float, float]) -> tuple[float, float]:
        metric = self._metric
        pooled = self._slices.total
        is_proportion = isinstance(pooled, Metrics) and share(pooled, metric) is not None and metric.method != "f1"
        if (is_proportion and not pooled._counts.weighted) or metric.method in ("roc_auc", "brier", "log_loss"):
            return ends
        rows = self._slices.denominators(metric)[self._defined]
        if pooled._counts.squares is not None and not self._frequencies:
            rows = np.nan_to_num(rows**2 / self._slices.denominators(metric, squared=True)[self._defined].clip(1e-300))
        bias = means.bias_of(rows) * np.ptp(self._extremes)
        return ends[0] - bias, ends[1] + bias

    def _over_labels(self, estimate: float, clusters: Clusters, level: float) -> tuple[tuple[float, float], str]:
        """The labels are given, and the rows of the table are random. Their errors in one row may go together."""
        scores, each = self._intervals(level)
        if not set(clusters.entries.keys) <= set(self._slices) or not isinstance(self._slices, Matrices):
            # This holds however closely they do.
            low, high = each.mean(axis=0)
            return (min(low, estimate), max(high, estimate)), "mean of bounds"
        labelled = replace(clusters, only_pooled=False).holding(clusters.entries)
        changes = []
        for at, key in enumerate(self._slices):
            counts = self._slices.counts_at(at).bare()
            counts.clusters = labelled.select(key)
            changes.append(self._changes(at, counts))
        margin = Spread.of(means.changes_of_mean(self._scores, changes)).margin(tail_of(level))
        # Rows tell no more than their labels would if those were independent.
        low, high = means.of_independent(scores, each)
        return self._with_bias((min(low, estimate - margin), max(high, estimate + margin))), "jackknife"

    def _by_clusters(self, estimate: float, pooled: Clusters, tail: float) -> tuple[float, float]:
        """A slice that lies in one cluster, as a patient's image does, leaves the mean with that cluster."""
        slices = self._slices
        changes = []
        for at, result in enumerate(slices.values()):
            counts = slices.example(result, self._metric)
            if counts.clusters is not None and counts.clusters.entries.size:
                changes.append(self._changes(at, counts, pooled.entries.buckets))
            else:
                changes.append(SliceChanges(np.zeros(0, np.int64), np.zeros(0)))
        found = means.changes_of_mean(self._scores, changes)
        are_within = np.array([len(each.clusters) == 1 for each in changes])[self._defined]
        mean = Mean(estimate, Spread.of(found), len(found))
        ends = mean.bounds(self._extremes, tail)
        if are_within.all():
            return ends
        return self._with_bias(ends)

    def _changes(self, position: int, counts: Any, buckets: int = 0) -> SliceChanges:
        clusters: Clusters = counts.clusters
        if buckets and buckets != clusters.entries.buckets:
            clusters = clusters.changed(lambda entries: entries.folded(buckets))
        ids = distinct_values(clusters.entries.clusters)
        if len(ids) < 2:
            return SliceChanges(ids, np.full(len(ids), math.nan))
        return SliceChanges(ids, self._scores[position] + self._without_each(counts, clusters))

    def _without_each(self, counts: Any, clusters: Clusters) -> Array:
        if isinstance(counts, Counts):
            counts = counts.bare()
            counts.clusters = clusters
            return EachCluster(Metrics(counts)).changes([self._metric])[0]
        if self._metric.method not in RANKINGS or self._metric.arguments.keys() - {"label"}:
            raise NoIntervalError(
                f"The mean {self._metric} has no interval where a slice has rows of several clusters."
            )
        return influence.without_each_cluster(clusters.entries, self._metric.method)

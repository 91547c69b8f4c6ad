"""From the histograms that have an axis of clusters to the `Clusters` of a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crosstally_kernels.contract import HIT, MISS, Channel

from ..._core.histogram import Histogram, is_constant, total
from ..._core.types import Array, Label
from ..._scoring.tallies.clusters import BUCKETS_ON_A_GRID, Clusters, merged
from ..._scoring.tallies.entries import NEAR_MISS, NEGATIVE, NO_ANSWER, OTHER, POSITIVE, UNSLICED, Entries
from ..._scoring.tallies.tally import Tally
from ..question.clusters import CLUSTER, MOST_CLASSES, Kept
from ..question.projections import (
    IS_POSITIVE,
    RANK,
    SCORE,
    SCORE_CLASS,
    SINGLE,
    SLICE,
    TRUTH,
    Name,
    outcome_of,
    pred_of,
)
from .counted import Counted
from .scores import with_scores


def with_clusters(tally: Tally, counted: Counted, model: int) -> Tally:
    """For the sweeps of one model."""
    assert tally.sweep is not None
    clusters = clusters_of(counted, model, tally.sweep.bits)
    if clusters is None:
        return tally
    if tally.sweeps is None:
        return replace(tally, sweep=replace(tally.sweep, clusters=clusters))
    sweeps = {key: replace(each, clusters=clusters.select(key)) for key, each in tally.sweeps.items()}
    pooled = replace(tally.sweep, clusters=clusters if clusters.only_pooled else None)
    return replace(tally, sweep=pooled, sweeps=sweeps)


def clusters_of(counted: Counted, model: int, bits: int | None = None) -> Clusters | None:
    """`bits` are those of a sweep's grid."""
    facts = counted.facts
    ways = sorted((kept for kept in facts.groupings if isinstance(kept, Kept)), key=str)
    clusters = merged(*(Clusters(kept.kind, (), kept.lack, facts.numbered, kept.only_pooled) for kept in ways))
    if clusters is None or clusters.lack:
        return clusters
    if clusters.kind == "samples" and counted.classes.size > MOST_CLASSES:
        return clusters.lacking("classes")
    if counted.query.sweep == "fine":
        clusters = replace(clusters, may_coarsen=True)
    else:
        clusters = clusters.on_grid(bits)
    named = {name: parts for name, parts in counted.parts.items() if name.grouping and name.model == model}
    entries = tuple(entries_of(name, part) for name, parts in named.items() for part in _added_up(parts))
    are_in_order = all(name.is_paged and name.bits == bits and _are_dense(parts) for name, parts in named.items())
    if are_in_order and len(entries) == 1 and entries[0].buckets == BUCKETS_ON_A_GRID:
        # The cells of one grid need not be grouped again.
        return clusters.holding(entries[0])
    return replace(clusters, parts=entries)


def _added_up(parts: Sequence[Histogram]) -> Sequence[Histogram]:
    """Single rows stay in their parts, since their sum would only be a copy."""
    if parts[0].axes[CLUSTER] is None:
        return parts
    return [total(parts)]


def _are_dense(parts: Sequence[Histogram]) -> bool:
    return all(part.bins is None for part in parts)


def entries_of(name: Name, histogram: Histogram) -> Entries:
    assert isinstance(name.grouping, Kept)
    if name.kind == "scores":
        found = with_scores(name, histogram, np.float64)
    else:
        found = histogram.sparse()
    if found.is_weighted:
        found = found.where(found.channel(Channel.WEIGHT) > 0)
    ids = found.axes[CLUSTER]
    if ids is None:
        clusters = found.entries(CLUSTER)
    else:
        clusters = np.array(ids.labels, np.int64)[found.entries(CLUSTER)]
    truth, pred, classes = _sides(name, found)

    is_sliced = SLICE in found.axes
    return Entries(
        clusters,
        _signed(found.entries(SLICE)) if is_sliced else np.broadcast_to(np.int8(0), found.size),
        truth,
        pred,
        found.channel(Channel.WEIGHT),
        found.axis(SLICE).labels if is_sliced else UNSLICED,
        classes,
        # The scores may be the caller's. Those of single rows outlast no call, and so need no copy.
        np.array(found.entries(SCORE), copy=ids is not None) if name.kind == "scores" else None,
        name.grouping.buckets,
    )


def _signed(bins: Array) -> Array:
    if is_constant(bins):
        return np.broadcast_to(np.int64(bins[:1]), len(bins))
    return bins.astype(np.int32)


def _sides(name: Name, found: Histogram) -> tuple[Array, Array, Sequence[Label]]:
    """The truth, the prediction and the classes, as `Entries` has them."""
    others = np.broadcast_to(np.int8(OTHER), found.size)
    pred = pred_of(name.model)
    if name.kind == "scores":
        sides = np.where(found.entries(IS_POSITIVE), np.int8(POSITIVE), np.int8(NEGATIVE))
        classes = found.axis(SCORE_CLASS)
        if classes.equals(SINGLE):
            return others, sides, ()
        return _signed(found.entries(SCORE_CLASS)), sides, classes.labels
    if name.kind == "ranks":
        return others, NEAR_MISS - _signed(found.entries(RANK)), ()
    if name.kind == "false alarms":
        return others, _signed(found.entries(pred)), found.axis(pred).labels

    truth = _signed(found.entries(TRUTH))
    classes = found.axis(TRUTH)
    if name.kind == "cells":
        predicted = _signed(found.entries(pred))
        return truth, np.where(predicted < classes.size, predicted, NO_ANSWER), classes.labels
    outcomes = found.entries(outcome_of(name.model))
    return truth, np.select([outcomes == HIT, outcomes == MISS], [truth, OTHER], NO_ANSWER), classes.labels

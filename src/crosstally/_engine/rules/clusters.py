"""From the histograms that have an axis of clusters to the `Clusters` of a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crosstally_kernels.contract import HIT, MISS, Channel
from crosstally_kernels.grid import bins_of, edges_of

from ..._core.axis import Axis
from ..._core.clusters import BUCKETS_ON_A_GRID, COARSER_GRIDS, MOST_ENTRIES, Clusters, merged
from ..._core.entries import NEAR_MISS, NEGATIVE, NO_ANSWER, OTHER, POSITIVE, UNSLICED, Entries
from ..._core.histogram import Histogram, total
from ..._core.types import Array
from ..question.clusters import CLUSTER, MOST_CLASSES, Grouping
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


def clusters_of(counted: Counted, model: int, bits: int | None = None) -> Clusters | None:
    """`bits` are those of a sweep's grid."""
    facts = counted.facts
    clusters = merged(
        *(
            Clusters(kind, (), lack, facts.numbered, only_pooled)
            for kind, only_pooled, lack in sorted(facts.groupings, key=str)
        )
    )
    if clusters is None or clusters.lack:
        return clusters
    if clusters.kind == "samples" and counted.classes.size > MOST_CLASSES:
        return clusters.lacking("classes")
    clusters = replace(clusters, may_coarsen=True) if counted.query.sweep == "fine" else clusters.on_grid(bits)
    named = {name: parts for name, parts in counted.parts.items() if name.grouping and name.model == model}
    entries = tuple(entries_of(name, total(parts)) for name, parts in named.items())
    are_in_order = all(name.is_paged and name.bits == bits and _are_dense(parts) for name, parts in named.items())
    if are_in_order and len(entries) == 1 and entries[0].buckets == BUCKETS_ON_A_GRID:
        # The cells of one grid need not be grouped again.
        return clusters.holding(entries[0])
    return replace(clusters, parts=entries)


def _are_dense(parts: Sequence[Histogram]) -> bool:
    return all(part.bins is None for part in parts)


def entries_of(name: Name, histogram: Histogram) -> Entries:
    assert isinstance(name.grouping, Grouping)
    found = with_scores(name, histogram, np.float64) if name.kind == "scores" else histogram.sparse()
    if found.is_weighted:
        found = found.where(found.channel(Channel.WEIGHT) > 0)
    ids = found.axes[CLUSTER]
    clusters = found.entries(CLUSTER) if ids is None else np.array(ids.labels, np.int64)[found.entries(CLUSTER)]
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
        # A copy, since these may be the caller's.
        np.array(found.entries(SCORE)) if name.kind == "scores" else None,
        name.grouping.buckets,
    )


def coarsened(scores: Histogram) -> Histogram:
    """The scores of some clusters, with one entry for each, on as fine a grid as `Clusters` may keep."""
    values = scores.entries(SCORE)
    for bits in (None, *COARSER_GRIDS):
        values = values if bits is None else edges_of(bins_of(values, bits), bits)[0]
        distinct, bins = np.unique(values, return_inverse=True)
        scores = scores.with_axis(SCORE, Axis(range(len(distinct))), bins).grouped()
        values = distinct[scores.entries(SCORE)]
        if scores.size <= MOST_ENTRIES:
            break
    return scores.with_axis(SCORE, None, values)


def _signed(bins: Array) -> Array:
    return np.broadcast_to(np.int64(bins[:1]), len(bins)) if bins.strides == (0,) else bins.astype(np.int32)


def _sides(name: Name, found: Histogram) -> tuple[Array, Array, object]:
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

"""Keep each cluster's scores apart, beside the sweep of all rows."""

from dataclasses import replace

import numpy as np

from .._core.axis import Axis
from .._core.clusters import Clusters
from .._core.entries import NEGATIVE, OTHER, POSITIVE, UNSLICED, Entries
from .._core.types import Array
from .._inputs.codes import Codes, Membership, widened
from .cluster_counts import MOST_SHORT_LABELS, MOST_TABLE_LABELS, admitted, lack_of
from .score_store import ScoredRows


def admitted_to_a_sweep(member: Membership, held: Clusters | None, width: int) -> Clusters:
    """However long a sample is, its scores take far longer apart than together."""
    is_costly = member.labels * width > (MOST_TABLE_LABELS if member.only_pooled else MOST_SHORT_LABELS)
    return admitted(member, held, lack_of(member, width, is_costly))


def with_scores(held: Clusters, member: Membership, ids: Array, rows: ScoredRows, classes: Axis) -> Clusters:
    """The rows have been counted, and any slices of theirs have a dictionary."""
    size, width = rows.scores.shape
    keys, slices = UNSLICED, np.zeros(size, np.int8)
    if isinstance(rows.slices, Codes) and not member.only_pooled:
        slices, keys = rows.slices.values, rows.slices.labels  # type: ignore[assignment]
    columns = np.arange(width, dtype=np.int16 if width < 2**15 else np.int32)
    is_positive = (rows.truth[:, None] == columns).ravel()
    entries = Entries(
        ids.repeat(width),
        slices.repeat(width),
        np.full(size, OTHER, np.int8) if width == 1 else np.tile(columns, size),
        np.where(is_positive, np.int8(POSITIVE), np.int8(NEGATIVE)),
        np.broadcast_to(np.int64(1), size * width) if rows.weights is None else widened(rows.weights).repeat(width),
        keys,
        () if width == 1 else classes.labels,
        rows.scores.flatten(),
    )
    return held.with_parts([entries if rows.weights is None else entries.where(entries.amounts > 0)], member.numbered)


def in_bounded_memory(held: Clusters) -> Clusters:
    """For the second pass of "auto", in which the grid follows the scores."""
    return held if held.may_coarsen else replace(held, may_coarsen=True)

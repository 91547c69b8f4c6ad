"""New names for classes, which merge those that get the same one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError, Words, show
from .._core.labels import as_label, declared_labels, show_some, sorted_union
from .._scoring.tallies.clusters import Clusters
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.entries import NEAR_MISS, Entries, moved


def relabelled(counts: Counts, names: Any) -> Counts:
    if not isinstance(names, Mapping):
        raise InputError(f"relabel takes a dict from old names to new ones, not {show(names)}.")
    new = {as_label(old, "relabel"): as_label(name, "relabel") for old, name in names.items()}
    old = counts.classes.labels
    if new and old and new.keys().isdisjoint(old):
        raise InputError(f"None of {show_some(new)} is among the classes ({show_some(old)}).")
    renamed = [new.get(label, label) for label in old]
    if len({isinstance(label, str) for label in renamed}) > 1 and (left := [each for each in old if each not in new]):
        raise InputError(f"The classes would mix text and numbers, because {show_some(left)} got no name.")
    classes = Axis(declared_labels(list(dict.fromkeys(renamed))))

    # Numbers have an order of their own, which only a declared one overrides.
    is_sorted = not (counts.ordered or classes.is_text)
    if classes.size == len(old):
        result = counts.copy()
    else:
        result = _merged(counts, classes, classes.positions(renamed))
    result.classes = classes
    result.pooled = counts.pooled and relabelled(counts.pooled, names)
    result.squares = counts.squares and relabelled(counts.squares, names)
    result.clusters = counts.clusters and _relabelled_clusters(counts.clusters, new, classes.size < len(old))
    result.fractional = counts.fractional
    result.rows = counts.rows
    result.defaulted = counts.defaulted
    result.ordered = counts.ordered or (counts.classes.consecutive is not None and not is_sorted)
    if counts.ignore_index in old:
        ignored = new.get(counts.ignore_index, counts.ignore_index)
    else:
        ignored = counts.ignore_index
    # A class that has real rows must not stay out of averages.
    if renamed.count(ignored) == (counts.ignore_index in old):
        result.ignore_index = ignored
    else:
        result.ignore_index = None
    if not is_sorted:
        return result
    return result.laid_out(Axis(sorted_union(classes.labels)))


def _relabelled_clusters(clusters: Clusters, names: Mapping[Any, Any], merges: bool) -> Clusters:
    if merges and not clusters.lack and not clusters.entries.has_cells:
        return clusters.lacking("merged")

    def renamed(entries: Entries) -> Entries:
        labels = [names.get(label, label) for label in entries.classes]
        classes = Axis(tuple(dict.fromkeys(labels)))
        truth, pred = (moved(side, classes.positions(labels)) for side in (entries.truth, entries.pred))
        entries = entries._replace(truth=truth, pred=pred, classes=classes.labels)
        if not merges:
            return entries
        return entries.where(pred > NEAR_MISS)

    return clusters.changed(renamed)


def _merged(counts: Counts, classes: Axis, targets: Any) -> Counts:
    if counts.margins:
        raise InputError(
            "Merging classes needs the cells, but only margins were kept.", Words("count with {keep:cells}")
        )
    # The ranks of merged classes are not known.
    like = Counts(Axis(()), ignore_index=counts.ignore_index, weighted=counts.weighted)
    result = like.blank(classes, False, counts.buffer.dtype, counts.slices)
    rows = np.append(targets, classes.size)
    cells: Any = (slice(None), rows[:, None], targets)
    np.add.at(result.tables, cells, counts.tables)
    result.dropped_by_slice[:] = counts.dropped_by_slice
    result.invalid_values = counts.invalid_values
    return result

"""The result of a run, and how it adds to results that were counted elsewhere."""

from dataclasses import replace

import numpy as np

from ..._core.axis import Axis
from ..._core.errors import InputError, show
from ..._core.labels import both_orders, show_some, sorted_keys, sorted_union
from ..._core.sizes import grid_bits
from ..._core.types import Orders
from ..._inputs.dimensions import ArgMax, Cut
from ..._inputs.query import Query
from ..._scoring.grid_error import is_too_coarse
from ..._scoring.tallies.counts import Counts
from ..._scoring.tallies.sweep_counts import SweepCounts, sum_of
from ..._scoring.tallies.tally import Tally, of_models
from ..rules.weights import check_weights
from .clusters import clusters_of, with_clusters
from .counted import Counted
from .matrices import joint_of, matrices_of, zeros
from .sweeps import is_exact, sweeps_of

MIXED_SCORES = "Some batches have one score a row, and others a score for each class."


def result_of(counted: Counted) -> Tally:
    if counted.facts.is_weighted:
        check_weights([*counted.of("cells"), *counted.of("by truth")])
    matrices = [matrices_of(counted, model) for model in counted.models]
    if counted.query.sweep:
        sweeps = [
            with_clusters(sweeps_of(counted, model, counts), counted, model) for model, counts in enumerate(matrices)
        ]
        return sweeps[0] if len(sweeps) == 1 else of_models(sweeps)  # type: ignore[return-value]
    for model, counts in enumerate(matrices) if counted.facts.groupings else ():
        counts.clusters = clusters_of(counted, model)
    return Tally(tuple(matrices), joint_of(counted) if len(matrices) > 1 else None, orders=counted.facts.orders)


def check_fits(tally: Tally, query: Query) -> None:
    """For a result of one model that was counted elsewhere."""
    for sweep in tally.each_sweep:
        _check_sweep_fits(sweep, query)
    for counts in tally.matrices:
        zeros(query, Axis(()), False, np.int64, None).check_addable(counts)
        check_declared(counts.classes, query)


def check_declared(classes: Axis, query: Query) -> None:
    declared = query.declared
    if declared is None or classes is declared:
        return
    for at in np.flatnonzero(declared.positions(classes.labels) == declared.size)[:1]:
        raise InputError(f"Cannot merge the class {show(classes.labels[at])}, which this accumulator does not declare.")


def _check_sweep_fits(counts: SweepCounts, query: Query) -> None:
    if counts.ignore_index != query.ignore:
        problem = f"Cannot merge a sweep with ignore_index {counts.ignore_index!r} into one with {query.ignore!r}."
        raise InputError(problem)
    if counts.is_blank:
        return
    labels = counts.classes.labels
    positive = None
    if counts.positive is not None:
        positive = labels[counts.positive]
    models = query.dimensions.models
    if models and isinstance(models[0], ArgMax) != (positive is None):
        raise InputError(MIXED_SCORES)
    wanted = next((model.positive for model in models if isinstance(model, Cut)), query.positive)
    if wanted is not None and positive != wanted:
        problem = f"Cannot merge a sweep of {show(positive)} into an accumulator whose positive is {show(wanted)}."
        raise InputError(problem)
    if query.declared and not counts.provisional and set(query.declared.labels) != set(labels):
        theirs = show_some(labels)
        ours = show_some(query.declared.labels)
        raise InputError(f"Cannot merge a sweep of the classes {theirs} into an accumulator that has {ours}.")


def added(first: Tally, second: Tally, query: Query) -> Tally:
    """Results of one model. If only one has slices, any rows of the other form the slice None."""
    if (first.slices is None) != (second.slices is None):
        first, second = (each if each.slices is not None else _as_slices(each) for each in (first, second))
    orders = both_orders(first.orders, second.orders)
    if query.sweep:
        return replace(_added_sweeps(first, second), orders=orders)
    return Tally((_added_matrices(first.matrices[0], second.matrices[0], query, orders),), orders=orders)


def _as_slices(tally: Tally) -> Tally:
    sliced = tally.as_slice(None)
    if tally.has_rows:
        return sliced
    return sliced.only(Axis(()))


def _added_matrices(first: Counts, second: Counts, query: Query, orders: Orders) -> Counts:
    classes = query.declared or Axis(sorted_union(first.classes.labels, second.classes.labels))
    query.check_classes(classes)
    slices = first.slices
    if slices is not None and second.slices is not None and not slices.equals(second.slices):
        slices = Axis(sorted_keys([*slices.labels, *second.slices.labels], "by", orders))
        query.check_slices(classes.size, slices.size)
    has_margins = query.keeps_margins(classes.size, 1 if slices is None else slices.size)
    total = first.plus_on(second, classes, slices, has_margins, pools=not query.keeps_margins(classes.size))
    total.ordered = query.declared is not None
    return total


def _added_sweeps(first: Tally, second: Tally) -> Tally:
    assert first.sweep is not None
    assert second.sweep is not None
    sweeps = None
    if first.sweeps is not None and second.sweeps is not None:
        sweeps = {**first.sweeps, **second.sweeps}
        sweeps |= {key: sum_of([first.sweeps[key], second.sweeps[key]]) for key in first.sweeps.keys() & second.sweeps}
        sorted_keys(list(sweeps), "by")
    arg_max = (
        first.arg_max.plus(second.arg_max) if first.arg_max and second.arg_max else first.arg_max or second.arg_max
    )
    return Tally(sweep=sum_of([first.sweep, second.sweep]), sweeps=sweeps, arg_max=arg_max)


def within_the_limit(tally: Tally, query: Query) -> Tally:
    """A sum of sweeps that is too large to stay exact goes on the grid, unless "auto" finds that too coarse."""
    sweeps = tally.each_sweep
    rows = sum(map(_size, sweeps))

    def limited(counts: SweepCounts) -> SweepCounts:
        width = len(counts.histograms)
        if is_exact(query, rows, width) or not counts.exact:
            return counts
        on_grid = replace(counts.on_grid(grid_bits(width)), automatic=query.sweep == "auto")
        if is_too_coarse(on_grid):
            return counts
        return on_grid

    by_key = tally.sweeps and {key: limited(counts) for key, counts in tally.sweeps.items()}
    if not sweeps:
        return tally
    return replace(tally, sweep=limited(sweeps[0]), sweeps=by_key)


def _size(sweep: SweepCounts) -> int:
    if sweep.weighted:
        return max(len(each.thresholds) for each in sweep.histograms)
    return int(sweep.total)

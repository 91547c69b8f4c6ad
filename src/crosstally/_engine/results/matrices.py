"""From histograms to the matrices of a result. Unanswered and dropped rows are read off their cells."""

from collections.abc import Sequence

import numpy as np

from crosstally_kernels.contract import FRACTION, HIT, MISS, OVERFLOW, Channel

from ..._core.axis import Axis
from ..._core.histogram import Histogram, sum_type, total
from ..._core.sizes import near_miss_size
from ..._core.types import Array
from ..._inputs.query import Query
from ..._scoring.tallies.counts import Counts
from ..._scoring.tallies.tally import Joint
from ..question.projections import SINGLE, SLICE, TRUTH, outcome_of, pred_of
from .counted import Counted

_OUTCOMES = Axis(range(OVERFLOW + 1))


def zeros(query: Query, classes: Axis, margins: bool, dtype: type, slices: Axis | None) -> Counts:
    """Counts of no rows."""
    ordered = query.declared is not None
    return Counts(classes, margins, dtype, slices, ordered=ordered, ignore_index=query.ignore, top_k=query.top_k)


def matrices_of(counted: Counted, model: int) -> Counts:
    facts = counted.facts
    parts = [*counted.of("cells", model), *counted.of("by truth", model)]
    counts = _counts(counted, model, Channel.WEIGHT, sum_type(parts, Channel.WEIGHT))
    rows = None
    if facts.is_weighted or counted.of("rows"):
        rows = _rows_by_slice(counted, parts)
    if rows is not None and counted.of("rows"):
        counts.dropped_by_slice[:] = _rows_by_slice(counted, counted.of("rows")) - rows
    if facts.invalid_values:
        counts.invalid_values = facts.invalid_values[model]
    else:
        counts.invalid_values = {}
    if rows is None or not facts.is_weighted:
        return counts

    counts.weighted = True
    counts.rows = int(rows.sum()) + counts.dropped
    counts.fractional = facts.is_fractional or any(map(_has_fractions, counted.of("weights")))
    if all(part.has(Channel.SQUARES) for part in parts):
        with np.errstate(over="ignore"):
            squares = _counts(counted, model, Channel.SQUARES, np.float64)
        squares.dropped_by_slice[:] = counts.dropped_by_slice
        # Squares that float64 cannot hold are given up.
        if np.isfinite(squares.buffer).all():
            counts.squares = squares
        else:
            counts.squares = None
    return counts


def _has_fractions(kinds: Histogram) -> bool:
    sums = np.zeros(FRACTION + 1, np.int64)
    kinds.add_to(sums, Channel.ROWS, [kinds.axis(name) for name in kinds.axes])
    return bool(sums[FRACTION])


def _rows_by_slice(counted: Counted, parts: Sequence[Histogram]) -> Array:
    slices = counted.slices or SINGLE
    rows = np.zeros(slices.size, np.int64)
    for part in parts:
        part._replace(channels={Channel.ROWS: part.channels[Channel.ROWS]}).project(SLICE).add_to(
            rows, Channel.ROWS, [slices]
        )
    return rows


def _counts(counted: Counted, model: int, channel: Channel, dtype: type) -> Counts:
    query = counted.query
    classes = counted.classes
    slices = counted.slices or SINGLE
    has_margins = bool(counted.of("by truth", model)) or query.counts_margins(classes.size, slices.size)
    counts = zeros(query, classes, has_margins, dtype, counted.slices)
    cells = counted.of("cells", model)
    if has_margins:
        _add_margins(counts, counted, model, channel)
    for part in () if has_margins else cells:
        _add_cells(counts, part, model, channel, [slices])
    for part in counted.of("ranks", model):
        part.add_to(counts.near_misses_by_slice, channel, [slices, Axis(range(near_miss_size(query.top_k)))])

    if has_margins and counted.slices is not None and not query.keeps_margins(classes.size):
        counts.pooled = zeros(query, classes, False, dtype, None)
        for part in [*counted.of("pooled", model), *(part.project(TRUTH, pred_of(model)) for part in cells)]:
            _add_cells(counts.pooled, part, model, channel, [])
    # A sweep does not keep its matrices, but their cells show whether its columns are in the order of the classes.
    if query.keep == "margins" and not query.sweep:
        return counts.as_margins()
    return counts


def _add_cells(counts: Counts, part: Histogram, model: int, channel: Channel, slices: list[Axis]) -> None:
    tables = counts.tables if slices else counts.tables[0]
    pred = pred_of(model)
    part.add_to(tables[..., :-1, :], channel, [*slices, counts.classes, counts.classes])
    if pred in part.overflows:
        part.select(pred, part.axis(pred).size).add_to(tables[..., -1, :], channel, [*slices, counts.classes])


def _add_margins(counts: Counts, counted: Counted, model: int, channel: Channel) -> None:
    axes = [counted.slices or SINGLE, counts.classes]
    hits, misses, false_alarms, unanswered = counts.tables.transpose(1, 0, 2)
    reduced = [as_margins(part, model) for part in counted.of("cells", model)]
    for part in [*counted.of("by truth", model), *(by_truth for by_truth, _ in reduced)]:
        for outcome, sums in ((HIT, hits), (MISS, misses), (OVERFLOW, unanswered)):
            part.select(outcome_of(model), outcome).add_to(sums, channel, axes)
    for part in [*counted.of("false alarms", model), *(alarms for _, alarms in reduced)]:
        part.add_to(false_alarms, channel, axes)


def as_margins(cells: Histogram, model: int) -> tuple[Histogram, Histogram]:
    """The truth by outcome, and the false alarms. No sum is subtracted, which would round a float's errors away."""
    entries = cells.sparse()
    pred = pred_of(model)
    predicted = entries.entries(pred)
    outcomes = np.where(predicted < entries.axis(pred).size, entries.entries(TRUTH) == predicted, OVERFLOW)
    by_truth = entries.with_axis(outcome_of(model), _OUTCOMES, outcomes).project(SLICE, TRUTH, outcome_of(model))
    return by_truth, entries.where(outcomes == MISS).project(SLICE, pred)


def joint_of(counted: Counted) -> Joint:
    has_cells = counted.query.joint == "cells"
    parts = counted.of("joint")
    if not parts:
        sides = np.zeros((1 + len(counted.models), 0), np.intp)
        return Joint(sides[0], sides[1:] > 0, sides if has_cells else None, sides[0])

    entries = total(parts).sparse().grouped()
    entries = entries.where(entries.channel(Channel.WEIGHT) > 0)
    slices = entries.bins_on(SLICE, counted.slices or SINGLE)
    order = slices.argsort(kind="stable")
    entries = entries.where(order)
    cells = None
    if has_cells:
        cells = np.array([entries.bins_on(name, counted.classes) for name in list(entries.axes)[1:]], np.intp)
        right = cells[1:] == cells[0]
    else:
        right = np.array([entries.entries(outcome_of(model)) == HIT for model in counted.models])
    squares = None
    if entries.is_weighted:
        squares = entries.channel(Channel.SQUARES)
    return Joint(slices[order].astype(np.intp), right, cells, np.array(entries.channel(Channel.WEIGHT)), squares)

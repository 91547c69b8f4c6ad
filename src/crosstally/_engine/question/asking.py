"""The question that a query asks of a block. Each feature is a variable, or one more projection."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from crosstally_kernels import contract
from crosstally_kernels.contract import HIT, OUTSIDE, OVERFLOW, Channel, Grid, Lookup, Outcome, Positions, Weights
from crosstally_kernels.grid import PAGES

from ..._core.axis import Axis
from ..._core.clusters import own_and_buckets
from ..._core.counts import near_miss_size
from ..._core.sweep_counts import grid_bits
from ..._inputs.block import Block
from ..._inputs.clusters import IdTable
from ..._inputs.codes import Codes
from ..._inputs.dimensions import ArgMax
from ..._inputs.query import Query
from . import clusters
from .axes import Axes
from .clusters import CLUSTER, ClusterAxis, Grouping
from .labels import key_variable, label_variable, value_type
from .projections import (
    IS_POSITIVE,
    MASK,
    PAGE,
    RANK,
    SCORE,
    SCORE_CLASS,
    SLICE,
    STEP,
    TRUTH,
    WEIGHT,
    Kind,
    Name,
    Projection,
    Question,
    Variable,
    outcome_of,
    pred_of,
    score_of,
)

_SIDES = Axis((False, True))


@cache
def numbers(size: int) -> Axis:
    return Axis(range(size))


class Situation(NamedTuple):
    """All that a question depends on, but for the query and the kinds of a block's columns."""

    axes: Axes
    clusters: ClusterAxis
    #: Of all rows so far, for the choice between cells and margins.
    slices: int
    is_exact: bool
    #: A projection is dense if it has at most this many cells.
    room: float
    #: Whether the storage outlasts the call.
    is_lasting: bool
    #: For a sweep on a device that cannot wait: its slices share a grid, which gets coarser with their number.
    shared_by: int = 1
    is_validated: bool = False

    def is_on_grid(self, query: Query) -> bool:
        """For the clusters of a sweep."""
        return query.sweep is not None and (query.sweep == "fine" or not self.is_exact)


def columns_of(block: Block) -> dict[str, Codes]:
    """By the names of their variables."""
    columns = {TRUTH: block.truth}
    for model, codes in enumerate(block.models[:1]):
        columns[pred_of(model)] = codes
    if block.where is not None:
        columns[MASK] = Codes(block.where)
    for model, codes in enumerate(block.models[1:], 1):
        columns[pred_of(model)] = codes
    for model, (scores, _) in enumerate(block.scores):
        columns[score_of(model)] = Codes(scores)
    for name, column in ((WEIGHT, block.weights), (RANK, block.ranks), (SCORE_CLASS, block.score_classes)):
        if column is not None:
            columns[name] = Codes(column)
    for name, keys in ((SLICE, block.slices), (CLUSTER, clusters.codes_of(block))):
        if keys is not None:
            columns[name] = keys
    return columns


def bits_of(block: Block, query: Query, shared_by: int) -> int:
    """Those of the grid for a block's scores."""
    return grid_bits(shared_by * (1 if block.score_classes is None else block.score_classes.period))


class Asking:
    """Puts the question together."""

    def __init__(self, block: Block, query: Query, situation: Situation, ids: IdTable) -> None:
        self._block = block
        self._query = query
        self._situation = situation
        self._classes = query.declared or situation.axes.classes
        self._columns = columns_of(block)
        self._models = range(len(block.models))
        self._raw: dict[str, str] = {}
        self._grouping: Grouping | None = None
        self._variables: dict[str, Variable] = {}
        for name, codes in self._columns.items():
            if (variable := self._variable(name, codes, ids)) is not None:
                self._variables[name] = variable

        # A row that is dropped is left out of every projection, whichever side drops it.
        sides = [TRUTH, *map(pred_of, self._models)]
        self._valid = dict.fromkeys(sides, self._classes.size) if query.invalid == "drop" else {}
        self._unanswered = frozenset(sides[1:]) if query.invalid == "wrong" else frozenset[str]()

    def question(self) -> Question:
        is_of_rows = self._block.score_classes is None
        projections = [*(self._of_rows() if is_of_rows else ()), *self._of_scores()]
        return Question(self._variables, projections, self._raw)

    # Variables.

    def _variable(self, name: str, codes: Codes, ids: IdTable) -> Variable | None:
        query = self._query
        situation = self._situation
        if name == MASK:
            return Variable(contract.MASK, {})
        if name == WEIGHT:
            return Variable(Weights(), {WEIGHT: _SIDES})
        if name == RANK:
            deepest = near_miss_size(query.top_k)
            return Variable(Lookup(1, deepest - 1, other=deepest), {RANK: numbers(deepest)}, True)
        if name == SCORE_CLASS:
            return Variable(Lookup(0, self._classes.size - 1), {SCORE_CLASS: self._classes})
        if name == SLICE:
            is_along = isinstance(codes.values, Positions) and query.positions is not None
            return key_variable(codes, situation.axes.positions if is_along else situation.axes.slices)
        if name == CLUSTER:
            return self._cluster_variable(codes, ids)
        if name in map(score_of, range(len(self._block.scores))):
            return self._score_variable(name)
        return label_variable(codes, name == TRUTH, self._classes, query, situation.is_validated, name)

    def _cluster_variable(self, codes: Codes, ids: IdTable) -> Variable | None:
        member = self._block.clusters
        assert member is not None
        situation = self._situation
        is_on_grid = situation.is_on_grid(self._query)
        if member.kind == "rows" and not is_on_grid:
            self._grouping = Grouping("rows", False, 0)
            self._raw[CLUSTER] = CLUSTER
            return None
        buckets = own_and_buckets(is_on_grid)[1] if situation.clusters.is_folded else 0
        self._grouping = Grouping(member.kind, member.only_pooled, buckets)
        axis = numbers(buckets) if buckets else situation.clusters.ids
        is_validated = situation.is_validated and not self._block.device
        return clusters.variable_of(codes, value_type(codes.values), axis, buckets, is_validated, ids)

    def _score_variable(self, name: str) -> Variable | None:
        if self._situation.is_exact:
            self._raw[name] = SCORE
            return None
        bits = bits_of(self._block, self._query, self._situation.shared_by)
        pages = self._situation.axes.pages
        table = np.full(PAGES, OUTSIDE, np.uint32)
        table[list(pages.labels)] = np.arange(pages.size)
        return Variable(Grid(bits, table), {PAGE: pages, STEP: numbers(1 << bits)})

    def _outcome(self, name: str, other: str, axis: Axis, axis_name: str) -> str:
        """The name of the variable that says whether the truth agrees with another."""
        if name not in self._variables:
            binning = Outcome(0, list(self._variables).index(other), self._classes.size)
            self._variables[name] = Variable(binning, {axis_name: axis}, axis.size <= OVERFLOW)
        return name

    def _outcome_of(self, model: int) -> str:
        return self._outcome(outcome_of(model), pred_of(model), numbers(OVERFLOW + 1), outcome_of(model))

    # Projections.

    def _channels(self, has_rows: bool = False, has_squares: bool = True) -> tuple[Channel, ...]:
        """A projection that `has_rows` shows which labels occur, and whether integer weights have overflowed."""
        weights = self._block.weights
        if weights is None:
            return (Channel.ROWS,)
        channels = [Channel.ROWS] * has_rows + [Channel.WEIGHT]
        if has_squares and self._needs_squares:
            channels.append(Channel.SQUARES)
        if has_rows and not self._block.has_float_weights:
            channels.append(Channel.ESTIMATE)
        return tuple(channels)

    @property
    def _needs_squares(self) -> bool:
        """Clusters tell how weighted rows vary, and a drop-in gives no intervals."""
        member = self._block.clusters
        stand_alone = member is None or member.only_pooled or member.kind == "rows"
        return self._query.dimensions.clusters is not None and stand_alone

    def _counted(self, name: Name, kept: tuple[str, ...], channels: tuple[Channel, ...], **limits: int) -> Projection:
        return Projection(name, kept, channels, self._unanswered.intersection(kept), {**self._valid, **limits})

    def _keys(self, grouping: Grouping | None) -> tuple[str, ...]:
        """The axes that come before those of the counts."""
        if grouping is None:
            return (SLICE,)
        return (CLUSTER,) if grouping.only_pooled else (SLICE, CLUSTER)

    def _of_rows(self) -> Iterator[Projection]:
        block = self._block
        query = self._query
        classes = self._classes.size
        has_cells = not query.counts_margins(classes, self._situation.slices if block.slices else 1)
        for model in self._models:
            yield from self._matrix(model, has_cells, self._channels(True, not query.sweep), None)
            if not (has_cells or query.keeps_margins(classes)):
                yield self._counted(Name("pooled", model), (TRUTH, pred_of(model)), self._channels())
            if self._grouping is not None and not query.sweep:
                yield from self._matrix(
                    model, clusters.keeps_cells(classes), self._channels(False, False), self._grouping
                )
            if query.invalid != "raise" and not query.sweep and not block.device:
                yield Projection(Name("outcomes", model), (self._outcome_of(model),), (Channel.ROWS,))

        if len(self._models) > 1 and not query.sweep:
            has_predictions = query.joint == "cells"
            sides = [TRUTH, *map(pred_of, self._models)] if has_predictions else map(self._outcome_of, self._models)
            channels = (Channel.ROWS,) if block.weights is None else (Channel.WEIGHT, Channel.SQUARES)
            yield self._counted(Name("joint"), (SLICE, *sides), channels)
        if query.invalid == "drop":
            yield Projection(Name("rows"), (SLICE,), (Channel.ROWS,))
        if block.weights is not None and block.squares is None:
            yield Projection(Name("weights"), (WEIGHT,), (Channel.ROWS,))

    def _matrix(
        self, model: int, has_cells: bool, channels: tuple[Channel, ...], grouping: Grouping | None
    ) -> Iterator[Projection]:
        keys = self._keys(grouping)
        pred = pred_of(model)
        weighed = tuple(channel for channel in channels if channel is not Channel.ESTIMATE)
        if has_cells:
            yield self._counted(Name("cells", model, grouping=grouping), (*keys, TRUTH, pred), channels)
        else:
            outcome = self._outcome_of(model)
            yield self._counted(Name("by truth", model, grouping=grouping), (*keys, TRUTH, outcome), channels)
            name = Name("false alarms", model, grouping=grouping)
            yield Projection(name, (*keys, pred), weighed, limits={**self._valid, outcome: HIT})
        if RANK in self._variables:
            limits = {**self._valid, pred: self._classes.size}
            yield Projection(Name("ranks", model, grouping=grouping), (*keys, RANK), weighed, limits=limits)

    def _of_scores(self) -> Iterator[Projection]:
        block = self._block
        if not block.scores:
            return
        # At the lowest threshold, one score a row predicts the positive class.
        self._outcome(IS_POSITIVE, pred_of(0) if block.score_classes is None else SCORE_CLASS, _SIDES, IS_POSITIVE)
        is_top = block.score_classes is None and isinstance(self._query.dimensions.model, ArgMax)
        kind: Kind = "top scores" if is_top else "scores"

        bits = None if self._situation.is_exact else bits_of(block, self._query, self._situation.shared_by)
        groupings = [None] if kind == "top scores" or self._grouping is None else [None, self._grouping]
        for number in range(len(block.scores)):
            for grouping in groupings:
                kept = (*self._keys(grouping), SCORE_CLASS, IS_POSITIVE, score_of(number))
                channels = self._channels(has_squares=grouping is None and kind == "scores")
                yield self._counted(Name(kind, number, bits, bits is not None, grouping), kept, channels)

"""The question that a query asks of a block. Each feature is a variable, or one more projection."""

from collections.abc import Iterator

from crosstally_kernels import contract
from crosstally_kernels.contract import HIT, OVERFLOW, Channel, Lookup, Outcome, Positions, Weights

from ..._core.axis import Axis
from ..._core.sizes import near_miss_size
from ..._inputs.block import Block
from ..._inputs.codes import Codes, weight_error
from ..._inputs.dimensions import ArgMax
from ..._inputs.query import Query
from .axes import Axes
from .columns import columns_of, growing_axes_of
from .growing import Circumstances, Grouping
from .labels import key_variable, label_variable
from .projections import (
    IS_POSITIVE,
    MASK,
    RANK,
    SCORE_CLASS,
    SLICE,
    TRUTH,
    WEIGHT,
    Kind,
    Name,
    Projection,
    Question,
    Variable,
    numbers,
    outcome_of,
    pred_of,
    score_of,
)

_SIDES = Axis((False, True))


def question_of(block: Block, query: Query, axes: Axes, circumstances: Circumstances) -> Question:
    return _Asking(block, query, axes, circumstances).question()


class _Asking:
    def __init__(self, block: Block, query: Query, axes: Axes, circumstances: Circumstances) -> None:
        self._block = block
        self._query = query
        self._axes = axes
        self._circumstances = circumstances
        self._classes = query.declared or axes.classes
        self._models = range(len(block.models))
        sides = [TRUTH, *map(pred_of, self._models)]

        self._variables: dict[str, Variable] = {}
        for name, codes in columns_of(block).items():
            if name in sides:
                is_validated = circumstances.is_validated
                self._variables[name] = label_variable(codes, name == TRUTH, self._classes, query, is_validated, name)
            elif (variable := self._variable(name, codes)) is not None:
                self._variables[name] = variable

        self._raw: dict[str, str] = {}
        self._groupings: list[Grouping] = []
        for name in growing_axes_of(block):
            addition = axes.growing[name].addition(block, query, circumstances)
            self._variables |= addition.variables
            self._raw |= addition.raw
            if addition.grouping is not None:
                self._groupings.append(addition.grouping)

        # A row that is dropped is left out of every projection, whichever side drops it.
        if query.invalid == "drop":
            self._valid = dict.fromkeys(sides, self._classes.size)
        else:
            self._valid = {}
        if query.invalid == "wrong":
            self._unanswered = frozenset(sides[1:])
        else:
            self._unanswered = frozenset[str]()

    def question(self) -> Question:
        is_of_rows = self._block.score_classes is None
        projections = [*(self._of_rows() if is_of_rows else ()), *self._of_scores()]
        return Question(self._variables, projections, self._raw)

    # Variables.

    def _variable(self, name: str, codes: Codes) -> Variable | None:
        """None for the column of a growing axis."""
        if name == MASK:
            return Variable(contract.MASK, {})
        if name == WEIGHT:
            return Variable(Weights(), {WEIGHT: _SIDES}, refusal=weight_error)
        if name == RANK:
            deepest = near_miss_size(self._query.top_k)
            return Variable(Lookup(1, deepest - 1, other=deepest), {RANK: numbers(deepest)}, has_overflow=True)
        if name == SCORE_CLASS:
            return Variable(Lookup(0, self._classes.size - 1), {SCORE_CLASS: self._classes})
        if name == SLICE:
            is_along = isinstance(codes.values, Positions) and self._query.positions is not None
            return key_variable(codes, self._axes.positions if is_along else self._axes.slices)
        return None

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
        are_replaced = any(grouping.replaces_squares for grouping in self._groupings)
        return self._query.dimensions.has_intervals and not are_replaced

    def _counted(self, name: Name, kept: tuple[str, ...], channels: tuple[Channel, ...], **limits: int) -> Projection:
        return Projection(name, kept, channels, self._unanswered.intersection(kept), {**self._valid, **limits})

    def _of_rows(self) -> Iterator[Projection]:
        block = self._block
        query = self._query
        classes = self._classes.size
        has_cells = not query.counts_margins(classes, self._circumstances.slices if block.slices else 1)
        for model in self._models:
            yield from self._matrix(
                model, Grouping(None, (SLICE,), has_cells, False), self._channels(True, not query.sweep)
            )
            if not (has_cells or query.keeps_margins(classes)):
                yield self._counted(Name("pooled", model), (TRUTH, pred_of(model)), self._channels())
            for grouping in () if query.sweep else self._groupings:
                yield from self._matrix(model, grouping, self._channels(has_squares=False))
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

    def _matrix(self, model: int, layout: Grouping, channels: tuple[Channel, ...]) -> Iterator[Projection]:
        grouping, keys, has_cells, _ = layout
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

        bits = self._circumstances.bits
        for model in range(len(block.scores)):
            name = Name(kind, model, bits, is_paged=bits is not None)
            kept = (SCORE_CLASS, IS_POSITIVE, score_of(model))
            yield self._counted(name, (SLICE, *kept), self._channels(has_squares=not is_top))
            for grouping in () if is_top else self._groupings:
                grouped = name._replace(grouping=grouping.name)
                yield self._counted(grouped, (*grouping.keys, *kept), self._channels(has_squares=False))

"""What each kind of metric asks a backend to fill, and how its states are read off the words of that fill."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from crosstally_kernels.contract import (
    HIT,
    MISS,
    OUTSIDE,
    OVERFLOW,
    SPARE_CELLS,
    Binning,
    Channel,
    Edges,
    Fill,
    Lookup,
    Outcome,
    Positions,
    Projection,
)

from ..._core.axis import Axis
from ..._inputs.array_libraries import AnyArray, library_of
from ..._inputs.lookups import integer_lookup, pattern_of
from .edges import edge_below, edge_of_logits, edge_of_probabilities

#: The kinds of request. Labels or their scores give a matrix, or the four outcomes of each class.
CELLS = "cells"
OUTCOMES = "outcomes"
#: One score for each true label gives a matrix for one threshold, which a positive exceeds.
THRESHOLD = "threshold"
#: A curve has a matrix for each threshold, which a positive reaches. These say what turns logits into probabilities.
SIGMOID = "sigmoid"
SOFTMAX = "softmax"
AS_GIVEN = "as given"

#: Up to this many classes, outcomes are read off a whole matrix. The second figure is for a matrix for each sample.
_MOST_CLASSES = 128
_MOST_CLASSES_BY_SAMPLE = 16
#: Where the truth is 0 or 1, its further bins. An `Outcome` has the first three.
_BAD = OVERFLOW
_IGNORED = 3
#: An `ignore_index` beyond this would make a lookup's table too long.
_NEAR = 2**16
#: A score that does not exceed the first edge, or exceeds the second, is a logit.
_UNIT_INTERVAL = (edge_below(0.0), 1.0)


class Request(NamedTuple):
    """It holds only what an operator of `torch.compile` can take."""

    kind: str
    classes: int
    ignore_index: int | None
    #: The axes of the target whose positions are counted apart: 0 for samples, and 1 for labels.
    axes: Sequence[int] = ()
    thresholds: Sequence[float] = ()
    #: Whether the score of an ignored row can show that the scores are logits.
    reads_ignored: bool = False

    def shape_of_counts(self, target: Sequence[int]) -> tuple[int, ...]:
        lengths = [target[axis] for axis in self.axes]
        if self.kind == CELLS:
            return (*lengths, self.classes, self.classes)
        if self.kind == OUTCOMES:
            return (4, *lengths, self.classes)
        if self.kind == SOFTMAX:
            lengths = [self.classes]
        return (2, len(self.thresholds), *lengths, 2, 2)


class Counted(NamedTuple):
    """Arrays of NumPy or of torch."""

    counts: AnyArray
    bad_rows: AnyArray
    #: For scores: how many lie outside [0, 1]. The counts are then those for probabilities, and those for logits.
    logits: AnyArray = None


class Table(ABC):
    """The binnings of its fill are those of the truth, of the other columns, of the kept axes, and of any outcome."""

    def __init__(self, request: Request, lengths: tuple[int, ...]) -> None:
        self.request = request
        self._lengths = lengths
        #: The kept axes that have several positions, and their lengths.
        self._kept = {axis: length for axis, length in zip(request.axes, lengths, strict=True) if length > 1}
        self._projections: list[Projection] = []
        self._fills: dict[object, Fill] = {}
        self.words = 0

    def columns(self, preds: Tensor, target: Tensor) -> list[Tensor]:
        """The first is the truth. One that has an axis more has the scores of the classes along axis 1."""
        return [target, preds]

    def positions(self, shape: Sequence[int]) -> list[Positions]:
        return [Positions(0, math.prod(shape[axis + 1 :]), length) for axis, length in self._kept.items()]

    def fill(self, types: tuple[np.dtype[Any], ...], can_stop: bool) -> Fill:
        """For columns of these types. A bad label stops a fill that `can_stop`, and is counted by any other."""
        key = types, can_stop
        if key not in self._fills:
            self._fills[key] = Fill(tuple(self._binnings(types, can_stop)), tuple(self._projections))
        return self._fills[key]

    @abstractmethod
    def _binnings(self, types: Sequence[np.dtype[Any]], can_stop: bool) -> list[Binning]: ...

    @abstractmethod
    def read(self, words: AnyArray) -> Counted:
        """It shares no memory with the words, of which the last counts the rows that were outside an axis."""

    def _labels(self, dtype: np.dtype[Any], can_stop: bool, is_truth: bool) -> Lookup:
        classes = self.request.classes
        lookup = integer_lookup(Axis(range(classes)), dtype, OUTSIDE if can_stop else classes)
        if not is_truth:
            return lookup
        return lookup._replace(apart=pattern_of(self.request.ignore_index, dtype))

    def _along_kept_axes(self) -> list[Binning]:
        return [Lookup(0, length - 1, other=0) for length in self._kept.values()]

    def _project(self, binnings: int, first_kept: int, sizes: Mapping[int, int], limits: Mapping[int, int]) -> None:
        """Add a projection on the kept axes, and then on the binnings whose `sizes` are given by their numbers."""
        strides = [0] * binnings
        cells = 1
        for number, size in reversed([*enumerate(self._kept.values(), first_kept), *sizes.items()]):
            strides[number] = cells
            cells *= size
        all_limits = tuple(limits.get(number, OUTSIDE) for number in range(binnings))
        self._projections.append(Projection(cells, all_limits, tuple(strides), {Channel.ROWS: self.words}))
        self.words += cells + SPARE_CELLS

    def _cells(self, words: AnyArray, projection: int, *sizes: int) -> AnyArray:
        cells, _, _, channels = self._projections[projection]
        first = channels[Channel.ROWS]
        return words[first : first + cells].reshape(*self._lengths, *sizes)


class Matrices(Table):
    """Each side has a bin for each class, and one for bad labels."""

    def __init__(self, request: Request, lengths: tuple[int, ...]) -> None:
        super().__init__(request, lengths)
        size = request.classes + 1
        self._project(2 + len(self._kept), 2, {0: size, 1: size}, {})

    def _binnings(self, types: Sequence[np.dtype[Any]], can_stop: bool) -> list[Binning]:
        truth = self._labels(types[0], can_stop, is_truth=True)
        return [truth, self._labels(types[1], can_stop, is_truth=False), *self._along_kept_axes()]

    def read(self, words: AnyArray) -> Counted:
        size = self.request.classes + 1
        cells = self._cells(words, 0, size, size)
        body = cells[..., :-1, :-1]
        bad_rows = cells[..., -1].sum() + cells[..., -1, :-1].sum() + words[-1]
        if self.request.kind == CELLS:
            return Counted(body + 0, bad_rows)
        hits = body.diagonal(0, -2, -1)
        return Counted(_outcomes(hits, body.sum(-1) - hits, body.sum(-2) - hits), bad_rows)


class Margins(Table):
    """The truth by outcome, and the predictions that missed. These need memory for each class, not for each pair."""

    def __init__(self, request: Request, lengths: tuple[int, ...]) -> None:
        super().__init__(request, lengths)
        outcome = 2 + len(self._kept)
        self._project(outcome + 1, 2, {0: request.classes + 1, outcome: OVERFLOW + 1}, {})
        self._project(outcome + 1, 2, {1: request.classes}, {outcome: MISS + 1})

    def _binnings(self, types: Sequence[np.dtype[Any]], can_stop: bool) -> list[Binning]:
        truth = self._labels(types[0], can_stop, is_truth=True)
        pred = self._labels(types[1], can_stop, is_truth=False)
        return [truth, pred, *self._along_kept_axes(), Outcome(0, 1, self.request.classes)]

    def read(self, words: AnyArray) -> Counted:
        classes = self.request.classes
        by_truth = self._cells(words, 0, classes + 1, OVERFLOW + 1)
        outcomes = _outcomes(by_truth[..., :-1, HIT], by_truth[..., :-1, MISS], self._cells(words, 1, classes))
        return Counted(outcomes, by_truth[..., OVERFLOW].sum() + words[-1])


def _outcomes(hits: AnyArray, misses: AnyArray, false_alarms: AnyArray) -> AnyArray:
    """In the order of torchmetrics' states."""
    actual = hits + misses
    true_negatives = actual.sum(-1)[..., None] - actual - false_alarms
    return library_of(hits).module.stack([hits, false_alarms, true_negatives, misses])


class Thresholds(Table):
    """Scores by their truth, in the bins between edges. They are read both as probabilities and as logits."""

    def __init__(self, request: Request, lengths: tuple[int, ...], dtype: torch.dtype) -> None:
        super().__init__(request, lengths)
        thresholds = request.thresholds
        if request.kind == THRESHOLD:
            cuts = [[find(thresholds[0], dtype)] for find in (edge_of_probabilities, edge_of_logits)]
        else:
            cuts = [list(map(edge_below, thresholds))] * 2
        #: A curve's logits are turned into a second column by torch, so that they are rounded as in torchmetrics.
        has_two_columns = request.kind in (SIGMOID, SOFTMAX)
        self._edges = [np.unique([*cuts[0], *cuts[1], *_UNIT_INTERVAL])]
        if has_two_columns:
            self._edges.append(np.unique(cuts[1]))
        self._unit_interval = self._edges[0].searchsorted(_UNIT_INTERVAL).tolist()
        #: For each reading: the number of its column, and the positions of its cuts among the edges of that.
        self._readings = [
            (column, self._edges[column].searchsorted(each))
            for column, each in zip((0, int(has_two_columns)), cuts, strict=True)
        ]
        self._positions_on: dict[object, list[AnyArray]] = {}

        first_kept = 1 + len(self._edges)
        binnings = first_kept + len(self._kept) + (request.kind == SOFTMAX)
        truth = binnings - 1 if request.kind == SOFTMAX else 0
        for number, edges in enumerate(self._edges, 1):
            self._project(binnings, first_kept, {truth: _IGNORED + 1, number: len(edges) + 2}, {})

    def columns(self, preds: Tensor, target: Tensor) -> list[Tensor]:
        if self.request.kind == SIGMOID:
            return [target, preds, preds.sigmoid()]
        if self.request.kind != SOFTMAX:
            return [target, preds]
        scores = preds.movedim(1, -1).reshape(-1, self.request.classes)
        return [target.reshape(-1, 1).expand(scores.shape), scores, scores.softmax(1)]

    def _binnings(self, types: Sequence[np.dtype[Any]], can_stop: bool) -> list[Binning]:
        truth = self._labels(types[0], can_stop, is_truth=True)
        if self.request.reads_ignored and truth.apart is not None and abs(truth.apart) < _NEAR:
            truth = _with_a_bin_for(truth.apart, truth.other)
        binnings: list[Binning] = [truth, *map(Edges, self._edges), *self._along_kept_axes()]
        if self.request.kind == SOFTMAX:
            binnings.append(Outcome(0, len(binnings) - 1, self.request.classes))
        return binnings

    def read(self, words: AnyArray) -> Counted:
        library = library_of(words)
        if words.device not in self._positions_on:
            self._positions_on[words.device] = [library.beside(words, cuts) for _, cuts in self._readings]
        #: For each column and truth: the scores up to each edge, then all that are numbers, and then all.
        up_to = [
            self._cells(words, number, _IGNORED + 1, len(edges) + 2).cumsum(-1)
            for number, edges in enumerate(self._edges)
        ]
        readings = [
            _matrices(up_to[column][..., :_BAD, :], cuts)
            for (column, _), cuts in zip(self._readings, self._positions_on[words.device], strict=True)
        ]
        given = up_to[0].reshape(-1, *up_to[0].shape[-2:]).sum(0)
        every_truth = given.sum(0)
        zero, one = self._unit_interval
        logits = every_truth[zero] + every_truth[-2] - every_truth[one]
        bad_rows = given[_BAD, -1] + words[-1]
        if self.request.kind == SOFTMAX:
            bad_rows = bad_rows // self.request.classes
        return Counted(library.module.stack(readings), bad_rows, logits)


def _with_a_bin_for(ignore_index: int, other: int) -> Lookup:
    first = min(0, ignore_index)
    table = np.full(max(1, ignore_index) - first + 2, other, np.uint32)
    table[-first : 2 - first] = 0, 1
    table[ignore_index - first] = _IGNORED
    return Lookup(first, len(table) - 2, 0, table, other)


def _matrices(up_to: AnyArray, cuts: AnyArray) -> AnyArray:
    """A matrix for each cut, along a new first axis. A NaN is below every threshold."""
    module = library_of(up_to).module
    flagged = up_to[..., -2:-1] - up_to[..., cuts]
    return module.moveaxis(module.stack([up_to[..., -1:] - flagged, flagged], -1), -2, 0)


def table_for(request: Request, preds: Tensor, target: Tensor) -> Table:
    return _table(request, tuple([target.shape[axis] for axis in request.axes]), preds.dtype)


@lru_cache(256)
def _table(request: Request, lengths: tuple[int, ...], dtype: torch.dtype) -> Table:
    if request.kind == SOFTMAX:
        return Thresholds(request._replace(axes=(1,)), (request.classes,), dtype)
    if request.thresholds:
        return Thresholds(request, lengths, dtype)
    most = _MOST_CLASSES_BY_SAMPLE if lengths else _MOST_CLASSES
    if request.kind == OUTCOMES and request.classes > most:
        return Margins(request, lengths)
    return Matrices(request, lengths)

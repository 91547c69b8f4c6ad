"""The rows of a block that a count has put in some cells. They are found by the lookups that filled those cells."""

from typing import NamedTuple

import numpy as np

from .._backends import Backend
from .._core.axis import Axis
from .._core.types import Array, Label
from .._inputs.block import Block
from .._inputs.dimensions import ArgMax, Cut
from .._inputs.query import Query
from .._inputs.scores import as_floats
from .question.labels import bins_of_labels
from .question.scores import with_predictions


class Wanted(NamedTuple):
    """Where the query has a second model, only the rows that it got right are wanted."""

    #: The truth and the prediction, which is None for unanswered rows. Without a cell, all errors are wanted.
    cell: tuple[Label, Label | None] | None = None


class Picked(NamedTuple):
    #: Positions in the block.
    rows: Array
    #: Positions among the classes. A prediction beyond those is no answer.
    truth: Array
    pred: Array
    #: If the predictions came from scores: the one score of each row, or its highest.
    scores: Array | None


class Cells:
    """The cell of each row of a block that a run has added. The `classes` are those that it has since."""

    def __init__(self, block: Block, classes: Axis, query: Query, backend: Backend) -> None:
        self._classes = classes
        self._query = query
        self._scores = block.models[0].values
        if isinstance(query.dimensions.model, ArgMax):
            block = with_predictions(block, query, backend)
        self._block = block
        self._truth = bins_of_labels(block.truth, True, classes, query).bins
        self._preds = [bins_of_labels(model, False, classes, query).bins for model in block.models]

    def pick(self, wanted: Wanted) -> Picked:
        rows = np.flatnonzero(self._is_in(wanted))
        size = self._classes.size
        truth = self._truth[rows].astype(np.int64)
        pred, *before = (bins[rows].astype(np.int64) for bins in self._preds)
        is_kept = truth < size
        if self._block.where is not None:
            is_kept &= self._block.where[rows]
        if self._query.invalid == "drop":
            is_kept &= pred < size
        for earlier in before:
            is_kept &= earlier == truth
        rows = rows[is_kept]
        pred = np.minimum(pred[is_kept], size)
        return Picked(rows, truth[is_kept], pred, self._scores_of(rows, pred))

    def _is_in(self, wanted: Wanted) -> Array:
        if wanted.cell is None:
            return np.asarray(self._truth != self._preds[0])
        truth, pred = map(self._classes.position, wanted.cell)
        if pred == self._classes.size and wanted.cell[1] is not None:
            return np.zeros(0, bool)
        return np.asarray((self._truth == truth) & (self._preds[0] == pred))

    def _scores_of(self, rows: Array, pred: Array) -> Array | None:
        model = self._query.dimensions.model
        if isinstance(model, Cut):
            return np.asarray(self._block.scores[0][0][rows])
        if not isinstance(model, ArgMax):
            return None
        table = self._scores
        width = table.bits.shape[-1]
        at = np.unravel_index(rows + table.start, table.bits.shape[:-1])
        highest = as_floats(table.bits[(*at, np.minimum(pred, width - 1))], table.infinity)
        return np.where(pred < width, highest, np.nan)

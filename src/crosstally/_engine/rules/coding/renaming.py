"""Whether the predictions would be far better under other names. tests/engine/test_coding.py has the simulation."""

import math
from typing import NamedTuple

import numpy as np

from ...._core.types import Array, FloatArray
from ...._scoring.tallies.counts import Counts

#: A new pair of labels gets no credit for this many rows. Among many small classes, chance gives as many.
FREE_ROWS = 2
#: The standard deviations by which a pair must lead every other prediction for its true class.
_LEAD = 3
#: A pair that has all the rows of its true class leads from this many on.
_UNRIVALLED = 8
#: The log of the likelihood ratio by which pairs must beat independence, after paying for the choice of their labels.
_EVIDENCE = 7
#: A cell is nearly all of a matrix if it has this many times the rows of the rest.
_COMMON = 9


class Pairs(NamedTuple):
    """Cells of a matrix, by the positions of their classes."""

    truth: Array
    pred: Array

    def where(self, kept: Array) -> "Pairs":
        return Pairs(self.truth[kept], self.pred[kept])


def rows_in_cells(counts: Counts) -> FloatArray | None:
    """The rows in each cell, or under weights Kish's effective number. None where the counts do not tell."""
    cells = counts.body.astype(np.float64)
    if not counts.weighted:
        return cells
    if counts.squares is None:
        return None
    squares = counts.squares.body
    rows = cells * np.divide(cells, squares, out=np.zeros_like(cells), where=squares > 0)
    # One row for each cell, with a whole number of its own, is a table of counts.
    is_grouped = not counts.fractional and np.allclose(rows, cells > 0) and np.ptp(cells[cells > 0]) > 0
    return cells if is_grouped else rows


def better_pairs(rows: FloatArray) -> Pairs | None:
    """True classes, each with another label that stands for it in the predictions. None if chance explains them."""
    pairs = _candidates(rows)
    if not len(pairs.truth):
        return None
    evidence = _evidence(rows, pairs)
    if np.count_nonzero(rows.sum(0)) == np.count_nonzero(rows.sum(1)) == 2:
        # A rare class is often missed more than it is found, so it need not lead.
        if evidence.max() > _EVIDENCE:
            return pairs
        return _of_the_common_class(rows)
    # A label that has hits of its own is free only if its class clearly goes with another.
    is_free = (rows[pairs.pred, pairs.pred] <= FREE_ROWS) | np.isin(pairs.pred, pairs.truth[evidence > 0])
    pairs = pairs.where(is_free)
    evidence = evidence[is_free]

    found = rows[pairs]
    others = rows[pairs.truth]
    others[np.arange(len(found)), pairs.pred] = 0
    rival = others.max(1)
    lead = found - rival - FREE_ROWS
    variance = found + rival
    if evidence.sum() > _EVIDENCE and lead.sum() > _LEAD * math.sqrt(variance.sum()):
        return pairs
    leads = (lead > _LEAD * np.sqrt(variance)) | ((found >= _UNRIVALLED) & (rival == 0))
    depends = evidence > _EVIDENCE
    if not (depends & leads).any():
        return None
    return pairs.where(depends)


def _of_the_common_class(rows: FloatArray) -> Pairs | None:
    """A model that finds nothing still shows its coding, if it gives the common class a name of its own."""
    truth, pred = np.unravel_index(rows.argmax(), rows.shape)
    others = rows.sum() - rows[truth, pred]
    is_private = not (rows[:, truth].any() or rows[pred].any())
    if is_private and rows[truth, pred] > _COMMON * (others + FREE_ROWS):
        return Pairs(np.array([truth]), np.array([pred]))
    return None


def _candidates(rows: FloatArray) -> Pairs:
    """Each true class with the prediction that goes with it most, unless that is right for it or for another class."""
    cells = Pairs(*np.nonzero(rows > FREE_ROWS))
    expected = rows.sum(1)[cells.truth] * rows.sum(0)[cells.pred] / rows.sum()
    residuals = (rows[cells] - expected) / np.sqrt(expected)
    cells = cells.where(np.argsort(-residuals, kind="stable"))
    best = cells.where(np.sort(np.unique(cells.truth, return_index=True)[1]))
    settled = best.truth[best.truth == best.pred]
    moved = best.where(~np.isin(best.pred, settled))
    return moved.where(np.unique(moved.pred, return_index=True)[1])


def _evidence(rows: FloatArray, pairs: Pairs) -> FloatArray:
    """For each pair's 2 x 2 table: half its G statistic, less the log of the number of pairs to choose from."""
    actual = rows.sum(1)
    predicted = rows.sum(0)
    total = rows.sum()
    both = rows[pairs]
    only_true = actual[pairs.truth] - both
    only_predicted = predicted[pairs.pred] - both
    table = np.array([[both, only_true], [only_predicted, total - both - only_true - only_predicted]])
    expected = table.sum(0, keepdims=True) * table.sum(1, keepdims=True) / total
    ratios = np.divide(table, expected, out=np.ones_like(table), where=(table > 0) & (expected > 0))
    half_g = (table * np.log(ratios)).sum((0, 1))
    choices = np.count_nonzero(actual) * np.count_nonzero(predicted)
    return np.asarray(np.where(both > expected[0, 0], half_g, 0) - math.log(choices))

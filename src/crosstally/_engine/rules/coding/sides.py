"""One model's counts, seen as the labels of two sides."""

from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from ...._core.types import Array, Label
from ...._scoring.tallies.counts import Counts
from .renaming import FREE_ROWS, Pairs, better_pairs, rows_in_cells

#: Labels that have this many rows each did not miss each other by chance.
_REPEATED = 4
#: A sample that has this many different words may be drawn from many more.
_MANY_WORDS = 5
#: A model that gives one label to this share of the rows may well miss every label of a sample.
_NEARLY_CONSTANT = 0.6
#: If this share of the rows that a renaming gains are shifted by one amount, all labels are taken to be.
_SHIFTED = 0.8
#: Of shifted labels, this share may still be mostly right as they stand.
_RIGHT_BY_CHANCE = 0.02
#: Among more classes than this, a renaming may miss small ones.
_FEW_CLASSES = 16
#: A renaming that leaves this share of the rows to labels without a hit is only part of one.
_UNSETTLED = 0.02


def _is_run(labels: list[float]) -> bool:
    return labels[-1] - labels[0] == len(labels) - 1


def _is_evenly_spaced(labels: list[float]) -> bool:
    steps = {second - first for first, second in pairwise(labels)}
    return len(steps) == 1 and (len(labels) > 2 or _is_run(labels))


class Sides:
    """For counts without slices."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.labels = counts.classes.labels
        hits, misses, false_alarms, unanswered = counts.bare().as_margins().table
        #: The rows of each class on each side, or their weight.
        self.actual: Array = hits + misses + unanswered
        self.predicted: Array = hits + false_alarms
        self.only_true: Array = (self.actual > 0) & (self.predicted == 0)
        self.only_predicted: Array = (self.predicted > 0) & (self.actual == 0)

    def among(self, chosen: Array) -> list[Label]:
        return [self.labels[at] for at in np.flatnonzero(chosen).tolist()]

    @cached_property
    def truths(self) -> list[Label]:
        return self.among(self.actual > 0)

    @cached_property
    def predictions(self) -> list[Label]:
        return self.among(self.predicted > 0)

    @property
    def are_disjoint(self) -> bool:
        """Whether each side has several labels and they share none, unless a few rows of many classes explain that."""
        truths = np.flatnonzero(self.actual)
        predictions = np.flatnonzero(self.predicted)
        if min(len(truths), len(predictions)) < 2 or self.actual[predictions].any():
            return False
        rows = self.counts.counted_rows or self.actual.sum()
        if self.counts.classes.is_text:
            return len(truths) < _MANY_WORDS or rows >= _REPEATED * len(truths)
        if rows >= _REPEATED * max(len(truths), len(predictions)):
            return len(predictions) >= len(truths) or self.predicted.max() < _NEARLY_CONSTANT * self.predicted.sum()
        # Two draws from one set of numbers are seldom each spaced evenly, with one wholly above the other.
        are_apart = truths[-1] < predictions[0] or predictions[-1] < truths[0]
        sides = cast(list[list[float]], [self.truths, self.predictions])
        return are_apart and len(truths) == len(predictions) and _is_run(sides[0]) and _is_evenly_spaced(sides[1])

    @cached_property
    def renaming(self) -> dict[Label, Label]:
        """From predicted labels to the true ones that they most likely stand for. It is empty for a sound model."""
        if self.counts.margins or not (self.only_true.any() and self.only_predicted.any()):
            return {}
        if not self.counts.weighted and self.counts.body.max() <= FREE_ROWS:
            return {}
        rows = rows_in_cells(self.counts)
        pairs = None if rows is None else better_pairs(rows)
        if pairs is None:
            return {}
        return self._as_shift(pairs) or self._completed(pairs)

    @property
    def is_renaming_whole(self) -> bool:
        """Whether the renaming can be pasted. Classes that have too few rows to show their labels would be missed."""
        if len(self.labels) <= _FEW_CLASSES:
            return True
        is_settled = np.array([label in self.renaming for label in self.labels]) | (self.counts.body.diagonal() > 0)
        return bool(self.predicted[~is_settled].sum() <= _UNSETTLED * self.predicted.sum())

    @property
    def explains_unknown_labels(self) -> bool:
        """Whether the renaming has every predicted label that no truth has."""
        return set(self.among(self.only_predicted)) <= set(self.renaming)

    def _as_shift(self, pairs: Pairs) -> dict[Label, Label]:
        """Labels that are shifted are so in the classes that have too few rows to show it, too."""
        if set(map(type, self.labels)) != {int}:
            return {}
        labels = cast(list[int], self.labels)
        shifts = np.array([labels[truth] - labels[pred] for truth, pred in zip(*pairs, strict=True)])
        rows = self.counts.body[pairs]
        amounts, at = np.unique(shifts, return_inverse=True)
        shift = int(amounts[np.bincount(at, rows).argmax()])
        predictions = cast(list[int], self.predictions)
        own = np.flatnonzero(self.predicted)
        shifted = self.counts.classes.positions([label + shift for label in predictions])
        is_class = shifted < len(labels)
        gained = self.counts.body[shifted[is_class], own[is_class]].sum()
        # A label that is mostly right as it stands is not shifted. Among many small classes a few are so by chance.
        hits = self.counts.body.diagonal()
        is_right = 2 * hits > np.maximum(self.actual, self.predicted)
        is_partly_right = is_right.sum() > _RIGHT_BY_CHANCE * len(labels)
        if rows[shifts == shift].sum() < _SHIFTED * rows.sum() or gained <= hits.sum() or is_partly_right:
            return {}
        is_dense = predictions[-1] - predictions[0] < 2 * len(labels)
        if 2 * np.count_nonzero(self.actual[shifted[is_class]]) <= len(predictions):
            return {}
        return {
            label: label + shift for label in (range(predictions[0], predictions[-1] + 1) if is_dense else predictions)
        }

    def _completed(self, pairs: Pairs) -> dict[Label, Label]:
        """With the labels that are left over on each side, wherever those meet at all."""
        names = dict(zip(pairs.pred.tolist(), pairs.truth.tolist(), strict=True))
        for pred in np.flatnonzero(self.only_predicted).tolist():
            rows = self.counts.body[:, pred] * self.only_true
            rows[list(names.values())] = 0
            if rows.any():
                names.setdefault(pred, int(rows.argmax()))
        return {self.labels[pred]: self.labels[truth] for pred, truth in sorted(names.items())}

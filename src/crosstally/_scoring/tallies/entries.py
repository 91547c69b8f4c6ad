"""The counts of each cluster, as the entries that are not zero."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.grid import bins_of, edges_of

from ..._core.grouping import as_one_key, numbered_values, sums_by_key
from ..._core.types import Array

#: In place of a class. An error of a matrix with many classes is kept as two entries, each with `OTHER` on one side.
NO_ANSWER = -1
OTHER = -2
#: As the prediction: the truth ranked second. Each lower number is one rank further down.
NEAR_MISS = -3
#: In place of the prediction, in a sweep.
POSITIVE = -1
NEGATIVE = -2
#: With more classes than this, only the margins of each cluster are kept.
MOST_CLASSES_WITH_CELLS = 64
UNSLICED = (None,)
#: Scores that may be coarsened take the first of these grids on which they have at most so many entries.
COARSER_GRIDS = range(24, 0, -2)
MOST_ENTRIES = 2**22


class Entries(NamedTuple):
    """Vectors of one length. They have their own labels, so that no change to the layout of the counts moves them."""

    #: The id of a cluster as an integer; or if there are `buckets`, the one that it falls in.
    clusters: Array
    #: Positions in `keys`.
    slices: Array
    #: Positions in `classes`, or the negative numbers above. In a sweep, `truth` is the class that the score is for.
    truth: Array
    pred: Array
    amounts: Array
    keys: Sequence[Any] = UNSLICED
    classes: Sequence[Any] = ()
    #: For a sweep: the score, or the lower edge of its bin.
    scores: Array | None = None
    buckets: int = 0

    @property
    def size(self) -> int:
        return len(self.amounts)

    def where(self, chosen: Array | slice) -> "Entries":
        vectors = {name: getattr(self, name)[chosen] for name in self._fields[:5]}
        return self._replace(**vectors, scores=None if self.scores is None else self.scores[chosen])

    def folded(self, buckets: int) -> "Entries":
        if buckets == self.buckets:
            return self
        if self.buckets:
            found = self.clusters
        else:
            found = buckets_of(self.clusters).astype(np.int64)
        return self._replace(clusters=found % buckets, buckets=buckets)

    @property
    def has_cells(self) -> bool:
        return not (self.pred == OTHER).any()

    def as_margins(self) -> "Entries":
        is_error = (self.truth >= 0) & (self.pred >= 0) & (self.truth != self.pred)
        if not is_error.any():
            return self
        alarms = self.where(is_error)
        alarms = alarms._replace(truth=np.full(alarms.size, OTHER))
        return concatenated([self._replace(pred=np.where(is_error, OTHER, self.pred)), alarms])

    def grouped(self, bits: int | None = None) -> "Entries":
        """One entry for each combination, in the order of the slices. With `bits`, the scores go on that grid."""
        if not self.size:
            return self
        given = [self.slices, self.clusters, self.truth, self.pred]
        if self.scores is not None:
            given.append(self.scores if bits is None else bins_of(self.scores, bits))
        values, codes = zip(*map(numbered_values, given), strict=True)
        key, possible, apart = as_one_key(codes, list(map(len, values)))
        distinct, (amounts,) = sums_by_key(key, possible, [self.amounts])
        slices, clusters, truth, pred, *scores = map(np.take, values, apart(distinct))
        found = self._replace(clusters=clusters, slices=slices, truth=truth, pred=pred, amounts=amounts)
        if not scores:
            return found
        return found._replace(scores=scores[0] if bits is None else edges_of(scores[0], bits)[0])


_NONE = np.zeros(0, np.int64)
NO_ENTRIES = Entries(_NONE, _NONE, _NONE, _NONE, _NONE)


def concatenated(parts: Sequence[Entries]) -> Entries:
    """They have the same buckets."""
    if len(parts) == 1:
        return parts[0]
    keys, slices = _under_one_list([(part.keys, part.slices) for part in parts])
    classes, truth = _under_one_list([(part.classes, part.truth) for part in parts])
    _, pred = _under_one_list([(part.classes, part.pred) for part in parts])
    clusters = np.concatenate([part.clusters for part in parts])
    amounts = np.concatenate([part.amounts for part in parts])
    if amounts.dtype.kind == "i" and (amounts == 1).all():
        amounts = np.broadcast_to(amounts.dtype.type(1), len(amounts))
    scores = [part.scores for part in parts if part.scores is not None]
    joined = np.concatenate(scores) if scores else None
    return Entries(clusters, slices, truth, pred, amounts, keys, classes, joined, parts[0].buckets)


def _under_one_list(columns: Sequence[tuple[Sequence[Any], Array]]) -> tuple[Sequence[Any], Array]:
    if all(labels is columns[0][0] for labels, _ in columns):
        return columns[0][0], np.concatenate([codes for _, codes in columns])
    numbers: dict[Any, int] = {}
    parts = []
    for labels, codes in columns:
        parts.append(moved(codes, np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)))
    return tuple(numbers), np.concatenate(parts)


def moved(codes: Array, targets: Array) -> Array:
    """Each position as its target. The negative numbers stay."""
    if not len(targets):
        return codes
    return np.where(codes < 0, codes, targets[codes.clip(0)])

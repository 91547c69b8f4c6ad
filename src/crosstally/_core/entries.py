"""The counts of each cluster, in two forms: as a kernel leaves them, and as the entries that are not zero."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.grid import bins_of, edges_of

from .grouping import as_one_key, sums_by_key
from .types import Array

#: In place of a class. An error of a matrix with many classes is kept as two entries, each with `OTHER` on one side.
NO_ANSWER, OTHER = -1, -2
#: As the prediction: the truth ranked second. Each lower number is one rank further down.
NEAR_MISS = -3
#: In place of the prediction, in a sweep.
POSITIVE, NEGATIVE = -1, -2
#: With more classes than this, only the margins of each cluster are kept.
MOST_CLASSES_WITH_CELLS = 64
UNSLICED = (None,)
#: Integers that span less than this are their own codes.
_NARROW = 2**8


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
        found = self.clusters if self.buckets else buckets_of(self.clusters).astype(np.int64)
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
        values, codes = zip(*map(_distinct, given), strict=True)
        key, possible, apart = as_one_key(codes, list(map(len, values)))
        distinct, (amounts,) = sums_by_key(key, possible, [self.amounts])
        slices, clusters, truth, pred, *scores = map(np.take, values, apart(distinct))
        found = self._replace(clusters=clusters, slices=slices, truth=truth, pred=pred, amounts=amounts)
        if not scores:
            return found
        return found._replace(scores=scores[0] if bits is None else edges_of(scores[0], bits)[0])


_NONE = np.zeros(0, np.int64)
NO_ENTRIES = Entries(_NONE, _NONE, _NONE, _NONE, _NONE)


def _distinct(values: Array) -> tuple[Array, Array]:
    """Some values, and the position of each given one among them."""
    low, high = values.min().item(), values.max().item()
    if values.dtype.kind != "i" or high - low > 8 * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - np.int64(low)
    if high - low < _NARROW:
        return np.arange(low, high + 1), offsets
    occurs = np.bincount(offsets) > 0
    return np.flatnonzero(occurs) + low, (occurs.cumsum() - 1)[offsets]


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
    return np.where(codes < 0, codes, targets[codes.clip(0)]) if len(targets) else codes


class Layout(NamedTuple):
    """That of the sheet of one matrix, as `crosstally_kernels.plan` describes it."""

    classes: Sequence[Any]
    margins: bool
    #: The counters for top-k.
    near_misses: int

    def entries(self, clusters: Array, counters: Array, amounts: Array, slices: Array) -> Entries:
        """From places on the sheet. The dropped and the skipped rows are left out."""
        k = max(len(self.classes), 1)
        row, column = np.divmod(counters, k)
        last_row = 3 if self.margins else len(self.classes)
        truth = np.where(row == 2, OTHER, column) if self.margins else np.where(row == last_row, column, row)
        pred = np.where(row == last_row, NO_ANSWER, np.where(self.margins & (row == 1), OTHER, column))
        rank = counters - (last_row + 1) * len(self.classes)
        truth, pred = np.where(rank > 0, OTHER, truth), np.where(rank > 0, NEAR_MISS + 1 - rank, pred)
        found = Entries(clusters, slices, truth, pred, amounts, classes=self.classes)
        found = found.where((rank != 0) & (rank <= self.near_misses) & (amounts > 0))
        return found.as_margins() if len(self.classes) > MOST_CLASSES_WITH_CELLS else found


class Sheets(NamedTuple):
    """For each slice and each cluster, the sheet of a matrix."""

    layout: Layout
    table: Array
    clusters: Array
    buckets: int = 0
    keys: Sequence[Any] = UNSLICED

    @property
    def size(self) -> int:
        """The entries that take about as long to add up."""
        return self.table.size // 16 + 64

    def with_fewer_counters(self) -> "Sheets":
        """With the margins in place of the cells of many classes."""
        k = len(self.layout.classes)
        if self.layout.margins or k <= MOST_CLASSES_WITH_CELLS:
            return self
        cells = self.table[..., : k * k].reshape(*self.table.shape[:2], k, k)
        hits = cells.diagonal(0, 2, 3)
        misses, alarms = ((np.einsum(axes, cells) - hits).clip(0) for axes in ("sgtp->sgt", "sgtp->sgp"))
        table = np.concatenate([hits, misses, alarms, self.table[..., k * k :]], axis=2)
        return self._replace(layout=self.layout._replace(margins=True), table=table)

    def entries(self) -> Entries:
        slices, rows, counters = found = self.table.nonzero()
        entries = self.layout.entries(self.clusters[rows], counters, self.table[found], slices)
        return entries._replace(keys=self.keys, buckets=self.buckets)


def summed(parts: Sequence[Sheets], buckets: int) -> list[Sheets]:
    """Fewer sheets with the same counts. Those that are laid out alike become one."""
    alike: dict[object, list[Sheets]] = {}
    for part in parts:
        kind = (id(part.layout.classes), id(part.keys), part.table.shape[2], part.table.dtype)
        alike.setdefault(kind, []).append(part)
    return [_as_one(group, buckets) for group in alike.values()]


def _as_one(parts: Sequence[Sheets], buckets: int) -> Sheets:
    first = parts[0]
    if all(part.buckets for part in parts):
        return first._replace(table=reduce(np.add, (part.table for part in parts)))
    clusters = [buckets_of(part.clusters) if buckets and not part.buckets else part.clusters for part in parts]
    distinct, rows = np.unique(np.concatenate(clusters).astype(np.int64), return_inverse=True)
    given = np.concatenate([part.table for part in parts], axis=1)
    slices, _, width = given.shape
    table = np.zeros((slices, len(distinct), width), given.dtype)
    places = np.arange(table.size).reshape(table.shape)[:, rows]
    np.add.at(table.reshape(-1), places.ravel(), given.ravel())
    return first._replace(table=table, clusters=distinct, buckets=buckets)

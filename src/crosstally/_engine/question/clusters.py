"""Clusters as one more axis: their own ids while those are few, and then their buckets.

`Clusters` folds whatever it is given in the end, so folding here only bounds the memory. It begins once more than
its own number of clusters are known to have rows.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from crosstally_kernels.buckets import buckets_of
from crosstally_kernels.contract import OUTSIDE, Binning, Buckets, Positions

from ..._backends import Backend
from ..._core.axis import Axis, union
from ..._core.errors import InputError, Place, Words
from ..._core.grouping import distinct_values
from ..._core.sizes import matrix_size
from ..._core.types import Array
from ..._inputs.block import Block
from ..._inputs.clusters import IdTable, Kind, Membership
from ..._inputs.codes import Codes
from ..._inputs.dimensions import ArgMax
from ..._inputs.lookups import dictionary_lookup, integer_lookup, needs_hashing
from ..._inputs.query import Query
from ..._scoring.tallies.clusters import OWN, Reason, own_and_buckets
from ..._scoring.tallies.entries import MOST_CLASSES_WITH_CELLS
from .facts import Facts
from .growing import Addition, Circumstances, Grouping, Progress
from .labels import value_type
from .projections import NO_LABELS, SLICE, Variable, numbers

CLUSTER = "cluster"
#: Unless they are named, clusters are kept for at most this many classes.
MOST_CLASSES = 1024
#: The most cells that samples get on a device that cannot wait.
_MOST_SAMPLE_CELLS = 2**24


class Kept(NamedTuple):
    """How the clusters of some rows were kept, in the terms of `Clusters`."""

    kind: Kind
    only_pooled: bool
    lack: Reason | None = None
    #: 0 for their own ids.
    buckets: int = 0


class ClusterAxis(NamedTuple):
    """A `GrowingAxis`."""

    table: IdTable
    #: The ids that are being filled. For samples they are a window of numbers, and otherwise each has rows.
    labels: Axis = NO_LABELS
    is_folded: bool = False

    @classmethod
    def new(cls) -> "ClusterAxis":
        return cls(IdTable())

    @property
    def key(self) -> Hashable:
        return self.is_folded, self.labels.key

    def facts_of(self, block: Block, progress: Progress) -> Facts:
        member = _member(block)
        kept = Kept(member.kind, member.only_pooled, _lack_of(block, progress))
        return Facts(groupings=frozenset([kept]), numbered=member.numbered)

    def ready_for(self, block: Block, backend: Backend, progress: Progress) -> tuple[Block, "ClusterAxis"]:
        member = _member(block)
        if not _are_kept(block, progress):
            return block._replace(clusters=None), self
        if self.is_folded or _are_single_rows(member, _is_on_grid(progress.query, progress.is_exact)):
            return block, self
        if member.has_positions:
            return self._within_a_window(block, progress)
        if block.device or not needs_hashing(_codes(block), self.labels):
            return block, self
        block = block.part(0, backend.block_rows)
        hashed = backend.distinct(_codes(block).values, block.names.clusters)
        return block._replace(clusters=member._replace(codes=hashed)), self

    def _within_a_window(self, block: Block, progress: Progress) -> tuple[Block, "ClusterAxis"]:
        """For samples that are `Positions`. A lasting window also has room for later batches."""
        member = _member(block)
        positions: Positions = _codes(block).values
        first, run, period, offset = positions
        is_cyclic = offset + block.size > run * period
        start = first if is_cyclic else first + offset // run
        stop = first + period if is_cyclic else start + 1

        axis = self
        window = self.labels.consecutive or range(0)
        if start < window.start or stop > window.stop:
            own = _most_own(progress)
            # Two grids are paired by buckets of rows whenever the rows are many, however many of them are skipped.
            are_many_rows = member.kind == "rows" and member.numbered - start > OWN
            if are_many_rows or (window and start > own and _are_more_than(own, block, progress)):
                return block, self._folded()
            if progress.is_lasting:
                length = own + 1
            else:
                length = min(own + 1, member.numbered - start)
            window = range(start, max(stop, start + length))
            axis = self._replace(labels=Axis(window))
        if is_cyclic:
            return block, axis
        return block.part(0, (window.stop - first) * run - offset), axis

    def _folded(self) -> "ClusterAxis":
        return ClusterAxis(self.table, is_folded=True)

    def is_open_to(self, block: Block, progress: Progress) -> bool:
        return not (_member(block).has_positions or self.is_folded)

    def _check_ids(self, block: Block, counted: Array) -> None:
        codes = _codes(block)
        if codes.dictionary is None:
            return
        _, is_missing = self.table.ids(codes.dictionary)
        is_listed = (codes.values >= 0) & (codes.values < len(is_missing))
        entries = np.where(is_listed, codes.values, np.int64(len(is_missing)))
        for row in np.flatnonzero(np.append(is_missing, True)[entries] & counted)[:1].tolist():
            raise _missing_id_error(block.place(block.names.clusters, row))

    def learning_from(self, block: Block, counted: Array, progress: Progress) -> "ClusterAxis":
        self._check_ids(block, counted)
        if not self.is_open_to(block, progress):
            return self
        has_weight = counted
        if block.weights is not None:
            has_weight = counted & (block.weights > 0)
        return self.with_values({CLUSTER: distinct_values(_codes(block).values[has_weight])}, block, progress)

    def with_values(self, values: Mapping[str, Array | None], block: Block, progress: Progress) -> "ClusterAxis":
        ids = values[CLUSTER]
        if ids is None:
            return self._folded()
        if (dictionary := _codes(block).dictionary) is not None:
            listed, is_missing = self.table.ids(dictionary)
            codes = ids[(ids >= 0) & (ids < len(listed))]
            ids = listed[codes[~is_missing[codes]]]
        ids = distinct_values(ids.astype(np.int64))
        own = _most_own(progress)
        if len(ids) > own:
            return self._folded()
        if set(ids.tolist()) <= self.labels.index.keys():
            return self
        both = union([self.labels, Axis.of_integers(ids)])
        if both.size <= own:
            return self._replace(labels=both)
        return self._folded()

    def plus(self, later: "ClusterAxis") -> "ClusterAxis":
        return self if self.is_folded else later

    def addition(self, block: Block, query: Query, circumstances: Circumstances) -> Addition:
        member = _member(block)
        is_on_grid = _is_on_grid(query, circumstances.bits is None)
        are_single_rows = _are_single_rows(member, is_on_grid)
        buckets = 0
        if self.is_folded and not are_single_rows:
            buckets = own_and_buckets(is_on_grid)[1]
        grouping = Grouping(
            Kept(member.kind, member.only_pooled, None, buckets),
            keys=(SLICE, CLUSTER) if _are_sliced(member, query) else (CLUSTER,),
            has_cells=circumstances.classes <= MOST_CLASSES_WITH_CELLS,
            replaces_squares=member.kind != "rows" and not member.only_pooled,
        )
        if are_single_rows:
            return Addition(raw={CLUSTER: CLUSTER}, grouping=grouping)

        # After validation, a row whose id the axis lacks adds nothing to any cluster.
        axis = numbers(buckets) if buckets else self.labels
        has_overflow = circumstances.is_validated and not block.device
        binning = self._binning(_codes(block), axis, buckets, axis.size if has_overflow else OUTSIDE)
        has_overflow &= not isinstance(binning, Buckets)
        variable = Variable(binning, {CLUSTER: axis}, has_overflow, 2 * OWN, _missing_id_error)
        return Addition({CLUSTER: variable}, grouping=grouping)

    def _binning(self, codes: Codes, axis: Axis, buckets: int, other: int) -> Binning:
        dtype = value_type(codes.values)
        if codes.dictionary is None:
            if buckets:
                return Buckets(buckets)
            return integer_lookup(axis, dtype, other)
        ids, is_missing = self.table.ids(codes.dictionary)
        if buckets:
            bins = buckets_of(ids).astype(np.int64) % buckets
        else:
            bins = axis.positions(ids.tolist())
        bins[is_missing | (bins == axis.size)] = other
        return dictionary_lookup(bins, dtype, other)


def _member(block: Block) -> Membership:
    assert block.clusters is not None
    return block.clusters


def _are_sliced(member: Membership, query: Query) -> bool:
    return not member.only_pooled or (member.keeps_labels and not query.sweep)


def _codes(block: Block) -> Codes:
    codes = _member(block).codes
    assert codes is not None
    return codes


def _is_on_grid(query: Query, is_exact: bool) -> bool:
    return query.sweep is not None and (query.sweep == "fine" or not is_exact)


def _most_own(progress: Progress) -> int:
    return own_and_buckets(_is_on_grid(progress.query, progress.is_exact))[0]


def _are_single_rows(member: Membership, is_on_grid: bool) -> bool:
    return member.kind == "rows" and not is_on_grid


def _lack_of(block: Block, progress: Progress) -> Reason | None:
    member = _member(block)
    if member.codes is None:
        return "slices"
    if member.kind == "samples" and progress.classes > MOST_CLASSES:
        return "classes"
    if not (progress.is_lasting and block.device):
        return None

    # A device that cannot wait has room for all samples at once. A sweep would need every page for each.
    query = progress.query
    if query.positions is None or not _are_sliced(member, query):
        slices = 1
    else:
        slices = query.positions.size
    cells = OWN * slices * matrix_size(progress.classes, progress.classes > MOST_CLASSES_WITH_CELLS)
    if query.sweep or cells > _MOST_SAMPLE_CELLS:
        return "device"
    return None


def _are_kept(block: Block, progress: Progress) -> bool:
    """Not if the rows so far differ in their kinds of clusters, or some lack them."""
    member = _member(block)
    query = progress.query
    is_of_top_scores = query.sweep and isinstance(query.dimensions.model, ArgMax) and block.score_classes is None
    if is_of_top_scores and member.kind != "ids":
        # Samples need no validation, and the block of all scores has them.
        return False
    return progress.facts.groupings == {Kept(member.kind, member.only_pooled)}


def _are_more_than(most: int, block: Block, progress: Progress) -> bool:
    """Whether so many clusters have rows. A device that cannot wait takes it that they do."""
    if progress.is_lasting and block.device:
        return True
    own = [part for _, part in progress.histograms() if part.axes.get(CLUSTER) is not None]
    return union([NO_LABELS, *(part.occurring(CLUSTER) for part in own)]).size > most


def _missing_id_error(place: Place, value: object = None) -> InputError:
    problem = "is missing (empty, None, NaN or null), but every row that is counted needs a cluster."
    return InputError(problem, "fill it in", Words("leave the row out with {where}"), place=place)

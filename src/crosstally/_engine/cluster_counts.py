"""Count each cluster's rows apart, beside the counts of all rows."""

from collections.abc import Iterator

import numpy as np

from crosstally_kernels.buckets import BUCKETS, buckets_of
from crosstally_kernels.plan import Runs

from .._backends import Backend
from .._backends.numpy_backend import locate
from .._core.axis import Axis
from .._core.clusters import OWN, Clusters, Lack, Part, merged
from .._core.counts import Counts, matrix_size
from .._core.entries import MOST_CLASSES_WITH_CELLS, UNSLICED, Entries, Sheets
from .._core.errors import InputError, Words
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.cluster_ids import IdTable, plain_ids
from .._inputs.codes import Codes, Membership, Positions, widened
from .planner import SLICES, Planner
from .query import Query
from .review import review

#: Unless they are named, clusters are kept for at most this many classes.
MOST_CLASSES = 1024
#: Samples with fewer labels than this, or than a matrix has cells, take far longer apart than together.
LONG_SAMPLE = 2**12
#: So those are kept apart only up to this many labels in all, and in a multilabel table up to the second.
MOST_SHORT_LABELS, MOST_TABLE_LABELS = 2**21, 2**17
#: A table of this many counters is cleared and read in no time.
_SMALL_TABLE = 2**15
#: Until the clusters are known to be many, they are looked for in this many rows, and then in ever more.
_FIRST_ROWS = 2**12
_ALL_BUCKETS = np.arange(BUCKETS)


def lack_of(member: Membership, classes: int, is_costly: bool) -> Lack | None:
    if member.kind != "samples":
        return None
    if member.of is None:
        return "slices"
    if classes > MOST_CLASSES:
        return "classes"
    return "size" if is_costly else None


def admitted(member: Membership, held: Clusters | None, lack: Lack | None) -> Clusters:
    """The clusters so far, made ready for those of a block."""
    if held and (held.kind, held.only_pooled) == (member.kind, member.only_pooled) and lack in (None, held.lack):
        return held
    found = merged(held, Clusters(member.kind, (), lack, member.numbered, member.only_pooled))
    assert found is not None
    return found


def check_ids(block: Block, table: IdTable, classes: Axis, query: Query) -> None:
    """A row that is counted needs a cluster."""
    if block.clusters is None or block.clusters.kind != "ids":
        return
    if (missing := table.missing(block.cluster_codes())) is not None and missing.any():
        missing &= review(block.with_slices(), classes, query).counted
        for row in np.flatnonzero(missing)[:1].tolist():
            problem = "is missing (empty, None, NaN or null), but every row that is counted needs a cluster."
            remedies = "fill it in", Words("leave the row out with {where}")
            raise InputError(problem, *remedies, place=block.place(block.names.clusters, row))


class ClusterCounter:
    """Serves one `DenseCounter`, in whose counts it puts what it has found."""

    def __init__(self, query: Query) -> None:
        self._query, self._planner = query, Planner(query)
        self._ids = IdTable()
        #: The clusters that have rows, until they are too many.
        self._seen: set[int] = set()

    @property
    def _is_folded(self) -> bool:
        return len(self._seen) > OWN

    def admit(self, member: Membership, counts: Counts) -> bool:
        """Whether the clusters of a block are to be kept."""
        classes = counts.classes.size
        is_short = member.width < max(LONG_SAMPLE, matrix_size(classes, counts.margins))
        is_costly = is_short and member.labels > MOST_SHORT_LABELS
        is_costly |= member.only_pooled and member.labels > MOST_TABLE_LABELS
        counts.clusters = admitted(member, counts.clusters, lack_of(member, classes, is_costly))
        return counts.clusters.lack is None

    def takes_runs(self, block: Block, counts: Counts, backend: Backend) -> bool:
        """Whether the samples lie one after another, so that one pass counts them both apart and together."""
        samples = block.clusters and block.clusters.of
        if not (isinstance(samples, Positions) and backend.counts_runs and counts.slices is None):
            return False
        tables = min(samples.period, OWN) * len(counts.sheet)
        return block.offset + block.size <= samples.run * samples.period and tables <= max(block.size, 8 * _SMALL_TABLE)

    def count_runs(self, block: Block, amounts: Array | None, counts: Counts, backend: Backend, reviewed: bool) -> int:
        """Count up to a halt, into the sheet too."""
        assert block.clusters is not None
        samples = block.clusters.of
        assert isinstance(samples, Positions)
        done = 0
        for part, own in self._pieces(block, amounts, (OWN + 1) * samples.run):
            sheets, rows = self.apart(part, own, counts, backend, reviewed)
            counts.sheet += sheets.table[0].sum(0)
            self.keep(sheets, block.clusters, counts)
            done += rows
            if rows < part.size:
                break
        return done

    def apart(
        self, block: Block, amounts: Array | None, counts: Counts, backend: Backend, reviewed: bool
    ) -> tuple[Sheets, int]:
        """The sheets of samples that lie one after another, and the rows that came before a halt."""
        assert block.clusters is not None
        samples = block.clusters.of
        assert isinstance(samples, Positions)
        first, last = block.offset // samples.run, (block.offset + block.size - 1) // samples.run
        targets = np.arange(last + 1 - first)
        ends = (targets + (first + 1)) * samples.run - block.offset
        ends[-1] = block.size
        clusters, buckets = targets + (samples.first + first), 0
        if self._is_folded and len(clusters) > BUCKETS:
            targets, clusters, buckets = buckets_of(clusters).astype(np.int64), _ALL_BUCKETS, BUCKETS
        table = np.zeros((len(clusters), len(counts.sheet)), counts.sheet.dtype)
        rows, plan = self._planner.arguments(block, counts, reviewed)
        done = backend.count_runs(rows, amounts, table, counts.margins, plan, Runs(ends, targets))
        return Sheets(counts.layout, table[None], clusters, buckets), done

    def keep(self, part: Part, member: Membership, counts: Counts) -> None:
        assert counts.clusters is not None
        part = part.with_fewer_counters() if isinstance(part, Sheets) else part
        counts.clusters = counts.clusters.with_parts([part], member.numbered)
        if self._is_folded:
            return
        if isinstance(part, Entries):
            self._seen.update(np.unique(part.clusters).tolist())
        elif isinstance(part, Sheets) and (member.kind == "ids" or len(part.clusters) > BUCKETS):
            end = matrix_size(len(part.layout.classes), part.layout.margins)
            self._seen.update(part.clusters[part.table[..., :end].any(axis=(0, 2))].tolist())

    def add(self, block: Block, amounts: Array | None, counts: Counts, backend: Backend) -> None:
        """For rows that have just been counted, and so are sound."""
        assert block.clusters is not None
        check_ids(block, self._ids, counts.classes, self._query)
        for part, own in self._pieces(block, amounts, _FIRST_ROWS, backend.block_rows):
            self.keep(self._counted(part.with_slices(), own, counts, backend), block.clusters, counts)

    def _pieces(
        self, block: Block, amounts: Array | None, rows: int, most: int = 2**62
    ) -> Iterator[tuple[Block, Array | None]]:
        start = 0
        while start < block.size:
            stop = start + (most if self._is_folded else min(rows, most))
            yield block.part(start, stop), None if amounts is None else amounts[start:stop]
            start, rows = stop, 4 * rows

    def _indexed(self, codes: Codes, backend: Backend) -> tuple[Array, Array]:
        """Each row's position among some clusters or buckets, and those."""
        if codes.dictionary is None and self._is_folded:
            return backend.buckets(plain_ids(codes)), _ALL_BUCKETS
        if codes.dictionary is None:
            codes = backend.distinct(plain_ids(codes), "the clusters")
        ids = self._ids.ids(codes.labels)
        if self._is_folded:
            return buckets_of(ids).take(codes.values, mode="clip"), _ALL_BUCKETS
        return np.minimum(codes.values.astype(np.uint32), np.uint32(len(ids) - 1)), ids

    def _counted(self, block: Block, amounts: Array | None, counts: Counts, backend: Backend) -> Part:
        assert block.clusters is not None
        index, clusters = self._indexed(block.cluster_codes(), backend)
        keys, slices = UNSLICED, None
        if block.slices is not None and counts.slices is not None and not block.clusters.only_pooled:
            # A skipped row may be in no slice.
            slices = self._planner.positions(SLICES, block.slices, counts.slices).clip(max=counts.matrices - 1)
            keys = counts.slices.labels  # type: ignore[assignment]
        margins, buckets = counts.classes.size > MOST_CLASSES_WITH_CELLS, BUCKETS * self._is_folded
        pairs = len(keys) * len(clusters)
        if pairs * matrix_size(counts.classes.size, margins) > max(4 * block.size, _SMALL_TABLE):
            return self._sparse(block, amounts, counts, clusters[index], slices)._replace(keys=keys, buckets=buckets)
        if slices is not None:
            index = (slices * len(clusters) + index).astype(np.uint32)
        own = counts.blank(counts.classes, margins, counts.sheet.dtype, Axis(range(pairs)))
        rows, plan = self._planner.arguments(block._replace(slices=Codes(index)), own, reviewed=True)
        backend.count(rows, amounts, own.sheet, margins, plan)
        return Sheets(own.layout, own.sheet_by_slice().reshape(len(keys), len(clusters), -1), clusters, buckets, keys)

    def _sparse(
        self, block: Block, amounts: Array | None, counts: Counts, clusters: Array, slices: Array | None
    ) -> Entries:
        """An entry for each row."""
        one = counts.blank(counts.classes, counts.classes.size > MOST_CLASSES_WITH_CELLS, counts.sheet.dtype, None)
        rows, plan = self._planner.arguments(block._replace(slices=None), one, reviewed=True)
        counters = locate(rows, slice(None), one.margins, plan)
        amounts = np.ones(block.size, np.int64) if amounts is None else widened(amounts)
        slices = np.zeros(block.size, np.int64) if slices is None else slices
        clusters, amounts, slices = (np.tile(each, len(counters)) for each in (clusters, amounts, slices))
        return one.layout.entries(clusters, np.concatenate(counters), amounts, slices)

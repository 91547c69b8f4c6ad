"""The counter that has a place for every cell, on the host.

A kernel counts the labels known so far and halts at anything else. The rows after a halt are reviewed in NumPy,
which raises or finds new labels, and the kernel goes on. Clean data is therefore read once.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from crosstally_kernels.plan import ATOMIC_ROWS, Scores

from .._backends import Backend
from .._backends.numpy_backend import truth_positions
from .._core.axis import Axis
from .._core.counts import MAX_TOTAL, Counts, check_total, exact_sum, near_miss_size
from .._core.errors import InputError, show
from .._core.labels import sorted_keys
from .._core.tally import Tally
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.codes import Codes
from .cluster_counts import MOST_CLASSES, ClusterCounter
from .growth import aligned, trimmed, with_room_for
from .offenders import may_have_offenders, offenders
from .padding import PADDING_ROWS
from .planner import SLICES, Planner
from .positions import grouped_columns, has_long_runs, runs
from .query import Query
from .review import Findings, review

#: The fewest rows that are reviewed after a halt.
REVIEW_ROWS = 2**15
#: A sheet of up to this many counters is cleared and added in no time.
_SMALL_SHEET = 2**11
#: Up to this many rows, Python's fixed cost matters more than reading them twice.
_BOUND_ROWS = 2**12
#: From this many scores a row, it pays to leave those of skipped rows unread.
_WIDE = 64


class DenseCounter:
    """Counts truth against prediction, for each slice if there are slices."""

    def __init__(self, query: Query, expected_rows: int = 0, sample: Findings | None = None) -> None:
        """Where many rows are expected, the axes are padded with labels that may never occur."""
        self.query, self._planner = query, Planner(query)
        self._counts = query.zeros(query.declared or Axis(()))
        discovers = query.declared is None or (query.is_sliced and query.positions is None)
        self._padded_for = expected_rows if discovers and expected_rows >= PADDING_ROWS else 0
        #: Has the rows of blocks with a weight of zero, whose labels would otherwise be trimmed with the padding.
        self._unweighted: DenseCounter | None = None
        #: The integer weights counted so far, added up. The counters cannot tell if they have wrapped.
        self._weight = 0
        self._bound: tuple[Counts, object, object, Callable[[Array, Array], bool]] | None = None
        self._clusters: ClusterCounter | None = None
        if sample is not None:
            self._counts = with_room_for(sample, None, self._counts, query, self._padded_for)

    @property
    def classes(self) -> Axis:
        return self._counts.classes

    @property
    def slices(self) -> Axis | None:
        return self._counts.slices

    @property
    def size(self) -> int:
        return self._counts.stray

    @property
    def dropped(self) -> int:
        return self._counts.dropped

    @property
    def lacks_clusters(self) -> bool:
        """Whether it has stopped keeping samples apart."""
        return self._counts.clusters is not None and self._counts.clusters.lack is not None

    def add(self, block: Block, backend: Backend, with_offenders: bool = True) -> None:
        block = self.with_predictions(block, backend)
        before = self._excused() if with_offenders and may_have_offenders(block, self.query) else None
        if block.positions is None or has_long_runs(block.positions, self._counts):
            self._add(block, backend)
        else:
            self._add_short_runs(block, backend)
        if before is not None and self._excused() != before:
            self._counts.add_offenders(offenders(block, self.classes, self.query, backend))

    def _excused(self) -> float:
        return float(self._counts.unanswered.sum()) + self._counts.dropped

    def _add_short_runs(self, block: Block, backend: Backend) -> None:
        if not self._keeps_clusters(block) and (entries := grouped_columns(block)) is not None:
            # An entry has no row to name. The rows themselves raise the same error below, with its place.
            with suppress(InputError):
                self._add(entries, backend)
                return
        for start in range(0, block.size, backend.block_rows):
            self._add(block.part(start, start + backend.block_rows).with_slices(), backend)

    def _keeps_clusters(self, block: Block) -> ClusterCounter | None:
        if block.clusters is None:
            return None
        self._clusters = self._clusters or ClusterCounter(self.query)
        return self._clusters if self._clusters.admit(block.clusters, self._counts) else None

    def _add(self, block: Block, backend: Backend) -> None:
        whole = block
        self._admit_weights(block)
        self._add_rows(block)
        while block.size:
            head, done = block, 0
            if self._counts.first_dropped and block.rows is None:
                head = self._without_sparse(block, backend, backend.block_rows)
                done = self._run(head, backend)
            if done < head.size:
                # Reviewing more rows as the labels multiply keeps the cost of growing in proportion.
                part = head.part(done, done + max(REVIEW_ROWS, 2 * self.classes.size))
                self._add_reviewed(part.with_slices(), backend)
                done += part.size
            if done == block.size:
                break
            block = block.part(done)
        if self._padded_for and whole.weights is not None and (whole.weights == 0).any():
            self._unweighted = self._unweighted or DenseCounter(self.query, self._padded_for)
            self._unweighted.add(whole._replace(weights=None, clusters=None), backend)

    def try_add(self, block: Block, backend: Backend) -> bool:
        """Count all of a small block, or none of it if it needs a review. Ctrl-C too leaves all of it or none."""
        counts, size = self._counts, len(block.truth.values)
        floats = block.weights is not None and block.weights.dtype.kind == "f"
        if (
            not counts.first_dropped
            or size > ATOMIC_ROWS
            or counts.slices is not None
            or (floats and not counts.is_float)
            or (block.clusters and block.clusters.kind == "ids")
        ):
            return False
        block = self._without_sparse(self.with_predictions(block, backend), backend, size)
        clusters = self._keeps_clusters(block)
        (rows, plan), weights = self._planner.arguments(block, counts), self._amounts(block)
        # Clearing and adding a large sheet would dwarf the count, so there the rows are checked first instead.
        apart = np.zeros(len(counts.sheet), counts.sheet.dtype) if counts.stray <= max(size, _SMALL_SHEET) else None
        samples = None
        if clusters and clusters.takes_runs(block, counts, backend):
            samples, done = clusters.apart(block, weights, counts, backend, reviewed=False)
            apart = samples.table[0].sum(0)
        elif apart is not None:
            done = backend.count(rows, weights, apart, counts.margins, plan)
        else:
            done = backend.count(rows, weights, counts.sheet, counts.margins, plan._replace(step=0))
        if done < size:
            return False
        if weights is not None:
            self._admit_weights(block)
        self._add_rows(block)
        if self.classes.is_text and may_have_offenders(block, self.query):
            counts.add_offenders(offenders(block, self.classes, self.query, backend))
        if apart is not None:
            counts.sheet += apart
        else:
            backend.count(rows, weights, counts.sheet, counts.margins, plan)
        if clusters and block.clusters and samples:
            clusters.keep(samples, block.clusters, counts)
        elif clusters:
            clusters.add(block, weights, counts, backend)
        self._add_squares(block, backend, reviewed=False)
        is_plain = block.where is None and weights is None and all(codes.dictionary is None for codes in block.keys)
        if is_plain and not clusters:
            bound = backend.bind(rows, counts.sheet, counts.margins, plan) if size <= _BOUND_ROWS else None
            self._bound = bound and (counts, rows.truth.dtype, rows.pred.dtype, bound)
        return True

    def try_add_again(self, truth: Array, pred: Array) -> bool:
        """`try_add` for a few integers of the types that it last took, without working out the arguments again."""
        if self._bound is None or len(truth) > _BOUND_ROWS:
            return False
        counts, truth_type, pred_type, count = self._bound
        is_alike = counts is self._counts and truth.dtype is truth_type and pred.dtype is pred_type
        return is_alike and not counts.weighted and count(truth, pred)

    def merge(self, other: "DenseCounter") -> None:
        theirs, pairs = other._counts, zip(self._counts.axes, other._counts.axes, strict=True)
        if other._unweighted or not (self._padded_for and all(mine.equals(its) for mine, its in pairs)):
            # The union of two paddings could cross the limit on cells.
            self._counts, theirs = self._unpadded(), other._unpadded()
            self._padded_for, self._unweighted = 0, None
        self._absorb(theirs, other._weight)

    def absorb(self, tally: Tally) -> None:
        (counts,) = tally.matrices
        self._counts.check_addable(counts)
        if (declared := self.query.declared) and counts.classes is not declared:
            for at in np.flatnonzero(declared.positions(counts.classes.labels) == declared.size)[:1]:
                label = show(counts.classes.labels[at])
                raise InputError(f"Cannot merge the class {label}, which this accumulator does not declare.")
        self._absorb(counts, 0 if counts.is_float else int(counts.checked_total()))

    def drain(self, read: Callable[[Counts], Array]) -> Array:
        """With declared classes and no weights: read the counts so far, and go on from zero in the same memory."""
        found = read(self._counts)
        self._counts.sheet.fill(0)
        return found

    def copy(self) -> "DenseCounter":
        result = DenseCounter(self.query)
        result._counts, result._weight = self._unpadded().copy(), self._weight
        return result

    def tally(self) -> Tally:
        counts = self.counts()
        keeps_margins = self.query.keeps_margins(counts.classes.size, counts.matrices)
        return Tally((counts.as_margins() if keeps_margins else counts,))

    def counts(self) -> Counts:
        """These have cells wherever those were quicker to count, even if only margins are to be kept."""
        counts, query = self._unpadded(), self.query
        if self._weight > MAX_TOTAL // 2:
            # Unweighted rows on top of such weights are not in `_weight`, and may have been the last straw.
            counts.checked_total()
        clusters = counts.clusters
        if clusters and clusters.kind == "samples" and not clusters.lack and counts.classes.size > MOST_CLASSES:
            counts.clusters = clusters.lacking("classes")
        if counts.slices is not None:
            query.check_slices(counts.classes.size, counts.matrices)
            if not isinstance(counts.slices.labels, range):
                counts = counts.laid_out(counts.classes, Axis(sorted_keys(counts.slices.labels, "by")))
        return counts

    def __getstate__(self) -> dict[str, object]:
        # Counters travel between the workers of a cluster, and machine code cannot.
        return vars(self) | {"_bound": None}

    def true_classes(self, block: Block, backend: Backend, all_counted: bool = False) -> Array:
        """The position of each row's true class: K if it has none, and K + 1 if the row is skipped.

        If the rows are `all_counted`, these may be the labels themselves, and so bools.
        """
        run = self.classes.consecutive
        if all_counted and block.truth.dictionary is None and run is not None and run.start == 0:
            return block.truth.values
        truth = _plain(block.truth)
        labels = self._without_sparse(Block(truth, (block.truth,), where=block.where), backend, block.size)
        rows, plan = self._planner.arguments(labels, self._counts)
        return truth_positions(rows, slice(None), plan)

    def with_predictions(self, block: Block, backend: Backend) -> Block:
        """The block with the arg max in place of any scores."""
        if not isinstance(scores := block.models[0], Scores):
            return block
        near, classes, truth = near_miss_size(self.query.top_k), self.classes, None
        if near or (classes.size >= _WIDE and (block.where is not None or self.query.ignore is not None)):
            truth = self.true_classes(block, backend).astype(np.uint32)
        winners, ranks = backend.arg_max(scores, truth, near > 0)
        if ranks is not None:
            ranks[ranks > near] = 0
        return block._replace(models=(Codes(winners, classes.labels),), ranks=ranks)

    def _without_sparse(self, block: Block, backend: Backend, most: int) -> Block:
        """The block; or if some integers are too sparse for a table, its first rows with a dictionary for those."""
        if block.slices is None and self.classes.consecutive is not None and self.classes.labels[0] == 0:
            return block
        sparse = [self._planner.is_sparse(role, codes, self._counts) for role, codes in enumerate(block.keys)]
        if not any(sparse):
            return block
        block = block.part(0, most)
        columns = zip(block.keys, sparse, block.key_names, strict=False)
        return block.with_keys([backend.distinct(c.values, name) if hashed else c for c, hashed, name in columns])

    def _amounts(self, block: Block) -> Array | None:
        amounts = block.rows if block.weights is None else block.weights
        return (
            amounts
            if amounts is None or amounts.dtype.kind == "f"
            else amounts.astype(self._counts.sheet.dtype, copy=False)
        )

    def _run(self, block: Block, backend: Backend, reviewed: bool = False) -> int:
        """Count up to a halt, and say how many rows that were."""
        counts, amounts, clusters = self._counts, self._amounts(block), self._keeps_clusters(block)
        if clusters and clusters.takes_runs(block, counts, backend):
            done, clusters = clusters.count_runs(block, amounts, counts, backend, reviewed), None
        elif not clusters and amounts is not None and _can_square_in_passing(block, counts):
            return self._count_with_squares(block, amounts, backend, reviewed)
        else:
            done = self._count(block, amounts, counts, backend, reviewed)
        if done < block.size:
            block, amounts = block.part(0, done), None if amounts is None else amounts[:done]
        if done and clusters:
            clusters.add(block, amounts, counts, backend)
        if done:
            self._add_squares(block, backend, reviewed)
        return done

    def _count(self, block: Block, amounts: Array | None, counts: Counts, backend: Backend, reviewed: bool) -> int:
        if block.positions is not None and counts.slices is not None:
            done = self._run_by_run(block, amounts, counts, backend)
        else:
            rows, plan = self._planner.arguments(block, counts, reviewed)
            done = backend.count(rows, amounts, counts.sheet, counts.margins, plan)
        if counts.pooled is not None and done:
            self._count(
                block.part(0, done), None if amounts is None else amounts[:done], counts.pooled, backend, reviewed
            )
        return done

    def _count_with_squares(self, block: Block, weights: Array, backend: Backend, reviewed: bool) -> int:
        counts = self._counts
        assert counts.squares is not None
        rows, plan = self._planner.arguments(block, counts, reviewed)
        done = backend.count_with_squares(rows, weights, counts.sheet, counts.squares.sheet, counts.margins, plan)
        if np.isinf(counts.squares.sheet[plan.stray]):
            counts.squares = None
        return done

    def _add_squares(self, block: Block, backend: Backend, reviewed: bool) -> None:
        """A square that float64 cannot hold halts the kernel, and the sums are then given up."""
        squares = self._counts.squares
        if squares is not None and self._count(block, block.squared_weights(), squares, backend, reviewed) < block.size:
            self._counts.squares = None

    def _run_by_run(self, block: Block, amounts: Array | None, counts: Counts, backend: Backend) -> int:
        """Count each long run of one slice as if there were no slices, which lets the fastest loops take it."""
        one = counts.blank(counts.classes, counts.margins, counts.sheet.dtype, None)
        (rows, plan), tables = self._planner.arguments(block, one), counts.tables.reshape(counts.matrices, -1)
        for position, part, run in runs(block, rows):
            done = backend.count(run, None if amounts is None else amounts[part], one.sheet, one.margins, plan)
            tables[position] += one.sheet[: one.first_dropped]
            counts.sheet[counts.first_dropped + position] += one.sheet[one.first_dropped]
            counts.near_misses_by_slice[position] += one.near_misses
            one.sheet.fill(0)
            if done < len(run.truth):
                return int(part.start + done)
        return block.size

    def _add_reviewed(self, block: Block, backend: Backend) -> None:
        found = review(block, self.classes, self.query)
        counts = self._counts = with_room_for(found, block, self._counts, self.query, self._padded_for)
        if counts.matrices == 0:
            return
        block = self._without_sparse(block.with_keys(list(map(_plain, block.keys))), backend, block.size)
        self._run(block, backend, reviewed=True)
        if block.rows is not None and found.dropped.any():
            # The kernel has counted each dropped entry as one row.
            more = (block.rows - 1) * found.dropped
            at = np.zeros_like(more)
            if block.slices is not None and counts.slices is not None:
                at = self._planner.positions(SLICES, block.slices, counts.slices)
            np.add.at(counts.dropped_by_slice, at[found.dropped], more[found.dropped])

    def _admit_weights(self, block: Block) -> None:
        if (weights := block.weights) is None:
            return
        if not self._counts.is_float and weights.dtype.kind == "f":
            self._counts = self._counts.copy(np.float64)
        self._counts.rows = self._counts.known_rows()
        self._counts.squares = self._counts.known_squares() if needs_squares(block, self.query) else None
        self._counts.fractional = self._counts.fractional or block.has_fractions()
        if not self._counts.is_float:
            total = self._weight + exact_sum(weights if weights.min() >= 0 else weights.clip(0))
            if total > MAX_TOTAL:
                total = self._weight + exact_sum(weights[review(block, self.classes, self.query).counted])
            check_total(total)
            self._weight = total
        self._counts.weighted = True

    def _add_rows(self, block: Block) -> None:
        if self._counts.rows is not None:
            self._counts.rows += block.rows_not_skipped(self.query.ignore)

    def _unpadded(self) -> Counts:
        counts = trimmed(self._counts, self.query) if self._padded_for else self._counts
        return aligned(counts, self._unweighted._unpadded(), self.query)[0] if self._unweighted else counts

    def _absorb(self, other: Counts, weight: int) -> None:
        """Add other counts in one step, so that none of them are added if this raises or is interrupted."""
        ours, theirs = aligned(self._counts, other, self.query)
        if theirs.is_float and not ours.is_float:
            ours = ours.copy(np.float64)
        if not ours.is_float:
            check_total(self._weight + weight)
        self._weight += weight
        if ours.sheet is self._counts.sheet:
            self._counts = ours
        ours.add(theirs)
        self._counts = ours


def needs_squares(block: Block, query: Query) -> bool:
    """Clusters tell how weighted rows vary, and a drop-in gives no intervals."""
    stand_alone = block.clusters is None or block.clusters.only_pooled or block.clusters.kind == "rows"
    return query.dimensions.clusters is not None and stand_alone


def _can_square_in_passing(block: Block, counts: Counts) -> bool:
    """Whether one call of a kernel counts the block, and its weights are those of single rows."""
    is_one_call = block.positions is None and counts.pooled is None
    return is_one_call and counts.squares is not None and block.weights is not None and block.squares is None


def _plain(codes: Codes) -> Codes:
    # NumPy reads any byte but 0 as True, and some libraries write 255.
    return Codes(codes.values.view("u1") != 0) if codes.values.dtype.kind == "b" else codes

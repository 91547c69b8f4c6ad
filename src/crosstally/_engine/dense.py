"""Running counts on the host, and the loop that feeds a kernel.

A kernel handles the classes known so far and halts at anything else. The rows after a halt are reviewed in
NumPy, which raises or discovers classes, and the kernel goes on. Clean data is therefore read once.
"""

import copy
from collections.abc import Sequence

import numpy as np

from crosstally_kernels.plan import Plan, Rows, Scores

from .._backends import Backend
from .._core.counts import Record, check_compatible, checked_total
from .._core.labels import show, sorted_union
from .._core.sheet import MAX_TOTAL, Sheet, check_total, exact_sum
from .._core.types import Array, Label
from .._inputs.batch import Piece
from .._inputs.codes import Codes, factorize
from .._inputs.lookups import Classes, Lookup, ignore_pattern
from .padding import padded
from .review import Verdict, judge, review
from .spec import Options

REVIEW_ROWS = 2**15


def _plain_bools(codes: Codes) -> Codes:
    # NumPy reads any byte but 0 as True, and some libraries write 255.
    return Codes(codes.values.view("u1") != 0) if codes.values.dtype.kind == "b" else codes


class Tally:
    """Classes and their counts. With `padding`, the classes may include some that never occur, until `trim`."""

    def __init__(self, options: Options, classes: Classes | None = None, padding: bool = False) -> None:
        self.options, self.padding = options, padding
        self.classes = classes or options.declared or Classes(())
        self.sheet = Sheet(self.classes.size, options.counts_margins(self.classes.size), np.int64, options.near_misses)
        self.dropped = 0
        #: The integer weights counted so far, added up: the counters cannot tell if they have wrapped.
        self.weight, self.weighted = 0, False
        self._lookups: dict[bool, tuple[object, Classes, Lookup, bool]] = {}

    def add(self, piece: Piece, backend: Backend) -> None:
        """Count a piece. After an error the tally is of no further use."""
        self._admit_weights(piece)
        while (done := self._run(piece, backend) if self.classes.size else 0) < piece.size:
            # Reviewing more rows as classes multiply keeps the cost of growing in proportion.
            stop = done + max(REVIEW_ROWS, self.classes.size)
            part, piece = piece.part(done, stop), piece.part(stop)
            self._learn(review(part, self.classes, self.options))
            pred = _plain_bools(part.pred) if isinstance(part.pred, Codes) else part.pred
            self._run(part._replace(truth=_plain_bools(part.truth), pred=pred), backend, reviewed=True)
            if piece.size == 0:
                break
        self.dropped += self.sheet.take_strays()

    def try_add(self, piece: Piece, backend: Backend) -> bool:
        """Count all of a piece in place, or none of it if it needs a review."""
        if self.classes.size == 0:
            return False
        if piece.weights is None and not self.sheet.is_float:
            done = self._run(piece, backend)
            if done < piece.size:
                if done:
                    self._run(piece.part(0, done), backend, step=-1)
                return False
        else:
            # Subtraction does not undo a float sum, so look first.
            if not self.sheet.is_float and piece.weights is not None and piece.weights.dtype.kind == "f":
                return False
            if self._run(piece, backend, step=0) < piece.size:
                return False
            self._admit_weights(piece)
            self._run(piece, backend)
        self.dropped += self.sheet.take_strays()
        return True

    def copy(self) -> "Tally":
        result = copy.copy(self)
        result.sheet = self.sheet.copy()
        return result

    def merge(self, other: "Tally") -> None:
        if self.classes.labels != other.classes.labels:
            # The union of two paddings could cross the limit on cells.
            self.trim()
            other.trim()
        self.absorb(other.classes.labels, other.sheet, other.dropped, other.weight)
        self.weighted |= other.weighted

    def merge_record(self, record: Record) -> None:
        """Add a result. Nothing changes if this raises."""
        declared = self.options.declared
        check_compatible(record, self.options.ignore, self.options.top_k)
        if declared and (extra := [label for label in record.labels if label not in declared.index]):
            raise ValueError(f"Cannot merge the class {show(extra[0])}, which this accumulator does not declare.")
        weight = 0 if record.sheet.is_float else int(checked_total(record.sheet))
        self.absorb(record.labels, record.sheet, record.dropped, weight)
        self.weighted |= record.weighted

    def record(self) -> Record:
        """Hand over the counters of a tally that will not be used again."""
        self.trim()
        options, labels = self.options, tuple(self.classes.labels)
        if self.weight > MAX_TOTAL // 2:
            # Unweighted rows on top of such weights are not in `weight`, and may have been the last straw.
            checked_total(self.sheet)
        sheet = self.sheet.as_margins() if options.keeps_margins(len(labels)) else self.sheet
        ordered = options.declared is not None
        return Record(labels, sheet, ordered, options.ignore, self.dropped, options.top_k, self.weighted)

    def absorb(self, labels: Sequence[Label], sheet: Sheet, dropped: int, weight: int) -> None:
        """Add other counts, whose labels are among any declared ones. Nothing changes if this raises."""
        classes = self.classes
        if self.options.declared is None and labels is not classes.labels:
            classes = Classes(sorted_union(classes.labels, labels))
            self.options.check_classes(classes)
        margins = self.sheet.margins or sheet.margins or self.options.counts_margins(classes.size)
        mine = self.sheet.laid_out(self.classes.labels, classes.labels, margins)
        theirs = sheet.laid_out(labels, classes.labels, margins)
        if theirs.is_float and not mine.is_float:
            mine = mine.copy(np.float64)
        if not mine.is_float:
            check_total(self.weight + weight)
        mine.add(theirs)
        self.classes, self.sheet = classes, mine
        self.dropped += dropped
        self.weight += weight

    def trim(self) -> None:
        """Remove the padding."""
        if self.padding:
            self._move([self.classes.labels[index] for index in self.sheet.occurring()])
            self.padding = False

    def _learn(self, found: list[Label]) -> None:
        if all(label in self.classes.index for label in found):
            return
        window = self.padding and padded(sorted_union(self.classes.labels, found), self.options.ignore)
        if not window:
            self.trim()
        self._move(window or sorted_union(self.classes.labels, found))

    def _move(self, labels: Sequence[Label]) -> None:
        classes = Classes(tuple(labels))
        self.options.check_classes(classes)
        self.dropped += self.sheet.take_strays()
        margins = self.sheet.margins or self.options.counts_margins(classes.size)
        self.sheet = self.sheet.laid_out(self.classes.labels, classes.labels, margins)
        self.classes = classes

    def _admit_weights(self, piece: Piece) -> None:
        if piece.weights is None:
            return
        if not self.sheet.is_float and piece.weights.dtype.kind == "f":
            self.sheet = self.sheet.copy(np.float64)
        if not self.sheet.is_float:
            weights = piece.weights if piece.where is None else piece.weights[piece.where]
            total = self.weight + exact_sum(weights if weights.min(initial=0) >= 0 else weights.clip(0))
            check_total(total)
            self.weight = total
        self.weighted = True

    def _run(self, piece: Piece, backend: Backend, reviewed: bool = False, step: int = 1) -> int:
        rows, plan = self.prepare(piece.truth, piece.pred, piece.where, reviewed, step)
        weights, sheet = piece.weights, self.sheet
        if weights is not None:
            weights = weights.astype(self.sheet.flat.dtype, copy=False)
        if isinstance(piece.pred, Scores):
            return backend.scores(rows, weights, sheet.flat, sheet.near_misses, sheet.margins, plan)
        return backend.labels(rows, weights, sheet.flat, sheet.margins, plan)

    def prepare(
        self, truth: Codes, pred: Codes | Scores, where: Array | None = None, reviewed: bool = False, step: int = 1
    ) -> tuple[Rows, Plan]:
        """A kernel's arguments for these codes."""
        truth, t, truth_settled = self._map(truth, True)
        p, pred_settled = Lookup(0, self.classes.size - 1, 0, None), True
        if isinstance(pred, Codes):
            pred, p, pred_settled = self._map(pred, False)
        invalid = self.options.invalid
        ignore = self.options.ignore if truth.dictionary is None else None
        plan = Plan(
            self.classes.size,
            self.sheet.stray,
            *t[:3],
            *p[:3],
            *ignore_pattern(ignore, truth.values.dtype),
            unanswered=int(invalid == "wrong" and (reviewed or pred_settled)),
            halt=int(not reviewed and not (invalid == "drop" and truth_settled and pred_settled)),
            step=step,
        )
        return Rows(truth.values, pred.values if isinstance(pred, Codes) else pred, where, t.table, p.table), plan

    def _map(self, codes: Codes, is_truth: bool) -> tuple[Codes, Lookup, bool]:
        """Map codes to classes, and say whether every value without a class is simply invalid."""
        classes, dtype = self.classes, codes.values.dtype
        if codes.dictionary is None:
            if (lookup := classes.integer_lookup(dtype)) is not None:
                return codes, lookup, self.options.declared is not None and not classes.is_text and dtype.kind != "b"
            codes = Codes(*factorize(codes))
        assert codes.dictionary is not None
        cached, key = self._lookups.get(is_truth), (codes.dictionary, codes.values.dtype)
        if cached is None or cached[0] != key or cached[1] is not classes:
            ignore = self.options.ignore if is_truth else None
            lookup = classes.dictionary_lookup(codes.dictionary, codes.values.dtype, ignore)
            verdicts = {judge(value, is_truth, classes, self.options) for value in codes.dictionary}
            settled = verdicts.isdisjoint((Verdict.NEW, Verdict.REFUSED))
            cached = self._lookups[is_truth] = (key, classes, lookup, settled)
        return codes, cached[2], cached[3]

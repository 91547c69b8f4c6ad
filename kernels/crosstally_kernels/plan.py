"""The contract that every kernel implements: where each row is counted.

A row's truth and prediction each map to a class index below K = ``classes``, or to none. The counters are one
flat *sheet*, in one of two layouts:

====================  =============================================================
cells                 K x K counts, then K unanswered, then the sinks
margins               K hits, K misses, K false alarms, K unanswered, then the sinks
====================  =============================================================

Every row lands somewhere, so the inner loops need no branch. The first sink takes *strays* (rows with a bad
label that are not counted as unanswered), unweighted. The others take skipped rows and are never read.

With ``groups``, the sheet has these counters once for each group, and then the sinks. A row outside the groups is
a stray. Only the label kernels of the CPU take groups.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: One for strays, and several for skipped rows so that their increments do not wait on each other.
SINKS = 5
MARGIN_ROWS = 4


class Rows(NamedTuple):
    """Contiguous, aligned vectors: integers or bools in native byte order, and the tables as uint32."""

    truth: Array
    #: `Scores`, for a kernel that takes them.
    pred: Any
    where: Array | None
    truth_table: Array | None
    pred_table: Array | None
    groups: Array | None = None


class Scores(NamedTuple):
    """Stands in for a vector of predictions: a row's prediction is the index of its first highest score.

    A row with a NaN has no class. Where the truth has the n-th highest score, n > 1, a kernel also counts the row
    in ``near_misses[n - 2]``, if there is one. A tie ranks the lower index first.
    """

    #: Floats as the signed integers with their bits. The classes run along the last axis.
    bits: Array
    #: The bits of infinity, which tell the formats of one size apart.
    infinity: int
    #: The rows meant, in the C order of the other axes.
    start: int
    stop: int

    def part(self, rows: slice) -> "Scores":
        start, stop, _ = rows.indices(self.stop - self.start)
        return Scores(self.bits, self.infinity, self.start + start, self.start + stop)


class Plan(NamedTuple):
    """A kernel's scalar arguments. Values of the data's type are passed as signed 64-bit patterns.

    Values ``first`` to ``first + span`` map to the classes from ``shift`` on. With a table they map to its
    entries instead, and ``table[span + 1]`` stands for all other values. An entry of K means no class, and K + 1
    an ignored truth.
    """

    classes: int
    #: The index of the first sink.
    stray: int
    truth_first: int
    truth_span: int
    truth_shift: int
    pred_first: int
    pred_span: int
    pred_shift: int
    ignoring: int
    ignore: int
    #: Count a bad prediction as unanswered instead of as a stray.
    unanswered: int
    #: Return before the first stray instead of counting it. A bad weight always halts.
    halt: int
    #: What a row adds, times its weight: 1 counts, -1 takes back, 0 only validates.
    step: int
    #: The values of ``groups`` run from the first to the first plus the span.
    group_first: int = 0
    group_span: int = 0

"""The contract that every kernel implements: where each row is counted.

A row's truth and prediction each map to a class index below K = ``classes``, or to none. All the counters lie in one
flat array, the *sheet*, in this order:

1. A matrix for each slice, or just one. It has K x K cells, or else K hits, K misses and K false alarms, which are
   the *margins*. After those it has K counters for unanswered rows.
2. The dropped rows of each slice, which are never weighted.
3. For top-k, and for each slice, the rows whose true class ranked second, and those for each further rank.
4. Five *sinks*, which are no part of a result. They let every row land somewhere, so that inner loops need no branch.

The first sink stands for a *stray*: a row with a value that the plan does not provide for. A kernel halts before a
stray or a bad weight, and returns how many rows it has counted. The other sinks take the skipped rows.

Weights have the type of the sheet, which is int64 or float64. On a float64 sheet they may also be float32.

A kernel may also add the squares of the weights to a second sheet, of float64. The first sink of that one is the only
sink that is read: it becomes infinite if a square is too large for float64, and the other counters then mean nothing.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: One for strays, and several for skipped rows so that their increments do not wait on each other.
SINKS = 5
MARGIN_ROWS = 4
LINE_BYTES = 64
#: A kernel adds up to this many rows to a longer sheet in one step, which Ctrl-C cannot split.
ATOMIC_ROWS = 2**20


class Rows(NamedTuple):
    """Contiguous, aligned vectors: integers or bools in native byte order, and the tables as uint32."""

    truth: Array
    pred: Array
    where: Array | None
    truth_table: Array | None
    pred_table: Array | None
    slices: Array | None = None
    #: For top-k, as uint32: how many classes come before the true one, or 0 if the row is no near miss.
    #: With slices, the counters of the slices before the row's own are added to that.
    ranks: Array | None = None
    slice_table: Array | None = None

    def first(self, size: int) -> "Rows":
        names = ("truth", "pred", "where", "slices", "ranks")
        return self._replace(**{name: own[:size] for name in names if (own := getattr(self, name)) is not None})


class Runs(NamedTuple):
    """Consecutive stretches of rows, as int64: where each ends, and on which of several sheets it is counted."""

    ends: Array
    sheets: Array


class Scores(NamedTuple):
    """Rows of scores, which a backend turns into predictions."""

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
    #: Where the dropped rows, the near misses and the sinks begin on the sheet.
    dropped: int
    near_misses: int
    stray: int
    truth_first: int
    truth_span: int
    truth_shift: int
    pred_first: int
    pred_span: int
    pred_shift: int
    ignoring: int = 0
    ignore: int = 0
    #: Count a row whose prediction has no class as unanswered.
    unanswered: int = 0
    #: Count a row as dropped if its truth has no class; and if its prediction has none. If neither has, it takes both.
    drop_truth: int = 0
    drop_pred: int = 0
    #: What a row adds, times its weight: 1 counts, and 0 only validates.
    step: int = 1
    #: As for the classes. In a table, an entry past the last slice means none.
    slice_first: int = 0
    slice_span: int = 0
    slice_shift: int = 0

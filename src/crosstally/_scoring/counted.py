"""What a matrix tells of its counts, before any metric."""

from functools import cached_property

import numpy as np

from .._core.checks import whole_number
from .._core.errors import InputError, Words
from .._core.types import Array, Label
from .outcomes import Outcomes
from .tallies.counts import Counts


class Counted:
    """The base of every object that has metrics."""

    _counts: Counts

    def __init__(self, counts: Counts) -> None:
        vars(self)["_counts"] = counts

    @cached_property
    def _outcomes(self) -> Outcomes:
        table = self._counts.as_margins().table
        # With the slices innermost in memory, a sum over a few classes is a few long additions.
        return Outcomes.from_margins(*(table if table.ndim == 2 else np.asfortranarray(table).swapaxes(0, 1)))

    def _cells(self, wanted_by: str) -> Array:
        if self._counts.margins:
            size = self._counts.classes.size
            problem = f"{wanted_by} needs the K x K cells, but only margins were kept for these {size:,} classes."
            raise InputError(problem, Words("count again with {keep:cells}"))
        return self._counts.body

    @property
    def counts(self) -> Array:
        """The read-only K x K cells: int64, or float64 under float weights. Rows are the truth."""
        return self._cells("counts")

    @property
    def has_cells(self) -> bool:
        """False if only margins were kept, in which case `counts` raises."""
        return not self._counts.margins

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order of every array."""
        return tuple(self._counts.classes.labels)

    @cached_property
    def total(self) -> int | float:
        """The rows counted, or their weight. It includes `unanswered` and not `dropped`."""
        return self._outcomes.total.item()  # type: ignore[no-any-return]

    @property
    def unanswered(self) -> Array:
        """For each true class, the rows that ``invalid="wrong"`` counted as misses."""
        return self._counts.unanswered

    @property
    def dropped(self) -> int:
        """The number of rows that ``invalid="drop"`` left out."""
        return self._counts.dropped

    @property
    def defaulted(self) -> int | float:
        """The number of ids that got the ``default_truth`` of a `scan`.

        Of slices, only their total has it. It is therefore NaN once some of them have been replaced.
        """
        return self._counts.defaulted

    def most_confused(self, n: int = 10) -> list[tuple[Label, Label, int | float]]:
        """The `n` most frequent errors, as ``(truth, prediction, count)``. Ties keep the order of the classes.

        Examples
        --------
        >>> cm.most_confused(1)
        [('no', 'yes', 3)]
        """
        cells = self._cells("most_confused")
        truth, pred = cells.nonzero()
        truth, pred = truth[truth != pred], pred[truth != pred]
        worst = np.argsort(-cells[truth, pred], kind="stable")[: whole_number("n", n, 0)]
        return [(self.labels[truth[i]], self.labels[pred[i]], cells[truth[i], pred[i]].item()) for i in worst]

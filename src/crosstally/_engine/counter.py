"""What a counter is, and which kind a query needs. The kinds differ in how they store what they count."""

from typing import Protocol, Self

from .._backends import Backend
from .._core.tally import Tally
from .._inputs.block import Block
from .dense import DenseCounter
from .joint import JointCounter, JointSweepCounter
from .query import Query
from .review import Findings
from .sweeping import SweepCounter


class Counter(Protocol):
    @property
    def size(self) -> int:
        """The counters that it holds now, if those decide how many threads pay."""

    def add(self, block: Block, backend: Backend) -> None:
        """Raises for the first row that the query does not allow. The counter is then of no further use."""

    def merge(self, other: Self) -> None:
        """Add another counter of the same query."""

    def tally(self) -> Tally:
        """Hand over the counts. The counter is not used again."""


class OpenCounter(Counter, Protocol):
    """A counter of one model, which also takes what was counted elsewhere. Ctrl-C leaves all of that or none."""

    query: Query

    def absorb(self, tally: Tally) -> None:
        """Nothing changes if this raises."""

    def copy(self) -> Self: ...


def new_counter(query: Query, expected_rows: int = 0, sample: Findings | None = None) -> Counter:
    if len(query.dimensions.models) > 1:
        return (JointSweepCounter if query.sweep else JointCounter)(query, expected_rows)
    return open_counter(query, expected_rows, sample)


def open_counter(query: Query, expected_rows: int = 0, sample: Findings | None = None) -> OpenCounter:
    return SweepCounter(query, expected_rows) if query.sweep else DenseCounter(query, expected_rows, sample)


def holding(query: Query, *tallies: Tally) -> OpenCounter:
    counter = open_counter(query)
    for tally in tallies:
        counter.absorb(tally)
    return counter

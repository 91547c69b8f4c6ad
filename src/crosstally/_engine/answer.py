"""The one way from a query and a source of rows to a checked result."""

from collections.abc import Callable
from typing import Protocol

from .._core.errors import InputError, Words
from .._inputs.given import Given
from .._inputs.query import MAX_COUNTERS, Query
from .._scoring.grid_error import is_too_coarse
from .._scoring.tallies.tally import Tally
from .driver.arrays import OnDevice, count_batch
from .prepare import prepare
from .rules.coding.check import check_coding


class RowSource(Protocol):
    #: Whether `count` can be called again. This is read after the first call.
    can_repeat: bool
    #: Whether the caller will rename the classes, so that the two sides need not be coded alike.
    may_differ: bool

    def count(self, query: Query) -> Tally: ...


class Arrays:
    """Arrays or columns, on the host, on a device or in Dask."""

    can_repeat = True
    may_differ = False

    def __init__(self, given: Given) -> None:
        self._given = given

    def count(self, query: Query) -> Tally:
        batch, query = prepare(query, self._given)
        #: The batch of the last count, and the query as that has completed it.
        self.prepared = batch, query
        # The scores on a device stay there, where they have only the grid.
        self.can_repeat = not isinstance(batch, OnDevice)
        return count_batch(batch, query).finish()


def answer(query: Query, source: RowSource, count: Callable[[Query], Tally] | None = None) -> Tally:
    """`count` takes the place of the source's own, for the first pass."""
    try:
        tally = (count or source.count)(query)
    except MemoryError:
        if not query.is_sliced:
            raise
        problem = (
            f"These slices need more memory than there is. The limit is {MAX_COUNTERS:,} counters, or 1 GB a thread."
        )
        raise InputError(problem, "use fewer slices", Words("pass {threads:1}")) from None
    sweeps = (sweep for model in tally.models or [tally] for sweep in model.each_sweep)
    if query.sweep == "auto" and source.can_repeat and any(map(is_too_coarse, sweeps)):
        tally = source.count(query._replace(sweep="fine"))
    if not query.as_given:
        check_coding(tally, query, source.may_differ)
    return tally

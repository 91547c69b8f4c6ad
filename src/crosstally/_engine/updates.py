"""A run that is kept open, and takes batch after batch. It is what an accumulator holds."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._backends import KERNEL_COST, UPDATE_COST, Backend, choose
from .._core.axis import Axis
from .._core.checks import check_same_width
from .._core.errors import InputError
from .._inputs.batch import Batch
from .._inputs.device import is_on_device
from .._inputs.given import Given
from .._inputs.label_tables import TableCheck
from .._inputs.plain import MOST_ITEMS
from .._inputs.query import Query
from .._inputs.shards import ShardedBatch
from .._scoring.tallies.tally import Tally
from .driver.arrays import AnyBatch, OnDevice, add_on_a_device, as_batch, count_batch
from .driver.repeats import Repeats
from .driver.run import Run
from .prepare import prepare
from .results.tallies import MIXED_SCORES


class Updates:
    """It adds all of a batch or none. Its caller lets one thread in at a time."""

    def __init__(self, query: Query, defers_errors: bool) -> None:
        #: It has the classes, once the first scores have declared them.
        self.query = query._replace(is_open=True)
        self.defers_errors = defers_errors
        self.error: InputError | None = None
        self.devices: set[str] = set()
        self.tables = TableCheck(may_wait=False)
        self._run = Run(self.query)
        self._repeats = Repeats()
        self._history = 0
        #: The samples so far, after which those of the next batch are numbered; and those of them that are slices.
        self._numbered = 0
        self.sliced_samples = 0
        #: For slices along another axis than the first: the positions that every batch has.
        self.width: int | None = None

    @property
    def is_sliced(self) -> bool:
        return self._run.is_sliced

    def expect_slices(self) -> None:
        self._run.expect_slices()

    def reset(self) -> None:
        self._run.reset()
        self._forget()
        if self.tables.has_refused or self.tables.is_in_doubt:
            # The next batch must be looked at again.
            self.tables = TableCheck(may_wait=False)
            self._repeats = Repeats()

    def _forget(self) -> None:
        self.error = None
        self._numbered = 0
        self.sliced_samples = 0
        self.width = None

    def record(self, error: InputError, always: bool = False) -> None:
        if not (self.defers_errors or always):
            raise error
        # Its traceback would keep the batch alive.
        self.error = self.error or copy.copy(error)

    def try_again(self, arguments: Sequence[Any], options: Hashable) -> bool:
        """Add a batch by the short path of `Repeats`, if it is like an earlier one and needs no validation."""
        samples = self._repeats.try_add(arguments, options, self._numbered)
        self._numbered += samples or 0
        return samples is not None

    def add(self, query: Query, given: Given, repeatable: tuple[Sequence[Any], Hashable] | None = None) -> None:
        """`query` is its own, with the dimensions of this batch. `repeatable` has what `try_again` was given."""
        query = query._replace(dimensions=query.dimensions.after(self._numbered, self.sliced_samples))
        batch, query = prepare(query, given, () if query.sweep else self._run.classes.labels, self.tables)
        width = None
        if query.positions and query.dimensions.axis:
            width = query.positions.size
        check_same_width(self.width, width)
        completed = self._completed(query)

        try:
            self._add(batch, query)
        except InputError as error:
            self.record(error, query.is_sliced and isinstance(batch, OnDevice) and error.row is not None)
            repeatable = None
        else:
            self.sliced_samples += query.positions.size if query.positions and query.dimensions.axis == 0 else 0
        finally:
            self._run.query = self.query
        self.query = self._run.query = completed
        self.width = self.width or width
        self._numbered += _samples_in(batch, given.data[query.dimensions.truth])
        if query.is_sliced:
            self._run.expect_slices()
        if query.provisional:
            self._run.query = query.unsliced()
        elif repeatable is not None:
            self._remember(*repeatable, batch, query)

    def _completed(self, query: Query) -> Query:
        """Its own query, with what a batch has settled for good."""
        own = self.query
        is_same = query.declared is own.declared and (
            not query.sweep or query.dimensions.models == own.dimensions.models
        )
        if query.provisional or is_same:
            return own
        if query.sweep and own.dimensions.models and type(query.dimensions.model) is not type(own.dimensions.model):
            raise InputError(MIXED_SCORES)
        self._run.check_fits(query)
        # Of counts, the positive class is an option of each batch.
        return query._replace(dimensions=query.dimensions.without_keys(), positive=own.positive)

    def _add(self, batch: AnyBatch, query: Query) -> None:
        shards = []
        if isinstance(batch, ShardedBatch) and not query.is_sliced:
            shards = batch.shards
        are_on_devices = bool(shards) and all(is_on_device(shard.data[query.dimensions.truth]) for shard in shards)
        if are_on_devices:
            pieces = [as_batch(query, shard) for shard in shards]
        else:
            pieces = [batch]
        on_devices = [piece for piece in pieces if isinstance(piece, OnDevice)]
        if not (on_devices and _needs_no_waiting(query)):
            self._run.merge(count_batch(batch, query, self._run, self._history))
            self._history += UPDATE_COST
            return

        self._run.query = query
        for piece in on_devices:
            if query.dimensions.axis == 0 and piece.backend.is_capturing(piece.batch.truth):
                problem = "Each update along axis=0 adds new slices, so a CUDA graph cannot replay one."
                raise InputError(problem, "call update outside the graph")
            self.devices.add(piece.batch.truth.device)
            add_on_a_device(piece, self._run, is_lasting=True)

    def _remember(self, arguments: Sequence[Any], options: Hashable, batch: AnyBatch, query: Query) -> None:
        backend: Backend
        if isinstance(batch, OnDevice) and _needs_no_waiting(query) and batch.batch.size:
            backend = batch.backend
            block = batch.batch.block()
        elif isinstance(batch, Batch) and 0 < batch.work <= MOST_ITEMS and self._is_plain(batch):
            backend = choose(query.backend, batch.cost, self._history)
            if query.backend == "auto" and backend.name == "numpy" and self._history < KERNEL_COST:
                # A loop that goes on is to reach Numba.
                return
            block = batch.read(tuple(slice(0, length) for length in batch.shape), backend)
        else:
            return
        self._run.query = query
        try:
            self._repeats.remember(arguments, options, block, self._run, backend)
        finally:
            self._run.query = self.query

    def _is_plain(self, batch: Batch) -> bool:
        """Whether more batches like it need no look at what they hold."""
        is_cleared = len(batch.shape) == 1 or self.tables.is_cleared or self.query.as_given
        return is_cleared and all(column.array is not None for column in batch.columns.values())

    def absorb(self, tally: Tally, are_samples: bool = False) -> None:
        """Add what was counted elsewhere. A sweep also brings its classes."""
        query = self.query
        tally = tally.after(self._numbered)
        named = [each for each in tally.each_sweep if not (each.is_blank or each.provisional)]
        if named and query.declared is None:
            query = query.declaring(Axis(named[0].classes.labels, "the earlier rows"))
        samples = 0
        if tally.slices and are_samples:
            samples = tally.slices.size
        if are_samples:
            tally = tally.renamed(Axis(range(self.sliced_samples, self.sliced_samples + samples)))

        self._run.absorb(tally, query)
        if query is not self.query:
            self.query = query
            if not self._run.query.provisional:
                self._run.query = query
        self.sliced_samples += samples
        self._numbered = max(self._numbered, tally.numbered)

    def result(self, and_clear: bool = False) -> Tally:
        """The counts so far. With slices, the rows that came without any form the slice None.

        With `and_clear` this also resets, and waits for a device once, where `result` and `reset` do often.
        """
        error = self.error
        numbered = self._numbered
        if error is not None and and_clear:
            self.reset()
        if error is not None:
            raise copy.copy(error)
        if and_clear:
            self._forget()
        tally = self._run.finish(and_clear, numbered)
        self.tables.check()
        return tally


def _needs_no_waiting(query: Query) -> bool:
    """Whether all the axes are known before any row is seen."""
    has_known_slices = not query.is_sliced or (query.positions and not (query.sweep and query.dimensions.axis == 0))
    return bool(query.declared and has_known_slices and not query.dimensions.ids)


def _samples_in(batch: AnyBatch, truth: Any) -> int:
    if isinstance(batch, Batch):
        if batch.sequences:
            return batch.sequences.count
        return batch.shape[0] * (batch.size > batch.shape[0])
    shape: Any = getattr(truth, "shape", ())
    if len(shape) > 1:
        return int(np.nan_to_num(shape[0]))
    return 0

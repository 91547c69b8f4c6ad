"""A run that is kept open, and takes batch after batch. It is what an accumulator holds."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._backends import UPDATE_COST, Backend, choose
from .._backends.device_protocol import Repeat
from .._core.axis import Axis
from .._core.checks import check_same_width
from .._core.errors import InputError
from .._core.labels import one_of_each_kind, sorted_keys
from .._core.tally import Tally
from .._core.types import Array
from .._inputs.batch import Batch
from .._inputs.block import Block
from .._inputs.codes import Codes, Membership, Positions
from .._inputs.device import is_on_device
from .._inputs.dimensions import Samples
from .._inputs.given import Given
from .._inputs.label_tables import TableCheck
from .._inputs.plain import plain_labels, plain_scores
from .._inputs.shards import ShardedBatch
from .counter import OpenCounter, holding, open_counter
from .dense import DenseCounter
from .device import DeviceCounter
from .device_once import OnDevice
from .device_sweeping import DeviceSweepCounter
from .dispatch import AnyBatch, as_batch, count_batch, count_on_host, thread_count
from .prepare import prepare
from .query import Query
from .samples import NumberedSlices


class OpenRun:
    """It adds all of a batch or none. Its caller lets one thread in at a time."""

    def __init__(self, query: Query, defers_errors: bool) -> None:
        self.defers_errors = defers_errors
        self.error: InputError | None = None
        #: The rows that came without slices. Its query has the classes, once the first scores have declared them.
        self.counter = open_counter(query._replace(is_open=True))
        self._sliced: OpenCounter | None = None
        self._samples = NumberedSlices()
        self._on_devices: dict[Hashable, tuple[Query, DeviceCounter | DeviceSweepCounter]] = {}
        self.devices: set[str] = set()
        #: Examples of the keys so far, which later ones must go with.
        self._some_keys: list[Any] = []
        self.tables = TableCheck(may_wait=False)
        self._history = 0
        #: The samples so far, after which those of the next batch are numbered.
        self.numbered = 0
        #: For slices along another axis than the first: the positions that every batch has.
        self.width: int | None = None

    @property
    def query(self) -> Query:
        return self.counter.query

    @property
    def is_sliced(self) -> bool:
        return self._sliced is not None

    @property
    def has_samples(self) -> bool:
        return len(self._samples) > 0

    def expect_slices(self) -> None:
        self._sliced = self._sliced_under(self.query)

    def reset(self) -> None:
        self._clear_the_host()
        if self.tables.has_refused or self.tables.is_in_doubt:
            self.tables = TableCheck(may_wait=False)
        for _, counter in self._on_devices.values():
            counter.reset()

    def _clear_the_host(self) -> None:
        self.counter, self.error = open_counter(self.query), None
        self._sliced = self._sliced and open_counter(self._sliced.query)
        self._samples, self._some_keys = NumberedSlices(), []
        self.numbered = 0
        self.width = None

    def record(self, error: InputError, always: bool = False) -> None:
        if not (self.defers_errors or always):
            raise error
        # Its traceback would keep the batch alive.
        self.error = self.error or copy.copy(error)

    def _backend(self, cost: int) -> Backend:
        backend = choose(self.query.backend, cost, self._history)
        self._history += UPDATE_COST
        return backend

    def try_plain(self, y_true: Any, y_pred: Any, scores: Any, class_axis: int) -> bool:
        """Count small plain arrays as they are, if that needs no review."""
        counter = self.counter
        query = counter.query
        if query.backend == "torch" or not isinstance(counter, DenseCounter):
            return False
        if scores is None:
            if query.top_k or (labels := plain_labels(y_true, y_pred, self.tables.is_cleared)) is None:
                return False
            if y_true.ndim > 1 and len(labels[0]) > len(y_true):
                return self._try_samples(counter, *labels, len(y_true))
            if counter.try_add_again(*labels):
                return True
            return counter.try_add(Block(Codes(labels[0]), (Codes(labels[1]),)), self._backend(len(labels[0])))
        if y_pred is not None or class_axis not in (1, -1) or (classes := query.declared) is None:
            return False
        block = plain_scores(y_true, scores, classes.size)
        return block is not None and counter.try_add(block, self._backend(block.size * classes.size))

    def _try_samples(self, counter: DenseCounter, truth: Array, pred: Array, samples: int) -> bool:
        if not (counter.lacks_clusters and counter.try_add_again(truth, pred)):
            width, numbered = len(truth) // samples, self.numbered + samples
            member = Membership("samples", Positions(self.numbered, width, samples), numbered, numbered * width, width)
            if not counter.try_add(Block(Codes(truth), (Codes(pred),), clusters=member), self._backend(len(truth))):
                return False
        self.numbered += samples
        return True

    def add(self, query: Query, given: Given) -> tuple[AnyBatch, Repeat | None]:
        """`query` is its own, with the dimensions of this batch. A launch on a device may give a way to repeat it."""
        held = self.counter.classes.labels if isinstance(self.counter, DenseCounter) else ()
        if isinstance(self.query.dimensions.clusters, Samples) and not query.dimensions.ids:
            query = query.with_dimensions(clusters=Samples(self.numbered))
        batch, query = prepare(query, given, held, self.tables)
        width = query.positions.size if query.positions and query.dimensions.axis else None
        check_same_width(self.width, width)
        counter, repeat = self._under(query), None
        sliced = self._sliced_under(counter.query) if query.is_sliced else self._sliced
        try:
            repeat = self._add(batch, query, sliced if query.is_sliced and sliced else counter)
        except InputError as error:
            self.record(error, query.is_sliced and isinstance(batch, OnDevice) and error.row is not None)
        self.counter, self._sliced = counter, sliced
        self.width = self.width or width
        self.numbered += _samples_in(batch, given.data[query.dimensions.truth])
        return batch, repeat

    def _under(self, query: Query) -> OpenCounter:
        """The counter, under a query that a batch may have completed."""
        own = self.query
        if query.provisional:
            return self.counter
        if query.declared is own.declared and (not query.sweep or query.dimensions.models == own.dimensions.models):
            return self.counter
        if query.sweep and own.dimensions.models and type(query.dimensions.model) is not type(own.dimensions.model):
            raise InputError("Some batches have one score a row, and others a score for each class.")
        # Of counts, the positive class is an option of each batch.
        completed = query.unsliced().with_dimensions(clusters=own.dimensions.clusters)._replace(positive=own.positive)
        return holding(completed, self.counter.copy().tally())

    def _sliced_under(self, query: Query) -> OpenCounter:
        sliced, query = self._sliced, query.by_any_keys()
        if sliced is None:
            return open_counter(query)
        return sliced if sliced.query == query else holding(query, sliced.copy().tally())

    def _add(self, batch: AnyBatch, query: Query, counter: OpenCounter) -> Repeat | None:
        are_samples = query.dimensions.axis == 0
        has_fixed_axes = query.declared and (query.positions or not query.is_sliced) and not query.dimensions.ids
        if isinstance(batch, OnDevice) and has_fixed_axes and not (are_samples and query.sweep):
            return self._add_on_device(batch, query)
        shards = batch.shards if isinstance(batch, ShardedBatch) and query.declared and not query.is_sliced else []
        if shards and all(is_on_device(shard.data[query.dimensions.truth]) for shard in shards):
            for shard in [as_batch(query, shard) for shard in shards]:
                self._add(shard, query, counter)
        elif isinstance(batch, Batch) and isinstance(counter, DenseCounter) and not query.is_sliced:
            self._add_in_place(batch, query, counter)
        elif are_samples:
            self._samples.absorb(count_batch(batch, query).tally(), query)
        elif query.provisional or (query.is_sliced and not query.sweep):
            self._absorb(count_batch(batch, query).tally(), counter)
        else:
            counted: Any = count_batch(batch, query)
            some_keys = self._checked_keys(counted.slices)
            counter.merge(counted)
            self._some_keys = some_keys
        return None

    def _add_in_place(self, batch: Batch, query: Query, counter: DenseCounter) -> None:
        """This saves making and merging a second counter, which would dwarf a small batch."""
        backend = self._backend(batch.cost)
        regions = list(batch.regions(backend.block_rows))
        is_small = len(regions) == 1 and thread_count(batch, query, counter.size) == 1
        if regions and not (is_small and counter.try_add(batch.read(regions[0], backend), backend)):
            counted: Any = count_on_host(batch, query, backend)
            counter.merge(counted)

    def _add_on_device(self, rows: OnDevice, query: Query) -> Repeat | None:
        """This does not wait."""
        assert query.declared is not None
        backend, device, slices = rows.backend, rows.batch.truth.device, query.positions
        self.devices.add(device)
        if slices is not None and not slices.size:
            return None
        if query.dimensions.axis == 0:
            self._samples.add_on_device(rows, query)
            return None
        kind = (backend.name, device, slices and slices.size, query.provisional and tuple(query.declared.labels))
        counter: DeviceCounter | DeviceSweepCounter
        if kind in self._on_devices:
            counter = self._on_devices[kind][1]
        elif query.sweep:
            counter = DeviceSweepCounter(query, backend, device, slices)
        else:
            counter = DeviceCounter(query, backend, device, query.declared, slices)
        repeat = counter.add(rows.batch)
        self._on_devices[kind] = query, counter
        return repeat

    def _checked_keys(self, slices: Axis | None) -> list[Any]:
        keys = one_of_each_kind([*self._some_keys, *(slices.labels if slices else ())])
        sorted_keys(keys, "by")
        return keys

    def _absorb(self, tally: Tally, counter: OpenCounter) -> None:
        some_keys = self._checked_keys(tally.slices)
        counter.absorb(tally)
        self._some_keys = some_keys

    def absorb(self, tally: Tally, are_samples: bool = False) -> None:
        """Add what was counted elsewhere. A sweep also brings its classes."""
        counter, tally = self.counter, tally.after(self.numbered)
        named = [each for each in tally.each_sweep if not (each.is_blank or each.provisional)]
        if named and counter.query.declared is None:
            classes = Axis(named[0].classes.labels, "the earlier rows")
            counter = holding(counter.query.declaring(classes), counter.copy().tally())
        sliced = self._sliced if tally.slices is None else self._sliced_under(counter.query)
        if are_samples:
            self._samples.absorb(tally, counter.query)
        else:
            self._absorb(tally, sliced if sliced and tally.slices else counter)
        self.numbered = max(self.numbered, tally.numbered)
        self.counter, self._sliced = counter, sliced

    def tally(self, and_clear: bool = False) -> Tally:
        """The counts so far. With slices, the rows that came without any form the slice None.

        With `and_clear` this also resets, and waits for a device once, where `tally` and `reset` do often.
        """
        total, error = self.counter.copy(), self.error
        sliced = self._sliced and self._sliced_under(self.query).copy()
        samples = self._samples
        if and_clear:
            self._clear_the_host()
        if error:
            raise copy.copy(error)
        for query, counter in self._on_devices.values():
            for tally in counter.tallies(and_clear):
                (sliced if query.is_sliced and sliced else total).absorb(tally)
        self.tables.check()
        rest = total.tally()
        if sliced is None:
            return rest
        if len(samples):
            sliced.absorb(samples.tally(self.query))
        if rest.has_rows:
            sliced.absorb(rest.as_slice(None))
        return sliced.tally()


def _samples_in(batch: AnyBatch, truth: Any) -> int:
    if isinstance(batch, Batch):
        return batch.sequences.count if batch.sequences else batch.shape[0] * (batch.size > batch.shape[0])
    shape: Any = getattr(truth, "shape", ())
    return int(np.nan_to_num(shape[0])) if len(shape) > 1 else 0

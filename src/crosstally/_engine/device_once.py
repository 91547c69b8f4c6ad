"""Count one batch on its device from nothing, and wait: find its classes and slices first where need be."""

from typing import NamedTuple

from .._backends.device_protocol import DeviceBackend, DevicePlan
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.labels import as_label, sorted_union
from .._core.tally import Tally
from .._inputs.device import DeviceBatch, device_batch
from .._inputs.dimensions import ArgMax, Keys
from .._inputs.given import Given
from .._inputs.shapes import squeezed
from .counter import Counter, holding
from .device import DeviceCounter, ignoring
from .device_codes import array_of, as_type, coded, library_of, per_row, ravelled
from .device_groups import count_in_groups
from .device_sweeping import DeviceSweepCounter
from .query import MAX_DISCOVERED, Query
from .softmax import softmax


class OnDevice(NamedTuple):
    """A batch, and the backend that has described it."""

    batch: DeviceBatch
    backend: DeviceBackend
    #: The batch has only addresses, so this also keeps a temporary array alive until its launch is queued.
    given: Given

    @property
    def width(self) -> int:
        return self.batch.width


def on_device(query: Query, given: Given, backend: DeviceBackend) -> OnDevice:
    batch, model = device_batch(backend.describe, query.dimensions, given), query.dimensions.model
    if query.softmax and isinstance(model, ArgMax):
        scores = as_type(array_of(given.data[model.field]), "float64")
        axis = model.axis_in(tuple(scores.shape), batch.truth.shape)
        given = given.changed({model.field: softmax(scores, axis, library_of(scores))})
        batch = device_batch(backend.describe, query.dimensions, given)
    return OnDevice(batch, backend, given)


def count_on_device(rows: OnDevice, query: Query) -> Counter:
    if len(query.dimensions.models) > 1:
        return count_in_groups(query, rows.given, rows.backend)
    keys = query.dimensions.slices
    if not (isinstance(keys, Keys) and keys.names) or 0 in rows.batch.truth.shape:
        return holding(query, _tally(rows.batch, query, rows.backend))
    # Several columns of slices are ravelled into the one that a kernel reads.
    shape = squeezed(tuple(rows.given.data[query.dimensions.truth].shape))
    index, columns = ravelled([coded(per_row(array_of(rows.given.data[field]), shape)) for field in keys.fields])
    tally = _tally(rows.batch._replace(slices=rows.backend.describe(index, "by")), query, rows.backend)
    assert tally.slices is not None
    tuples = [tuple(as_label(column[at], "by") for column in columns) for at in tally.slices.labels]
    return holding(query, tally.renamed(Axis(tuples)))


def _tally(batch: DeviceBatch, query: Query, backend: DeviceBackend) -> Tally:
    classes, device = query.declared or _discover(batch, query, backend), batch.truth.device
    # Without any class, every row is skipped, dropped or bad. One that no value is lets the kernel say which.
    counted = classes if classes.size else Axis((2**64,))

    def count(batch: DeviceBatch, slices: Axis | None) -> Counts:
        return DeviceCounter(query, backend, device, counted, slices, lasting=False).count_once(batch).laid_out(classes)

    slices = query.positions if batch.slices is None else _slices(batch, query, backend)
    if slices is not None:
        query.check_slices(counted.size, slices.size)
    counts = count(batch, slices)
    if slices is not None and batch.slices is not None:
        rows = counts if batch.weights is None else count(batch._replace(weights=None), slices)
        counts = counts.laid_out(classes, slices.where(rows.occurring()[1]))
    if query.sweep:
        if counts.matrices == 0:
            return holding(query).tally()
        sweeping = DeviceSweepCounter(query, backend, device, counts.slices, lasting=False)
        sweeping.add_bins(batch)
        return sweeping.tally_beside(counts)
    if slices is not None and counts.margins and not query.keeps_margins(classes.size):
        counts.pooled = count(batch._replace(slices=None, axis=None), None)
    return Tally((counts,))


def _discover(batch: DeviceBatch, query: Query, backend: DeviceBackend) -> Axis:
    """The labels of the truth and of the predictions."""
    truth, pred = (ignoring(query.ignore, array) for array in (batch.truth, batch.pred))
    plan = DevicePlan(0, False, 1, 0, truth, pred, False, query.invalid == "drop")
    labels = backend.discover(DeviceBatch(batch.truth, batch.pred, batch.where), plan, MAX_DISCOVERED)
    query.check_distinct(MAX_DISCOVERED + 1 if labels is None else 0, f"{batch.truth.name} and {batch.pred.name}")
    axis = Axis(sorted_union(labels or ()))
    query.check_classes(axis)
    return axis


def _slices(batch: DeviceBatch, query: Query, backend: DeviceBackend) -> Axis:
    """The values of the column of slices, and last the slice of the rows that have none."""
    assert batch.slices is not None
    keys = _discover(
        DeviceBatch(batch.slices, batch.slices, batch.where), query._replace(ignore=None, declared=None), backend
    )
    return Axis((*keys.labels, None))

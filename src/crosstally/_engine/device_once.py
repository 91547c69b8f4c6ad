"""Count one batch on its device from nothing, and wait: find its classes and slices first where need be."""

from collections.abc import Sequence
from typing import NamedTuple

from .._backends.device_protocol import DeviceBackend, DevicePlan
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.labels import as_label, sorted_union
from .._core.tally import Tally
from .._inputs.device import DeviceBatch, device_batch
from .._inputs.dimensions import ArgMax, Field, Keys, Labels
from .._inputs.given import Given
from .._inputs.shapes import squeezed
from .counter import Counter, holding
from .device import DeviceCounter, ignoring
from .device_clusters import bucketed, with_clusters_from
from .device_codes import Coded, along, array_of, as_type, coded, has_fractions, library_of, per_row, ravelled, squared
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
    if any(isinstance(model, Labels) and model.renamed for model in query.dimensions.models):
        raise InputError("map_pred renames labels on the host.", "rename them on their device, as in y_pred - 1")
    batch, model = device_batch(backend.describe, query.dimensions, given), query.dimensions.model
    if query.softmax and isinstance(model, ArgMax) and backend.transforms_scores:
        batch = batch._replace(transform=lambda scores: softmax(scores, -1, library_of(scores)))
    elif query.softmax and isinstance(model, ArgMax):
        scores = as_type(array_of(given.data[model.field]), "float64")
        axis = model.axis_in(tuple(scores.shape), batch.truth.shape)
        given = given.changed({model.field: softmax(scores, axis, library_of(scores))})
        batch = device_batch(backend.describe, query.dimensions, given)
    return OnDevice(batch, backend, given)


def count_on_device(rows: OnDevice, query: Query) -> Counter:
    if len(query.dimensions.models) > 1 and query.sweep:
        problem = "A test by ROC AUC or average precision pairs the rows on the host, so it cannot run on a GPU."
        raise InputError(problem, "pass arrays on the host, and leave backend out")
    if len(query.dimensions.models) > 1:
        return count_in_groups(query, rows.given, rows.backend)
    tally = _sliced_tally(rows, query)
    if 0 in rows.batch.truth.shape:
        return holding(query, tally)
    if query.dimensions.ids:
        return holding(query, _with_clusters(tally, rows, query))
    if (field := query.dimensions.weights) and query.dimensions.clusters and not query.sweep and not query.is_open:
        weights, counts = array_of(rows.given.data[field]), tally.matrices[0]
        (squares,) = _sliced_tally(
            on_device(query, rows.given.changed({field: squared(weights)}), rows.backend), query
        ).matrices
        counts.squares = squares.bare().laid_out(counts.classes, counts.slices)
        counts.fractional = has_fractions(weights)
    return holding(query, tally)


def _column(rows: OnDevice, query: Query, field: Field) -> Coded:
    shape = squeezed(tuple(rows.given.data[query.dimensions.truth].shape))
    return coded(per_row(array_of(rows.given.data[field]), shape))


def _sliced_tally(rows: OnDevice, query: Query) -> Tally:
    keys = query.dimensions.slices
    if not (isinstance(keys, Keys) and keys.names) or 0 in rows.batch.truth.shape:
        return _tally(rows.batch, query, rows.backend)
    return _by_tuples(rows, query, [_column(rows, query, field) for field in keys.fields])


def _by_tuples(rows: OnDevice, query: Query, parts: Sequence[Coded]) -> Tally:
    """Several columns of slices are ravelled into the one that a kernel reads."""
    index, columns = ravelled(parts)
    tally = _tally(rows.batch._replace(slices=rows.backend.describe(index, "by"), axis=None), query, rows.backend)
    assert tally.slices is not None
    return tally.renamed(Axis([tuple(as_label(column[at], "by") for column in columns) for at in tally.slices.labels]))


def _with_clusters(tally: Tally, rows: OnDevice, query: Query) -> Tally:
    """The rows are counted once more, with the clusters as one more column of slices."""
    dimensions, truth = query.dimensions, array_of(rows.given.data[query.dimensions.truth])
    assert dimensions.ids is not None
    parts = [_column(rows, query, field) for field in dimensions.keys]
    if dimensions.axis is not None:
        parts = [along(truth, dimensions.axis, rows.batch.first_position)]
    ids, buckets = bucketed(_column(rows, query, dimensions.ids), is_sweep=query.sweep is not None)
    own = query.by_any_keys().with_dimensions(models=dimensions.models, clusters=None)
    apart = _by_tuples(rows, own.declaring(tally.counts.classes) if tally.counts.classes.size else own, [*parts, ids])
    has_tuples = isinstance(dimensions.slices, Keys) and bool(dimensions.slices.names)
    return with_clusters_from(apart, tally, buckets, has_tuples, dimensions.ids.name)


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

"""Count any number of dimensions on a device: a kernel groups equal rows there, and the host counts the groups."""

from typing import Any

import numpy as np

from .._backends import require
from .._backends.device_protocol import DeviceBackend
from .._core.axis import Axis
from .._core.errors import InputError
from .._core.types import Array
from .._inputs.batch import Batch
from .._inputs.block import Block
from .._inputs.device import DeviceBatch
from .._inputs.dimensions import Cut, Dimensions, Field, Role, Samples
from .._inputs.given import Given
from .._inputs.scores import rounded
from .._inputs.shapes import squeezed
from .counter import Counter, new_counter
from .device import DeviceCounter, unkept_samples
from .device_codes import (
    Coded,
    array_of,
    as_type,
    beside,
    coded,
    cut,
    first_true,
    has_fractions,
    library_of,
    per_row,
    ravelled,
    rows_in,
    squared,
    to_host,
)
from .joint import JointCounter
from .query import Query
from .review import review, verdicts

#: The rows that are grouped at a time, since each step makes an array as long.
PART_ROWS = 2**25
_INDEX = Field("the index", Role.TRUTH)


def count_in_groups(query: Query, given: Given, backend: DeviceBackend) -> Counter:
    shape = squeezed(tuple(given.data[query.dimensions.truth].shape))
    arrays = {field: per_row(array_of(data), shape) for field, data in given.data.items()}
    counter, host = new_counter(query), require("numpy")
    for rows in rows_in(shape, PART_ROWS):
        origin = given.origin._replace(first=(given.origin.before(0) + rows.start, *given.origin.first[1:]))
        part = _Grouped(query, Given({field: array[rows] for field, array in arrays.items()}, origin), backend)
        if part.entries is not None:
            try:
                counter.add(part.entries, host)
            except InputError:
                part.raise_for_its_first_bad_row()
                raise
    if len(shape) > 1 and isinstance(query.dimensions.clusters, Samples) and isinstance(counter, JointCounter):
        counter.without_clusters(unkept_samples(len(shape), None))
    return counter


class _Grouped:
    """Some rows on a device, and an entry on the host for each combination that occurs in them."""

    def __init__(self, query: Query, given: Given, backend: DeviceBackend) -> None:
        self._query, self._given, self._backend = query, given, backend
        dimensions, data = query.dimensions, given.data
        self._device = ""
        self._mask = dimensions.mask and data[dimensions.mask]
        # One column of scores may be several models, so each model has a field of its own among the entries.
        models = [
            model._replace(field=model.field._replace(accepted=(n,))) for n, model in enumerate(dimensions.models)
        ]
        columns = {field: coded(data[field]) for field in (dimensions.truth, *dimensions.keys, dimensions.ids) if field}
        for own, model in zip(models, dimensions.models, strict=True):
            array = data[model.field]
            if isinstance(model, Cut):
                format = str(array.dtype).removeprefix("torch.")
                columns[own.field] = cut(array, rounded(model.threshold, format).item())
            else:
                columns[own.field] = coded(array)
        weights = dimensions.weights and data[dimensions.weights]
        if weights is not None:
            weights = as_type(weights, "float64" if "float" in str(weights.dtype) else "int64")
            is_sound = (weights >= 0) & (weights < np.inf)
            weights = library_of(weights).where(is_sound, weights, 0)
            columns[Field("", Role.WEIGHT)] = Coded(as_type(is_sound, "int64"), [np.array([False, True])])
        self._coded = ravelled(list(columns.values()))
        rows = self._sums(None)
        self._occurring = np.flatnonzero(rows)
        self.entries: Block | None = None
        if len(self._occurring):
            values = {field: each[self._occurring] for field, each in zip(columns, self._coded.columns, strict=True)}
            entries = _as_block(dimensions._replace(models=tuple(models), mask=None, weights=None), Given(values))
            self.entries = entries._replace(rows=rows[self._occurring])
            if weights is not None:
                summed = np.where(values[Field("", Role.WEIGHT)], self._sums(weights)[self._occurring], -1)
                squares = self._sums(squared(weights))[self._occurring]
                self.entries = self.entries._replace(weights=summed, squares=squares, fractional=has_fractions(weights))

    def _sums(self, weights: Any) -> Array:
        """The rows of each index, or their weight. They are the hits of a count of the index against itself."""
        index, mask, amounts = (
            None if array is None else self._backend.describe(array, "")
            for array in (self._coded.index, self._mask, weights)
        )
        assert index is not None
        self._device = index.device
        query = Query(Dimensions(_INDEX), keep="margins")
        counter = DeviceCounter(query, self._backend, index.device, Axis(range(self._coded.size)), lasting=False)
        return np.asarray(counter.count_once(DeviceBatch(index, index, mask, amounts)).as_margins().body[0])

    def raise_for_its_first_bad_row(self) -> None:
        assert self.entries is not None
        assert self.entries.rows is not None
        query, index = self._query, self._coded.index
        known, is_bad = query.declared or Axis(()), np.zeros(self._coded.size, bool)
        is_bad[self._occurring] = verdicts(self.entries, known, query).at_fault
        if not is_bad.any():
            return
        bad_rows = beside(index, is_bad)[index]
        place = first_true(bad_rows if self._mask is None else bad_rows & self._mask)
        row = tuple(slice(at, at + 1) for at in place)
        data = {field: _exactly(array[row]) for field, array in self._given.data.items()}
        first = tuple(at + self._given.origin.before(axis) for axis, at in enumerate(place))
        block = _as_block(query.dimensions, Given(data, self._given.origin._replace(first=first)))
        try:
            review(block, known, query)
        except InputError as error:
            error.note = f"(Bad rows on {self._device}: {self.entries.rows[is_bad[self._occurring]].sum():,}.)"
            raise error from None


def _exactly(array: Any) -> Array:
    return to_host(as_type(array, "float32") if "bfloat16" in str(array.dtype) else array)


def _as_block(dimensions: Dimensions, given: Given) -> Block:
    batch = Batch(dimensions, given)
    return batch.read(tuple(slice(0, length) for length in batch.shape), require("numpy"))

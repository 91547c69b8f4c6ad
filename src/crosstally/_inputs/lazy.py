"""Dask arrays and series, cut into partitions that hold the same rows of every argument."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .._core.errors import InputError
from .dimensions import ArgMax, Dimensions
from .fields import Field, Origin
from .given import Given
from .libraries import as_column
from .shapes import squeezed


def is_lazy(data: Any) -> bool:
    return data is not None and "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def _is_frame(data: Any) -> bool:
    return is_lazy(data) and not hasattr(type(data), "chunks")


class LazyBatch:
    """Fields of which at least one is a Dask collection. Rows pair by position."""

    def __init__(self, dimensions: Dimensions, given: Given) -> None:
        data = dict(given.data)
        if any(is_lazy(column) and not hasattr(type(column), "to_delayed") for column in data.values()):
            raise InputError("Of Dask's collections, only arrays and series can be counted.")
        self.are_frames = all(map(_is_frame, data.values())) and len({c.divisions for c in data.values()}) == 1
        if self.are_frames and len({_origin(column) for column in data.values()}) > 1:
            _refuse_if_shuffled(*data.values())
        if not self.are_frames:
            data = {field: as_dask_array(column) for field, column in data.items()}
        # A frame's length is not known, but a stand-in lets its other axis be checked.
        shapes = {field: (2, *c.shape[1:]) if self.are_frames else c.shape for field, c in data.items()}
        dimensions.check(shapes)
        self.width = dimensions.width(shapes)
        if not self.are_frames:
            if isinstance(model := dimensions.model, ArgMax):
                axis = model.axis_in(shapes[model.field], shapes[dimensions.truth])
                scores = import_module("dask.array").moveaxis(data[model.field], axis, -1)
                data[model.field] = scores.reshape(*squeezed(shapes[dimensions.truth]), self.width)
                dimensions = dimensions._replace(models=(model._replace(class_axis=-1),))
            data = {field: column.reshape(squeezed(column.shape)) for field, column in data.items()}
        #: Those of a partition.
        self.dimensions = dimensions
        self._data = data
        self._origin = given.origin

    def partitions(self) -> list[Any]:
        """For each partition, a task that gives its `Given`. The rows of a frame's partition count from 0."""
        delayed = import_module("dask").delayed
        fill = partial(_filled, tuple(self._data), self._origin)
        if self.are_frames:
            # One expression, so that a shuffle or a sample behind the columns runs once and orders them alike.
            frames = import_module("dask.dataframe").map_partitions(
                _boxed, *self._data.values(), meta=(None, object), align_dataframes=False, enforce_metadata=False
            )
            return [delayed(_unboxed)(fill, part, number) for number, part in enumerate(frames.to_delayed())]
        chunks = self._data[self.dimensions.truth].chunks
        starts = [np.cumsum((0, *sizes)) for sizes in chunks]
        # Optimised apart, arguments with a common source would each compute it.
        grids = [c.rechunk((*chunks, -1)[: c.ndim]).to_delayed(optimize_graph=False) for c in self._data.values()]
        return [
            delayed(fill)(
                [grid[(*index, 0)[: grid.ndim]] for grid in grids],
                [int(s[i]) for s, i in zip(starts, index, strict=True)],
            )
            for index in np.ndindex(*map(len, chunks))
            if all(sizes[i] for sizes, i in zip(chunks, index, strict=True))
        ]


def is_shuffled(frame: Any) -> bool:
    """Dask has no public way to ask this. tests/test_private_names.py fails if its steps get other names."""
    steps = {type(step).__name__ for step in frame.optimize(fuse=False).expr.walk()}
    return any("Shuffle" in step or "P2P" in step for step in steps)


def _origin(frame: Any) -> frozenset[str]:
    """The joins, shuffles and sorts behind a frame. Frames with the same ones have their rows in the same order."""
    kinds = ("Merge", "Join", "Shuffle", "Sort", "SetIndex", "DropDuplicates")
    return frozenset(step._name for step in frame.expr.walk() if any(kind in type(step).__name__ for kind in kinds))


def _refuse_if_shuffled(*frames: Any) -> None:
    if any(map(is_shuffled, frames)):
        raise InputError(
            "A Dask series that was shuffled or merged has no fixed order, so it pairs only with columns of its "
            "own DataFrame. Put every argument in that DataFrame."
        )


def as_dask_array(data: Any) -> Any:
    if _is_frame(data):
        _refuse_if_shuffled(data)
        # Dask joins partitions when it drops columns, so their lengths are known only after it has optimised.
        data = data.optimize()
        return data.to_dask_array(lengths=True)
    if not is_lazy(data):
        # From a list, NumPy would make text of a number among words.
        if isinstance(data, list):
            array = as_column(data, "An argument").array
        else:
            array = np.asanyarray(data)
        return import_module("dask.array").from_array(array, chunks=-1, name=False)
    if not math.isnan(data.size):
        return data
    return data.copy().compute_chunk_sizes()


def _boxed(*columns: Any) -> Any:
    return sys.modules["pandas"].Series([columns], dtype=object)


def _unboxed(fill: Callable[..., Given], box: Any, number: int) -> Given:
    if len({len(column) for column in box.iloc[0]}) > 1:
        raise InputError("The Dask series differ in length, or are cut at different rows. Put them in one DataFrame.")
    given = fill(box.iloc[0], ())
    return given._replace(origin=given.origin._replace(part=number))


def _filled(fields: Sequence[Field], origin: Origin, columns: Sequence[Any], first: Sequence[int]) -> Given:
    return Given(dict(zip(fields, columns, strict=True)), origin._replace(first=tuple(first)))

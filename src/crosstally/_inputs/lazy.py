"""Dask arrays and series, cut into partitions that hold the same rows of every argument."""

import math
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from .batch import Names
from .columns import as_column
from .scores import Threshold, check_one_score_a_row, class_axis_of
from .shapes import check_shapes, check_spread, squeezed

_TRUTH, _PRED, _SCORES, _WHERE, _WEIGHTS, _THIRD = range(6)


def is_lazy(data: Any) -> bool:
    return data is not None and "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def _is_frame(data: Any) -> bool:
    return is_lazy(data) and not hasattr(type(data), "chunks")


class LazyBatch:
    """The arguments of `Batch`, of which at least one is a Dask collection. Rows pair by position."""

    def __init__(self, data: Sequence[Any], class_axis: int, threshold: Threshold | None, names: Names) -> None:
        given = {slot: column for slot, column in enumerate(data) if column is not None}
        if any(is_lazy(column) and not hasattr(type(column), "to_delayed") for column in given.values()):
            raise ValueError("Of Dask's collections, only arrays and series can be counted.")
        self._paired = all(map(_is_frame, given.values())) and len({c.divisions for c in given.values()}) == 1
        if not self._paired:
            given = {slot: as_dask_array(column) for slot, column in given.items()}
        # A frame's length is not known, but a stand-in lets its other axis be checked.
        shapes = {slot: (2, *c.shape[1:]) if self._paired else c.shape for slot, c in given.items()}
        truth, self.width = shapes[_TRUTH], 1
        if _PRED in shapes:
            check_shapes(truth, shapes[_PRED], names.pred)
        elif threshold is not None:
            check_one_score_a_row(shapes[_SCORES], truth)
        else:
            axis = class_axis_of(shapes[_SCORES], truth, class_axis)
            self.width = shapes[_SCORES][axis]
            if not self._paired:
                scores = import_module("dask.array").moveaxis(given[_SCORES], axis, -1)
                given[_SCORES], class_axis = scores.reshape(*squeezed(truth), self.width), -1
        for slot, name in ((_WHERE, "where"), (_WEIGHTS, names.weights), (_THIRD, names.third)):
            if slot in shapes:
                check_spread(name, shapes[slot], squeezed(truth))
        self._given = given if self._paired else {slot: c.reshape(squeezed(c.shape)) for slot, c in given.items()}
        self.settings, self.names = (class_axis, threshold, names), names

    def partitions(self) -> list[Any]:
        """For each partition, a task that gives its six arguments."""
        delayed, slots = import_module("dask").delayed, tuple(self._given)
        if self._paired:
            # One expression, so that a shuffle or a sample behind the columns runs once and orders them alike.
            frames = import_module("dask.dataframe").map_partitions(
                _boxed, *self._given.values(), meta=(None, object), align_dataframes=False, enforce_metadata=False
            )
            return [delayed(_unboxed)(slots, part) for part in frames.to_delayed()]
        chunks = self._given[_TRUTH].chunks
        # Optimised apart, arguments with a common source would each compute it.
        grids = [c.rechunk((*chunks, -1)[: c.ndim]).to_delayed(optimize_graph=False) for c in self._given.values()]
        return [
            delayed(_arguments)(slots, [grid[(*index, 0)[: grid.ndim]] for grid in grids])
            for index in np.ndindex(*map(len, chunks))
            if all(sizes[i] for sizes, i in zip(chunks, index, strict=True))
        ]


def as_dask_array(data: Any) -> Any:
    if _is_frame(data):
        steps = {type(step).__name__ for step in data.optimize(fuse=False).expr.walk()}
        if any("Shuffle" in step or "P2P" in step for step in steps):
            raise ValueError(
                "A Dask series that was shuffled or merged has no fixed order, so it pairs only with columns of its "
                "own DataFrame. Put every argument in that DataFrame."
            )
        return data.to_dask_array(lengths=True)
    if not is_lazy(data):
        # From a list, NumPy would make text of a number among words.
        array = as_column(data, "An argument").array if isinstance(data, list) else np.asanyarray(data)
        return import_module("dask.array").from_array(array, chunks=-1, name=False)
    return data.copy().compute_chunk_sizes() if math.isnan(data.size) else data


def _boxed(*columns: Any) -> Any:
    return sys.modules["pandas"].Series([columns], dtype=object)


def _unboxed(slots: Sequence[int], box: Any) -> list[Any]:
    if len({len(column) for column in box.iloc[0]}) > 1:
        raise ValueError("The Dask series differ in length, or are cut at different rows. Put them in one DataFrame.")
    return _arguments(slots, box.iloc[0])


def _arguments(slots: Sequence[int], columns: Sequence[Any]) -> list[Any]:
    given = dict(zip(slots, columns, strict=True))
    return [given.get(slot) for slot in range(_THIRD + 1)]

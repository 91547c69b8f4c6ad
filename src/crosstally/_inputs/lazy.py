"""Dask arrays and series, cut into partitions that hold the same rows of every argument."""

import math
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from .batch import Names
from .scores import Threshold, check_one_score_a_row, class_axis_of
from .shapes import check_shapes, check_spread

_TRUTH, _PRED, _SCORES, _WHERE, _WEIGHTS, _THIRD = range(6)


def is_lazy(data: Any) -> bool:
    return data is not None and "dask" in sys.modules and hasattr(type(data), "__dask_graph__")


def _is_frame(data: Any) -> bool:
    return is_lazy(data) and not hasattr(type(data), "chunks")


class LazyBatch:
    """The arguments of `Batch`, of which at least one is a Dask collection. Rows pair by position."""

    def __init__(self, data: Sequence[Any], class_axis: int, threshold: Threshold | None, names: Names) -> None:
        self.settings, self.names = (class_axis, threshold, names), names
        given = {slot: column for slot, column in enumerate(data) if column is not None}
        if any(is_lazy(column) and not hasattr(type(column), "to_delayed") for column in given.values()):
            raise ValueError("Of Dask's collections, only arrays and series can be counted.")
        self._paired = all(map(_is_frame, given.values())) and len({c.npartitions for c in given.values()}) == 1
        self._given = given if self._paired else {slot: as_dask_array(column) for slot, column in given.items()}
        self._class_axis, self.width = None, 1
        # A frame's length is not known, but a stand-in lets its other axis be checked.
        shapes = {slot: (2, *c.shape[1:]) if self._paired else c.shape for slot, c in self._given.items()}
        truth = shapes[_TRUTH]
        if _PRED in shapes:
            check_shapes(truth, shapes[_PRED], names.pred)
        elif threshold is not None:
            check_one_score_a_row(shapes[_SCORES], truth)
        else:
            self._class_axis = class_axis_of(shapes[_SCORES], truth, class_axis)
            self.width = shapes[_SCORES][self._class_axis]
        for slot, name in ((_WHERE, "where"), (_WEIGHTS, names.weights), (_THIRD, names.third)):
            if slot in shapes:
                check_spread(name, shapes[slot], truth[:1] if truth[1:] == (1,) else truth)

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
        blocks = [self._blocks(slot, chunks) for slot in slots]
        return [
            delayed(_arguments)(slots, [grid[(*index, 0)[: grid.ndim]] for grid in blocks])
            for index in np.ndindex(*map(len, chunks))
        ]

    def _blocks(self, slot: int, chunks: tuple[tuple[int, ...], ...]) -> Any:
        """An argument's blocks, on the truth's grid."""
        array, axis = self._given[slot], self._class_axis if slot == _SCORES else None
        wanted: list[Any] = [*chunks, -1][: array.ndim - (axis is not None)]
        wanted = [
            -1 if size == 1 else cut
            for cut, size in zip(wanted, np.delete(array.shape, axis if axis is not None else []), strict=True)
        ]
        if axis is not None:
            wanted.insert(axis, -1)
        # Optimised apart, arguments with a common source would each compute it.
        grid = array.rechunk(tuple(wanted)).to_delayed(optimize_graph=False)
        grid = grid if axis is None else grid.take(0, axis)
        return np.broadcast_to(grid, np.maximum(grid.shape, [*map(len, chunks), 1][: grid.ndim]))


def as_dask_array(data: Any) -> Any:
    arrays = import_module("dask.array")
    if _is_frame(data):
        return data.to_dask_array(lengths=True)
    if not is_lazy(data):
        # From a list, NumPy would make text of a number among words.
        return arrays.from_array(np.array(data, object) if isinstance(data, list) else np.asanyarray(data), chunks=-1)
    return data.copy().compute_chunk_sizes() if math.isnan(data.size) else data


def _boxed(*columns: Any) -> Any:
    return sys.modules["pandas"].Series([columns], dtype=object)


def _unboxed(slots: Sequence[int], box: Any) -> list[Any]:
    return _arguments(slots, box.iloc[0])


def _arguments(slots: Sequence[int], columns: Sequence[Any]) -> list[Any]:
    given = dict(zip(slots, columns, strict=True))
    return [given.get(slot) for slot in range(_THIRD + 1)]

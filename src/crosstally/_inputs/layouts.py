"""Layouts of arrays that need a step before they are counted."""

from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .device import is_on_device
from .dimensions import Along, ArgMax, Dimensions
from .fields import Role
from .given import Given
from .lazy import is_lazy
from .libraries import as_column
from .ragged import as_rectangle


def _may_hold_lists(data: Any) -> bool:
    return len(getattr(data, "shape", [0])) == 1 and not (is_lazy(data) or is_on_device(data))


def _without_lists(data: Any, name: str) -> Any:
    if _may_hold_lists(data) and (column := as_column(data, name)).lengths is not None:
        return as_rectangle(column)
    return data


def with_axis(dimensions: Dimensions, given: Given) -> tuple[Dimensions, Given]:
    """For slices along an axis: that axis counted from 0, with its positions, and lists of one length as tables."""
    if _may_hold_lists(given.data[dimensions.truth]):
        given = given.changed({field: _without_lists(data, field.name) for field, data in given.data.items()})
    truth = given.data[dimensions.truth]
    axis = dimensions.axis
    if hasattr(truth, "shape"):
        shape = truth.shape
    else:
        shape = as_column(truth, dimensions.truth.name).shape
    if axis is None or isinstance(axis, bool) or not hasattr(axis, "__index__") or not -len(shape) <= axis < len(shape):
        raise InputError(f"axis is {axis!r}, but y_true has shape {tuple(shape)}.")
    if dimensions.keeps_scores and len(shape) == 1:
        raise InputError("y_true has one label a row, so axis= would sweep each row by itself.", "leave it out")
    if not isinstance(shape[axis], int):
        raise InputError("axis= needs to know the length of that axis.", "call compute_chunk_sizes() first")
    assert isinstance(dimensions.slices, Along)
    along = dimensions.slices._replace(axis=int(axis) % len(shape))
    along = along._replace(positions=Axis(range(along.first, along.first + shape[axis])))
    return dimensions._replace(slices=along), given


def has_class_axis(truth: Any, scores: Any) -> bool:
    """Whether a row has several scores. Axes of length 1 do not count."""

    def depth(data: Any, name: str) -> int:
        if not (is_lazy(data) or is_on_device(data) or getattr(data, "ndim", 0) > 1):
            data = as_column(data, name)
            if data.lengths is not None:
                return 1
        return sum(length != 1 for length in data.shape[1:])

    return depth(scores, "scores") > depth(truth, "y_true")


def without_channel(dimensions: Dimensions, given: Given) -> tuple[Dimensions, Given]:
    """Masks of shape (N, 1, H, W) as (N, H, W), where the other side has no such axis, or has its classes there."""
    sides = given.data[dimensions.truth], given.data[dimensions.model.field]
    if getattr(sides[0], "ndim", 0) < 3 and getattr(sides[1], "ndim", 0) < 3:
        return dimensions, given
    truth, other = (tuple(np.shape(side)) for side in sides)
    is_table = isinstance(dimensions.model, ArgMax)
    if (len(truth) == len(other)) != is_table:
        return dimensions, given
    channelled = truth
    if not is_table:
        channelled = max(truth, other, key=len)
    plain = channelled[:1] + channelled[2:]
    if channelled[1:2] != (1,) or not (is_table or plain in (truth, other)):
        return dimensions, given
    if truth == channelled and isinstance(along := dimensions.slices, Along) and along.axis:
        if along.axis == 1:
            return dimensions, given
        dimensions = dimensions._replace(slices=along._replace(axis=along.axis - 1))
    dropped = {
        field: (np.asarray(data) if isinstance(data, list) else data)[:, 0]
        for field, data in given.data.items()
        if field.role is not Role.CLASS_SCORES and tuple(np.shape(data)) == channelled
    }
    return dimensions, given.changed(dropped)


def is_empty(data: Any) -> bool:
    if is_lazy(data):
        return False
    if hasattr(data, "shape"):
        return 0 in data.shape
    return hasattr(data, "__len__") and not len(data)

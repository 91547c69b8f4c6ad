"""Layouts of arrays that need a step before they are counted."""

from typing import Any

import numpy as np

from .._core.errors import InputError
from .arguments import Arguments
from .device import is_on_device
from .lazy import is_lazy
from .libraries import as_column
from .ragged import as_rectangle


def _may_hold_lists(data: Any) -> bool:
    return data is not None and len(getattr(data, "shape", [0])) == 1 and not (is_lazy(data) or is_on_device(data))


def _without_lists(data: Any, name: str) -> Any:
    if _may_hold_lists(data) and (column := as_column(data, name)).lengths is not None:
        return as_rectangle(column)
    return data


def with_axis(given: Arguments) -> tuple[Arguments, int]:
    """The arguments with their `axis` counted from 0, and its length."""
    if _may_hold_lists(given.truth):
        given = given.with_data(list(map(_without_lists, given.data, given.data_names)))
    shape, axis = getattr(given.truth, "shape", None), given.axis
    if shape is None:
        shape = as_column(given.truth, given.names.truth).shape
    if axis is None or isinstance(axis, bool) or not hasattr(axis, "__index__") or not -len(shape) <= axis < len(shape):
        raise InputError(f"axis is {axis!r}, but y_true has shape {tuple(shape)}.")
    if not isinstance(shape[axis], int):
        raise InputError("axis= needs to know the length of that axis.", "call compute_chunk_sizes() first")
    return given._replace(axis=int(axis) % len(shape)), shape[axis]


def has_class_axis(truth: Any, scores: Any) -> bool:
    """Whether a row has several scores. Axes of length 1 do not count."""

    def depth(data: Any, name: str) -> int:
        if not (is_lazy(data) or is_on_device(data) or getattr(data, "ndim", 0) > 1):
            data = as_column(data, name)
            if data.lengths is not None:
                return 1
        return sum(length != 1 for length in data.shape[1:])

    return depth(scores, "scores") > depth(truth, "y_true")


def without_channel(given: Arguments) -> Arguments:
    """Masks of shape (N, 1, H, W) as (N, H, W), where the other side has no such axis, or has its classes there."""
    other = given.pred if given.scores is None else given.scores
    if max(getattr(given.truth, "ndim", 0), getattr(other, "ndim", 0)) < 3:
        return given
    truth, shape = tuple(np.shape(given.truth)), tuple(np.shape(other))
    is_table = given.scores is not None and given.threshold is None
    if is_table:
        channelled = truth if len(truth) == len(shape) else ()
    else:
        channelled = max(truth, shape, key=len) if len(truth) != len(shape) else ()
    plain = channelled[:1] + channelled[2:]
    if channelled[1:2] != (1,) or not (is_table or plain in (truth, shape)):
        return given
    if truth == channelled and given.axis:
        if given.axis == 1:
            return given
        given = given._replace(axis=given.axis - 1)

    def dropped(data: Any) -> Any:
        if data is None or (is_table and data is given.scores) or tuple(np.shape(data)) != channelled:
            return data
        return (np.asarray(data) if isinstance(data, list) else data)[:, 0]

    return given.with_data(list(map(dropped, given.data)))

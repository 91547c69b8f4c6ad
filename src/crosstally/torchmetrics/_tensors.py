"""One batch's counts as a tensor: by the kernels on the host, and elsewhere by operations that never wait."""

import math
import threading
from contextlib import suppress
from functools import cache

import numpy as np
import torch

from crosstally_kernels.contract import Channel

from .._api.arguments import Arguments
from .._backends.torch.contention import add_at
from .._core.errors import InputError
from .._core.types import Array, Keep
from .._engine.updates import Updates
from .._inputs.dimensions import Dimensions
from .._inputs.fields import Field, Role
from .._inputs.given import Given
from .._inputs.query import Query
from .._scoring.outcomes import Outcomes
from .._scoring.overall_metrics import ManyMetrics

#: A smaller multilabel table is summed by torch sooner than a count by slices is set up.
_TABLE_LABELS = 2**15
_MOST_RUNS = 16
_FEW_CLASSES = 12
#: Up to this many classes, a device counts the cells in one pass sooner than the margins in three.
_CLASSES_IN_ONE_PASS = 128


class _Runs(threading.local):
    """An open run remembers its kernel, which makes a small batch quick. Each is empty between two calls."""

    def __init__(self) -> None:
        self.open: dict[tuple[int, int | None, bool], Updates] = {}


_runs = _Runs()


def _query(classes: int, ignore_index: int | None, has_cells: bool) -> Query:
    keep: Keep = "cells" if has_cells or classes <= _FEW_CLASSES else "margins"
    query = Query.of(Dimensions(Field("target", Role.TRUTH)), num_classes=classes, ignore_index=ignore_index, keep=keep)
    return query._replace(as_given=True)


def classes_on_the_host(
    preds: torch.Tensor, target: torch.Tensor, classes: int, ignore_index: int | None, has_cells: bool
) -> Array | None:
    """The matrix, or without `has_cells` the four outcomes of each class. None for a bad label or a NaN score."""
    options = classes, ignore_index, has_cells
    # It is put back only after a count that has succeeded.
    run = _runs.open.pop(options, None) or Updates(_query(*options), defers_errors=False)
    if preds.ndim > target.ndim:
        labels, scores = (None, preds)
    else:
        labels, scores = (preds, None)
    if labels is not None and target.ndim > 1:
        labels = labels.reshape(-1)
        target = target.reshape(-1)
    repeatable = (target, preds if labels is None else labels, None, None), labels is None
    if not run.try_again(*repeatable):
        given = Arguments(target)
        dimensions = given.dimensions([given.model(labels, scores, None, 1)], None, None)._replace(clusters=None)
        try:
            run.add(run.query._replace(dimensions=dimensions), Given(given.arrays), repeatable)
        except InputError:
            return None
    counts = _as_state(run, has_cells)
    if len(_runs.open) < _MOST_RUNS:
        _runs.open[options] = run
    return counts


def _as_state(run: Updates, has_cells: bool) -> Array:
    """The cells; or rows of true and false positives, and of true and false negatives. The run is then empty."""
    assert run.query.declared is not None
    classes = run.query.declared.size
    if classes > _FEW_CLASSES:
        (counts,) = run.result(and_clear=True).matrices
        return counts.body if has_cells else _with_true_negatives(*counts.body)
    # Making a result would take longer than the count.
    parts = [part.channel(Channel.ROWS) for _, part in run.drain()]
    cells = sum(parts[1:], parts[0]) if parts else np.zeros((classes, classes), np.int64)
    return (
        cells.reshape(classes, classes) if has_cells else _sums_of_cells(classes).dot(cells.ravel()).reshape(4, classes)
    )


def _with_true_negatives(hits: Array, misses: Array, false_alarms: Array) -> Array:
    actual = hits + misses
    return np.array([hits, false_alarms, actual.sum(0) - actual - false_alarms, misses])


@cache
def _sums_of_cells(classes: int) -> Array:
    """Which cells of a matrix each outcome of each class adds up. One product then takes the place of six steps."""
    truth, pred = (side == np.arange(classes)[:, None] for side in np.divmod(np.arange(classes**2), classes))
    sides = (truth & pred, truth & ~pred, pred & ~truth)
    return _with_true_negatives(*(side.astype(np.int64) for side in sides)).reshape(4 * classes, -1)


def _sums(positions: torch.Tensor, amounts: torch.Tensor, size: int) -> torch.Tensor:
    return add_at(amounts.new_zeros(size), positions, amounts)


def _classes_by_torch(
    preds: torch.Tensor, target: torch.Tensor, classes: int, ignore_index: int | None, has_cells: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    pred = (preds.argmax(1) if preds.ndim > target.ndim else preds.long()).reshape(-1)
    truth = target.long().reshape(-1)
    row = truth.clamp(0, classes - 1)
    column = pred.clamp(0, classes - 1)
    if ignore_index is None:
        is_live = torch.ones_like(truth, dtype=torch.bool)
    else:
        is_live = truth != ignore_index
    amounts = (is_live & (row == truth) & (column == pred)).long()
    bad_rows = is_live.sum() - amounts.sum()

    if has_cells or classes <= _CLASSES_IN_ONE_PASS:
        cells = _sums(column.add(row, alpha=classes), amounts, classes**2).view(classes, classes)
        if has_cells:
            return cells, bad_rows
        hits = cells.diagonal()
        actual = cells.sum(1)
        predicted = cells.sum(0)
    else:
        hits = _sums(row, amounts * (row == column), classes)
        actual = _sums(row, amounts, classes)
        predicted = _sums(column, amounts, classes)
    return torch.stack([hits, predicted - hits, actual.sum() - actual - predicted + hits, actual - hits]), bad_rows


def count_classes(
    preds: torch.Tensor, target: torch.Tensor, classes: int, ignore_index: int | None, has_cells: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """As `classes_on_the_host`, and the number of rows with a bad label, which are left out."""
    counts = None
    if target.is_cpu:
        counts = classes_on_the_host(preds, target, classes, ignore_index, has_cells)
    if counts is None:
        return _classes_by_torch(preds, target, classes, ignore_index, has_cells)
    return torch.from_numpy(counts), target.new_zeros((), dtype=torch.int64)


def _of_each_label(preds: torch.Tensor, target: torch.Tensor, ignore_index: int | None) -> Outcomes:
    given = Arguments(target)
    dimensions = given.dimensions([given.model(preds, None, None, -1)], None, None, axis=1)._replace(clusters=None)
    return ManyMetrics(given.run(_query(2, ignore_index, True)._replace(dimensions=dimensions)).matrices[0])._outcomes


def count_binary(
    preds: torch.Tensor, target: torch.Tensor, ignore_index: int | None, kept: list[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    """For zeros and ones: the four outcomes at each position along the `kept` axes, and the rows with a bad label."""
    found = None
    if target.is_cpu and not kept:
        found = classes_on_the_host(preds, target, 2, ignore_index, False)
    if found is not None:
        return torch.from_numpy(found[:, 1].copy()), target.new_zeros((), dtype=torch.int64)
    if target.is_cpu and kept == [1] and target.numel() >= _TABLE_LABELS:
        with suppress(InputError):
            t = _of_each_label(preds, target, ignore_index)
            found = np.array([t.tp, t.fp, t.tn, t.fn])[..., 1]
            return torch.from_numpy(found.copy()), target.new_zeros((), dtype=torch.int64)
    summed = [axis + 1 for axis in range(target.ndim) if axis not in kept]
    is_positive, is_negative = (
        (target == label) if label != ignore_index else torch.zeros_like(target, dtype=torch.bool) for label in (1, 0)
    )
    says_yes = preds == 1
    says_no = preds == 0
    outcomes = torch.stack(
        [is_positive & says_yes, is_negative & says_yes, is_negative & says_no, is_positive & says_no]
    )
    counts = (outcomes.sum(summed) if summed else outcomes.long()).contiguous()
    if ignore_index is None:
        live = math.prod(target.shape)
    else:
        live = (target != ignore_index).sum()
    return counts, live - counts.sum()


#: For `torch.compile`, which cannot read the kernels' callers.
traced_classes = torch.library.custom_op("crosstally::count_classes", count_classes, mutates_args=())
traced_binary = torch.library.custom_op("crosstally::count_binary", count_binary, mutates_args=())


@traced_classes.register_fake  # type: ignore[untyped-decorator]
def _(
    preds: torch.Tensor, target: torch.Tensor, classes: int, ignore_index: int | None, has_cells: bool
) -> tuple[torch.Tensor, ...]:
    return tuple(target.new_empty(shape, dtype=torch.int64) for shape in ((classes if has_cells else 4, classes), ()))


@traced_binary.register_fake  # type: ignore[untyped-decorator]
def _(preds: torch.Tensor, target: torch.Tensor, ignore_index: int | None, kept: list[int]) -> tuple[torch.Tensor, ...]:
    return tuple(
        target.new_empty(shape, dtype=torch.int64) for shape in ((4, *(target.shape[axis] for axis in kept)), ())
    )

"""Multilabel input: tables of 0 and 1 with a column for each label."""

import sys
from typing import Any

import numpy as np

from .._backends.cuda.device import library
from .._core.axis import Axis
from .._core.errors import InputError, Place
from .._core.labels import declared_labels
from .._core.types import Array
from .._inputs.codes import bad_weights, weight_error, without_objects
from .._inputs.device import is_on_device
from .._inputs.lazy import as_dask_array, is_lazy
from .._inputs.libraries import is_tensor
from .._scoring.multilabel import outcomes_by_label
from .._scoring.outcomes import Outcomes
from ._arguments import is_sparse
from ._counting import count_along

#: The rows, or the labels, that are counted as slices at a time.
_SLICES = 2**18


def check_some_weight(total: float) -> None:
    if total == 0:
        raise ValueError("sample_weight is zero for every row, so there is nothing to score.")


def checked_weights(given: Array, rows: int) -> Array:
    weights = without_objects(given, "sample_weight")
    if weights.shape != (rows,) or weights.dtype.kind not in "biuf":
        raise ValueError(f"sample_weight must be {rows:,} numbers, not {weights.shape} of {weights.dtype}.")
    if (bad := bad_weights(weights)).any():
        raise weight_error(Place("sample_weight", (int(bad.argmax()),)), weights[bad][0].item())
    check_some_weight(weights.max())
    return weights


def _as_array(data: Any) -> Any:
    if is_lazy(data):
        return as_dask_array(data)
    if is_on_device(data) or is_tensor(data) or is_sparse(data):
        return data
    return np.asanyarray(data)


def _on_host(data: Any) -> Array:
    if is_tensor(data):
        return np.asarray((data.double() if data.is_floating_point() else data).numpy(force=True))
    if isinstance(data, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(data.astype(float), np.nan))
    return np.asarray(data.get() if is_on_device(data) and hasattr(data, "get") else data)


def _beside(table: Any, weights: Array) -> Any:
    """The weights on the table's device."""
    if not is_on_device(table):
        return weights
    if is_tensor(table):
        return table.new_tensor(weights, dtype=sys.modules["torch"].float64)
    with library().cuda.Device(table.__dlpack_device__()[1]):
        return library().asarray(weights)


def _not_binary(name: str) -> ValueError:
    return ValueError(f"{name} is a table, so it must hold only 0 and 1: a column for each label.")


class Indicators:
    def __init__(self, truth: Any, pred: Any, weights: Any) -> None:
        tables = [_as_array(truth), _as_array(pred)]
        if tuple(tables[0].shape) != tuple(tables[1].shape):
            raise ValueError(
                f"y_true has shape {tuple(tables[0].shape)} and y_pred has shape {tuple(tables[1].shape)}."
            )
        self._is_sparse = any(map(is_sparse, tables))
        if self._is_sparse:
            tables = [sys.modules["scipy.sparse"].csr_array(table, copy=True) for table in tables]
        for name, table in zip(("y_true", "y_pred"), tables, strict=True):
            if getattr(table.dtype, "kind", "f") not in "biuf" or (
                self._is_sparse and (table != 0).sum() != (table == 1).sum()
            ):
                raise _not_binary(name)
        self._truth, self._pred = tables
        self.rows, self.width = self._truth.shape
        if weights is None:
            self.weights = None
        else:
            self.weights = checked_weights(_on_host(weights), self.rows)

    def outcomes(self, labels: Any = None, by_row: bool = False) -> Outcomes:
        """The weighted outcomes of each of `labels`; or `by_row`, each row's unweighted outcomes over them."""
        truth = self._truth
        pred = self._pred
        if labels is not None:
            columns: Any = declared_labels(labels)
            if odd := [label for label in columns if not isinstance(label, int) or not 0 <= label < self.width]:
                raise ValueError(f"labels holds {odd[0]!r}, but must number columns from 0 to {self.width - 1}.")
            # The other columns must be sound too.
            self.outcomes()
            truth, pred = (table[:, np.array(columns, np.intp)] for table in (truth, pred))
        if by_row or self.weights is None:
            weights = None
        else:
            weights = self.row_weights()
        found = (_summed if self._is_sparse else _counted)(truth, pred, weights, by_row)
        if self.weights is not None and not by_row and not (found.tp + found.fp + found.fn).any():
            # With nothing to weigh, scikit-learn's zeros are integers, and its report prints them so.
            plain = (_summed if self._is_sparse else _counted)(truth, pred, None, False)
            if (plain.tp + plain.fp + plain.fn).any():
                return found
            return plain._replace(tn=plain.tp + self.weights.sum())
        return found

    def row_weights(self) -> Array:
        if self.weights is None:
            return np.ones(self.rows)
        return self.weights.astype(float)


def _counted(truth: Any, pred: Any, weights: Array | None, by_row: bool) -> Outcomes:
    axis = int(not by_row)
    parts = []
    for start in range(0, truth.shape[axis] or 1, _SLICES):
        cut = (*[slice(None)] * axis, slice(start, start + _SLICES))
        y, p = (table if truth.shape[axis] <= _SLICES else table[cut] for table in (truth, pred))
        try:
            counts = count_along(axis, y, p, None if weights is None else _beside(y, weights), num_classes=2)
        except InputError as error:
            raise error if error.argument is None else _not_binary(error.argument) from None
        parts.append(outcomes_by_label(counts, Axis(range(counts.matrices))))
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


def _summed(truth: Any, pred: Any, weights: Array | None, by_row: bool) -> Outcomes:
    """A sparse table may have far too many zeros to visit, so SciPy adds up the rest."""
    truth = truth != 0
    pred = pred != 0
    tables = (truth * pred, pred > truth, truth > pred)
    tp, fp, fn = (np.asarray(table.sum(axis=int(by_row)) if weights is None else table.T @ weights) for table in tables)
    if weights is None:
        total = truth.shape[by_row]
    else:
        total = weights.sum()
    return Outcomes(tp, fp, fn, (total - tp - fp - fn).clip(0), np.zeros_like(tp))

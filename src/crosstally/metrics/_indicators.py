"""Multilabel input: tables of 0 and 1 with a column for each label. They are summed by their own library."""

import sys
from typing import Any

import numpy as np

from .._backends import require
from .._backends.cuda.device import library
from .._core.errors import Place
from .._core.labels import declared_labels
from .._core.types import Array
from .._engine.review import weight_error
from .._inputs.codes import bad_weights, without_objects
from .._inputs.device import is_on_device
from .._inputs.lazy import as_dask_array, is_lazy
from .._scoring.outcomes import Outcomes
from ._arguments import is_sparse


def check_some_weight(total: float) -> None:
    if total == 0:
        raise ValueError("sample_weight is zero for every row, so there is nothing to score.")


def _as_array(data: Any) -> Any:
    if is_on_device(data):
        require("cupy")
        cupy = library()
        return data if isinstance(data, cupy.ndarray) else cupy.from_dlpack(getattr(data, "detach", lambda: data)())
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float), np.nan)
    if is_lazy(data) or is_sparse(data):
        return as_dask_array(data) if is_lazy(data) else data
    return np.asarray(data.detach().cpu().double() if hasattr(data, "detach") and data.is_floating_point() else data)


def _on_host(*arrays: Any) -> list[Array]:
    computed = sys.modules["dask"].compute(*arrays) if any(map(is_lazy, arrays)) else arrays
    return [np.asarray(array.get() if is_on_device(array) and hasattr(array, "get") else array) for array in computed]


class Indicators:
    def __init__(self, truth: Any, pred: Any, weights: Any) -> None:
        tables = [_as_array(truth), _as_array(pred)]
        if tables[0].shape != tables[1].shape:
            raise ValueError(f"y_true has shape {tables[0].shape} and y_pred has shape {tables[1].shape}.")
        if any(map(is_sparse, tables)):
            tables = [sys.modules["scipy.sparse"].csr_array(table, copy=True) for table in tables]
        for name, table in zip(("y_true", "y_pred"), tables, strict=True):
            if table.dtype.kind not in "biuf" or _on_host((table != 0).sum() - (table == 1).sum())[0]:
                raise ValueError(f"{name} is a table, so it must hold only 0 and 1: a column for each label.")
        self._truth, self._pred = (table != 0 for table in tables)
        self.rows, self.width = self._truth.shape
        self.weights = (
            None
            if weights is None
            else self._checked(without_objects(_on_host(_as_array(weights))[0], "sample_weight"))
        )

    def _checked(self, weights: Array) -> Array:
        if weights.shape != (self.rows,) or weights.dtype.kind not in "biuf":
            raise ValueError(f"sample_weight must be {self.rows:,} numbers, not {weights.shape} of {weights.dtype}.")
        if (bad := bad_weights(weights)).any():
            raise weight_error(Place("sample_weight", (int(bad.argmax()),)), weights[bad][0].item())
        check_some_weight(weights.max())
        return weights

    def outcomes(self, labels: Any = None, by_row: bool = False) -> Outcomes:
        """The weighted outcomes of each of `labels`; or `by_row`, each row's unweighted outcomes over them."""
        truth, pred = self._truth, self._pred
        if labels is not None:
            columns: Any = declared_labels(labels)
            if odd := [label for label in columns if not isinstance(label, int) or not 0 <= label < self.width]:
                raise ValueError(f"labels holds {odd[0]!r}, but must number columns from 0 to {self.width - 1}.")
            truth, pred = (table[:, np.array(columns, np.intp)] for table in (truth, pred))
        outcomes = (truth * pred, pred > truth, truth > pred)
        if by_row or self.weights is None:
            total, sums = truth.shape[by_row], [table.sum(axis=int(by_row)) for table in outcomes]
        else:
            weights = self.row_weights()
            total = weights.sum()
            if is_on_device(truth):
                with library().cuda.Device(truth.device.id):
                    weights = library().asarray(weights)
            sums = [table.T @ weights for table in outcomes]
        tp, fp, fn = _on_host(*sums)
        if self.weights is not None and not by_row and not _on_host(truth.sum() + pred.sum())[0]:
            # With nothing to weigh, scikit-learn's zeros are integers, and its report prints them so.
            total, tp, fp, fn = self.weights.sum(), *np.zeros((3, len(tp)), np.int64)
        return Outcomes(tp, fp, fn, (total - tp - fp - fn).clip(0), np.zeros_like(tp))

    def row_weights(self) -> Array:
        return np.ones(self.rows) if self.weights is None else self.weights.astype(float)

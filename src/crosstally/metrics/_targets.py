"""From scikit-learn's arguments to counts: a matrix for labels, or indicator tables for multilabel input."""

from typing import Any, NamedTuple

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.labels import check_one_kind, declared_labels
from .._core.types import Array, Keep, Label
from .._inputs.libraries import as_column
from .._results.matrix import ConfusionMatrix
from .._scoring.outcomes import Outcomes
from ._arguments import array_like, is_sparse, warn
from ._counting import count
from ._indicators import Indicators, check_some_weight


def _as_given(data: Any, name: str) -> Any:
    """Anything that has a shape, or is Arrow's, is left where it is."""
    if type(data) is np.ndarray:
        return data
    is_held = hasattr(data, "shape") or hasattr(data, "null_count")
    if is_held and "list" not in str(getattr(data, "type", getattr(data, "dtype", ""))).lower():
        return data
    if (column := as_column(data, name)).lengths is not None:
        raise ValueError(f"{name} is not a rectangular array: it holds a sequence in each row.")
    return data if is_held else column.array


def _shape(data: Any) -> tuple[Any, ...]:
    return tuple(getattr(data, "shape", (len(data),) if hasattr(data, "null_count") else ()))


def _check_labels(data: Any, name: str) -> None:
    shape = _shape(data)
    dtype = getattr(data, "dtype", None)
    if not 1 <= len(shape) <= 2 or (shape[1:] in ((), (1,)) and type(data) is not np.ndarray and is_sparse(data)):
        kind = TypeError if is_sparse(data) or not shape else ValueError
        raise kind(f"{name} has shape {shape}, but must be a dense vector of labels, or a table of 0 and 1.")
    if any(isinstance(length, int) and length == 0 for length in shape):
        raise ValueError(f"{name} is empty, but a score needs at least one row.")
    if isinstance(dtype, np.dtype) and dtype.kind in "OS" and hasattr(data, "item"):
        first = np.asarray(data).flat[0]
        if isinstance(first, bytes):
            raise TypeError(f"{name} holds bytes. Decode them to text.")
        if not isinstance(first, str):
            raise ValueError(f"{name} holds objects such as {first!r}, which must all be text. Give numbers a dtype.")


def _python_type(data: Any) -> type:
    """The type in which scikit-learn names a column's numbers."""
    types = getattr(getattr(data, "schema", None), "types", None) or getattr(data, "dtypes", None)
    if types is not None and len(_shape(data)) == 2:
        dtype = next(iter(types))
    else:
        dtype = getattr(data, "dtype", getattr(data, "type", None))
    categories = getattr(getattr(dtype, "categories", None), "dtype", "")
    name = f"{dtype}{categories}".lower()
    # It reads pandas' nullable types, and categories of bools, as floats.
    if "float" in name or "double" in name or hasattr(dtype, "numpy_dtype") or str(categories) == "bool":
        return float
    return bool if "bool" in name else int


class Targets(NamedTuple):
    truth: Any
    pred: Any
    weights: Any
    #: For multilabel input.
    indicators: Indicators | None

    @classmethod
    def check(cls, y_true: Any, y_pred: Any, weights: Any, labels: Any = None, multilabel: bool = True) -> "Targets":
        array_like("labels", labels)
        array_like("sample_weight", weights)
        sides = []
        for name, data in (("y_true", y_true), ("y_pred", y_pred)):
            array_like(name, data, optional=False, sparse=multilabel)
            sides.append(_as_given(data, name))
            _check_labels(sides[-1], name)
        if weights is not None and len(_shape(weights := _as_given(weights, "sample_weight"))) != 1:
            raise ValueError(f"sample_weight has shape {_shape(weights)}, but must have one value for each row.")
        truth, pred = sides
        tables = [_shape(side)[1:] not in ((), (1,)) for side in sides]
        if any(tables) and not (multilabel and all(tables)):
            raise ValueError(
                f"y_true has shape {_shape(truth)} and y_pred has shape {_shape(pred)}, but "
                + ("both must be labels, or both tables of 0 and 1." if multilabel else "this takes one label a row.")
            )
        return cls(truth, pred, weights, Indicators(truth, pred, weights) if all(tables) else None)

    def matrix(self, keep: Keep = "margins") -> ConfusionMatrix:
        try:
            cm = count(self.truth, self.pred, self.weights, keep=keep)
        except InputError as error:
            # In scikit-learn, a missing value among objects fails in a sort, with a TypeError.
            is_missing = error.argument in ("y_true", "y_pred") and error.value is None
            has_objects = "O" in (getattr(getattr(side, "dtype", 0), "kind", 0) for side in self[:2])
            if is_missing and has_objects:
                raise _MissingTextError(f"{error._place} {error.problem}") from None
            raise
        if not cm.labels:
            raise ValueError("y_true is empty, but a score needs at least one row.")
        if self.weights is not None:
            check_some_weight(cm.total)
        return cm

    def _unweighted(self, cm: ConfusionMatrix) -> ConfusionMatrix:
        """The rows behind `cm`. A class is in the truth even if its rows weigh nothing."""
        if self.weights is None:
            return cm
        return self._replace(weights=None).matrix()

    def square(self, labels: Any) -> tuple[Array, bool]:
        """The cells of `labels`, without the rows of other classes; and whether any of them is in the truth."""
        cm = self.matrix("cells" if labels is None else "auto")
        if labels is None:
            return cm.counts, True
        wanted = chosen_labels(labels, cm.labels)
        if not wanted:
            raise ValueError("labels is empty. List the classes, or leave it out.")
        seen = self._unweighted(cm)
        in_truth = any(label in seen._counts.classes.index and seen.support(label=label) for label in wanted)
        if not cm.has_cells:
            cm = count(self.truth, self.pred, self.weights, labels=wanted, invalid="drop", keep="cells")
        return cm._counts.laid_out(Axis(wanted)).body, in_truth

    def names(self, cm: ConfusionMatrix) -> list[str]:
        """The classes as a report prints them: in the truth's type, unless the predictions add to them."""
        if isinstance(cm.labels[0], str):
            return list(map(str, cm.labels))
        seen = self._unweighted(cm)
        types = {_python_type(self.truth), _python_type(self.truth if seen.support().all() else self.pred)}
        return [str(max(types, key=(bool, int, float).index)(label)) for label in cm.labels]


class _MissingTextError(TypeError, ValueError):
    pass


def chosen_labels(labels: Any, present: tuple[Label, ...]) -> tuple[Label, ...]:
    wanted = declared_labels(labels)
    check_one_kind([*wanted[:1], *present[:1]], "labels and the data")
    return wanted


def select(cm: ConfusionMatrix, labels: Any) -> Outcomes:
    """The outcomes of `labels`, against all rows. They are floats when weighted, and when no row is right."""
    t = cm._outcomes
    if cm._counts.weighted or not np.count_nonzero(t.tp):
        t = Outcomes(*(counts.astype(float) for counts in t))
    if labels is None:
        return t
    # A last column stands for the labels that do not occur.
    table = np.zeros((len(t), len(cm.labels) + 1), t.tp.dtype)
    table[:, :-1], table[t._fields.index("tn"), -1] = t, cm.total
    return Outcomes(*table[:, [cm._counts.classes.position(label) for label in chosen_labels(labels, cm.labels)]])


def warn_of_one_class(classes: int) -> None:
    if classes == 1:
        warn("There is only one class, so the confusion matrix is 1 x 1. If there are more, list them all in labels.")

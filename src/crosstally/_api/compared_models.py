"""The models of a comparison, however they were given: as arrays, as columns, or as a table each."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, Words
from .._inputs.dimensions import Labels, Model
from .._inputs.fields import Role
from .._scoring.names import Metric
from .arguments import Arguments, with_new_names
from .runs import table_of_runs


class ComparedModels(NamedTuple):
    #: None if the columns say only which rows are right.
    y_true: Any
    #: From each model's name to its array, or to the name of its column in `data`.
    columns: dict[Any, Any]
    data: Any

    @classmethod
    def of(
        cls, y_true: Any, predictions: Any, correct: Any, data: Any, runs: Any, on: Any, by_position: bool
    ) -> "ComparedModels":
        if correct is not None and (y_true is not None or predictions is not None):
            raise InputError(Words("{correct} takes the place of both the truth and the predictions."))
        if correct is None and (y_true is None or predictions is None):
            raise InputError(Words("A comparison needs the truth and each model's predictions, or else {correct}."))
        columns = predictions if correct is None else correct
        if runs is not None:
            table = table_of_runs(runs, columns, data, on, by_position)
            return cls(y_true, {run.name: run.title for run in table.runs}, table)
        if on is not None or by_position:
            raise InputError("on and by_position pair the rows of runs=.", "for a truth in another table, see scan()")
        if isinstance(columns, list | tuple) and data is not None and (correct is None or len(set(columns)) > 1):
            columns = {name: name for name in columns}
        elif isinstance(columns, list | tuple) and correct is not None:
            columns = dict(enumerate(columns))
        return cls(y_true, {name: columns[name] for name in getattr(columns, "keys", tuple)()}, data)

    def models(self, threshold: Any, metric: Metric, argument: str) -> tuple[Arguments, list[Model]]:
        """`argument` makes what messages call an array from the name of its model."""
        if self.y_true is None:
            argument = "correct[{!r}]"
        columns = {argument.format(name): column for name, column in self.columns.items()}
        if absent := [name for name, column in columns.items() if column is None]:
            raise InputError(f"{absent[0]} is None, but the predicted labels of both models, or of all, are needed.")
        if self.y_true is None:
            if metric.method not in ("accuracy", "error_rate"):
                problem = Words("{correct} tells only the accuracy, and not the {}.", metric)
                raise InputError(problem, "name the truth and the predictions in its place")
            if threshold is not None:
                raise InputError(Words("{correct} says which rows are right, so it takes no {threshold}."))
            name, first = next(iter(columns.items()))
            given = Arguments(first, self.data, name)
            return given, given.verdicts(columns)
        given = Arguments(self.y_true, self.data)
        if metric.is_of_sweep and threshold is not None:
            raise InputError(Words("{} judges every threshold at once, so it takes no {threshold}.", metric.method))
        if threshold is None and not metric.is_of_sweep:
            return given, [Labels(given.field(name, column, Role.PRED)) for name, column in columns.items()]
        for name, column in columns.items():
            shape: tuple[int, ...] = getattr(column, "shape", ())
            if len(shape) == 2 and shape[1] > 1 and np.ndim(self.y_true) == 1:
                raise InputError(
                    f"{name} has {shape[1]:,} scores a row, but a comparison takes one, and two classes.",
                    "compare one class against the rest, by its column of scores",
                    "compare each model's arg max, as labels",
                )
        thresholds = self._one_for_each(-math.inf if threshold is None else threshold)
        return given, list(map(given.cut, columns, columns.values(), thresholds))

    def _one_for_each(self, threshold: Any) -> list[Any]:
        if isinstance(threshold, Mapping):
            if lacking := [name for name in self.columns if name not in threshold]:
                raise InputError(f"threshold has no value for the model {lacking[0]!r}.")
            return [threshold[name] for name in self.columns]
        if not (isinstance(threshold, list | tuple) or getattr(threshold, "ndim", 0) == 1):
            return [threshold] * len(self.columns)
        if len(threshold) != len(self.columns):
            sizes = len(self.columns), len(threshold)
            raise InputError(Words("There are {} models, but {threshold!s} has {} values.", *sizes))
        return list(threshold)


def renamed_each(models: list[Model], map_pred: Any) -> list[Model]:
    each = map_pred
    if not isinstance(map_pred, list | tuple):
        each = [map_pred] * len(models)
    if len(each) != len(models):
        raise InputError(Words("There are {} models, but {map_pred!s} has {} values.", len(models), len(each)))
    return list(map(with_new_names, models, each))

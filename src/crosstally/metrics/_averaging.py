"""scikit-learn's way from the outcomes of each class to a score: `average`, `pos_label` and `zero_division`."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import show
from .._core.labels import as_label, show_some
from .._core.types import Array
from .._scoring.outcomes import Outcomes
from .._scoring.per_class import Formula, weighted_mean
from ._arguments import UndefinedMetricWarning, choice, expect, warn, zero_value
from ._indicators import Indicators
from ._targets import Targets, select


class Averaging(NamedTuple):
    """What is scored one by one, and then averaged: classes, or the rows of multilabel input."""

    outcomes: Outcomes
    average: str | None
    weights: Array | None = None

    @classmethod
    def of(cls, outcomes: Outcomes, average: str | None) -> "Averaging":
        if average == "micro":
            outcomes = Outcomes(*(counts.sum(dtype=np.float64, keepdims=True) for counts in outcomes))
        return cls(outcomes, average, outcomes.actual if average == "weighted" else None)

    @classmethod
    def of_rows(cls, indicators: Indicators, labels: Any) -> "Averaging":
        """A row that weighs nothing has no outcomes, so its scores are undefined."""
        weights = indicators.row_weights()
        return cls(
            Outcomes(*(counts * (weights > 0) for counts in indicators.outcomes(labels, True))), "samples", weights
        )

    @classmethod
    def counted(
        cls, y_true: Any, y_pred: Any, weights: Any, labels: Any, pos_label: Any, average: str | None
    ) -> "Averaging":
        choice("average", average, (None, "binary", "micro", "macro", "weighted", "samples"))
        expect(isinstance(pos_label, Real | str | np.bool_ | None), "pos_label", pos_label, "a label or None")
        targets = Targets.check(y_true, y_pred, weights, labels)
        if average != "binary" and pos_label not in (None, 1):
            warn(f"pos_label={pos_label!r} has no effect with average={average!r}. For one class, pass it in labels.")
        if indicators := targets.indicators:
            if average == "binary":
                raise ValueError("average='binary' does not fit multilabel input. Pass 'micro', 'macro' or another.")
            if average == "samples":
                return cls.of_rows(indicators, labels)
            return cls.of(indicators.outcomes(labels), average)
        if average == "samples":
            raise ValueError("average='samples' needs multilabel input: a table of 0 and 1.")
        cm = targets.matrix()
        if average != "binary":
            return cls.of(select(cm, labels), average)
        positive = as_label(pos_label, "pos_label")
        classes = cm.labels
        if len(classes) > 2:
            listed = show_some(classes)
            raise ValueError(f"average='binary' takes two classes, but there are {listed}. Pass 'macro' or another.")
        if positive in classes:
            at = classes.index(positive)
            return cls(Outcomes(*np.array(cm._outcomes, np.float64)[:, at : at + 1]), average)
        if len(classes) == 2:
            raise ValueError(f"pos_label is {show(pos_label)}, which is not among the classes ({show_some(classes)}).")
        return cls(Outcomes(*np.zeros((len(Outcomes._fields), 1))), average)

    def score(self, formula: Formula, zero_division: Any, warned_as: str | None) -> Any:
        values = formula(self.outcomes)
        undefined = np.isnan(values)
        if not np.count_nonzero(undefined) and self.average is not None and self.weights is None and len(values):
            return float(values.sum() / len(values))
        if warned_as and zero_division == "warn" and undefined.any():
            among = "classes"
            if self.average == "samples":
                among = "rows"
            warn(
                f"{warned_as} is 0/0 for {undefined.sum():,} of the {among}, and is taken as 0. "
                "Pass zero_division to choose the value, and to end this warning.",
                UndefinedMetricWarning,
            )
        values[undefined] = zero_value(zero_division)
        if self.average is None:
            return values
        weights = defined = ~np.isnan(values)
        # Weights that are all zero give the plain mean.
        if self.weights is not None and self.weights[defined].any():
            weights = self.weights * defined
        return float(weighted_mean(values, weights))

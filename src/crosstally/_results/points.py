"""The methods of `Sweep` that follow its thresholds, or choose one."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import not_addable
from .._core.errors import InputError, show
from .._core.labels import one_or_several, show_some
from .._core.types import Array
from .._inputs.scores import check_threshold, rounded
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .._scoring.swept import Swept
from .._scoring.tallies.sweep_counts import SweepCounts
from .._stats.basis import basis_of
from .._stats.intervals import many_bounds, shown_intervals
from .matrix import ConfusionMatrix, scalar_metric

_TRIED_THRESHOLDS = 256
_COLUMNS = ("tp", "fp", "fn", "tn", "precision", "recall", "false_positive_rate", "selection_rate", "lift", "f1")


@not_addable
class Point(NamedTuple):
    """A threshold, and the matrix of predicting the positive class from it up."""

    threshold: float
    matrix: ConfusionMatrix


class Points:
    """For one score a row."""

    _counts: SweepCounts

    @cached_property
    def _one(self) -> Swept:
        if self._counts.positive is None:
            labels = self._counts.classes.labels
            raise InputError(
                f"This sweep has {len(labels):,} classes ({show_some(labels)}).", "take one with sweep[label]"
            )
        return Swept(self._counts)

    @property
    def thresholds(self) -> Array:
        """The thresholds in rising order, read-only."""
        view = self._one.histogram.thresholds.view()
        view.flags.writeable = False
        return view

    def curve(self, metric: str, **arguments: Any) -> Array:
        """Any metric of a matrix, at each of `thresholds`. A per-class metric is that of the positive class.

        Examples
        --------
        >>> sw.curve("recall")
        array([1. , 1. , 0.5, 0.5])
        """
        return self._one.curve(self._metric(metric, **arguments))

    def _point(self, position: int) -> Point:
        return Point(self._one.threshold(position), ConfusionMatrix._of(self._one.full_matrix(position)))

    def _position(self, threshold: Any) -> int:
        value = check_threshold(threshold)
        held = self.thresholds
        position = int(held.searchsorted(rounded(value, self._counts.format or "float64")[0]))
        # A count rounds the threshold for each batch, so 0.7 also takes the float32 score that is written 0.7.
        for format in self._counts.formats:
            lowest = rounded(value, format)[0]
            if (at := int(held.searchsorted(lowest))) < position and held[at] == lowest:
                position = at
        return position

    def at(self, threshold: float) -> Point:
        """The lowest threshold held that is not below this one, which is first rounded to the scores' format.

        Above them all, the point's threshold is infinity.

        Examples
        --------
        >>> point = sw.at(0.3)
        >>> point.threshold, point.matrix.accuracy()
        (0.35, 0.75)
        """
        return self._point(self._position(threshold))

    def best(
        self,
        metric: str,
        *,
        at_least: Mapping[str, float] | None = None,
        at_most: Mapping[str, float] | None = None,
        frequencies: bool | None = None,
        **arguments: Any,
    ) -> Point:
        """The point with the best value of a metric, within the constraints. In a tie, the highest threshold.

        The best error rate is the lowest. If never predicting the positive class beats every threshold, the point's
        threshold is infinity. A threshold that is chosen on the test set flatters its score.

        A constraint may name an end of the 95% interval, as in ``{"precision.low": 0.9}``. A score that just meets
        its limit on these rows falls short of it on new ones half of the time.

        Raises
        ------
        ValueError
            If no threshold meets a constraint. The message gives the nearest value.

        Examples
        --------
        >>> sw.best("f1").threshold, sw.best("recall", at_least={"precision": 0.9}).threshold
        (0.35, 0.8)
        """
        one = self._one
        ends = partial(self._ends, frequencies)
        return self._point(one.best(self._metric(metric, **arguments), at_least, at_most, ends=ends))

    def _ends(self, frequencies: bool | None, metric: Metric, end: str, positions: Array) -> Array:
        """Where each threshold needs an interval of its own, only some get one, and the others NaN."""
        one = self._one
        side = ("low", "high").index(end)
        basis = basis_of(self._counts, frequencies)
        example = Metrics(one.matrix(0))
        if basis == "rows" and many_bounds(example, metric, np.array(metric(example)), basis) is not None:
            return one.curve(lambda many: many_bounds(many, metric, metric(many), basis)[side], positions)  # type: ignore[index]
        found = np.full(len(positions), np.nan)
        # Lowering a threshold past negatives alone never helps.
        tried = np.flatnonzero(np.append(one.histogram.positives, 1)[positions] > 0)
        for at in tried[:: len(tried) // _TRIED_THRESHOLDS + 1].tolist():
            found[at] = shown_intervals(Metrics(one.full_matrix(positions[at])), [metric], frequencies)[0][1 + side]
        return found

    def cheapest(self, false_alarm: float, miss: float) -> Point:
        """The point with the lowest total cost, given that of one false positive and of one false negative.

        Examples
        --------
        >>> sw.cheapest(false_alarm=1, miss=50).threshold
        0.35
        """
        return self._point(self._one.cheapest(false_alarm, miss))

    def top(self, rows: float | None = None, *, share: float | None = None) -> Point:
        """The point with the lowest threshold that flags no more than so many rows, or this share of them.

        Rows with one score are flagged together or not at all, so ties and a grid may leave a part of the budget
        unused. Under weights, the budget is one of weight.

        Examples
        --------
        >>> sw.top(rows=2).threshold, sw.top(share=0.25).matrix.lift(label=1)
        (0.4, 2.0)
        """
        return self._point(self._one.within_budget(self._budget(rows, share)))

    def _budget(self, rows: Any, share: Any) -> float:
        if (rows is None) == (share is None):
            raise InputError("A budget is either a number of rows= or a share= of them.")
        name, value, most = ("rows", rows, math.inf) if share is None else ("share", share, 1)
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
            example = "of at least 0, such as 500" if share is None else "from 0 to 1, such as 0.001"
            raise InputError(f"{name} is {show(value)}, but must be a number {example}.")
        if share is None and 0 < rows < 1 and not self._counts.weighted:
            raise InputError(f"rows is {rows}, which is less than one row.", f"pass share={rows}")
        total = self._counts.total
        # As floats, 0.29 times 100 is less than 29.
        budget = min(rows, total) if share is None else Fraction(str(float(share))) * Fraction(total)
        return math.floor(budget) if isinstance(total, int) else float(budget)

    def _metric(self, given: Any, **arguments: Any) -> Metric:
        return self._one.metric(scalar_metric(given, **arguments) if callable(given) else given, **arguments)

    def to_pandas(self, metrics: Iterable[str] = _COLUMNS) -> Any:
        """A DataFrame with a row for each of `thresholds`: the counts of the positive class, and its main scores.

        Examples
        --------
        >>> sw.to_pandas(["tp", "lift"]).to_dict("list")
        {'threshold': [0.1, 0.35, 0.4, 0.8], 'tp': [2, 2, 1, 1], 'lift': [1.0, 1.3333333333333333, 1.0, 2.0]}
        """
        import pandas

        columns = {name: self.curve(name) for name in one_or_several(metrics)}
        return pandas.DataFrame({"threshold": self.thresholds.copy(), **columns})

"""The methods of `Groups` that score its slices together, or choose a threshold for each."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .._core.errors import InputError, show
from .._core.types import Array, FloatArray
from .._render.slices import (
    Mean,
)
from .._scoring.names import Metric, several
from .._stats.basis import NoIntervalError
from .._stats.intervals import Interval, in_range, tail_of
from .._stats.proportions import benjamini_hochberg
from .._stats.slices import corrected_level, gap_bounds, is_testable
from .matrix import scalar_metric
from .mean_intervals import MeanOverSlices
from .own_metrics import name_of
from .points import Point
from .slice_stores import Matrices, Slices, Sweeps
from .sliced import BySlice
from .slicing import Slicing
from .sweep import Sweep

#: A name or a function; several of those, perhaps under names of their own; or None for accuracy or ROC AUC.
Named: TypeAlias = "One | Iterable[One] | Mapping[str, One]"
One: TypeAlias = str | Callable[[Any], float] | None


class GroupScores(BySlice[Any]):
    _slices: Slices[Any]
    _slicing: Slicing

    def total(self) -> Any:
        """The matrix or the sweep of all rows, pooled."""
        return self._slices.total

    def _metrics(self, names: Named, arguments: dict[str, Any]) -> dict[str, Metric]:
        slices = self._slices
        titled = _by_title(names, slices.default_metric)
        built_in = [each for each in titled.values() if not callable(each)]
        if len(built_in) < len(titled) and not isinstance(slices, Matrices):
            raise InputError("A metric that is a function takes a matrix, but these slices are sweeps.")
        of_functions = arguments
        own = {}
        if built_in or not titled:
            of_functions = {name: value for name, value in arguments.items() if name == "greater_is_better"}
            own = several(
                built_in, slices.parse, {name: arguments[name] for name in arguments if name not in of_functions}
            )
        metrics = {
            title: scalar_metric(each, title, **of_functions) if callable(each) else slices.metric(each, **own[each])
            for title, each in titled.items()
        }
        for metric in metrics.values() if isinstance(slices, Matrices) else ():
            # This raises for what does not fit the classes, even if there is no slice.
            metric(slices.total)
        return metrics

    def _metric(self, name: One, arguments: dict[str, Any]) -> Metric:
        if not is_one(name):
            raise InputError("This takes one metric.", "for several, call table or to_pandas")
        return next(iter(self._metrics(name, arguments).values()))

    def mean(self, metric: One = None, **arguments: Any) -> float:
        """The plain mean of a metric over the slices, leaving out those for which it is undefined.

        If you pass `zero_division`, an undefined score enters as that instead.

        Examples
        --------
        >>> groups.mean("recall", label=1)
        0.75
        """
        return self._mean(*self._to_average(metric, arguments)).value

    def interval(
        self, metric: One = None, *, level: float = 0.95, frequencies: bool | None = None, **arguments: Any
    ) -> Interval:
        """The `mean` of a metric over the slices, with its confidence interval.

        Along axis 0 the images are taken for a random sample, or their clusters if those were named. Any other slices,
        such as the labels of a table, are taken as given, and their rows or clusters for the sample.

        Examples
        --------
        >>> import crosstally as ct
        >>> masks = np.arange(40 * 8).reshape(40, 8) % 3 == 0
        >>> found = ct.count_by(masks, masks | np.roll(masks[::-1], 1), axis=0).interval("dice", label=True)
        >>> found.low < found.estimate < found.high
        True
        """
        measure, undefined = self._to_average(metric, arguments)
        mean = MeanOverSlices(self._slices, measure, self._entering(measure, undefined), frequencies)
        return mean.interval(self._mean(measure, undefined).value, self._slicing, level)

    def _to_average(self, name: One, arguments: dict[str, Any]) -> tuple[Metric, float]:
        """The metric, and what stands in for a score of it that is undefined."""
        undefined = math.nan
        if isinstance(self._slices, Sweeps):
            undefined = arguments.pop("zero_division", math.nan)
        return self._metric(name, arguments), undefined

    def _entering(self, metric: Metric, undefined: float) -> FloatArray:
        values = self._slices.scores(metric)
        return np.where(np.isnan(values), metric.arguments.get("zero_division", undefined), values)

    def _mean(self, metric: Metric, undefined: float = math.nan) -> Mean:
        values = self._entering(metric, undefined)
        defined = values[~np.isnan(values)]
        return Mean(float(defined.mean(dtype=np.longdouble)) if len(defined) else math.nan, len(defined))

    def _keys_at(self, chosen: Array) -> list[Any]:
        return list(map(self._slices.axis.labels.__getitem__, chosen.tolist()))

    def worst(
        self, metric: One = None, *, level: float = 0.95, frequencies: bool | None = None, **arguments: Any
    ) -> list[Any]:
        """The keys of the slices whose score is significantly worse than that of the other rows, worst first.

        The metric is a proportion, such as the recall of one class. By accuracy, a slice must have more errors than
        its mix of classes explains. Worst is the one with the strongest evidence. Of the slices named, a share of at
        most ``1 - level`` is expected to be there by chance. A slice with too few clusters is not tested.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.count_by([0] * 300, [0] * 280 + [1] * 20, by=["art", "law", "war"] * 60 + ["tax"] * 120).worst()
        ['tax']
        """
        if not isinstance(self._slices, Matrices):
            raise InputError("A sweep has no errors until a threshold is chosen.", "call count_by with threshold=")
        if not is_testable(measure := self._metric(metric, arguments)):
            problem = (
                f"The worst slices are found by a proportion, such as accuracy or one recall, and not by {measure}."
            )
            raise InputError(problem, "call gap, which takes any metric")
        return self._worst(self._slices, measure, level, frequencies)

    def _worst(self, slices: Matrices, metric: Metric, level: float, frequencies: bool | None) -> list[Any]:
        p_values = slices.excesses(metric, frequencies)
        order = np.lexsort((metric.direction * slices.scores(metric), p_values))
        return self._keys_at(order[benjamini_hochberg(p_values)[order] < 2 * tail_of(level)])

    def gap(
        self, metric: One = None, *, level: float = 0.95, frequencies: bool | None = None, **arguments: Any
    ) -> Interval:
        """The highest slice's score less the lowest one's, with an interval that allows for having picked those two.

        Its lower end is 0 unless the slices differ significantly. Slices whose score is undefined are left out.

        Examples
        --------
        >>> groups.gap("recall", label=1)[:2]
        (0.5, 0.0)
        """
        return self._gap(self._metric(metric, arguments), level, frequencies)

    def _gap(self, measure: Metric, level: float, frequencies: bool | None) -> Interval:
        slices = self._slices
        scores = slices.scores(measure)
        defined = np.flatnonzero(~np.isnan(scores))
        if len(defined) < 2:
            raise InputError(f"A gap needs two slices for which the {measure} is defined, not {len(defined)}.")
        levels = 1 - 2 * tail_of(level), corrected_level(level, len(defined))
        usual, corrected = (slices.intervals(measure, scores, defined, frequencies, each) for each in levels)
        if np.isnan(usual).all():
            raise NoIntervalError(slices.why_not_shown(self[self._keys_at(defined)[0]], measure, frequencies))
        corrected = slices.far_bounds(measure, corrected, defined, frequencies, levels[1])
        # A slice without an interval may have any score.
        ends = (np.where(np.isnan(each), measure.limits, each) for each in (usual, corrected))
        estimate = float(np.ptp(scores[defined]))
        widest = measure.limits[1] - measure.limits[0]
        return Interval(estimate, *in_range(estimate, *gap_bounds(scores[defined], *ends), (0, widest)), "mover", level)

    def _points(self, choose: Callable[[Sweep], Point]) -> dict[Any, Point]:
        if not isinstance(self._slices, Sweeps):
            raise InputError("These slices are matrices, whose threshold is chosen already.", "call sweep with by=")
        points = {}
        for key, sweep in self.items():
            try:
                points[key] = choose(sweep)
            except InputError as error:
                raise error._within(f"In the slice {show(key)}: ") from None
        return points

    def best(self, metric: str, **options: Any) -> dict[Any, Point]:
        """For sweeps: each slice's `Sweep.best` point. `count_by` takes the result as its ``threshold=``.

        Examples
        --------
        >>> import crosstally as ct
        >>> sweeps = ct.sweep([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8], by=["DE", "DE", "FR", "FR"])
        >>> {country: point.threshold for country, point in sweeps.best("f1").items()}
        {'DE': 0.3, 'FR': 0.8}
        """
        return self._points(lambda sweep: sweep.best(metric, **options))

    def cheapest(self, false_alarm: float, miss: float) -> dict[Any, Point]:
        """For sweeps: each slice's `Sweep.cheapest` point."""
        return self._points(lambda sweep: sweep.cheapest(false_alarm, miss))

    def top(self, rows: float | None = None, *, share: float | None = None) -> dict[Any, Point]:
        """For sweeps: each slice's `Sweep.top` point. Each has the whole budget of `rows`, or a `share` of its own."""
        return self._points(lambda sweep: sweep.top(rows, share=share))


def is_one(names: Named) -> bool:
    return isinstance(names, str | None) or callable(names)


def _by_title(names: Named, default: str) -> dict[str, Any]:
    """Each name or function by what it is to be called."""
    if isinstance(names, Mapping):
        return {str(title): each for title, each in names.items()}
    listed: Any = [names or default] if is_one(names) else names
    titled: dict[str, Any] = {}
    for each in listed:
        title = name_of(each) if callable(each) else each
        if callable(each) and title in titled:
            title = f"{title} {len(titled) + 1}"
        titled[title] = each
    return titled

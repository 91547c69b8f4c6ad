"""The result of a count or a sweep by slices."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._core.checks import check_same_width, whole_number
from .._core.errors import InputError, show
from .._core.labels import show_some
from .._core.types import Array, SliceKind
from .._render import multilabel
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, are_verdicts, as_text, matrix_sections
from .._render.score_plot import Shown, plot_scores
from .._render.slices import (
    Sizes,
    SliceScores,
    gap_line,
    mean_line,
    significance_line,
    slice_names,
    slices_table,
    worst_line,
)
from .._render.summary import plain
from .._render.text import amount, size_of
from .._render.trend_plot import as_lines, has_few_lines, plot_trend
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import Metric
from .._scoring.tallies.tally import Tally
from .._stats.basis import NoIntervalError, basis_or_reason, statement
from .._stats.intervals import Interval
from .._stats.slices import is_testable
from .group_scores import GroupScores, Named, One, is_one
from .mean_intervals import MeanOverSlices
from .points import Point
from .saving import storage
from .slice_stores import Matrices, Slices, Sweeps, slices_from_document, slices_of
from .slicing import IMAGE, Slicing
from .sums import Summands
from .sweep import Sweep

#: With clusters, a report looks for the worst among at most this many slices.
_TESTED_SLICES = 2000
#: A report gives the gap among at most this many slices, since each may need two more intervals.
_GAP_SLICES = 100
_BESIDE_ACCURACY = {"majority baseline": Metric("majority_baseline", {}), "balanced": Metric("balanced_accuracy", {})}


class Groups(GroupScores):
    """A read-only mapping from each slice to its matrix or its sweep. Ordered categories keep their order, and
    other slices are sorted.

    `count_by` makes one, and so does `sweep` with ``by=`` or ``axis=``. Where a method takes a metric, the default is
    accuracy, or for sweeps ROC AUC, which with several classes is their macro average.

    Examples
    --------
    The examples of the methods use these slices.

    >>> import crosstally as ct
    >>> groups = ct.count_by([1, 0, 1, 1], [1, 0, 0, 1], by=["law", "law", "law", "art"])
    >>> list(groups), (groups + groups)["law"].total, groups.total().accuracy()
    (['art', 'law'], 6, 0.75)
    """

    # Whichever of these two it is made with gives the other.
    @cached_property
    def _slices(self) -> Slices[Any]:  # type: ignore[override]
        return self._summands.total(self._slicing)

    @cached_property
    def _summands(self) -> Summands:
        return Summands.of(self._slices)

    def __init__(self) -> None:
        raise TypeError("Groups come from count_by, sweep, an accumulator or load.")

    @classmethod
    def _new(cls, slices: Slices[Any], slicing: Slicing) -> Self:
        groups = cls.__new__(cls)
        groups._slices = slices
        groups._slicing = slicing
        return groups

    @classmethod
    def _of(cls, tally: Tally, slicing: Slicing) -> Self:
        return cls._new(slices_of(tally), slicing._replace(orders=tally.orders))

    @cached_property
    def _by_label(self) -> LabelMetrics | Sweep | None:
        """For a multilabel table, a result whose classes are its labels. The pooled one's are 0 and 1."""
        if self._slicing.kind == "positions" and self and None not in self:
            return self._slices.by_label()
        return None

    @property
    def _width(self) -> int | None:
        """For slices that are the numbered positions along an axis other than the first: how many those are."""
        numbered = []
        if self._slicing.kind == "positions":
            numbered = [key for key in self if type(key) is int]
        if numbered and numbered == list(range(len(numbered))):
            return len(numbered)
        return None

    def _at(self, threshold: float | Mapping[Any, Point]) -> "Groups":
        """For sweeps: the matrix of each slice at one threshold, or at a point of its own."""
        assert isinstance(self._slices, Sweeps)
        return self._new(self._slices.at(threshold), self._slicing)

    def _chosen(self, metric: Metric, most: int | None) -> Array:
        """The positions of all the slices, or if they are more than `most`, of the worst."""
        if most is None or len(self) <= whole_number("max_slices", most, 1):
            return np.arange(len(self))
        return np.asarray((metric.direction * self._slices.scores(metric)).argsort(kind="stable")[:most])

    def _scores(self, metric: Metric, chosen: Array, frequencies: bool | None) -> SliceScores:
        values = self._slices.scores(metric)
        return SliceScores(metric, values[chosen], *self._slices.intervals(metric, values, chosen, frequencies).T)

    def _table(self, metrics: list[Metric], most: int, frequencies: bool | None) -> Section:
        slices = self._slices
        pooled = self.total()
        chosen = self._chosen(metrics[0], most)

        def with_pooled(metric: Metric) -> SliceScores:
            ends = (metric(pooled), *slices.interval(pooled, metric, frequencies))
            return SliceScores(metric, *map(np.append, self._scores(metric, chosen, frequencies)[1:], ends))

        scores = list(map(with_pooled, metrics))
        sizes = Sizes(*(None if each is None else np.append(each[chosen], each.sum()) for each in slices.sizes()))  # type: ignore[arg-type]
        beside = {}
        if [metric.method for metric in metrics] == ["accuracy"] and not are_verdicts(pooled):
            beside = _BESIDE_ACCURACY
        extra = {name: np.append(slices.scores(each)[chosen], each(pooled)) for name, each in beside.items()}
        title = ", ".join(slice_names(self._slicing.names)) or self._slicing.title
        basis = basis_or_reason(slices.example(pooled, metrics[0]), frequencies)
        unit = "rows"
        if pooled._counts.weighted and not frequencies:
            unit = "weight"
        is_few = np.logical_or.reduce(
            [self._slices.is_few(metric, frequencies)[np.append(chosen, -1)] for metric in metrics]
        )
        keys = self._keys_at(chosen)
        rows, notes = slices_table(title, keys, sizes, scores, extra, unit, is_few)
        if not isinstance(basis, NoIntervalError):
            notes.append(statement(slices.example(pooled, metrics[0]), basis))
        for each in scores:
            lacking = np.flatnonzero(np.isnan(each.low) & ~np.isnan(each.estimate)).tolist()
            # The first such slice speaks for the others, and the pooled rows for themselves.
            for at in {*lacking[:1], *lacking[-1:]}:
                reason = slices.why_not_shown(self[keys[at]] if at < len(keys) else pooled, each.metric, frequencies)
                notes.append(reason if len(keys) in lacking else f"Where a slice has no interval: {reason}")
        notes += significance_line(metrics[0], self._shown_worst(metrics[0], frequencies) or [])
        means = [mean_line(each, self._mean(each), len(self), self._shown_mean(each, frequencies)) for each in metrics]
        gaps = [gap_line(metric, gap) for metric in metrics if (gap := self._shown_gap(metric, frequencies))]
        return Section(worst_line(metrics[0], len(chosen), len(self)), rows, [*means, *gaps, *dict.fromkeys(notes)])

    def _shown_mean(self, metric: Metric, frequencies: bool | None) -> Interval | None:
        """The interval of a mean over images or labels. None for other slices, or if it cannot be had."""
        if self._slicing.are_images or (self._by_label is not None and len(self) <= _GAP_SLICES):
            with suppress(NoIntervalError):
                mean = MeanOverSlices(self._slices, metric, self._entering(metric, math.nan), frequencies)
                return mean.interval(self._mean(metric).value, self._slicing, 0.95)
        return None

    def _shown_gap(self, metric: Metric, frequencies: bool | None) -> Interval | None:
        """None if it cannot be had, or not at once."""
        if self._by_label is None and len(self) <= _GAP_SLICES and not metric.function:
            with suppress(InputError):
                return self._gap(metric, 0.95, frequencies)
        return None

    def _is_worst(self, metric: Metric, frequencies: bool | None) -> list[bool | None]:
        """None where the slices have no test by this metric."""
        if (worst := self._shown_worst(metric, frequencies)) is None:
            return [None] * len(self)
        return list(map(set(worst).__contains__, self))

    def _shown_worst(self, metric: Metric, frequencies: bool | None) -> list[Any] | None:
        """None if they cannot be had, or not at once."""
        is_slow = self.total()._counts.clusters is not None and len(self) > _TESTED_SLICES
        if isinstance(self._slices, Matrices) and self._by_label is None and is_testable(metric) and not is_slow:
            with suppress(NoIntervalError):
                return self._worst(self._slices, metric, 0.95, frequencies)
        return None

    def table(
        self, metric: Named = None, *, max_slices: int = 100, frequencies: bool | None = None, **arguments: Any
    ) -> str:
        """Each slice's score with its 95% interval, then the pooled score and the mean over slices, as text.

        Parameters
        ----------
        metric : str, callable, or a list or a dict of those
        frequencies, **arguments
            As for `ConfusionMatrix.interval`. Of several metrics, each gets the arguments that apply to it.
        max_slices : int
            With more slices than this, the table shows those with the worst scores by the first metric.

        Examples
        --------
        >>> " ".join(groups.table("recall", label=1).splitlines()[2].split())
        'law 3 * 50.00% 9.45% to 90.55%'
        """
        return as_text([self._table(list(self._metrics(metric, arguments).values()), max_slices, frequencies)])

    def to_pandas(self, metric: Named = None, *, frequencies: bool | None = None, **arguments: Any) -> Any:
        """A DataFrame with a row for each slice: its rows, the metric, and the bounds ``low`` and ``high``.

        For a list of metrics, the bounds of each are named after it. The columns ``few`` and ``worst`` mark slices
        by the first metric, and ``attrs["gap"]`` is its `gap`. Where `worst` has no test, its values are missing.

        Examples
        --------
        >>> list(groups.to_pandas(["recall", "selection_rate"], label=1))[3:9]
        ['recall', 'recall_low', 'recall_high', 'selection_rate', 'selection_rate_low', 'selection_rate_high']
        """
        import pandas

        sizes = self._slices.sizes()._asdict()
        columns = {
            name: sizes[name] for name in ("total", "positives", "unanswered", "dropped") if sizes[name] is not None
        }
        for name, each in self._metrics(metric, arguments).items():
            _, estimate, low, high = self._scores(each, np.arange(len(self)), frequencies)
            prefix = ""
            if not is_one(metric):
                prefix = f"{name}_"
            columns |= {name: estimate, f"{prefix}low": low, f"{prefix}high": high}
        keys = list(self)
        if keys and all(isinstance(key, tuple) for key in keys):
            index = pandas.MultiIndex.from_tuples(keys, names=self._slicing.names or None)
        else:
            index = pandas.Index(keys, object if None in keys else None, name="slice")
        first = next(iter(self._metrics(metric, arguments).values()))
        flags = self._is_worst(first, frequencies)
        if None in flags:
            flags = pandas.array(flags, "boolean")
        columns |= {"few": self._slices.is_few(first, frequencies)[:-1], "worst": flags}
        frame = pandas.DataFrame(columns, index)
        frame.attrs["gap"] = self._shown_gap(first, frequencies)
        return frame

    def to_dict(self, metric: Named = None, *, frequencies: bool | None = None, **arguments: Any) -> dict[str, Any]:
        """What ``--by COLUMN --json`` prints. Of several metrics the first is the score, and ``scores`` has them all.

        Examples
        --------
        >>> [each["group"] for each in groups.to_dict()["groups"]]
        ['art', 'law']
        """
        metrics = self._metrics(metric, arguments)
        figures = {}
        for name, each in metrics.items():
            columns = (plain(values.tolist()) for values in self._scores(each, np.arange(len(self)), frequencies)[1:])
            figures[name] = [
                dict(zip(("score", "low", "high"), row, strict=True)) for row in zip(*columns, strict=True)
            ]
        name, first = next(iter(metrics.items()))
        groups = []
        is_few = self._slices.is_few(first, frequencies).tolist()
        for at, (key, result) in enumerate(self.items()):
            others = {}
            if len(metrics) > 1:
                others = {"scores": {each: rows[at] for each, rows in figures.items()}}
            groups.append(
                {"group": plain(key), **figures[name][at], "few": is_few[at], **others, **self._slices.summary(result)}
            )
        summary = self.total().to_dict(frequencies=frequencies)
        if isinstance(self._by_label, Sweep):
            summary = multilabel.sweep_summary(summary, self._by_label.to_dict())
        elif self._by_label is not None:
            summary = multilabel.summary(summary, self._by_label)
        summary |= {"metric": str(first), "mean": plain(self._mean(first).value)}
        if mean := self._shown_mean(first, frequencies):
            summary["mean_interval"] = plain(mean[1:3])
        gap = self._shown_gap(first, frequencies)
        summary["gap"] = gap and dict(zip(("score", "low", "high"), plain(list(gap[:3])), strict=True))
        return {**summary, "worst": plain(self._shown_worst(first, frequencies)), "groups": groups}

    def _overview(self, max_classes: int, frequencies: bool | None, as_page: bool = False) -> list[Section]:
        """What a report says before its table of slices."""
        pooled = self.total()
        labels = self._by_label
        if isinstance(labels, Sweep):
            return [multilabel.sweep_heading(len(self))]
        if labels is not None:
            return multilabel.sections(pooled, labels)
        if isinstance(pooled, Sweep):
            return pooled._sections(max_classes, frequencies)
        return (
            pooled._html_sections(max_classes, frequencies)
            if as_page
            else matrix_sections(pooled, max_classes, frequencies)
        )

    def _shown_metrics(self) -> tuple[list[str], dict[str, Any]]:
        """What a report shows of each slice if no metric is named, and the arguments for that."""
        if isinstance(self._slices, Matrices):
            ones = [label for label in self.total().labels if label == 1]
            if self._by_label is not None and ones:
                return (["f1"], {"label": ones[0]})
            return (["accuracy"], {})
        prefix = self._slices.default_metric.removesuffix("roc_auc")
        return [f"{prefix}roc_auc", f"{prefix}average_precision"], {}

    def _sections(self, names: object = None) -> list[Section]:
        return [*self._overview(20, None), self._default_table()]

    def _default_table(self) -> Section:
        return self._table(list(self._metrics(*self._shown_metrics()).values()), 100, None)

    def to_html(
        self,
        metric: Named = None,
        *,
        about: Mapping[str, object] | None = None,
        max_slices: int = 100,
        frequencies: bool | None = None,
        **arguments: Any,
    ) -> str:
        """The pooled report, the table of slices and their plots, as one self-contained page.

        Examples
        --------
        >>> "law" in groups.to_html(about={"Model": "tree"})
        True
        """
        if metric is None and not arguments:
            metric, arguments = self._shown_metrics()
        metrics = list(self._metrics(metric, arguments).values())
        return self._page(self._overview(20, frequencies, True), metrics, max_slices, frequencies, about)

    def _page(
        self,
        overview: list[Section],
        metrics: list[Metric],
        max_slices: int,
        frequencies: bool | None,
        about: Mapping[str, object] | None,
        threshold: float | None = None,
    ) -> str:
        """For sweeps, the plots mark a `threshold`."""
        pooled = self.total()
        sections = [*overview, self._table(metrics, max_slices, frequencies)]
        plots: dict[str, Callable[[Any], Any]] = {}
        if self._by_label is None:
            if isinstance(pooled, Sweep):
                plots = pooled._plots(threshold)
            else:
                plots = pooled._plots(frequencies)
        if self:
            plots["Each slice's score"] = partial(self._plot, metrics[0], 40, frequencies)
        return page("Every threshold" if isinstance(pooled, Sweep) else "Classification report", sections, plots, about)

    def relabel(self, names: Mapping[Any, Any]) -> "Groups":
        """The slices with some or all classes renamed or merged, as by `ConfusionMatrix.relabel`.

        Examples
        --------
        >>> groups.relabel({0: "no", 1: "yes"})["art"].labels
        ('no', 'yes')
        """
        if not isinstance(self._slices, Matrices):
            raise InputError("Sweeps cannot be relabelled, since each class has scores of its own.")
        return self._new(self._slices.relabelled(names), self._slicing)

    def plot(
        self,
        metric: One = None,
        *,
        ax: Any = None,
        max_slices: int = 40,
        frequencies: bool | None = None,
        **arguments: Any,
    ) -> Any:
        """Draw each slice's score with its 95% interval, and the pooled score. Returns the Matplotlib ``Axes``.

        Slices by `periods` are drawn as a line over time, with one for each value of any other column, up to ten.

        Examples
        --------
        >>> groups.plot().get_xlabel()
        'accuracy, with 95% interval'
        """
        return self._plot(self._metric(metric, arguments), max_slices, frequencies, ax)

    def _plot(self, metric: Metric, most: int, frequencies: bool | None, ax: Any) -> Any:
        time = self._slicing.time
        if time is not None and has_few_lines(list(self), time):
            return self._plot_trend(metric, time, frequencies, ax)
        chosen = self._chosen(metric, most)
        rows = zip(*self._scores(metric, chosen, frequencies)[1:], strict=True)
        intervals = (Interval(value, low, high, "", 0.95) for value, low, high in rows)
        totals = self._slices.sizes().total.tolist()
        is_worst = self._is_worst(metric, frequencies)
        mark = "worst: "
        if metric.method in ("accuracy", "error_rate"):
            mark = "worse than its classes explain: "
        names = [
            f"{mark * bool(is_worst[at])}{name} ({amount(totals[at])})"
            for at, name in zip(chosen.tolist(), slice_names(self._keys_at(chosen)), strict=True)
        ]
        scores = list(map(Shown, names, intervals, self._slices.is_few(metric, frequencies)[chosen].tolist()))
        return plot_scores(ax, scores, metric, "slices", len(self), ("pooled", metric(self.total())))

    def _plot_trend(self, metric: Metric, time: int, frequencies: bool | None, ax: Any) -> Any:
        scores = self._scores(metric, np.arange(len(self)), frequencies)
        steps = list(zip(*scores[1:], self._slices.is_few(metric, frequencies)[:-1], strict=True))
        pooled = metric(self.total())
        lines = as_lines(list(self), steps, time)
        return plot_trend(ax, lines, self._slicing.computed[time], str(metric), 0.95, (f"pooled: {pooled:.4g}", pooled))

    def save(self, path: storage.PathLike) -> None:
        """Write the slices as JSON, atomically. `load` reads them back."""
        storage.save(self.__getstate__(), path)

    def __add__(self, other: "Groups") -> "Groups":
        if not isinstance(other, Groups) or type(other._slices) is not type(self._summands.parts[0]):
            return NotImplemented
        for name in other if self._slicing.computed == (IMAGE,) else ():
            if name in self._slices.axis.index:
                problem = f"Both results have the image {show(name)}, whose scores would be pooled."
                raise InputError(problem, "give the images different names", "replace it, with | or merge --replace")
        result = type(self).__new__(type(self))
        result._slicing = self._slicing.plus(other._slicing)._replace(kind=_kind_of_sum(self, other))
        check_same_width(self._width, other._width)
        result._summands = self._summands.plus(other._slices, result._slicing)
        return result

    def __or__(self, other: "Groups") -> "Groups":
        """As for a dict, the slices of the second replace those of the first that have the same keys."""
        if not isinstance(other, Groups) or type(other._slices) is not type(self._slices):
            return NotImplemented
        if "samples" in (self._slicing.kind, other._slicing.kind):
            raise InputError("Slices along axis 0 are only numbered, so none stands for another.", "add them instead")
        kept = [at for at, key in enumerate(self) if key not in other._slices.axis.index]
        if len(kept) == len(self):
            return self + other
        if not kept:
            # This raises if the two do not fit.
            self._summands.plus(other._slices, self._slicing.plus(other._slicing))
            return other
        return self._new(self._slices.only(kept), self._slicing) + other

    def __radd__(self, other: int) -> "Groups":
        # `sum` starts from 0.
        if isinstance(other, int) and other == 0:
            return self
        return NotImplemented

    def __repr__(self) -> str:
        pooled = self.total()
        size = size_of(pooled.total, pooled._counts.weighted, pooled._counts.counted_rows).lower()
        return f"<Groups: {size}, {len(self):,} slices ({show_some(self)})>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return as_html([self._default_table()])

    def __getstate__(self) -> dict[str, Any]:
        return self._slices.document(self._slicing)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._slices, self._slicing = slices_from_document(state, "The pickle")


def _kind_of_sum(first: Groups, second: Groups) -> SliceKind:
    if first._slicing.kind == second._slicing.kind:
        return first._slicing.kind
    kinds = {side._slicing.kind for side in (first, second) if len(side) > (None in side)}
    if len(kinds) > 1 and "samples" in kinds:
        raise InputError(
            "One result numbers its samples along axis 0, and the other has keys, so their slices do not correspond.",
            "count both alike",
            "if both number samples, merge them into an Accumulator(axis=0)",
        )
    if "positions" in kinds:
        return "positions"
    if kinds:
        return kinds.pop()
    return first._slicing.kind


def total_of(result: Any) -> Any:
    """The matrix or the sweep of all the rows of a result, whether or not it has slices."""
    if isinstance(result, Groups):
        return result.total()
    return result

"""The result of a sweep."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Literal, NoReturn, Self

import numpy as np

from .._core.checks import check_choice, whole_number
from .._core.errors import InputError, show
from .._core.labels import as_label, show_some
from .._core.types import Label
from .._render import sweep_report
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text
from .._render.summary import basis_summary, defaulted_summary, plain
from .._render.sweep_plot import KINDS, plot_sweep
from .._render.text import namer, size_of
from .._scoring import ranking, separation
from .._scoring.facts import FACTS
from .._scoring.grid_error import check_bounds, is_too_coarse
from .._scoring.names import LOSSES, OF_SWEEPS, RANKINGS, Metric, flat, several
from .._scoring.outcomes import divide
from .._scoring.per_class import weighted_mean
from .._scoring.ranking import Calibration
from .._scoring.swept import Swept
from .._scoring.tallies.sweep_counts import SweepCounts
from .._stats import loss_intervals, ranking_intervals
from .._stats.basis import Basis, NoIntervalError, basis_of, basis_or_reason, statement
from .._stats.intervals import Interval, in_range, tail_of
from .points import Point as Point  # Pickles name it by this module.
from .points import Points
from .saving import storage, sweep_storage

_PLOTTED_CLASSES = 10
#: Of a calibration table.
MOST_BINS = 1_000_000


class Sweep(Points):
    """A confusion matrix at every threshold. Immutable. `sweep` makes one.

    With a score for each class, ``sweep[label]`` is the sweep of one class, as True, against the rest.

    Examples
    --------
    The examples of the methods use this sweep.

    >>> import crosstally as ct
    >>> sw = ct.sweep([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> sw.thresholds, (sw + sw).total
    (array([0.1 , 0.35, 0.4 , 0.8 ]), 8)
    """

    def __init__(self) -> None:
        raise TypeError("A Sweep comes from sweep, SweepAccumulator or load.")

    @classmethod
    def _of(cls, counts: SweepCounts) -> Self:
        sweep = cls.__new__(cls)
        vars(sweep)["_counts"] = counts
        return sweep

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Sweep is immutable.")

    def __getitem__(self, label: Any) -> "Sweep":
        counts = self._counts
        at = self._counts.classes.position(as_label(label, "label"))
        if at == counts.positive:
            return self
        if at == counts.classes.size or counts.positive is not None:
            if counts.positive is None:
                swept = show_some(self.labels)
            else:
                swept = show(self.positive)
            raise InputError(f"label is {show(label)}, but the scores are those of {swept}.")
        return self._of(counts.of_class(at))

    # Without this, Python would iterate by asking for the classes 0, 1, 2 and so on.
    __iter__ = None

    @property
    def exact(self) -> bool:
        """Whether the thresholds are the distinct scores, and not those of the grid."""
        return self._counts.exact

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes."""
        return tuple(self._counts.classes.labels)

    @property
    def positive(self) -> Label | None:
        """The class that a high score stands for. None with a score for each class."""
        if self._counts.positive is None:
            return None
        return self.labels[self._counts.positive]

    @property
    def total(self) -> int | float:
        """The rows counted, or their weight."""
        return self._counts.total

    @property
    def dropped(self) -> int:
        """The number of rows that ``invalid="drop"`` left out."""
        return self._counts.dropped

    @property
    def defaulted(self) -> int | float:
        """The number of ids that got the ``default_truth`` of a `scan`. Of slices, only their total has it."""
        return self._counts.defaulted

    def _by_class(self, score: Callable[[Swept], Any], label: Any, average: Any) -> Any:
        """A mean leaves out the classes whose score is undefined."""
        check_choice("average", average, (None, "macro", "weighted"))
        if label is not None and average is not None:
            raise InputError("Pass label= for one class or average= for all of them, not both.")
        if average is not None and self._counts.positive is not None and not self._counts.is_blank:
            raise InputError(
                f"average={average!r} is a mean over classes, but this is one sweep, of {show(self.positive)}.",
                "leave it out",
                "sweep a score for each class",
            )
        if label is not None or self._counts.positive is not None:
            return score((self if label is None else self[label])._one)
        values = np.array([score(self[each]._one) for each in self.labels], np.float64)
        if average is None:
            return values
        support = np.array([histogram.positives.sum() for histogram in self._counts.histograms][: len(values)])
        return weighted_mean(values.T, ~np.isnan(values.T) * (support if average == "weighted" else 1)).tolist()

    def roc_auc(
        self, *, label: Any = None, average: Literal["macro", "weighted"] | None = None, max_fpr: float | None = None
    ) -> Any:
        """The chance that a positive has a higher score than a negative, with ties as half. NaN without both.

        With a score for each class this is an array, or one number for `label` or `average`. With `max_fpr` it is
        the area up to that false positive rate, standardised as in scikit-learn, so that chance scores 0.5.

        Examples
        --------
        >>> sw.roc_auc(), round(sw.roc_auc(max_fpr=0.5), 3)
        (0.75, 0.667)
        """
        if max_fpr is not None:
            rate = separation.check_max_fpr(max_fpr)
            self._check_grid("roc_auc", label, average, max_fpr=rate)
            return self._by_class(
                lambda one: separation.partial_auc(one.histogram, rate, one.unordered)[0], label, average
            )
        self._check_grid("roc_auc", label, average)
        return self._by_class(lambda one: one.score("roc_auc"), label, average)

    def average_precision(self, *, label: Any = None, average: Literal["macro", "weighted"] | None = None) -> Any:
        """The mean precision at the positives' scores. A guess scores the prevalence. NaN without a positive.

        Examples
        --------
        >>> round(sw.average_precision(), 3)
        0.833
        """
        self._check_grid("average_precision", label, average)
        return self._by_class(lambda one: one.score("average_precision"), label, average)

    def ks(self, *, label: Any = None, average: Literal["macro", "weighted"] | None = None) -> Any:
        """The Kolmogorov-Smirnov statistic: the widest gap between the true and the false positive rate.

        Examples
        --------
        >>> sw.ks()
        0.5
        """
        self._check_grid("ks", label, average)
        return self._by_class(lambda one: separation.ks_bounds(one.histogram, one.unordered)[0], label, average)

    @cached_property
    def _is_too_coarse(self) -> bool:
        return is_too_coarse(self._counts)

    def _check_grid(self, metric: str, label: Any = None, average: Any = None, **more: Any) -> None:
        # A part of the curve may hang on a few bins, although the whole does not.
        if self._is_too_coarse or (self._counts.automatic and (more or metric not in RANKINGS)):
            check_bounds(metric, *self.bounds(metric, label=label, average=average, **more))

    @property
    def _overall(self) -> Literal["macro"] | None:
        """The `average` that gives one number for the whole sweep."""
        if self._counts.positive is None:
            return "macro"
        return None

    def bounds(
        self,
        metric: str,
        *,
        label: Any = None,
        average: Literal["macro", "weighted"] | None = None,
        max_fpr: float | None = None,
        rows: float | None = None,
        share: float | None = None,
    ) -> tuple[Any, Any]:
        """The lowest and highest value that the exact scores can give, where these were counted on a grid.

        The metric is "roc_auc", also up to a `max_fpr`; "average_precision", "ks", "brier" or "log_loss". With the
        budget of `top`, in `rows` or a `share`, it is one of the matrix there, such as "recall" or "lift".

        Examples
        --------
        >>> sw.bounds("roc_auc"), sw.bounds("recall", rows=2)
        ((0.75, 0.75), (0.5, 0.5))
        """
        has_budget = rows is not None or share is not None
        if has_budget and metric in OF_SWEEPS:
            raise InputError(f"The {metric} is that of all thresholds, and takes no budget.", "leave that out")
        if not has_budget and metric not in OF_SWEEPS and metric in FACTS:
            raise InputError(f"The {metric} is that of one threshold.", "name its budget in rows= or share=")
        if has_budget:
            own = self if label is None else self[label]
            return own._one.budget_bounds(own._metric(metric), own._budget(rows, share))
        check_choice("metric", metric, OF_SWEEPS)
        given = {"label": label, "average": average, "max_fpr": max_fpr}
        Metric.of_sweep(metric, **{name: value for name, value in given.items() if value is not None})

        def of_one(one: Swept) -> tuple[float, float]:
            if max_fpr is not None:
                return separation.partial_auc(one.histogram, separation.check_max_fpr(max_fpr), one.unordered)[1:]
            if metric in LOSSES:
                return one.loss_bounds(metric, self.positive is None)
            if metric == "ks":
                return separation.ks_bounds(one.histogram, one.unordered)
            return one.bounds(metric)

        found = self._by_class(of_one, label, average)
        if not isinstance(found, np.ndarray):
            return tuple(found)
        low, high = found.reshape(-1, 2).T
        if metric in LOSSES:
            return float(low.sum()), float(high.sum())
        return low, high

    def interval(
        self, metric: str = "roc_auc", *, label: Any = None, level: float = 0.95, frequencies: bool | None = None
    ) -> Interval:
        """The "roc_auc", "average_precision", "brier" or "log_loss" with its confidence interval.

        On a grid, that is widened by `bounds`. `frequencies` is as for `ConfusionMatrix.interval`.

        Examples
        --------
        >>> found = sw.interval("roc_auc")
        >>> round(found.low, 2), round(found.high, 2), found.method
        (0.07, 0.99, 'delong')
        """
        check_choice("metric", metric, (*RANKINGS, *LOSSES))
        own = self if label is None else self[label]
        tail = tail_of(level)
        basis = own._basis(metric, frequencies)
        method = "jackknife" if metric in LOSSES else ranking_intervals.method_of(metric, basis)
        if not math.isfinite(estimate := getattr(own, metric)()):
            return Interval(estimate, math.nan, math.nan, method, level)
        if metric in LOSSES:
            low, high = loss_intervals.bounds(own._counts, metric, estimate, basis, tail)
        else:
            low, high, method = ranking_intervals.bounds(own._counts, metric, estimate, basis, tail)
        lowest, highest = own.bounds(metric)
        widened = low - (estimate - lowest), high + (highest - estimate)
        limits = (0, 1) if metric == "brier" and own.positive is not None else FACTS[metric].limits
        return Interval(estimate, *in_range(estimate, *widened, limits), method, level)

    def _basis(self, metric: str, frequencies: bool | None) -> Basis:
        if metric in LOSSES and self.positive is None:
            return basis_of(self._counts.of_class(0), frequencies)
        return basis_of(self._one.counts, frequencies)

    def brier(self) -> float:
        """The mean squared error of scores that are probabilities. With several classes, its sum over them.

        Examples
        --------
        >>> round(sw.brier(), 4)
        0.1581
        """
        return self._loss("brier")

    def log_loss(self) -> float:
        """The mean of minus the log of the true class's probability. It is infinite if one of those is 0.

        Examples
        --------
        >>> round(sw.log_loss(), 4)
        0.4723
        """
        return self._loss("log_loss")

    def _loss(self, name: str) -> float:
        return float(np.sum(self._by_class(lambda one: one.loss(name, self.positive is None), None, None)))

    def calibration(self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform") -> Calibration:
        """The share of positives against the mean score, in bins. Empty ones are left out.

        The bins are equally wide, or by "quantile" hold about equally many rows, which suits a rare class.
        With several classes it is that of the top label: how often a row's highest score is right, against that score.

        Returns
        -------
        Calibration
            A named tuple of the arrays ``predicted``, ``observed`` and ``rows``, and the number ``error``.

        Examples
        --------
        >>> sw.calibration(bins=2).rows
        array([3, 1])
        """
        check_choice("strategy", strategy, ("uniform", "quantile"))
        if whole_number("bins", bins, 1) > MOST_BINS:
            raise InputError(f"bins is {bins:,}, but the limit is {MOST_BINS:,}.")
        if self._counts.positive is not None:
            one = self._one
        else:
            one = self._top_label
        return ranking.calibration(one.histogram, one.probabilities, bins, strategy)

    @cached_property
    def _top_label(self) -> Swept:
        if self._counts.top is None:
            problem = "This sweep, or a part of it, was saved by a release that did not keep each row's highest score."
            raise InputError(problem, "sweep the rows again", "take one class with sweep[label]")
        # This raises unless every class has probabilities.
        self._by_class(lambda one: one.probabilities.size, None, None)
        return Swept(self._counts.top)

    def _shown_interval(self, metric: str, frequencies: bool | None, level: float = 0.95) -> Interval:
        """One that cannot be had has NaN for bounds."""
        try:
            return self.interval(metric, level=level, frequencies=frequencies)
        except NoIntervalError:
            return Interval(getattr(self, metric)(), math.nan, math.nan, "", level)

    def _sections(self, max_classes: int = 20, frequencies: bool | None = None) -> list[Section]:
        for metric in RANKINGS:
            self._check_grid(metric)
        if self._counts.positive is not None:
            found = [self._shown_interval(metric, frequencies) for metric in self._with_intervals]
            note = statement(self._counts, basis_or_reason(self._counts, frequencies))
            return sweep_report.sections(self._one, found, note, frequencies)
        means = {kind: [getattr(self, name)(average=kind) for name in RANKINGS] for kind in ("macro", "weighted")}
        return sweep_report.class_sections(
            self._counts, [self[each]._one for each in self.labels], means, max_classes, frequencies
        )

    def report(self, max_classes: int = 20, *, frequencies: bool | None = None) -> str:
        """The scores beside their baselines, warnings where they mislead, and a few operating points.

        Examples
        --------
        >>> sw.report().splitlines()[0]
        '4 rows, of which 2 (50.00%) are 1; 4 thresholds, exact'
        """
        return as_text(self._sections(whole_number("max_classes", max_classes, 1), frequencies))

    def plot(self, kind: str = "pr", ax: Any = None, *, threshold: float | None = None) -> Any:
        """Draw "pr", "roc", "calibration" or "thresholds", and return the Matplotlib ``Axes``.

        `threshold` is marked. Of many classes, the ten with the lowest average precision are drawn.

        Examples
        --------
        >>> sw.plot("roc").get_xlabel()
        'false positive rate'
        """
        check_choice("kind", kind, KINDS)
        if not self.total:
            raise InputError("There is nothing to plot: no rows were counted.")
        if kind in ("pr", "roc"):
            self._check_grid("roc_auc" if kind == "roc" else "average_precision")
        marked = None
        if threshold is not None:
            marked = self._position(threshold)
        if self._counts.positive is not None:
            return plot_sweep({"": self._one}, kind, ax, f"{show(self.positive, 40)} as the positive class", marked)
        shown = np.sort(self.average_precision().argsort(kind="stable")[:_PLOTTED_CLASSES])
        name = namer(self.labels, 24)
        title = "Each class against the rest"
        if len(shown) < len(self.labels):
            title = f"The {len(shown)} weakest of {len(self.labels):,} classes"
        return plot_sweep({name(self.labels[at]): self[self.labels[at]]._one for at in shown}, kind, ax, title)

    @property
    def _has_probabilities(self) -> bool:
        return bool(self.total) and all(0 <= h.thresholds[0] <= h.thresholds[-1] <= 1 for h in self._counts.histograms)

    @property
    def _with_intervals(self) -> tuple[str, ...]:
        """The scores that a report shows of one class."""
        return RANKINGS + LOSSES * self._has_probabilities

    def to_dict(self, metrics: Iterable[str] | None = None, *, frequencies: bool | None = None) -> dict[str, Any]:
        """What ``crosstally sweep --json`` prints. With several classes, the two main scores are macro means.

        With a list of `metrics` it has just those, as flat floats to log.

        Examples
        --------
        >>> sw.to_dict()["roc_auc"]
        0.75
        """
        if metrics is not None:
            each = [
                flat(name, Metric.of_sweep(name)(self), self.labels) for name in several(metrics, Metric.of_sweep, {})
            ]
            return {name: value for values in each for name, value in values.items()}
        found: dict[str, Any] = {"total": self.total, "dropped": self.dropped, "exact": self.exact}
        found |= defaulted_summary(self.defaulted)
        found |= {name: plain(getattr(self, name)(average=self._overall)) for name in RANKINGS}
        found |= {"bounds": {name: plain(self.bounds(name, average=self._overall)) for name in RANKINGS}}
        found |= {
            name: plain(getattr(self, name)()) if self._has_probabilities else None for name in ("brier", "log_loss")
        }
        found |= {"labels": list(self.labels), "positive": self.positive}
        if self._counts.positive is None:
            by_class = {name: plain(getattr(self, name)().tolist()) for name in RANKINGS}
            return found | {
                "classes": by_class,
                "weighted": {n: plain(getattr(self, n)(average="weighted")) for n in RANKINGS},
            }
        ends = {name: self._shown_interval(name, frequencies)[1:3] for name in self._with_intervals}
        positives = self._one.histogram.positives.sum()
        return found | {
            "prevalence": plain(float(divide(positives, self.total))),
            "ks": plain(self.bounds("ks")[0]),
            "intervals": {name: None if math.isnan(each[0]) else plain(each) for name, each in ends.items()},
            **basis_summary(self._counts, basis_or_reason(self._counts, frequencies)),
        }

    def _plots(self, threshold: float | None = None) -> dict[str, Callable[[Any], Any]]:
        titles = ("Precision against recall", "ROC curve", "Calibration", "Scores against the threshold")
        return {
            title: partial(self.plot, kind, threshold=threshold)
            for title, kind in zip(titles, KINDS, strict=True)
            if self.total and (kind != "calibration" or self._has_probabilities)
        }

    def to_html(self, *, about: Mapping[str, object] | None = None, frequencies: bool | None = None) -> str:
        """The report and its plots as one self-contained page. `about` lists what was scored.

        Examples
        --------
        >>> sw.to_html().startswith("<!doctype html>")
        True
        """
        return page("Every threshold", self._sections(frequencies=frequencies), self._plots(), about)

    def save(self, path: storage.PathLike) -> None:
        """Write the sweep as JSON, atomically. `load` reads it back."""
        storage.save(self.__getstate__(), path)

    def __add__(self, other: "Sweep") -> "Sweep":
        if not isinstance(other, Sweep):
            return NotImplemented
        return self._of(self._counts + other._counts)

    def __radd__(self, other: int) -> "Sweep":
        # `sum` starts from 0.
        if isinstance(other, int) and other == 0:
            return self
        return NotImplemented

    def _identity(self) -> tuple[object, ...]:
        return self.labels, self.positive, self._counts.bits, self.dropped, self._counts.ignore_index

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sweep):
            return NotImplemented
        ours, theirs = ([array for each in side._counts.histograms for array in each] for side in (self, other))
        return self._identity() == other._identity() and all(map(np.array_equal, ours, theirs))

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        if self.positive is None:
            subject = f"{len(self.labels):,} classes"
        else:
            subject = f"{self._one.size:,} thresholds"
        size = size_of(self.total, self._counts.weighted, self._counts.counted_rows).lower()
        return f"<Sweep: {size}, {subject}, {'exact' if self.exact else 'on a grid'}>"

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def __getstate__(self) -> dict[str, Any]:
        return sweep_storage.to_document(self._counts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self)["_counts"] = sweep_storage.from_document(state, "The pickle")

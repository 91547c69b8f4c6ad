"""The result of a count by slices."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._core import storage
from .._core.axis import Axis
from .._core.checks import whole_number
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.labels import as_label, same_columns, show_some, sorted_keys
from .._core.relabelling import relabelled
from .._core.types import Array, SliceKind
from .._render import multilabel
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text
from .._render.score_plot import plot_scores
from .._render.slices import SliceScores, slice_names, slices_section
from .._render.summary import counts_summary, plain
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import Metric
from .._scoring.overall_metrics import ManyMetrics
from .._stats.intervals import Interval, has_rows, many_bounds, shown_intervals
from .matrix import ConfusionMatrix


class Groups(Mapping[Any, ConfusionMatrix]):
    """A read-only mapping from each slice, in sorted order, to its matrix. `count_by` makes one.

    Examples
    --------
    The examples of the methods use these slices.

    >>> import crosstally as ct
    >>> groups = ct.count_by([1, 0, 1, 1], [1, 0, 0, 1], by=["law", "law", "law", "art"])
    >>> list(groups), (groups + groups)["law"].total
    (['art', 'law'], 6)
    """

    _pooled: ConfusionMatrix
    _keys: Axis
    #: Sliced counts, and the position of each of their slices among the keys. There are several only after a sum
    #: whose slices differ, for example in that some have float weights.
    _parts: list[tuple[Counts, Sequence[int]]]
    #: The matrices that have been asked for.
    _matrices: dict[Any, ConfusionMatrix]
    #: Where the keys are tuples, the names of their columns.
    _names: tuple[str, ...] = ()
    _kind: SliceKind

    def __init__(self) -> None:
        raise TypeError("Groups come from count_by, count_files(by=) or load.")

    @classmethod
    def _of(cls, counts: Counts, names: Sequence[str], kind: SliceKind) -> Self:
        assert counts.slices is not None
        return cls._new(counts.total(), counts.slices, [(counts, range(counts.matrices))], names, kind)

    @classmethod
    def _from_slices(cls, pooled: Counts, slices: Mapping[Any, Counts], names: Sequence[str], kind: SliceKind) -> Self:
        keys, alike, parts = list(slices), defaultdict(list), []
        for at, counts in enumerate(slices.values()):
            alike[counts.margins, counts.sheet.dtype].append(at)
        for (margins, dtype), positions in alike.items():
            part = pooled.blank(pooled.classes, margins, dtype, Axis([keys[at] for at in positions]))
            for row, at in enumerate(positions):
                part.tables[row], part.dropped_by_slice[row] = slices[keys[at]].table, slices[keys[at]].dropped
            parts.append((part, positions))
        return cls._new(pooled, Axis(keys), parts, names, kind)

    @classmethod
    def _new(
        cls,
        pooled: Counts,
        keys: Axis,
        parts: Sequence[tuple[Counts, Sequence[int]]],
        names: Sequence[str],
        kind: SliceKind,
    ) -> Self:
        groups = cls.__new__(cls)
        groups._names = tuple(names)
        groups._kind = kind
        groups._pooled, groups._keys, groups._parts, groups._matrices = ConfusionMatrix._of(pooled), keys, [*parts], {}
        return groups

    def __getitem__(self, key: Any) -> ConfusionMatrix:
        if isinstance(key, np.datetime64):
            key = as_label(key, "key")
        if key not in self._matrices:
            for counts, _ in self._parts:
                if counts.slices is not None and key in counts.slices.index:
                    self._matrices[key] = ConfusionMatrix._of(counts.one_slice(counts.slices.index[key]))
        return self._matrices[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys.labels)

    def __len__(self) -> int:
        return self._keys.size

    def total(self) -> ConfusionMatrix:
        """The matrix of all rows, pooled.

        Examples
        --------
        >>> groups.total().accuracy()
        0.75
        """
        return self._pooled

    def mean(self, metric: str = "accuracy", **arguments: Any) -> float:
        """The plain mean of a metric over the slices, leaving out those for which it is undefined.

        If you pass `zero_division`, an undefined score enters as that instead.

        Examples
        --------
        >>> groups.mean("recall", label=1)
        0.75
        """
        return self._mean(Metric.scalar(metric, **arguments))[0]

    def _each(self, function: Any, chosen: Array | slice = slice(None)) -> Array:
        """A value for each slice, or for the `chosen` ones, from a function of many matrices."""
        found = [function(many) for many in self._many]
        if len(found) == 1:
            return np.asarray(found[0][chosen])
        order = np.argsort([at for _, positions in self._parts for at in positions])
        return np.concatenate(found or [np.zeros(0)])[order][chosen]

    @cached_property
    def _many(self) -> list[ManyMetrics]:
        return [ManyMetrics(counts) for counts, _ in self._parts]

    @cached_property
    def _labels(self) -> LabelMetrics | None:
        """For a multilabel table, the metrics whose classes are its labels. The pooled ones are those of 0 and 1."""
        if self._kind != "positions" or not self or None in self or not set(self._pooled.labels) <= {0, 1}:
            return None
        return LabelMetrics(self._as_counts(), len(self))

    def _as_counts(self) -> Counts:
        """All slices in one layout."""
        pooled, margins = self._pooled._counts, any(counts.margins for counts, _ in self._parts)
        result = pooled.blank(pooled.classes, margins or pooled.margins, pooled.sheet.dtype, self._keys)
        for counts, positions in self._parts:
            part = counts.as_margins() if result.margins else counts
            result.tables[list(positions)] = part.tables
            result.dropped_by_slice[list(positions)] = part.dropped_by_slice
        result.pooled = pooled.copy() if result.margins and not pooled.margins else None
        return result

    def _mean(self, metric: Metric) -> tuple[float, int]:
        metric(self._pooled)
        values = self._each(metric)
        if "zero_division" in metric.arguments:
            values = np.where(np.isnan(values), metric.arguments["zero_division"], values)
        defined = values[~np.isnan(values)]
        return float(defined.mean(dtype=np.longdouble)) if len(defined) else math.nan, len(defined)

    def _section(self, metric: Metric, most: int, frequencies: bool) -> Section:
        scores, title = self._scores(metric, most, frequencies), ", ".join(slice_names(self._names)) or "slice"
        return slices_section(title, scores, len(self), self._pooled, metric, self._mean(metric), frequencies)

    def _scores(self, metric: Metric, most: int | None, frequencies: bool) -> SliceScores:
        """The slices with their intervals: all in order, or if they are more than `most`, the worst."""
        metric(self._pooled)
        keys, chosen, values = self._keys.labels, np.arange(len(self)), self._each(metric)
        if most is not None and len(keys) > whole_number("max_slices", most, 1):
            chosen = (metric.direction * values).argsort(kind="stable")[:most]
            keys = [keys[at] for at in chosen.tolist()]
        if not has_rows(self._pooled._counts, frequencies):
            bounds = np.full((len(keys), 2), np.nan)
        elif len(self._many) == 1 and (both := many_bounds(self._many[0], metric, values)) is not None:
            bounds = np.array(both).T[chosen]
        else:
            bounds = np.array([shown_intervals(self[key], [metric], frequencies)[0][1:3] for key in keys]).reshape(
                -1, 2
            )
        return SliceScores(keys, partial(self._each, chosen=chosen), values[chosen], *bounds.T)

    def table(
        self, metric: str = "accuracy", *, max_slices: int = 100, frequencies: bool = False, **arguments: Any
    ) -> str:
        """Each slice's score with its 95% interval, then the pooled score and the mean over slices, as text.

        Parameters
        ----------
        metric, frequencies, **arguments
            As for `ConfusionMatrix.interval`. Weighted counts get no intervals.
        max_slices : int
            With more slices than this, the table shows those with the worst scores.

        Examples
        --------
        >>> " ".join(groups.table("recall", label=1).splitlines()[2].split())
        'law 3 * 50.00% 9.45% to 90.55%'
        """
        return as_text([self._section(Metric.scalar(metric, **arguments), max_slices, frequencies)])

    def to_pandas(self, metric: str = "accuracy", *, frequencies: bool = False, **arguments: Any) -> Any:
        """A DataFrame with a row for each slice: ``total``, ``unanswered``, ``dropped``, the metric, ``low``, ``high``.

        Examples
        --------
        >>> groups.to_pandas()["total"].to_dict()
        {'art': 1, 'law': 3}
        """
        import pandas

        scores = self._scores(Metric.scalar(metric, **arguments), None, frequencies)
        columns = {
            "total": scores.of(lambda cm: cm._outcomes.total),
            "unanswered": scores.of(lambda cm: cm.unanswered.sum(-1)),
            "dropped": scores.of(lambda cm: cm._counts.dropped_by_slice.astype(np.int64)),
            **dict(zip((metric, "low", "high"), scores[2:], strict=True)),
        }
        keys = list(self)
        if keys and all(isinstance(key, tuple) for key in keys):
            return pandas.DataFrame(columns, pandas.MultiIndex.from_tuples(keys, names=self._names or None))
        return pandas.DataFrame(columns, pandas.Index(keys, object if None in keys else None, name="slice"))

    def to_dict(self, metric: str = "accuracy", *, frequencies: bool = False, **arguments: Any) -> dict[str, Any]:
        """What ``crosstally score --by COLUMN --json`` prints.

        Examples
        --------
        >>> [each["group"] for each in groups.to_dict()["groups"]]
        ['art', 'law']
        """
        measure = Metric.scalar(metric, **arguments)
        scores = self._scores(measure, None, frequencies)
        figures = zip(scores.keys, *(plain(values.tolist()) for values in scores[2:]), strict=True)
        slices = [
            {"group": plain(key), "score": score, "low": low, "high": high, **counts_summary(self[key])}
            for key, score, low, high in figures
        ]
        found = {"metric": str(measure), "mean": plain(self._mean(measure)[0]), "groups": slices}
        summary = self._pooled.to_dict(frequencies=frequencies)
        return (summary if self._labels is None else multilabel.summary(summary, self._labels)) | found

    def to_html(
        self,
        metric: str = "accuracy",
        *,
        about: Mapping[str, object] | None = None,
        max_slices: int = 100,
        frequencies: bool = False,
        **arguments: Any,
    ) -> str:
        """The pooled report, the table of slices and their plots, as one self-contained page.

        Examples
        --------
        >>> "law" in groups.to_html(about={"Model": "tree"})
        True
        """
        table = self._section(Metric.scalar(metric, **arguments), max_slices, frequencies)
        plots = {"Each slice's score": lambda ax: self.plot(metric, ax=ax, frequencies=frequencies, **arguments)}
        if self._labels is not None:
            return page("Multilabel report", [*multilabel.sections(self._pooled, self._labels), table], plots, about)
        sections = [*self._pooled._html_sections(20, frequencies), table]
        return page(
            "Classification report", sections, self._pooled._plots(frequencies) | (plots if self else {}), about
        )

    def relabel(self, names: Mapping[Any, Any]) -> "Groups":
        """As for a matrix, in every slice.

        Examples
        --------
        >>> groups.relabel({0: "no", 1: "yes"})["art"].labels
        ('no', 'yes')
        """
        parts = [(relabelled(counts, names), positions) for counts, positions in self._parts]
        return self._new(relabelled(self._pooled._counts, names), self._keys, parts, self._names, self._kind)

    def plot(
        self,
        metric: str = "accuracy",
        *,
        ax: Any = None,
        max_slices: int = 40,
        frequencies: bool = False,
        **arguments: Any,
    ) -> Any:
        """Draw each slice's score with its 95% interval, and the pooled score. Returns the Matplotlib ``Axes``.

        Examples
        --------
        >>> groups.plot().get_xlabel()
        'accuracy, with 95% interval'
        """
        measure = Metric.scalar(metric, **arguments)
        found = self._scores(measure, max_slices, frequencies)
        intervals = (Interval(value, low, high, "", 0.95) for value, low, high in zip(*found[2:], strict=True))
        scores = list(zip(slice_names(found.keys), (self[key].total for key in found.keys), intervals, strict=True))
        return plot_scores(ax, scores, measure, "slices", len(self), ("pooled", measure(self._pooled)))

    def save(self, path: storage.PathLike) -> None:
        """Write the slices as JSON, atomically. `load` reads them back."""
        storage.save(self.__getstate__(), path)

    def __add__(self, other: "Groups") -> "Groups":
        if not isinstance(other, Groups):
            return NotImplemented
        names = same_columns(self._names, other._names)
        kind = _kind_of_sum(self, other)
        theirs: Mapping[Any, ConfusionMatrix] = other
        if kind == "samples":
            before = len(self) - (None in self)
            theirs = {None if key is None else before + key: cm for key, cm in other.items()}
        pooled, slices = self._pooled._counts + other._pooled._counts, {}
        for key in sorted_keys((*self, *theirs), "the slices"):
            first, *second = (side[key]._counts for side in (self, theirs) if key in side)
            counts = first + second[0] if second else first
            slices[key] = (counts.as_margins() if pooled.margins else counts).laid_out(pooled.classes)
        return self._from_slices(pooled, slices, names, kind)

    def __radd__(self, other: int) -> "Groups":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Groups: {self._pooled.total:,} rows, {len(self):,} slices ({show_some(self)})>"

    def _repr_html_(self) -> str:
        return as_html([self._section(Metric("accuracy", {}), 100, False)])

    def __getstate__(self) -> dict[str, Any]:
        return storage.slices_to_document(
            self._pooled._counts, {key: cm._counts for key, cm in self.items()}, self._names, self._kind
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_slices(*storage.slices_from_document(state, "The pickle"))))


def kind_along(axis: int | None) -> SliceKind:
    if axis is None:
        return "keys"
    return "samples" if axis == 0 else "positions"


def _kind_of_sum(first: Groups, second: Groups) -> SliceKind:
    kinds = {side._kind for side in (first, second) if len(side) > (None in side)}
    if len(kinds) > 1 and "samples" in kinds:
        raise InputError(
            "One result numbers its samples along axis 0, and the other has keys, so their slices do not correspond.",
            "count both alike",
            "if both number samples, merge them into an Accumulator(axis=0)",
        )
    if "positions" in kinds:
        return "positions"
    return kinds.pop() if kinds else first._kind

"""The result of a count by slices."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._core import storage
from .._core.axis import Axis
from .._core.checks import whole_number
from .._core.counts import Counts
from .._core.labels import show_some, sorted_keys
from .._core.types import FloatArray, Label
from .._render.html import to_html
from .._render.report import Section, as_text, slice_name, slices_section
from .._render.score_plot import plot_scores
from .._scoring.names import Metric
from .._scoring.overall_metrics import ManyMetrics
from .._stats.intervals import Interval, shown_intervals
from .matrix import ConfusionMatrix


class Groups(Mapping[Label | None, ConfusionMatrix]):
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
    _matrices: dict[Label | None, ConfusionMatrix]

    def __init__(self) -> None:
        raise TypeError("Groups come from count_by, count_files(by=) or load.")

    @classmethod
    def _of(cls, counts: Counts) -> Self:
        assert counts.slices is not None
        return cls._new(counts.total(), counts.slices, [(counts, range(counts.matrices))])

    @classmethod
    def _from_slices(cls, pooled: Counts, slices: Mapping[Label | None, Counts]) -> Self:
        keys, alike, parts = list(slices), defaultdict(list), []
        for at, counts in enumerate(slices.values()):
            alike[counts.margins, counts.sheet.dtype].append(at)
        for (margins, dtype), positions in alike.items():
            part = pooled.blank(pooled.classes, margins, dtype, Axis([keys[at] for at in positions]))
            for row, at in enumerate(positions):
                part.tables[row], part.dropped_by_slice[row] = slices[keys[at]].table, slices[keys[at]].dropped
            parts.append((part, positions))
        return cls._new(pooled, Axis(keys), parts)

    @classmethod
    def _new(cls, pooled: Counts, keys: Axis, parts: Sequence[tuple[Counts, Sequence[int]]]) -> Self:
        groups = cls.__new__(cls)
        groups._pooled, groups._keys, groups._parts, groups._matrices = ConfusionMatrix._of(pooled), keys, [*parts], {}
        return groups

    def __getitem__(self, key: Any) -> ConfusionMatrix:
        if key not in self._matrices:
            for counts, _ in self._parts:
                if counts.slices is not None and key in counts.slices.index:
                    self._matrices[key] = ConfusionMatrix._of(counts.one_slice(counts.slices.index[key]))
        return self._matrices[key]

    def __iter__(self) -> Iterator[Label | None]:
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

        Examples
        --------
        >>> groups.mean("recall", label=1)
        0.75
        """
        return self._mean(Metric.scalar(metric, **arguments))[0]

    def _values(self, metric: Metric) -> FloatArray:
        """The metric of each slice."""
        metric(self._pooled)
        values = np.empty(len(self))
        for counts, positions in self._parts:
            values[slice(None) if len(self._parts) == 1 else list(positions)] = metric(ManyMetrics(counts))
        return values

    def _mean(self, metric: Metric) -> tuple[float, int]:
        values = self._values(metric)
        defined = values[~np.isnan(values)]
        return float(defined.mean(dtype=np.longdouble)) if len(defined) else math.nan, len(defined)

    def _section(self, metric: Metric, most: int, frequencies: bool) -> Section:
        scores = self._scores(metric, most, frequencies)
        return slices_section(self, self._pooled, metric, scores, self._mean(metric), frequencies)

    def _scores(self, metric: Metric, most: int | None, frequencies: bool) -> dict[Label | None, Interval]:
        """The slices with their intervals: all in order, or if they are more than `most`, the lowest."""
        keys = list(self)
        if most is not None and len(keys) > whole_number("max_slices", most, 1):
            keys = [keys[at] for at in self._values(metric).argsort(kind="stable")[:most]]
        return {key: shown_intervals(self[key], [metric], frequencies)[0] for key in keys}

    def table(
        self, metric: str = "accuracy", *, max_slices: int = 100, frequencies: bool = False, **arguments: Any
    ) -> str:
        """Each slice's score with its 95% interval, then the pooled score and the mean over slices, as text.

        Parameters
        ----------
        metric, frequencies, **arguments
            As for `ConfusionMatrix.interval`. Weighted counts get no intervals.
        max_slices : int
            With more slices than this, the table shows those with the lowest scores.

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
        rows = [(cm.total, cm.unanswered.sum(), cm.dropped, *scores[key][:3]) for key, cm in self.items()]
        columns = ["total", "unanswered", "dropped", metric, "low", "high"]
        return pandas.DataFrame(rows, pandas.Index(list(self), object if None in self else None, name="slice"), columns)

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
        scores = [
            (slice_name(key), self[key].total, i) for key, i in self._scores(measure, max_slices, frequencies).items()
        ]
        return plot_scores(ax, scores, measure, "slices", len(self), ("pooled", measure(self._pooled)))

    def save(self, path: storage.PathLike) -> None:
        """Write the slices as JSON, atomically. `load` reads them back."""
        storage.save(self.__getstate__(), path)

    def __add__(self, other: "Groups") -> "Groups":
        if not isinstance(other, Groups):
            return NotImplemented
        pooled, slices = self._pooled._counts + other._pooled._counts, {}
        for key in sorted_keys((*self, *other), "the slices"):
            first, *second = (side[key]._counts for side in (self, other) if key in side)
            counts = first + second[0] if second else first
            slices[key] = (counts.as_margins() if pooled.margins else counts).laid_out(pooled.classes)
        return self._from_slices(pooled, slices)

    def __radd__(self, other: int) -> "Groups":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Groups: {self._pooled.total:,} rows, {len(self):,} slices ({show_some(self)})>"

    def _repr_html_(self) -> str:
        return to_html([self._section(Metric("accuracy", {}), 100, False)])

    def __getstate__(self) -> dict[str, Any]:
        return storage.slices_to_document(self._pooled._counts, {key: cm._counts for key, cm in self.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_slices(*storage.slices_from_document(state, "The pickle"))))

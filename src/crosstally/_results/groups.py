"""The result of a count by slices."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

from .._core import counts as _record
from .._core import storage
from .._core.checks import whole_number
from .._core.counts import Record
from .._core.labels import show_some, sorted_keys
from .._core.types import Label
from .._render.html import to_html
from .._render.report import as_text, slice_name, slices_section
from .._render.score_plot import plot_scores
from .._scoring.names import Metric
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
    _slices: dict[Label | None, ConfusionMatrix]

    def __init__(self) -> None:
        raise TypeError("Groups come from count_by, count_files(by=) or load.")

    @classmethod
    def _from_records(cls, pooled: Record, slices: Mapping[Label | None, Record]) -> Self:
        groups = cls.__new__(cls)
        groups._pooled = ConfusionMatrix._from_record(pooled)
        groups._slices = {key: ConfusionMatrix._from_record(record) for key, record in slices.items()}
        return groups

    def __getitem__(self, key: Any) -> ConfusionMatrix:
        return self._slices[key]

    def __iter__(self) -> Iterator[Label | None]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)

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

    def _mean(self, metric: Metric) -> tuple[float, int]:
        metric(self._pooled)
        defined = [value for cm in self._slices.values() if not math.isnan(value := metric(cm))]
        return math.fsum(defined) / len(defined) if defined else math.nan, len(defined)

    def _scores(self, metric: Metric, most: int | None, frequencies: bool) -> dict[Label | None, Interval]:
        """The slices with their intervals: all in order, or if they are more than `most`, the lowest."""
        keys = list(self)
        if most is not None and len(keys) > whole_number("max_slices", most, 1):
            keys = sorted(keys, key=lambda key: math.inf if math.isnan(value := metric(self[key])) else value)[:most]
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
        return as_text([slices_section(self, Metric.scalar(metric, **arguments), max_slices, frequencies)])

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
        pooled = _record.add(self._pooled._record, other._pooled._record)
        slices = {}
        for key in sorted_keys((*self, *other), "the slices"):
            first, *second = (side[key]._record for side in (self, other) if key in side)
            record = _record.add(first, second[0]) if second else first
            sheet = record.sheet.laid_out(record.labels, pooled.labels, record.sheet.margins or pooled.sheet.margins)
            slices[key] = record._replace(
                labels=pooled.labels, sheet=sheet, ordered=pooled.ordered, weighted=pooled.weighted
            )
        return self._from_records(pooled, slices)

    def __radd__(self, other: int) -> "Groups":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<Groups: {self._pooled.total:,} rows, {len(self):,} slices ({show_some(self)})>"

    def _repr_html_(self) -> str:
        return to_html([slices_section(self, Metric("accuracy", {}), 100, False)])

    def __getstate__(self) -> dict[str, Any]:
        return storage.slices_to_document(self._pooled._record, {key: cm._record for key, cm in self.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._from_records(*storage.slices_from_document(state, "The pickle"))))

"""The matrices or the sweeps behind `Groups`: how each kind is held, scored and stored."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, Self, TypeVar

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError, Words
from .._core.types import Array, Orders
from .._render.slices import Sizes
from .._render.summary import counts_summary
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import LOSSES, RANKINGS, Metric
from .._scoring.overall_metrics import ManyMetrics, Metrics
from .._scoring.tallies.clusters import merged, numbered
from .._scoring.tallies.counts import Counts, stack
from .._scoring.tallies.sweep_counts import SweepCounts, side_by_side, sum_of
from .._scoring.tallies.tally import Tally
from .._stats import slices as slice_tests
from .._stats.basis import CLUSTERED, Basis, NoIntervalError, basis_of, basis_or_reason
from .._stats.intervals import FEW_ROWS, denominators, exact_bounds, many_bounds, shown_intervals, why_not_shown
from .matrix import ConfusionMatrix
from .points import Point
from .relabelling import relabelled
from .saving import storage, sweep_storage
from .slicing import Slicing
from .sweep import Sweep

Result = TypeVar("Result", ConfusionMatrix, Sweep)
#: With this many hits and as many misses, the far tails of Wilson's interval hold.
_ENOUGH_FOR_WILSON = 10


class Slices(Mapping[Any, Result]):
    """A mapping whose results are made when they are first asked for."""

    #: The metric that is shown if none is named.
    default_metric: str

    def __init__(self, keys: Axis) -> None:
        self.axis = keys
        self._made: dict[Any, Result] = {}

    def __getitem__(self, key: Any) -> Result:
        if key not in self._made:
            self._made[key] = self._make(self.axis.index[key])
        return self._made[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.axis.labels)

    def __len__(self) -> int:
        return self.axis.size

    @abstractmethod
    def counts_at(self, position: int) -> Any: ...

    @abstractmethod
    def _make(self, position: int) -> Result: ...

    @property
    @abstractmethod
    def total(self) -> Result: ...

    @abstractmethod
    def parse(self, name: str) -> Metric: ...

    @abstractmethod
    def metric(self, name: str, **arguments: Any) -> Metric:
        """One that gives one score for a slice."""

    @abstractmethod
    def scores(self, metric: Metric) -> Array: ...

    @abstractmethod
    def interval(
        self, result: Result, metric: Metric, frequencies: bool | None, level: float = 0.95
    ) -> tuple[float, float]:
        """The ends are NaN if it cannot be had, or not at once."""

    def intervals(
        self, metric: Metric, scores: Array, chosen: Array, frequencies: bool | None, level: float = 0.95
    ) -> Array:
        found = [self.interval(self[self.axis.labels[at]], metric, frequencies, level) for at in chosen.tolist()]
        return np.array(found, np.float64).reshape(-1, 2)

    def far_bounds(self, metric: Metric, bounds: Array, chosen: Array, frequencies: bool | None, level: float) -> Array:
        """`bounds` at a corrected `level`, far out in the tails. A score that rests on a few rows has none there."""
        return np.where(self.is_few(metric, frequencies)[chosen, None], np.nan, bounds)

    def is_few(self, metric: Metric, frequencies: bool | None) -> Array:
        """Whether each slice's score rests on too few rows, and last whether the pooled one does."""
        counts = self.total._counts
        sums = self.denominators(metric)
        if frequencies or not counts.weighted:
            return np.asarray(sums < FEW_ROWS)
        if counts.squares is None or (frequencies is None and not counts.fractional):
            return np.zeros(len(sums), bool)
        # Kish's effective number of rows.
        return np.asarray((sums**2 < FEW_ROWS * self.denominators(metric, squared=True)) | (sums == 0))

    @abstractmethod
    def why_not_shown(self, result: Result, metric: Metric, frequencies: bool | None) -> str:
        """For a score whose interval has NaN for ends."""

    @abstractmethod
    def denominators(self, metric: Metric, squared: bool = False) -> Array:
        """The rows that each slice's score rests on, and last those of the pooled one. Or their `squared` weights."""

    @abstractmethod
    def example(self, result: Result, metric: Metric) -> Counts | SweepCounts:
        """The counts that say what the interval of a score takes as independent."""

    @abstractmethod
    def sizes(self) -> Sizes: ...

    @abstractmethod
    def summary(self, result: Result) -> dict[str, Any]: ...

    @abstractmethod
    def by_label(self) -> LabelMetrics | Sweep | None:
        """If the slices can be the labels of a multilabel table: a result whose classes are those."""

    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def only(self, positions: Sequence[int]) -> Self:
        """One or more of the slices."""

    @property
    def _defaulted_of_some(self) -> float:
        """Only all the slices together know how many of their ids got a default truth."""
        return math.nan if self.total._counts.defaulted else 0

    @property
    @abstractmethod
    def stand_in(self) -> Counts | SweepCounts:
        """Counts without slices, which can be added to those of another exactly if the slices can."""

    @property
    @abstractmethod
    def numbered(self) -> int:
        """The number that the next sample would get."""

    @classmethod
    @abstractmethod
    def of_sum(cls, parts: Sequence[Self], stand_in: Any, by_key: Mapping[Any, Sequence[Any]], orders: Orders) -> Self:
        """From the sum of the parts' `stand_in`, and the counts that they have of each slice."""

    @abstractmethod
    def document(self, slicing: Slicing) -> dict[str, Any]: ...


class Matrices(Slices[ConfusionMatrix]):
    """All the slices are scored at once."""

    default_metric = "accuracy"

    def __init__(self, pooled: Counts, keys: Axis, parts: Sequence[tuple[Counts, Sequence[int]]]) -> None:
        """Each of the `parts` has sliced counts, and the position of each of their slices among the keys.

        There are several only after a sum whose slices differ, for example in that some have float weights.
        """
        super().__init__(keys)
        self._total = ConfusionMatrix._of(pooled)
        self._parts = parts

    @classmethod
    def of_each(cls, pooled: Counts, slices: Mapping[Any, Counts]) -> Self:
        keys = list(slices)
        alike = defaultdict(list)
        parts = []
        for at, counts in enumerate(slices.values()):
            alike[counts.margins, counts.buffer.dtype].append(at)
        for (margins, dtype), positions in alike.items():
            part = pooled.blank(pooled.classes, margins, dtype, Axis([keys[at] for at in positions]))
            parts.append((stack(part, [([row], slices[keys[at]]) for row, at in enumerate(positions)]), positions))
        return cls(pooled, Axis(keys), parts)

    def _make(self, position: int) -> ConfusionMatrix:
        return ConfusionMatrix._of(self.counts_at(position))

    def counts_at(self, position: int) -> Counts:
        key = self.axis.labels[position]
        axes = ((counts, counts.slices.index) for counts, _ in self._parts if counts.slices)
        return next(counts.one_slice(index[key]) for counts, index in axes if key in index)

    @property
    def total(self) -> ConfusionMatrix:
        return self._total

    def parse(self, name: str) -> Metric:
        return Metric.parse(name)

    def metric(self, name: str, **arguments: Any) -> Metric:
        return Metric.scalar(name, **arguments)

    @cached_property
    def _many(self) -> list[ManyMetrics]:
        return [ManyMetrics(counts) for counts, _ in self._parts]

    def scores(self, metric: Metric | Callable[[ManyMetrics], Array]) -> Array:
        found = [metric(many) for many in self._many]
        if len(found) == 1:
            return np.asarray(found[0])
        order = np.argsort([at for _, positions in self._parts for at in positions])
        return np.concatenate(found or [np.zeros(0)])[order]

    def interval(
        self, result: ConfusionMatrix, metric: Metric, frequencies: bool | None, level: float = 0.95
    ) -> tuple[float, float]:
        (found,) = shown_intervals(result, [metric], frequencies, level)
        return found.low, found.high

    def _shared_basis(self, frequencies: bool | None) -> Basis | NoIntervalError | None:
        """That of every slice, if it is plain that they have the same."""
        if len(self._parts) != 1:
            return None
        counts = self._parts[0][0]
        if counts.clusters is not None and not counts.clusters.only_pooled:
            if not counts.clusters.lack:
                return None
            return basis_or_reason(counts, frequencies)
        alone = counts.bare()
        alone.squares = counts.squares
        return basis_or_reason(alone, frequencies)

    def intervals(
        self, metric: Metric, scores: Array, chosen: Array, frequencies: bool | None, level: float = 0.95
    ) -> Array:
        if isinstance(basis := self._shared_basis(frequencies), NoIntervalError):
            return np.full((len(chosen), 2), np.nan)
        if basis and (both := many_bounds(self._many[0], metric, scores, basis, level)) is not None:
            return np.asarray(np.array(both).T[chosen])
        return super().intervals(metric, scores, chosen, frequencies, level)

    def why_not_shown(self, result: ConfusionMatrix, metric: Metric, frequencies: bool | None) -> str:
        return why_not_shown(result, metric, frequencies)

    def denominators(self, metric: Metric, squared: bool = False) -> Array:
        def rows(cm: Metrics) -> Any:
            squares = cm._counts.squares if squared else None
            return denominators(cm if squares is None else ManyMetrics(squares), metric)

        return np.append(self.scores(rows), rows(self.total))

    def example(self, result: ConfusionMatrix, metric: Metric) -> Counts:
        return result._counts

    def excesses(self, metric: Metric, frequencies: bool | None) -> Array:
        """For each slice, the p-value for a score that is no worse than that of the rest. NaN if it has no test."""
        shared = self._shared_basis(frequencies)
        if isinstance(shared, NoIntervalError):
            raise shared
        if shared is not None:
            return slice_tests.excess_of_many(self._many[0], self.total, metric, shared)
        bases = [basis_or_reason(cm._counts, frequencies) for cm in self.values()]
        if bases and all(isinstance(basis, NoIntervalError) for basis in bases):
            raise bases[0]  # type: ignore[misc]
        # The rest of the rows are part of each test, so all of them need a basis.
        basis = basis_of(self.total._counts, frequencies)
        if basis not in CLUSTERED:
            return np.array([slice_tests.excess_of_many(cm, self.total, metric, basis) for cm in self.values()])
        test = slice_tests.ClusteredExcess(self.total, metric, basis)
        return np.array(
            [test.p_value(cm) if own in CLUSTERED else math.nan for cm, own in zip(self.values(), bases, strict=True)]
        )

    def far_bounds(self, metric: Metric, bounds: Array, chosen: Array, frequencies: bool | None, level: float) -> Array:
        """A proportion with few hits or few misses takes Clopper and Pearson's. Those under weights are like them."""
        if exact_bounds(self.total, metric, level) is None:
            return super().far_bounds(metric, bounds, chosen, frequencies, level)
        if self.total._counts.weighted and not frequencies:
            return bounds
        low, high, fewer = self.scores(lambda cm: np.column_stack(exact_bounds(cm, metric, level) or ()))[chosen].T
        widened = np.column_stack([np.minimum(bounds[:, 0], low), np.maximum(bounds[:, 1], high)])
        return np.where((fewer < _ENOUGH_FOR_WILSON)[:, None], widened, bounds)

    def sizes(self) -> Sizes:
        return Sizes(
            self.scores(lambda cm: cm._outcomes.total),
            self.scores(lambda cm: cm._counts.dropped_by_slice.astype(np.int64)),
            unanswered=self.scores(lambda cm: cm.unanswered.sum(-1)),
        )

    @property
    def have_cells(self) -> bool:
        return not any(counts.margins for counts, _ in self._parts)

    def summary(self, result: ConfusionMatrix) -> dict[str, Any]:
        return counts_summary(result)

    def by_label(self) -> LabelMetrics | None:
        if set(self.total.labels) <= {0, 1}:
            return LabelMetrics(self.tally().matrices[0], self.axis)
        return None

    def tally(self) -> Tally:
        pooled = self.total._counts
        result = pooled.blank(pooled.classes, pooled.margins or not self.have_cells, pooled.buffer.dtype, self.axis)
        stack(result, [(list(at), counts.as_margins() if result.margins else counts) for counts, at in self._parts])
        result.rows = pooled.rows
        if result.margins and not pooled.margins:
            result.pooled = pooled.bare().copy()
            if result.squares is not None and pooled.squares is not None:
                result.squares.pooled = pooled.squares.copy()
        if pooled.clusters is not None and pooled.clusters.only_pooled:
            result.clusters = pooled.clusters
        return Tally((result,))

    def only(self, positions: Sequence[int]) -> Self:
        kept = {self.axis.labels[at]: self.counts_at(at) for at in positions}
        pooled = reduce(Counts.plus, kept.values()).copy()
        pooled.ordered = self.total._counts.ordered
        pooled.defaulted = self._defaulted_of_some
        return self.of_each(pooled, kept)

    def relabelled(self, names: Mapping[Any, Any]) -> "Matrices":
        parts = [(relabelled(counts, names), positions) for counts, positions in self._parts]
        return Matrices(relabelled(self.total._counts, names), self.axis, parts)

    @property
    def stand_in(self) -> Counts:
        return self.total._counts

    @property
    def numbered(self) -> int:
        return numbered(self.total._counts.clusters)

    @classmethod
    def of_sum(cls, parts: Sequence[Self], stand_in: Any, by_key: Mapping[Any, Sequence[Any]], orders: Orders) -> Self:
        slices = {}
        for key, each in by_key.items():
            counts = reduce(Counts.plus, each)
            slices[key] = (counts.as_margins() if stand_in.margins else counts).laid_out(stand_in.classes)
        return cls.of_each(stand_in, slices)

    def document(self, slicing: Slicing) -> dict[str, Any]:
        """The slices share the classes, which are written once."""
        each = {key: storage.to_document(cm._counts, with_labels=False) for key, cm in self.items()}
        return storage.slices_to_document(storage.SLICES_FORMAT, storage.to_document(self.total._counts), each, slicing)


class Sweeps(Slices[Sweep]):
    def __init__(self, tally: Tally) -> None:
        assert tally.slices is not None
        super().__init__(tally.slices)
        self._tally = tally
        self.has_classes = tally.each_sweep[0].positive is None
        if self.has_classes:
            self.default_metric = "macro_roc_auc"
        else:
            self.default_metric = "roc_auc"

    def at(self, threshold: float | Mapping[Any, Point]) -> Matrices:
        if isinstance(threshold, Mapping):
            own = {key: point.matrix._counts for key, point in threshold.items()}
            return Matrices.of_each(reduce(Counts.plus, own.values()), own)
        each = {key: sweep.at(threshold).matrix._counts for key, sweep in self.items()}
        return Matrices.of_each(self.total.at(threshold).matrix._counts, each)

    def _make(self, position: int) -> Sweep:
        return Sweep._of(self.counts_at(position))

    def counts_at(self, position: int) -> SweepCounts:
        return self._tally.select(position).each_sweep[0]

    @cached_property
    def total(self) -> Sweep:
        return Sweep._of(self._tally.total.each_sweep[0])

    def parse(self, name: str) -> Metric:
        return Metric.of_sweep(name)

    def metric(self, name: str, **arguments: Any) -> Metric:
        metric = Metric.of_sweep(name, **arguments)
        if metric.is_per_class and self.has_classes:
            raise InputError(f"{name!r} has a value for each class.", Words("pass {label}"), f"name 'macro_{name}'")
        return metric

    def scores(self, metric: Metric) -> Array:
        return np.array([metric(sweep) for sweep in self.values()], np.float64)

    def interval(
        self, result: Sweep, metric: Metric, frequencies: bool | None, level: float = 0.95
    ) -> tuple[float, float]:
        if not metric.has_sweep_interval:
            return math.nan, math.nan
        found = (result if metric.label is None else result[metric.label])._shown_interval(
            metric.method, frequencies, level
        )
        return found.low, found.high

    def why_not_shown(self, result: Sweep, metric: Metric, frequencies: bool | None) -> str:
        basis = basis_or_reason(self.example(result, metric), frequencies)
        if isinstance(basis, NoIntervalError):
            return basis._for_both_interfaces()
        return "Only the whole ROC AUC and the average precision of one class, and a finite loss, have an interval."

    def denominators(self, metric: Metric, squared: bool = False) -> Array:
        def rows(sweep: Sweep) -> float:
            counts = (sweep if metric.label is None else sweep[metric.label])._counts
            if squared and counts.squares is not None:
                counts = counts.squares
            if metric.method in LOSSES:
                return counts.total
            return float(np.median([min(side.sum() for side in each[1:]) for each in counts.histograms]))

        return np.array(list(map(rows, [*self.values(), self.total])))

    def example(self, result: Sweep, metric: Metric) -> SweepCounts:
        if result.positive is not None:
            return result._counts
        return result[result.labels[0] if metric.label is None else metric.label]._counts

    def sizes(self) -> Sizes:
        each = [sweep._counts for sweep in self.values()]
        positives = [counts.histograms[0].positives.sum() for counts in each if counts.positive is not None]
        totals = np.array([counts.total for counts in each] or np.zeros(0, int))
        dropped = np.array([c.dropped for c in each], np.int64)
        return Sizes(totals, dropped, positives=np.array(positives) if positives else None)

    def summary(self, result: Sweep) -> dict[str, Any]:
        found = result.to_dict()
        return {name: found[name] for name in ("total", "dropped", "prevalence", *RANKINGS) if name in found}

    def by_label(self) -> Sweep | None:
        each = [sweep._counts for sweep in self.values()]
        if each[0].positive is None:
            return None
        return Sweep._of(side_by_side(each, Axis(list(self))))

    def tally(self) -> Tally:
        return self._tally

    def only(self, positions: Sequence[int]) -> Self:
        kept = self._tally.only(Axis([self.axis.labels[at] for at in positions]))
        return type(self)(kept.with_defaulted(self._defaulted_of_some))

    @property
    def stand_in(self) -> SweepCounts:
        last = self._tally.each_sweep[-1]
        return replace(last.blank(), formats=last.formats)

    @property
    def numbered(self) -> int:
        return self._tally.numbered

    @classmethod
    def of_sum(cls, parts: Sequence[Self], stand_in: Any, by_key: Mapping[Any, Sequence[Any]], orders: Orders) -> Self:
        before = accumulate([part.numbered for part in parts], initial=0)
        clusters = merged(*(part._tally.each_sweep[0].after(next(before)).clusters for part in parts))
        sweeps = {key: sum_of(each) for key, each in by_key.items()}
        defaulted = sum(part._tally.each_sweep[0].defaulted for part in parts)
        blank = replace(stand_in.blank(), clusters=clusters, defaulted=defaulted)
        return cls(Tally(sweep=blank, sweeps=sweeps, orders=orders))

    def document(self, slicing: Slicing) -> dict[str, Any]:
        """The total would double the size, so in its place is a blank sweep, which has the classes."""
        each = {key: sweep_storage.to_document(sweep._counts) for key, sweep in self.items()}
        blank = sweep_storage.to_document(self._tally.each_sweep[0])
        return storage.slices_to_document(storage.SWEEPS_FORMAT, blank, each, slicing)


def slices_of(tally: Tally) -> Matrices | Sweeps:
    if tally.sweep is not None:
        return Sweeps(tally)
    (counts,) = tally.matrices
    assert counts.slices is not None
    return Matrices(tally.total.matrices[0], counts.slices, [(counts, range(counts.matrices))])


def slices_from_document(document: Any, source: str) -> tuple[Matrices | Sweeps, Slicing]:
    are_sweeps = isinstance(document, dict) and document.get("format") == storage.SWEEPS_FORMAT
    with storage.reading(document, source, storage.SWEEPS_FORMAT if are_sweeps else storage.SLICES_FORMAT):
        each, slicing = storage.slices_from_document(document)
        if are_sweeps:
            sweeps = {key: sweep_storage.from_document(part, "A slice") for key, part in each.items()}
            blank = sweep_storage.from_document(document["total"], "Its total")
            return Sweeps(Tally(sweep=blank, sweeps=sweeps, orders=slicing.orders)), slicing
        pooled = storage.from_document(document["total"], "Its total")
        matrices = {key: storage.from_document(part, "A slice", pooled.classes) for key, part in each.items()}
        return Matrices.of_each(pooled, matrices), slicing

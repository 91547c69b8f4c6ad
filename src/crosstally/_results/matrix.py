"""The result of a count."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NoReturn, Self

import numpy as np

from .._core.checks import check_choice, whole_number
from .._core.errors import InputError
from .._core.labels import show_some
from .._core.types import FloatArray
from .._render.diagnostic import diagnostic_report
from .._render.html import as_html, with_cells
from .._render.matrix_plot import plot_matrix
from .._render.page import page
from .._render.report import Section, are_verdicts, as_text, matrix_sections
from .._render.score_plot import Shown, plot_scores
from .._render.summary import matrix_summary
from .._render.text import amount, namer, size_of
from .._scoring.names import COUNTS, Metric, flat, several
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .._scoring.tallies.counts import Counts
from .._stats.baselines import BaselineTest, baseline_test
from .._stats.basis import NoIntervalError, basis_of, basis_or_reason
from .._stats.diagnostic import predictive_values, two_by_two
from .._stats.intervals import FEW_ROWS, THIN_CLASSES, Interval, denominators, intervals, shown_intervals
from .outside import checked_costs, from_cells
from .own_metrics import name_of, own_metric
from .relabelling import relabelled
from .saving import storage


class ConfusionMatrix(Metrics):
    """Counts of true against predicted classes, and every metric derived from them. Immutable.

    Parameters
    ----------
    counts : array-like, K x K
        Rows are the truth and columns the predictions.
    labels : sequence, optional
        The classes, in order. By default 0 to K - 1.
    unanswered : array-like, optional
        For each true class, the rows that got no valid prediction.

    Examples
    --------
    The examples of the methods use this matrix.

    >>> import crosstally as ct
    >>> cm = ct.ConfusionMatrix([[4, 3], [1, 2]], labels=["no", "yes"])
    >>> cm
    <ConfusionMatrix: 10 rows, 2 classes ('no', 'yes')>
    >>> (cm + cm).total, cm["no", "yes"]
    (20, 3)
    """

    def __init__(self, counts: Any, labels: Iterable[Any] | None = None, unanswered: Any = None) -> None:
        self._adopt(from_cells(counts, labels, unanswered))

    def _adopt(self, counts: Counts) -> None:
        if counts.is_float:
            counts.checked_total()
        counts.buffer.flags.writeable = False
        super().__init__(counts)

    @classmethod
    def _of(cls, counts: Counts) -> Self:
        """Wrap counts that nobody else will write to."""
        matrix = cls.__new__(cls)
        matrix._adopt(counts)
        return matrix

    @classmethod
    def from_binary(cls, *, tp: float, fp: float, fn: float, tn: float) -> Self:
        """The matrix of a 2 x 2 table, with labels 0 and 1, where 1 is the positive class.

        Examples
        --------
        >>> ConfusionMatrix.from_binary(tp=9, fp=5, fn=1, tn=85).recall(label=1)
        0.9
        """
        return cls([[tn, fp], [fn, tp]])

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A ConfusionMatrix is immutable. Make a new one from changed counts.")

    def __getitem__(self, cell: tuple[Any, Any]) -> int | float:
        """``cm[truth, prediction]`` is the count of one cell, by its labels."""
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise TypeError("A cell is named by two labels, as in cm[truth, prediction].")
        row = self._position(cell[0], "The truth")
        column = self._position(cell[1], "The prediction")
        count: int | float = self._cells("A cell")[row, column].item()
        return count

    # Without this, Python would iterate by asking for the items 0, 1, 2 and so on.
    __iter__ = None

    def normalized(self, by: Literal["true", "pred", "all"] = "true") -> FloatArray:
        """The cells as shares of their true class, of their predicted class, or of all rows.

        Unanswered rows stay in the denominators of "true" and "all".

        Examples
        --------
        >>> cm.normalized("pred")
        array([[0.8, 0.6],
               [0.2, 0.4]])
        """
        check_choice("by", by, ("true", "pred", "all"))
        t = self._outcomes
        return divide(self._cells("normalized"), {"true": t.actual[:, None], "pred": t.predicted, "all": t.total}[by])

    def relabel(self, names: Mapping[Any, Any]) -> "ConfusionMatrix":
        """The matrix with new names for some or all classes. Classes that get one name are merged, which needs cells.

        The classes keep their order, except that numbers are sorted unless an order was declared.
        A key that is no class is passed over, unless none of them is one.

        Examples
        --------
        >>> masks = ConfusionMatrix([[5, 1, 0], [0, 0, 0], [1, 3, 0]], labels=[0, 1, 255])
        >>> masks.relabel({0: "ok", 1: "bad", 255: "bad"}).counts
        array([[5, 1],
               [1, 3]])
        """
        return self._of(relabelled(self._counts, names))

    def cost(self, costs: Any) -> float:
        """The mean cost of a row, from the cost of one row in each cell, laid out as `counts` is.

        If there are unanswered rows, `costs` needs one more column, for those.

        Examples
        --------
        >>> cm.cost([[0, 1], [50, 0]])
        5.3
        """
        rows = np.column_stack([self._cells("cost"), self.unanswered])
        return float(divide((rows * checked_costs(costs, self._counts)).sum(), self.total))

    def interval(
        self,
        metric: str | Callable[["ConfusionMatrix"], float],
        *,
        level: float = 0.95,
        method: str = "auto",
        resamples: int = 2000,
        seed: Any = 0,
        frequencies: bool | None = None,
        **arguments: Any,
    ) -> Interval:
        """A score with its confidence interval, for rows or clusters that are a random sample.

        Parameters
        ----------
        metric : str or callable
            The name of a method such as "mcc" or "recall", or a short form such as "macro_f1". Or a function that
            gives one number for a matrix, such as a cost. It is called on resamples, whose counts are floats.
        level : float
        method : {"auto", "wilson", "exact", "log", "score", "bootstrap", "gamma", "jackknife"}
            "auto" takes Wilson's for a proportion, "log" for a ratio, "score" for a mean of recalls, and otherwise
            the bootstrap, which needs cells. Under sampling weights a proportion takes "gamma". Clusters take the
            jackknife.
        resamples, seed : int
            For the bootstrap.
        frequencies : bool, optional
            Needed where all weights are whole numbers: True if each is a number of identical rows, and False if they
            are sampling weights, as other weights always are.
        **arguments
            The metric's own, such as ``label=``.

        Returns
        -------
        Interval
            A named tuple of ``estimate``, ``low``, ``high``, ``method`` and ``level``.

        Raises
        ------
        InputError
            If no interval would hold its level, as with too few clusters. The message says what to pass.

        Examples
        --------
        >>> found = cm.interval("recall", label="yes")
        >>> round(found.low, 3), round(found.high, 3), found.method
        (0.208, 0.939, 'wilson')
        """
        basis = basis_of(self._counts, frequencies)
        (found,) = intervals(self, [scalar_metric(metric, **arguments)], basis, level, method, resamples, seed)
        if not found.method:
            raise NoIntervalError(*THIN_CLASSES)
        return found

    def baseline_test(
        self, against: Literal["majority", "chance"] | float = "majority", *, frequencies: bool | None = None
    ) -> BaselineTest:
        """The one-sided test that accuracy exceeds `majority_baseline`, `chance_baseline`, or a known rate such as 0.8.

        The majority baseline is that of a guess on the same rows, so it takes McNemar's exact test. The others take
        the exact binomial test.

        Returns
        -------
        BaselineTest
            A named tuple of ``accuracy``, ``baseline`` and ``p_value``.

        Examples
        --------
        >>> round(cm.baseline_test().p_value, 3)
        0.812
        """
        return baseline_test(self, against, basis_of(self._counts, frequencies))

    def predictive_values(
        self, prevalence: float, *, positive: Any = None, level: float = 0.95, frequencies: bool | None = None
    ) -> tuple[Interval, Interval]:
        """The positive and the negative predictive value that a two-class test has at another prevalence.

        Examples
        --------
        >>> ppv, npv = cm.predictive_values(0.01, positive="yes")
        >>> round(ppv.estimate, 4)
        0.0155
        """
        return predictive_values(*two_by_two(self, positive), prevalence, basis_of(self._counts, frequencies), level)

    def diagnostic_report(
        self,
        *,
        positive: Any = None,
        prevalence: float | None = None,
        reference: bool = True,
        level: float = 0.95,
        method: Literal["wilson", "exact"] = "wilson",
        frequencies: bool | None = None,
    ) -> str:
        """A two-class test as medical studies report it, each figure with its fraction and interval.

        Parameters
        ----------
        positive : optional
            The class that is the condition. Needed unless the classes are 0 and 1.
        prevalence : float, optional
            Also give the predictive values at this prevalence.
        reference : bool
            False if the truth is only another test. The report then gives percent agreement.
        level, method, frequencies
            As for `interval`.

        Examples
        --------
        >>> " ".join(cm.diagnostic_report(positive="yes").splitlines()[7].split())
        'Sensitivity 66.67% 2/3 20.77% to 93.85%'
        """
        basis = basis_of(self._counts, frequencies)
        return diagnostic_report(self, positive, prevalence, reference, basis, level, method)

    def report(self, max_classes: int = 20, *, frequencies: bool | None = None) -> str:
        """The scores with intervals and baselines, a warning if imbalance inflates accuracy, and a table of classes.

        Parameters
        ----------
        max_classes : int
            With more classes than this, the table shows those with the lowest recall.
        frequencies : bool, optional
            As for `interval`.

        Examples
        --------
        >>> " ".join(cm.report().splitlines()[3].split())
        'Accuracy 60.00% 31.27% to 83.18% majority baseline 70.00% (p = 0.81)'
        """
        return as_text(matrix_sections(self, whole_number("max_classes", max_classes, 1), frequencies))

    def plot(self, ax: Any = None, *, normalize: bool | Literal["true"] | None = False, max_classes: int = 30) -> Any:
        """Draw the matrix, and return the Matplotlib ``Axes``. Counts are shaded on a log scale.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        normalize : bool
            Show each cell as a share of its true class. "true" means the same.
        max_classes : int
            With more classes than this, draw the most frequent confusions instead.

        Examples
        --------
        >>> cm.plot(normalize=True).get_ylabel()
        'truth'
        """
        if normalize not in (True, False, None, "true"):
            raise InputError(f"normalize is {normalize!r}, but must be True, for shares of each true class, or False.")
        return plot_matrix(self, ax, bool(normalize), whole_number("max_classes", max_classes, 1))

    def plot_classes(
        self,
        metric: str = "recall",
        *,
        ax: Any = None,
        max_classes: int = 40,
        frequencies: bool | None = None,
        **arguments: Any,
    ) -> Any:
        """Draw a metric of each class with its 95% interval, and return the ``Axes``. Of many classes, the worst.

        Examples
        --------
        >>> cm.plot_classes("precision").get_xlabel()
        'precision, with 95% interval'
        """
        measure = Metric.parse(metric, **arguments)
        if not measure.is_per_class or measure.method in COUNTS:
            raise InputError(f"{metric!r} is not a score of each class. Name one such as 'recall', or 'f1'.")
        mean = Metric.scalar(metric, average="macro", **arguments)(self)
        occurring = np.flatnonzero(self._averaged)
        support = self.support()
        worst_first = (measure.direction * measure(self)[occurring]).argsort(kind="stable")
        shown = occurring[worst_first[: whole_number("max_classes", max_classes, 1)]]
        each = [measure.given(label=self.labels[at]) for at in shown]
        found = shown_intervals(self, each, frequencies)
        name = namer(self._counts.classes.labels)
        are_rows = basis_or_reason(self._counts, frequencies) == "rows"
        scores = [
            Shown(f"{name(metric.label)} ({amount(rows)})", score, are_rows and denominators(self, metric) < FEW_ROWS)
            for metric, rows, score in zip(each, support[shown].tolist(), found, strict=True)
        ]
        return plot_scores(ax, scores, measure, "classes", len(occurring), ("macro average", mean))

    def to_dict(
        self, metrics: Iterable[str] | None = None, *, frequencies: bool | None = None, **arguments: Any
    ) -> dict[str, Any]:
        """What ``crosstally score --json`` prints, in which an undefined value is None.

        With a list of `metrics` it has just those, as flat floats to log. One of each class gives a key for each.
        Each gets those of the `arguments`, such as ``exclude=``, that apply to it.

        Examples
        --------
        >>> cm.to_dict()["support"]
        [7, 3]
        >>> cm.to_dict(["accuracy", "precision"])
        {'accuracy': 0.6, 'precision_no': 0.8, 'precision_yes': 0.4}
        """
        if metrics is None and arguments:
            raise InputError(f"{', '.join(arguments)} applies to named metrics.", "pass a list of them first")
        if metrics is None:
            return matrix_summary(self, frequencies)
        found: dict[str, float] = {}
        for name, given in several(metrics, Metric.parse, arguments).items():
            metric = Metric.parse(name, **given)
            metric.check_arguments()
            found |= flat(name, metric(self), self.labels)
        return found

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each class: its counts, and its main scores.

        Examples
        --------
        >>> cm.to_pandas().loc["yes", ["tp", "precision"]].tolist()
        [2.0, 0.4]
        """
        import pandas

        columns = {
            method: getattr(self, method)() for method in (*COUNTS, "precision", "recall", "f1", "iou", "specificity")
        }
        return pandas.DataFrame(columns | {"unanswered": self.unanswered}, pandas.Index(self.labels, name="class"))

    def _html_sections(self, max_classes: int, frequencies: bool | None) -> list[Section]:
        sections = matrix_sections(self, max_classes, frequencies)
        if are_verdicts(self):
            return sections
        return with_cells(sections, self)

    def _plots(self, frequencies: bool | None) -> dict[str, Callable[[Any], Any]]:
        plots: dict[str, Callable[[Any], Any]] = {"The confusion matrix": self.plot} if self.has_cells else {}
        plots["The recall of each class"] = lambda ax: self.plot_classes(ax=ax, frequencies=frequencies)
        return plots if self.total and not are_verdicts(self) else {}

    def to_html(
        self, *, about: Mapping[str, object] | None = None, max_classes: int = 20, frequencies: bool | None = None
    ) -> str:
        """The report and its plots as one self-contained page. `about` lists what was scored.

        Examples
        --------
        >>> "tree" in cm.to_html(about={"Model": "tree"})
        True
        """
        sections = self._html_sections(whole_number("max_classes", max_classes, 1), frequencies)
        return self._page(sections, frequencies, about)

    def _page(self, sections: list[Section], frequencies: bool | None, about: Mapping[str, object] | None) -> str:
        return page("Classification report", sections, self._plots(frequencies), about)

    def save(self, path: storage.PathLike) -> None:
        """Write the result as JSON, atomically. `load` reads it back."""
        storage.save(self.__getstate__(), path)

    def __add__(self, other: "ConfusionMatrix") -> "ConfusionMatrix":
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        return self._of(self._counts + other._counts)

    def __radd__(self, other: int) -> "ConfusionMatrix":
        # `sum` starts from 0.
        if isinstance(other, int) and other == 0:
            return self
        return NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        return self._identity() == other._identity() and np.array_equal(self._counts.table, other._counts.table)

    def _identity(self) -> tuple[object, ...]:
        return (
            self.labels,
            self.has_cells,
            self.dropped,
            self._counts.ignore_index,
            self._counts.top_k,
            *self._counts.near_misses.tolist(),
        )

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        size = size_of(self.total, self._counts.weighted, self._counts.counted_rows).lower()
        return f"<ConfusionMatrix: {size}, {len(self.labels):,} classes ({show_some(self.labels)})>"

    def _repr_html_(self) -> str:
        return as_html(self._html_sections(20, None))

    def __getstate__(self) -> dict[str, Any]:
        return storage.to_document(self._counts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(storage.from_document(state, "The pickle"))


def scalar_metric(given: Any, name: str | None = None, /, **arguments: Any) -> Metric:
    """From the name of a metric that gives one score, or from a function of a matrix, which is to have this `name`."""
    if callable(given):
        return own_metric(given, ConfusionMatrix._of, name or name_of(given), **arguments)
    return Metric.scalar(given, **arguments)

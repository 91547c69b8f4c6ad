"""The result of a count."""

from collections.abc import Iterable
from typing import Any, Literal, NoReturn, Self

import numpy as np

from . import _record, _storage
from ._checks import check_choice, whole_number
from ._class_metrics import ClassMetrics
from ._formulas import overall
from ._formulas.tallies import divide
from ._inputs.labels import show_some
from ._record import Record
from ._report import report
from ._types import Array, FloatArray, Label


class ConfusionMatrix(ClassMetrics):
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
    >>> (cm + cm).total
    20
    """

    def __init__(self, counts: Any, labels: Iterable[Any] | None = None, unanswered: Any = None) -> None:
        self._adopt(_record.from_counts(counts, labels, unanswered))

    def _adopt(self, record: Record) -> None:
        if record.sheet.is_float:
            _record.checked_total(record.sheet)
        record.sheet.flat.flags.writeable = False
        vars(self)["_record"] = record

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        """Wrap a record whose sheet nobody else will write to."""
        matrix = cls.__new__(cls)
        matrix._adopt(record)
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

    def _cells(self, wanted_by: str) -> Array:
        sheet = self._record.sheet
        if sheet.margins:
            raise ValueError(
                f"{wanted_by} needs the K x K cells, but only margins were kept for these {sheet.classes:,} classes. "
                'Count again with keep="cells".'
            )
        return sheet.body

    @property
    def counts(self) -> Array:
        """The read-only K x K cells: int64, or float64 under float weights. Rows are the truth."""
        return self._cells("counts")

    @property
    def has_cells(self) -> bool:
        """False if only margins were kept, in which case `counts` raises."""
        return not self._record.sheet.margins

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order of every array."""
        return self._record.labels

    @property
    def total(self) -> int | float:
        """The rows counted, or their weight. It includes `unanswered` and not `dropped`."""
        return self._tallies.total.item()  # type: ignore[no-any-return]

    @property
    def unanswered(self) -> Array:
        """For each true class, the rows that ``invalid="wrong"`` counted as misses."""
        return self._record.sheet.unanswered

    @property
    def dropped(self) -> int:
        """The number of rows that ``invalid="drop"`` left out."""
        return self._record.dropped

    def accuracy(self) -> float:
        """The share of rows predicted right. Read it beside `majority_baseline`.

        Examples
        --------
        >>> round(cm.accuracy(), 3)
        0.6
        """
        return float(overall.accuracy(self._tallies))

    def error_rate(self) -> float:
        """The share of rows predicted wrong or not answered.

        Examples
        --------
        >>> round(cm.error_rate(), 3)
        0.4
        """
        return float(overall.error_rate(self._tallies))

    def majority_baseline(self) -> float:
        """The accuracy of always predicting the largest class.

        Examples
        --------
        >>> round(cm.majority_baseline(), 3)
        0.7
        """
        return float(overall.majority_baseline(self._tallies))

    def chance_baseline(self) -> float:
        """The balanced accuracy of any guess that ignores the input: 1 / classes in the truth.

        Examples
        --------
        >>> round(cm.chance_baseline(), 3)
        0.5
        """
        return float(overall.chance_baseline(self._tallies))

    def g_mean(self) -> float:
        """The geometric mean of the recalls of the classes in the truth.

        Examples
        --------
        >>> round(cm.g_mean(), 3)
        0.617
        """
        return float(overall.g_mean(self._tallies))

    def mcc(self) -> float:
        """The Matthews correlation coefficient. It is 0 if either side is constant.

        Examples
        --------
        >>> round(cm.mcc(), 3)
        0.218
        """
        return float(overall.mcc(self._tallies))

    def balanced_accuracy(self, adjusted: bool = False) -> float:
        """The mean recall of the classes in the truth. `adjusted` rescales it so that chance scores 0.

        Examples
        --------
        >>> round(cm.balanced_accuracy(), 3), round(cm.balanced_accuracy(adjusted=True), 3)
        (0.619, 0.238)
        """
        return float(overall.balanced_accuracy(self._tallies, adjusted))

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among the `k` highest scores. A tie ranks the lower index first.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.count([1, 2], scores=[[0.5, 0.4, 0.1], [0.5, 0.4, 0.1]], top_k=2).top_k_accuracy(2)
        0.5
        """
        if whole_number("k", k, 1) not in (1, *self._record.top_k):
            raise ValueError(f"Top-{k} accuracy was not counted. Count scores= with top_k={k}.")
        return float(overall.top_k_accuracy(self._tallies, self._record.sheet.near_misses, k))

    def kappa(self, weights: Literal["linear", "quadratic"] | None = None) -> float:
        """Cohen's kappa: agreement beyond what the two sides' class shares would give.

        Parameters
        ----------
        weights : {"linear", "quadratic"}, optional
            Charge an error by its distance in the order of the classes. An unanswered row is charged the largest
            distance. This needs cells, and classes that were declared or are consecutive integers.

        Examples
        --------
        >>> cm.kappa()
        0.2
        """
        check_choice("weights", weights, (None, "linear", "quadratic"))
        if weights is None:
            return float(overall.kappa(self._tallies))
        if self.labels and not self._record.ordered and self._classes.consecutive is None:
            raise ValueError(
                f"Weighted kappa needs the order of the classes, but these were discovered and are not consecutive "
                f"integers ({show_some(self.labels)}). Count with labels= or num_classes=."
            )
        power = 1 if weights == "linear" else 2
        return float(overall.weighted_kappa(self._tallies, self._cells("Weighted kappa"), power))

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
        t = self._tallies
        return divide(self._cells("normalized"), {"true": t.actual[:, None], "pred": t.predicted, "all": t.total}[by])

    def most_confused(self, n: int = 10) -> list[tuple[Label, Label, int | float]]:
        """The `n` most frequent errors, as ``(truth, prediction, count)``. Ties keep the order of the classes.

        Examples
        --------
        >>> cm.most_confused(1)
        [('no', 'yes', 3)]
        """
        cells = self._cells("most_confused")
        truth, pred = cells.nonzero()
        truth, pred = truth[truth != pred], pred[truth != pred]
        worst = np.argsort(-cells[truth, pred], kind="stable")[: whole_number("n", n, 0)]
        return [(self.labels[truth[i]], self.labels[pred[i]], cells[truth[i], pred[i]].item()) for i in worst]

    def report(self, max_classes: int = 20) -> str:
        """The scores beside their baselines, a warning if imbalance inflates accuracy, and a table of classes.

        Parameters
        ----------
        max_classes : int
            With more classes than this, the table shows those with the lowest recall.

        Examples
        --------
        >>> print(cm.report().splitlines()[2])
        Accuracy           60.00%   majority baseline 70.00%
        """
        return report(self, whole_number("max_classes", max_classes, 1))

    def save(self, path: _storage.PathLike) -> None:
        """Write the result as JSON, atomically. `load` reads it back."""
        _storage.save(self._record, path)

    def __add__(self, other: "ConfusionMatrix") -> "ConfusionMatrix":
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        return self._from_record(_record.add(self._record, other._record))

    def __radd__(self, other: int) -> "ConfusionMatrix":
        # `sum` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        return self._identity() == other._identity() and np.array_equal(
            self._record.sheet.table, other._record.sheet.table
        )

    def _identity(self) -> tuple[object, ...]:
        return (
            self.labels,
            self.has_cells,
            self.dropped,
            self._record.ignore_index,
            self._record.top_k,
            *self._record.sheet.near_misses.tolist(),
        )

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<ConfusionMatrix: {self.total:,} rows, {len(self.labels):,} classes ({show_some(self.labels)})>"

    def __getstate__(self) -> dict[str, Any]:
        return _storage.to_document(self._record)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(_storage.from_document(state, "The pickle"))


def load(path: _storage.PathLike) -> ConfusionMatrix:
    """Read a result that `ConfusionMatrix.save` wrote.

    Raises
    ------
    ValueError
        If the file is damaged, is something else, or comes from a newer release.

    Examples
    --------
    >>> import crosstally as ct
    >>> cm.save("result.json")
    >>> ct.load("result.json") == cm
    True
    """
    return ConfusionMatrix._from_record(_storage.load(path))

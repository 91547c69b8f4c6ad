"""The methods of `ConfusionMatrix` that give a value for each class."""

from functools import cached_property, partial
from numbers import Real
from typing import Any, TypeAlias

from .._core.checks import check_choice
from .._core.errors import InputError, show
from .._core.labels import as_label, one_or_several, show_some
from .._core.types import Array, Average
from . import per_class
from .counted import Counted
from .facts import FACTS

#: An array for every class; a Python number for one class or an average.
Score: TypeAlias = Any


class ClassMetrics(Counted):
    """Each method returns an array over the classes, or one number for ``label=`` or ``average=``."""

    @cached_property
    def _averaged(self) -> Array:
        """The classes that enter an average."""
        included: Array = (self._outcomes.actual > 0) | (self._outcomes.predicted > 0)
        classes = self._counts.classes
        if (ignored := classes.position(self._counts.ignore_index)) < classes.size:
            included[..., ignored] = False
        return included

    def _included(self, exclude: Any) -> Array:
        """`_averaged`, without one class or several."""
        if exclude is None:
            return self._averaged
        included = self._averaged.copy()
        labels = one_or_several(exclude)
        included[..., [self._position(label, "A class in exclude") for label in labels]] = False
        return included

    def _number(self, value: Array) -> float:
        return value.item()  # type: ignore[no-any-return]

    def _select(self, values: Array, label: Any) -> Score:
        if label is None:
            return values.copy()
        return self._number(values[..., self._position(label)])

    def _position(self, label: Any, name: str = "label") -> int:
        index = self._counts.classes.position(as_label(label, "label"))
        if index == self._counts.classes.size:
            raise InputError(f"{name} is {show(label)}, which is not among the classes ({show_some(self.labels)}).")
        return index

    def _score(
        self,
        metric: str | per_class.Formula,
        label: Any,
        average: Average | None,
        exclude: Any,
        zero_division: float | None = None,
    ) -> Score:
        formula = FACTS[metric].formula if isinstance(metric, str) else metric
        assert formula is not None
        check_choice("average", average, (None, "macro", "micro", "weighted"))
        if zero_division is not None and not (isinstance(zero_division, Real) and not abs(zero_division - 0.5) > 0.5):
            raise InputError(f"zero_division is {zero_division!r}, but must be a number from 0 to 1, or NaN.")
        if average is None and exclude is not None:
            raise InputError("exclude= leaves classes out of an average.", "pass average= too")
        if average is None:
            return self._select(formula(self._outcomes), label)
        if label is not None:
            raise InputError("Pass label= for one class or average= for all of them, not both.")
        return self._number(per_class.average(formula, self._outcomes, average, self._included(exclude), zero_division))

    def precision(
        self, *, label: Any = None, average: Average | None = None, zero_division: float = 0, exclude: Any = None
    ) -> Score:
        """TP / (TP + FP): the share of a class's predictions that are right; the positive predictive value.

        Parameters
        ----------
        label : optional
            Give this class's value.
        average : {"macro", "micro", "weighted"}, optional
            Give the mean over classes, the value of their pooled counts, or the mean weighted by support.
        zero_division : float
            What an undefined value enters an average as; NaN leaves it out. For a class it is always NaN.
        exclude : list, optional
            Leave these classes, such as a background, out of the average. Their rows still count against the others.

        Examples
        --------
        >>> cm.precision()
        array([0.8, 0.4])
        >>> cm.precision(label="yes")
        0.4
        >>> cm.precision(average="micro")
        0.6
        """
        return self._score("precision", label, average, exclude, zero_division)

    def recall(
        self, *, label: Any = None, average: Average | None = None, zero_division: float = 0, exclude: Any = None
    ) -> Score:
        """TP / (TP + FN): the share of a class's real cases that were found. Also named `sensitivity`.

        Examples
        --------
        >>> round(cm.recall(label="yes"), 3)
        0.667
        """
        return self._score("recall", label, average, exclude, zero_division)

    sensitivity = recall

    def fbeta(
        self,
        beta: float,
        *,
        label: Any = None,
        average: Average | None = None,
        zero_division: float = 0,
        exclude: Any = None,
    ) -> Score:
        """(1 + b^2) TP / ((1 + b^2) TP + b^2 FN + FP), where b is `beta`: F1 with recall b times as important.

        Examples
        --------
        >>> round(cm.fbeta(2, label="yes"), 3)
        0.588
        """
        if not isinstance(beta, Real) or not beta >= 0:
            raise InputError(f"beta is {beta!r}, but must be a number of at least 0.")
        return self._score(partial(per_class.fbeta, beta=float(beta)), label, average, exclude, zero_division)

    def f1(
        self, *, label: Any = None, average: Average | None = None, zero_division: float = 0, exclude: Any = None
    ) -> Score:
        """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall. Also named `dice`.

        Examples
        --------
        >>> round(cm.f1(label="yes"), 3)
        0.5
        """
        return self._score("f1", label, average, exclude, zero_division)

    dice = f1

    def iou(
        self, *, label: Any = None, average: Average | None = None, zero_division: float = 0, exclude: Any = None
    ) -> Score:
        """TP / (TP + FP + FN): intersection over union; the Jaccard index.

        Examples
        --------
        >>> round(cm.iou(label="yes"), 3)
        0.333
        """
        return self._score("iou", label, average, exclude, zero_division)

    def specificity(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """TN / (TN + FP): the share of other classes' cases that were not taken for this one.

        Examples
        --------
        >>> round(cm.specificity(label="yes"), 3)
        0.571
        """
        return self._score("specificity", label, average, exclude)

    def npv(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """TN / (TN + FN): the negative predictive value.

        Examples
        --------
        >>> round(cm.npv(label="yes"), 3)
        0.8
        """
        return self._score("npv", label, average, exclude)

    def selection_rate(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """(TP + FP) / all rows: the share that is predicted as a class, which audits of fairness compare.

        Examples
        --------
        >>> cm.selection_rate(label="yes")
        0.5
        """
        return self._score("selection_rate", label, average, exclude)

    def lift(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """Precision / prevalence: how many times as many cases the flagged rows hold as rows taken by chance.

        Examples
        --------
        >>> round(cm.lift(label="yes"), 3)
        1.333
        """
        return self._score("lift", label, average, exclude)

    def false_positive_rate(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """FP / (TN + FP).

        Examples
        --------
        >>> round(cm.false_positive_rate(label="yes"), 3)
        0.429
        """
        return self._score("false_positive_rate", label, average, exclude)

    def false_negative_rate(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """FN / (TP + FN).

        Examples
        --------
        >>> round(cm.false_negative_rate(label="yes"), 3)
        0.333
        """
        return self._score("false_negative_rate", label, average, exclude)

    def youden_j(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """Youden's J: sensitivity + specificity - 1.

        Examples
        --------
        >>> round(cm.youden_j(label="yes"), 3)
        0.238
        """
        return self._score("youden_j", label, average, exclude)

    def positive_likelihood_ratio(
        self, *, label: Any = None, average: Average | None = None, exclude: Any = None
    ) -> Score:
        """Sensitivity over the false positive rate.

        Examples
        --------
        >>> round(cm.positive_likelihood_ratio(label="yes"), 3)
        1.556
        """
        return self._score("positive_likelihood_ratio", label, average, exclude)

    def negative_likelihood_ratio(
        self, *, label: Any = None, average: Average | None = None, exclude: Any = None
    ) -> Score:
        """The false negative rate over specificity.

        Examples
        --------
        >>> round(cm.negative_likelihood_ratio(label="yes"), 3)
        0.583
        """
        return self._score("negative_likelihood_ratio", label, average, exclude)

    def diagnostic_odds_ratio(self, *, label: Any = None, average: Average | None = None, exclude: Any = None) -> Score:
        """(TP x TN) / (FP x FN).

        Examples
        --------
        >>> round(cm.diagnostic_odds_ratio(label="yes"), 3)
        2.667
        """
        return self._score("diagnostic_odds_ratio", label, average, exclude)

    def support(self, *, label: Any = None) -> Score:
        """The number of rows of each true class, unanswered ones included.

        Examples
        --------
        >>> cm.support()
        array([7, 3])
        """
        return self._select(self._outcomes.actual, label)

    def tp(self, *, label: Any = None) -> Score:
        """True positives: rows of a class that were predicted as it.

        Examples
        --------
        >>> cm.tp()
        array([4, 2])
        """
        return self._select(self._outcomes.tp, label)

    def fp(self, *, label: Any = None) -> Score:
        """False positives: rows of other classes that were predicted as this one.

        Examples
        --------
        >>> cm.fp()
        array([1, 3])
        """
        return self._select(self._outcomes.fp, label)

    def fn(self, *, label: Any = None) -> Score:
        """False negatives: rows of a class that were predicted as another, or not answered.

        Examples
        --------
        >>> cm.fn()
        array([3, 1])
        """
        return self._select(self._outcomes.fn, label)

    def tn(self, *, label: Any = None) -> Score:
        """True negatives: rows of other classes that were not predicted as this one.

        Examples
        --------
        >>> cm.tn()
        array([2, 4])
        """
        return self._select(self._outcomes.tn, label)

"""The methods of `ConfusionMatrix` that give one value for the whole matrix."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from .._core.checks import check_choice, whole_number
from .._core.errors import InputError, Words
from .._core.labels import show_some
from .._core.types import Array
from . import overall
from .class_metrics import ClassMetrics
from .tallies.counts import Counts


class Metrics(ClassMetrics):
    """Every metric."""

    @cached_property
    def _by_distance(self) -> Array:
        return overall.by_distance(self._cells("Weighted kappa"))

    def accuracy(self) -> float:
        """The share of rows predicted right. Read it beside `majority_baseline`.

        Examples
        --------
        >>> round(cm.accuracy(), 3)
        0.6
        """
        return self._number(overall.accuracy(self._outcomes))

    def error_rate(self) -> float:
        """The share of rows predicted wrong or not answered.

        Examples
        --------
        >>> round(cm.error_rate(), 3)
        0.4
        """
        return self._number(overall.error_rate(self._outcomes))

    def majority_baseline(self) -> float:
        """The accuracy of always predicting the largest class.

        Examples
        --------
        >>> round(cm.majority_baseline(), 3)
        0.7
        """
        return self._number(overall.majority_baseline(self._outcomes))

    def chance_baseline(self) -> float:
        """The balanced accuracy of any guess that ignores the input: 1 / classes in the truth.

        Examples
        --------
        >>> round(cm.chance_baseline(), 3)
        0.5
        """
        return self._number(overall.chance_baseline(self._outcomes))

    def g_mean(self) -> float:
        """The geometric mean of the recalls of the classes in the truth.

        Examples
        --------
        >>> round(cm.g_mean(), 3)
        0.617
        """
        return self._number(overall.g_mean(self._outcomes))

    def mcc(self) -> float:
        """The Matthews correlation coefficient. It is 0 if either side is constant.

        Examples
        --------
        >>> round(cm.mcc(), 3)
        0.218
        """
        return self._number(overall.mcc(self._outcomes))

    def balanced_accuracy(self, adjusted: bool = False) -> float:
        """The mean recall of the classes in the truth. `adjusted` rescales it so that chance scores 0.

        Examples
        --------
        >>> round(cm.balanced_accuracy(), 3), round(cm.balanced_accuracy(adjusted=True), 3)
        (0.619, 0.238)
        """
        return self._number(overall.balanced_accuracy(self._outcomes, adjusted))

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among the `k` highest scores. A tie ranks the lower index first.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.count([1, 2], scores=[[0.5, 0.4, 0.1], [0.5, 0.4, 0.1]], top_k=2).top_k_accuracy(2)
        0.5
        """
        if whole_number("k", k, 1) not in (1, *self._counts.top_k):
            raise InputError(f"Top-{k} accuracy was not counted. Count scores= with top_k={k}.")
        return self._number(overall.top_k_accuracy(self._outcomes, self._counts.near_misses, k))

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
            return self._number(overall.kappa(self._outcomes))
        if self.labels and not self._counts.ordered and self._counts.classes.consecutive is None:
            raise InputError(
                f"Weighted kappa needs the order of the classes, but these were discovered and are not consecutive "
                f"integers ({show_some(self.labels)}).",
                Words("count with {labels} or {num_classes}"),
            )
        power = 1 if weights == "linear" else 2
        return self._number(overall.weighted_kappa(self._outcomes, self._by_distance, power))


class ManyMetrics(Metrics):
    """The metrics of many matrices at once, such as slices. Each gives an array with a value for every matrix."""

    def _number(self, value: Array) -> Any:
        return value

    def _each_matrix(self) -> Iterator[Counts]:
        """For a function that takes one at a time."""
        return map(self._counts.bare().one_slice, range(self._counts.matrices))

    def _with_table(self, table: Array) -> Counts:
        """Counts of these classes, from their cells and a last row of the unanswered."""
        counts = self._counts.blank(self._counts.classes, False, table.dtype, None)
        counts.table[...] = table
        return counts

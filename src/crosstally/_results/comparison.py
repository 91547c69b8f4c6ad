"""The result of comparing two models."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple

from .._core.checks import not_addable, whole_number
from .._core.errors import InputError, Words
from .._render import sweep_report
from .._render.comparison_plot import plot_differences, what_differs
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows, heading
from .._render.slices import slice_names
from .._render.summary import defaulted_summary, plain
from .._render.text import amount, decimal, namer, p_value, printable, span
from .._render.trend_plot import as_lines, has_few_lines, plot_trend
from .._scoring.names import RANKINGS, Metric
from .._stats import proportions
from .._stats.intervals import Interval, tail_of
from .._stats.paired_scores import Allowance, times_as_many_rows
from .matrix import ConfusionMatrix
from .slicing import Slicing
from .sweep import Sweep

#: The metrics for which it is enough to know which models are right in a row.
SHARES_RIGHT = ("accuracy", "error_rate", "top_k_accuracy")
#: The fields of a comparison up to the matrices.
_FINDINGS = 13
#: Below this, a difference is only rounding.
_SMALLEST_DIFFERENCE = 1e-15
TEST_NAMES = {
    "mcnemar": "exact McNemar test",
    "bootstrap": "paired bootstrap",
    "delong": "DeLong's test",
    "jackknife": "paired jackknife",
    "guarded_delong": "DeLong's test with an allowance for hard positives",
    "guarded_jackknife": "paired jackknife with an allowance for hard positives",
    "weighted": "weighted test of the difference",
    "": "no test",
}


@not_addable
class Comparison(NamedTuple):
    """How model B differs from model A on the same rows. Printing it gives a short report."""

    #: B's score less A's, its confidence interval, and the two-sided p-value for no difference.
    difference: float
    low: float
    high: float
    p_value: float
    a: float
    b: float
    #: The rows that only A got right, and that only B did, or their weight. For scores they are None.
    only_a: Any
    only_b: Any
    metric: str
    method: str
    level: float
    #: Each model's `ConfusionMatrix`, or in a comparison of scores its `Sweep`.
    matrix_a: Any
    matrix_b: Any
    #: Among slices or in a leaderboard: the p-value after Holm's correction for all the tests there.
    adjusted_p_value: float | None = None
    standard_error: float | None = None
    #: What the test took as independent, or why there is none.
    note: str = ""
    #: Where a test of scores allows for hard positives that the sample may lack: the p-value without that allowance.
    plain_p_value: float | None = None
    #: The rows that were compared, and not their weight. None where a weighted count has not kept their number.
    rows: int | None = None

    def __eq__(self, other: object) -> bool:
        """The same test of the same counts, wherever it stands."""
        return isinstance(other, Comparison) and self[:_FINDINGS] == other[:_FINDINGS]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self[:_FINDINGS])

    def __str__(self) -> str:
        return self.report()

    def report(self, names: tuple[str, str] = ("A", "B")) -> str:
        """The scores, their difference, and what follows from it.

        Examples
        --------
        >>> import crosstally as ct
        >>> print(ct.compare([0, 1] * 9, [0, 0] * 9, [0, 1] * 9).report(("old", "new")).splitlines()[-1])
        new has the higher accuracy (p = 0.0039, exact McNemar test).
        """
        return as_text(self._sections(names))

    def _sections(self, names: tuple[str, str] = ("A", "B")) -> list[Section]:
        a, b = map(printable, names)
        signed = "{:+.4g}".format
        # Beside another metric, the rows that one model alone got right would seem to explain the difference.
        alone = [f"{rows:,}" if self.method == "mcnemar" else "" for rows in (self.only_a, self.only_b)]
        missed = ["" if isinstance(cm, Sweep) else f"{unanswered_of(cm):,.0f}" for cm in (self.matrix_a, self.matrix_b)]
        columns = {
            "": [a, b],
            self.metric: [f"{self.a:.4f}", f"{self.b:.4f}"],
            "alone right": alone,
            "unanswered": missed,
        }
        test = f"{p_value(self.p_value)}, {TEST_NAMES[self.method]}"
        if not self.method:
            verdict = ""
        elif math.isnan(self.p_value):
            verdict = f"The {self.metric} is undefined or infinite, so the models cannot be compared by it."
        elif self.p_value < 1 - self.level:
            verdict = f"{b if self.difference > 0 else a} has the higher {self.metric} ({test})."
        else:
            verdict = f"These rows do not show a difference ({test})."
        has_interval = not math.isnan(self.low)
        interval = f"{self.level * 100:g}% interval {span(self.low, self.high, signed)}"
        difference = f"Difference, second less first: {signed(self.difference)}" + f", {interval}" * has_interval
        table = Section((), columns_as_rows(columns), [self.note] * bool(self.note))
        needed = None
        if self.p_value >= 1 - self.level:
            needed = self._shown_rows_needed()
        planning = []
        if needed:
            planning = [f"If it is real, {needed:,} such rows would show it four times in five."]
        if self.plain_p_value is not None:
            planning.append(
                f"Without its allowance the test gives {p_value(self.plain_p_value)}. That trusts a model which ranks "
                "hardly any positive badly, although a small sample often lacks those."
            )
        return [Section(heading_of(self.matrix_a)), table, Section([difference, *planning, verdict])]

    def _shown_rows_needed(self) -> int | None:
        """For the difference that was found. None where it cannot be told."""
        if self.method:
            with suppress(InputError):
                return self.rows_needed()
        return None

    def rows_needed(self, difference: float | None = None, *, power: float = 0.8) -> int:
        """The rows, like these, with which the test would find a true `difference` with this probability.

        By default the difference is the one that was found.

        Examples
        --------
        >>> import crosstally as ct
        >>> ct.compare([1] * 100, [0] * 5 + [1] * 95, [1] * 95 + [0] * 5).rows_needed(difference=0.01)
        8046
        """
        size = difference
        if difference is None:
            size = self.difference
        if not isinstance(size, Real) or not _SMALLEST_DIFFERENCE < abs(size) < math.inf:
            raise InputError(f"difference is {size!r}, but must be a number other than 0, such as 0.01.")
        if not isinstance(power, Real) or not 0.5 <= power < 1:
            raise InputError(f"power is {power!r}, but must be at least 0.5 and below 1, such as 0.8.")
        rows = self.rows or self.matrix_a._counts.counted_rows
        if not rows:
            raise InputError(
                "These counts are weighted, and have not kept their number of rows.",
                "for a power of 0.8, multiply your number of rows by (2.8 * standard_error / difference) ** 2",
            )
        needed = math.ceil(rows * self._times_as_many_rows(float(size), rows, power))
        # With few clusters, the test is stricter than the normal distribution that the formulas take.
        if difference is None and self.p_value >= 1 - self.level:
            return max(needed, rows + 1)
        return needed

    def _times_as_many_rows(self, difference: float, rows: int, power: float) -> float:
        size = abs(difference)
        tail = tail_of(self.level)
        error = self.standard_error
        is_share = self.method == "mcnemar" or (self.metric in ("accuracy", "error rate") and error)
        if is_share and size >= 1:
            raise InputError(
                f"difference is {size!r}, but two shares differ by less than 1.", "for one point, pass 0.01"
            )
        if is_share:
            split = (self.only_a + self.only_b) / self.matrix_a.total
            design_effect = 1.0
            if self.method != "mcnemar" and error and split > self.difference**2:
                design_effect = error**2 * rows / (split - self.difference**2)
            return design_effect * proportions.rows_for_mcnemar(max(split, size), size, tail, power) / rows
        if not (error and error > 0):
            raise InputError(f"These rows do not show how the difference varies. {self.note}".strip())
        name = next((name for name in RANKINGS if str(Metric.of_sweep(name)) == self.metric), None)
        if name is None or not isinstance(self.matrix_a, Sweep):
            return ((proportions.normal_quantile(tail) + proportions.normal_quantile(1 - power)) * error / size) ** 2
        a, b = (allowance_of(sweep, name, rows != sweep.total) for sweep in (self.matrix_a, self.matrix_b))
        if (times := times_as_many_rows(math.copysign(size, self.difference), error, a, b, tail, power)) == math.inf:
            raise InputError("The grid's bounds are wider than this difference.", Words("pass {exact:True}"))
        return times

    def _reversed(self) -> "Comparison":
        """How A differs from B."""
        return self._replace(
            difference=-self.difference,
            low=-self.high,
            high=-self.low,
            a=self.b,
            b=self.a,
            only_a=self.only_b,
            only_b=self.only_a,
            matrix_a=self.matrix_b,
            matrix_b=self.matrix_a,
        )

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --json`` prints for two models."""
        figures = {name: plain(value) for name, value in self._asdict().items() if not name.startswith("matrix")}
        if self.adjusted_p_value is None:
            del figures["adjusted_p_value"]
        return figures | {
            "total": self.matrix_a.total,
            "dropped": self.matrix_a.dropped,
            **defaulted_summary(self.matrix_a.defaulted),
            "rows_needed": self._shown_rows_needed(),
        }

    def _rows(self) -> list[dict[str, Any]]:
        return [self.to_dict()]

    def _by_slice(self, results: Sequence["Comparison"], names: tuple[str, str]) -> tuple[dict[str, list[str]], str]:
        """The columns of a table with a line for each slice's result, and a note on them."""
        signed = "{:+.4f}".format
        name = namer(names, 24)
        adjusted = proportions.holm([each.p_value for each in results])
        columns = {
            "rows": [amount(each.matrix_a.total) for each in results],
            f"{name(names[0])} ": [decimal(each.a) for each in results],
            f"{name(names[1])}   ": [decimal(each.b) for each in results],
            "difference": ["n/a" if math.isnan(each.difference) else signed(each.difference) for each in results],
            "interval": [span(each.low, each.high, signed) for each in results],
            "after Holm": ["" if math.isnan(p) else p_value(p) for p in adjusted],
        }
        return columns, "The p-values are corrected for the number of slices, and the intervals are not."

    @property
    def _interval(self) -> Interval:
        return Interval(self.difference, self.low, self.high, self.method, self.level)

    def plot(self, ax: Any = None, *, names: tuple[str, str] = ("A", "B")) -> Any:
        """Draw the difference with its interval, and return the Matplotlib ``Axes``."""
        return plot_differences(ax, [("all rows", self._interval)], what_differs(self.metric, names))

    def _plot_slices(
        self, results: Mapping[Any, "Comparison"], slicing: Slicing, names: tuple[str, str], ax: Any
    ) -> Any:
        keys = list(results)
        what = what_differs(self.metric, names)
        intervals = [each._interval for each in results.values()]
        if slicing.time is not None and has_few_lines(keys, slicing.time):
            lines = as_lines(keys, [each[:3] for each in intervals], slicing.time)
            return plot_trend(ax, lines, slicing.computed[slicing.time], what, self.level, ("no difference", 0))
        return plot_differences(
            ax, [("all rows", self._interval), *zip(slice_names(keys), intervals, strict=True)], what
        )

    def to_html(self, names: tuple[str, str] = ("A", "B"), *, about: Mapping[str, object] | None = None) -> str:
        """The report as one self-contained page."""
        return page("Two models", self._sections(names), {"The difference": partial(self.plot, names=names)}, about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())


class Testing(NamedTuple):
    """By what models are compared, and how."""

    metric: Metric
    level: float
    resamples: int
    seed: Any
    frequencies: bool | None

    @classmethod
    def check(cls, metric: Metric, level: float, resamples: Any, seed: Any, frequencies: bool | None) -> "Testing":
        tail_of(level)
        return cls(metric, level, whole_number("resamples", resamples, 2), seed, frequencies)

    @property
    def joint(self) -> Literal["agreement", "cells"]:
        """What must be counted of the models together."""
        if self.metric.method in SHARES_RIGHT:
            return "agreement"
        return "cells"


def allowance_of(sweep: Sweep, metric: str, are_weights: bool) -> Allowance:
    if are_weights:
        counts = sweep._counts
    else:
        counts = replace(sweep._counts, squares=None)
    return Allowance.of(counts, metric, getattr(sweep, metric)(), sweep.bounds(metric))


def heading_of(result: ConfusionMatrix | Sweep) -> list[str]:
    """That of a report on several models, from the counts of one."""
    if isinstance(result, Sweep):
        first, *others = sweep_report.heading(result._counts)
        return [f"{first.rpartition('; ')[0]}; {'exact' if result.exact else 'on a grid'}", *others]
    return heading(result, unanswered=False)


def unanswered_of(result: ConfusionMatrix | Sweep) -> float:
    return 0 if isinstance(result, Sweep) else result.unanswered.sum().item()

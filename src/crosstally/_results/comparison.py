"""The result of comparing two models."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .._core.checks import not_addable, whole_number
from .._core.errors import InputError
from .._core.tally import Pair
from .._render.html import as_html
from .._render.page import page
from .._render.report import Section, as_text, columns_as_rows, heading
from .._render.summary import plain
from .._render.text import amount, decimal, namer, p_value, printable, span
from .._scoring.names import Metric
from .._stats import proportions
from .._stats.intervals import check_rows, in_range, tail_of
from .._stats.resampling import Bootstrap, bounds
from .matrix import ConfusionMatrix

#: The metrics that get McNemar's test.
_SHARES_RIGHT = ("accuracy", "error_rate", "top_k_accuracy")
_TEST_NAMES = {"mcnemar": "exact McNemar test", "bootstrap": "paired bootstrap"}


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
    #: The rows that only A got right, and that only B did.
    only_a: int
    only_b: int
    metric: str
    method: str
    level: float
    matrix_a: ConfusionMatrix
    matrix_b: ConfusionMatrix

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
        (a, b), signed = map(printable, names), "{:+.4g}".format
        # Beside another metric, the rows that one model alone got right would seem to explain the difference.
        alone = [f"{rows:,}" if self.method == "mcnemar" else "" for rows in (self.only_a, self.only_b)]
        missed = [f"{cm.unanswered.sum():,.0f}" for cm in (self.matrix_a, self.matrix_b)]
        columns = {
            "": [a, b],
            self.metric: [f"{self.a:.4f}", f"{self.b:.4f}"],
            "alone right": alone,
            "unanswered": missed,
        }
        test = f"{p_value(self.p_value)}, {_TEST_NAMES[self.method]}"
        if math.isnan(self.p_value):
            verdict = f"The {self.metric} is undefined or infinite, so the models cannot be compared by it."
        elif self.p_value < 1 - self.level:
            verdict = f"{b if self.difference > 0 else a} has the higher {self.metric} ({test})."
        else:
            verdict = f"These rows do not show a difference ({test})."
        interval = f"{self.level * 100:g}% interval {span(self.low, self.high, signed)}"
        difference = f"Difference, second less first: {signed(self.difference)}, {interval}"
        top = Section(heading(self.matrix_a, unanswered=False))
        return [top, Section((), columns_as_rows(columns)), Section([difference, verdict])]

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally compare --json`` prints for two models."""
        figures = {name: plain(value) for name, value in self._asdict().items() if not name.startswith("matrix")}
        return figures | {"total": self.matrix_a.total, "dropped": self.matrix_a.dropped}

    def _rows(self) -> list[dict[str, Any]]:
        return [self.to_dict()]

    def _by_slice(self, results: Sequence["Comparison"], names: tuple[str, str]) -> tuple[dict[str, list[str]], str]:
        """The columns of a table with a line for each slice's result, and a note on them."""
        signed, name = "{:+.4f}".format, namer(names, 24)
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

    def _plots(self) -> dict[str, Callable[[Any], Any]]:
        return {}

    def to_html(self, names: tuple[str, str] = ("A", "B"), *, about: Mapping[str, object] | None = None) -> str:
        """The report as one self-contained page."""
        return page("Two models", self._sections(names), {}, about)

    def _repr_html_(self) -> str:
        return as_html(self._sections())


class Testing(NamedTuple):
    """By what models are compared, and how."""

    metric: Metric
    level: float
    resamples: int
    seed: Any
    frequencies: bool

    @classmethod
    def check(cls, metric: Metric, level: float, resamples: Any, seed: Any, frequencies: bool) -> "Testing":
        tail_of(level)
        return cls(metric, level, whole_number("resamples", resamples, 2), seed, frequencies)

    @property
    def method(self) -> str:
        return "mcnemar" if self.metric.method in _SHARES_RIGHT else "bootstrap"

    @property
    def test_name(self) -> str:
        return _TEST_NAMES[self.method]

    @property
    def joint(self) -> Literal["agreement", "cells"]:
        """What must be counted of the models together. Only the bootstrap needs every combination."""
        return "agreement" if self.method == "mcnemar" else "cells"


def compare_counts(counts: Pair, testing: Testing) -> Comparison:
    (metric, level, resamples, seed, frequencies), method, tail = testing, testing.method, tail_of(testing.level)
    first, second = ConfusionMatrix._of(counts.a), ConfusionMatrix._of(counts.b)
    check_rows(first._counts, frequencies)
    a, b = metric(first), metric(second)
    only_a, only_b = (int(cm.tp().sum() - counts.both_right) for cm in (first, second))
    if method == "bootstrap" and resamples * tail < 1:
        raise InputError(
            f"A test at level={level} needs at least {math.ceil(1 / tail):,} resamples, not {resamples:,}."
        )
    low = high = p = math.nan
    if math.isfinite(b - a):
        if method == "mcnemar":
            alone = (only_b, only_a) if metric.method == "error_rate" else (only_a, only_b)
            (low, high), p = proportions.paired_difference(*alone, first.total, tail), proportions.mcnemar(*alone)
        else:
            assert counts.cells is not None
            assert counts.amounts is not None
            bootstrap = Bootstrap(first, counts.cells, counts.amounts)
            (spread,) = bootstrap.spread([metric], resamples, seed)
            # The level at which the interval would just reach zero.
            beyond = spread[0] <= 0 if b > a else spread[1] >= 0
            low, high = bounds(spread, tail)
            p = 1.0 if a == b else min(1.0, 2 * (int(beyond.sum()) + 1) / (len(beyond) + 1))
        if p >= 2 * tail:
            # An exact test is stricter than its interval, and the two must not contradict each other.
            low, high = min(low, 0), max(high, 0)
        widest = metric.limits[1] - metric.limits[0]
        low, high = in_range(b - a, low, high, (-widest, widest))
    return Comparison(b - a, low, high, p, a, b, only_a, only_b, str(metric), method, level, first, second)

"""The result of comparing two models."""

import math
import textwrap
from typing import Any, Literal, NamedTuple

from .._core.checks import whole_number
from .._core.errors import InputError
from .._engine.paired import PairedCounts
from .._render.report import heading
from .._render.text import WIDTH, p_value, printable, span, table
from .._scoring.names import Metric
from .._stats import proportions
from .._stats.intervals import check_rows, in_range, tail_of
from .._stats.resampling import Bootstrap, bounds
from .matrix import ConfusionMatrix

#: The metrics that get McNemar's test.
_SHARES_RIGHT = ("accuracy", "error_rate", "top_k_accuracy")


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
        (a, b), signed = map(printable, names), "{:+.4g}".format
        rows = [
            ("", self.metric, "alone right", "unanswered"),
            (a, f"{self.a:.4f}", f"{self.only_a:,}", f"{self.matrix_a.unanswered.sum():,.0f}"),
            (b, f"{self.b:.4f}", f"{self.only_b:,}", f"{self.matrix_b.unanswered.sum():,.0f}"),
        ]
        test = f"{p_value(self.p_value)}, {'exact McNemar test' if self.method == 'mcnemar' else 'paired bootstrap'}"
        if math.isnan(self.p_value):
            verdict = f"The {self.metric} is undefined or infinite, so the models cannot be compared by it."
        elif self.p_value < 1 - self.level:
            verdict = f"{b if self.difference > 0 else a} has the higher {self.metric} ({test})."
        else:
            verdict = f"These rows do not show a difference ({test})."
        lines = [*heading(self.matrix_a, unanswered=False), "", *table(rows), ""]
        interval = f"{self.level * 100:g}% interval {span(self.low, self.high, signed)}"
        lines.append(f"Difference, second less first: {signed(self.difference)}, {interval}")
        return "\n".join(lines + textwrap.wrap(verdict, WIDTH, break_on_hyphens=False))


def third_column_for(metric: Metric) -> Literal["model", "model combinations"]:
    """What must be counted of the second model. Only the bootstrap needs every combination."""
    return "model" if metric.method in _SHARES_RIGHT else "model combinations"


def compare_counts(
    counts: PairedCounts, metric: Metric, level: float, resamples: int, seed: Any, frequencies: bool
) -> Comparison:
    tail, resamples = tail_of(level), whole_number("resamples", resamples, 2)
    first, second = ConfusionMatrix._of(counts.a), ConfusionMatrix._of(counts.b)
    check_rows(first._counts, frequencies)
    a, b = metric(first), metric(second)
    only_a, only_b = (int(cm.tp().sum() - counts.both_right) for cm in (first, second))
    method = "mcnemar" if metric.method in _SHARES_RIGHT else "bootstrap"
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

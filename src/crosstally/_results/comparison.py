"""`compare`."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import whole_number
from .._core.types import Invalid, Keep, Label
from .._engine.arguments import prepare
from .._engine.cells import Cells
from .._engine.dispatch import Call, cells_anywhere
from .._engine.spec import Options
from .._inputs.batch import Names
from .._render.report import heading
from .._render.text import WIDTH, p_value, printable, span, table
from .._scoring.names import Metric
from .._stats import proportions
from .._stats.intervals import check_rows, in_range, tail_of
from .._stats.resampling import Bootstrap, bounds
from .matrix import ConfusionMatrix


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


def compare(
    y_true: Any,
    pred_a: Any,
    pred_b: Any,
    *,
    metric: str = "accuracy",
    level: float = 0.95,
    resamples: int = 2000,
    seed: Any = 0,
    frequencies: bool = False,
    num_classes: int | None = None,
    labels: Iterable[Any] | None = None,
    ignore_index: Label | None = None,
    invalid: Invalid = "raise",
    keep: Keep = "auto",
    backend: str = "auto",
    threads: int | None = None,
    sample_weight: Any = None,
    where: Any = None,
    **arguments: Any,
) -> Comparison:
    """Do two models differ on the same rows, and by how much?

    Accuracy gets the exact McNemar test, and any other metric a paired bootstrap. The options from `num_classes`
    on are those of `count`; ``invalid="drop"`` leaves a row out for both models.

    Parameters
    ----------
    y_true, pred_a, pred_b : array-like
        Labels of one shape, on the host or in Dask.
    metric, level, resamples, seed, frequencies, **arguments
        As for `ConfusionMatrix.interval`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import crosstally as ct
    >>> result = ct.compare([0, 1] * 9, [0, 0] * 9, [0, 1] * 9)
    >>> result.difference, result.p_value
    (0.5, 0.00390625)
    """
    if pred_a is None or pred_b is None:
        raise ValueError("compare needs the predicted labels of both models.")
    measure = Metric.scalar(metric, **arguments)
    options = Options.check(num_classes, labels, ignore_index, invalid, keep, backend, threads, None)
    names = Names(pred="pred_a", third="pred_b", compared=True)
    cells = cells_anywhere(*prepare(Call(y_true, pred_a, None, where, sample_weight, pred_b, names=names), options))
    return compare_cells(cells, measure, level, resamples, seed, frequencies)


def compare_cells(
    cells: Cells, metric: Metric, level: float, resamples: int, seed: Any, frequencies: bool
) -> Comparison:
    tail, resamples = tail_of(level), whole_number("resamples", resamples, 2)
    first, second = (ConfusionMatrix._from_record(cells.pooled(model)) for model in (0, 1))
    check_rows(first._record, frequencies)
    a, b = metric(first), metric(second)
    right_a, right_b = (pred == cells.truth for pred in cells.preds)
    only_a, only_b = (int(cells.amounts[rows].sum()) for rows in (right_a & ~right_b, right_b & ~right_a))
    method = "mcnemar" if metric.method in ("accuracy", "error_rate", "top_k_accuracy") else "bootstrap"
    if method == "bootstrap" and resamples * tail < 1:
        raise ValueError(
            f"A test at level={level} needs at least {math.ceil(1 / tail):,} resamples, not {resamples:,}."
        )
    low = high = p = math.nan
    if math.isfinite(b - a):
        if method == "mcnemar":
            counts = (only_b, only_a) if metric.method == "error_rate" else (only_a, only_b)
            (low, high), p = proportions.paired_difference(*counts, first.total, tail), proportions.mcnemar(*counts)
        else:
            counted = cells.amounts > 0
            bootstrap = Bootstrap(first, np.array([cells.truth, *cells.preds])[:, counted], cells.amounts[counted])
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

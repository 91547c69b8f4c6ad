"""A 2 x 2 table as a medical study reports a diagnostic test."""

import textwrap
from typing import Any

from .._core.checks import check_choice
from .._core.errors import InputError, show
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .._stats.basis import Basis, statement
from .._stats.diagnostic import RATIOS, predictive_values, two_by_two
from .._stats.intervals import Interval, intervals, share
from .text import WIDTH, amount, percent, ratio, span, table

_METHOD_NAMES = {"wilson": "Wilson's", "exact": "exact (Clopper-Pearson)"}


def diagnostic_report(
    given: Metrics, positive: Any, prevalence: Any, reference: bool, basis: Basis, level: float, method: str
) -> str:
    check_choice("method", method, tuple(_METHOD_NAMES))
    if prevalence is not None and not reference:
        raise InputError("Predictive values need a reference standard. Leave prevalence out, or pass reference=True.")
    cm, positive = two_by_two(given, positive)

    def line(title: str, found: Interval, fraction: str = "", style: Any = percent) -> tuple[str, ...]:
        return title, style(found.estimate), fraction, span(found.low, found.high, style)

    def proportion(title: str, of: str) -> tuple[str, ...]:
        metric = Metric(of, {} if of == "accuracy" else {"label": positive})
        hits, misses = share(cm, metric) or (0, 0)
        return line(
            title,
            intervals(cm, [metric], basis, level, method if basis == "rows" else "auto")[0],
            f"{hits:,.0f}/{hits + misses:,.0f}",
        )

    rows: list[tuple[str, ...]] = [("", "estimate", "cases", f"{level * 100:g}% interval")]
    notes = [f"Intervals for proportions are {_METHOD_NAMES[method]}."] * (basis == "rows")
    if reference:
        titles = ("Sensitivity", "Specificity", "Positive predictive value", "Negative predictive value")
        rows += map(proportion, titles, ("recall", "specificity", "precision", "npv"))
        if prevalence is not None:
            values = predictive_values(cm, positive, prevalence, basis, level)
            rows += map(line, (f"{kind} at a prevalence of {prevalence * 100:g}%" for kind in ("PPV", "NPV")), values)
        ratios = intervals(cm, [Metric(m, {"label": positive}) for m in RATIOS], basis, level)
        rows += [line(m.replace("_", " ").capitalize(), i, style=ratio) for m, i in zip(RATIOS, ratios, strict=True)]
        sampled = percent(float(divide(cm.support(label=positive), cm._outcomes.total)))
        notes += ["Others use the log method."] * (basis == "rows")
        notes.append(f"Predictive values depend on the prevalence, which is {sampled} here.")
    else:
        titles = ("Positive percent agreement", "Negative percent agreement", "Overall percent agreement", "")
        rows += map(proportion, titles, ("recall", "specificity", "accuracy"))
        notes.append("The comparator is not a reference standard: agreement does not show that either is right.")
    notes.append(statement(cm._counts, basis))
    if unanswered := given._counts.unanswered.sum().item():
        notes.append(f"Results that are missing or invalid ({amount(unanswered)}) count as the wrong result.")
    if given._counts.dropped:
        notes.append(f"Dropped rows ({given._counts.dropped:,}) are in no figure here.")
    truth = "reference" if reference else "comparator"
    tp, fp, fn, tn = (f"{outcome(label=positive):,.0f}" for outcome in (cm.tp, cm.fp, cm.fn, cm.tn))
    counts = table([("", f"{truth} +", f"{truth} -"), ("test +", tp, fp), ("test -", fn, tn)])
    sections = [[f"Positive: {show(positive)}"], counts, table(rows), textwrap.wrap(" ".join(notes), WIDTH)]
    return "\n\n".join(map("\n".join, sections))

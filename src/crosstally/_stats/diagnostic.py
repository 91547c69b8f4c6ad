"""A 2 x 2 table as a medical study reports a diagnostic test."""

import textwrap
from numbers import Real
from typing import Any

import numpy as np

from .._core.checks import check_choice
from .._core.labels import show, show_some
from .._core.sheet import Sheet
from .._render.text import WIDTH, amount, percent, ratio, span, table
from .._scoring.names import Metric
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .intervals import Interval, intervals, share

_RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio")
_METHOD_NAMES = {"wilson": "Wilson's", "exact": "exact (Clopper-Pearson)"}


def two_by_two(cm: Metrics, positive: Any) -> tuple[Metrics, Any]:
    """The table with each unanswered row as the wrong answer, and the positive class."""
    record, t = cm._record, cm._outcomes
    if len(record.labels) != 2:
        raise ValueError(
            f"A diagnostic test has two classes, not {len(record.labels)} ({show_some(record.labels)}). "
            "Count with both in labels=, or use ConfusionMatrix.from_binary."
        )
    if positive is None and set(record.labels) != {0, 1}:
        raise ValueError(f"Pass positive= to say which of {show_some(record.labels)} is the condition.")
    result = Metrics()
    result._record = record._replace(sheet=Sheet(2, False, t.tp.dtype))
    result._record.sheet.body[...] = [[t.tp[0], t.fn[0]], [t.fn[1], t.tp[1]]]
    return result, record.labels[cm._position(1 if positive is None else positive)]


def predictive_values(cm: Metrics, positive: Any, prevalence: Any, level: float) -> tuple[Interval, Interval]:
    """By Bayes' rule, from the likelihood ratios and their bounds."""
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise ValueError(f"prevalence is {prevalence!r}, but must be between 0 and 1, such as 0.01 for 1%.")
    odds = float(prevalence) / (1 - float(prevalence))
    plus, minus = (np.array(i[:3]) for i in intervals(cm, [Metric(m, {"label": positive}) for m in _RATIOS[:2]], level))
    ppv, npv = divide(1, 1 + divide(1, odds * plus)).tolist(), divide(1, 1 + odds * minus).tolist()
    return Interval(ppv[0], ppv[1], ppv[2], "log", level), Interval(npv[0], npv[2], npv[1], "log", level)


def diagnostic_report(
    given: Metrics, positive: Any, prevalence: Any, reference: bool, level: float, method: str
) -> str:
    check_choice("method", method, tuple(_METHOD_NAMES))
    if prevalence is not None and not reference:
        raise ValueError("Predictive values need a reference standard. Leave prevalence out, or pass reference=True.")
    cm, positive = two_by_two(given, positive)

    def line(title: str, found: Interval, fraction: str = "", style: Any = percent) -> tuple[str, ...]:
        return title, style(found.estimate), fraction, span(found.low, found.high, style)

    def proportion(title: str, of: str) -> tuple[str, ...]:
        metric = Metric(of, {} if of == "accuracy" else {"label": positive})
        hits, misses = share(cm, metric) or (0, 0)
        return line(title, intervals(cm, [metric], level, method)[0], f"{hits:,.0f}/{hits + misses:,.0f}")

    rows: list[tuple[str, ...]] = [("", "estimate", "cases", f"{level * 100:g}% interval")]
    notes = [f"Intervals for proportions are {_METHOD_NAMES[method]}."]
    if reference:
        titles = ("Sensitivity", "Specificity", "Positive predictive value", "Negative predictive value")
        rows += map(proportion, titles, ("recall", "specificity", "precision", "npv"))
        if prevalence is not None:
            values = predictive_values(cm, positive, prevalence, level)
            rows += map(line, (f"{kind} at a prevalence of {prevalence * 100:g}%" for kind in ("PPV", "NPV")), values)
        ratios = intervals(cm, [Metric(m, {"label": positive}) for m in _RATIOS], level)
        rows += [line(m.replace("_", " ").capitalize(), i, style=ratio) for m, i in zip(_RATIOS, ratios, strict=True)]
        sampled = percent(float(divide(cm.support(label=positive), cm._outcomes.total)))
        notes += ["Others use the log method.", f"Predictive values depend on the prevalence, which is {sampled} here."]
    else:
        titles = ("Positive percent agreement", "Negative percent agreement", "Overall percent agreement", "")
        rows += map(proportion, titles, ("recall", "specificity", "accuracy"))
        notes.append("The comparator is not a reference standard: agreement does not show that either is right.")
    if unanswered := given._record.sheet.unanswered.sum().item():
        notes.append(f"Results that are missing or invalid ({amount(unanswered)}) count as the wrong result.")
    if given._record.dropped:
        notes.append(f"Dropped rows ({given._record.dropped:,}) are in no figure here.")
    truth = "reference" if reference else "comparator"
    tp, fp, fn, tn = (f"{outcome(label=positive):,.0f}" for outcome in (cm.tp, cm.fp, cm.fn, cm.tn))
    counts = table([("", f"{truth} +", f"{truth} -"), ("test +", tp, fp), ("test -", fn, tn)])
    sections = [[f"Positive: {show(positive)}"], counts, table(rows), textwrap.wrap(" ".join(notes), WIDTH)]
    return "\n\n".join(map("\n".join, sections))

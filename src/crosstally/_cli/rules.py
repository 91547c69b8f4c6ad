"""``--require``: rules that a result must meet, so that a pipeline can gate a release on them."""

import argparse
import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from .._core.errors import InputError
from .._results.matrix import ConfusionMatrix
from .._results.sweep import Sweep
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import COUNTS, PER_CLASS, RANKINGS, Metric
from .._stats.basis import NoIntervalError
from .arguments import UsageError
from .messages import as_flag
from .metrics import among

_END = r"(?:\.(low|high))?"
_RULE = re.compile(
    rf"\s*(\w+){_END}(?::(.+?){_END})?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{{1,3}})?)(%?)\s*",
    re.IGNORECASE,
)
_TESTS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Rule(NamedTuple):
    text: str
    metric: Metric
    label: str | None
    #: "low" or "high", for that end of the 95% interval.
    end: str | None
    sign: str
    limit: float


def add_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--require",
        action="append",
        type=_parse,
        default=[],
        metavar="RULE",
        help='exit with 3 unless this holds, such as "recall:fraud>=0.8" or "mcc.low>=0.6"; may be repeated',
    )


def _parse(text: str) -> Rule:
    try:
        if not (found := _RULE.fullmatch(text)):
            raise ValueError('It must be like "mcc>=0.6", in quotes so that the shell leaves it alone.')
        name, end, label, late_end, sign, number, percent = found.groups()
        end = end or late_end
        limit = float(Decimal(number) / (100 if percent else 1))
        rule = Rule(text.strip(), _metric(name.lower()), label and label.strip(), end and end.lower(), sign, limit)
        if rule.label is not None and not rule.metric.is_per_class:
            raise ValueError(f"{name} is not a score of one class.")
        if not rule.metric.is_of_sweep:
            rule.metric.check_arguments()
        if rule.end and (rule.metric.method in COUNTS or (rule.metric.is_of_sweep and not rule.metric.is_per_class)):
            raise ValueError(f"{name} has no interval.")
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no rule. {error}") from None
    return rule


def _metric(name: str) -> Metric:
    with suppress(InputError):
        return Metric.of_sweep(name)
    return Metric.parse(name)


def check(rules: Sequence[Rule], has_matrix: bool, has_sweep: bool) -> None:
    for rule in rules:
        if rule.metric.is_of_sweep and not has_sweep:
            raise UsageError(f"{rule.text!r} needs the scores at every threshold. Use crosstally sweep.")
        if not rule.metric.is_of_sweep and not has_matrix:
            raise UsageError(f"{rule.text!r} needs a threshold. Choose one with --best, --cheapest or --at.")
        if not rule.metric.is_of_sweep and rule.metric.is_per_class and rule.label is None and not has_sweep:
            name = rule.metric.method
            raise UsageError(f"{rule.text!r} has a value for each class. Write {name}:CLASS, or macro_{name}.")


def unmet(
    rules: Sequence[Rule],
    cm: ConfusionMatrix | None,
    sweep: Sweep | None,
    frequencies: bool | None,
    *tables: LabelMetrics | Sweep | None,
) -> tuple[str, ...]:
    """A score that is undefined, or cannot be had, meets no rule. The classes of multilabel `tables` are labels."""
    swept = next((table for table in tables if isinstance(table, Sweep)), None)
    labels = next((table for table in tables if isinstance(table, LabelMetrics)), None)
    lines = []
    for rule in rules:
        try:
            if swept is not None and rule.metric.method in RANKINGS:
                value = _value(rule, cm, swept, frequencies)
            elif labels is not None and rule.metric.method in PER_CLASS:
                value = _of_labels(rule, labels)
            else:
                value = _value(rule, cm, sweep, frequencies)
        except InputError as error:
            if isinstance(error, NoIntervalError):
                reason = error._worded(as_flag)
            else:
                reason = error.problem
            lines.append(f"{rule.text}, because it cannot be scored: {reason}")
        else:
            if not _TESTS[rule.sign](value, rule.limit):
                digits = next((n for n in (4, 8) if not _TESTS[rule.sign](float(f"{value:.{n}g}"), rule.limit)), 17)
                lines.append(
                    f"{rule.text}, because it is {'undefined' if math.isnan(value) else f'{value:.{digits}g}'}"
                )
    return tuple(lines)


def _of_labels(rule: Rule, labels: LabelMetrics) -> Any:
    if rule.end:
        raise InputError("the scores of a multilabel table have no interval.")
    if rule.metric.is_per_class:
        metric = rule.metric.given(label=among(rule.label, labels.labels))
    else:
        metric = rule.metric
    return metric(labels)


def _value(rule: Rule, cm: Any, sweep: Any, frequencies: bool | None) -> Any:
    metric = rule.metric
    label = among(rule.label, (sweep or cm).labels)
    if not metric.is_of_sweep:
        if metric.is_per_class:
            metric = metric.given(label=sweep.positive if label is None else label)
        if rule.end:
            return getattr(cm.interval(metric.method, frequencies=frequencies, **metric.arguments), rule.end)
        return metric(cm)
    if rule.end and label is None and sweep.positive is None:
        raise InputError("a mean over classes or labels has no interval. Name one, as in roc_auc:0.low.")
    if rule.end:
        return getattr(sweep.interval(metric.method, label=label, frequencies=frequencies), rule.end)
    if metric.method not in RANKINGS:
        return metric(sweep)
    # On a grid, the rule must hold for whatever the exact value is.
    average = metric.average or (sweep._overall if label is None else None)
    low, high = sweep.bounds(metric.method, label=label, average=average)
    return high if "<" in rule.sign else low

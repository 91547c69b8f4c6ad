"""``--require``: rules that a result must meet, so that a pipeline can gate a release on them."""

import argparse
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, Protocol

from .._core.errors import InputError
from .._render.slices import slice_names
from .._results.comparison import Comparison
from .._results.leaderboard import Leaderboard
from .._results.matrix import ConfusionMatrix
from .._results.sweep import Sweep
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import COUNTS, OF_CLASSES, PER_CLASS, Metric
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
#: The numbers of rows that every result has.
_SIZES = ("total", "dropped", "defaulted")
_OF_A_COMPARISON = ("difference", "p_value", "a", "b")
#: A rule that many slices fail names this many of them.
_NAMED_SLICES = 10


class Rule(NamedTuple):
    text: str
    name: str
    #: None for a number of rows, or a figure of a comparison.
    metric: Metric | None
    label: str | None
    #: "low" or "high", for that end of the interval.
    end: str | None
    sign: str
    limit: float


def add_arguments(group: argparse._ActionsContainer, is_comparison: bool = False) -> None:
    examples = '"difference.low>=-0.005"' if is_comparison else '"recall:fraud>=0.8", "mcc.low>=0.6"'
    purposes = {
        "--require": f'exit with 3 unless this holds, such as {examples} or "dropped<100"; may be repeated',
        "--require-each": "exit with 3 unless this holds in every slice; may be repeated",
    }
    for flag, purpose in purposes.items():
        parse = partial(_parse, is_comparison)
        group.add_argument(flag, action="append", type=parse, default=[], metavar="RULE", help=purpose)


def _parse(is_comparison: bool, text: str) -> Rule:
    try:
        if not (found := _RULE.fullmatch(text)):
            raise ValueError('It must be like "mcc>=0.6", in quotes so that the shell leaves it alone.')
        name, end, label, late_end, sign, number, percent = found.groups()
        name = name.lower()
        end = end or late_end
        limit = float(Decimal(number) / (100 if percent else 1))
        if name in _SIZES and percent:
            raise ValueError(f"{name} is a number of rows, and no share.")
        metric = _metric(name, is_comparison)
        if label is not None and not (metric and metric.is_per_class):
            raise ValueError(f"{name} is not a score of one class.")
        if metric and limit > 1 == metric.limits[1]:
            raise ValueError(f"{name} is at most 1. For a percentage, write {number}%.")
        if end and not _has_interval(name, metric):
            raise ValueError(f"{name} has no interval.")
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no rule. {error}") from None
    return Rule(text.strip(), name, metric, label and label.strip(), end and end.lower(), sign, limit)


def _metric(name: str, is_comparison: bool) -> Metric | None:
    if name in _SIZES or (is_comparison and name in _OF_A_COMPARISON):
        return None
    if is_comparison:
        raise ValueError(f"A comparison has {', '.join((*_OF_A_COMPARISON, *_SIZES))}. Name its metric in --metric.")
    with suppress(InputError):
        return Metric.of_sweep(name)
    metric = Metric.parse(name)
    metric.check_arguments()
    return metric


def _has_interval(name: str, metric: Metric | None) -> bool:
    if metric is None:
        return name == "difference"
    if metric.is_of_sweep:
        return metric.has_sweep_interval
    return metric.method not in COUNTS


def check(arguments: argparse.Namespace, has_matrix: bool, has_sweep: bool, is_sliced: bool) -> None:
    if arguments.require_each and not is_sliced:
        raise UsageError("--require-each is a rule for every slice. Name those with --by, --periods or --bands.")
    for rule in (*arguments.require, *arguments.require_each):
        metric = rule.metric
        if metric is None:
            continue
        if metric.is_of_sweep and not has_sweep:
            raise UsageError(f"{rule.text!r} needs the scores at every threshold. Use crosstally sweep.")
        if not metric.is_of_sweep and not has_matrix:
            raise UsageError(f"{rule.text!r} needs a threshold. Choose one with --best, --cheapest, --top or --at.")
        if not metric.is_of_sweep and metric.is_per_class and rule.label is None and not has_sweep:
            name = metric.method
            raise UsageError(f"{rule.text!r} has a value for each class. Write {name}:CLASS, or macro_{name}.")


class Judged(Protocol):
    def value(self, rule: Rule) -> Any:
        """Raises an `InputError` if it cannot be had."""


class Scored(NamedTuple):
    """One model: its matrix, its sweep, or both."""

    cm: ConfusionMatrix | None
    sweep: Sweep | None
    frequencies: bool | None
    #: For a multilabel table: results whose classes are its labels.
    labels: LabelMetrics | Sweep | None = None
    labels_at_threshold: LabelMetrics | Sweep | None = None
    #: The false positive rate up to which a ROC AUC is taken.
    max_fpr: float | None = None

    def value(self, rule: Rule) -> Any:
        metric = rule.metric
        if metric is None:
            return getattr(self.sweep or self.cm, rule.name)
        if metric.is_of_sweep:
            is_by_label = isinstance(self.labels, Sweep) and metric.method in OF_CLASSES
            return self._of_sweep(rule, metric, self.labels if is_by_label else self.sweep)
        labels = self.labels_at_threshold or self.labels
        if isinstance(labels, LabelMetrics) and metric.method in PER_CLASS:
            return _of_labels(rule, metric, labels)
        assert self.cm is not None
        if metric.is_per_class:
            label = among(rule.label, self.cm.labels)
            metric = metric.given(label=self.sweep.positive if self.sweep and label is None else label)
        if rule.end:
            return getattr(self.cm.interval(metric.method, frequencies=self.frequencies, **metric.arguments), rule.end)
        return metric(self.cm)

    def _of_sweep(self, rule: Rule, metric: Metric, sweep: Any) -> Any:
        label = among(rule.label, sweep.labels)
        max_fpr = self.max_fpr if metric.method == "roc_auc" else None
        if rule.end and max_fpr is not None:
            raise InputError("a partial AUC has no interval.")
        if rule.end and label is None and sweep.positive is None and metric.is_per_class:
            raise InputError("a mean over classes or labels has no interval. Name one, as in roc_auc:0.low.")
        if rule.end:
            return getattr(sweep.interval(metric.method, label=label, frequencies=self.frequencies), rule.end)
        # On a grid, the rule must hold for whatever the exact value is.
        average = metric.average or (sweep._overall if label is None and metric.is_per_class else None)
        low, high = sweep.bounds(metric.method, label=label, average=average, max_fpr=max_fpr)
        return high if "<" in rule.sign else low


def _of_labels(rule: Rule, metric: Metric, labels: LabelMetrics) -> Any:
    if rule.end:
        raise InputError("the scores of a multilabel table have no interval.")
    if metric.is_per_class:
        metric = metric.given(label=among(rule.label, labels.labels))
    return metric(labels)


class Compared(NamedTuple):
    """Several models. Among slices, a p-value is the one that allows for their number."""

    result: Comparison | Leaderboard

    def value(self, rule: Rule) -> Any:
        result = self.result
        if isinstance(result, Leaderboard):
            return getattr(result.best.matrix, rule.name)
        if rule.name in _SIZES:
            return getattr(result.matrix_a, rule.name)
        if rule.name == "p_value" and result.adjusted_p_value is not None:
            return result.adjusted_p_value
        return getattr(result, rule.end or rule.name)


def check_for_a_ranking(arguments: argparse.Namespace) -> None:
    for rule in (*arguments.require, *arguments.require_each):
        if rule.name not in _SIZES:
            raise UsageError(f"{rule.text!r} is a rule for two models, but there are more.")


def unmet(rules: Sequence[Rule], judged: Judged) -> tuple[str, ...]:
    """A score that is undefined, or cannot be had, meets no rule."""
    return tuple(f"{rule.text}, because {reason}" for rule in rules if (reason := _why_unmet(rule, judged)))


def unmet_in_slices(rules: Sequence[Rule], keys: Iterable[Any], judged: Callable[[Any], Judged]) -> tuple[str, ...]:
    lines = []
    for rule in rules:
        if rule.name == "defaulted":
            raise UsageError("Only all the rows together have a number of defaulted ids. Use --require.")
        reasons = {key: reason for key in keys if (reason := _why_unmet(rule, judged(key)))}
        named = list(reasons)[:_NAMED_SLICES]
        for key, name in zip(named, slice_names(named), strict=True):
            lines.append(f"{rule.text} in the slice {name}, because {reasons[key]}")
        if len(named) < len(reasons):
            lines.append(f"{rule.text} in {len(reasons) - len(named):,} more slices")
    return tuple(lines)


def _why_unmet(rule: Rule, judged: Judged) -> str | None:
    try:
        value = judged.value(rule)
    except NoIntervalError as error:
        return f"it cannot be scored: {error._worded(as_flag)}"
    except InputError as error:
        return f"it cannot be scored: {error.problem}"
    if _TESTS[rule.sign](value, rule.limit):
        return None
    if math.isnan(value):
        return "it is undefined"
    if rule.name in _SIZES:
        return f"it is {value:,}"
    digits = next((n for n in (4, 8) if not _TESTS[rule.sign](float(f"{value:.{n}g}"), rule.limit)), 17)
    return f"it is {value:.{digits}g}"

"""The flags that name a metric."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import InputError
from .._core.types import Label
from .._files.text.tokens import Word
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from .._scoring.names import Metric, several


def add_arguments(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument(
        "--metric", metavar="NAME", help=f"the metric {purpose}: accuracy, mcc, macro_f1, a sweep's roc_auc, ..."
    )
    parser.add_argument("--label", help="the class for a metric such as recall")
    parser.add_argument(
        "--frequencies",
        action=argparse.BooleanOptionalAction,
        help="whether weights that are whole numbers count rows, or are sampling weights",
    )


def among(word: str | None, labels: Sequence[Label]) -> Label | None:
    """A label from the command line, typed like the classes."""
    if word is None:
        return None
    return Word(word).among(labels)


def check(arguments: argparse.Namespace, sliced: bool, parse: Callable[..., Metric]) -> None:
    """Refuse what would otherwise fail, or do nothing, after a long count."""
    if not sliced and (arguments.metric or arguments.label) and (parse == Metric.of_sweep or not arguments.metric):
        raise InputError(
            "--metric and --label choose the score of each slice.", "count with --by or --axis", "leave them out"
        )
    if arguments.metric:
        label = {}
        if arguments.label is not None:
            label = {"label": arguments.label}
        named = parse
        if parse == Metric.scalar:
            named = Metric.parse
        for name, given in several(arguments.metric.split(","), named, label).items():
            parse(name, **given)


def of_matrix(arguments: argparse.Namespace, cm: ConfusionMatrix) -> dict[str, Metric]:
    """The metrics that a report without slices is to add, by their names."""
    if not arguments.metric:
        return {}
    label = {}
    if arguments.label is not None:
        label = {"label": among(arguments.label, cm.labels)}
    named = several(arguments.metric.split(","), Metric.parse, label)
    return {name: Metric.scalar(name, **given) for name, given in named.items()}


def of_slices(arguments: argparse.Namespace, groups: Groups) -> tuple[list[str], dict[str, Any]]:
    """The names of the metrics, and their arguments."""
    names, given = (arguments.metric.split(","), {}) if arguments.metric else groups._shown_metrics()
    if arguments.label is None:
        return names, given
    names = names if arguments.metric else [name.removeprefix("macro_") for name in names]
    return names, {"label": among(arguments.label, groups.total().labels)}

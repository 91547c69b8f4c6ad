"""The flags that name a metric."""

import argparse
from collections.abc import Sequence

from .._core.types import Label
from .._files.tokens import from_words
from .._scoring.names import Metric


def add_arguments(parser: argparse._ActionsContainer, purpose: str) -> None:
    parser.add_argument(
        "--metric", metavar="NAME", help=f"the metric {purpose}: accuracy (default), mcc, macro_f1, ..."
    )
    parser.add_argument("--label", help="the class for a metric such as recall")
    parser.add_argument("--frequencies", action="store_true", help="weights count rows, so intervals and tests hold")


def among(word: str | None, labels: Sequence[Label]) -> Label | None:
    """A label from the command line, typed like the classes."""
    return None if word is None else from_words([word], isinstance(labels[0], str) if labels else None)[0]


def chosen(arguments: argparse.Namespace, labels: Sequence[Label]) -> Metric:
    label = {} if arguments.label is None else {"label": among(arguments.label, labels)}
    return Metric.scalar(arguments.metric or "accuracy", **label)


def of_each_label(arguments: argparse.Namespace, classes: Sequence[Label]) -> Metric:
    """For a multilabel table, where the default is each label's F1."""
    if arguments.metric is None and arguments.label is None and 1 in classes:
        return Metric.scalar("f1", label=classes[classes.index(1)])
    return chosen(arguments, classes)

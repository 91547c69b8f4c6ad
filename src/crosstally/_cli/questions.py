"""The flags that name one model, and the call that they stand for."""

import argparse
import re
from collections.abc import Callable
from typing import Any

from .._api.count_files import check_score
from .._files.text.tokens import meanings
from .._inputs.times import as_time
from .._results.groups import total_of
from . import inputs, slicing
from .arguments import Once, at_least


def _ranks(text: str) -> list[int]:
    return list(map(at_least(1), text.split(",")))


def add_columns(group: argparse._ActionsContainer, flag: str, purpose: str, **more: Any) -> None:
    group.add_argument(flag, action="extend", type=_names, metavar="A,B", help=f"the columns {purpose}", **more)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _threshold(text: str) -> float | dict[Any, float]:
    """The name of a slice stands for the text, and for any number or date that it spells."""
    try:
        if "=" not in text:
            return float(text)
        thresholds: dict[Any, float] = {}
        for name, value in re.findall(r"(.*?)=\s*([-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf))\s*(?:,|$)", text) or [("", "")]:
            time = as_time(name)
            keys = [*meanings(name.strip()), *([time.date(), time] if time else [])]
            if name.strip() in thresholds:
                raise argparse.ArgumentTypeError(f"{text!r} has two thresholds for {name.strip()!r}")
            thresholds |= dict.fromkeys(keys, float(value))
        return thresholds
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or a list such as DE=0.4,FR=0.7") from None


def add_model(
    parser: argparse.ArgumentParser, is_required: bool, needs_truth: bool = True
) -> argparse._ActionsContainer:
    """Returns the group of flags that name the predictions."""
    inputs.add_files(parser, is_required and needs_truth)
    predictions = parser.add_mutually_exclusive_group(required=is_required)
    predictions.add_argument(
        "--pred",
        action=Once,
        metavar="COLUMN",
        help="the predicted labels; with --axis -1, it and --truth may list a column for each label",
    )
    predictions.add_argument(
        "--score", action=Once, metavar="COLUMN", help="in place of --pred: one score a row, with --threshold"
    )
    predictions.add_argument(
        "--scores",
        action=Once,
        metavar="A,B,C",
        help="in place of --pred: a column of scores for each class, or one column of lists",
    )
    parser.add_argument(
        "--threshold",
        type=_threshold,
        metavar="T",
        help="predict --positive where the score is T or more; with slices also one for each, as DE=0.4,FR=0.7",
    )
    return predictions


def add_question(parser: argparse.ArgumentParser) -> None:
    """The flags beside those of `add_model` that say what to count."""
    parser.add_argument(
        "--top-k",
        action="extend",
        type=_ranks,
        metavar="K",
        help="with --scores: also the top-K accuracy; may be repeated",
    )
    parser.add_argument(
        "--tags",
        nargs="?",
        const=True,
        metavar="SEPARATOR",
        help="the labels are sets of tags: lists, or text with this between them",
    )
    slicing.add_slices(parser)
    inputs.add_options(parser)


def answer(
    function: Callable[..., Any],
    arguments: argparse.Namespace,
    slices: dict[str, Any],
    positive: str | None,
    counts_of: Callable[[Any], Any] = total_of,
) -> Any:
    """Call a function that takes the arguments of `count`, and with `slices` those of `count_by`."""
    if correct := getattr(arguments, "correct", None):
        options = {"correct": correct, "threshold": arguments.threshold, "top_k": arguments.top_k}
        return inputs.call(function, arguments, None, [correct], positive, None, counts_of, **options, **slices)
    if arguments.scores is None:
        check_score(arguments.score, arguments.threshold)
    truth, predicted = inputs.label_columns(arguments, arguments.pred or arguments.score or arguments.scores)
    if arguments.scores and isinstance(predicted, str):
        predicted = predicted.split(",")
    return inputs.call(
        function,
        arguments,
        truth,
        [predicted] if isinstance(predicted, str) else predicted,
        positive,
        None,
        counts_of,
        **{"y_pred" if arguments.pred else "scores": predicted},
        threshold=arguments.threshold,
        top_k=getattr(arguments, "top_k", None),
        **slices,
    )

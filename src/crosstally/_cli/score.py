"""Score predictions against the truth."""

import argparse
from dataclasses import replace

from .._api.count_files import check_score
from .._api.counting import with_slices
from .._core.checks import check_top_k
from .._core.errors import InputError
from .._engine.overlap import check_overlap
from .._inputs.arguments import Arguments
from .._results.groups import Groups, kind_along
from .._results.matrix import ConfusionMatrix
from . import inputs, results
from .arguments import Once, UsageError, at_least
from .outputs import Outcome


def _ranks(text: str) -> list[int]:
    return list(map(at_least(1), text.split(",")))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    predictions = parser.add_mutually_exclusive_group(required=True)
    predictions.add_argument("--pred", action=Once, metavar="COLUMN", help="the predicted labels")
    predictions.add_argument("--score", action=Once, metavar="COLUMN", help="or one score a row, with --threshold")
    predictions.add_argument(
        "--scores", action=Once, metavar="A,B,C", help="or a column of scores for each class, or one of lists"
    )
    parser.add_argument("--threshold", type=float, metavar="T", help="predict --positive where the score is T or more")
    parser.add_argument(
        "--top-k",
        action="extend",
        type=_ranks,
        metavar="K",
        help="with --scores: also the top-K accuracy; may be repeated",
    )
    inputs.add_slices(parser)
    parser.add_argument(
        "--axis", type=int, metavar="N", help="or each position along this axis: -1 for multilabel tables, 0 for images"
    )
    inputs.add_options(parser)
    results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Outcome:
    sliced, top_k = arguments.by is not None or arguments.axis is not None, check_top_k(arguments.top_k)
    if arguments.axis is not None and (arguments.by is not None or arguments.flatten):
        raise UsageError("--axis goes with neither --by nor --flatten.")
    results.check(arguments, sliced)
    if arguments.scores is None:
        check_score(arguments.score, arguments.threshold)
    if top_k and sliced:
        raise InputError("--top-k is not counted for slices. Leave out either it, or --by and --axis.")
    scores = arguments.score if arguments.scores is None else arguments.scores.split(",")
    given, names = with_slices(
        Arguments(arguments.truth, arguments.pred, scores, None, arguments.weight, axis=arguments.axis),
        inputs.slices(arguments),
        True,
    )
    positive = None if arguments.diagnostic and arguments.threshold is None else arguments.positive
    counts = inputs.count(
        arguments,
        given,
        arguments.threshold,
        positive,
        lambda spec: replace(spec, third="slices" if sliced else None, top_k=top_k),
    )
    result = Groups._of(counts, names, kind_along(arguments.axis)) if sliced else ConfusionMatrix._of(counts)
    if not arguments.map:
        check_overlap(counts.total())
    return results.present(result, arguments)

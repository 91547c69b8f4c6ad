"""Score every threshold at once, and choose one."""

import argparse

from .._api.sweep import sweep
from . import inputs, slicing, sweep_results
from .arguments import Once
from .messages import Printout
from .results import add_shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    scores = parser.add_mutually_exclusive_group(required=True)
    scores.add_argument("--score", action=Once, metavar="COLUMN", help="a logit or a probability for each row")
    scores.add_argument(
        "--scores",
        action=Once,
        metavar="A,B,C",
        help="in place of --score: a column for each class, or one column of lists",
    )
    inputs.add_exact(parser)
    parser.add_argument(
        "--softmax",
        action=argparse.BooleanOptionalAction,
        help="whether the scores of the classes are logits; needed if any lies outside [0, 1]",
    )
    slicing.add_slices(parser)
    inputs.add_options(parser, ("raise", "drop"))
    add_shared(parser, "a curve, or the slices")
    sweep_results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Printout:
    slices = slicing.slices(arguments)
    sweep_results.check(arguments, bool(slices))
    truth, scores = inputs.label_columns(arguments, arguments.score or arguments.scores)
    if isinstance(scores, str):
        if arguments.score:
            scores = [scores]
        else:
            scores = scores.split(",")
    exact = "auto"
    if arguments.exact is not None:
        exact = arguments.exact
    result = inputs.call(
        sweep,
        arguments,
        truth,
        scores,
        arguments.positive,
        scores=scores,
        exact=exact,
        softmax=arguments.softmax,
        **slices,
    )
    return sweep_results.present(result, arguments)

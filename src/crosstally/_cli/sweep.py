"""Score every threshold at once, and choose one."""

import argparse
from dataclasses import replace

from .._api.sweep import sweep_kind
from .._inputs.arguments import Arguments
from .._results.sweep import Sweep
from . import inputs, sweep_results
from .arguments import Once
from .outputs import Outcome
from .results import add_shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    scores = parser.add_mutually_exclusive_group(required=True)
    scores.add_argument("--score", action=Once, metavar="COLUMN", help="a logit or a probability for each row")
    scores.add_argument("--scores", action=Once, metavar="A,B,C", help="or a column for each class, or one of lists")
    parser.add_argument(
        "--exact",
        action=argparse.BooleanOptionalAction,
        help="hold every score, or use the grid (default: exact up to 2^24 rows)",
    )
    parser.add_argument(
        "--softmax",
        action=argparse.BooleanOptionalAction,
        help="whether the scores of the classes are logits; needed if any lies outside [0, 1]",
    )
    inputs.add_options(parser, ("raise", "drop"))
    add_shared(parser, "a curve").add_argument(
        "--frequencies", action="store_true", help="weights count rows, so the interval holds"
    )
    sweep_results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Outcome:
    sweep_results.check(arguments)
    given = Arguments(
        arguments.truth, None, arguments.score or arguments.scores.split(","), None, arguments.weight, swept=True
    )
    kind = sweep_kind("auto" if arguments.exact is None else arguments.exact)
    counts = inputs.count(
        arguments, given, None, arguments.positive, lambda spec: replace(spec, sweep=kind, softmax=arguments.softmax)
    )
    return sweep_results.present(Sweep._of(counts), arguments)

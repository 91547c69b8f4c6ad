"""Score predictions against the truth."""

import argparse

from .._api.count_files import as_result
from .._files.request import Request
from . import inputs, results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    predictions = parser.add_mutually_exclusive_group(required=True)
    predictions.add_argument("--pred", metavar="COLUMN", help="the predicted labels")
    predictions.add_argument("--score", metavar="COLUMN", help="or one score a row, with --threshold")
    parser.add_argument("--threshold", type=float, metavar="T", help="predict --positive where the score is T or more")
    parser.add_argument("--by", metavar="COLUMN", help="also score each value of this column apart")
    inputs.add_options(parser)
    results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> str:
    sliced = arguments.by is not None
    results.check(arguments, sliced)
    columns = (arguments.truth, arguments.pred, arguments.score, arguments.threshold, arguments.by, arguments.weight)
    request = Request.check(*columns, threads=arguments.threads, quotes=arguments.quotes)
    positive = None if arguments.diagnostic and arguments.threshold is None else arguments.positive
    return results.present(
        as_result(inputs.count(arguments, request, "slices" if sliced else None, positive)), arguments
    )

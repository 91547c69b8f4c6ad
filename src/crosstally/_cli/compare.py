"""Test whether two models differ on the same rows."""

import argparse
import json

from .._core.errors import InputError
from .._files.request import Request
from .._results.comparison import compare_counts, third_column_for
from . import inputs, metrics
from .arguments import at_least
from .summary import comparison_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    parser.add_argument("--pred", action="append", required=True, metavar="COLUMN", help="twice: model A, then model B")
    metrics.add_arguments(parser, "to compare by")
    parser.add_argument("--level", type=float, default=0.95, help="of the interval (default: 0.95)")
    parser.add_argument("--resamples", type=at_least(2), default=2000, metavar="N", help="default: 2000")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    inputs.add_options(parser)


def run(arguments: argparse.Namespace) -> str:
    if len(arguments.pred) != 2:
        raise InputError("Give --pred twice: the predictions of model A, then those of model B.")
    if arguments.weight is not None and not arguments.frequencies:
        raise InputError("A test needs numbers of rows. If each weight counts identical rows, pass --frequencies.")
    a, b = arguments.pred
    third, reading = (
        third_column_for(metrics.chosen(arguments, ())),
        {"threads": arguments.threads, "quotes": arguments.quotes},
    )
    request = Request.check(arguments.truth, a, third=b, weight=arguments.weight, paired=True, **reading)
    counts = inputs.count(arguments, request, third)
    metric = metrics.chosen(arguments, counts.a.classes.labels)
    result = compare_counts(counts, metric, arguments.level, arguments.resamples, arguments.seed, arguments.frequencies)
    return json.dumps(comparison_summary(result), allow_nan=False) if arguments.json else result.report((a, b))

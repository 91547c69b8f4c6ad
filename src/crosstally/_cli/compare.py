"""Test whether two models differ on the same rows."""

import argparse
import json

from .._engine.cells import Cells
from .._files.request import request_for
from .._results.comparison import compare_cells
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
        raise ValueError("Give --pred twice: the predictions of model A, then those of model B.")
    if arguments.weight is not None and not arguments.frequencies:
        raise ValueError("A test needs numbers of rows. If each weight counts identical rows, pass --frequencies.")
    a, b = arguments.pred
    metrics.chosen(arguments, ())
    request = request_for(arguments.truth, a, None, None, b, arguments.weight, compared=True, threads=arguments.threads)
    cells = inputs.count(arguments, request)
    assert isinstance(cells, Cells)
    metric = metrics.chosen(arguments, cells.classes.labels)
    result = compare_cells(cells, metric, arguments.level, arguments.resamples, arguments.seed, arguments.frequencies)
    return json.dumps(comparison_summary(result), allow_nan=False) if arguments.json else result.report((a, b))

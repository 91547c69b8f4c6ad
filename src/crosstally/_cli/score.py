"""Score predictions against the truth."""

import argparse
from typing import Any

from .._api.count import count
from .._api.count_by import count_by
from .._render.report import Section
from .._results.groups import total_of
from . import examples, questions, results, slicing
from .arguments import Once, UsageError
from .messages import Printout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    predictions = questions.add_model(parser, is_required=True, needs_truth=False)
    predictions.add_argument(
        "--correct",
        action=Once,
        metavar="COLUMN",
        help="in place of --truth and --pred: 1 where the model is right, and 0 where not",
    )
    questions.add_question(parser)
    results.add_arguments(parser)
    examples.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Printout:
    if (arguments.truth is None) == (arguments.correct is None):
        raise UsageError("Give --truth with --pred, --score or --scores, or else --correct alone.")
    slices = slicing.slices(arguments)
    results.check(arguments, bool(slices))
    examples.check(arguments)
    shown: list[Section] = []

    def counted(truth: Any, **options: Any) -> Any:
        result = (count_by if slices else count)(truth, **options)
        if arguments.examples is not None:
            shown.extend(examples.sections(total_of(result), truth, options | {"columns": arguments.examples}))
        return result

    positive = None if arguments.diagnostic and arguments.threshold is None else arguments.positive
    return results.present(questions.answer(counted, arguments, slices, positive), arguments, shown)

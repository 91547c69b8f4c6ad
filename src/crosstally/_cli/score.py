"""Score predictions against the truth."""

import argparse

from .._api.count import count
from .._api.count_by import count_by
from . import questions, results, slicing
from .messages import Printout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    questions.add_model(parser, is_required=True)
    questions.add_question(parser)
    results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Printout:
    slices = slicing.slices(arguments)
    results.check(arguments, bool(slices))
    positive = None if arguments.diagnostic and arguments.threshold is None else arguments.positive
    return results.present(questions.answer(count_by if slices else count, arguments, slices, positive), arguments)

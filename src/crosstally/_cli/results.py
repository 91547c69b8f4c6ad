"""How a command prints, saves and draws a result."""

import argparse
import json
from pathlib import Path

from .._core.errors import InputError
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from . import metrics, pictures
from .arguments import at_least
from .summary import matrix_summary, slices_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high score or a positive test stands for")
    group = parser.add_argument_group("output")
    group.add_argument("--save", metavar="FILE", help="also save the result, for merge or crosstally.load")
    pictures.add_arguments(group, "the matrix, or the slices")
    group.add_argument("--normalize", action="store_true", help="draw the matrix as shares of each true class")
    group.add_argument("--max-classes", type=at_least(1), default=20, metavar="N", help="rows in the table of classes")
    group.add_argument("--max-slices", type=at_least(1), default=100, metavar="N", help="rows in the table of slices")
    metrics.add_arguments(group, "of each slice")
    group.add_argument("--diagnostic", action="store_true", help="report two classes as a diagnostic test")
    kind = group.add_mutually_exclusive_group()
    kind.add_argument("--prevalence", type=float, metavar="P", help="with --diagnostic: also predictive values at P")
    kind.add_argument("--agreement", action="store_true", help="with --diagnostic: the truth is only another test")


def check(arguments: argparse.Namespace, sliced: bool) -> None:
    """Refuse what would otherwise fail, or do nothing, after a long count."""
    if not sliced and (arguments.metric or arguments.label):
        raise InputError("--metric and --label choose the score of each slice. Count with --by, or leave them out.")
    if not arguments.diagnostic and (arguments.prevalence is not None or arguments.agreement):
        raise InputError("--prevalence and --agreement belong to --diagnostic. Pass that too.")
    if arguments.diagnostic and arguments.json:
        raise InputError("--diagnostic is a text report. Leave out either it or --json.")
    metrics.chosen(arguments, ())
    pictures.check(arguments.plot)
    for path in filter(None, (arguments.save, arguments.plot)):
        if not Path(path).resolve().parent.is_dir():
            raise InputError(f"{path!r} cannot be written: its folder does not exist.")


def present(result: ConfusionMatrix | Groups, arguments: argparse.Namespace) -> str:
    if arguments.save:
        result.save(arguments.save)
    cm, frequencies = result.total() if isinstance(result, Groups) else result, arguments.frequencies
    metric = metrics.chosen(arguments, cm.labels)
    asked = {"frequencies": frequencies, **metric.arguments}
    if arguments.plot and isinstance(result, Groups):
        pictures.write(
            arguments.plot, lambda ax: result.plot(metric.method, ax=ax, max_slices=arguments.max_slices, **asked)
        )
    elif arguments.plot:
        pictures.write(arguments.plot, lambda ax: cm.plot(ax, normalize=arguments.normalize))
    if arguments.json:
        slices = slices_summary(result, metric, frequencies) if isinstance(result, Groups) else {}
        return json.dumps(matrix_summary(cm, frequencies) | slices, allow_nan=False)
    if arguments.diagnostic:
        text = cm.diagnostic_report(
            positive=metrics.among(arguments.positive, cm.labels),
            prevalence=arguments.prevalence,
            reference=not arguments.agreement,
            frequencies=frequencies,
        )
    else:
        text = cm.report(arguments.max_classes, frequencies=frequencies)
    if isinstance(result, Groups):
        text += "\n\n" + result.table(metric.method, max_slices=arguments.max_slices, **asked)
    return text

"""How a command chooses a threshold, and prints, saves and draws a sweep."""

import argparse
import json
import math
from typing import Any

from .._core.errors import InputError
from .._render.page import page
from .._render.report import Section, as_text, matrix_sections
from .._render.sweep_plot import KINDS
from .._render.sweep_report import threshold_text
from .._results.groups import Groups
from .._results.sweep import Point, Sweep
from .._scoring.multilabel import LabelMetrics
from .._scoring.names import Metric
from .._scoring.swept import without_end
from . import inputs, metrics, outputs, pictures, results, rules
from .arguments import UsageError, pair
from .messages import Printout


def _metric(name: str) -> str:
    try:
        Metric.parse(name).check_arguments()
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name


def _constraint(text: str) -> tuple[str, float]:
    name, value = pair(text)
    try:
        _metric(without_end(name)[0])
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like precision=0.9") from None


def _costs(text: str) -> tuple[float, float]:
    try:
        false_alarm, miss = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not two numbers, such as 1,50") from None
    return false_alarm, miss


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing a threshold of a sweep")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        "--best", type=_metric, metavar="METRIC", help="the threshold with the best f1, mcc, recall, ..."
    )
    choice.add_argument(
        "--cheapest", type=_costs, metavar="FALSE_ALARM,MISS", help="the one with the lowest cost, given these two"
    )
    choice.add_argument("--at", type=float, metavar="T", help="this one")
    for flag in ("--at-least", "--at-most"):
        group.add_argument(
            flag,
            action="append",
            type=_constraint,
            default=[],
            metavar="METRIC=VALUE",
            help="a constraint on --best, such as precision=0.9 or precision.low=0.9; may be repeated",
        )
    group.add_argument("--curve", choices=KINDS, help="what --plot draws (default: pr)")


def has_choice(arguments: argparse.Namespace) -> bool:
    return any(flag is not None for flag in (arguments.best, arguments.cheapest, arguments.at))


def check(arguments: argparse.Namespace, sliced: bool) -> None:
    metrics.check(arguments, sliced, Metric.of_sweep)
    if sliced and arguments.curve:
        raise UsageError("With slices, --plot draws each one's score. Leave out --curve.")
    if (arguments.at_least or arguments.at_most) and arguments.best is None:
        raise UsageError("--at-least and --at-most constrain --best. Pass that too.")
    if arguments.curve and not arguments.plot:
        raise UsageError("--curve says what --plot draws. Pass that too.")
    rules.check(arguments.require, has_choice(arguments), True)
    outputs.check(arguments)


def _chosen(sweep: Sweep, arguments: argparse.Namespace) -> Point | None:
    if has_choice(arguments) and sweep.positive is None:
        raise InputError("A threshold is chosen for one class.", "name that class's column alone, in --score")
    if arguments.best:
        # Of two limits on one metric, the stricter comes last, and so is kept.
        at_least = dict(sorted(arguments.at_least))
        at_most = dict(sorted(arguments.at_most, reverse=True))
        return sweep.best(arguments.best, at_least=at_least, at_most=at_most, frequencies=arguments.frequencies)
    if arguments.cheapest:
        return sweep.cheapest(*arguments.cheapest)
    if arguments.at is None:
        return None
    return sweep.at(arguments.at)


def present(result: Sweep | Groups, arguments: argparse.Namespace) -> Printout:
    if arguments.save:
        result.save(arguments.save)
    sweep, labels = (result.total(), result._by_label) if isinstance(result, Groups) else (result, None)
    point = _chosen(sweep, arguments)
    frequencies = arguments.frequencies
    threshold = None if point is None else point.threshold
    sections = list[Section]()
    if arguments.html or not arguments.json:
        shown = result._overview if isinstance(result, Groups) else result._sections
        sections = shown(arguments.max_classes, frequencies)
    chosen: dict[str, Any] = {}
    tables: list[LabelMetrics | Sweep | None] = [labels]
    if point is not None:
        at_threshold: Any = point.matrix
        shown_there = matrix_sections(point.matrix, 2, frequencies)[1:]
        if isinstance(result, Groups) and labels is not None:
            at_threshold = result._at(point.threshold)
            shown_there = at_threshold._overview(arguments.max_classes, frequencies)[1:]
            tables.append(at_threshold._by_label)
        title = f"At the chosen threshold, {threshold_text(sweep._one, sweep._position(point.threshold))}:"
        sections += [Section([title]), *shown_there]
        finite = point.threshold if math.isfinite(point.threshold) else None
        chosen = {"threshold": finite, "matrix": at_threshold.to_dict(frequencies=frequencies)}
    unmet = rules.unmet(arguments.require, point and point.matrix, sweep, frequencies, *tables)
    if isinstance(result, Groups):
        return Printout(results.sliced(result, arguments, sections, chosen), unmet)
    if arguments.plot:
        pictures.write(arguments.plot, lambda ax: sweep.plot(arguments.curve or "pr", ax, threshold=threshold))
    if arguments.html:
        about = inputs.about(arguments)
        outputs.write_html(arguments.html, page("Every threshold", sections, sweep._plots(threshold), about))
    if arguments.json:
        return Printout(json.dumps(sweep.to_dict(frequencies=frequencies) | chosen, allow_nan=False), unmet)
    return Printout(as_text(sections), unmet)

"""How a command chooses a threshold, and prints, saves and draws a sweep."""

import argparse
import json
import math
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from .._core.errors import InputError
from .._render.page import page
from .._render.report import Section, as_text, matrix_sections
from .._render.summary import plain
from .._render.sweep_plot import KINDS
from .._render.sweep_report import budget_section, partial_auc_section, points_by_slice, threshold_text
from .._results.groups import Groups, total_of
from .._results.matrix import ConfusionMatrix
from .._results.sweep import Point, Sweep
from .._scoring.names import Metric
from .._scoring.separation import check_max_fpr
from .._scoring.swept import without_end
from . import inputs, metrics, outputs, pictures, results, rules
from .arguments import UsageError, at_least, pair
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


def _budget(text: str) -> dict[str, float]:
    try:
        if text.strip().endswith("%"):
            share = float(Decimal(text.strip()[:-1]) / 100)
            if 0 <= share <= 1:
                return {"share": share}
        return {"rows": at_least(0)(text)}
    except (InvalidOperation, argparse.ArgumentTypeError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of rows such as 500, or a share such as 0.1%"
        ) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing a threshold of a sweep")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        "--best", type=_metric, metavar="METRIC", help="the threshold with the best f1, mcc, recall, ..."
    )
    choice.add_argument(
        "--cheapest",
        type=_costs,
        metavar="FALSE_ALARM,MISS",
        help="the threshold with the lowest total cost, given the costs of these two errors",
    )
    choice.add_argument(
        "--top",
        type=_budget,
        metavar="ROWS",
        help="the lowest threshold that flags at most this many rows, such as 500 or 0.1%%",
    )
    choice.add_argument("--at", type=float, metavar="T", help="report the matrix at this threshold")
    examples = {"--at-least": "precision=0.9 or precision.low=0.9", "--at-most": "false_positive_rate=0.01"}
    for flag, example in examples.items():
        group.add_argument(
            flag,
            action="append",
            type=_constraint,
            default=[],
            metavar="METRIC=VALUE",
            help=f"a constraint on --best, such as {example}; may be repeated",
        )
    group.add_argument("--per-slice", action="store_true", help="choose a threshold for each slice or label")
    group.add_argument("--max-fpr", type=float, metavar="RATE", help="also the ROC AUC up to this false positive rate")
    group.add_argument("--curve", choices=KINDS, help="what --plot draws (default: pr)")


def has_choice(arguments: argparse.Namespace) -> bool:
    return any(flag is not None for flag in (arguments.best, arguments.cheapest, arguments.top, arguments.at))


def check(arguments: argparse.Namespace, sliced: bool) -> None:
    metrics.check(arguments, sliced, Metric.of_sweep)
    if sliced and arguments.curve:
        raise UsageError("With slices, --plot draws each one's score. Leave out --curve.")
    if (arguments.at_least or arguments.at_most) and arguments.best is None:
        raise UsageError("--at-least and --at-most constrain --best. Pass that too.")
    if arguments.curve and not arguments.plot:
        raise UsageError("--curve says what --plot draws. Pass that too.")
    if arguments.per_slice and not (sliced and has_choice(arguments)):
        raise UsageError(
            "--per-slice chooses a threshold for each slice. Name the slices, and --best, --cheapest or --top."
        )
    if arguments.max_fpr is not None:
        check_max_fpr(arguments.max_fpr)
    rules.check(arguments, has_choice(arguments), True, sliced)
    outputs.check(arguments)


def _chosen(sweep: Sweep, arguments: argparse.Namespace) -> Point:
    if sweep.positive is None:
        raise InputError("A threshold is chosen for one class.", "name that class's column alone, in --score")
    if arguments.best:
        # Of two limits on one metric, the stricter comes last, and so is kept.
        at_least = dict(sorted(arguments.at_least))
        at_most = dict(sorted(arguments.at_most, reverse=True))
        return sweep.best(arguments.best, at_least=at_least, at_most=at_most, frequencies=arguments.frequencies)
    if arguments.cheapest:
        return sweep.cheapest(*arguments.cheapest)
    if arguments.top:
        return sweep.top(**arguments.top)
    return sweep.at(arguments.at)


class _Choice(NamedTuple):
    """What a chosen threshold, or one for each slice, adds to the report and to its JSON."""

    sections: list[Section]
    summary: dict[str, Any]
    #: The matrices there: of all the rows, and of any slices.
    matrix: ConfusionMatrix | None = None
    slices: Groups | None = None
    threshold: float | None = None


def _finite(threshold: float) -> float | None:
    return threshold if math.isfinite(threshold) else None


def _choice(result: Sweep | Groups, arguments: argparse.Namespace) -> _Choice:
    if not has_choice(arguments):
        return _Choice([], {})
    frequencies = arguments.frequencies
    sweep = total_of(result)
    slices = None
    if isinstance(result, Groups) and arguments.per_slice:
        points = result._points(lambda own: _chosen(own, arguments))
        slices = result._at(points)
        listed = [{"group": plain(key), "threshold": _finite(point.threshold)} for key, point in points.items()]
        positions = {key: (result[key]._one, result[key]._position(point.threshold)) for key, point in points.items()}
        sections = [points_by_slice(positions, result._slicing.title), Section(["At these thresholds, all together:"])]
        choice = _Choice(sections, {"thresholds": listed}, slices.total())
    else:
        point = _chosen(sweep, arguments)
        title = f"At the chosen threshold, {threshold_text(sweep._one, sweep._position(point.threshold))}:"
        choice = _Choice(
            [Section([title])], {"threshold": _finite(point.threshold)}, point.matrix, None, point.threshold
        )
        if isinstance(result, Groups) and (result._by_label is not None or arguments.require_each):
            slices = result._at(point.threshold)
    if arguments.top and not arguments.per_slice:
        bounds = {name: sweep.bounds(name, **arguments.top) for name in ("precision", "recall", "lift")}
        choice.sections.insert(0, budget_section(point.matrix, sweep.positive, None if sweep.exact else bounds))
        choice.summary["budget_bounds"] = {name: plain(each) for name, each in bounds.items()}

    assert choice.matrix is not None
    if slices is not None and slices._by_label is not None:
        choice.sections.extend(slices._overview(arguments.max_classes, frequencies)[1:])
        choice.summary["matrix"] = slices.to_dict(frequencies=frequencies)
    else:
        choice.sections.extend(matrix_sections(choice.matrix, 2, frequencies)[1:])
        choice.summary["matrix"] = choice.matrix.to_dict(frequencies=frequencies)
    return choice._replace(slices=slices)


def _unmet(result: Sweep | Groups, choice: _Choice, arguments: argparse.Namespace) -> tuple[str, ...]:
    scored = rules.Scored(choice.matrix, total_of(result), arguments.frequencies, max_fpr=arguments.max_fpr)
    if not isinstance(result, Groups):
        return rules.unmet(arguments.require, scored)
    slices = choice.slices
    pooled = scored._replace(labels=result._by_label, labels_at_threshold=slices._by_label if slices else None)
    return rules.unmet(arguments.require, pooled) + rules.unmet_in_slices(
        arguments.require_each,
        result,
        lambda key: scored._replace(cm=slices[key] if slices else None, sweep=result[key]),
    )


def present(result: Sweep | Groups, arguments: argparse.Namespace) -> Printout:
    if arguments.save:
        result.save(arguments.save)
    sweep = total_of(result)
    choice = _choice(result, arguments)
    frequencies = arguments.frequencies
    sections = list[Section]()
    if arguments.html or not arguments.json:
        shown = result._overview if isinstance(result, Groups) else result._sections
        sections = shown(arguments.max_classes, frequencies)
    summary = choice.summary
    if arguments.max_fpr is not None:
        whole = sweep
        if isinstance(result, Groups) and isinstance(result._by_label, Sweep):
            whole = result._by_label
        options = {"average": whole._overall, "max_fpr": arguments.max_fpr}
        area = whole.roc_auc(**options)
        bounds = whole.bounds("roc_auc", **options)
        sections.append(partial_auc_section(arguments.max_fpr, area, None if whole.exact else bounds))
        summary |= {"partial_auc": {"max_fpr": arguments.max_fpr, "score": plain(area), "bounds": plain(bounds)}}
    sections += choice.sections
    unmet = _unmet(result, choice, arguments)
    if arguments.max_fpr is not None:
        unmet = tuple(line + f" (up to FPR {arguments.max_fpr:g})" * line.startswith("roc_auc") for line in unmet)
    if isinstance(result, Groups):
        return Printout(results.sliced(result, arguments, sections, summary), unmet)
    if arguments.plot:
        pictures.write(arguments.plot, lambda ax: sweep.plot(arguments.curve or "pr", ax, threshold=choice.threshold))
    if arguments.html:
        about = inputs.about(arguments)
        outputs.write_html(arguments.html, page("Every threshold", sections, sweep._plots(choice.threshold), about))
    if arguments.json:
        return Printout(json.dumps(sweep.to_dict(frequencies=frequencies) | summary, allow_nan=False), unmet)
    return Printout(as_text(sections), unmet)

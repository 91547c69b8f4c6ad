"""How a command prints, saves and draws a result."""

import argparse
import json
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._core.errors import InputError
from .._core.labels import show_some
from .._core.types import Invalid
from .._engine.rules.coding.check import check_labels
from .._files.text.tokens import from_words
from .._render.report import Section, are_verdicts, as_text, named_scores
from .._render.summary import with_named_scores
from .._results.groups import Groups, total_of
from .._results.matrix import ConfusionMatrix
from .._scoring.names import Metric
from . import inputs, metrics, outputs, pictures, rules
from .arguments import UsageError, at_least, pair
from .messages import Printout


def add_shared(parser: argparse.ArgumentParser, drawn: str) -> argparse._ArgumentGroup:
    """The flags that a sweep has too."""
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high score or a positive test stands for")
    group = parser.add_argument_group("output")
    group.add_argument("--save", metavar="FILE", help="also save the result, for merge or crosstally.load")
    pictures.add_arguments(group, drawn)
    outputs.add_html(group)
    rules.add_arguments(group)
    group.add_argument(
        "--max-classes", type=at_least(1), default=20, metavar="N", help="the most classes to print (default: 20)"
    )
    group.add_argument(
        "--max-slices", type=at_least(1), default=100, metavar="N", help="the most slices to print (default: 100)"
    )
    metrics.add_arguments(group, "to add or to show for each slice, or several with commas between")
    return group


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = add_shared(parser, "the matrix, or the slices")
    group.add_argument(
        "--map",
        action="append",
        type=pair,
        default=[],
        metavar="OLD=NEW",
        help="rename a class on both sides, merging those of one name; may be repeated",
    )
    group.add_argument("--normalize", action="store_true", help="draw the matrix as shares of each true class")
    group.add_argument("--diagnostic", action="store_true", help="report two classes as a diagnostic test")
    kind = group.add_mutually_exclusive_group()
    kind.add_argument("--prevalence", type=float, metavar="P", help="with --diagnostic: also predictive values at P")
    kind.add_argument("--agreement", action="store_true", help="with --diagnostic: the truth is only another test")


def check(arguments: argparse.Namespace, sliced: bool) -> None:
    """Refuse what would otherwise fail, or do nothing, after a long count."""
    metrics.check(arguments, sliced, Metric.scalar)
    if not arguments.diagnostic and (arguments.prevalence is not None or arguments.agreement):
        raise InputError("--prevalence and --agreement belong to --diagnostic. Pass that too.")
    if arguments.diagnostic and arguments.json:
        raise InputError("--diagnostic is a text report. Leave out either it or --json.")
    if arguments.diagnostic and arguments.html:
        raise UsageError("--diagnostic is a text report. Leave out either it or --html.")
    if len(set(arguments.map)) > len(dict(arguments.map)):
        raise UsageError("--map gives one class two names.")
    rules.check(arguments, True, False, sliced)
    outputs.check(arguments)


def _mapped(result: Any, renamed: list[tuple[str, str]], invalid: Invalid) -> Any:
    labels = total_of(result).labels
    olds = [metrics.among(old, labels) for old, _ in renamed]
    # The classes that get no name keep theirs, as text if the new names are words.
    words = [dict(zip(olds, (new for _, new in renamed), strict=True)).get(label, str(label)) for label in labels]
    names = dict(zip(labels, from_words(words, None), strict=True))
    mapped = result.relabel(names)
    cm = mapped
    if isinstance(mapped, Groups):
        cm = mapped.total()
    if absent := [old for old in olds if old not in labels]:
        problem = f"--map names {show_some(absent)}, but the classes are {show_some(labels)}."
        # A shard may lack a class. But one that is only predicted is most likely what the name was meant for.
        if ((cm.support() == 0) & (cm.fp() > 0)).any():
            raise InputError(problem, "check the spelling", "list every class in --labels")
        warnings.warn(problem, stacklevel=1)
    if not total_of(result)._counts.ordered:
        try:
            check_labels([cm._counts], invalid, [{}])
        except InputError:
            # A remedy must name the predictions as the files have them.
            check_labels([total_of(result)._counts], invalid, [{}])
            raise
    return mapped


def _check_only_accuracy(arguments: argparse.Namespace, sliced: bool) -> None:
    """For rows that say only whether each answer was right."""
    named = [rule.name for rule in (*arguments.require, *arguments.require_each) if rule.metric is not None]
    for name in (*named, *filter(None, (arguments.metric or "").split(","))):
        if name not in ("accuracy", "error_rate"):
            raise InputError(f"--correct tells only the accuracy, and not the {name}.")
    if arguments.diagnostic or arguments.map or (arguments.plot and not sliced):
        raise InputError("--correct has no classes for --diagnostic or --map, and no matrix for --plot to draw.")


def present(
    result: ConfusionMatrix | Groups, arguments: argparse.Namespace, examples: Sequence[Section] = ()
) -> Printout:
    """The `examples` go on a page only."""
    if are_verdicts(total_of(result)):
        _check_only_accuracy(arguments, isinstance(result, Groups))
    result = _mapped(result, arguments.map, getattr(arguments, "invalid", "raise")) if arguments.map else result
    if arguments.save:
        result.save(arguments.save)
    cm = total_of(result)
    frequencies = arguments.frequencies
    labels = result._by_label if isinstance(result, Groups) else None
    unmet = rules.unmet(arguments.require, rules.Scored(cm, None, frequencies, labels))
    if isinstance(result, Groups):
        unmet += rules.unmet_in_slices(
            arguments.require_each, result, lambda key: rules.Scored(result[key], None, frequencies)
        )
    diagnosis = None
    if arguments.diagnostic:
        diagnosis = cm.diagnostic_report(
            positive=metrics.among(arguments.positive, cm.labels),
            prevalence=arguments.prevalence,
            reference=not arguments.agreement,
            frequencies=frequencies,
        )
    if isinstance(result, Groups):
        return Printout(sliced(result, arguments, diagnosis=diagnosis, examples=examples), unmet)
    named = metrics.of_matrix(arguments, cm)
    if arguments.plot:
        pictures.write(arguments.plot, lambda ax: cm.plot(ax, normalize=arguments.normalize))
    if arguments.html:
        sections = [*cm._html_sections(arguments.max_classes, frequencies), named_scores(cm, named, frequencies)]
        outputs.write_html(arguments.html, cm._page([*sections, *examples], frequencies, inputs.about(arguments)))
    if arguments.json:
        summary = cm.to_dict(frequencies=frequencies)
        summary = with_named_scores(summary, cm, named, frequencies)
        return Printout(json.dumps(summary, allow_nan=False), unmet)
    report = diagnosis or cm.report(arguments.max_classes, frequencies=frequencies)
    return Printout("\n\n".join(filter(None, [report, as_text([named_scores(cm, named, frequencies)])])), unmet)


def sliced(
    groups: Groups,
    arguments: argparse.Namespace,
    overview: list[Section] | None = None,
    more: dict[str, Any] | None = None,
    diagnosis: str | None = None,
    examples: Sequence[Section] = (),
) -> str:
    """Draw and write what was asked for of slices, and give their text or JSON.

    An `overview` or a `diagnosis` takes the place of the report on the pooled rows, and `more` goes into the JSON.
    """
    names, given = metrics.of_slices(arguments, groups)
    chosen = list(groups._metrics(names, given).values())
    frequencies = arguments.frequencies
    if arguments.plot:
        pictures.write(arguments.plot, partial(groups._plot, chosen[0], arguments.max_slices, frequencies))
    if arguments.html:
        above = overview or groups._overview(arguments.max_classes, frequencies, as_page=True)
        threshold = (more or {}).get("threshold")
        page = groups._page(
            [*above, *examples], chosen, arguments.max_slices, frequencies, inputs.about(arguments), threshold
        )
        outputs.write_html(arguments.html, page)
    if arguments.json:
        return json.dumps(groups.to_dict(names, frequencies=frequencies, **given) | (more or {}), allow_nan=False)
    report = diagnosis or as_text(overview or groups._overview(arguments.max_classes, frequencies))
    return f"{report}\n\n{groups.table(names, max_slices=arguments.max_slices, frequencies=frequencies, **given)}"

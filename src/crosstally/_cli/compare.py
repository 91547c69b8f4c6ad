"""Test whether two models differ on the same rows, or rank three or more."""

import argparse
import json
import re
from itertools import takewhile
from typing import Any

from .._api.compare import compare, leaderboard
from .._api.count_files import check_score
from .._core.errors import InputError
from .._files.locations.stores import without_secrets
from .._files.scan import Scan
from .._files.text.tokens import Word
from .._render.page import page
from .._render.report import as_text
from .._results.comparison import Comparison
from .._results.leaderboard import Leaderboard
from .._results.sliced import BySlice
from .._scoring.names import OF_SWEEPS
from . import inputs, metrics, outputs, pictures, rules, slicing
from .arguments import UsageError, at_least
from .messages import Printout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser, needs_truth=False)
    models = parser.add_mutually_exclusive_group(required=True)
    models.add_argument(
        "--pred",
        action="append",
        metavar="COLUMN",
        help="a model's predictions: once for each model, or just once if each FILE is a model",
    )
    models.add_argument(
        "--score",
        action="append",
        metavar="COLUMN",
        help="in place of --pred: a model's scores, which are compared by ROC AUC or at a --threshold",
    )
    models.add_argument(
        "--correct",
        action="append",
        metavar="COLUMN",
        help="in place of --truth and --pred: 1 where a model is right, and 0 where not",
    )
    parser.add_argument(
        "--threshold",
        action="append",
        type=float,
        metavar="T",
        help="the threshold for --score: give it once, or once for each model",
    )
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high score stands for")
    inputs.add_exact(parser)
    slicing.add_slices(parser, along_an_axis=False)
    metrics.add_arguments(parser, "to compare by")
    parser.add_argument("--level", type=float, default=0.95, help="the confidence level (default: 0.95)")
    parser.add_argument(
        "--resamples", type=at_least(2), default=2000, metavar="N", help="the bootstrap's resamples (default: 2000)"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, help="the bootstrap's seed (default: 0)")
    group = parser.add_argument_group("output")
    pictures.add_arguments(group, "the difference, or each model's score")
    outputs.add_html(group)
    rules.add_arguments(group, is_comparison=True)
    inputs.add_options(parser)


def _shared(lists: list[list[str]]) -> int:
    """How many items all the lists begin with. Each keeps at least one of its own."""
    columns = list(zip(*lists, strict=False))[:-1]
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))


def _names_of(paths: list[str]) -> list[str]:
    """Each path without the folders and the endings that all of them have."""
    pieces = [re.split(r"([/\\])", without_secrets(path).rstrip("/\\")) for path in paths]
    before = _shared(pieces)
    endings = [re.split(r"(?=[./\\])", "".join(own[before:]))[::-1] for own in pieces]
    after = _shared(endings)
    return ["".join(own[after:][::-1]) for own in endings]


def _models(arguments: argparse.Namespace) -> tuple[dict[str, str], Scan]:
    """The column of each model by its name, and the table that has them."""
    columns = arguments.pred or arguments.score or arguments.correct
    files = arguments.files
    if len(columns) > 1:
        if len(set(columns)) < len(columns) > 2:
            raise InputError("A column is named twice among the models. Name each once.")
        return dict(zip(columns, columns, strict=True)), inputs.table_of(arguments)
    if len(files) < 2:
        problem = "A comparison needs two models."
        raise InputError(problem, "give --pred twice, or more often for a ranking", "name a FILE for each model")
    if len(set(names := _names_of(files))) < len(files):
        raise InputError("A file is named twice among the models. Name each once.")
    table = inputs.table_of(arguments, dict(zip(names, files, strict=True)), columns[0])
    return {each.name: each.title for each in table.runs}, table


def _counts_of(result: Comparison | Leaderboard | BySlice[Any]) -> Any:
    pooled = result.total() if isinstance(result, BySlice) else result
    if isinstance(pooled, Leaderboard):
        return pooled.best.matrix
    return pooled.matrix_a


def run(arguments: argparse.Namespace) -> Printout:
    if (arguments.truth is None) == (arguments.correct is None):
        raise UsageError("Give --truth with --pred or --score, or else --correct alone.")
    models, table = _models(arguments)
    thresholds = arguments.threshold
    # One column may be two models, at two thresholds.
    names = list(models) * (1 + (len(models) == 1))
    columns = [models[name] for name in names]
    metric = arguments.metric or ("roc_auc" if arguments.score and not thresholds else "accuracy")
    if metric not in OF_SWEEPS:
        check_score(arguments.score, thresholds)
    outputs.check(arguments)
    ranked = len(names) > 2
    rules.check(arguments, True, True, bool(arguments.by))
    if ranked:
        rules.check_for_a_ranking(arguments)
    given: dict[str, Any] = {"predictions": models} if ranked else {"pred_a": columns[0], "pred_b": columns[1]}
    if arguments.correct:
        given = {"correct": models if ranked else columns}
    result = inputs.call(
        leaderboard if ranked else compare,
        arguments,
        arguments.truth,
        columns,
        arguments.positive,
        table,
        _counts_of,
        **given,
        **slicing.slices(arguments),
        **{name: getattr(arguments, name) for name in ("level", "resamples", "seed", "frequencies")},
        **{} if arguments.label is None else {"label": Word(arguments.label)},
        metric=metric,
        exact="auto" if arguments.exact is None else arguments.exact,
        threshold=thresholds[0] if thresholds and len(thresholds) == 1 else thresholds,
    )
    return _present(result, (names[0], names[1]), ranked, arguments)


def _present(result: Any, names: tuple[str, str], ranked: bool, arguments: argparse.Namespace) -> Printout:
    is_sliced = isinstance(result, BySlice)
    unmet = rules.unmet(arguments.require, rules.Compared(result.total() if is_sliced else result))
    unmet += rules.unmet_in_slices(arguments.require_each, result, lambda key: rules.Compared(result[key]))

    def draw(ax: Any) -> Any:
        if ranked and not is_sliced:
            return result.plot(ax)
        return result.plot(ax=ax, names=names)

    sections = result._sections(names)
    if arguments.plot:
        pictures.write(arguments.plot, draw)
    if arguments.html:
        title = "Leaderboard" if ranked else "Two models"
        plots = {"Each model's score" if ranked else "The difference": draw}
        outputs.write_html(arguments.html, page(title, sections, plots, inputs.about(arguments)))
    if arguments.json:
        return Printout(json.dumps(result.to_dict(), allow_nan=False), unmet)
    return Printout(as_text(sections), unmet)

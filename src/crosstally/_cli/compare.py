"""Test whether two models differ on the same rows, or rank three or more."""

import argparse
import json

from .._api.compare import compare, leaderboard
from .._api.count_files import check_score
from .._core.errors import InputError
from .._files.text.tokens import Word
from .._render.page import page
from .._render.report import as_text
from .._scoring.names import RANKINGS
from . import inputs, metrics, outputs
from .arguments import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    models = parser.add_mutually_exclusive_group(required=True)
    models.add_argument("--pred", action="append", metavar="COLUMN", help="a model's predictions; once for each model")
    models.add_argument(
        "--score",
        action="append",
        metavar="COLUMN",
        help="or a model's one score a row: by ROC AUC, or at a --threshold",
    )
    parser.add_argument("--threshold", action="append", type=float, metavar="T", help="once, or once for each --score")
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high score stands for")
    inputs.add_exact(parser)
    inputs.add_slices(parser, along_an_axis=False)
    metrics.add_arguments(parser, "to compare by")
    parser.add_argument("--level", type=float, default=0.95, help="of the interval (default: 0.95)")
    parser.add_argument("--resamples", type=at_least(2), default=2000, metavar="N", help="default: 2000")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    outputs.add_html(parser)
    inputs.add_options(parser)


def run(arguments: argparse.Namespace) -> str:
    names, thresholds = arguments.pred or arguments.score, arguments.threshold
    if len(names) < 2:
        raise InputError("Give --pred twice, for model A and then model B, or more often for a ranking.")
    if len(set(names)) < len(names) > 2:
        raise InputError("A column is named twice among the models. Name each once.")
    metric = arguments.metric or ("roc_auc" if arguments.score and not thresholds else "accuracy")
    if metric not in RANKINGS:
        check_score(arguments.score, thresholds)
    outputs.check(arguments)
    ranked = len(names) > 2
    models = {"predictions": names} if ranked else {"pred_a": names[0], "pred_b": names[1]}
    result = inputs.call(
        leaderboard if ranked else compare,
        arguments,
        names,
        arguments.positive,
        **models,
        **inputs.slices(arguments),
        **{name: getattr(arguments, name) for name in ("level", "resamples", "seed", "frequencies")},
        **{} if arguments.label is None else {"label": Word(arguments.label)},
        metric=metric,
        exact="auto" if arguments.exact is None else arguments.exact,
        threshold=thresholds[0] if thresholds and len(thresholds) == 1 else thresholds,
    )
    sections = result._sections((names[0], names[1]))
    if arguments.html:
        title = "Leaderboard" if ranked else "Two models"
        outputs.write_html(arguments.html, page(title, sections, result._plots(), inputs.about(arguments)))
    return json.dumps(result.to_dict(), allow_nan=False) if arguments.json else as_text(sections)

"""``--examples``: a few rows of the commonest confusions. They may be private, so no page has them unasked."""

import argparse
from typing import Any

from .._api.mistakes import list_rows
from .._core.errors import show
from .._files.writing import records
from .._render.report import Section
from .._render.rows import rows_section
from .._results.matrix import ConfusionMatrix
from . import questions
from .arguments import UsageError

_CONFUSIONS = 5
_ROWS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    purpose = "to show on the page of --html, for a few rows of each of the commonest confusions"
    questions.add_columns(parser, "--examples", purpose, nargs="?", const=[])


def check(arguments: argparse.Namespace) -> None:
    if arguments.examples is None:
        return
    if not arguments.html:
        raise UsageError("--examples puts rows on the page of --html. Pass that too.")
    is_multilabel = arguments.axis not in (None, 0)
    if arguments.correct or arguments.map or is_multilabel or isinstance(arguments.threshold, dict):
        raise UsageError("--examples does not go with --correct, --map, a multilabel table or several thresholds.")


def sections(cm: ConfusionMatrix, truth: Any, options: dict[str, Any]) -> list[Section]:
    """`options` are those with which the matrix was counted, and the `columns` to show."""
    confusions = cm.most_confused(_CONFUSIONS)
    if not confusions:
        return []
    own = {name: value for name, value in options.items() if name not in ("by", "axis", "cluster", "top_k")}
    lists = list_rows(truth, cells=[confusion[:2] for confusion in confusions], limit=_ROWS, **own).lists
    return [
        rows_section(records(next(kept.tables())), f"Examples of {show(actual)} taken for {show(predicted)}:")
        for (actual, predicted, _), kept in zip(confusions, lists, strict=True)
    ]

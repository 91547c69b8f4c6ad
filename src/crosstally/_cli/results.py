"""How a command prints and saves a result."""

import argparse
import json
import math
from typing import Any

from .._matrix import ConfusionMatrix
from .arguments import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save", metavar="FILE", help="also save the result, for crosstally.load")
    parser.add_argument("--max-classes", type=at_least(1), default=20, metavar="N", help="rows in the report's table")


def present(cm: ConfusionMatrix, arguments: argparse.Namespace) -> str:
    if arguments.save:
        cm.save(arguments.save)
    return json.dumps(summary(cm), allow_nan=False) if arguments.json else cm.report(arguments.max_classes)


def _defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


def summary(cm: ConfusionMatrix) -> dict[str, Any]:
    scores = {
        "accuracy": cm.accuracy(),
        "balanced_accuracy": cm.balanced_accuracy(),
        "majority_baseline": cm.majority_baseline(),
        "chance_baseline": cm.chance_baseline(),
        "macro_f1": cm.f1(average="macro"),
        "mcc": cm.mcc(),
        "kappa": cm.kappa(),
    }
    per_class = {"support": cm.support(), "precision": cm.precision(), "recall": cm.recall(), "f1": cm.f1()}
    return {
        "total": cm.total,
        "dropped": cm.dropped,
        **{name: _defined(value) for name, value in scores.items()},
        "labels": cm.labels,
        "unanswered": cm.unanswered.tolist(),
        **{name: [_defined(value) for value in values.tolist()] for name, values in per_class.items()},
        "counts": cm.counts.tolist() if cm.has_cells else None,
    }

"""Results as JSON objects. An undefined value is null."""

import math
from typing import Any

from .._results.comparison import Comparison
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from .._scoring.names import Metric
from .._stats.intervals import has_rows, shown_intervals

_SCORES = ("accuracy", "balanced_accuracy", "majority_baseline", "chance_baseline", "macro_f1", "mcc", "kappa")


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _counts(cm: ConfusionMatrix) -> dict[str, Any]:
    per_class = {"support": cm.support(), "precision": cm.precision(), "recall": cm.recall(), "f1": cm.f1()}
    return {
        "total": cm.total,
        "dropped": cm.dropped,
        **{name: _defined(Metric.parse(name)(cm)) for name in _SCORES},
        "labels": cm.labels,
        "unanswered": cm.unanswered.tolist(),
        **{name: list(map(_defined, values.tolist())) for name, values in per_class.items()},
        "counts": cm.counts.tolist() if cm.has_cells else None,
    }


def matrix_summary(cm: ConfusionMatrix, frequencies: bool) -> dict[str, Any]:
    names = [name for name in _SCORES if not name.endswith("baseline")]
    found = shown_intervals(cm, list(map(Metric.parse, names)), frequencies)
    test = cm.baseline_test(frequencies=True).p_value if has_rows(cm._counts, frequencies) else None
    spans = {name: None if math.isnan(i.low) else [i.low, i.high] for name, i in zip(names, found, strict=True)}
    return _counts(cm) | {"intervals": spans, "majority_p_value": _defined(test)}


def slices_summary(groups: Groups, metric: Metric, frequencies: bool) -> dict[str, Any]:
    slices = [
        {
            "group": _defined(key),
            **dict(zip(("score", "low", "high"), map(_defined, found), strict=False)),
            **_counts(groups[key]),
        }
        for key, found in groups._scores(metric, None, frequencies).items()
    ]
    return {"metric": str(metric), "mean": _defined(groups._mean(metric)[0]), "groups": slices}


def comparison_summary(result: Comparison) -> dict[str, Any]:
    figures = {name: _defined(value) for name, value in result._asdict().items() if not name.startswith("matrix")}
    return figures | {"total": result.matrix_a.total, "dropped": result.matrix_a.dropped}

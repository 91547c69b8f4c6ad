"""Results as the plain values of JSON. An undefined value is None."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from .._core.labels import commonest
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.sweep_counts import SweepCounts
from .._stats.baselines import baseline_test
from .._stats.basis import Basis, NoIntervalError, basis_or_reason, independent
from .._stats.intervals import Interval, shown_intervals
from .report import are_verdicts

_SCORES = ("accuracy", "balanced_accuracy", "majority_baseline", "chance_baseline", "macro_f1", "mcc", "kappa")
_INVALID_VALUES = 20
#: JSON has no such numbers. Python's `float` and JavaScript's `Number` read this text.
_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}


def plain(value: Any) -> Any:
    """Also for the key of a slice, and for lists."""
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return _INFINITIES.get(value)
    return value


def counts_summary(cm: Metrics) -> dict[str, Any]:
    if are_verdicts(cm):
        return {
            "total": cm.total,
            "dropped": cm.dropped,
            "accuracy": plain(cm.accuracy()),
            "unanswered": cm.unanswered.sum().item(),
        }
    per_class = {"support": cm.support(), "precision": cm.precision(), "recall": cm.recall(), "f1": cm.f1()}
    return {
        "total": cm.total,
        "dropped": cm.dropped,
        **{name: plain(Metric.parse(name)(cm)) for name in _SCORES},
        "labels": list(cm.labels),
        "unanswered": cm.unanswered.tolist(),
        **{name: plain(values.tolist()) for name, values in per_class.items()},
        "counts": cm.counts.tolist() if cm.has_cells else None,
    }


def matrix_summary(cm: Metrics, frequencies: bool | None) -> dict[str, Any]:
    names = [name for name in _SCORES if not name.endswith("baseline")]
    if are_verdicts(cm):
        names = ["accuracy"]
    found = shown_intervals(cm, list(map(Metric.parse, names)), frequencies)
    basis = basis_or_reason(cm._counts, frequencies)
    test = None
    if not (isinstance(basis, NoIntervalError) or are_verdicts(cm)):
        test = baseline_test(cm, "majority", basis).p_value
    spans = dict(zip(names, map(_span, found), strict=True))
    known = cm._counts.invalid_values
    invalid_values = {}
    if known.keys() - {None}:
        invalid_values = {"offenders": plain(commonest(known, _INVALID_VALUES))}
    top = {f"top_{k}_accuracy": plain(cm.top_k_accuracy(k)) for k in cm._counts.top_k}
    trust = {"intervals": spans, "majority_p_value": plain(test), **basis_summary(cm._counts, basis)}
    rows = {}
    if cm._counts.weighted:
        rows = {"rows": cm._counts.counted_rows}
    return counts_summary(cm) | rows | defaulted_summary(cm.defaulted) | top | trust | invalid_values


def defaulted_summary(ids: float) -> dict[str, Any]:
    if not ids:
        return {}
    return {"defaulted": plain(ids)}


def _span(found: Interval) -> list[Any] | None:
    if math.isnan(found.low):
        return None
    return [plain(found.low), plain(found.high)]


def with_named_scores(
    summary: dict[str, Any], cm: Metrics, metrics: Mapping[str, Metric], frequencies: bool | None
) -> dict[str, Any]:
    """Each is under ``scores``, and also under its own name where the summary has nothing else of that name."""
    if not metrics:
        return summary
    found = dict(zip(metrics, shown_intervals(cm, list(metrics.values()), frequencies), strict=True))
    scores = {name: dict(zip(("score", "low", "high"), plain(each[:3]), strict=True)) for name, each in found.items()}
    return {name: each["score"] for name, each in scores.items()} | summary | {"scores": scores}


def basis_summary(counts: Counts | SweepCounts, basis: Basis | NoIntervalError) -> dict[str, Any]:
    if isinstance(basis, NoIntervalError):
        return {"independent": None, "no_intervals": basis._for_both_interfaces()}
    return {"independent": independent(counts, basis)}

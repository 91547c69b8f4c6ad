"""The scores of a multilabel table, which are averages over its labels and not over the classes 0 and 1."""

from typing import Any

from .._scoring.names import RANKINGS
from .._scoring.overall_metrics import Metrics
from .report import Section, columns_as_rows, heading
from .summary import plain
from .text import decimal, percent

_AVERAGES = ("macro", "micro", "weighted")


def sections(pooled: Metrics, labels: Metrics) -> list[Section]:
    size = f"{len(labels.labels):,} labels; {percent(pooled.accuracy())} of all cells are right"
    baseline = f"where a constant guess gets {percent(pooled.majority_baseline())}"
    columns = {"over the labels": list(_AVERAGES)}
    for title, method in (("precision", labels.precision), ("recall", labels.recall), ("F1", labels.f1)):
        columns[title] = [decimal(method(average=average)) for average in _AVERAGES]  # type: ignore[arg-type]
    return [Section([f"{size}, {baseline}", *heading(pooled)[1:]]), Section((), columns_as_rows(columns))]


def summary(pooled: dict[str, Any], labels: Metrics) -> dict[str, Any]:
    """The summary of the pooled cells, with the averages of the labels."""
    averages = {"macro_f1": plain(labels.f1(average="macro")), "micro_f1": plain(labels.f1(average="micro"))}
    return pooled | averages | {"intervals": pooled["intervals"] | {"macro_f1": None}}


def sweep_heading(labels: int) -> Section:
    return Section([f"{labels:,} labels, each swept apart. The means are the macro averages, and pooled is the micro."])


def sweep_summary(pooled: dict[str, Any], labels: dict[str, Any]) -> dict[str, Any]:
    """The summary of the pooled cells, with the two main scores as macro means over the labels."""
    averages = {name: labels[name] for name in (*RANKINGS, "bounds", "weighted")}
    return (
        pooled | averages | {"micro": {name: pooled[name] for name in RANKINGS}, "intervals": dict.fromkeys(RANKINGS)}
    )

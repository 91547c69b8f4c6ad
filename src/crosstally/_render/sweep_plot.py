"""The curves of a sweep. Each is drawn from a few thousand thresholds, however many there are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._scoring import ranking
from .._scoring.swept import Swept
from .canvas import COLOUR, PLAIN, axes
from .sweep_report import threshold_text

KINDS = ("pr", "roc", "calibration", "thresholds")
_POINTS = 2000
#: Scores from here on stand for infinity, as those of `nan_to_num` do, and would leave no room for the rest.
_FARTHEST = 1e38
_GUIDE = {"color": "0.45", "linestyle": "--", "linewidth": 1}


def plot_sweep(sweeps: Mapping[str, Swept], kind: str, ax: Any, title: str, marked: int | None = None) -> Any:
    """`sweeps` has a curve for each name. `marked` is the position of a threshold to point out on a single one."""
    ax = axes(ax, 5.8, 4.8 + 0.22 * (len(sweeps) // 2))
    handles = []
    for name, swept in sweeps.items():
        style = {"color": COLOUR} if len(sweeps) == 1 else {}
        handles += _DRAWINGS[kind](ax, swept, f"{name}: " * (len(sweeps) > 1), style, marked)
    if kind in ("roc", "calibration"):
        handles.append((ax.plot([0, 1], [0, 1], **_GUIDE)[0], "chance" if kind == "roc" else "calibrated"))
    if kind != "thresholds":
        ax.set_xlim(-0.02, 1.02)
    ax.set_ylim(-0.02, 1.02)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_title(title, loc="left", fontsize="medium", **PLAIN)
    # Matplotlib would leave out a name that begins with an underscore.
    legend = ax.legend([line for line, _ in handles], ["name"] * len(handles), frameon=False, ncols=2, fontsize="small",
                       loc="upper center", bbox_to_anchor=(0.5, -0.14))  # fmt: skip
    for text, (_, name) in zip(legend.get_texts(), handles, strict=True):
        text.set(text=name, **PLAIN)
    return ax


def _curve(ax: Any, swept: Swept, names: tuple[str, str], marked: int | None, **style: Any) -> tuple[Any, list[Any]]:
    metrics = list(map(swept.metric, names))
    positions = swept.thinned(_POINTS)
    x, y = (swept.curve(metric, positions) for metric in metrics)
    # Above every score the precision is undefined, so the curve is drawn level to there.
    if len(y) > 1 and np.isnan(y[-1]):
        y[-1:] = y[-2:-1]
    (line,) = ax.plot(x, y, **style)
    points = []
    if marked is not None:
        (point,) = ax.plot(*(swept.curve(metric, np.array([marked])) for metric in metrics), "o", color="#d94801")
        points.append((point, f"threshold {threshold_text(swept, marked)}"))
    return line, points


def _roc(ax: Any, swept: Swept, name: str, style: dict[str, Any], marked: int | None) -> list[Any]:
    line, points = _curve(ax, swept, ("false_positive_rate", "recall"), marked, **style)
    ax.set(xlabel="false positive rate", ylabel="recall (true positive rate)")
    return [(line, f"{name}ROC AUC {ranking.roc_auc(swept.histogram):.4f}"), *points]


def _precision_recall(ax: Any, swept: Swept, name: str, style: dict[str, Any], marked: int | None) -> list[Any]:
    line, points = _curve(ax, swept, ("recall", "precision"), marked, drawstyle="steps-post", **style)
    ax.set(xlabel="recall", ylabel="precision")
    if not name:
        prevalence = swept.histogram.positives.sum() / swept.counts.total
        points.append((ax.axhline(prevalence, **_GUIDE), f"prevalence {prevalence:.3g}"))
    return [
        (line, f"{name}{'AP' if name else 'average precision'} {ranking.average_precision(swept.histogram):.4f}"),
        *points,
    ]


def _calibration(ax: Any, swept: Swept, name: str, style: dict[str, Any], marked: int | None) -> list[Any]:
    table = ranking.calibration(swept.histogram, swept.probabilities, 10)
    (line,) = ax.plot(table.predicted, table.observed, **style)
    sizes = 10 + 150 * np.sqrt(table.rows / table.rows.sum())
    ax.scatter(table.predicted, table.observed, sizes, color=line.get_color(), clip_on=False, zorder=3)
    ax.set(xlabel="mean score (larger points have more rows)", ylabel="share of positives")
    return [(line, f"{name}calibration error {table.error:.3g}")]


def _against_thresholds(ax: Any, swept: Swept, name: str, style: dict[str, Any], marked: int | None) -> list[Any]:
    positions = swept.thinned(_POINTS)[:-1]
    positions = positions[abs(swept.histogram.thresholds[positions]) < _FARTHEST]
    x = swept.histogram.thresholds[positions]
    lines = []
    for metric in ("f1",) if name else ("precision", "recall", "f1"):
        (line,) = ax.plot(x, swept.curve(swept.metric(metric), positions), drawstyle="steps-pre")
        lines.append((line, name + metric.replace("f1", "F1")))
    if marked is not None and marked < swept.size:
        lines.append((ax.axvline(swept.threshold(marked), **_GUIDE), f"threshold {threshold_text(swept, marked)}"))
    ax.set(xlabel="threshold", ylabel="score")
    return lines


_DRAWINGS = {"roc": _roc, "pr": _precision_recall, "calibration": _calibration, "thresholds": _against_thresholds}

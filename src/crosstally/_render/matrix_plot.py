"""The matrix as a grid, or with many classes its worst confusions."""

from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.extras import require
from .._scoring.outcomes import divide
from .._scoring.overall_metrics import Metrics
from .canvas import PLAIN, axes, bars
from .text import amount, namer, percent

_CONFUSIONS = 20


def plot_matrix(cm: Metrics, ax: Any, normalize: bool, max_classes: int) -> Any:
    cells = cm._cells("plot")
    if not cm.labels:
        raise InputError("There is nothing to plot: no rows were counted.")
    if len(cm.labels) > max_classes:
        ax = _confusions(cm, ax, normalize)
        subject = f"Most frequent confusions among {len(cm.labels):,} classes\n"
    else:
        shown = cells
        if cm.unanswered.any():
            shown = np.column_stack([cells, cm.unanswered])
        ax = _grid(cm, shown, ax, normalize)
        subject = ""
    scores = f"Accuracy {percent(cm.accuracy())}, balanced {percent(cm.balanced_accuracy())}"
    ax.set_title(
        subject + scores + (f"\n{cm.dropped:,} rows dropped" if cm.dropped else ""), fontsize="medium", **PLAIN
    )
    return ax


def _short(value: float) -> str:
    """At most seven characters."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _share(value: float) -> str:
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}".replace("100.0", "100")


def _grid(cm: Metrics, counts: Any, ax: Any, normalize: bool) -> Any:
    colours = require("matplotlib.colors", "plot")
    names = list(map(namer(cm.labels, 24), cm.labels))
    if normalize:
        values = np.nan_to_num(divide(counts, cm.support()[:, None]))
    else:
        values = counts.astype(float)
    texts = {at: (_share if normalize else _short)(values[at]) for at in zip(*counts.nonzero(), strict=True)}
    size = counts.shape[1]
    longest = max(map(len, names))
    if size <= 5:
        font = 11
    else:
        font = 8 if size <= 12 else 6
    cell = max(2.4 / size, font / 105 * (max(map(len, texts.values()), default=1) + 1))
    slanted = longest * 0.085 > cell
    ax = axes(ax, 1.9 + cell * size + 0.08 * longest, 1.1 + cell * len(names) + 0.06 * longest * slanted)
    if normalize:
        scale = colours.Normalize(0, 1)
    else:
        # On a linear scale, a class of 1 in 1,000 would be as white as an empty cell.
        least = values[values > 0].min() if values.any() else 1
        scale = colours.LogNorm(least / 4, max(values.max(), 4 * least))
    image = ax.imshow(np.ma.masked_equal(values, 0), cmap="Blues", norm=scale)
    bar = ax.figure.colorbar(
        image, ax=ax, shrink=0.8, format=lambda value, _: f"{value:.0%}" if normalize else _short(value)
    )
    bar.set_label(
        "share of the true class" if normalize else "weight (log scale)" if cm._counts.weighted else "rows (log scale)"
    )
    bar.minorticks_off()
    if size <= 5:
        texts = dict.fromkeys(np.ndindex(counts.shape), "0") | texts
    for at, text in texts.items():
        colour = "black"
        if values[at] and scale(values[at]) > 0.6:
            colour = "white"
        ax.text(at[1], at[0], text, ha="center", va="center", color=colour, fontsize=font, **PLAIN)
    slant = {}
    if slanted:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(size), [*names, "no answer" if slanted else "no\nanswer"][:size], **slant, **PLAIN)
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set(xlabel="predicted", ylabel="truth")
    return ax


def _confusions(cm: Metrics, ax: Any, normalize: bool) -> Any:
    name = namer(cm._counts.classes.labels, 24)
    errors = [(truth, name(pred), count) for truth, pred, count in cm.most_confused(_CONFUSIONS)]
    errors += [(cm.labels[i], "no answer", cm.unanswered[i].item()) for i in cm.unanswered.nonzero()[0]]
    errors = sorted(errors, key=lambda error: -error[2])[:_CONFUSIONS]
    values = [count / cm.support(label=truth) if normalize else count for truth, _, count in errors]
    names = [f"{name(truth)} \N{RIGHTWARDS ARROW} {pred}" for truth, pred, _ in errors]
    ax = bars(ax, names, values, list(map(_share if normalize else amount, values)))
    ax.set(xlabel="share of the true class" if normalize else "rows", ylabel="truth \N{RIGHTWARDS ARROW} predicted")
    if not errors:
        ax.set_xticks([])
        ax.text(0.5, 0.5, "No errors", ha="center", va="center", transform=ax.transAxes)
    return ax

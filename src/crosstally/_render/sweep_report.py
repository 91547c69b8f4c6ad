"""The report of a sweep."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.errors import InputError, show
from .._inputs.scores import rounded
from .._scoring import ranking
from .._scoring.names import LOSSES
from .._scoring.overall_metrics import Metrics
from .._scoring.swept import Swept
from .._scoring.tallies.sweep_counts import SweepCounts
from .._stats.intervals import FEW_ROWS, Interval
from .report import Section, columns_as_rows, defaulted_line
from .slices import slice_names
from .text import amount, decimal, namer, percent, ratio, size_of, span

#: Bounds that are further apart than this are pointed out.
WIDE = 0.001
#: An AUC from here up looks good. It hides poor precision if the average precision is below the second.
_HIGH_AUC = 0.8
_POOR_PRECISION = 0.5
#: Operating points are looked for among at most about this many thresholds.
_SEARCHED = 2**18
_FLATTERED = "A threshold that is chosen on these rows does somewhat worse on new ones."
_HARD_LABELS = (
    "Warning: the scores take at most two values, so they look like hard labels. ROC AUC is then only the balanced "
    "accuracy, and understates the model. Sweep its probabilities or logits."
)


def threshold_text(swept: Swept, position: int) -> str:
    """The fewest digits that give the same matrix."""
    value = swept.threshold(position)
    if position:
        lower = swept.threshold(position - 1)
    else:
        lower = -math.inf
    if swept.counts.exact and position:
        for digits in range(4, 9):
            short = f"{value:.{digits}g}"
            if lower < float(rounded(float(short), swept.counts.format or "float64")[0]) <= value:
                return short
    if position < swept.size:
        return str(swept.histogram.thresholds[position])
    return "inf"


def heading(counts: SweepCounts, frequencies: bool | None = None) -> list[str]:
    total = counts.total
    thresholds = max(len(each.thresholds) for each in counts.histograms)
    size = size_of(total, counts.weighted and not frequencies, counts.counted_rows)
    kind = "exact" if counts.exact else "on a grid"
    if counts.positive is None:
        lines = [f"{size}, {counts.classes.size:,} classes, each against the rest; {kind}"]
    else:
        positives = counts.histograms[0].positives.sum().item()
        label = show(counts.classes.labels[counts.positive])
        share = ""
        if total:
            share = f" ({percent(positives / total)})"
        lines = [f"{size}, of which {amount(positives)}{share} are {label}; {thresholds:,} thresholds, {kind}"]
    if counts.dropped:
        lines.append(f"{counts.dropped:,} dropped for a bad label or score, and in no figure here")
    return [*lines, *defaulted_line(counts.defaulted)]


def sections(swept: Swept, intervals: Sequence[Interval], note: str, frequencies: bool | None) -> list[Section]:
    """The `intervals` are those of ROC AUC, average precision and any losses, and the `note` is on them."""
    histogram = swept.histogram
    counts = swept.counts
    if not (histogram.positives.any() and histogram.negatives.any()):
        warning = "Warning: the truth has only one class, so no threshold can be judged."
        return [Section(heading(counts, frequencies)), Section([warning] if counts.total else [])]
    auc = ranking.roc_auc(histogram)
    precision = ranking.average_precision(histogram)
    bounds = [swept.bounds("roc_auc"), swept.bounds("average_precision")]
    shares = np.array([histogram.positives.sum(), histogram.negatives.sum()]) / counts.total
    names = ["ROC AUC", "Average precision"]
    scores = [auc, precision]
    if swept.are_probabilities:
        names += ["Brier score", "Log loss"]
        scores += map(swept.loss, LOSSES)
    baselines = ["chance 0.5", f"prevalence {shares[0]:.4g}"]
    baselines += [f"constant guess {value:.4g}" for value in (shares.prod(), ranking.surprise(shares, shares))]
    padding = [""] * (len(names) - 2)
    rows = columns_as_rows(
        {
            "": names,
            "score": list(map(_figure, scores)),
            "95% interval": [span(each.low, each.high, _figure) for each in intervals],
            "grid's bounds": ["" if counts.exact else span(*each, decimal) for each in bounds] + padding,
            " ": [f" {text}" for text in baselines[: len(names)]],
        }
    )
    points = _operating_points(swept)
    return [
        Section(heading(counts, frequencies)),
        Section((), rows, [note], (0, len(rows[0]) - 1)),
        Section(_warnings(swept, auc, precision, bounds)),
        _points_section("", [(title, swept, position) for title, position in points.items()], [_FLATTERED]),
    ]


def _figure(value: float) -> str:
    if 0 < value < 0.01:
        return f"{value:.4g}"
    return decimal(value)


def _warnings(swept: Swept, auc: float, precision: float, bounds: Sequence[tuple[float, float]]) -> list[str]:
    found = [_HARD_LABELS] if swept.are_hard_labels else []
    if auc >= _HIGH_AUC and precision < _POOR_PRECISION:
        tp, fp, _, _ = swept.outcomes
        half = int(np.count_nonzero(tp >= tp[0] / 2)) - 1
        found.append(
            f"Warning: the high ROC AUC hides poor precision. Where half of {show(swept.label)} is found, only "
            f"{percent(tp[half] / (tp[half] + fp[half]))} of the alarms are right. Judge by average precision."
        )
    if auc < 0.5:
        found.append(
            f"Warning: {show(swept.label)} tends to have the lower scores. Is it the class that they stand for?"
        )
    if swept.histogram.positives.sum() < FEW_ROWS and not swept.counts.weighted:
        found.append(f"Warning: fewer than {FEW_ROWS} positives are too few to trust these scores.")
    return found + wide_bounds(bounds[0][1] - bounds[0][0], bounds[1][1] - bounds[1][0])


def wide_bounds(auc: float, precision: float) -> list[str]:
    warning = (
        f"Warning: the grid's bounds are wide ({auc:.2g} for ROC AUC, {precision:.2g} for average precision), because "
        "many scores share a bin: they are tied, or vary little for their size. Pass exact=True or --exact."
    )
    if auc > WIDE or precision > 10 * WIDE:
        return [warning]
    return []


def _operating_points(swept: Swept) -> dict[str, int]:
    # Lowering a threshold past negatives alone never helps.
    among = np.flatnonzero(swept.histogram.positives > 0)
    among = among[:: max(1, len(among) // _SEARCHED)]
    points = {}
    for title, name, limits in (
        ("best F1", "f1", {}),
        ("best balanced accuracy", "balanced_accuracy", {}),
        ("precision of 90% or more", "recall", {"at_least": {"precision": 0.9}}),
        ("recall of 90% or more", "precision", {"at_least": {"recall": 0.9}}),
        ("false positives 1% or less", "recall", {"at_most": {"false_positive_rate": 0.01}}),
    ):
        with suppress(InputError):
            points[title] = swept.best(swept.metric(name), limits.get("at_least"), limits.get("at_most"), among)
    return points


def partial_auc_section(max_fpr: float, area: float, bounds: tuple[float, float] | None) -> Section:
    line = f"ROC AUC up to a false positive rate of {max_fpr:g}: {decimal(area)}, where chance scores 0.5."
    if bounds is None:
        return Section([line])
    return Section([f"{line} The grid's bounds are {span(*bounds, decimal)}."])


def budget_section(cm: Metrics, label: Any, bounds: Mapping[str, tuple[float, float]] | None) -> Section:
    """For the point that a budget of rows allows. On a grid, the `bounds` are those of the exact point."""
    flagged = cm.tp(label=label) + cm.fp(label=label)
    styles = {"precision": percent, "recall": percent, "lift": ratio}
    columns = {
        "": [name.capitalize() for name in styles],
        "score": [style(getattr(cm, name)(label=label)) for name, style in styles.items()],
        "grid's bounds": [span(*bounds[name], style) if bounds else "" for name, style in styles.items()],
    }
    what = f"a weight of {amount(flagged)} is" if cm._counts.weighted else f"{amount(flagged)} rows are"
    return Section([f"Within the budget, {what} flagged:"], columns_as_rows(columns))


def points_by_slice(points: Mapping[Any, tuple[Swept, int]], title: str) -> Section:
    named = zip(slice_names(list(points)), points.values(), strict=True)
    return _points_section(title, [(name, *point) for name, point in named], [_FLATTERED])


def _points_section(heading: str, points: Sequence[tuple[str, Swept, int]], after: Sequence[str]) -> Section:
    rows: list[tuple[str, ...]] = [(heading, "threshold", "precision", "recall", "F1", "false pos. rate")]
    for title, swept, position in points:
        cm = Metrics(swept.matrix(position))
        scores = (method(label=swept.label) for method in (cm.precision, cm.recall, cm.f1, cm.false_positive_rate))
        rows.append((title, threshold_text(swept, position), *map(percent, scores)))
    return Section((), rows, after)


def class_sections(
    counts: SweepCounts,
    each: Sequence[Swept],
    means: Mapping[str, Sequence[float]],
    most: int,
    frequencies: bool | None,
) -> list[Section]:
    """`means` has the ROC AUC and the average precision of each kind of mean."""
    if not counts.total:
        return [Section(heading(counts, frequencies))]
    scores = np.array([[ranking.roc_auc(h), ranking.average_precision(h)] for h in counts.histograms])
    shown = np.arange(len(each)) if len(each) <= most else scores[:, 1].argsort(kind="stable")[:most]
    name = namer(counts.classes.labels)
    rows: list[tuple[str, ...]] = [("class", "support", "ROC AUC", "average precision", "prevalence")]
    for at in shown:
        support = counts.histograms[at].positives.sum().item()
        figures = map(decimal, (*scores[at], support / counts.total))
        rows.append((name(counts.classes.labels[at]), amount(support), *figures))
    rows += [(f"({kind})", "", decimal(auc), decimal(precision), "") for kind, (auc, precision) in means.items()]
    before = []
    warnings = [_HARD_LABELS] if all(one.are_hard_labels for one in each) else []
    if (defined := scores[~np.isnan(scores[:, 0]), 0]).size and defined.max() < 0.5:
        warnings.append(
            "Warning: every class tends to have the lower scores in its own column. Are the columns in the order of "
            "the classes? Say which class each stands for in labels= or --labels."
        )
    if len(shown) < len(each):
        before.append(f"The {len(shown):,} of {len(each):,} classes with the lowest average precision:")
    if hidden := int(np.count_nonzero((scores[:, 0] >= _HIGH_AUC) & (scores[:, 1] < _POOR_PRECISION))):
        warnings.append(f"Warning: in {hidden:,} of the classes, a high ROC AUC hides an average precision below 0.5.")
    if not counts.exact:
        widths = [[np.ptp(one.bounds(metric)) for metric in ("roc_auc", "average_precision")] for one in each]
        warnings += wide_bounds(*np.nan_to_num(widths).max(axis=0))
    return [Section(heading(counts, frequencies)), Section(before, rows), Section(warnings)]

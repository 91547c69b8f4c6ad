"""Reports, as sections that are printed or shown as HTML."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._core.errors import show
from .._core.labels import commonest
from .._core.types import Array
from .._inputs.verdicts import VERDICTS
from .._scoring.names import Metric
from .._scoring.overall_metrics import Metrics
from .._stats.baselines import baseline_test
from .._stats.basis import NoIntervalError, basis_or_reason, statement
from .._stats.intervals import FEW_ROWS, Interval, shown_intervals, why_not_shown
from .text import WIDTH, amount, decimal, namer, p_value, percent, size_of, span, table

#: The data is imbalanced when the largest class has this many times the rows of the smallest.
_IMBALANCE = 1.5
#: Below this MCC, two classes are most likely swapped.
_OPPOSITE = -0.5
#: Balanced accuracy shows no skill while it has covered less than this share of the way from chance to 1.
_NO_SKILL = 0.05
#: Accuracy misleads when it exceeds balanced accuracy by this much.
_INFLATED = 0.05
_CONFUSIONS = _INVALID_VALUES = 5


class Section(NamedTuple):
    """Paragraphs, a table whose first row is its heading, and more paragraphs. Any may be empty."""

    before: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    after: Sequence[str] = ()
    left: Sequence[int] = (0,)
    #: For HTML: how dark each cell after the first row and column is, from 0 to 1.
    shades: Sequence[Sequence[float]] = ()


def as_text(sections: Sequence[Section]) -> str:
    def wrapped(paragraphs: Sequence[str]) -> list[str]:
        return [line for text in paragraphs for line in textwrap.wrap(text, WIDTH, break_on_hyphens=False)]

    parts = ([*wrapped(s.before), *table(s.rows, s.left), *wrapped(s.after)] for s in sections)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def columns_as_rows(columns: Mapping[str, Sequence[str]]) -> list[tuple[str, ...]]:
    """Rows, without the columns that are empty. Spaces after a title tell equal titles apart."""
    return list(zip(*([title.strip(), *cells] for title, cells in columns.items() if any(cells)), strict=True))


def _scored(title: str, found: Sequence[Interval], style: Callable[[float], str]) -> dict[str, Sequence[str]]:
    spans = [span(score.low, score.high, style) for score in found]
    return {title: [style(score.estimate) for score in found], "95% interval" + " " * len(title): spans}


def sizes_column(title: str, sizes: Array, is_few: Array) -> tuple[dict[str, Sequence[str]], list[str]]:
    """A column of sizes with some of them marked, and the note that explains the mark."""
    marks = ["*" * few for few in is_few.tolist()]
    note = [f"* Fewer than {FEW_ROWS} rows stand behind a score: too few to trust it."] * any(marks)
    return {title: list(map(amount, sizes.tolist())), "": marks}, note


def are_verdicts(cm: Metrics) -> bool:
    """Whether the rows say only if each answer was right, so that they have an accuracy and no classes."""
    return tuple(cm._counts.classes.labels[:3]) == VERDICTS and not cm.support(label=VERDICTS[0])


def _accuracy(cm: Metrics, frequencies: bool | None) -> Section:
    found = shown_intervals(cm, [Metric.parse("accuracy")], frequencies)
    rows = columns_as_rows({"": ["Accuracy"], **_scored("score", found, percent)})
    return Section((), rows, [statement(cm._counts, basis_or_reason(cm._counts, frequencies))])


def matrix_sections(cm: Metrics, max_classes: int, frequencies: bool | None) -> list[Section]:
    sections = [Section(heading(cm, frequencies=frequencies))]
    if cm.total and are_verdicts(cm):
        sections.append(_accuracy(cm, frequencies))
    elif cm.total:
        sections += [_scores(cm, frequencies), Section([_warning(cm)]), _classes(cm, max_classes, frequencies)]
        sections.append(_confusions(cm))
    return [*sections, _invalid_values(cm)]


def _invalid_values(cm: Metrics) -> Section:
    known = cm._counts.invalid_values
    if not known.keys() - {None}:
        return Section()
    is_whole = cm._counts.weighted or sum(known.values()) == cm.unanswered.sum() + cm.dropped
    rows = [
        ("(missing)" if value is None else show(value), amount(n)) for value, n in commonest(known, _INVALID_VALUES)
    ]
    title = "Commonest values that are no class" + f", of {len(known):,}" * (is_whole and len(known) > _INVALID_VALUES)
    return Section([f"{title}:"], [("value", "rows" if is_whole else "rows, at least"), *rows])


def heading(cm: Metrics, unanswered: bool = True, frequencies: bool | None = None) -> list[str]:
    size = size_of(cm.total, cm._counts.weighted and not frequencies, cm._counts.counted_rows)
    lines = [f"{size}, {len(cm.labels):,} {'class' if len(cm.labels) == 1 else 'classes'}"]
    if are_verdicts(cm):
        lines = [size]
    if unanswered and (missed := cm.unanswered.sum().item()):
        lines.append(f"{amount(missed)} unanswered ({percent(missed / cm.total)}), counted as wrong")
    if cm.dropped:
        lines.append(f"{cm.dropped:,} dropped for a missing or unknown label, and in no figure here")
    return [*lines, *defaulted_line(cm.defaulted)]


def defaulted_line(ids: float) -> list[str]:
    if not ids:
        return []
    number = "An unknown number" if math.isnan(ids) else f"{ids:,}"
    return [f"{number} not in the truth's table, and counted with the default truth"]


def _title(metric: Metric) -> str:
    return str(metric)[0].upper() + str(metric)[1:]


def _scores(cm: Metrics, frequencies: bool | None) -> Section:
    top = [f"top_{k}_accuracy" for k in cm._counts.top_k if k > 1]
    metrics = list(map(Metric.parse, ("accuracy", "balanced_accuracy", *top, "macro_f1", "mcc", "kappa")))
    found = shown_intervals(cm, metrics, frequencies)
    basis = basis_or_reason(cm._counts, frequencies)
    styles = [percent] * (len(metrics) - 3) + [decimal] * 3
    test = ""
    notes = [statement(cm._counts, basis)]
    if not isinstance(basis, NoIntervalError):
        test = f" ({p_value(baseline_test(cm, 'majority', basis).p_value)})"
        lacking = [metric for metric, score in zip(metrics, found, strict=True) if not score.method]
        notes += dict.fromkeys(why_not_shown(cm, metric, frequencies) for metric in lacking)
    baselines = [
        f" majority baseline {percent(cm.majority_baseline())}{test}",
        f" chance {percent(cm.chance_baseline())}",
    ]
    columns = {
        "": list(map(_title, metrics)),
        "score": [style(score.estimate) for style, score in zip(styles, found, strict=True)],
        "95% interval": [span(score.low, score.high, style) for style, score in zip(styles, found, strict=True)],
        " ": baselines + [""] * (len(metrics) - 2),
    }
    rows = columns_as_rows(columns)
    return Section((), rows, notes, (0, len(rows[0]) - 1))


def named_scores(cm: Metrics, metrics: Mapping[str, Metric], frequencies: bool | None) -> Section:
    """Those that a command was asked for, beyond what every report has."""
    found = shown_intervals(cm, list(metrics.values()), frequencies)
    columns: dict[str, Sequence[str]] = {"": list(map(_title, metrics.values()))}
    return Section((), columns_as_rows(columns | _scored("score", found, decimal)))


def _warning(cm: Metrics) -> str:
    """Say in plain words how accuracy misleads here, if it does."""
    support = cm.support()
    recall = cm.recall()
    accuracy = cm.accuracy()
    baseline = cm.majority_baseline()
    balanced = cm.balanced_accuracy()
    largest = show(cm.labels[support.argmax()])
    guess = f"always predicting {largest} scores {percent(baseline)}"
    if np.count_nonzero(support) == 1:
        return f"Warning: the truth has only one class, so {guess}. Accuracy says nothing of any other."
    if len(cm.labels) == 2 and cm.total >= FEW_ROWS and cm.mcc() < _OPPOSITE:
        return (
            "Warning: the predictions are mostly the opposite of the truth. "
            "Check how they are coded, or the order of the columns of scores."
        )
    if support.max() < _IMBALANCE * support[support > 0].min():
        if accuracy <= baseline:
            return f"Warning: this is no better than a constant guess: {guess}."
        return ""
    skilled = cm.balanced_accuracy(adjusted=True) >= _NO_SKILL
    if not skilled and accuracy - balanced >= _INFLATED:
        return (
            f"Warning: the accuracy of {percent(accuracy)} comes only from class imbalance: {guess}. "
            f"Balanced accuracy is {percent(balanced)}, where chance gives {percent(cm.chance_baseline())}."
        )
    if accuracy - balanced >= _INFLATED:
        worst = int(np.nanargmin(recall))
        return (
            f"Warning: class imbalance inflates the accuracy: {guess}, and only {percent(recall[worst])} of "
            f"{show(cm.labels[worst])} is found. Balanced accuracy, {percent(balanced)}, is the fairer figure."
        )
    if accuracy <= baseline:
        return (
            f"Warning: accuracy is no better than a constant guess: {guess}. "
            "With this class imbalance, judge by balanced accuracy and by each class."
        )
    return ""


def _classes(cm: Metrics, most: int, frequencies: bool | None) -> Section:
    support = cm.support()
    recall = cm.recall()
    shown = np.arange(len(cm.labels))
    lines = []
    if len(shown) > most:
        occurring = np.flatnonzero(support + cm.fp())
        shown = occurring[np.lexsort((-support[occurring], recall[occurring]))][:most]
        lines = [f"The {len(shown):,} of {len(cm.labels):,} classes with the lowest recall:"]
    labels = [cm.labels[i] for i in shown]
    name = namer(cm._counts.classes.labels)
    are_rows = basis_or_reason(cm._counts, frequencies) == "rows"
    sizes, note = sizes_column("support", support[shown], (support[shown] < FEW_ROWS) & are_rows)
    columns = {"class": [name(label) + " (ignored)" * (label == cm._counts.ignore_index) for label in labels], **sizes}
    if cm.unanswered.any():
        columns["unanswered"] = list(map(amount, cm.unanswered[shown].tolist()))
    for method in ("recall", "precision"):
        columns |= _scored(
            method, shown_intervals(cm, [Metric(method, {"label": v}) for v in labels], frequencies), percent
        )
    return Section(lines, columns_as_rows(columns | {"F1": list(map(percent, cm.f1()[shown]))}), note)


def _confusions(cm: Metrics) -> Section:
    errors = []
    if cm.has_cells and len(cm.labels) > 2:
        errors = cm.most_confused(_CONFUSIONS)
    name = namer(cm._counts.classes.labels)
    rows = [(name(truth), name(pred), amount(count)) for truth, pred, count in errors]
    if rows:
        return Section(["Most frequent confusions:"], [("truth", "predicted", "count"), *rows], (), (0, 1))
    return Section()

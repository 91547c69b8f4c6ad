"""The text report."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from ._inputs.labels import show
from ._text import amount, decimal, name, percent, table

if TYPE_CHECKING:
    from ._matrix import ConfusionMatrix

#: The data is imbalanced when the largest class has this many times the rows of the smallest.
_IMBALANCE = 1.5
#: Balanced accuracy shows no skill while it has covered less than this share of the way from chance to 1.
_NO_SKILL = 0.05
#: Accuracy misleads when it exceeds balanced accuracy by this much.
_INFLATED = 0.05
_CONFUSIONS = 5


def report(cm: "ConfusionMatrix", max_classes: int) -> str:
    sections = [_heading(cm)]
    if cm.total:
        warning = textwrap.wrap(_warning(cm), 88, break_on_hyphens=False)
        sections += [_scores(cm), warning, _classes(cm, max_classes), _confusions(cm)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _heading(cm: "ConfusionMatrix") -> list[str]:
    size = f"{cm.total:,} rows" if isinstance(cm.total, int) else f"Total weight {amount(cm.total)}"
    lines = [f"{size}, {len(cm.labels):,} {'class' if len(cm.labels) == 1 else 'classes'}"]
    if unanswered := cm.unanswered.sum().item():
        lines.append(f"{amount(unanswered)} unanswered ({percent(unanswered / cm.total)}), counted as wrong")
    if cm.dropped:
        lines.append(f"{cm.dropped:,} dropped for a missing or unknown label, and in no figure here")
    return lines


def _scores(cm: "ConfusionMatrix") -> list[str]:
    rows = [
        ("Accuracy", percent(cm.accuracy()), f" majority baseline {percent(cm.majority_baseline())}"),
        ("Balanced accuracy", percent(cm.balanced_accuracy()), f" chance {percent(cm.chance_baseline())}"),
        *((f"Top-{k} accuracy", percent(cm.top_k_accuracy(k)), "") for k in cm._record.top_k if k > 1),
        ("Macro F1", decimal(cm.f1(average="macro")), ""),
        ("MCC", decimal(cm.mcc()), ""),
        ("Kappa", decimal(cm.kappa()), ""),
    ]
    return table(rows, left=(0, 2))


def _warning(cm: "ConfusionMatrix") -> str:
    """Say in plain words how accuracy misleads here, if it does."""
    support, recall = cm.support(), cm.recall()
    accuracy, baseline, balanced = cm.accuracy(), cm.majority_baseline(), cm.balanced_accuracy()
    largest = show(cm.labels[support.argmax()])
    guess = f"always predicting {largest} scores {percent(baseline)}"
    if np.count_nonzero(support) == 1:
        return f"Warning: the truth has only one class, so {guess}. Accuracy says nothing of any other."
    if support.max() < _IMBALANCE * support[support > 0].min():
        return f"Warning: this is no better than a constant guess: {guess}." if accuracy <= baseline else ""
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


def _classes(cm: "ConfusionMatrix", most: int) -> list[str]:
    support, recall = cm.support(), cm.recall()
    shown, lines = np.arange(len(cm.labels)), []
    if len(shown) > most:
        occurring = np.flatnonzero(support + cm.fp())
        shown = occurring[np.lexsort((-support[occurring], recall[occurring]))][:most]
        lines = [f"The {len(shown):,} of {len(cm.labels):,} classes with the lowest recall:"]
    scores = {"recall": recall, "precision": cm.precision(), "F1": cm.f1()}
    amounts = {"support": support} | ({"unanswered": cm.unanswered} if cm.unanswered.any() else {})
    rows = [
        (
            name(cm.labels[i]) + (" (ignored)" if cm.labels[i] == cm._record.ignore_index else ""),
            *(amount(values[i].item()) for values in amounts.values()),
            *(percent(values[i]) for values in scores.values()),
        )
        for i in shown
    ]
    return lines + table([("class", *amounts, *scores), *rows])


def _confusions(cm: "ConfusionMatrix") -> list[str]:
    errors = cm.most_confused(_CONFUSIONS) if cm.has_cells and len(cm.labels) > 2 else []
    rows = [(name(truth), name(pred), amount(count)) for truth, pred, count in errors]
    return ["Most frequent confusions:", *table([("truth", "predicted", "count"), *rows], (0, 1))] if rows else []

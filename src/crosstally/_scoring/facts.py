"""What is known of each metric, in one record: its formula, name, range, direction, denominator and interval."""

import math
from typing import Literal, NamedTuple

from . import per_class


class Share(NamedTuple):
    """A proportion of rows, by the outcomes of a class: those that it counts, and the rest of its denominator."""

    hits: tuple[str, ...]
    misses: tuple[str, ...]
    #: The averages in which each row counts at most once, so that they are proportions too.
    pooled: tuple[str, ...] = ()


class Facts(NamedTuple):
    title: str
    #: What it gives: a number for a matrix, or a score or a count for each class. For a sweep: one loss, or a score for
    #: each class, which has an interval if it is a ranking.
    kind: Literal["overall", "per class", "count", "loss", "ranking", "curve"] = "overall"
    #: For a score of each class. The other kinds take arguments of their own, and their methods call theirs.
    formula: per_class.Formula | None = None
    limits: tuple[float, float] = (0, 1)
    #: 1 if a higher value is better, and -1 if a lower one is.
    direction: int = 1
    #: A share gets Wilson's interval, and a ratio of these four outcomes one on the log scale.
    share: Share | None = None
    ratio: tuple[str, str, str, str] | None = None


_SIGNED = (-1, 1)
_UNBOUNDED = (0, math.inf)
_BY_SUPPORT = ("micro", "weighted")
#: F1 is a function of IoU, and takes its interval from that.
_OVERLAP = Share(("tp",), ("fp", "fn"))

FACTS = {
    "accuracy": Facts("accuracy"),
    "error_rate": Facts("error rate", direction=-1),
    "majority_baseline": Facts("majority baseline"),
    "chance_baseline": Facts("chance baseline"),
    "balanced_accuracy": Facts("balanced accuracy"),
    "top_k_accuracy": Facts("top-{k} accuracy"),
    "g_mean": Facts("G-mean"),
    "mcc": Facts("MCC", limits=_SIGNED),
    "kappa": Facts("kappa", limits=_SIGNED),
    "precision": Facts("precision", "per class", per_class.precision, share=Share(("tp",), ("fp",), ("micro",))),
    "recall": Facts("recall", "per class", per_class.recall, share=Share(("tp",), ("fn",), _BY_SUPPORT)),
    "fbeta": Facts("F{beta}", "per class"),
    "f1": Facts("F1", "per class", per_class.f1, share=_OVERLAP),
    "iou": Facts("IoU", "per class", per_class.iou, share=_OVERLAP),
    "specificity": Facts("specificity", "per class", per_class.specificity, share=Share(("tn",), ("fp",))),
    "npv": Facts("NPV", "per class", per_class.npv, share=Share(("tn",), ("fn",))),
    "selection_rate": Facts(
        "selection rate", "per class", per_class.selection_rate, share=Share(("tp", "fp"), ("fn", "tn"))
    ),
    "lift": Facts("lift", "per class", per_class.lift, _UNBOUNDED),
    "false_positive_rate": Facts(
        "false positive rate", "per class", per_class.false_positive_rate, direction=-1, share=Share(("fp",), ("tn",))
    ),
    "false_negative_rate": Facts(
        "false negative rate",
        "per class",
        per_class.false_negative_rate,
        direction=-1,
        share=Share(("fn",), ("tp",), _BY_SUPPORT),
    ),
    "youden_j": Facts("Youden's J", "per class", per_class.youden_j, _SIGNED),
    "positive_likelihood_ratio": Facts(
        "positive likelihood ratio",
        "per class",
        per_class.positive_likelihood_ratio,
        _UNBOUNDED,
        ratio=("tp", "fn", "fp", "tn"),
    ),
    "negative_likelihood_ratio": Facts(
        "negative likelihood ratio",
        "per class",
        per_class.negative_likelihood_ratio,
        _UNBOUNDED,
        direction=-1,
        ratio=("fn", "tp", "tn", "fp"),
    ),
    "diagnostic_odds_ratio": Facts(
        "diagnostic odds ratio",
        "per class",
        per_class.diagnostic_odds_ratio,
        _UNBOUNDED,
        ratio=("tp", "fn", "fp", "tn"),
    ),
    "support": Facts("support", "count"),
    "tp": Facts("tp", "count"),
    "fp": Facts("fp", "count", direction=-1),
    "fn": Facts("fn", "count", direction=-1),
    "tn": Facts("tn", "count"),
    "roc_auc": Facts("ROC AUC", "ranking"),
    "average_precision": Facts("average precision", "ranking"),
    "ks": Facts("KS", "curve"),
    "brier": Facts("Brier score", "loss", limits=(0, 2), direction=-1),
    "log_loss": Facts("log loss", "loss", limits=_UNBOUNDED, direction=-1),
}
ALIASES = {"sensitivity": "recall", "dice": "f1"}


def named(*kinds: str) -> tuple[str, ...]:
    """The metrics of some kinds, and their other names."""
    return tuple(name for name in (*FACTS, *ALIASES) if FACTS[ALIASES.get(name, name)].kind in kinds)

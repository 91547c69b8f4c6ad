"""A metric given by name, for intervals, slices, comparisons and torchmetrics."""

import inspect
import re
from typing import Any, NamedTuple

from .._core.errors import InputError, Words, show
from .class_metrics import ClassMetrics
from .overall_metrics import Metrics

OVERALL, PER_CLASS = (tuple(name for name in vars(cls) if not name.startswith("_")) for cls in (Metrics, ClassMetrics))
COUNTS = ("support", "tp", "fp", "fn", "tn")
_TOP_K = re.compile(r"top_([1-9]\d*)_accuracy")
_ERRORS = ("error_rate", "false_positive_rate", "false_negative_rate", "negative_likelihood_ratio", "fp", "fn")
_SIGNED = ("mcc", "kappa", "youden_j")


class Metric(NamedTuple):
    """A method of `Metrics`, and its arguments."""

    method: str
    arguments: dict[str, Any]

    @classmethod
    def parse(cls, name: Any, **arguments: Any) -> "Metric":
        """Takes a method's name, or one that holds an argument too, such as "macro_f1"."""
        prefix, _, rest = str(name).partition("_")
        if name in OVERALL or name in PER_CLASS:
            return cls({"sensitivity": "recall", "dice": "f1"}.get(name, name), arguments)
        if prefix in ("macro", "micro", "weighted") and rest in PER_CLASS and rest not in COUNTS:
            return cls.parse(rest, average=prefix, **arguments)
        if name in ("linear_kappa", "quadratic_kappa"):
            return cls.parse(rest, weights=prefix, **arguments)
        if top := _TOP_K.fullmatch(str(name)):
            return cls.parse("top_k_accuracy", k=int(top[1]), **arguments)
        raise InputError(
            f"There is no metric {name!r}. Name an overall one such as 'accuracy' or 'mcc', an average such as "
            "'macro_f1', a per-class one such as 'recall', 'quadratic_kappa' or 'top_5_accuracy'."
        )

    @classmethod
    def scalar(cls, name: Any, **arguments: Any) -> "Metric":
        """Like `parse`, for a metric that must be one score."""
        metric = cls.parse(name, **arguments)
        metric._check_names()
        if metric.method in COUNTS:
            raise InputError(f"{name!r} is a count, not a score. Name a metric such as 'recall'.")
        if metric.is_per_class:
            raise InputError(
                f"{name!r} has a value for each class.", Words("pass {label}"), f"name an average: 'macro_{name}'"
            )
        metric.check_arguments()
        return metric

    def _check_names(self) -> None:
        for name in self.arguments:
            known = list(inspect.signature(getattr(Metrics, self.method)).parameters)[1:]
            if name not in known:
                taken = f"only {', '.join(known)}" if known else "none"
                problem = f"There is no option {name!r}. Of a metric's own arguments, {self.method!r} takes {taken}."
                raise InputError(problem, "check its spelling")

    def check_arguments(self) -> None:
        self._check_names()
        try:
            inspect.signature(getattr(Metrics, self.method)).bind(None, **self.arguments)
        except TypeError as error:
            raise InputError(f"The metric {self.method!r} does not fit its arguments: {error}.") from None

    @property
    def direction(self) -> int:
        """1 if a higher value is better, and -1 if a lower one is."""
        return -1 if self.method in _ERRORS else 1

    @property
    def label(self) -> Any:
        return self.arguments.get("label")

    @property
    def average(self) -> Any:
        return self.arguments.get("average")

    @property
    def is_per_class(self) -> bool:
        return self.method in PER_CLASS and self.label is None and self.average is None

    @property
    def limits(self) -> tuple[float, float]:
        if self.method.endswith("_ratio"):
            return 0, float("inf")
        return -1 if self.method in _SIGNED or self.arguments.get("adjusted") else 0, 1

    def given(self, **more: Any) -> "Metric":
        return Metric(self.method, self.arguments | more)

    def __call__(self, counts: Metrics) -> Any:
        return getattr(counts, self.method)(**self.arguments)

    def __str__(self) -> str:
        words = {"mcc": "MCC", "f1": "F1", "iou": "IoU", "npv": "NPV", "g_mean": "G-mean", "youden_j": "Youden's J"}
        given = self.arguments
        words |= {"top_k_accuracy": f"top-{given.get('k')} accuracy", "fbeta": f"F{given.get('beta')}"}
        kind = self.average or given.get("weights") or ("adjusted" if given.get("adjusted") else "")
        text = f"{kind} {words.get(self.method, self.method.replace('_', ' '))}".strip()
        if given.get("exclude") is not None:
            text += f" without {show(given['exclude'], 30)}"
        return text if self.label is None else f"{text} of {show(self.label, 30)}"

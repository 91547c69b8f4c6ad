"""A metric given by name, for intervals, slices, comparisons and torchmetrics."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.checks import check_choice
from .._core.errors import InputError, Words, show
from .._core.types import Label
from .facts import ALIASES, FACTS, Facts, named
from .overall_metrics import ManyMetrics, Metrics
from .tallies.counts import Counts

OVERALL = named("overall")
PER_CLASS = named("per class", "count")
COUNTS = named("count")
RANKINGS = named("ranking")
LOSSES = named("loss")
#: The scores of a sweep that each class has.
OF_CLASSES = named("ranking", "curve")
OF_SWEEPS = (*OF_CLASSES, *LOSSES)
_TOP_K = re.compile(r"top_([1-9]\d*)_accuracy")


class Function(Protocol):
    """A metric that the caller has written."""

    @property
    def facts(self) -> Facts: ...

    def of(self, counts: Counts) -> float: ...


class Metric(NamedTuple):
    """A method of a matrix or of a sweep, and its arguments; or a function of a matrix."""

    method: str
    arguments: dict[str, Any]
    function: Function | None = None

    @classmethod
    def parse(cls, name: Any, **arguments: Any) -> "Metric":
        """Of a matrix. Takes a method's name, or one that holds an argument too, such as "macro_f1"."""
        prefix, _, rest = str(name).partition("_")
        if name in OVERALL or name in PER_CLASS:
            return cls(ALIASES.get(name, name), arguments)
        if prefix in ("macro", "micro", "weighted") and rest in PER_CLASS and rest not in COUNTS:
            return cls.parse(rest, average=prefix, **arguments)
        if name in ("linear_kappa", "quadratic_kappa"):
            return cls.parse(rest, weights=prefix, **arguments)
        if top := _TOP_K.fullmatch(str(name)):
            return cls.parse("top_k_accuracy", k=int(top[1]), **arguments)
        raise InputError(
            f"There is no metric {name!r}. Name an overall one such as 'accuracy' or 'mcc', an average such as "
            "'macro_f1' or 'macro_iou', a per-class one such as 'recall', 'quadratic_kappa' or 'top_5_accuracy'. "
            "A metric over all thresholds, such as 'roc_auc', needs a sweep."
        )

    @classmethod
    def of_sweep(cls, name: Any, **arguments: Any) -> "Metric":
        prefix, _, rest = str(name).partition("_")
        if prefix in ("macro", "weighted") and rest in OF_CLASSES:
            return cls.of_sweep(rest, average=prefix, **arguments)
        check_choice("A metric of a sweep", name, OF_SWEEPS)
        metric = cls(name, arguments)
        metric._check_names()
        return metric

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

    @property
    def facts(self) -> Facts:
        if self.function is not None:
            return self.function.facts
        return FACTS[self.method]

    @property
    def is_of_sweep(self) -> bool:
        return self.method in OF_SWEEPS

    @property
    def parameters(self) -> list[str]:
        if self.is_of_sweep:
            if self.method in LOSSES:
                return []
            return ["label", "average", *["max_fpr"] * (self.method == "roc_auc")]
        return list(inspect.signature(getattr(Metrics, self.method)).parameters)[1:]

    def takes(self, name: str) -> bool:
        """Whether an argument applies, beside those that it has. A score is of one class or is an average."""
        is_settled = name in ("label", "average") and not self.is_per_class
        is_settled |= name == "exclude" and self.average is None
        return name in self.parameters and name not in self.arguments and not is_settled

    def _check_names(self) -> None:
        for name in self.arguments:
            if name not in (known := self.parameters):
                taken = f"only {', '.join(known)}" if known else "none"
                problem = f"There is no option {name!r}. Of a metric's own arguments, {self.method!r} takes {taken}."
                raise InputError(problem, "check its spelling", "leave it out")

    def check_arguments(self) -> None:
        self._check_names()
        try:
            inspect.signature(getattr(Metrics, self.method)).bind(None, **self.arguments)
        except TypeError as error:
            raise InputError(f"The metric {self.method!r} does not fit its arguments: {error}.") from None

    @property
    def direction(self) -> int:
        return self.facts.direction

    @property
    def label(self) -> Any:
        return self.arguments.get("label")

    @property
    def average(self) -> Any:
        return self.arguments.get("average")

    @property
    def is_per_class(self) -> bool:
        return (
            self.facts.kind in ("per class", "count", "ranking", "curve")
            and self.label is None
            and self.average is None
        )

    @property
    def limits(self) -> tuple[float, float]:
        if self.arguments.get("adjusted"):
            return (-1, 1)
        return self.facts.limits

    def given(self, **more: Any) -> "Metric":
        return Metric(self.method, self.arguments | more)

    def __call__(self, result: object) -> Any:
        if self.function is None:
            return getattr(result, self.method)(**self.arguments)
        assert isinstance(result, Metrics)
        if isinstance(result, ManyMetrics):
            return np.array(list(map(self.function.of, result._each_matrix())), np.float64)
        return self.function.of(result._counts)

    @property
    def has_sweep_interval(self) -> bool:
        return self.method in LOSSES or (self.method in RANKINGS and not self.arguments.keys() - {"label"})

    def __str__(self) -> str:
        if self.function is not None:
            return self.facts.title
        given = self.arguments
        kind = self.average or given.get("weights") or ("adjusted" if given.get("adjusted") else "")
        text = f"{kind} {self.facts.title.format(k=given.get('k'), beta=given.get('beta'))}".strip()
        if given.get("max_fpr") is not None:
            text += f" up to FPR {given['max_fpr']:g}"
        if given.get("exclude") is not None:
            text += f" without {show(given['exclude'], 30)}"
        if self.label is None:
            return text
        return f"{text} of {show(self.label, 30)}"


def several(
    names: str | Iterable[str], parse: Callable[..., Metric], arguments: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each name with the arguments that apply to it. One that applies to none goes to the first, which refuses it."""
    if isinstance(names, str):
        listed = [names]
    else:
        listed = list(names)
    if not listed:
        raise InputError("The list of metrics is empty.")
    own = {name: {key: value for key, value in arguments.items() if parse(name).takes(key)} for name in listed}
    for given in own.values():
        if "average" in given and "exclude" in arguments:
            given["exclude"] = arguments["exclude"]
    taken = {key for given in own.values() for key in given}
    own[listed[0]] |= {key: value for key, value in arguments.items() if key not in taken}
    return own


def flat(name: str, values: Any, labels: Sequence[Label]) -> dict[str, float]:
    """One number under its name, or an array under a name for each class."""
    if not isinstance(values, np.ndarray):
        return {name: float(values)}
    return {f"{name}_{label}": float(value) for label, value in zip(labels, values, strict=True)}

"""`classification_report`."""

from numbers import Integral
from typing import Any

import numpy as np

from ._arguments import array_like, expect, flag, plain_errors, warn, zero_value
from ._averaging import Averaging
from ._per_class import F1, PRECISION, RECALL
from ._targets import Targets, chosen_labels, select

_COLUMNS = ("precision", "recall", "f1-score", "support")
_CELL = 9
_WIDEST_AVERAGE = len("weighted avg")


@plain_errors
def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class, and their averages, as text or as a dict.

    Examples
    --------
    >>> classification_report(["a", "b"], ["a", "b"], output_dict=True)["a"]
    {'precision': 1.0, 'recall': 1.0, 'f1-score': 1.0, 'support': 1.0}
    """
    array_like("target_names", target_names)
    expect(isinstance(digits, Integral) and int(digits) >= 0, "digits", digits, "an integer of at least 0")
    flag("output_dict", output_dict)
    zero_value(zero_division)
    targets = Targets.check(y_true, y_pred, sample_weight, labels)
    if indicators := targets.indicators:
        t = indicators.outcomes(labels)
        names = list(map(str, range(indicators.width)))
        complete = False
    else:
        cm = targets.matrix()
        t = select(cm, labels)
        names = targets.names(cm)
        complete = labels is None or set(cm.labels) <= set(chosen_labels(labels, cm.labels))
    names = _titles(names, labels, target_names)

    def scores(averaging: Averaging) -> list[Any]:
        return [averaging.score(formula, zero_division, name) for formula, name in (PRECISION, RECALL, F1)]

    classes = list(zip(names, *scores(Averaging.of(t, None)), t.actual, strict=False))
    averages = {f"{how} avg": Averaging.of(t, how) for how in ("micro", "macro", "weighted")}
    if indicators:
        averages["samples avg"] = Averaging.of_rows(indicators, labels)
    overall = [(name, *scores(averaging), t.actual.sum()) for name, averaging in averages.items()]
    if complete:
        # Over all classes, each micro average is the accuracy.
        overall[0] = ("accuracy", None, None, overall[0][1], overall[0][4])
    if output_dict:
        return _as_dict([*classes, *overall])
    return _as_text(classes, overall, digits)


def _titles(found: list[str], labels: Any, target_names: Any) -> list[Any]:
    names = found
    if labels is not None:
        names = list(map(str, np.asarray(labels)))
    if target_names is None:
        return names
    if len(target_names) != len(names):
        problem = f"target_names has {len(target_names)} names for {len(names)} classes."
        if labels is None:
            raise ValueError(f"{problem} List the classes in labels.")
        warn(problem)
    return list(target_names)


def _as_dict(rows: list[tuple[Any, ...]]) -> dict[Any, Any]:
    return {
        name: float(values[2]) if values[0] is None else dict(zip(_COLUMNS, map(float, values), strict=True))
        for name, *values in rows
    }


def _as_text(classes: list[tuple[Any, ...]], overall: list[tuple[Any, ...]], digits: int) -> str:
    width = max(_WIDEST_AVERAGE, digits, *(len(row[0]) for row in classes))

    def line(name: str, *cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>{_CELL}}" for cell in cells) + "\n"

    def block(rows: list[tuple[Any, ...]]) -> str:
        return "".join(
            line(name, *("" if score is None else f"{score:.{digits}f}" for score in scores), support)
            for name, *scores, support in rows
        )

    return "\n".join([line("", *_COLUMNS), block(classes), block(overall)])

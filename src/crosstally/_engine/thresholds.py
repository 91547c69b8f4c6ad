"""Which two classes a threshold decides between."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core.labels import as_label, show, show_some, sorted_union
from .._core.types import Label
from .._inputs.lookups import Classes
from .spec import Options


def check_positive(positive: Any, threshold: float | None) -> None:
    if positive is not None and threshold is None:
        raise ValueError("positive= names the class that reaches threshold=. Pass threshold= too, or leave it out.")


def binary_classes(
    named: Any, options: Options, in_truth: Callable[[], Sequence[Label]], held: Sequence[Label] | None = None
) -> tuple[Classes, tuple[Label, Label]]:
    """The two classes of a thresholded count, in their order and as (negative, positive)."""
    positive, classes = as_label(named, "positive"), options.declared
    if classes is None:
        labels = sorted_union(in_truth(), held or ())
        if positive is not None and positive not in labels:
            labels = sorted_union(labels, [positive])
        # Later batches would lose their negative rows without an error, if those turned out not to be 0 or 1.
        risky = held is not None and positive is not None and options.invalid == "drop"
        if len(labels) < 2 and set(labels) <= {0, 1} and not risky:
            labels = (False, True) if labels and isinstance(labels[0], bool) else (0, 1)
        classes = Classes(labels, "threshold= on the first batch")
    listed = show_some(classes.labels)
    if classes.size != 2:
        with_positive = "" if options.declared or positive is None else f", with positive={show(positive)},"
        raise ValueError(f"threshold= needs two classes, but these{with_positive} are {listed}. Name both in labels=.")
    if positive is None and set(classes.labels) != {0, 1}:
        raise ValueError(f"threshold= needs positive= to say which of {listed} a high score stands for.")
    if positive is not None and positive not in classes.index:
        raise ValueError(f"positive is {show(positive)}, which is not among the classes ({listed}).")
    at = classes.index[1 if positive is None else positive]
    return classes, (classes.labels[1 - at], classes.labels[at])

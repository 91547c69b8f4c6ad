"""What counts as a label, and when two labels are the same."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np

from .errors import InputError, show
from .extras import imported
from .types import Label


def as_label(value: Any, name: str) -> Label | None:
    """The plain Python value that stands for `value`, or None if it is missing."""
    if value is None or type(value) in (int, str, bool):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, np.timedelta64):
        number: Any = value
        if number != number:
            return None
        return int(number) if abs(number) != np.inf and number == int(number) else float(str(number))
    pandas = imported("pandas")
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if getattr(value, "shape", None) == () and not isinstance(value, np.generic):
        return as_label(value.item(), name)
    raise InputError(
        f"{name} holds {show(value)} ({type(value).__name__}), but a label is an integer, a bool or text. "
        "Convert the values first."
    )


def show_some(labels: Iterable[object], most: int = 8, width: int = 30) -> str:
    shown = [show(label, width) for label, _ in zip(labels, range(most + 1), strict=False)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def with_type(label: Label) -> str:
    return f"{show(label)} ({type(label).__name__})"


def check_one_kind(labels: Sequence[Label], name: str) -> None:
    kinds = set(map(type, labels))
    if str in kinds and len(kinds) > 1:
        examples = {isinstance(label, str): label for label in labels}
        raise InputError(
            f"{name} mix text and numbers: {with_type(examples[True])} and {with_type(examples[False])}.",
            "convert them to one type",
        )


def declared_labels(values: Any) -> tuple[Label, ...]:
    """Check a ``labels=`` argument."""
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"labels must be a list of the classes in order, not {type(values).__name__}.")
    for method in ("to_pylist", "tolist"):
        # NumPy's own scalars are kept, since a float32 widened by `tolist` no longer equals the data's label.
        if hasattr(values, method) and not isinstance(values, np.ndarray):
            values = getattr(values, method)()
    found = [as_label(value, "labels") for value in values]
    labels = tuple(label for label in found if label is not None and label not in (np.inf, -np.inf))
    if len(labels) < len(found):
        raise InputError("labels holds a missing or infinite value, which cannot be a class. Remove it.")
    check_one_kind(labels, "labels")
    if len(set(labels)) < len(labels):
        duplicate = Counter(labels).most_common(1)[0][0]
        raise InputError(f"labels has the duplicate {show(duplicate)}. List each class once.")
    return labels


def sorted_union(*groups: Iterable[Label]) -> tuple[Label, ...]:
    """The distinct labels, sorted. Bools stay bools only if there is nothing else."""
    labels = list(chain(*groups))
    if len(kinds := set(map(type, labels))) > 1:
        check_one_kind(labels, "The labels")
        if bool in kinds:
            labels = [int(label) if isinstance(label, bool) else label for label in labels]
    # A dict keeps the order, and sorting is far faster on groups that are sorted already.
    return tuple(sorted(dict.fromkeys(labels)))


def sorted_keys(values: Sequence[Label | None], name: str) -> tuple[Label | None, ...]:
    """The distinct slices in order, with the missing one last."""
    present = [value for value in values if value is not None]
    check_one_kind(present, f"The values of {name}")
    return (*sorted_union(present), *[None] * (len(present) < len(values)))

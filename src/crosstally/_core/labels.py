"""What counts as a label, and when two labels are the same."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from datetime import date, datetime, timezone
from decimal import Decimal
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from .errors import InputError, show
from .extras import imported
from .types import Label, Orders

#: The metrics of this many classes can be computed in about 4 GB.
MAX_CLASSES = 20_000_000
_MOST_INVALID_VALUES = 2**14
_KINDS: dict[type, str] = {str: "text", date: "dates", datetime: "times", tuple: "tuples"}


class OrderedCategories(tuple[Label | None, ...]):
    """A dictionary whose order is that of its values, as in an ordered categorical or an enum."""


def as_label(value: Any, name: str) -> Label | None:
    """The plain Python value that stands for `value`, or None if it is missing. A date can only be a slice."""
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
        if abs(number) != np.inf and number == int(number):
            return int(number)
        return float(str(number))
    pandas = imported("pandas")
    if value is getattr(imported("numpy.ma"), "masked", None) or (
        pandas and (value is pandas.NA or value is pandas.NaT)
    ):
        return None
    if pandas and isinstance(value, pandas.Period | pandas.Interval):
        return str(value)
    if isinstance(value, date | np.datetime64):
        return _as_date(value, name)  # type: ignore[no-any-return]
    if getattr(value, "shape", None) == () and not isinstance(value, np.generic):
        return as_label(value.item(), name)
    raise InputError(
        f"{name} holds {show(value)} ({type(value).__name__}), but a label is an integer, a bool or text. "
        "Convert the values first."
    )


def _as_date(value: Any, name: str) -> Any:
    """A Python date or datetime, or None for NaT."""
    plain = value
    if hasattr(value, "to_pydatetime"):
        plain = value.to_pydatetime(warn=False)
    if isinstance(value, np.datetime64):
        if not isinstance(value.item(), int):
            plain = value.item()
        else:
            plain = value.astype("M8[us]").item()
    is_exact = (
        isinstance(plain, date) and (np.datetime64(plain) if isinstance(value, np.datetime64) else plain) == value
    )
    if plain is not None and not is_exact:
        raise InputError(f"{name} holds {value}, which a Python datetime cannot hold.", "round it to days or seconds")
    if isinstance(plain, datetime) and (offset := plain.utcoffset()) is not None:
        # Within one zone, Python takes the two passes of an hour that a clock change repeats for equal.
        return plain.astimezone(timezone(offset))
    return plain


def show_some(labels: Iterable[object], most: int = 8, width: int = 30) -> str:
    shown = [show(label, width) for label, _ in zip(labels, range(most + 1), strict=False)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def commonest(rows: Mapping[Label | None, int], most: int) -> list[tuple[Label | None, int]]:
    """Of values with as many rows, the order does not depend on which thread met them first."""
    return sorted(rows.items(), key=lambda item: (-item[1], repr(item[0])))[:most]


def with_type(label: Label) -> str:
    return f"{show(label)} ({type(label).__name__})"


def kind_of(label: Any) -> str:
    """Labels of one kind can be sorted together."""
    if getattr(label, "tzinfo", None):
        return "times with a zone"
    return _KINDS.get(type(label), "numbers")


def check_one_kind(labels: Sequence[Label], name: str) -> None:
    types: set[type] = set(map(type, labels))
    if (len(types) > 1 or datetime in types) and len(examples := {kind_of(label): label for label in labels}) > 1:
        (first, one), (second, other), *_ = sorted(examples.items(), key=lambda example: example[0], reverse=True)
        raise InputError(
            f"{name} mix {first} and {second}: {with_type(one)} and {with_type(other)}.", "convert them to one type"
        )


def declared_labels(values: Any) -> tuple[Label, ...]:
    """Check a ``labels=`` argument."""
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"labels must be a list of the classes in order, not {type(values).__name__}.")
    # The length of a range may be too large for `len`.
    if (
        isinstance(values, Sized)
        and len(values[: MAX_CLASSES + 1] if isinstance(values, range) else values) > MAX_CLASSES
    ):
        raise InputError(
            f"labels has more than {MAX_CLASSES:,} classes, the limit.", "list only the classes that occur"
        )
    for method in ("to_pylist", "tolist"):
        # NumPy's own scalars are kept, since a float32 widened by `tolist` no longer equals the data's label.
        if hasattr(values, method) and not isinstance(values, np.ndarray):
            values = getattr(values, method)()
    found = [as_label(value, "labels") for value in values]
    labels = tuple(label for label in found if label is not None and label not in (np.inf, -np.inf))
    if len(labels) < len(found):
        raise InputError("labels holds a missing or infinite value, which cannot be a class. Remove it.")
    if any(isinstance(label, date) for label in labels[:1]):
        raise InputError("labels holds dates, but a label is an integer, a bool or text.", "convert them first")
    check_one_kind(labels, "labels")
    if len(set(labels)) < len(labels):
        duplicate = Counter(labels).most_common(1)[0][0]
        raise InputError(f"labels has the duplicate {show(duplicate)}. List each class once.")
    return labels


def one_or_several(labels: Any) -> Iterable[Any]:
    """For an argument that takes a label or a collection of them."""
    if isinstance(labels, Iterable) and not isinstance(labels, str | bytes):
        return labels
    return [labels]


def sorted_union(*groups: Iterable[Label]) -> tuple[Label, ...]:
    """The distinct labels, sorted. Bools stay bools only if there is nothing else."""
    labels = list(chain(*groups))
    if len(kinds := set(map(type, labels))) > 1:
        check_one_kind(labels, "The labels")
        if bool in kinds:
            labels = [int(label) if isinstance(label, bool) else label for label in labels]
    # A dict keeps the order, and sorting is far faster on groups that are sorted already.
    return tuple(sorted(dict.fromkeys(labels)))


def sorted_keys(values: Sequence[Label | None], name: str, orders: Orders = ()) -> tuple[Label | None, ...]:
    """The distinct slices in order, with the missing one last."""
    present = [value for value in values if value is not None]
    check_one_kind(present, f"The values of {name}")
    if present and isinstance(present[0], tuple):
        keys = _sorted_tuples(present, name, orders)
    else:
        keys = sorted_union(present)
        if any(orders):
            ranks = {key: at for at, key in enumerate(orders[0])}
            keys = tuple(sorted(keys, key=lambda key: ranks.get(key, len(ranks))))
    if len(present) < len(values):
        return (*keys, None)
    return keys


def both_orders(ours: Orders, theirs: Orders) -> Orders:
    """Where they disagree, the first holds."""
    if ours == theirs:
        return ours
    return tuple(tuple(dict.fromkeys(one + other)) for one, other in zip_longest(ours, theirs, fillvalue=()))


def one_of_each_kind(keys: Iterable[Any]) -> list[Any]:
    """A few keys that can be sorted together only if all of them can."""
    return list({tuple(map(_kind_or_none, key if isinstance(key, tuple) else [key])): key for key in keys}.values())


def _kind_or_none(label: Any) -> str | None:
    if label is None:
        return None
    return kind_of(label)


def _sorted_tuples(keys: Sequence[Any], name: str, orders: Orders) -> tuple[Any, ...]:
    if len(lengths := set(map(len, keys))) > 1:
        raise InputError(f"Some slices come from {min(lengths)} columns, and others from {max(lengths)}.")
    ranks = []
    for number, column in enumerate(zip(*keys, strict=True)):
        in_order = sorted_keys(column, name, orders[number : number + 1])
        ranks.append({key: at for at, key in enumerate(in_order)})
    return tuple(sorted(set(keys), key=lambda key: tuple(map(dict.__getitem__, ranks, key))))


def commonest_of_both(
    ours: Mapping[Label | None, int], theirs: Mapping[Label | None, int]
) -> Mapping[Label | None, int]:
    """The rows of invalid values. Of more than twice `_MOST_INVALID_VALUES`, only the commonest are kept."""
    if not theirs:
        return ours
    both = Counter(ours)
    both.update(theirs)
    if len(both) > 2 * _MOST_INVALID_VALUES:
        return dict(both.most_common(_MOST_INVALID_VALUES))
    return both

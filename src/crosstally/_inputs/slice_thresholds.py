"""A threshold for each slice."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from .._core.errors import InputError, Words, show
from .._core.labels import as_label, show_some
from .scores import check_threshold


def _as_it_is(key: Any) -> Sequence[Any]:
    return [key]


class SliceThresholds(NamedTuple):
    by_key: Mapping[Any, float]
    #: Whether they were given as a list, with one for each position along an axis.
    are_listed: bool = False
    #: Gives the keys that a cell may stand for. Those of a text file stay text until they are typed.
    meanings: Callable[[Any], Sequence[Any]] = _as_it_is

    @classmethod
    def of(cls, given: Any) -> "SliceThresholds | None":
        """None for one threshold. In place of a number there may be the point of a sweep."""
        if hasattr(given, "items"):
            return cls({_key(key): _number(value) for key, value in given.items()})
        if hasattr(given, "threshold") or not (isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1):
            return None
        return cls(dict(enumerate(map(_number, given))), are_listed=True)

    def find(self, key: Any, names: Sequence[Any] = ()) -> float:
        """A position along an axis may have one of the `names`. For a key without a threshold, `check` raises later."""
        if names and not self.are_listed:
            key = names[key]
        keys: Iterable[Any] = product(*map(self.meanings, key)) if isinstance(key, tuple) else self.meanings(key)
        return next((self.by_key[each] for each in keys if each in self.by_key), math.inf)

    def check(self, keys: Sequence[Any]) -> None:
        """For the slices that have been counted."""
        if self.are_listed and keys and len(keys) != len(self.by_key):
            sizes = len(keys), len(self.by_key)
            raise InputError(
                Words("There are {:,} positions along the axis, but {threshold!s} has {:,} values.", *sizes)
            )
        lacking = [key for key in keys if key not in self.by_key and not self.are_listed]
        if lacking and isinstance(lacking[0], tuple) and not any(isinstance(key, tuple) for key in self.by_key):
            raise InputError(
                Words("The slices have several columns, but {threshold!s} names values of one."),
                "slice by that column alone",
                "in Python, give a threshold for each tuple of values",
            )
        if lacking:
            raise InputError(
                Words("{threshold!s} has no value for the slice {}.", show(lacking[0])),
                f"give one for each of {show_some(lacking)}",
                Words("leave those rows out with {where}"),
            )


def _key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    return as_label(key, "threshold")


def _number(given: Any) -> float:
    return check_threshold(getattr(given, "threshold", given))

"""The filters that compare by order: with a number, with a time, or with text."""

import math
import re
from datetime import datetime
from typing import Any

import numpy as np

from .._core.errors import InputError, show
from .._core.labels import OrderedCategories
from .._core.spellings import MISSING
from .._core.types import Array
from .._inputs.fields import ORDERINGS
from .._inputs.scores import rounded
from .._inputs.times import Times, as_time, time_column
from .request import Field
from .text.tokens import number

_MONTH = re.compile(r"\d{4}-\d\d")


class Bound:
    """A missing value is on neither side of it."""

    def __init__(self, field: Field) -> None:
        (self.value,) = field.accepted
        self._field = field
        self._holds = ORDERINGS[field.sign]

    def takes(self, label: Any) -> bool:
        """For one value. Text is compared as the number or the time that it spells, if the bound is one."""
        if isinstance(self.value, datetime):
            times = time_column(np.array([label], object), self._field.name).read(slice(0, 1))
            return bool(self.of_times(times)[0])
        if label is None:
            return False
        if isinstance(self.value, str):
            if not self._sorts_as_text(label):
                raise self._other_kind(label, "text")
            return bool(self._holds(str(label), self.value))

        value = label
        if isinstance(label, str) and label.strip() in MISSING:
            return False
        if isinstance(label, str):
            value = number(label.strip(), finite=False)
        if not isinstance(value, int | float):
            raise self._other_kind(label, "a number")
        return bool(self._holds(value, self.value))

    may_take = takes

    def _sorts_as_text(self, label: Any) -> bool:
        """A number does not. Nor does a date, but against a month."""
        if as_time(label) is not None:
            return _MONTH.fullmatch(self.value) is not None
        return isinstance(label, str) and (label.strip() in MISSING or number(label.strip()) is None)

    def check_order(self, categories: OrderedCategories) -> None:
        """Some routes lose the order of categories, so none may compare by it."""
        words = [category for category in categories if isinstance(category, str)]
        if isinstance(self.value, str) and words != sorted(words):
            problem = f"The categories of {show(self._field.name)} have an order that is not that of their letters."
            raise InputError(problem, "list those that you want, with the sign in")

    def _other_kind(self, label: object, kind: str) -> InputError:
        name = show(self._field.name)
        problem = f"The filter on {name} compares with {show(self.value)}, which is {kind}, but it holds {show(label)}."
        return InputError(problem, "compare with one value of the column's kind", "convert the column", value=label)

    def for_numbers(self, dtype: np.dtype[Any]) -> Any:
        """The bound for numbers of this type. Like a threshold, it is rounded to the format of floats."""
        if dtype.kind == "f":
            return rounded(float(self.value), dtype.name)[0]
        if not math.isfinite(self.value):
            return self.value
        if self._field.sign in (">=", "<"):
            return math.ceil(self.value)
        return math.floor(self.value)

    def of_numbers(self, numbers: Array) -> Array:
        if numbers.dtype.kind == "b":
            numbers = numbers.view(np.uint8)
        return np.asarray(self._holds(numbers, self.for_numbers(numbers.dtype)))

    def of_times(self, times: Times) -> Array:
        """A bound without a zone is compared with what the clocks showed in the column's own."""
        bound = self.value.replace(tzinfo=None)
        found = times.clock
        if self.value.tzinfo is not None:
            bound -= self.value.utcoffset()
            found = found - times.offsets
            if (np.isnat(found) != np.isnat(times.clock)).any():
                problem = f"The filter on {show(self._field.name)} has a time zone, but that column has none."
                raise InputError(problem, "leave the zone out")
        # Nanoseconds reach only from 1678 to 2262, and NumPy would let a bound beyond those wrap around.
        if np.datetime_data(found.dtype)[0] == "ns" and not 1678 <= bound.year <= 2261:
            found = found.astype("M8[us]")
        return np.asarray(self._holds(found, np.datetime64(bound)))

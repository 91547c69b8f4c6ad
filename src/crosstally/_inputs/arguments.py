"""The data that one call was given, and what messages call it."""

from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from .._core.errors import Place
from .scores import Threshold


class Names(NamedTuple):
    """What messages call the columns, and where their rows came from."""

    truth: str = "y_true"
    pred: str = "y_pred"
    third: str = "by"
    weights: str = "sample_weight"
    #: As for `Place`.
    kind: Literal["array", "flat", "column", "lines", "items"] = "array"
    source: str = ""
    #: The index of the first row, where these rows are part of a larger array or file.
    first: tuple[int, ...] = ()

    @property
    def keys(self) -> tuple[str, str, str]:
        return self.truth, self.pred, self.third

    def place(self, column: str, index: tuple[int, ...]) -> Place:
        return Place(column, tuple(map(sum, zip_longest(index, self.first, fillvalue=0))), self.kind, self.source)


class Arguments(NamedTuple):
    """Arrays or columns of any library. `third` holds the slices, or a second model's predictions."""

    truth: Any
    pred: Any
    scores: Any = None
    where: Any = None
    weights: Any = None
    third: Any = None
    class_axis: int = -1
    threshold: Threshold | None = None
    names: Names = Names()
    #: Whether `third` holds predictions.
    paired: bool = False

    @property
    def data(self) -> tuple[Any, ...]:
        return self[:6]

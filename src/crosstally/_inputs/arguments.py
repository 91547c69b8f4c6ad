"""The data that one call was given, and what messages call it."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.errors import Place, show
from .scores import Threshold

_PLAIN = {np.ndarray, list, type(None)}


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
    more: tuple[str, ...] = ()
    #: For rows that have no order, as after a join: gives the id of a row.
    identify: Callable[[int], object] | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return self.truth, self.pred, self.third, *self.more

    def place(self, column: str, index: tuple[int, ...]) -> Place:
        if self.identify is not None:
            return Place(column, index, "id", f"{self.source}, at the id {show(self.identify(index[0]))}")
        return Place(column, tuple(map(sum, zip_longest(index, self.first, fillvalue=0))), self.kind, self.source)


class Arguments(NamedTuple):
    """Arrays or columns of any library. `third` and `more` hold any further models, and then the slices."""

    truth: Any
    pred: Any
    scores: Any = None
    where: Any = None
    weights: Any = None
    third: Any = None
    class_axis: int = -1
    threshold: Threshold | None = None
    names: Names = Names()
    more: tuple[Any, ...] = ()
    models: int = 1
    #: Whether a slice is a tuple, with a value from each column of slices.
    tupled: bool = False
    #: In place of columns of slices: the axis of the truth whose positions are the slices, counted from 0.
    axis: int | None = None
    #: Whether the scores themselves are wanted, for a sweep.
    swept: bool = False

    @property
    def data(self) -> tuple[Any, ...]:
        return self[:6] + self.more

    @property
    def data_names(self) -> tuple[str, ...]:
        names = self.names
        return names.truth, names.pred, names.pred, "where", names.weights, names.third, *names.more

    @property
    def are_plain(self) -> bool:
        """Whether all are NumPy arrays or lists, which name neither their rows nor their classes."""
        return _PLAIN.issuperset(map(type, self.data))

    @property
    def label_slots(self) -> list[int]:
        """Where `data` has the truth and each model's predictions."""
        return [0, 1, *range(5, 4 + self.models)]

    def with_data(self, data: Sequence[Any]) -> "Arguments":
        return self._replace(**dict(zip(self._fields, data[:6], strict=False)), more=tuple(data[6:]))

    def with_further(self, columns: Sequence[tuple[str, Any]]) -> "Arguments":
        """These arguments with the named columns as `third` and `more`."""
        names, data = [name for name, _ in columns], [column for _, column in columns]
        renamed = self.names._replace(third=names[0] if names else "", more=tuple(names[1:]))
        return self._replace(third=data[0] if data else None, more=tuple(data[1:]), names=renamed)

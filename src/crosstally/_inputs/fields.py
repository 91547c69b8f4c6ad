"""The named columns of a question, and what a dimension may ask of their rows."""

import operator
from collections.abc import Callable, Sequence
from datetime import datetime
from enum import IntEnum, auto
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, Protocol

from crosstally_kernels.contract import Positions

from .._core.errors import Place, show
from .._core.types import Array
from .codes import Codes
from .shapes import Shape

#: The signs of the filters that compare by order.
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Role(IntEnum):
    """Pickled scans hold these numbers, so a new role comes last."""

    TRUTH = auto()
    #: A model's predicted labels, or its one score a row.
    PRED = auto()
    SCORE = auto()
    #: The scores of one class, or those of all classes.
    CLASS_SCORES = auto()
    SLICE = auto()
    WEIGHT = auto()
    #: Only rows whose value stands to the field's `accepted` ones as its `sign` says are counted.
    FILTER = auto()
    #: Only rows that have True are counted.
    MASK = auto()
    ID = auto()
    CLUSTER = auto()
    #: A number from which a `Key` computes the slice.
    MEASURE = auto()
    #: A time, whose `period` is the slice.
    TIME = auto()
    #: A column that is only shown beside the rows that are listed.
    SHOWN = auto()


class Field(NamedTuple):
    """An argument of a call, a column of a table, or a file that holds one column."""

    name: str
    role: Role
    accepted: tuple[Any, ...] = ()
    #: For a multilabel table that has a column for each label: their names.
    columns: tuple[str, ...] = ()
    #: For a filter: "in", "not in", or one of the `ORDERINGS`.
    sign: str = "in"
    period: str = ""

    @property
    def heeds_order(self) -> bool:
        """Whether it matters in which order its categories are."""
        return self.role is Role.SLICE or self.is_bound

    @property
    def is_bound(self) -> bool:
        """Whether it is a filter that compares by order, with one number, one datetime or one text."""
        return self.sign in ORDERINGS

    @property
    def is_number(self) -> bool:
        if self.is_bound:
            return isinstance(self.accepted[0], int | float)
        return self.role in (Role.SCORE, Role.CLASS_SCORES, Role.WEIGHT, Role.MEASURE)

    @property
    def is_time(self) -> bool:
        return self.role is Role.TIME or (self.is_bound and isinstance(self.accepted[0], datetime))

    @property
    def is_key(self) -> bool:
        """Whether it only sorts rows into groups."""
        return self.role in (Role.SLICE, Role.CLUSTER, Role.TIME)

    @property
    def repeats(self) -> bool:
        """Whether it has few distinct values, so that a reader should give it as codes."""
        return not (self.is_number or self.is_time or self.role in (Role.ID, Role.SHOWN))


WHERE = Field("where", Role.MASK)


class Origin(NamedTuple):
    """Where rows came from, for messages."""

    #: As for `Place`.
    kind: Literal["array", "flat", "column", "lines", "items", "id"] = "array"
    source: str = ""
    #: The index of the first row, where these rows are part of a larger array or file.
    first: tuple[int, ...] = ()
    #: For rows that have no order, as after a join: gives the id of a row.
    identify: Callable[[int], object] | None = None
    #: The number of the file or the partition, where each counts its rows from 0.
    part: int = 0
    #: Where the rows of several files are numbered as one: the first row and the name of each file.
    files: tuple[tuple[int, str], ...] = ()

    def place(self, column: str, index: tuple[int, ...]) -> Place:
        if self.identify is not None:
            return Place(column, index, "id", f"{self.source}, at the id {show(self.identify(index[0]))}")
        index = tuple(map(sum, zip_longest(index, self.first, fillvalue=0)))
        for first, name in reversed(self.files):
            if first <= index[0]:
                return Place(column, (index[0] - first, *index[1:]), self.kind, name)
        return Place(column, index, self.kind, self.source)

    def after(self, rows: int) -> "Origin":
        """That of the rows which follow so many."""
        if (identify := self.identify) is not None:
            return self._replace(identify=lambda row: identify(rows + row), first=(self.before(0) + rows,))
        return self._replace(first=(self.before(0) + rows, *self.first[1:]))

    def before(self, axis: int) -> int:
        """The positions along an axis that come before these rows."""
        return sum(self.first[axis : axis + 1])


class SequenceRows(NamedTuple):
    """For labels that come as a sequence in each row: the row of each label, and the rows of the whole batch."""

    rows: Array
    total: int


class Stretch(Protocol):
    """Some rows of a batch, on the host or on a device, from which a dimension reads its columns."""

    #: Those of the whole batch.
    shape: Shape
    origin: Origin

    def codes(self, field: Field) -> Codes: ...

    def ids(self, field: Field) -> Codes:
        """Like `codes`, but text may come as the integers that stand for it."""

    def floats(self, field: Field) -> Any:
        """One number a row, as an array of NumPy, CuPy or torch. A missing one is NaN."""

    def sides(self, field: Field, threshold: float) -> Any:
        """A column that has 0 for a score below the threshold, 1 for one that reaches it, and 2 for NaN."""

    def sides_by_key(self, field: Field, keys: Codes, threshold_of: Callable[[Any], float]) -> Any:
        """Like `sides`, where each row's key has a threshold of its own."""

    def table(self, field: Field) -> Any:
        """A column that has a score for each class."""

    def positions(self, axis: int) -> Positions: ...

    def sequences(self) -> SequenceRows | None: ...

    def with_dictionary(self, codes: Codes) -> Codes:
        """The same labels, with a dictionary that every code indexes."""

    def tuples(self, columns: Sequence[Codes]) -> Codes:
        """Codes for the tuples of the labels in each row."""

"""What is asked of the files, and the parts in which a reader answers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeAlias

from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .._core.types import Label
from .._engine.threads import usable_cores
from .._inputs.arguments import Arguments, Names
from .._inputs.batch import Batch
from .._inputs.scores import Threshold, check_threshold


class Request(NamedTuple):
    """Names of columns, or of files that hold one each."""

    truth: str
    #: Labels, or scores if there is a threshold.
    pred: str
    third: str | None
    weight: str | None
    threshold: Threshold | None
    #: Whether the third column holds a second model's predictions.
    paired: bool
    threads: int
    #: Whether quotes enclose the cells of delimited text. None leaves that to the reader.
    quotes: bool | None = None
    #: A truth that marks a row as ignored, so that its score and weight need not be numbers.
    ignore: Label | None = None

    @classmethod
    def check(
        cls,
        truth: Any,
        pred: Any,
        score: Any = None,
        threshold: Any = None,
        third: Any = None,
        weight: Any = None,
        *,
        paired: bool = False,
        threads: int | None,
        quotes: bool | None,
    ) -> "Request":
        if (pred is None) == (score is None):
            raise InputError(Words("Name either the predicted labels, in {pred}, or their scores, in {score}."))
        if (score is None) != (threshold is None):
            problem = "{score} and {threshold} go together: the positive class is predicted from the threshold up."
            raise InputError(Words(problem))
        named = [truth, score if pred is None else pred, third, weight]
        if odd := [name for name in named if not isinstance(name, str | os.PathLike | None)]:
            raise InputError(f"A column is named by one string, not by {odd[0]!r}.")
        if quotes not in (None, True, False):
            raise InputError(f"quotes is {quotes!r}, but must be True, False or None.")
        columns: list[Any] = [name and os.fspath(name) for name in named]
        value = None if threshold is None else Threshold(check_threshold(threshold))
        return cls(columns[0], columns[1], columns[2], columns[3], value, paired, threads or usable_cores(), quotes)

    @property
    def keys(self) -> list[str]:
        """The columns whose combinations are counted."""
        return [name for name in (self.truth, self.pred, self.third) if name is not None]

    @property
    def columns(self) -> list[str]:
        """A column's position in this list is its *slot*."""
        return self.keys if self.weight is None else [*self.keys, self.weight]

    def is_number(self, slot: int) -> bool:
        """Whether the column in this slot holds scores or weights."""
        return slot == len(self.keys) or (slot == 1 and self.threshold is not None)

    def names(self, kind: Literal["column", "lines", "items"], source: str, first_row: int) -> Names:
        return Names(self.truth, self.pred, self.third or "", self.weight or "", kind, source, (first_row,))

    def batch(self, data: Sequence[Any], names: Names, where: Any = None) -> Batch:
        """`data` has a column for each slot."""
        pred, scores = (data[1], None) if self.threshold is None else (None, data[1])
        third, weights = None if self.third is None else data[2], None if self.weight is None else data[-1]
        try:
            return Batch(
                Arguments(data[0], pred, scores, where, weights, third, -1, self.threshold, names, self.paired)
            )
        except InputError as error:
            raise in_files(error, names) from None


def in_files(error: InputError, names: Names) -> InputError:
    """An error of the engine, which says what was being counted if it has no place."""
    columns = " and ".join(show(name, 200) for name in names.keys[:2])
    return error._within(f"In {names.source}, counting {columns}: " if names.source else f"In {columns}: ")


class Source(NamedTuple):
    """A file. `constants` holds the columns that its folders give, as in ``country=DE``."""

    name: str
    path: str
    constants: Mapping[str, Label | None]

    def __str__(self) -> str:
        return self.name


class Signal(Enum):
    #: The reader takes back what it has given, and reads the file in another way, such as without quotes.
    START_AGAIN = 0


#: Rows; a warning; the share of the part that is done; or a signal.
Step: TypeAlias = Batch | str | float | Signal


class Part(NamedTuple):
    """Work for one thread or one task. It pickles without any rows."""

    #: For messages. It is empty where each column is a file of its own.
    source: str
    #: In bytes.
    size: float
    read: Callable[[Request], Iterator[Step]]
    #: The rows of a part whose columns have types. None for text, whose cells are typed last.
    rows: int | None = None
    #: Whether the truth of a part with types is text.
    text: bool | None = None


def _folded(name: str) -> str:
    return name.strip().casefold()


def matches(name: str, columns: Sequence[str]) -> list[int]:
    """The columns that `name` may mean. Letter case and spaces matter only where they tell two apart."""
    exact = [index for index, column in enumerate(columns) if column == name]
    return exact or [index for index, column in enumerate(columns) if _folded(column) == _folded(name)]


def locate(request: Request, columns: Sequence[str], source: Source) -> list[int | tuple[Label | None]]:
    """For each column asked for, its index in the file, or else its constant value in a tuple."""
    found: list[int | tuple[Label | None]] = []
    for name in request.columns:
        indices, constants = matches(name, columns), matches(name, list(source.constants))
        if len(indices) > 1:
            raise InputError(f"{source} has {len(indices)} columns named like {show(name)}.", "rename one")
        if not indices and not constants:
            listed = show_some([*columns, *source.constants], 60, 80)
            raise InputError(f"{source} has no column {show(name)}. Its columns are {listed}.")
        found.append(indices[0] if indices else (list(source.constants.values())[constants[0]],))
    return found

"""What is asked of the files, and the parts in which a format answers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._core.labels import show, show_some
from .._core.types import Label
from .._engine.combinations import Joint
from .._engine.threads import usable_cores
from .._inputs.batch import Batch, Names
from .._inputs.scores import check_threshold

#: A column of a table with more distinct values than this is taken for ids or scores.
CLASS_LIMIT = 250_000


class Request(NamedTuple):
    """Names of columns, or of files that hold one each."""

    truth: str
    #: Labels, or scores if there is a threshold.
    pred: str
    third: str | None
    weight: str | None
    threshold: float | None
    compared: bool
    #: Threads for an engine that has its own.
    threads: int

    @property
    def keys(self) -> list[str]:
        """The columns whose combinations are counted."""
        return [name for name in (self.truth, self.pred, self.third) if name is not None]

    @property
    def columns(self) -> list[str]:
        return self.keys if self.weight is None else [*self.keys, self.weight]

    def is_number(self, slot: int) -> bool:
        """Whether this one of the columns holds scores or weights."""
        return slot == len(self.keys) or (slot == 1 and self.threshold is not None)

    @property
    def names(self) -> Names:
        truth, pred, third, weight = (show(name, 200) for name in (self.truth, self.pred, self.third, self.weight))
        return Names(truth, pred, third, weight, self.compared)


def request_for(
    truth: Any, pred: Any, score: Any, threshold: Any, third: Any, weight: Any, compared: bool, threads: int | None
) -> Request:
    if (pred is None) == (score is None):
        raise ValueError("Name either the predicted labels, in pred=, or their scores, in score=.")
    if (score is None) != (threshold is None):
        raise ValueError("score= and threshold= go together: the positive class is predicted from the threshold up.")
    named = [truth, score if pred is None else pred, third, weight]
    if odd := [name for name in named if not isinstance(name, str | os.PathLike | None)]:
        raise ValueError(f"A column is named by one string, not by {odd[0]!r}.")
    columns: list[Any] = [name and os.fspath(name) for name in named]
    value = None if threshold is None else check_threshold(threshold)
    return Request(columns[0], columns[1], columns[2], columns[3], value, compared, threads or usable_cores())


class Source(NamedTuple):
    """A file. `constants` holds the columns that its folders give, as in ``country=DE``."""

    name: str
    path: str
    constants: Mapping[str, Label | None]

    def __str__(self) -> str:
        return self.name


#: Typed rows; counted tokens; a warning; or the share of the part that is done.
Step: TypeAlias = Batch | Joint | str | float


class Part(NamedTuple):
    """Work for one thread or one task. It pickles without any rows."""

    #: For messages; empty where each column is a file of its own.
    source: str
    size: float
    steps: Callable[[], Iterator[Step]]
    #: Whether its truth is text. None if it gives tokens, which are typed last.
    text: bool | None = None
    tokens: bool = False
    #: Of a typed part.
    rows: int = 0


def place(source: str, column: str, row: str = "") -> str:
    """How a message names a value in a file."""
    return f"In {source}, {row or 'a value'} of the column {column}" if source else f"In {column}, {row or 'a value'}"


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
            raise ValueError(f"{source} has {len(indices)} columns named like {show(name)}. Rename one.")
        if not indices and not constants:
            listed = show_some([*columns, *source.constants], 60, 80)
            raise ValueError(f"{source} has no column {show(name)}. Its columns are {listed}.")
        found.append(indices[0] if indices else (list(source.constants.values())[constants[0]],))
    return found

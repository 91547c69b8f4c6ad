"""What the driver asks of an axis whose labels come from the rows, other than the classes and the slices."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from ..._backends import Backend
from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._core.types import Array
from ..._inputs.block import Block
from ..._inputs.query import Query
from .facts import Facts
from .projections import Name, Variable


class Progress(NamedTuple):
    """How far a run has come."""

    query: Query
    classes: int
    #: Whether the scores of the block are kept as they are.
    is_exact: bool
    #: Whether the storage outlasts the call.
    is_lasting: bool
    #: Whether so many rows will come that a guess of more labels pays.
    may_guess: bool
    facts: Facts
    #: Gives the histograms that are on the host.
    histograms: Callable[[], Sequence[tuple[Name, Histogram]]]


class Grouping(NamedTuple):
    """The counts once more, along other axes in place of the slices. They show how the rows vary."""

    #: What sets these projections apart in their `Name`.
    name: Hashable
    keys: tuple[str, ...]
    has_cells: bool
    #: Whether it makes the squares of the weights needless.
    replaces_squares: bool


class Addition(NamedTuple):
    """What an axis adds to a question."""

    variables: Mapping[str, Variable] = {}
    #: As for `Question`.
    raw: Mapping[str, str] = {}
    grouping: Grouping | None = None


class Circumstances(NamedTuple):
    """All that a question depends on, but for the query, the axes and the kinds of a block's columns."""

    classes: int
    #: Of all rows so far, for the choice between cells and margins.
    slices: int
    #: The bits of mantissa in the grid. None if the scores are kept as they are, or there are none.
    bits: int | None
    #: A projection is dense if it has at most this many cells.
    room: float
    is_lasting: bool
    is_validated: bool


class GrowingAxis(Protocol):
    """It never changes. Where nothing is new, a method gives the same one back."""

    @property
    def labels(self) -> Axis: ...

    @property
    def key(self) -> Hashable:
        """Equal for axes that add the same to a question."""

    def facts_of(self, block: Block, progress: Progress) -> Facts: ...

    def ready_for(self, block: Block, backend: Backend, progress: Progress) -> tuple[Block, Self]:
        """The first rows of a block as they are to be filled, and the axis with all that needs no look at them."""

    def is_open_to(self, block: Block, progress: Progress) -> bool:
        """Whether the rows may bring new labels."""

    def learning_from(self, block: Block, counted: Array, progress: Progress) -> Self:
        """On the host: with the labels of the rows that are `counted`. Raises for a row that has none."""

    def with_values(self, values: Mapping[str, Array | None], block: Block, progress: Progress) -> Self:
        """If it `is_open_to` a block: with the values that were found outside each variable. None is very many."""

    def plus(self, later: Self) -> Self: ...

    def addition(self, block: Block, query: Query, circumstances: Circumstances) -> Addition: ...

"""What is asked of a table, and the parts in which a reader answers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

from .._core.errors import InputError, Words, show
from .._core.types import Label
from .._engine.threads import usable_cores
from .._inputs.arguments import Arguments, Names
from .._inputs.class_labels import ClassNames, shared_names
from .._inputs.label_tables import TableCheck
from .._inputs.scores import Threshold, thresholds_of


class Role(Enum):
    TRUTH = auto()
    #: A model's predicted labels, or its one score a row.
    PRED = auto()
    SCORE = auto()
    #: The scores of one class, or a list of those of all classes.
    CLASS_SCORES = auto()
    SLICE = auto()
    WEIGHT = auto()
    #: Only rows that have one of the field's `accepted` values are counted.
    FILTER = auto()
    #: Only rows that have True are counted.
    MASK = auto()
    ID = auto()


class Field(NamedTuple):
    """A column that is asked for, or where there is no table, a file that holds one."""

    name: str
    role: Role
    accepted: tuple[Any, ...] = ()

    @property
    def is_number(self) -> bool:
        return self.role in (Role.SCORE, Role.CLASS_SCORES, Role.WEIGHT)

    @property
    def repeats(self) -> bool:
        """Whether it has few distinct values, so that a reader should give it as codes."""
        return not self.is_number and self.role is not Role.ID


class Reading(NamedTuple):
    """How the files are written. None leaves a choice to the reader."""

    separator: str | None = None
    header: bool = True
    encoding: str = "utf-8"
    quotes: bool | None = None
    sheet: str | None = None
    #: The mark before the decimals of scores and weights. The other one then groups thousands.
    decimal: str | None = None
    #: Whether the caller has said that there is a header. Only files of one value a line need that.
    has_said_header: bool = False


def column_name(name: Any) -> str:
    if isinstance(name, bool) or not isinstance(name, str | os.PathLike | Integral):
        shown = show(name) if isinstance(name, list | tuple | None) else f"a {type(name).__name__}"
        raise InputError(f"A column is named by one string, not by {shown}.")
    return str(name) if isinstance(name, Integral) else str(os.fspath(name))


def filters(where: Any) -> tuple[Field, ...]:
    """From a mapping of columns to a value, or to several."""
    if not isinstance(where, Mapping):
        raise InputError(f"where is {show(where)}, but must map columns to values, as in {{'split': 'test'}}.")
    listed = {
        name: given if isinstance(given, list | tuple | set | range) else [given] for name, given in where.items()
    }
    return tuple(Field(column_name(name), Role.FILTER, tuple(values)) for name, values in listed.items())


class Request(NamedTuple):
    #: The truth comes first, then the predictions or scores, and then the slices.
    fields: tuple[Field, ...]
    threads: int
    threshold: Threshold | None = None
    #: As for `Arguments`.
    tupled: bool = False
    swept: bool = False
    reading: Reading = Reading()
    #: A truth that marks a row as ignored, so that its score and weight need not be numbers.
    ignore: Label | None = None
    #: Whether the rows will be read again, so that a stream has to keep them.
    again: bool = False
    #: The scores in a row, once the first rows have shown that.
    width: int = 0
    #: Whether a row of text that has only empty cells is a row all the same, as it must be to pair rows by position.
    keeps_blanks: bool = False
    #: As for `Arguments`, but it may count from the end.
    axis: int | None = None
    #: Sees every batch, unless the caller has said that each cell of a table of labels is a row.
    tables: TableCheck | None = None
    #: The spellings of the declared classes, which are therefore no header and no table.
    declared: frozenset[str] = frozenset()
    #: Whether the caller will rename the classes, so that two spellings of one are no mistake.
    may_differ: bool = False
    #: The list to which ``ClassLabel`` columns are renumbered.
    class_names: ClassNames = ()
    #: Whether the parts differ in their time zones, so that all times are spelled in UTC.
    in_utc: bool = False

    @classmethod
    def of(cls, given: Arguments, threshold: Any, threads: int | None) -> "Request":
        """From arguments that hold names in place of data."""
        if (given.pred is None) == (given.scores is None):
            raise InputError(Words("Name either the predicted labels, in {pred}, or their scores, in {scores}."))
        if given.scores is None and threshold is not None:
            raise InputError(Words("{threshold} applies to scores, but predicted labels were named."))
        several = list(given.scores) if isinstance(given.scores, list | tuple) else [given.scores]
        if threshold is not None and len(several) != 1:
            raise InputError(Words("{threshold} takes one column of scores, not {}.", len(several)))
        role = Role.PRED if given.scores is None else Role.CLASS_SCORES if threshold is None else Role.SCORE
        named = [
            (given.truth, Role.TRUTH),
            *((name, role) for name in ([given.pred] if role is Role.PRED else several)),
        ]
        further = [] if given.third is None else [given.third, *given.more]
        named += [(name, role if at < given.models else Role.SLICE) for at, name in enumerate(further, 1)]
        named += [] if given.weights is None else [(given.weights, Role.WEIGHT)]
        named += [] if given.where is None or isinstance(given.where, Mapping) else [(given.where, Role.MASK)]
        fields = tuple(Field(column_name(name), role) for name, role in named)
        fields += filters(given.where) if isinstance(given.where, Mapping) else ()
        sides = None if threshold is None else thresholds_of(threshold, given.models)
        return cls(fields, threads or usable_cores(), sides, given.tupled, given.swept, axis=given.axis)

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def truth(self) -> str:
        return self.fields[0].name

    def slots(self, *roles: Role) -> list[int]:
        """The positions of the fields that have these roles."""
        return [slot for slot, field in enumerate(self.fields) if field.role in roles]

    @property
    def keeps_scores(self) -> bool:
        """Whether the counter needs the scores themselves, so that rows cannot be grouped first."""
        return self.swept or bool(self.slots(Role.CLASS_SCORES))

    def without_scores(self) -> "Request":
        """The truth in place of the scores, and no weights."""
        rest = [field for field in self.fields[1:] if not field.is_number]
        return self._replace(
            fields=(self.fields[0], self.fields[0], *rest), threshold=None, swept=False, tables=None, axis=None
        )

    def names(self, kind: Literal["column", "lines", "items"], source: str, first_row: int) -> Names:
        """Where rows lie. The names of their columns are filled in later."""
        return Names(kind=kind, source=source, first=(first_row,))


class Source(NamedTuple):
    """A file. `constants` holds the columns that its folders give, as in ``country=DE``."""

    name: str
    path: str
    constants: Mapping[str, Label | None]
    size: int = 0
    #: The `Store` of a file that is not on this machine.
    store: Any = None

    def __str__(self) -> str:
        return self.name


class Constant(NamedTuple):
    """A column that has one value in all rows."""

    value: Label | None


class Rows(NamedTuple):
    """Some rows as they were read: for each field an Arrow array, a NumPy array, `Values` or a `Constant`."""

    columns: Sequence[Any]
    size: int
    names: Names


class Signal(Enum):
    #: The reader takes back what it has given, and reads the file in another way, such as without quotes.
    START_AGAIN = 0


#: Rows; a warning; the share of the part that is done; or a signal.
Step: TypeAlias = Rows | str | float | Signal


class Coding(NamedTuple):
    """What a schema says of a field's values, and another schema may say otherwise."""

    class_names: ClassNames | None = None
    #: For times: their zone, which is empty if they have none.
    zone: str | None = None


class Part(NamedTuple):
    """Work for one thread or one task. The part of a file pickles without any rows."""

    #: For messages. It is empty where each column is a file of its own.
    source: str
    #: In bytes.
    size: float
    read: Callable[[Request], Iterator[Step]]
    #: Whether its columns have types. If not, they are text, whose cells are typed last.
    typed: bool = False
    #: If that is known before they are read.
    rows: int | None = None
    #: Whether the truth of a part with types is text.
    text: bool | None = None
    #: One for each field, if it has a schema.
    codings: Sequence[Coding] = ()


def agreed(request: Request, *tables: tuple[Request, Sequence[Part]]) -> Request:
    """The request, with one coding for all the parts of some tables. The one that has the truth comes first."""
    lists: list[ClassNames | None] = []
    in_utc = False
    for asked, parts in tables:
        for slot, field in enumerate(asked.fields):
            codings = [part.codings[slot] for part in parts if part.codings]
            in_utc |= len({coding.zone for coding in codings} - {None}) > 1
            if field.role in (Role.TRUTH, Role.PRED):
                lists += [coding.class_names for coding in codings]
    return request._replace(class_names=shared_names(lists), in_utc=in_utc)


def truth_is_text(parts: Sequence[Part], request: Request) -> bool | None:
    """None if no part has types."""
    kinds = {part.text: part.source for part in parts if part.text is not None}
    if len(kinds) > 1:
        raise mixed_types(request.truth, kinds[True], kinds[False])
    return next(iter(kinds), None)


def mixed_types(column: str, with_text: str, with_numbers: str) -> InputError:
    return InputError(
        f"The column {show(column, 200)} is text in {with_text} and numbers in {with_numbers}. "
        "Text never matches a number: convert them to one type."
    )

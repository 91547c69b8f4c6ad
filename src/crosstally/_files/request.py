"""What is asked of a table, and the parts in which a reader answers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from crosstally_kernels.contract import Positions

from .._core.errors import InputError, show
from .._core.types import Array, Label
from .._inputs.class_labels import ClassNames, shared_names
from .._inputs.dimensions import ArgMax, Dimensions
from .._inputs.fields import Field as Field
from .._inputs.fields import Origin
from .._inputs.fields import Role as Role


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
    #: The key under which a JSON file lists its rows.
    records: str | None = None
    #: The text between the tags in a cell; or True, if the cells are lists of tags.
    tags: str | bool = False


def column_name(name: Any) -> str:
    if isinstance(name, bool) or not isinstance(name, str | os.PathLike | Integral):
        if isinstance(name, list | tuple | None):
            shown = show(name)
        else:
            shown = f"a {type(name).__name__}"
        raise InputError(f"A column is named by one string, not by {shown}.")
    if isinstance(name, Integral):
        return str(name)
    return str(os.fspath(name))


class Request(NamedTuple):
    """What a reader is asked for. It gives a column for each of the fields."""

    fields: tuple[Field, ...]
    threads: int
    reading: Reading = Reading()
    #: A truth that marks a row as ignored, so that its score and weight need not be numbers.
    ignore: Label | None = None
    #: Whether the rows will be read again, so that a stream has to keep them.
    again: bool = False
    #: Whether a row of text that has only empty cells is a row all the same, as it must be to pair rows by position.
    keeps_blanks: bool = False
    #: The spellings of the declared classes, which are therefore no header and no table.
    declared: frozenset[str] = frozenset()
    #: The list to which ``ClassLabel`` columns are renumbered.
    class_names: ClassNames = ()
    #: Whether the parts differ in their time zones, so that all times are spelled in UTC.
    in_utc: bool = False
    #: Whether the kernels are in use, so that a reader may give whatever form of a column is quickest.
    #: A join's copy needs one form for all its rows.
    unpacks: bool = False
    #: Whether a reader may group equal rows. An error then names no row.
    may_group: bool = False
    #: Whether only the first rows are likely to be wanted, so that a short first batch is best.
    is_a_glance: bool = False
    #: The filters by which a reader may pass over rows unread.
    skipping: tuple[Field, ...] = ()
    #: Whether rows are to be listed with their numbers, so that none may be grouped or go unnumbered.
    numbers_rows: bool = False

    def asking(self, dimensions: Dimensions) -> "Request":
        """This request for the columns of some dimensions, with its own filters."""
        fields = [dimensions.truth]
        for at, model in enumerate(dimensions.models):
            # One column under two thresholds is read once. One model twice stays twice, and so is refused.
            is_read = model.field in fields and model not in dimensions.models[:at]
            if isinstance(model, ArgMax):
                fields += model.columns
            elif not is_read:
                fields.append(model.field)
        return self._replace(fields=(*fields, *dimensions.beside, *self.filters, *self.shown))

    @property
    def filters(self) -> list[Field]:
        return [field for field in self.fields if field.role is Role.FILTER]

    @property
    def shown(self) -> list[Field]:
        return [field for field in self.fields if field.role is Role.SHOWN]

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def truth(self) -> Field:
        return next(field for field in self.fields if field.role is Role.TRUTH)

    def slots(self, *roles: Role) -> list[int]:
        """The positions of the fields that have these roles."""
        return [slot for slot, field in enumerate(self.fields) if field.role in roles]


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


def name_of_all(sources: Sequence[Source]) -> str:
    if len(sources) == 1:
        return sources[0].name
    return f"{sources[0]} and {len(sources) - 1:,} more"


class Constant(NamedTuple):
    """A column that has one value in all rows."""

    value: Label | None


#: In place of the column of a filter that the reader has applied already.
APPLIED = Constant(True)


class Rows(NamedTuple):
    """Some rows as they were read: for each field an Arrow array, a NumPy array, `Values` or a `Constant`."""

    columns: Sequence[Any]
    size: int
    origin: Origin
    #: If equal rows were grouped: how many each stands for. Any weight is then that of all of them.
    repeats: Array | None = None
    #: See `Block`.
    squares: Array | None = None
    fractional: bool = False
    score_classes: Positions | None = None
    #: If rows that are to be numbered come out of their order: their numbers, or -1.
    numbers: Array | None = None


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
    #: How many small files it joins.
    files: int = 1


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
        raise mixed_types(request.truth.name, kinds[True], kinds[False])
    return next(iter(kinds), None)


def has_changed(name: str) -> InputError:
    return InputError(f"{name} has changed while it was being read.", "count it again")


def mixed_types(column: str, with_text: str, with_numbers: str) -> InputError:
    return InputError(
        f"The column {show(column, 200)} is text in {with_text} and numbers in {with_numbers}. "
        "Text never matches a number: convert them to one type."
    )

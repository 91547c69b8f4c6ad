"""The error for bad input, and messages that each interface words in its own terms."""

from collections.abc import Callable
from string import Formatter
from typing import Any, Literal, NamedTuple, Self, TypeAlias

#: Writes an option from its name and a value. The value is empty for "any value", and None for the name alone.
Spelling: TypeAlias = Callable[[str, str | None], str]


def show(value: object, width: int = 60) -> str:
    """`value` for a message: quoted, without control characters, and not too long."""
    text = repr(value)
    if len(text) <= width:
        return text
    return text[: width - 3] + "..."


def as_argument(name: str, value: str | None) -> str:
    if value is None:
        return name
    is_text = value not in ("", "True", "False") and not value.lstrip("-").isdigit()
    if is_text:
        argument = f'{name}="{value}"'
    else:
        argument = f"{name}={value}"
    if name not in ("flatten", "records", "tags", "default_truth"):
        return argument
    return f"data=scan(..., {argument})"


class _Option(NamedTuple):
    name: str
    spelling: Spelling

    def __str__(self) -> str:
        return self.spelling(self.name, None)

    def __format__(self, value: str) -> str:
        return self.spelling(self.name, value)


class Words(str):
    """Text that mentions options, which the command line can word again with flags.

    The template is one for `str.format`, in which a named field is an option. The users' text goes in `values`.

    >>> print(Words("Add {!r} to {labels}, raise {num_classes!s} or pass {invalid:drop}.", "{cat}"))
    Add '{cat}' to labels=, raise num_classes or pass invalid="drop".
    """

    template: str
    values: tuple[object, ...]

    def __new__(cls, template: str, *values: object) -> Self:
        words = super().__new__(cls, _fill(template, values, as_argument))
        words.template = template
        words.values = values
        return words

    def __reduce__(self) -> tuple[Any, ...]:
        return Words, (self.template, *self.values)


class Pasted(NamedTuple):
    """An option with its value, as it is typed in Python and in a shell. It goes among the values of `Words`."""

    python: str
    command: str


def _fill(template: str, values: tuple[object, ...], spelling: Spelling) -> str:
    options = {name: _Option(name, spelling) for _, name, _, _ in Formatter().parse(template) if name}
    return template.format(*(reword(value, spelling) for value in values), **options)


def reword(text: Any, spelling: Spelling) -> Any:
    """`text` with its options spelled another way, if it is `Words` or `Pasted`."""
    if isinstance(text, Pasted):
        if spelling is as_argument:
            return text.python
        return text.command
    if not isinstance(text, Words):
        return text
    return _fill(text.template, text.values, spelling)


class Place(NamedTuple):
    """Where a value lies. The position counts from 0."""

    argument: str
    position: tuple[int, ...]
    #: An array; an array taken as flat; a table's column; a whole file of lines or of array items; or a column of
    #: rows that have no order. After a join, the `source` gives the row's id.
    kind: Literal["array", "flat", "column", "lines", "items", "id"] = "array"
    #: The table that holds the column, as messages name it.
    source: str = ""

    def __str__(self) -> str:
        index = ", ".join(map(str, self.position))
        name = show(self.argument, 200)
        row = f"row {self.position[0] + 1:,}"
        return {
            "array": f"{self.argument}[{index}]",
            "flat": f"{self.argument}[flat index {index}]",
            "column": f"In {self.source}, {row} of the column {name}",
            "id": f"In {self.source}, the column {name}",
            "lines": f"In {name}, {row}",
            "items": f"In {name}, item [{index}]",
        }[self.kind]


class InputError(ValueError):
    """The error for data, files or options that cannot be counted or scored.

    Attributes
    ----------
    problem : str
        What is wrong.
    remedies : tuple of str
        What would settle it. Each is an alternative.
    argument : str or None
        For one bad value: the argument, column or file that holds it.
    row : int, tuple of int or None
        Its position, from 0. It is a tuple in an array of several dimensions.
    value
        The value itself, which is None if it is missing.

    Examples
    --------
    >>> import crosstally as ct
    >>> try:
    ...     ct.count([0, 1], [0, 7], num_classes=2)
    ... except ct.InputError as error:
    ...     print(error.argument, error.row, error.value)
    y_pred 1 7
    """

    #: A last remark, such as how many more bad rows there are.
    note = ""

    def __init__(self, problem: str, *remedies: str, place: Place | None = None, value: object = None) -> None:
        super().__init__(problem, *remedies)
        self.problem = problem
        self.remedies = remedies
        self.value = value
        self._place = place

    @property
    def argument(self) -> str | None:
        if self._place is None:
            return None
        return self._place.argument

    @property
    def row(self) -> int | tuple[int, ...] | None:
        if self._place is None or self._place.kind == "id":
            return None
        if len(self._place.position) > 1:
            return self._place.position
        return self._place.position[0]

    def _worded(self, spelling: Spelling) -> str:
        advice = ", or ".join(reword(remedy, spelling) for remedy in self.remedies)
        parts = (self._place, reword(self.problem, spelling), advice and f"{advice[0].upper()}{advice[1:]}.", self.note)
        return " ".join(str(part) for part in parts if part)

    def _for_both_interfaces(self) -> str:
        """The message, with each option as an argument and as a flag."""
        return self._worded(lambda name, value: f"{as_argument(name, value)} or --{'no-' * (value == 'False')}{name}")

    def _within(self, context: str) -> "InputError":
        """This error after some words on where it arose, unless it names its place itself."""
        if self._place:
            return self
        return type(self)(Words("{}{}", context, self.problem), *self.remedies)

    def _moved(self, rows: int) -> "InputError":
        """This error with `rows` more rows before its place."""
        place = self._place and self._place._replace(
            position=(self._place.position[0] + rows, *self._place.position[1:])
        )
        return InputError(self.problem, *self.remedies, place=place, value=self.value)

    def __str__(self) -> str:
        return self._worded(as_argument)

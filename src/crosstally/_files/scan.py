"""A table, how it is to be read, and where its truth is."""

import codecs
import os
from dataclasses import dataclass
from typing import Any

from .._core.checks import check_choice
from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .locations.stores import without_secrets
from .request import Field, Reading, column_name


@dataclass(frozen=True, repr=False, eq=False)
class Scan:
    """What `scan` returns. Pass it as ``data=``."""

    #: Paths, or a table that is no file. None if each column is a file of its own.
    data: Any
    reading: Reading = Reading()  # noqa: RUF009
    filters: tuple[Field, ...] = ()
    progress: bool = False
    scheduler: Any = None
    truth_from: "Scan | None" = None
    #: The names of the id in this table and in the truth's. None joins by position.
    on: tuple[str, str] | None = None
    flatten: bool = False

    @property
    def paths(self) -> list[str] | None:
        listed = self.data if isinstance(self.data, list | tuple) else [self.data]
        return list(map(os.fspath, listed)) if all(isinstance(each, str | os.PathLike) for each in listed) else None

    def __repr__(self) -> str:
        subject = type(self.data).__name__ if self.paths is None else show_some(map(without_secrets, self.paths), 3, 99)
        return f"<Scan of {subject}>"


def checked_reading(separator: Any, header: Any, encoding: Any, quotes: Any, sheet: Any, decimal: Any) -> Reading:
    separator = (
        {r"\t": "\t", "tab": "\t", "space": " "}.get(separator, separator) if isinstance(separator, str) else separator
    )
    if separator is not None and not (
        isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n\0'
    ):
        raise InputError(Words("{separator!s} is {}, but must be one ASCII character, such as ';'.", show(separator)))
    for name, value in (("header", header), ("quotes", quotes)):
        if not isinstance(value, bool | None):
            raise InputError(f"{name} is {value!r}, but must be True or False.")
    check_choice("decimal", decimal, (None, ".", ","))
    try:
        "".encode(encoding)
        known = codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, TypeError, ValueError):
        raise InputError(Words("{encoding!s} is {}, which is no encoding of text.", show(encoding))) from None
    sheet = None if sheet is None else column_name(sheet)
    return Reading(separator, header is not False, known, quotes, sheet, decimal, header is True)


def checked_ids(has_truth: bool, on: Any, by_position: bool) -> tuple[str, str] | None:
    if not has_truth and (on is not None or by_position):
        raise InputError(
            Words("{on} and {by_position:True} say how to pair rows with those of {truth_from}. Pass that too.")
        )
    if has_truth and (on is None) != bool(by_position):
        raise InputError(Words("{truth_from} needs either {on} to name an id, or {by_position:True}."))
    if on is None:
        return None
    if len(names := on if isinstance(on, list | tuple) else (on, on)) != 2:
        raise InputError(f"on is {show(on)}, but must name one column, or two: this table's and then the truth's.")
    return column_name(names[0]), column_name(names[1])

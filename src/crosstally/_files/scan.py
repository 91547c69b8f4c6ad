"""A table, how it is to be read, and where its truth is."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._core.checks import check_choice
from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .._core.types import Label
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
    #: The names of each id, in this table and in the truth's. Without any, rows are joined by position.
    on: tuple[tuple[str, str], ...] = ()
    flatten: bool = False
    #: In place of `data`: a table for each model.
    runs: tuple["Run", ...] = ()
    #: The truth of an id that the truth's table lacks.
    default_truth: Label | None = None

    @property
    def paths(self) -> list[str] | None:
        if isinstance(self.data, list | tuple):
            listed = self.data
        else:
            listed = [self.data]
        if not all(isinstance(each, str | os.PathLike) for each in listed):
            return None
        return list(map(os.fspath, listed))

    def has_masks(self, truth: str) -> bool:
        """Whether the truth and the predictions are folders of images."""
        return self.data is None and not self.runs and Path(truth).is_dir()

    def __setstate__(self, state: dict[str, Any]) -> None:
        on: Any = state["on"] or ()
        # A pickle of version 0.1 holds the names of its one id, or None.
        is_one_id = bool(on) and isinstance(on[0], str)
        vars(self).update(state, on=(on,) if is_one_id else on)

    def __repr__(self) -> str:
        if self.paths is None:
            subject = type(self.data).__name__
        else:
            subject = show_some(map(without_secrets, self.paths), 3, 99)
        return f"<Scan of {subject}>"


class Run(NamedTuple):
    name: Any
    column: str
    table: Scan

    @property
    def title(self) -> str:
        """The name of its column beside those of the other runs."""
        return f"{self.column} of {self.name}"


def checked_reading(
    separator: Any, header: Any, encoding: Any, quotes: Any, sheet: Any, decimal: Any, records: Any, tags: Any
) -> Reading:
    if isinstance(separator, str):
        separator = {r"\t": "\t", "tab": "\t", "space": " "}.get(separator, separator)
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
    if records is not None:
        records = column_name(records)
    if not isinstance(tags, str | bool | None) or tags == "":
        raise InputError(Words("{tags!s} is {}, but must be the text between two tags, or True for lists.", show(tags)))
    return Reading(
        separator, header is not False, known, quotes, sheet, decimal, header is True, records, tags or False
    )


def checked_ids(joined: str | None, on: Any, by_position: bool) -> tuple[tuple[str, str], ...]:
    """`joined` names the option that gives the other tables, if there are any."""
    if joined is None and (on is not None or by_position):
        problem = Words("{on} and {by_position:True} say how to pair rows with those of {truth_from}. Pass that too.")
        raise InputError(problem)
    if joined is not None and (on is None) != bool(by_position):
        raise InputError(Words("{} needs either {on} to name an id, or {by_position:True}.", joined))
    if on is None:
        return ()
    ids = [each if isinstance(each, tuple) else (each, each) for each in (on if isinstance(on, list) else [on])]
    if not ids or any(len(names) != 2 for names in ids):
        raise InputError(
            f"on is {show(on)}, but must name a column or a list of several. "
            "A tuple has two names of one id: this table's and then the truth's."
        )
    return tuple((column_name(ours), column_name(theirs)) for ours, theirs in ids)

"""What the first lines of files of one label a line show: a header, or that they are something else."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ..._core.errors import InputError, Words
from ..._core.labels import show_some
from ..._core.spellings import MISSING
from ..locations.opening import named_format
from ..request import Source
from ..text.tokens import number

#: The lines that are looked at.
FIRST_LINES = 2**13
JOIN = Words("for two tables, pass that of the predictions first, and the other in {truth_from} with an id in {on}")
_LIST_THEM = Words("if each line is a class, list the classes in {labels}")
_SEPARATORS = re.compile(r"\s*[,;|\t]\s*|\s+")
#: A colon also occurs within classes, as in "LOC:city" and "2:0", so it is a separator only after ids that all differ.
_ID_AND_COLON = re.compile(r"([^:=\d]*\d[^:=]*)[:=]")
#: From this many lines on, lines that all differ are no labels, whatever their cells are.
_MANY_LINES = 20
_TABLE_LINES = 100
#: What may stand between the digits of one number.
_MARKS = re.compile(r"(?<=\d)[.,'\s](?=\d)|^,")
_HEADER_WORDS = re.compile(
    r"(?:[\W_]*(?:y|hat|labels?|targets?|class(?:es)?|category|ground|truth|true|gold|actual|reference|answers?|"
    r"preds?|predict(?:ed|ions?)|outputs?|outcomes?|guess|model|test))+\W*",
    re.IGNORECASE,
)


class Top(NamedTuple):
    """The first lines of a text file, without the blank ones and without spaces around them."""

    source: Source
    lines: list[str]
    holds_labels: bool


class _First(Enum):
    """What a first line looks like."""

    HEADER = auto()
    #: pandas writes 0 above a series that has no name.
    ZERO = auto()
    #: A label that no other row has.
    LONE = auto()
    ROW = auto()


def check_one_value_a_line(top: Top, declared: Collection[str]) -> None:
    lines = top.lines[:_TABLE_LINES]
    if not lines or not top.holds_labels or any(line in declared for line in lines):
        return
    rows = [_SEPARATORS.split(line.strip("[]() ")) for line in lines]
    is_list = len(rows) == 1 and (len(rows[0]) > 2 or _are_numbers(rows[0]))
    if is_list or lines[0] == "[":
        problem = f"{top.source} holds its labels on one line, or as a list, and not one label a line."
        raise InputError(problem, "write each on a line of its own", _LIST_THEM)
    may_have_header = len(rows) > 1 and not re.search(r"\d", lines[0])
    body = rows[1:] if may_have_header else rows
    has_ids = _has_ids(rows, top.source) or _has_ids(body, top.source) or _has_ids_and_colons(lines[-len(body) :])
    if has_ids or all(map(_are_numbers, body)):
        join = Words("{}, adding {header:False} and {separator} if it has no header", JOIN)
        multilabel = Words("for a multilabel table, save it as .npy and pass {axis:-1}")
        raise InputError(f"{top.source} is a table, not one label a line.", join, multilabel, _LIST_THEM)


def _are_numbers(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(number(cell) is not None for cell in cells)


def _has_ids(rows: Sequence[Sequence[str]], source: Source) -> bool:
    """Whether every row has several cells, and begins or ends with one that no other row has there."""
    if len(rows) < 2 or min(map(len, rows)) < 2:
        return False
    firsts, lasts = ({row[end] for row in rows} for end in (0, -1))
    if len(firsts) == len(rows) and all(re.search(r"\d", cell) for cell in firsts):
        return True
    is_regular = len(set(map(len, rows))) == 1 and len(set(map(tuple, rows))) == len(rows)
    is_json = named_format(source.path) == "json" and rows[0][0].startswith("{")
    has_labels = 1 < min(len(firsts), len(lasts)) < len(rows) or len(rows) >= _MANY_LINES
    return is_json or (is_regular and len(rows) in (len(firsts), len(lasts)) and has_labels and not _are_names(rows))


def _has_ids_and_colons(lines: Sequence[str]) -> bool:
    """Whether each line has an id of its own, and then a label. Some labels must repeat, and some differ."""
    heads = list(filter(None, map(_ID_AND_COLON.match, lines)))
    labels = {head.string[head.end() :] for head in heads}
    return len({head[1] for head in heads}) == len(lines) and 1 < len(labels) < len(lines)


def _are_names(rows: Sequence[Sequence[str]]) -> bool:
    """A few labels of several words each, such as "grey wolf" and "red fox", may all differ by chance."""
    return len(rows) < _MANY_LINES and not any(re.search(r"\d", cell) for row in rows for cell in row)


def have_headers(tops: Sequence[Top], declared: Collection[str], are_all_text: bool) -> bool:
    """Whether the first lines are headers. Raises if they may be."""
    tops = [top for top in tops if len(top.lines) > 1]
    later = Counter(label for row in _rows(tops) for label in row)
    firsts = [_first(top, later, declared) for top in tops]
    if set(firsts) == {_First.HEADER}:
        return True
    are_csv = are_all_text and all(named_format(top.source.path) == "csv" for top in tops)
    is_open = (
        _First.HEADER in firsts
        or (set(firsts) == {_First.ZERO} and are_csv)
        or (set(firsts) == {_First.LONE} and _stand_out(tops, later))
    )
    if is_open:
        raise InputError(
            f"The first lines ({show_some(top.lines[0] for top in tops)}) may be headers, or a row.",
            Words("if every file has a header, pass {header:True}"),
            Words("if none has, {header:False}"),
            "if only some have, remove those",
        )
    return False


def _rows(tops: Sequence[Top]) -> list[set[str]]:
    """The labels in each row but the first."""
    return [set(row) for row in zip(*(top.lines[1:] for top in tops if top.holds_labels), strict=False)]


def _is_word(line: str) -> bool:
    return line not in MISSING and number(_MARKS.sub("", line), finite=False) is None


def _first(top: Top, later: Counter[str], declared: Collection[str]) -> _First:
    first = top.lines[0]
    below = [line for line in set(top.lines[1:]) if line not in MISSING]
    is_above_numbers = bool(below) and not any(map(_is_word, below))
    if first == "0":
        if is_above_numbers or first in later:
            return _First.ZERO
        return _First.LONE
    if not _is_word(first) or first in later or first in declared:
        return _First.ROW
    is_named_so = first != "y" and _HEADER_WORDS.fullmatch(first[:40]) is not None
    if is_above_numbers or is_named_so:
        return _First.HEADER
    return _First.LONE


def _stand_out(tops: Sequence[Top], later: Counter[str]) -> bool:
    """Whether labels that only one row has are so rare that the first line is unlikely to be one."""
    rows = len(tops[0].lines) - 1
    lone = sum(times == 1 for times in later.values())
    differ = len({top.lines[0] for top in tops}) > 1
    return rows > 2 and (lone <= rows / 100 or (differ and rows < _MANY_LINES and lone <= rows / 4))

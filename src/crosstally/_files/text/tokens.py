"""Cells of text files are counted as they are spelled. This gives them their types, once, over all the files."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from ..._core.errors import InputError, Words, show
from ..._core.labels import as_label
from ..._core.spellings import FORMULA_ERRORS, MISSING, case_notes, listed
from ..._core.types import Dictionary, Label
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.dimensions import Keys, Labels
from ..._inputs.fields import Role
from ..._inputs.query import Query

_INTEGER = re.compile(r"[+-]?\d{1,300}(\.0*)?", re.ASCII)
_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_BOOLS = {"true": True, "false": False}
_PADDED = re.compile(r"[+-]?0\d")


def number(token: str, finite: bool = True) -> Any:
    """The bool, int or float that a token spells, or None."""
    if _INTEGER.fullmatch(token):
        return int(token.partition(".")[0])
    if _DECIMAL.fullmatch(token):
        if finite and math.isinf(float(token)):
            return None
        return as_label(float(token), "")
    return _BOOLS.get(token.lower())


def cleaned(token: Any) -> str | None:
    """A cell without the spaces around it and with its accents composed, or None if it is empty.

    Where files were put end to end, a cell may begin with a byte order mark.
    """
    return unicodedata.normalize("NFC", (token or "").removeprefix("\ufeff").strip()) or None


def typed_keys(tokens: Sequence[Any]) -> Dictionary:
    """Slices are numbers only if that loses nothing: 007 and 7 are two postcodes."""
    present = [token for token in tokens if isinstance(token, str) and token not in MISSING]
    numbers = {token: number(token) for token in present}
    exact = all(str(value).lower() == token.lower().removesuffix(".0") for token, value in numbers.items())
    if not present or None in numbers.values() or not exact:
        return tuple(tokens)
    return tuple(numbers.get(token) if isinstance(token, str) else token for token in tokens)


def meanings(key: Any) -> Sequence[Any]:
    """What a cell may be, once `typed_keys` has seen its whole column."""
    if not isinstance(key, str):
        return [key]
    if key in MISSING:
        return [key, None]
    return [key, *typed_keys([key])]


def _typed_slices(keys: Sequence[Any], slices: Keys) -> dict[Any, Any]:
    """Labels that were computed from a number or a time are no cells, and stay as they are."""
    columns = zip(*keys, strict=True) if slices.names else [keys]
    named = zip(slices.fields, columns, strict=False)
    typed = [typed_keys(each) if field.role is Role.SLICE else each for field, each in named]
    return dict(zip(keys, zip(*typed, strict=True) if slices.names else typed[0], strict=True))


def from_words(words: Sequence[str], text: bool | None) -> list[Label]:
    """Labels from the command line. They are numbers if they all spell different ones, unless the truth is `text`."""
    tokens = [word.strip() if text else cleaned(word) or "" for word in words]
    numbers = list(map(number, tokens))
    if text is False and None in numbers:
        raise InputError(f"The label {show(tokens[numbers.index(None)])} is text, but the truth holds numbers.")
    distinct = None not in numbers and len(set(numbers)) == len(set(tokens))
    if text is False or (distinct and not text):
        return numbers
    return list(tokens)


class Word(str):
    """A label from the command line, which gets its type once the classes are known."""

    def among(self, labels: Sequence[Label]) -> Label:
        return from_words([str.__str__(self)], isinstance(labels[0], str) if labels else None)[0]


class Typing:
    """The label for each spelling in the columns that hold labels, and the query that goes with them."""

    def __init__(self, entries: Block | None, query: Query, text: bool | None) -> None:
        """`entries` has the rows that are not ignored. Typed files beside these say whether the truth is `text`."""
        dimensions = query.dimensions
        ignore = query.ignore
        self._has_labels = isinstance(dimensions.model, Labels)
        fields = [dimensions.truth, *(model.field for model in dimensions.models if self._has_labels)]
        columns = [side.labels for side in entries.sides] if entries else [()] * len(fields)
        self._names = [show(field.name, 200) for field in fields]
        self.notes = list[str]()
        self._tokens = [sorted({str(token) for token in side if token is not None}) for side in columns[: len(fields)]]
        self._numbers = {token: number(token) for tokens in self._tokens for token in tokens}
        words = {token for token, value in self._numbers.items() if value is None}
        if query.declared is not None:
            text = query.declared.is_text
        elif text is None:
            text = bool(words - MISSING - {ignore}) or (bool(words) and len(words) == len(self._numbers))
        self.text = text
        self._declared = query.declared.labels if query.declared else ()
        if ignore is not None and isinstance(ignore, str) != text:
            ignore = str(ignore) if text else number(str(ignore))
        self._tables: list[dict[Any, Label | None]] = list(map(self._table, range(len(fields))))
        truths, *preds = (set(table.values()) for table in self._tables)
        if text and self._declared:
            self.notes += case_notes(list(map(str, truths.union(*preds, self._declared) - {None})), "labels")
        # Probabilities are in one column only, so a fraction that both have is a class.
        fractions = not query.declared and any(isinstance(label, float) for side in preds for label in truths & side)
        self.query = query._replace(
            ignore=ignore, untyped=True, fractions=fractions, positive=self._label(query.positive)
        )
        self._slices = None
        if isinstance(dimensions.slices, Keys):
            keys = entries.slices.labels if entries and entries.slices else ()
            self._slices = _typed_slices(keys, dimensions.slices)

    def typed(self, block: Block) -> Block:
        truth, *preds = (side.mapped(table.get) for side, table in zip(block.sides, self._tables, strict=False))
        slices = block.slices.mapped(self._slices.get) if block.slices and self._slices is not None else block.slices
        if block.clusters and block.clusters.kind == "ids" and block.clusters.codes:
            block = block._replace(clusters=block.clusters._replace(codes=_without_missing_ids(block.clusters.codes)))
        return block._replace(truth=truth, models=tuple(preds) if self._has_labels else block.models, slices=slices)

    def _label(self, value: Any) -> Any:
        """A label that the caller named, typed like those in the files."""
        if value is None or isinstance(value, str) == self.text:
            return value
        if self.text:
            return next((token for token in self._tokens[0] if self._numbers[token] == value), str(value))
        if number(value) is None:
            return value
        return number(value)

    def _table(self, side: int) -> dict[str, Label | None]:
        tokens = self._tokens[side]
        self._check_numbers(side)
        if not self.text:
            return {t: None if t in MISSING else t if self._numbers[t] is None else self._numbers[t] for t in tokens}
        # A column of 1.0 beside one of 1 means the same classes, even if a word has made them text.
        declared = self._declared
        anchors = _grouped(map(str, declared) if declared else self._tokens[0], number)
        table: dict[str, Label | None] = {token: token for token in tokens}
        table.update(dict.fromkeys(FORMULA_ERRORS.intersection(tokens).difference(declared)))
        for value, spellings in _grouped(tokens, self._numbers.get).items():
            is_one_class = len(spellings) == 1 or (declared and not _may_be_codes(spellings))
            if len(anchors.get(value, ())) == 1 and is_one_class:
                table.update(dict.fromkeys(spellings, anchors[value][0]))
        return table

    def _check_numbers(self, side: int) -> None:
        """Refuse spellings of one number in one column, where they may as well be two classes."""
        for spellings in _grouped(self._tokens[side], self._numbers.get).values():
            if len(spellings) > 1 and not self._declared and (self.text or _may_be_codes(spellings)):
                raise InputError(
                    f"In {self._names[side]}, {listed(spellings)} spell one number. Are they one class, or several?",
                    Words("list the classes in {labels}: each spelling as text if they differ, and otherwise just one"),
                )


def _without_missing_ids(ids: Codes) -> Codes:
    """Among other codes of two letters, NA is a place."""
    tokens = ids.dictionary or ()
    if MISSING.isdisjoint(tokens):
        return ids
    are_places = all(len(token) == 2 and token.isalpha() for token in map(str, filter(None, tokens)))
    return ids.mapped(lambda token: None if token in MISSING and not are_places else token)


def _may_be_codes(spellings: Sequence[str]) -> bool:
    """As 1.1 and 1.10 may be, or 7 and 007. Programs write 1, 1.0 and True for one class."""
    return isinstance(number(spellings[0]), float) or any(_PADDED.match(each) for each in spellings)


def _grouped(tokens: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for token in tokens:
        groups[key(token)].append(token)
    groups.pop(None, None)
    return groups

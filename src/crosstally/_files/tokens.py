"""Cells of text files are counted as they are spelled. This gives them their types, once, over all the files."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError, Words, show
from .._core.labels import as_label
from .._core.types import Dictionary, Label
from .._engine.spec import CountSpec
from .._inputs.block import Block
from .request import Request, Role

#: Among numbers these mean "no value". Among words only the first does.
MISSING = frozenset(("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", r"\N"))
_INTEGER = re.compile(r"[+-]?\d{1,300}(\.0*)?", re.ASCII)
_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_BOOLS = {"true": True, "false": False}
_PADDED = re.compile(r"[+-]?0\d")
_MOST_NAMED = 5
#: More distinct words than this are a vocabulary, and not classes that someone has typed.
_MOST_TYPED_CLASSES = 200


def number(token: str, finite: bool = True) -> Any:
    """The bool, int or float that a token spells, or None."""
    if _INTEGER.fullmatch(token):
        return int(token.partition(".")[0])
    if _DECIMAL.fullmatch(token):
        return None if finite and math.isinf(float(token)) else as_label(float(token), "")
    return _BOOLS.get(token.lower())


def cleaned(token: Any) -> str | None:
    """A cell without the spaces around it and with its accents composed, or None if it is empty."""
    return unicodedata.normalize("NFC", (token or "").strip()) or None


def typed_keys(tokens: Sequence[Any]) -> Dictionary:
    """Slices are numbers only if that loses nothing: 007 and 7 are two postcodes."""
    present = [token for token in tokens if isinstance(token, str) and token not in MISSING]
    numbers = {token: number(token) for token in present}
    exact = all(str(value).lower() == token.lower().removesuffix(".0") for token, value in numbers.items())
    if not present or None in numbers.values() or not exact:
        return tuple(tokens)
    return tuple(numbers.get(token) if isinstance(token, str) else token for token in tokens)


def _typed_slices(keys: Sequence[Any], tupled: bool) -> dict[Any, Any]:
    if not tupled:
        return dict(zip(keys, typed_keys(keys), strict=True))
    return dict(zip(keys, zip(*map(typed_keys, zip(*keys, strict=True)), strict=True), strict=True))


def from_words(words: Sequence[str], text: bool | None) -> list[Label]:
    """Labels from the command line. They are numbers if they all spell different ones, unless the truth is `text`."""
    tokens = [word.strip() if text else cleaned(word) or "" for word in words]
    numbers = list(map(number, tokens))
    if text is False and None in numbers:
        raise InputError(f"The label {show(tokens[numbers.index(None)])} is text, but the truth holds numbers.")
    distinct = None not in numbers and len(set(numbers)) == len(set(tokens))
    return numbers if text is False or (distinct and not text) else list(tokens)


class Typing:
    """The label for each spelling in the columns that hold labels, and the spec that goes with them."""

    def __init__(self, entries: Block | None, request: Request, spec: CountSpec, text: bool | None) -> None:
        """`entries` has the rows that are not ignored. `text` is given where typed files are counted beside these."""
        sides = [0, *request.slots(Role.PRED)]
        columns = [codes.labels for codes in entries.keys] if entries else [()] * (len(sides) + 1)
        self._names, self.notes, ignore = [show(name, 200) for name in request.columns], list[str](), spec.ignore
        self._tokens = [sorted({str(token) for token in columns[side] if token is not None}) for side in sides]
        self._numbers = {token: number(token) for tokens in self._tokens for token in tokens}
        words = {token for token, value in self._numbers.items() if value is None}
        if spec.declared is not None:
            text = spec.declared.is_text
        elif text is None:
            text = bool(words - MISSING - {ignore}) or (bool(words) and len(words) == len(self._numbers))
        self.text, self._declared = text, spec.declared.labels if spec.declared else ()
        if ignore is not None and isinstance(ignore, str) != text:
            ignore = str(ignore) if text else number(str(ignore))
        self._tables: dict[int, dict[Any, Label | None]] = {side: self._table(side) for side in sides}
        labels = [set(table.values()) for table in self._tables.values()]
        if text and not request.may_differ:
            if not self._declared:
                self._check_letter_case()
            self.notes += case_notes({*map(str, set().union(*labels)), *self._declared})
        # Probabilities are in one column only, so a fraction that both have is a class.
        fractions = not spec.declared and len(sides) > 1 and any(isinstance(v, float) for v in labels[0] & labels[1])
        self.spec = replace(spec, ignore=ignore, untyped=True, fractions=fractions)
        if request.slots(Role.SLICE):
            self._tables[max(len(request.slots(Role.PRED, Role.SCORE)), 1) + 1] = _typed_slices(
                columns[-1], request.tupled
            )

    def typed(self, block: Block) -> Block:
        given: list[Any] = [block.truth, block.pred, block.third, *block.more]
        keys = [c if (table := self._tables.get(at)) is None else c.mapped(table.get) for at, c in enumerate(given)]
        return block._replace(truth=keys[0], pred=keys[1], third=keys[2], more=tuple(keys[3:]))

    def label(self, value: Any) -> Any:
        """A label that the caller named, typed like those in the files."""
        if value is None or isinstance(value, str) == self.text:
            return value
        if self.text:
            return next((token for token in self._tokens[0] if self._numbers[token] == value), str(value))
        return value if number(value) is None else number(value)

    def _table(self, side: int) -> dict[str, Label | None]:
        tokens = self._tokens[side]
        self._check_numbers(side)
        if not self.text:
            return {t: None if t in MISSING else t if self._numbers[t] is None else self._numbers[t] for t in tokens}
        # A column of 1.0 beside one of 1 means the same classes, even if a word has made them text.
        declared = self._declared
        anchors = _grouped(map(str, declared) if declared else self._tokens[0], number)
        table: dict[str, Label | None] = {token: token for token in tokens}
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
                    f"In {self._names[side]}, {_listed(spellings)} spell one number. Are they one class, or several?",
                    Words("list the classes in {labels}: each spelling as text if they differ, and otherwise just one"),
                )

    def _check_letter_case(self) -> None:
        """Refuse a word that one side has in a letter case of its own. A vocabulary has many such, and means them."""
        truth, *preds = map(set, self._tokens)
        words = sorted(truth.union(*preds))
        if len(words) > _MOST_TYPED_CLASSES or not preds:
            return
        for spellings in _grouped(words, str.casefold).values():
            is_one_sided = not all(word in truth and any(word in side for side in preds) for word in spellings)
            if len(spellings) > 1 and is_one_sided:
                raise InputError(
                    f"The labels {_listed(spellings)} differ only in letter case. Are they one class, or several?",
                    "spell them alike",
                    Words("list the classes in {labels}, and if need be merge them with relabel() or --map"),
                )


def _may_be_codes(spellings: Sequence[str]) -> bool:
    """As 1.1 and 1.10 may be, or 7 and 007. Programs write 1, 1.0 and True for one class."""
    return isinstance(number(spellings[0]), float) or any(_PADDED.match(each) for each in spellings)


def _listed(spellings: Sequence[str]) -> str:
    return " and ".join(map(show, spellings[:_MOST_NAMED]))


def case_notes(labels: Iterable[Label]) -> list[str]:
    words = sorted(label for label in labels if isinstance(label, str))
    groups = [group for group in _grouped(words, str.casefold).values() if len(group) > 1]
    named = "; ".join(map(_listed, groups[:_MOST_NAMED]))
    more = f" (and {len(groups) - _MOST_NAMED:,} more such sets)" if len(groups) > _MOST_NAMED else ""
    return [f"The labels {named}{more} differ only in letter case, and stay distinct."] if groups else []


def _grouped(tokens: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for token in tokens:
        groups[key(token)].append(token)
    groups.pop(None, None)
    return groups

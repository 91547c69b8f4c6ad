"""Cells of text files are counted as they are spelled. This gives them their types, once, over all the files."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import InputError, show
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
_MOST_NAMED = 5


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
        if text:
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
        if not self.text:
            self._note(side, tokens, self._numbers.get, "spell one number, and are counted as one class")
            return {t: None if t in MISSING else t if self._numbers[t] is None else self._numbers[t] for t in tokens}
        self._note(side, tokens, self._numbers.get, "spell one number, but stay distinct because some labels are words")
        # A column of 1.0 beside one of 1 means the same classes, even if a word has made them text.
        declared = self._declared
        anchors = _grouped(map(str, declared) if declared else self._tokens[0], number)
        table: dict[str, Label | None] = {token: token for token in tokens}
        for value, spellings in _grouped(tokens, self._numbers.get).items():
            if len(anchors.get(value, ())) == 1 and (declared or len(spellings) == 1):
                table.update(dict.fromkeys(spellings, anchors[value][0]))
        return table

    def _note(self, side: int, tokens: Sequence[str], key: Callable[[str], Hashable], verdict: str) -> None:
        self.notes += _alike(f"In {self._names[side]},", tokens, key, verdict)


def case_notes(labels: Iterable[Label]) -> list[str]:
    words = sorted(label for label in labels if isinstance(label, str))
    return _alike("The labels", words, str.casefold, "differ only in letter case, and stay distinct")


def _alike(subject: str, tokens: Sequence[str], key: Callable[[str], Hashable], verdict: str) -> list[str]:
    """A warning that names the tokens that share a key, if any do."""
    groups = [group for group in _grouped(tokens, key).values() if len(group) > 1]
    named = "; ".join(" and ".join(map(show, group[:_MOST_NAMED])) for group in groups[:_MOST_NAMED])
    more = f" (and {len(groups) - _MOST_NAMED:,} more such sets)" if len(groups) > _MOST_NAMED else ""
    return [f"{subject} {named}{more} {verdict}."] if groups else []


def _grouped(tokens: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for token in tokens:
        groups[key(token)].append(token)
    groups.pop(None, None)
    return groups

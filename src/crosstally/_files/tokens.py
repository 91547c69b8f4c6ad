"""Cells of text files are counted as they are spelled. This gives them their types, once, over all the files."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.labels import as_label, show
from .._core.sheet import check_total
from .._core.types import Label
from .._engine.combinations import Joint
from .._engine.review import weight_error
from .._engine.spec import Options
from .._inputs.codes import encode
from .._inputs.columns import Dictionary, Values
from .request import Request, place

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


def _cleaned(token: str | None) -> str | None:
    text = (token or "").strip()
    # After more than one space, the engine leaves a cell its quotes.
    if token and token[0] == " " and len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"').strip()
    return unicodedata.normalize("NFC", text) or None


def count_tokens(entries: Sequence[Sequence[Any]], request: Request, source: str) -> Joint:
    """From entries of: a token for each key, any token that is no weight, the rows, and their weight.

    A score comes as "0" or "1" for its side of the threshold, unless it is no number.
    """
    *keys, bad, rows, weights = zip(*entries, strict=True) if entries else [()] * (len(request.keys) + 3)
    amounts = None
    if request.weight is not None:
        if (token := next((token for token in bad if token is not None), None)) is not None:
            raise weight_error(
                place(source, request.names.weights), show(token.strip()) if token.strip() else "missing"
            )
        check_total(total := sum(weights))
        amounts = np.array(weights, np.int64 if isinstance(total, int) else np.float64)
    joint = Joint.of([encode(Values(np.array(key, object)), "") for key in keys], np.array(rows, np.int64), amounts)
    for column in range(len(keys)):
        joint = joint.mapped(column, _cleaned)

    def side(token: str | None) -> bool | None:
        if token in ("0", "1") or token is None or token in MISSING:
            return {"0": False, "1": True}.get(token or "")
        raise ValueError(f"{place(source, request.names.pred)} is {show(token)}, but a score is a number such as 0.5.")

    return joint if request.threshold is None else joint.mapped(1, side)


def typed_keys(tokens: Sequence[Any]) -> Dictionary:
    """Slices are numbers only if that loses nothing: 007 and 7 are two postcodes."""
    present = [token for token in tokens if isinstance(token, str) and token not in MISSING]
    numbers = {token: number(token) for token in present}
    exact = all(str(value).lower() == token.lower().removesuffix(".0") for token, value in numbers.items())
    if not present or None in numbers.values() or not exact:
        return tuple(tokens)
    return tuple(numbers.get(token) if isinstance(token, str) else token for token in tokens)


def from_words(words: Sequence[str], text: bool | None) -> list[Label]:
    """Labels from the command line. They are numbers if they all spell different ones, unless the truth is `text`."""
    tokens = [word.strip() if text else _cleaned(word) or "" for word in words]
    numbers = list(map(number, tokens))
    if text is False and None in numbers:
        raise ValueError(f"The label {show(tokens[numbers.index(None)])} is text, but the truth holds numbers.")
    distinct = None not in numbers and len(set(numbers)) == len(set(tokens))
    return numbers if text is False or (distinct and not text) else list(tokens)


class Typing:
    """The label for each token of the columns that hold labels, and the options that go with them."""

    def __init__(self, joint: Joint, request: Request, options: Options, text: bool | None) -> None:
        """`text` is given where typed files are counted beside these."""
        self._sides = range(request.names.sides if request.threshold is None else 1)
        self._names, ignore = request.names.columns, options.ignore
        if ignore is not None:
            joint = joint.without_truth(lambda token: token is not None and options.ignore in (token, number(token)))
        self.joint, self.notes = joint, list[str]()
        self._tokens = [sorted({str(t) for t in joint.values[side] if t is not None}) for side in self._sides]
        self._numbers = {token: number(token) for tokens in self._tokens for token in tokens}
        words = {token for token, value in self._numbers.items() if value is None}
        if options.declared is not None:
            text = options.declared.is_text
        elif text is None:
            text = bool(words - MISSING - {ignore}) or (bool(words) and len(words) == len(self._numbers))
        self.text = text
        if ignore is not None and isinstance(ignore, str) != text:
            ignore = str(ignore) if text else number(str(ignore))
        self.options = replace(options, ignore=ignore, untyped=True)

    def label(self, value: Any) -> Any:
        """A label that the caller named, typed like those in the files."""
        if value is None or isinstance(value, str) == self.text:
            return value
        if self.text:
            return next((token for token in self._tokens[0] if self._numbers[token] == value), str(value))
        return value if number(value) is None else number(value)

    def table(self, side: int) -> dict[str, Label | None]:
        tokens = self._tokens[side]
        if not self.text:
            self._note(side, tokens, self._numbers.get, "spell one number, and are counted as one class")
            return {t: None if t in MISSING else t if self._numbers[t] is None else self._numbers[t] for t in tokens}
        self._note(side, tokens, self._numbers.get, "spell one number, but stay distinct because some labels are words")
        # A column of 1.0 beside one of 1 means the same classes, even if a word has made them text.
        declared = self.options.declared
        anchors = _grouped(map(str, declared.labels) if declared else self._tokens[0], number)
        table: dict[str, Label | None] = {token: token for token in tokens}
        for value, spellings in _grouped(tokens, self._numbers.get).items():
            if len(anchors.get(value, ())) == 1 and (declared or len(spellings) == 1):
                table.update(dict.fromkeys(spellings, anchors[value][0]))
        return table

    def tables(self) -> list[dict[str, Label | None]]:
        tables = list(map(self.table, self._sides))
        if self.text:
            declared = self.options.declared.labels if self.options.declared else ()
            labels = {str(label) for table in tables for label in table.values()}
            self.notes += case_notes({*labels, *declared})
        return tables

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

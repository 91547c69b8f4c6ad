"""The ids of clusters as integers. An id is the same integer in every process, and whatever type or file it came in."""

import re
import zlib
from typing import Any

import numpy as np

from .._core.types import Array, Dictionary
from .codes import Codes

_INTEGER = re.compile(r"(0|-?[1-9]\d{0,19})(\.0*)?", re.ASCII)
_BOOLS = {"true": 1, "false": 0}
#: Added to the checksum of a text, which keeps it apart from small integers.
_TEXT = 2**62


def _as_integer(label: Any) -> int:
    if not isinstance(label, int):
        text = str(label)
        if spelled := _INTEGER.fullmatch(text):
            label = int(spelled[1])
        else:
            label = _BOOLS.get(text.lower(), _TEXT + zlib.crc32(text.encode(errors="surrogatepass")))
    return int((label + 2**63) % 2**64 - 2**63)


def plain_ids(codes: Codes) -> Array:
    """For codes without a dictionary."""
    return (codes.values.view(np.uint8) != 0).view(np.uint8) if codes.values.dtype.kind == "b" else codes.values


class IdTable:
    """Remembers the last dictionary, which the next one often only extends."""

    def __init__(self) -> None:
        self._dictionary: Dictionary = ()
        self._ids: Array = np.zeros(0, np.int64)
        self._is_missing: Array = np.zeros(0, bool)

    def ids(self, dictionary: Dictionary) -> Array:
        """One for each entry, and last one for the codes outside the dictionary."""
        self._learn(dictionary)
        return np.append(self._ids, 0)

    def of_rows(self, codes: Codes) -> Array:
        if codes.dictionary is None:
            return plain_ids(codes).astype(np.int64)
        return self.ids(codes.dictionary).take(codes.values, mode="clip")

    def missing(self, codes: Codes) -> Array | None:
        """The rows without an id, unless it is plain that there are none."""
        if codes.dictionary is None:
            return None
        self._learn(codes.dictionary)
        values, size = codes.values, len(codes.dictionary)
        if not self._is_missing.any() and values.min() >= 0 and values.max() < size:
            return None
        return np.asarray(np.append(self._is_missing, True).take(values, mode="clip") | (values < 0))

    def _learn(self, dictionary: Dictionary) -> None:
        if dictionary is self._dictionary:
            return
        known = len(self._dictionary) if dictionary[: len(self._dictionary)] == self._dictionary else 0
        new = dictionary[known:]
        if set(map(type, new)) == {int} and -(2**63) <= min(new) <= max(new) < 2**63:  # type: ignore[type-var, operator]
            ids, is_missing = np.array(new, np.int64), np.zeros(len(new), bool)
        else:
            ids = np.fromiter(map(_as_integer, new), np.int64, len(new))
            is_missing = np.fromiter((label is None for label in new), bool, len(new))
        self._ids, self._is_missing = np.append(self._ids[:known], ids), np.append(self._is_missing[:known], is_missing)
        self._dictionary = dictionary

"""The compiled kernels. Numba itself is imported only to compile one that is not in the cache."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from crosstally_kernels import cache, conversions
from crosstally_kernels.buckets import integers_of
from crosstally_kernels.contract import Fill, Rows, Scores
from crosstally_kernels.grouping import FEWEST_ROWS, GroupedFill
from crosstally_kernels.hashing import Table
from crosstally_kernels.keys import Keys, Layout
from crosstally_kernels.loading import undisturbed
from crosstally_kernels.program import Program
from crosstally_kernels.scores import arg_max
from crosstally_kernels.sorting import Counted, SideBySide, count_scores

from .._core.labels import as_label
from .._core.types import Array, Dictionary
from .._inputs.codes import Codes
from .._inputs.columns import Region, Stored
from .._inputs.lookups import bit_pattern
from .._inputs.ravel import Ranges
from .protocol import Backend, BackendStatus, HostStorage, Storage

#: A hash table starts with room for this many keys, and is made this many times as large when it is full.
_FIRST_CAPACITY = 128
_GROWTH = 4
#: A table that has more keys than this is given up before the next block, so that free text takes bounded memory.
_MOST_KEPT = 2**20
#: Objects are told apart by their address while there are at most this many addresses.
_MOST_ADDRESSES = 2**16
#: This many strings stay in the cache while Python joins them.
_JOINED = 2**11


class _Numbering:
    """The distinct values of one column so far. Its dictionary stays the same object for as long as none is new."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.dictionary: Dictionary = ()
        #: For objects: these keep the addresses from being used again.
        self.values: list[Any] = []


class NumbaFiller:
    """The general kernel, behind the tuned loops where those can group the rows first."""

    def __init__(self, fill: Fill, storage: HostStorage, example: Rows, waits: bool) -> None:
        self._fill = fill
        self._storage = storage
        self._grouped = GroupedFill.of(fill, storage.words, example, waits)
        self._general: Program | None = None

    def __call__(self, rows: Rows, all_or_none: bool = False) -> int:
        if rows.size >= FEWEST_ROWS and self._grouped is not None and self._grouped.try_add(rows):
            return rows.size
        self._general = self._general or Program(self._fill, self._storage.words, rows, self._storage.low_bytes)
        self._storage.is_behind |= not all_or_none
        return self._general(rows, all_or_none)


class NumbaBackend(Backend):
    name = "numba"
    block_rows = 2**20

    def __init__(self) -> None:
        self._numberings: dict[object, _Numbering] = {}
        #: The columns whose floats did not fit a byte, and those whose objects are not shared.
        self._wide: set[str] = set()
        self._unshared: set[str] = set()

    @classmethod
    def status(cls) -> BackendStatus:
        if cache.is_warm() and find_spec("numba"):
            return BackendStatus(True, "Numba's kernels are compiled")
        try:
            numba = undisturbed(partial(import_module, "numba"))
        except ImportError as error:
            return BackendStatus(False, f"Numba cannot be imported ({error}). Install it with: pip install numba")
        if numba.config.DISABLE_JIT:
            return BackendStatus(False, "NUMBA_DISABLE_JIT is set. Unset it.")
        return BackendStatus(True, f"Numba {numba.__version__}")

    def filler(self, fill: Fill, storage: Storage, example: Rows) -> "NumbaFiller":
        assert isinstance(storage, HostStorage)
        return NumbaFiller(fill, storage, example, waits=not self.is_automatic)

    def is_all_or_none(self, fill: Fill) -> bool:
        return True

    def arg_max(self, scores: Scores, truth: Array | None, ranked: bool) -> tuple[Array, Array | None]:
        return arg_max(scores, truth, ranked, waits=not self.is_automatic) or super().arg_max(scores, truth, ranked)

    def count_scores(self, scores: Array, is_positive: Array, side_by_side: SideBySide) -> list[Counted]:
        return count_scores(scores, is_positive, side_by_side)

    def ravel(self, columns: Sequence[Array], ranges: Ranges) -> Array | None:
        index = np.zeros(len(columns[0]), np.uint32)
        axes = zip(columns, map(bit_pattern, ranges.lows), ranges.sizes, strict=True)
        if all(conversions.fold(*axis, index) for axis in axes):
            return index
        return None

    def sides(self, scores: Array, threshold: Array) -> Array:
        return conversions.sides(scores, threshold)

    def whole_numbers(self, data: Array, name: str) -> tuple[Array, int]:
        if data.itemsize > 8:
            return super().whole_numbers(data, name)
        if data.itemsize == 2:
            data = data.astype(np.float32)
        whole, changed = conversions.whole_numbers(data, np.int32 if name in self._wide else np.uint8)
        if changed and name not in self._wide and changed > np.count_nonzero(np.isnan(data)):
            self._wide.add(name)
            return self.whole_numbers(data, name)
        return whole, changed

    def distinct(self, values: Array, name: str) -> Codes:
        def take(rows: Array) -> list[Any]:
            # Floats keep their format, since a float32 that was widened is no longer the label that it spelled.
            return list(values[rows]) if values.dtype.kind == "f" else values[rows].tolist()

        kind = values.dtype.kind
        codes = None
        if kind not in "OT":
            codes = self._numbered(Keys(Layout.FIXED, values), take, name)
        elif kind == "O" and name not in self._unshared:
            codes = self._numbered(Keys(Layout.FIXED, values), take, name, min(_MOST_ADDRESSES, len(values) // 4))
        if codes is None:
            self._unshared.add(name)
            keys = _joined(values)
            codes = keys and self._numbered(keys, take, name)
        return codes or super().distinct(values, name)

    def text(self, read: Callable[[Region], Stored], region: Region, name: str) -> Codes | None:
        keys, take, _ = read(region)
        return self._numbered(keys, take, name)

    def text_ids(self, read: Callable[[Region], Stored], region: Region, name: str) -> Codes | None:
        keys, take, are_strings = read(region)
        if are_strings and keys.validity is None:
            return Codes(integers_of(keys))
        return self._numbered(keys, take, name)

    def _numbered(
        self, keys: Keys, take: Callable[[Array], list[Any]], name: str, most: int | None = None
    ) -> Codes | None:
        """`take` gives the values of some rows. Returns None if a table for more than `most` keys would be needed."""
        column = (name, keys.layout, keys.items.dtype)
        known = self._numberings.get(column)
        if known is None or known.table.size > _MOST_KEPT:
            known = _Numbering(Table(_FIRST_CAPACITY, 64 * _FIRST_CAPACITY))
        while (found := known.table.number(keys)) is None:
            table = known.table
            capacity = table.capacity * (_GROWTH if table.size == table.capacity else 1)
            if most is not None and capacity > most:
                self._numberings.pop(column, None)
                return None
            if capacity > table.capacity:
                key_bytes = 64 * capacity
            else:
                key_bytes = _GROWTH * table.key_bytes
            known = _Numbering(Table(capacity, max(key_bytes, table.key_bytes)))
        codes, new_rows = found
        # Should a value be no label, the table would be ahead of the dictionary.
        self._numberings.pop(column, None)
        if len(new_rows):
            values = take(new_rows)
            is_plain = set(map(type, values)) <= {int, str}
            known.dictionary = (*known.dictionary, *(values if is_plain else (as_label(v, name) for v in values)))
            known.values += values if keys.items.dtype.kind == "O" else ()
        self._numberings[column] = known
        return Codes(codes, known.dictionary)


def _joined(items: Array) -> Keys | None:
    """Python strings in one buffer, each with a zero after it. None unless all are strings that hold no zero."""
    try:
        parts = ["\0".join(items[start : start + _JOINED].tolist()) for start in range(0, len(items), _JOINED)]
    except TypeError:
        return None
    text = np.frombuffer("\0".join([*parts, ""]).encode(errors="surrogatepass"), np.uint8)
    ends = np.flatnonzero(text == 0) + 1
    if len(ends) != len(items):
        return None
    return Keys(Layout.OFFSETS, np.append(0, ends), (text,))

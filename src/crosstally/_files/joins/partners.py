"""Find each row's partner in another table without a hash table: from one order of their ids, or by sorting integers.

This succeeds only if every id occurs once on each side. Any other join is DuckDB's, which also names what is wrong.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from crosstally_kernels.hashing import digests
from crosstally_kernels.sorting import sort_keys

from ..._core.extras import require
from ..._core.grouping import stable_order
from ..._core.types import Array
from ..._inputs.libraries import as_column
from ..formats.arrow_tables import as_plain, whole
from ..request import Constant, Role
from .spans import NumberedRows, in_step, spans_of

#: Ids that do not rise are held in memory if there are no more than this many: in 8 bytes a row, or in two orders 32.
MOST_HELD = 2**27
_COMPARED_ROWS = 2**20
#: An odd number, which spreads one id over the key of several.
_SPREAD = np.int64(-0x61C8864680B583EB)


class _NotPlainError(Exception):
    """The ids need a closer look."""


class _NotRisingError(_NotPlainError):
    pass


class Partners:
    """For two tables with equally many rows."""

    def __init__(self, ours: NumberedRows, theirs: NumberedRows, with_kernels: bool) -> None:
        self._tables = (ours, theirs)
        self._size = ours.size
        self._threads = ours.request.threads
        self._with_kernels = with_kernels

    def _ids(self, table: NumberedRows, span: range) -> Any:
        return table.read([field for field in table.request.fields if field.role is Role.ID], span, self._with_kernels)

    def _sorted(self, keys: Array) -> Array:
        if self._with_kernels:
            return sort_keys(keys.view(np.uint64))
        return np.sort(keys.view(np.uint64))

    def are_in_one_order(self) -> bool:
        with suppress(_NotPlainError):
            with suppress(_NotRisingError):
                if _rises(self._all_keys(only_ends=True)):
                    return True
            return self._size <= MOST_HELD and _rises(self._sorted(self._all_keys(only_ends=False)))
        return False

    def _all_keys(self, only_ends: bool) -> Array:
        """Integers that differ only where the ids do. With `only_ends`, the ends of batches that rise."""
        with ThreadPoolExecutor(self._threads, "crosstally") as pool:
            found = pool.map(partial(self._shared_keys, only_ends), spans_of(self._tables))
            return np.concatenate([keys for pieces in found for keys in pieces])

    def _shared_keys(self, only_ends: bool, span: range) -> list[Array]:
        pieces = []
        for ours, theirs in in_step(*(self._ids(table, span) for table in self._tables)):
            keys, *others = map(self._shared_key, ours.columns, theirs.columns)
            for other in others:
                keys = keys * _SPREAD + other
            if only_ends and not _rises(keys):
                raise _NotRisingError
            pieces.append(_ends(keys) if only_ends else keys)
        return pieces

    def _shared_key(self, ours: Any, theirs: Any) -> Array:
        if not (self._with_kernels and _is_text(ours) and _is_text(theirs)):
            keys = _integers(ours)
            if not np.array_equal(keys, _integers(theirs)):
                raise _NotPlainError
            return keys
        ours, theirs = map(_as_strings, (ours, theirs))
        stored = as_column(ours, "").stored
        if ours.null_count or stored is None or not ours.equals(theirs):
            raise _NotPlainError
        return digests(stored((slice(0, len(ours)),)).keys)

    def by_sorting(self) -> Array | None:
        """For each of our rows, the number of theirs that has the same id."""
        if self._size > MOST_HELD or len(self._tables[0].request.slots(Role.ID)) > 1:
            return None
        try:
            our_rows, their_rows = self._orders()
        except _NotPlainError:
            return None
        if their_rows is None:
            their_rows = np.arange(self._size)
        if our_rows is None:
            return their_rows
        partners = np.empty_like(their_rows)
        partners[our_rows] = their_rows
        return partners

    def _orders(self) -> list[Array | None]:
        """Those of the two tables, once they have shown the same ids, each once."""
        with ThreadPoolExecutor(self._threads, "crosstally") as pool:
            sides = list(pool.map(self._in_order, self._tables))

            def agree_from(start: int) -> bool:
                # One more row shows that the ids rise from each stretch to the next.
                rows = slice(start, start + _COMPARED_ROWS + 1)
                ours, theirs = (ids[rows if order is None else order[rows]] for ids, order in sides)
                return _rises(ours) and np.array_equal(ours, theirs)

            if not all(pool.map(agree_from, range(0, self._size, _COMPARED_ROWS))):
                raise _NotPlainError
        return [order for _, order in sides]

    def _in_order(self, table: NumberedRows) -> tuple[Array, Array | None]:
        """Its ids; and unless they rise, its rows in their order."""
        ids = np.empty(self._size, np.int64)
        done = 0
        for rows in self._ids(table, range(self._size)):
            ids[done : done + rows.size] = _integers(rows.columns[0])
            done += rows.size
        if _rises(ids):
            return ids, None
        return ids, stable_order(ids, self._sorted)


def _rises(keys: Array) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _ends(keys: Array) -> Array:
    return keys[:: max(1, len(keys) - 1)].copy()


def _is_text(column: Any) -> bool:
    kind = getattr(column, "type", None)
    if kind is not None and require("pyarrow", "files").types.is_dictionary(kind):
        kind = kind.value_type
    return str(kind) in ("string", "large_string", "string_view")


def _as_strings(column: Any) -> Any:
    arrow = require("pyarrow", "files")
    if column.type == arrow.string():
        return whole(column)
    return whole(as_plain(column)).cast(arrow.string())


def _integers(column: Any) -> Array:
    if isinstance(column, Constant) or not str(getattr(column, "type", "int")).startswith(("int", "uint")):
        raise _NotPlainError
    column = as_column(column, "")
    if len(column.shape) > 1 or column.edges:
        raise _NotPlainError
    ids, missing, dictionary = column.read((slice(0, column.shape[0]),))
    is_plain = ids.dtype.kind in "iu" and dictionary is None and (missing is None or not missing.any())
    if not is_plain or (ids.dtype == np.uint64 and ids.max() >= 2**63):
        raise _NotPlainError
    return np.asarray(ids, np.int64)

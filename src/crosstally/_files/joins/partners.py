"""Find each row's partner in another table without a hash table: from one order of their ids, or by sorting integers.

This succeeds only if every id occurs once on each side. Any other join is DuckDB's, which also names what is wrong.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..._core.grouping import stable_order
from ..._core.types import Array
from .id_keys import MOST_HELD, SPREAD, NotPlainError, ends, holds_text, integers, keys_of, rises, sorted_keys, strings
from .spans import NumberedRows, in_step, spans_of

_COMPARED_ROWS = 2**20


class _NotRisingError(NotPlainError):
    pass


class Partners:
    """For two tables with equally many rows."""

    def __init__(self, ours: NumberedRows, theirs: NumberedRows, with_kernels: bool) -> None:
        self._tables = (ours, theirs)
        self._size = ours.size
        self._threads = ours.request.threads
        self._with_kernels = with_kernels

    def _ids(self, table: NumberedRows, span: range) -> Any:
        return table.read(table.ids, span, self._with_kernels)

    def _sorted(self, keys: Array) -> Array:
        return sorted_keys(keys, self._with_kernels)

    def are_in_one_order(self) -> bool:
        with suppress(NotPlainError):
            with suppress(_NotRisingError):
                if rises(self._all_keys(only_ends=True)):
                    return True
            return self._size <= MOST_HELD and rises(self._sorted(self._all_keys(only_ends=False)))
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
                keys = keys * SPREAD + other
            if only_ends and not rises(keys):
                raise _NotRisingError
            pieces.append(ends(keys) if only_ends else keys)
        return pieces

    def _shared_key(self, ours: Any, theirs: Any) -> Array:
        if not (self._with_kernels and holds_text(ours) and holds_text(theirs)):
            keys = integers(ours)
            if not np.array_equal(keys, integers(theirs)):
                raise NotPlainError
            return keys
        ours = strings(ours)
        if not ours.equals(strings(theirs)):
            raise NotPlainError
        return keys_of(ours, True)

    def by_sorting(self) -> Array | None:
        """For each of our rows, the number of theirs that has the same id."""
        if self._size > MOST_HELD or len(self._tables[0].ids) > 1:
            return None
        try:
            our_rows, their_rows = self._orders()
        except NotPlainError:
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
                return rises(ours) and np.array_equal(ours, theirs)

            if not all(pool.map(agree_from, range(0, self._size, _COMPARED_ROWS))):
                raise NotPlainError
        return [order for _, order in sides]

    def _in_order(self, table: NumberedRows) -> tuple[Array, Array | None]:
        """Its ids; and unless they rise, its rows in their order."""
        ids = np.empty(self._size, np.int64)
        done = 0
        for rows in self._ids(table, range(self._size)):
            ids[done : done + rows.size] = integers(rows.columns[0])
            done += rows.size
        if rises(ids):
            return ids, None
        return ids, stable_order(ids, self._sorted)

"""Find each row's partner in another table without a hash table: from one order of their ids, or by sorting integers.

This succeeds only if every id occurs once on each side. Any other join is DuckDB's, which also names what is wrong.
"""

from concurrent.futures import ThreadPoolExecutor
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

#: Ids that do not rise are held in memory, in eight bytes each, if there are no more than this many.
MOST_IN_ONE_ORDER = 2**27
#: Ids in two orders take five times as much.
MOST_SORTED = 2**26
#: An odd number, which spreads one id over the key of several.
_SPREAD = np.int64(-0x61C8864680B583EB)


class _NotPlainError(Exception):
    """The ids need a closer look."""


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
        try:
            with ThreadPoolExecutor(self._threads, "crosstally") as pool:
                pieces = [keys for each in pool.map(self._shared_keys, spans_of(self._tables)) for keys in each]
        except _NotPlainError:
            return False
        if all(map(_rises, pieces)) and _rises(np.concatenate(list(map(_ends, pieces)))):
            return True
        return self._size <= MOST_IN_ONE_ORDER and _rises(self._sorted(np.concatenate(pieces)))

    def _shared_keys(self, span: range) -> list[Array]:
        """For each batch, integers that differ only where the ids do. Of too many rows, only the ends are kept."""
        pieces = []
        for ours, theirs in in_step(*(self._ids(table, span) for table in self._tables)):
            keys, *others = map(self._shared_key, ours.columns, theirs.columns)
            for other in others:
                keys = keys * _SPREAD + other
            if self._size > MOST_IN_ONE_ORDER:
                if not _rises(keys):
                    raise _NotPlainError
                keys = _ends(keys)
            pieces.append(keys)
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
        if self._size > MOST_SORTED or len(self._tables[0].request.slots(Role.ID)) > 1:
            return None
        try:
            with ThreadPoolExecutor(min(2, self._threads), "crosstally") as pool:
                (our_ids, our_rows), (their_ids, their_rows) = pool.map(self._in_order, self._tables)
        except _NotPlainError:
            return None
        if not (_rises(our_ids) and np.array_equal(our_ids, their_ids)):
            return None
        if their_rows is None:
            their_rows = np.arange(self._size)
        if our_rows is None:
            return their_rows
        partners = np.empty_like(their_rows)
        partners[our_rows] = their_rows
        return partners

    def _in_order(self, table: NumberedRows) -> tuple[Array, Array | None]:
        """Its ids in rising order; and unless they came so, the row of each."""
        ids = np.empty(self._size, np.int64)
        done = 0
        for rows in self._ids(table, range(self._size)):
            ids[done : done + rows.size] = _integers(rows.columns[0])
            done += rows.size
        if _rises(ids):
            return ids, None
        order = stable_order(ids, self._sorted)
        return ids[order], order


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

"""Ids as integers of 64 bits, which can be compared and sorted without a hash table."""

from typing import Any

import numpy as np

from crosstally_kernels.hashing import digests
from crosstally_kernels.sorting import sort_keys

from ..._backends import choose
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.libraries import as_column
from ..formats.arrow_tables import as_plain, whole
from ..request import Constant

#: Ids that do not rise are held in memory if there are no more than this many: in 8 bytes a row, or in two orders 32.
MOST_HELD = 2**27
#: An odd number, whose multiples spread over all 64 bits.
SPREAD = np.int64(-0x61C8864680B583EB)
#: The kernels save as much time on a pair of rows as on this many rows of labels.
_COST_OF_A_PAIR = 8


class NotPlainError(Exception):
    """The ids need a closer look."""


def takes_kernels(backend: str, rows: int) -> bool:
    return choose(backend, _COST_OF_A_PAIR * rows).name == "numba"


def keys_of(column: Any, with_kernels: bool) -> Array:
    """Equal ids have equal keys. Two texts that differ may have one too."""
    if not (with_kernels and holds_text(column)):
        return integers(column)
    column = strings(column)
    stored = as_column(column, "").stored
    if column.null_count or stored is None:
        raise NotPlainError
    return digests(stored((slice(0, len(column)),)).keys)


def sorted_keys(keys: Array, with_kernels: bool) -> Array:
    if with_kernels:
        return sort_keys(keys.view(np.uint64))
    return np.sort(keys.view(np.uint64))


def rises(keys: Array) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def ends(keys: Array) -> Array:
    return keys[:: max(1, len(keys) - 1)].copy()


def holds_text(column: Any) -> bool:
    kind = getattr(column, "type", None)
    if kind is not None and require("pyarrow", "files").types.is_dictionary(kind):
        kind = kind.value_type
    return str(kind) in ("string", "large_string", "string_view")


def strings(column: Any) -> Any:
    arrow = require("pyarrow", "files")
    if column.type == arrow.string():
        return whole(column)
    return whole(as_plain(column)).cast(arrow.string())


def integers(column: Any) -> Array:
    if isinstance(column, Constant) or not str(getattr(column, "type", "int")).startswith(("int", "uint")):
        raise NotPlainError
    column = as_column(column, "")
    if len(column.shape) > 1 or column.edges:
        raise NotPlainError
    ids, missing, dictionary = column.read((slice(0, column.shape[0]),))
    is_plain = ids.dtype.kind in "iu" and dictionary is None and (missing is None or not missing.any())
    if not is_plain or (ids.dtype == np.uint64 and ids.max() >= 2**63):
        raise NotPlainError
    return np.asarray(ids, np.int64)

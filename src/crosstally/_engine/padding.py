"""Guess undeclared classes and slices generously, so that a large count seldom halts and needs no tables.

A guess decides only the speed. A label outside it is still discovered, and one that never occurs is trimmed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.labels import sorted_union
from .._core.types import Label
from .._inputs.batch import Batch
from .._inputs.codes import Codes
from .._inputs.encoder import Encoder
from .._inputs.lookups import TABLE_SPAN
from .query import Query
from .review import Findings, Status, review, status_of

#: A count is worth a guess from this many rows on.
PADDING_ROWS = 2**18
_WIDEST = 1024
#: Padding beyond this many classes costs nothing; up to it, it would rule out the kernel's table of pairs.
_TIGHT = 13
_SAMPLE = 2048


def sample_of(batch: Batch, query: Query) -> Findings | None:
    """The labels in an even sample of the rows, which spares sorted data a series of growing kernels."""
    is_all_known = query.declared and (query.positions or not query.is_sliced)
    if batch.size < PADDING_ROWS or len(query.dimensions.models) > 1 or is_all_known:
        return None
    try:
        sample = batch.sample(_SAMPLE)
        return review(next(sample.blocks(Encoder())), query.declared or Axis(()), query) if sample else None
    except InputError:
        # The count itself will name the first bad row.
        return None


def suggests_ids(sample: Findings | None) -> bool:
    """Whether nearly every sampled row has a slice of its own, and those are not a run of integers."""
    keys: list[Any] = sample.slices if sample else []
    return len(keys) > 0.9 * _SAMPLE and not (set(map(type, keys)) == {int} and max(keys) - min(keys) < TABLE_SPAN)


def padded_classes(classes: Axis, columns: Sequence[Codes], query: Query) -> Axis:
    """The classes with the rest of small dictionaries, and if they are close integers, with those around them."""
    small = [label for codes in columns if len(codes.dictionary or ()) <= _WIDEST for label in codes.dictionary or ()]
    more: list[Any] = [label for label in small if status_of(label, False, classes, query) == Status.NEW]
    labels = sorted_union(classes.labels, more) if more and classes.size and not query.untyped else classes.labels
    if not labels or not isinstance(low := labels[0], int) or not isinstance(high := labels[-1], int):
        return Axis(labels)
    start = 0 if low >= 0 and high < _WIDEST else low
    width = max(2, high + 1 - start)
    if width > _WIDEST or query.fractions:
        return Axis(labels)
    run: Sequence[Label] = (False, True) if isinstance(low, bool) else range(start, start + width)
    if width > _TIGHT and not query.is_sliced:
        run = range(start, start + 2 ** (width - 1).bit_length())
    return Axis(tuple(label for label in run if label != query.ignore))


def padded_slices(known: Axis, found: Sequence[Label | None], column: Codes | None, most: int) -> Axis | None:
    """Up to `most` slices: the whole of a dictionary, or a run of integers that leaves room at both ends."""
    keys: list[Any] = [*known.labels[:1], *known.labels[-1:], *found]
    if set(map(type, keys)) == {int} and (
        isinstance(known.labels, range) or not known.size or known.integers is not None
    ):
        low, high = min(keys), max(keys)
        room = (high - low) // 16
        if high - low + 2 * room < most:
            return Axis(range(max(low - room, 0) if low >= 0 else low - room, high + room + 1))
    if column is None or column.dictionary is None or max(known.size, len(column.dictionary)) > most // 2:
        return None
    return joined(known, [*column.dictionary, *found])


def joined(known: Axis, found: Sequence[Label | None]) -> Axis:
    """The slices with more of them. Integers are kept in order, since consecutive ones need no table."""
    if known.integers is not None and (more := Axis(found).integers) is not None:
        # `np.unique` hashes integers, which takes ten times as long.
        both = np.sort(np.append(known.integers, more))
        return Axis.of_integers(both[np.append(True, both[1:] != both[:-1])])
    keys: Any = dict.fromkeys([*known.labels, *found])
    kinds = set(map(type, keys))
    if bool in kinds and int in set(map(type, found)):
        keys = [int(key) if isinstance(key, bool) else key for key in keys]
    return Axis(tuple(sorted(keys) if kinds == {int} else keys))

"""Guess undeclared integer classes generously, so that a large count runs at the declared speed.

A guess decides only the speed: a class outside it is still discovered, and one that never occurs is trimmed.
"""

from collections.abc import Sequence

import numpy as np

from .._core.labels import sorted_union
from .._core.types import Label
from .._inputs.batch import Batch
from .._inputs.lookups import Classes

#: Batches from this size on are worth a guess.
PADDING_ROWS = 2**18
_WIDEST = 1024
#: Padding beyond this many classes costs nothing; up to it, it would rule out the kernel's table of pairs.
_TIGHT = 13
_SAMPLE = 2048


def padded(labels: Sequence[Label], ignore: Label | None) -> tuple[Label, ...] | None:
    """A run of integers around sorted `labels`, or None if they are not close integers."""
    if not labels or not isinstance(low := labels[0], int) or not isinstance(high := labels[-1], int):
        return None
    start = 0 if low >= 0 and high < _WIDEST else low
    width = max(2, high + 1 - start)
    if width > _WIDEST:
        return None
    run = (False, True) if isinstance(low, bool) else range(start, start + width)
    if width > _TIGHT:
        run = range(start, start + 2 ** (width - 1).bit_length())
    return tuple(label for label in run if label != ignore)


def first_guess(batch: Batch, ignore: Label | None) -> Classes | None:
    """Classes for an even sample of the rows, which spares sorted data a series of growing kernels."""
    if batch.where is not None or isinstance(ignore, str):
        return None
    at = np.unravel_index(np.linspace(0, batch.size - 1, _SAMPLE).astype(np.intp), batch.shape)
    samples = []
    for column in batch.columns:
        if column.array is None or column.array.dtype.kind not in "iub":
            return None
        if column.read(tuple(slice(0, 1) for _ in batch.shape)).dictionary is not None:
            return None
        samples.append(column.array[at].tolist())
    rows = {row for row in zip(*samples, strict=True) if row[0] != ignore}
    labels = padded(sorted_union(label for row in rows for label in row if label != ignore), ignore)
    return Classes(labels) if labels else None

"""Which values made rows unanswered or dropped, so that a report can show what to fix."""

from collections import Counter

import numpy as np

from .._backends import Backend
from .._core.axis import Axis
from .._core.types import Label
from .._inputs.block import Block
from .._inputs.codes import factorize
from .combinations import grouped_by_kernel
from .query import Query
from .review import Status, statuses

#: In a longer block of plain integers they are not looked for, since that would take longer than the count.
_MOST_INTEGERS = 2**20


def may_have_offenders(block: Block, query: Query) -> bool:
    return query.invalid != "raise" and (block.size <= _MOST_INTEGERS or block.pred.dictionary is not None)


def offenders(block: Block, classes: Axis, query: Query, backend: Backend) -> Counter[Label | None]:
    """The rows of each offending value in a block that has been counted. A bad truth speaks for its row."""
    block = block._replace(slices=None, weights=None, positions=None)
    if block.rows is None:
        block = grouped_by_kernel(block, backend) or block
    found: Counter[Label | None] = Counter()
    left = np.ones(block.size, bool) if block.where is None else block.where
    for is_truth, codes in zip((True, False), block.sides, strict=True) if block.size else ():
        values, labels = side = factorize(codes)
        status = statuses(side.labels, is_truth, classes, query)[values]
        bad = left & (status == Status.INVALID.value)
        rows = np.bincount(values[bad], None if block.rows is None else block.rows[bad])
        for at in np.flatnonzero(rows).tolist():
            found[labels[at] if labels else None] += int(rows[at])
        left = left & (status < Status.IGNORED.value)
    return found

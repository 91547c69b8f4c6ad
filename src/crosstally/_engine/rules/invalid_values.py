"""Which values made rows unanswered or dropped, so that a report can show what to fix."""

from collections import Counter

import numpy as np

from crosstally_kernels.contract import Channel

from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._core.types import Label
from ..._inputs.query import Query
from .validation import Status, statuses

#: In a longer block of plain integers they are not looked for, since that would take longer than the count.
MOST_INTEGERS = 2**20


def invalid_values(pairs: Histogram, classes: Axis, query: Query) -> Counter[Label | None]:
    """The rows of each, from the entries of the truth against some predictions. A bad truth speaks for its row."""
    found: Counter[Label | None] = Counter()
    is_left = np.ones(pairs.size, bool)
    for is_truth, name in zip((True, False), pairs.axes, strict=True):
        labels = pairs.axis(name).labels
        entries = pairs.entries(name)
        status = statuses(labels, is_truth, classes, query)[entries]
        is_invalid = is_left & (status == Status.INVALID.value)
        rows = np.bincount(entries[is_invalid], pairs.channel(Channel.ROWS)[is_invalid])
        for at in np.flatnonzero(rows).tolist():
            found[labels[at]] += int(rows[at])
        is_left &= status < Status.IGNORED.value
    return found

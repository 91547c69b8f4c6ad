"""The combinations of values that occur in some columns, and how often. No rule about classes applies yet."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .._core.sheet import check_total, exact_sum
from .._core.types import Array, Label
from .._inputs.codes import Codes, factorize
from .._inputs.columns import Dictionary
from .spec import Options

#: Each takes about 100 bytes while they are sorted.
MAX_COMBINATIONS = 5_000_000


class Joint(NamedTuple):
    """The truth, the predictions and any third column. Every code indexes its column's dictionary."""

    codes: tuple[Array, ...]
    values: tuple[Dictionary, ...]
    rows: Array
    #: The summed weights of the rows, if they have any.
    weights: Array | None

    @classmethod
    def of(cls, columns: Sequence[Codes], rows: Array, weights: Array | None) -> "Joint":
        """Entries as they come, which may repeat. The dictionaries keep only what occurs."""
        factors = [factorize(column) if len(rows) else (np.zeros(0, np.int32), ()) for column in columns]
        return cls(tuple(codes for codes, _ in factors), tuple(values for _, values in factors), rows, weights)

    @property
    def columns(self) -> list[Codes]:
        return list(map(Codes, self.codes, self.values))

    def without_truth(self, ignored: Callable[[Any], bool]) -> "Joint":
        """The entries whose truth is not `ignored`."""
        kept = ~np.array(list(map(ignored, self.values[0])), bool)[self.codes[0]]
        weights = None if self.weights is None else self.weights[kept]
        return self.of([Codes(c.values[kept], c.dictionary) for c in self.columns], self.rows[kept], weights)

    def mapped(self, column: int, function: Callable[[Any], Label | None]) -> "Joint":
        values = list(self.values)
        values[column] = tuple(map(function, values[column]))
        return self._replace(values=tuple(values))


def combined(joints: Sequence[Joint], options: Options, names: Sequence[str]) -> Joint:
    """One entry for each combination in `joints`, of which there is at least one."""
    codes, values = [], []
    for column in range(len(joints[0].codes)):
        seen: defaultdict[Label | None, int] = defaultdict(count().__next__)
        tables = [np.fromiter(map(seen.__getitem__, joint.values[column]), np.int32) for joint in joints]
        options.check_distinct(len(seen), names[column])
        codes.append(np.concatenate([table[joint.codes[column]] for table, joint in zip(tables, joints, strict=True)]))
        values.append(tuple(seen))
    shape = [max(1, len(dictionary)) for dictionary in values]
    keys = np.ravel_multi_index(codes, shape)
    rows = np.concatenate([joint.rows for joint in joints])
    amounts = [joint.weights for joint in joints if joint.weights is not None]
    weights = checked_weights(np.concatenate(amounts)) if amounts else None
    if weights is None and (rows == 1).all():
        # A plain sort is several times as fast as one that carries positions.
        distinct, rows = np.unique(keys, return_counts=True)
    else:
        order = keys.argsort()
        distinct, starts = np.unique(keys[order], return_index=True)
        rows = np.add.reduceat(rows[order], starts)
        with np.errstate(over="ignore"):
            weights = None if weights is None else np.add.reduceat(weights[order], starts)
    if len(distinct) > MAX_COMBINATIONS:
        raise ValueError(f"The columns have more than {MAX_COMBINATIONS:,} combinations of values. Is one an id?")
    return Joint(tuple(c.astype(np.int32) for c in np.unravel_index(distinct, shape)), tuple(values), rows, weights)


def checked_weights(weights: Array) -> Array:
    """Refuse non-negative weights whose sums would overflow."""
    with np.errstate(over="ignore"):
        check_total(float(weights.sum()) if weights.dtype.kind == "f" else exact_sum(weights))
    return weights

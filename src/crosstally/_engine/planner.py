"""From a block's codes and the labels known so far to the arguments of a kernel."""

from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.plan import Plan, Rows

from .._core.axis import Axis
from .._core.counts import Counts
from .._core.types import Array, Dictionary
from .._inputs.block import Block
from .._inputs.codes import Codes
from .._inputs.lookups import Lookup, dictionary_lookup, ignore_pattern, integer_lookup
from .query import Query
from .review import Status, statuses

TRUTH, PRED, SLICES = range(3)


class _Mapping(NamedTuple):
    axis: Axis
    dictionary: Dictionary | None
    #: None for integers that are too sparse, which must first be given a dictionary.
    lookup: Lookup | None
    #: Whether every value without a class is simply invalid, so that a kernel may deal with it unreviewed.
    settled: bool


class Planner:
    """Remembers how each kind of column maps to its axis, for as long as that axis stays."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._mappings: dict[tuple[int, np.dtype[Any]], _Mapping] = {}
        self._last: tuple[object, Lookup, Lookup, Plan] | None = None

    def _mapping(self, role: int, codes: Codes, axis: Axis) -> _Mapping:
        query, dtype, dictionary = self._query, codes.values.dtype, codes.dictionary
        known = self._mappings.get((role, dtype))
        if known and known.axis is axis and (known.dictionary is dictionary or known.dictionary == dictionary):
            return known
        if dictionary is None:
            # The other side has often just found the same.
            other = self._mappings.get((TRUTH, dtype))
            lookup = (
                other.lookup
                if other and other.axis is axis and other.dictionary is None
                else integer_lookup(axis, dtype)
            )
            settled = query.declared is not None and not (query.presumed or axis.is_text or dtype.kind == "b")
        elif dictionary is axis.labels and role == PRED:
            lookup, settled = Lookup(0, axis.size - 1, 0, None), True
        else:
            lookup = dictionary_lookup(axis, dictionary, dtype, query.ignore if role == TRUTH else None)
            found = (
                () if query.invalid == "raise" or role == SLICES else statuses(dictionary, role == TRUTH, axis, query)
            )
            settled = Status.NEW not in found and Status.REFUSED not in found
        known = self._mappings[role, dtype] = _Mapping(axis, dictionary, lookup, settled)
        return known

    def is_sparse(self, role: int, codes: Codes, counts: Counts) -> bool:
        axis = counts.slices if role == SLICES else counts.classes
        return codes.dictionary is None and axis is not None and self._mapping(role, codes, axis).lookup is None

    def positions(self, role: int, codes: Codes, axis: Axis) -> Array:
        lookup = self._mapping(role, codes, axis).lookup
        assert lookup is not None
        return lookup.positions(codes.values, axis.size)

    def arguments(self, block: Block, counts: Counts, reviewed: bool = False) -> tuple[Rows, Plan]:
        """After a review, any value that still has no class is invalid, and excused."""
        truth, pred = block.truth, block.pred
        key = (
            counts.classes,
            counts.stray,
            truth.values.dtype,
            truth.dictionary,
            pred.values.dtype,
            pred.dictionary,
            reviewed,
        )
        if self._last is None or self._last[0] != key:
            self._last = (key, *self._plan(truth, pred, counts, reviewed))
        _, t, p, plan = self._last
        if block.slices is None or counts.slices is None:
            return Rows(truth.values, pred.values, block.where, t.table, p.table, None, block.ranks), plan
        s = self._mapping(SLICES, block.slices, counts.slices).lookup
        assert s is not None
        ranks = block.ranks
        if ranks is not None:
            before = s.positions(block.slices.values, 0) * counts.near_misses_by_slice.shape[1]
            ranks = np.where(ranks > 0, ranks + before, 0).astype(np.uint32)
        rows = Rows(truth.values, pred.values, block.where, t.table, p.table, block.slices.values, ranks, s.table)
        return rows, plan._replace(slice_first=s.first, slice_span=s.span, slice_shift=s.shift)

    def _plan(self, truth: Codes, pred: Codes, counts: Counts, reviewed: bool) -> tuple[Lookup, Lookup, Plan]:
        query, classes = self._query, counts.classes
        _, _, t, truth_settled = self._mapping(TRUTH, truth, classes)
        _, _, p, pred_settled = self._mapping(PRED, pred, classes)
        assert t is not None
        assert p is not None
        plan = Plan(
            classes.size,
            counts.first_dropped,
            counts.first_dropped + counts.matrices,
            counts.stray,
            *t[:3],
            *p[:3],
            *ignore_pattern(query.ignore if truth.dictionary is None else None, truth.values.dtype),
            unanswered=int(query.invalid == "wrong" and (reviewed or pred_settled)),
            drop_truth=int(query.invalid == "drop" and (reviewed or truth_settled)),
            drop_pred=int(query.invalid == "drop" and (reviewed or pred_settled)),
        )
        return t, p, plan

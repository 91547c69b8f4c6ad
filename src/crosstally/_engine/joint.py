"""Several models on the same rows: a dense count of each, and a sparse one of how they go together."""

import numpy as np

from .._backends import Backend
from .._core.axis import Axis
from .._core.clusters import Clusters
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.tally import Joint, Tally, of_models
from .._core.types import Array, Label
from .._inputs.block import Block
from .._inputs.codes import Codes, factorize
from .combinations import Combinations, grouped_by_kernel
from .dense import DenseCounter
from .growth import aligned
from .query import Query
from .review import Status, review, status_of
from .sweeping import SweepCounter

#: The rows that are compared at a time.
COMPARED_ROWS = 2**19


class JointCounter:
    """All the models have the same classes and slices, and drop the same rows."""

    def __init__(self, query: Query, expected_rows: int = 0) -> None:
        self.query = query
        self._each = [DenseCounter(query, expected_rows) for _ in query.dimensions.models]
        self._together = Combinations(query)
        self._unkept: Clusters | None = None

    def without_clusters(self, unkept: Clusters) -> None:
        """Say why the entries that it was given are in no cluster."""
        self._unkept = unkept

    @property
    def size(self) -> int:
        return sum(counter.size for counter in self._each)

    def add(self, block: Block, backend: Backend) -> None:
        known = self.query.declared or Axis(())
        try:
            is_groupable = block.rows is None and block.clusters is None
            entries = (is_groupable and grouped_by_kernel(block, backend)) or block
            for start in range(0, entries.size, COMPARED_ROWS):
                self._add(entries.part(start, start + COMPARED_ROWS), known, backend)
        except InputError:
            # Only the rows, with all the models beside each other, show which fault comes first.
            for start in range(0, block.size, COMPARED_ROWS):
                review(block.part(start, start + COMPARED_ROWS), known, self.query)
            raise

    def _add(self, block: Block, known: Axis, backend: Backend) -> None:
        query, counted = self.query, block.where
        if query.invalid == "drop":
            block, counted = _dropped_for_all(block, known, query)
        elif query.ignore is not None:
            is_kept = _differs(block.truth, query.ignore)
            counted = is_kept if counted is None else counted & is_kept
        for number, counter in enumerate(self._each):
            counter.add(block.of_model(number), backend)
        truth, *preds = block.sides
        if query.joint == "cells":
            together = block._replace(models=tuple(_without_junk(pred, known, query) for pred in preds))
        else:
            # Each side says only whether it equals the truth, so the combinations do not grow with the classes.
            is_right = tuple(Codes(_agree(truth, pred)) for pred in preds)
            together = block._replace(truth=Codes(np.ones(block.size, bool)), models=is_right)
        self._together.add(together._replace(where=counted), backend)

    def merge(self, other: "JointCounter") -> None:
        for ours, theirs in zip(self._each, other._each, strict=True):
            ours.merge(theirs)
        self._together.merge(other._together)
        self._unkept = self._unkept or other._unkept

    def tally(self) -> Tally:
        widest, *others = matrices = [counter.tally().matrices[0] for counter in self._each]
        for counts in others:
            widest = aligned(widest, counts, self.query)[0]
        matrices = [aligned(widest, counts, self.query)[1] for counts in matrices]
        for counts in matrices if self.query.invalid == "drop" else ():
            # The truths that were blanked are no offenders.
            counts.offenders = {}
        for counts in matrices if self._unkept else ():
            counts.clusters = self._unkept
        return Tally(tuple(matrices), self._joint(widest))

    def _joint(self, like: Counts) -> Joint:
        entries, has_cells = self._together.entries(), self.query.joint == "cells"
        if entries is None:
            sides = np.zeros((1 + len(self._each), 0), np.intp)
            return Joint(sides[0], sides[1:] > 0, sides if has_cells else None, sides[0])
        amounts = entries.rows if entries.weights is None else entries.weights
        assert amounts is not None
        slices = np.zeros(entries.size, np.intp)
        if like.slices is not None and entries.slices is not None:
            slices = _positions(entries.slices, like.slices)
        sides = np.array(
            [_positions(side, like.classes if has_cells else Axis((False, True))) for side in entries.sides]
        )
        kept = np.flatnonzero(amounts > 0)
        kept = kept[slices[kept].argsort(kind="stable")]
        sides = sides[:, kept]
        squares = None if entries.squares is None else entries.squares[kept]
        return Joint(slices[kept], sides[1:] == sides[0], sides if has_cells else None, amounts[kept], squares)


class JointSweepCounter:
    """The scores of several models. Their rows or clusters have the same numbers, which is what pairs them."""

    size = 0

    def __init__(self, query: Query, expected_rows: int = 0) -> None:
        self.query = query
        self._each = [SweepCounter(query, expected_rows) for _ in query.dimensions.models]

    def add(self, block: Block, backend: Backend) -> None:
        known = self.query.declared or Axis(())
        if self.query.invalid == "drop":
            block, _ = _dropped_for_all(block, known, self.query)
        try:
            for number, counter in enumerate(self._each):
                counter.add(block.of_model(number), backend)
        except InputError:
            # Only all the models beside each other show which fault comes first.
            review(block, known, self.query)
            raise

    def merge(self, other: "JointSweepCounter") -> None:
        for ours, theirs in zip(self._each, other._each, strict=True):
            ours.merge(theirs)

    def tally(self) -> Tally:
        found = of_models([counter.tally() for counter in self._each])
        assert found is not None
        return found


def _dropped_for_all(block: Block, known: Axis, query: Query) -> tuple[Block, Array]:
    """The block without a truth in the rows that any model drops, and which rows are counted."""
    found = review(block, known, query)
    if found.dropped.any():
        values, labels = factorize(block.truth)
        block = block._replace(truth=Codes(np.where(found.dropped, -1, values), labels))
    return block, found.counted


def _positions(codes: Codes, axis: Axis) -> Array:
    return np.asarray(axis.positions(codes.labels)[codes.values])


def _without_junk(codes: Codes, known: Axis, query: Query) -> Codes:
    """Predictions that are no class are all alike, however many spellings they have."""
    return factorize(codes).mapped(lambda v: None if status_of(v, False, known, query) >= Status.INVALID else v)


def _differs(codes: Codes, label: Label) -> Array:
    if codes.dictionary is None and codes.values.dtype.kind != "b":
        return np.asarray(codes.values != label)
    return _positions(factorize(codes), Axis((label,))) > 0


def _agree(a: Codes, b: Codes) -> Array:
    """Where two columns hold the same label."""
    if a.dictionary is None and b.dictionary is None:
        return np.asarray(a.values == b.values)
    a, b = factorize(a), factorize(b)
    shared = Axis(list(dict.fromkeys(a.labels)))
    return np.asarray(_positions(a, shared) == _positions(b, shared))

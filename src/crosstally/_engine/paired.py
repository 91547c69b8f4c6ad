"""The counter for two models on the same rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._backends import Backend
from .._core.axis import Axis
from .._core.counts import Counts
from .._core.errors import InputError
from .._core.types import Array
from .._inputs.block import Block
from .._inputs.codes import Codes, factorize
from .combinations import Combinations, grouped_by_kernel
from .dense import DenseCounter
from .growth import aligned
from .review import Status, review, status_of
from .spec import CountSpec

#: The rows that are compared at a time.
COMPARED_ROWS = 2**19


class PairedCounts(NamedTuple):
    a: Counts
    b: Counts
    #: The rows that both models got right, or their weight.
    both_right: int | float
    #: If the spec asks for them: the class indices of truth, A and B that occur together, where K is no answer.
    cells: Array | None
    #: The rows of each of those, or their weight.
    amounts: Array | None


class PairedCounter:
    """Counts each model's matrix. A third count, of the rows on which they agree, tells what both got right."""

    def __init__(self, spec: CountSpec, expected_rows: int = 0) -> None:
        self.spec = spec
        single = replace(spec, third=None)
        self._a, self._b = DenseCounter(single, expected_rows), DenseCounter(single, expected_rows)
        self._agreed = DenseCounter(replace(single, keep="margins"), expected_rows)
        self._combinations = Combinations(spec) if spec.third == "model combinations" else None

    @property
    def size(self) -> int:
        return 2 * self._b.size

    def add(self, block: Block, backend: Backend) -> None:
        known = self.spec.declared or Axis(())
        try:
            entries = block if block.rows is not None else grouped_by_kernel(block, backend) or block
            for start in range(0, entries.size, COMPARED_ROWS):
                self._add(entries.part(start, start + COMPARED_ROWS), known, backend)
        except InputError:
            # Only the rows, with both models beside each other, show which fault comes first.
            for start in range(0, block.size, COMPARED_ROWS):
                review(block.part(start, start + COMPARED_ROWS), known, self.spec)
            raise

    def _add(self, block: Block, known: Axis, backend: Backend) -> None:
        truth, a, b = block.keys
        if self.spec.invalid == "drop" and (dropped := review(block, known, self.spec).dropped).any():
            # A row without a truth is dropped for both models.
            truth = blanked(truth, dropped)
        self._a.add(block.with_keys([truth, a]), backend)
        self._b.add(block.with_keys([truth, b]), backend)
        agree = _agree(a, b) if block.where is None else _agree(a, b) & block.where
        self._agreed.add(block.with_keys([truth, a])._replace(where=agree), backend)
        if self._combinations is not None:
            preds = (without_junk(side, known, self.spec) for side in (a, b))
            self._combinations.add(block.with_keys([truth, *preds]), backend)

    def merge(self, other: "PairedCounter") -> None:
        self._a.merge(other._a)
        self._b.merge(other._b)
        self._agreed.merge(other._agreed)
        if self._combinations is not None and other._combinations is not None:
            self._combinations.merge(other._combinations)

    def counts(self) -> PairedCounts:
        a, b = aligned(self._a.counts(), self._b.counts(), self.spec)
        if self.spec.invalid == "drop":
            # The truths that were blanked are no offenders.
            a.offenders = b.offenders = {}
        both_right = self._agreed.counts().body[0].sum().item()
        if self._combinations is None or (entries := self._combinations.counts()) is None:
            return PairedCounts(a, b, both_right, None, None)
        amounts = entries.rows if entries.weights is None else entries.weights
        assert amounts is not None
        cells = np.array([a.classes.positions(codes.labels)[codes.values] for codes in entries.keys])
        ignored = np.array([label == self.spec.ignore for label in entries.truth.labels])[entries.truth.values]
        counted = np.flatnonzero((cells[0] < a.classes.size) & ~ignored & (amounts > 0))
        # A fixed order makes a seeded bootstrap independent of the threads.
        order = counted[np.lexsort(cells[::-1, counted])]
        return PairedCounts(a, b, both_right, cells[:, order], amounts[order])


def blanked(codes: Codes, rows: Array) -> Codes:
    """The labels, with those of some rows made missing."""
    values, labels = factorize(codes)
    return Codes(np.where(rows, -1, values), labels)


def without_junk(codes: Codes, known: Axis, spec: CountSpec) -> Codes:
    """Predictions that are no class are all alike, however many spellings they have."""
    return factorize(codes).mapped(lambda v: None if status_of(v, False, known, spec) >= Status.INVALID else v)


def _agree(a: Codes, b: Codes) -> Array:
    """Where two columns hold the same label."""
    if a.dictionary is None and b.dictionary is None:
        return np.asarray(a.values == b.values)
    a, b = factorize(a), factorize(b)
    shared = Axis(list(dict.fromkeys(a.labels)))
    return np.asarray(shared.positions(a.labels)[a.values] == shared.positions(b.labels)[b.values])

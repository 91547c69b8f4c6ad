"""A join to a short table of truths, such as chargebacks. That is held in memory, and the predictions are streamed.

A first pass over the ids of the predictions finds the row of each truth. The join stands only if no id is missing or
repeated, and every truth has a prediction. Any other is DuckDB's, which also names what is wrong.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from ..._inputs.fields import Origin
from ..batches import typed_column
from ..filters import chosen
from ..formats.arrow_tables import BATCH_ROWS, at_rows
from ..request import Field, Part, Request, Rows, Step
from . import ids
from .id_keys import MOST_HELD, SPREAD, NotPlainError, ends, holds_text, keys_of, rises, sorted_keys, strings
from .side_by_side import SideBySide
from .spans import NumberedRows, spans_of

#: The most rows of the truth's table, and the most bytes of its columns.
MOST_TRUTHS = 2**22
_MOST_BYTES = 2**29
#: The sieve has this many places for each truth, so that few other ids pass it.
_SIEVE_PLACES = 16


class Truths(NamedTuple):
    #: An Arrow array, of integers or of text.
    ids: Any
    #: Each column has one more row than there are ids, which is for an id without a truth.
    columns: dict[Field, Any]


class _Found(NamedTuple):
    """What a batch of our ids has shown."""

    our_rows: Array
    their_rows: Array
    #: The first and the last key if they rise, and otherwise None.
    ends: Array | None


class _Index:
    """Finds the few keys of a batch that belong to a truth."""

    def __init__(self, keys: Array) -> None:
        self._order = keys.argsort()
        self._keys = keys[self._order]
        if not rises(self._keys):
            raise NotPlainError
        self._bits = (_SIEVE_PLACES * len(keys)).bit_length()
        self._sieve = np.zeros(2**self._bits, bool)
        self._sieve[self._places(keys)] = True

    def _places(self, keys: Array) -> Array:
        places = (keys * SPREAD).view(np.uint64)
        places >>= np.uint64(64 - self._bits)
        return places.view(np.int64)

    def find_in_rising(self, keys: Array) -> tuple[Array, Array]:
        """As `find`, without a look at each key."""
        own = slice(self._keys.searchsorted(keys[0]), self._keys.searchsorted(keys[-1], "right"))
        rows = keys.searchsorted(self._keys[own])
        is_there = keys[rows] == self._keys[own]
        return rows[is_there], self._order[own][is_there]

    def find(self, keys: Array) -> tuple[Array, Array]:
        """The positions of those keys, and the row of each in the truth's table."""
        rows = np.flatnonzero(self._sieve.take(self._places(keys)))
        nearest = self._keys.searchsorted(keys[rows]).clip(max=len(self._keys) - 1)
        is_truth = self._keys[nearest] == keys[rows]
        return rows[is_truth], self._order[nearest[is_truth]]


class Lookup:
    def __init__(self, name: str, ours: NumberedRows, tests: Sequence[Field], with_kernels: bool) -> None:
        """The `tests` are the filters on our columns."""
        self._name = name
        self._ours = ours
        self._tests = tests
        self._with_kernels = with_kernels
        #: Those of our rows that have a truth, in rising order, and the truth's row for each.
        self._our_rows = self._their_rows = np.zeros(0, np.int64)
        self._columns: dict[Field, Any] = {}
        #: For each span that has been read, its rows that pass the tests and have no truth.
        self._without_truths: dict[range, int] = {}

    @property
    def without_truths(self) -> int:
        return sum(self._without_truths.values())

    def has_text_ids(self) -> bool:
        return holds_text(next(self._ours.read(self._ours.ids, range(1), False)).columns[0])

    def parts(self, truths: Truths, text: bool | None) -> list[Part]:
        """There are none unless every truth is seen to have one prediction."""
        if sum(column.nbytes for column in (truths.ids, *truths.columns.values())) > _MOST_BYTES:
            return []
        try:
            self._pair(truths.ids)
        except NotPlainError:
            return []
        self._columns = truths.columns
        id_at = partial(ids.id_of_row, self._ours)
        both = SideBySide(self._name, self._ours, list(truths.columns), self._truths_of, id_at)
        spans = spans_of([self._ours])
        parts = zip(both.parts(spans, text), spans, strict=True)
        return [part._replace(read=partial(self._steps, both, span)) for part, span in parts]

    def _batches(self, span: range) -> Iterator[tuple[Any, Array]]:
        """Our ids, and their keys."""
        for rows in self._ours.read(self._ours.ids, span, self._with_kernels):
            yield rows.columns[0], keys_of(rows.columns[0], self._with_kernels)

    def _pair(self, their_ids: Any) -> None:
        index = _Index(keys_of(their_ids, self._with_kernels))
        spans = spans_of([self._ours])
        with ThreadPoolExecutor(self._ours.request.threads, "crosstally") as pool:
            found = [each for own in pool.map(partial(self._find, index, their_ids), spans) for each in own]
            self._our_rows = np.concatenate([each.our_rows for each in found])
            self._their_rows = np.concatenate([each.their_rows for each in found])
            if not np.array_equal(np.sort(self._their_rows), np.arange(len(their_ids))):
                raise NotPlainError
            rising = [each.ends for each in found if each.ends is not None]
            if len(rising) == len(found) and rises(np.concatenate(rising)):
                return
            if self._ours.size > MOST_HELD:
                raise NotPlainError
            keys = np.empty(self._ours.size, np.int64)
            list(pool.map(partial(self._write_keys, keys), spans))
        if not rises(sorted_keys(keys, self._with_kernels)):
            raise NotPlainError

    def _find(self, index: _Index, their_ids: Any, span: range) -> list[_Found]:
        found = []
        start = span.start
        for our_ids, keys in self._batches(span):
            is_rising = rises(keys)
            rows, their_rows = index.find_in_rising(keys) if is_rising else index.find(keys)
            if holds_text(our_ids) != holds_text(their_ids):
                raise NotPlainError
            # Two texts may have one key.
            if holds_text(our_ids) and strings(at_rows(our_ids, rows)) != strings(at_rows(their_ids, their_rows)):
                raise NotPlainError
            found.append(_Found(start + rows, their_rows, ends(keys) if is_rising else None))
            start += len(keys)
        return found

    def _write_keys(self, all_keys: Array, span: range) -> None:
        start = span.start
        for _, keys in self._batches(span):
            all_keys[start : start + len(keys)] = keys
            start += len(keys)

    def _with_truths(self, start: int, stop: int) -> tuple[Array, Array]:
        """Of these rows of ours, those that have a truth, counted from the `start`; and the truth's row for each."""
        own = slice(*self._our_rows.searchsorted([start, stop]))
        return self._our_rows[own] - start, self._their_rows[own]

    def _truths_of(self, fields: Sequence[Field], span: range, request: Request) -> Iterator[Rows]:
        for start in span[::BATCH_ROWS]:
            size = min(BATCH_ROWS, span.stop - start)
            rows, their_rows = self._with_truths(start, start + size)
            positions = np.full(size, len(self._their_rows))
            positions[rows] = their_rows
            yield Rows([at_rows(self._columns[field], positions) for field in fields], size, Origin())

    def _steps(self, both: SideBySide, span: range, request: Request) -> Iterator[Step]:
        """Those of `both`. On the way, this counts the rows without a truth."""
        start = span.start
        without_truths = 0
        for step in both.steps(span, request):
            if isinstance(step, Rows):
                passes = self._passing(step, request)
                rows, _ = self._with_truths(start, start + step.size)
                without_truths += int(np.count_nonzero(passes) - np.count_nonzero(passes[rows]))
                start += step.size
            yield step
        self._without_truths[span] = without_truths

    def _passing(self, rows: Rows, request: Request) -> Array:
        passes = np.ones(rows.size, bool)
        for field, column in zip(request.fields, rows.columns, strict=True):
            if field in self._tests:
                passes &= chosen(typed_column(column, field, rows.size), field)
        return passes

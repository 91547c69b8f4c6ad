"""A join in which every row has one partner. The two tables are read side by side, as one would be."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..._backends import choose
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.fields import Origin
from ..formats.arrow_tables import BATCH_ROWS, as_plain, at_rows, whole
from ..formats.streams import arrow_columns
from ..request import Field, Part, Request, Role, Rows, Step
from . import ids
from .partners import Partners
from .spans import NumberedRows, in_step, spans_of

#: The kernels save as much time on a pair of rows as on this many rows of labels.
_COST_OF_A_PAIR = 8
#: The truth's columns are put in another order only if they take no more memory than this.
_MOST_HELD_BYTES = 2**30


class OneToOne:
    def __init__(self, name: str, ours: NumberedRows, theirs: NumberedRows) -> None:
        self._name = name
        self._ours = ours
        self._theirs = theirs
        self._their_ids = [field for field in theirs.request.fields if field.role is Role.ID]
        self._their_fields = [field for field in theirs.request.fields if field.role is not Role.ID]
        #: If the two differ in order: their row for each of ours, and their whole columns.
        self._partners: Array | None = None
        self._held: dict[Field, Any] = {}

    def parts(self, backend: str, text: bool | None) -> list[Part]:
        """There are none unless the rows are seen to pair one to one."""
        if self._ours.size != self._theirs.size or not self._ours.size:
            return []
        spans = spans_of([self._ours, self._theirs])
        if self._their_ids:
            with_kernels = choose(backend, _COST_OF_A_PAIR * self._ours.size).name == "numba"
            partners = Partners(self._ours, self._theirs, with_kernels)
            if not partners.are_in_one_order():
                self._partners = partners.by_sorting()
                if self._partners is None or not self._hold_theirs():
                    return []
                spans = spans_of([self._ours])
        return [Part(self._name, len(span), partial(self._steps, span), True, len(span), text) for span in spans]

    def _hold_theirs(self) -> bool:
        """Returns whether their columns have one type each, and fit."""
        batches = []
        size = 0
        for rows in self._theirs.read(self._their_fields, range(self._theirs.size), False):
            batches.append(list(map(as_plain, arrow_columns(rows))))
            size += sum(column.nbytes for column in batches[-1])
            if size > _MOST_HELD_BYTES or [each.type for each in batches[-1]] != [each.type for each in batches[0]]:
                return False
        for field, pieces in zip(self._their_fields, zip(*batches, strict=True), strict=True):
            self._held[field] = require("pyarrow", "files").concat_arrays(list(map(whole, pieces)))
        return True

    def _their_rows(self, fields: Sequence[Field], span: range, request: Request) -> Iterator[Rows]:
        """In our order."""
        if self._partners is None:
            yield from self._theirs.read(fields, span, request.unpacks)
            return
        for start in span[::BATCH_ROWS]:
            rows = self._partners[start : min(start + BATCH_ROWS, span.stop)]
            yield Rows([at_rows(self._held[field], rows) for field in fields], len(rows), Origin())

    def _steps(self, span: range, request: Request) -> Iterator[Step]:
        their_fields = [field for field in request.fields if field in self._their_fields]
        our_fields = [field for field in request.fields if field not in their_fields]
        origin = Origin("column", self._name, (0,), self._id_at if self._their_ids else None)
        done = 0
        our_rows = self._ours.read(our_fields, span, request.unpacks)
        for ours, theirs in in_step(our_rows, self._their_rows(their_fields, span, request)):
            columns = dict(zip([*our_fields, *their_fields], [*ours.columns, *theirs.columns], strict=True))
            in_order = [_unordered(columns[field]) for field in request.fields]
            yield Rows(in_order, ours.size, origin.after(span.start + done))
            done += ours.size
            yield done / len(span)

    def _id_at(self, row: int) -> object:
        """Only a message needs one, so it is read again."""
        if self._partners is not None:
            row = int(self._partners[row])
        return ids.id_at(arrow_columns(next(self._theirs.read(self._their_ids, range(row, row + 1), False))), 0)


def _unordered(column: Any) -> Any:
    """DuckDB loses the order of categories, and a result must not depend on which way its rows were joined."""
    if getattr(getattr(column, "type", None), "ordered", False):
        return as_plain(column)
    return column

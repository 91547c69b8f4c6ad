"""A join in which every row has one partner. The two tables are read side by side, as one would be."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.fields import Origin
from ..formats.arrow_tables import BATCH_ROWS, as_plain, at_rows, whole
from ..formats.streams import arrow_columns
from ..request import Field, Part, Request, Role, Rows
from . import ids
from .id_keys import takes_kernels
from .partners import Partners
from .side_by_side import SideBySide
from .spans import NumberedRows, spans_of

#: The truth's columns are put in another order only if they take no more memory than this.
_MOST_HELD_BYTES = 2**30


class OneToOne:
    def __init__(self, name: str, ours: NumberedRows, theirs: NumberedRows) -> None:
        self._name = name
        self._ours = ours
        self._theirs = theirs
        self._their_fields = [field for field in theirs.request.fields if field.role is not Role.ID]
        #: If the two differ in order: their row for each of ours, and their whole columns.
        self._partners: Array | None = None
        self._held: dict[Field, Any] = {}

    def parts(self, backend: str, text: bool | None) -> list[Part]:
        """There are none unless the rows are seen to pair one to one."""
        if self._ours.size != self._theirs.size or not self._ours.size:
            return []
        spans = spans_of([self._ours, self._theirs])
        if self._theirs.ids:
            partners = Partners(self._ours, self._theirs, takes_kernels(backend, self._ours.size))
            if not partners.are_in_one_order():
                self._partners = partners.by_sorting()
                if self._partners is None or not self._hold_theirs():
                    return []
                spans = spans_of([self._ours])
        id_at = self._id_at if self._theirs.ids else None
        return SideBySide(self._name, self._ours, self._their_fields, self._their_rows, id_at).parts(spans, text)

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

    def _id_at(self, row: int) -> object:
        if self._partners is not None:
            row = int(self._partners[row])
        return ids.id_of_row(self._theirs, row)

"""A join that needs no query: the predictions are read as one table would be, beside their truths in the same order."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..._inputs.fields import Origin
from ..formats.arrow_tables import as_plain
from ..request import Field, Part, Request, Rows, Step
from .spans import NumberedRows, in_step


class SideBySide(NamedTuple):
    name: str
    ours: NumberedRows
    their_fields: Sequence[Field]
    #: Gives those fields for a span of our rows.
    their_rows: Callable[[Sequence[Field], range, Request], Iterator[Rows]]
    #: Gives the id of one of our rows, for a message.
    id_at: Callable[[int], object] | None

    def parts(self, spans: Sequence[range], text: bool | None) -> list[Part]:
        return [Part(self.name, len(span), partial(self.steps, span), True, len(span), text) for span in spans]

    def steps(self, span: range, request: Request) -> Iterator[Step]:
        their_fields = [field for field in request.fields if field in self.their_fields]
        our_fields = [field for field in request.fields if field not in their_fields]
        origin = Origin("column", self.name, (0,), self.id_at)
        done = 0
        our_rows = self.ours.read(our_fields, span, request.unpacks)
        for ours, theirs in in_step(our_rows, self.their_rows(their_fields, span, request)):
            columns = dict(zip([*our_fields, *their_fields], [*ours.columns, *theirs.columns], strict=True))
            in_order = [_unordered(columns[field], field) for field in request.fields]
            yield Rows(in_order, ours.size, origin.after(span.start + done))
            done += ours.size
            yield done / len(span)


def _unordered(column: Any, field: Field) -> Any:
    """DuckDB loses the order of categories, and a result must not depend on which way its rows were joined."""
    if not field.is_bound and getattr(getattr(column, "type", None), "ordered", False):
        return as_plain(column)
    return column

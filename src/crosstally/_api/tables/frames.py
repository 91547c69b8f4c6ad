"""The rows of a DataFrame, whose columns are counted as arrays are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._engine.answer import Arrays
from ..._engine.first_rows.score_names import FIRST_TRUTHS
from ..._files.batches import Binding
from ..._files.fields import columns_of
from ..._files.filters import made_strict, watched
from ..._files.formats.streams import FRAME, frame_part, frame_rows
from ..._files.repeated_rows import check_not_counts, check_one_filter, is_harness_frame
from ..._files.request import Field, Request, Role, Rows, agreed
from ..._files.scan import Scan
from ..._files.where import no_row_error
from ..._inputs.batch import Batch
from ..._inputs.dimensions import ArgMax
from ..._inputs.fields import WHERE
from ..._inputs.layouts import has_class_axis
from ..._inputs.lazy import is_lazy
from ..._inputs.query import Query
from ..._scoring.tallies.tally import Tally
from .class_scores import as_one_score, may_be_one_score, with_classes, with_most_choices

if TYPE_CHECKING:
    from ..listing.lister import Lister


class FrameRows:
    can_repeat = True
    may_differ = False

    def __init__(self, scan: Scan) -> None:
        self._frame = scan.data
        self._scan = scan

    def count(self, query: Query, lister: "Lister | None" = None, shown: Sequence[str] = ()) -> Tally:
        tally = self._count(query, lister, shown)
        if not self._scan.flatten:
            check_not_counts(tally, query, self._columns, self._count)
        if is_harness_frame(self._frame):
            check_one_filter(FRAME, query, self._count)
        return tally

    def _columns(self) -> Sequence[str]:
        return columns_of(lambda field: frame_rows(self._frame, Request((field,), 1)))

    def _count(self, query: Query, lister: "Lister | None" = None, shown: Sequence[str] = ()) -> Tally:
        request = Request(watched(self._scan.filters), 1, ignore=query.ignore).asking(query.dimensions)
        if hasattr(type(self._frame), "column_names"):
            request = agreed(request, (request, [frame_part(self._frame, request)]))
        rows = frame_rows(self._frame, request)
        query = self._with_scores(with_most_choices(query, request, [rows]), request, rows)
        binding = Binding(query.dimensions, request).of(query.dimensions)
        if binding.request != request:
            rows = frame_rows(self._frame, binding.request)
        dimensions, given = binding.given(rows)
        if made_strict(request.fields):
            dimensions, given = binding.given(rows)
        if (error := no_row_error(request.filters, FRAME.name)) and not given.data[WHERE].any():
            raise error
        arrays = Arrays(given)
        tally = arrays.count(query._replace(dimensions=dimensions, as_given=query.as_given or self._scan.flatten))
        self.can_repeat = arrays.can_repeat
        if lister is not None:
            columns = frame_rows(self._frame, Request(tuple(Field(name, Role.SHOWN) for name in shown), 1)).columns
            lister.list_arrays(*arrays.prepared, tally.counts.classes, dict(zip(shown, columns, strict=True)))
        return tally

    def _with_scores(self, query: Query, request: Request, rows: Rows) -> Query:
        model = query.dimensions.model
        if not isinstance(model, ArgMax):
            return query
        columns = dict(zip(request.fields, rows.columns, strict=True))
        truth = columns[request.truth]
        if may_be_one_score(query) and not has_class_axis(truth, columns[model.field]):
            return as_one_score(query)
        first = None
        if not is_lazy(truth):
            top = rows._replace(columns=[column[:FIRST_TRUTHS] for column in rows.columns])
            first = Batch(*Binding(query.dimensions, request).given(top))
        return with_classes(query, model, first, typed=True, request=request)

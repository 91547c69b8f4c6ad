"""The rows of a DataFrame, whose columns are counted as arrays are."""

from dataclasses import replace
from typing import Any

from .._engine.dispatch import count_batch
from .._engine.prepare import prepare
from .._engine.score_names import FIRST_TRUTHS
from .._engine.spec import CountSpec
from .._inputs.batch import Batch
from .._inputs.device import is_on_device
from .._inputs.layouts import has_class_axis
from .._inputs.lazy import is_lazy
from .batches import along_axis, as_arguments
from .class_scores import as_one_score, may_be_one_score, with_classes
from .filters import made_strict, no_row_error, watched
from .request import Request, Role, agreed
from .scan import Scan
from .streams import FRAME, frame_part, frame_rows


class FrameRows:
    def __init__(self, scan: Scan, request: Request) -> None:
        self._frame, self._flatten = scan.data, scan.flatten
        request = request._replace(fields=watched(request.fields + scan.filters))
        has_schema = hasattr(type(scan.data), "column_names")
        self._request = agreed(request, (request, [frame_part(scan.data, request)])) if has_schema else request
        self.can_repeat = True

    def count(self, spec: CountSpec, positive: Any) -> Any:
        """What the spec's counter gives."""
        request = self._request._replace(ignore=spec.ignore)
        rows = frame_rows(self._frame, request)
        self.can_repeat = not is_on_device(rows.columns[0])
        if may_be_one_score(request) and not has_class_axis(*rows.columns[:2]):
            request = as_one_score(request)
        if request.slots(Role.CLASS_SCORES):
            request, spec = with_classes(request, spec, self._first_rows(request), True)
            rows = frame_rows(self._frame, request)
        given = as_arguments(rows, request)
        if made_strict(request.fields):
            given = as_arguments(rows, request)
        if (error := no_row_error(request, FRAME.name)) and not given.where.any():
            raise error
        if request.axis is not None:
            given = along_axis(given, request.axis)
        sides = request.threshold
        threshold = sides and ([sides.value, *sides.others] if sides.others else sides.value)
        if self._flatten:
            spec = replace(spec, as_given=True)
        return count_batch(*prepare(given._replace(threshold=None), spec, threshold, positive)).counts()

    def _first_rows(self, request: Request) -> Batch | None:
        rows = frame_rows(self._frame, request)
        if is_lazy(rows.columns[0]):
            return None
        return Batch(as_arguments(rows._replace(columns=[column[:FIRST_TRUTHS] for column in rows.columns]), request))

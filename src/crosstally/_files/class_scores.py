"""Which class each column of scores stands for."""

import math

from .._core.errors import show
from .._core.types import Label
from .._engine.prepare import with_score_classes
from .._engine.score_names import by_their_names, first_truths
from .._engine.spec import CountSpec
from .._inputs.batch import Batch
from .._inputs.scores import Threshold
from .request import Field, Request, Role
from .tokens import MISSING, number


def may_be_one_score(request: Request) -> bool:
    return request.swept and len(request.slots(Role.CLASS_SCORES)) == 1


def as_one_score(request: Request) -> Request:
    """For a sweep whose one column turns out to hold no lists."""
    fields = tuple(Field(f.name, Role.SCORE) if f.role is Role.CLASS_SCORES else f for f in request.fields)
    return request._replace(fields=fields, threshold=Threshold(-math.inf))


def with_classes(request: Request, spec: CountSpec, first: Batch | None, typed: bool) -> tuple[Request, CountSpec]:
    """The request with its columns of scores in the order of the classes, and the spec that declares those."""
    slots = request.slots(Role.CLASS_SCORES)
    names = [request.columns[slot] for slot in slots]
    if request.reading.header:
        order, spec = by_their_names(names, spec, lambda: _truths(first, typed, spec))
        table = (request.fields[slots[column]] for column in order)
        request = request._replace(fields=(request.fields[0], *table, *request.fields[1 + len(slots) :]))
    width = len(names) if first is None else first.width
    subject = f"The scores in {show(', '.join(names), 200)} are for"
    return request._replace(width=width), with_score_classes(spec, width, subject)


def _truths(first: Batch | None, typed: bool, spec: CountSpec) -> list[Label]:
    labels = [] if first is None else first_truths(first)
    if typed:
        return labels
    cells = [cell for cell in map(str, labels) if cell not in MISSING and cell != str(spec.ignore)]
    return [cell if number(cell) is None else number(cell) for cell in cells]

"""Which class each column of scores stands for."""

import math

from .._core.axis import Axis
from .._core.errors import InputError, Words, show
from .._engine.prepare import with_score_classes
from .._engine.spec import CountSpec
from .._inputs.batch import Batch
from .._inputs.codes import factorize
from .._inputs.encoder import Encoder
from .._inputs.scores import Threshold
from .request import Field, Request, Role
from .tokens import MISSING, number

_FIRST_ROWS = 2**12


def as_one_score(request: Request) -> Request:
    """For a sweep whose one column turns out to hold no lists."""
    fields = tuple(Field(f.name, Role.SCORE) if f.role is Role.CLASS_SCORES else f for f in request.fields)
    return request._replace(fields=fields, threshold=Threshold(-math.inf))


def with_classes(request: Request, spec: CountSpec, first: Batch | None, typed: bool) -> tuple[Request, CountSpec]:
    """Columns that are named exactly like the classes stand for those. Otherwise they follow the classes' order."""
    slots = request.slots(Role.CLASS_SCORES)
    names = [request.columns[slot] for slot in slots]
    if len(set(names)) == len(names) > 1 and request.reading.header:
        if spec.declared is None:
            numbers = list(map(number, names))
            if first is not None and (words := _words(first, typed, spec)):
                if words.isdisjoint(names):
                    problem = f"The truth has labels such as {show(min(words))}, and no column of scores is named so."
                    raise InputError(problem, Words("list the class of each column in {labels}"))
                spec = spec.declaring(Axis(tuple(names), Words("the names in {scores!s}")))
            elif all(isinstance(value, int) for value in numbers) and len(set(numbers)) == len(names):
                spec = spec.declaring(Axis(tuple(numbers), Words("the names in {scores!s}")))
        elif spec.declared.size == len(names) and set(names) == set(order := list(map(str, spec.declared.labels))):
            table = (Field(name, Role.CLASS_SCORES) for name in order)
            request = request._replace(fields=(request.fields[0], *table, *request.fields[1 + len(slots) :]))
    width = len(names) if first is None else first.width
    subject = f"The scores in {show(', '.join(names), 200)} are for"
    return request._replace(width=width), with_score_classes(spec, width, subject)


def _words(batch: Batch, typed: bool, spec: CountSpec) -> set[str]:
    block = next(batch.blocks(Encoder(), _FIRST_ROWS), None)
    words = {label for label in (factorize(block.truth).labels if block else ()) if isinstance(label, str)}
    return {word for word in words - {spec.ignore} if typed or (number(word) is None and word not in MISSING)}

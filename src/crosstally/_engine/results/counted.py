"""All that a run has counted, as the rules read it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._inputs.query import Query
from ..question.facts import Facts
from ..question.projections import Kind, Name


class Counted(NamedTuple):
    query: Query
    parts: Mapping[Name, Sequence[Histogram]]
    facts: Facts
    #: The axes of the result.
    classes: Axis
    slices: Axis | None
    #: Whether a sweep keeps every distinct score, as far as its number of rows decides that.
    is_exact: bool

    def of(self, kind: Kind, model: int = 0) -> Sequence[Histogram]:
        return self.parts.get(Name(kind, model), ())

    @property
    def models(self) -> range:
        return range(max(len(self.query.dimensions.models), 1))

"""All that a run has counted, as the rules read it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._core.axis import Axis
from ..._core.clusters import Clusters, merged
from ..._core.counts import commonest_of_both
from ..._core.histogram import Histogram
from ..._core.types import Label
from ..._inputs.block import Block
from ..._inputs.query import Query
from ..question.projections import Kind, Name

InvalidValues = Mapping[Label | None, int]


class Facts(NamedTuple):
    """What the rows were like, which their histograms do not tell."""

    is_sliced: bool = False
    is_weighted: bool = False
    #: For rows that were grouped already: whether some weight was no whole number.
    is_fractional: bool = False
    #: Whether some scores were on a device, which has only the grid.
    is_on_grid: bool = False
    #: For each model: the formats of its scores, and its invalid values.
    formats: tuple[frozenset[str], ...] = ()
    invalid_values: tuple[InvalidValues, ...] = ()
    #: The kind of the clusters, or why none were kept. It has no parts.
    clusters: Clusters | None = None

    @classmethod
    def of(cls, block: Block) -> "Facts":
        member = block.clusters
        return cls(
            block.slices is not None,
            block.weights is not None,
            block.fractional,
            bool(block.scores and block.device),
            tuple([frozenset([format]) for _, format in block.scores]),
            (),
            member and Clusters(member.kind, (), None, member.numbered, member.only_pooled),
        )

    def plus(self, other: "Facts") -> "Facts":
        if other == self and not other.invalid_values:
            return self
        formats = map(frozenset.union, self.formats, other.formats)
        values = map(commonest_of_both, self.invalid_values, other.invalid_values)
        return Facts(
            self.is_sliced or other.is_sliced,
            self.is_weighted or other.is_weighted,
            self.is_fractional or other.is_fractional,
            self.is_on_grid or other.is_on_grid,
            tuple(formats) or self.formats or other.formats,
            tuple(values) or self.invalid_values or other.invalid_values,
            merged(self.clusters, other.clusters),
        )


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

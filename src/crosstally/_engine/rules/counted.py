"""All that a run has counted, as the rules read it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._core.axis import Axis
from ..._core.clusters import Lack
from ..._core.counts import commonest_of_both
from ..._core.histogram import Histogram
from ..._core.types import Label
from ..._inputs.block import Block
from ..._inputs.clusters import Kind as ClusterKind
from ..._inputs.query import Query
from ..question.projections import Kind, Name

InvalidValues = Mapping[Label | None, int]


class Grouped(NamedTuple):
    """As for `Clusters`."""

    kind: ClusterKind
    only_pooled: bool
    lack: Lack | None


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
    #: How the rows were grouped, and the number after the last of their samples.
    groupings: frozenset[Grouped] = frozenset()
    numbered: int = 0

    @classmethod
    def of(cls, block: Block, lack: Lack | None) -> "Facts":
        member = block.clusters
        return cls(
            block.slices is not None,
            block.weights is not None,
            block.fractional,
            bool(block.scores and block.device),
            tuple([frozenset([format]) for _, format in block.scores]),
            (),
            frozenset([Grouped(member.kind, member.only_pooled, lack)] if member else ()),
            member.numbered if member else 0,
        )

    @property
    def keeps_groups(self) -> bool:
        """Whether all rows that are grouped are so in one way, and their groups are kept apart."""
        return len(self.groupings) == 1 and not next(iter(self.groupings)).lack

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
            self.groupings | other.groupings,
            max(self.numbered, other.numbered),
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

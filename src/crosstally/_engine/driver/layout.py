"""Where a question's projections lie: the dense ones in one vector of words, and the others nowhere."""

import math
from collections.abc import Hashable, Mapping

from crosstally_kernels import contract
from crosstally_kernels.contract import OUTSIDE, SPARE_CELLS, Channel, Fill

from ..._backends.entries import SparseProjection
from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._core.types import Array
from ..question.projections import SINGLE, Name, Projection, Question

#: A projection that has an axis only for the sake of intervals is sparse beyond this many cells.
MOST_GROUPED_CELLS = 2**25


class Shape:
    """A projection's axes, and the bins that it keeps of each variable."""

    def __init__(self, projection: Projection, question: Question) -> None:
        self.projection = projection
        self.name = projection.name
        self.axes: dict[str, Axis | None] = {}
        self.lengths: dict[str, int] = {}
        limits = dict(projection.limits)
        for name in projection.kept:
            variable = question.variables.get(name)
            if variable is None:
                self.axes[question.raw.get(name, name)] = None if name in question.raw else SINGLE
                continue
            self.axes |= variable.axes
            self.lengths[name] = variable.size + (name in projection.overflows)
            if variable.has_overflow and name not in projection.overflows:
                limits[name] = variable.size

        #: A limit that no bin can reach is left out, which spares a test of every row.
        self.limits = tuple([limits.get(name, OUTSIDE) for name in question.variables])
        self.cells = math.prod(self.lengths.values())
        self.dimensions = [axis.size + (name in projection.overflows) for name, axis in self.axes.items() if axis]

    def fits(self, room: float) -> bool:
        most = MOST_GROUPED_CELLS
        if not self.name.grouping:
            most = OUTSIDE - 1
        return None not in self.axes.values() and self.cells <= min(room, most)

    def is_sum_over(self, finer: "Shape") -> bool:
        """Whether it only sums another over the axis that says how rows go together, and so needs no fill."""
        if finer.name._replace(grouping=None) != self.name or not self.axes.keys() <= finer.axes.keys():
            return False
        return self.projection.channels == finer.projection.channels and self.limits == finer.limits

    def histogram(self, channels: Mapping[Channel, Array], bins: Mapping[str, Array] | None = None) -> Histogram:
        return Histogram(self.axes, channels, bins, self.projection.overflows)


class Layout:
    """It depends on no rows, and never changes."""

    def __init__(self, question: Question, room: float) -> None:
        """A projection is dense if it has at most `room` cells."""
        self.question = question
        shapes = [Shape(projection, question) for projection in question.projections]
        dense = [shape for shape in shapes if shape.fits(room)]
        finer = [shape for shape in dense if shape.name.grouping]
        #: The projections that are read off another, by the name of that one.
        self.sums: dict[Name, Shape] = {
            each.name: shape for each in finer for shape in dense if shape.is_sum_over(each)
        }
        self.dense = [shape for shape in dense if shape not in self.sums.values()]
        self.sparse = [shape for shape in shapes if shape not in dense]

        self.words = 0
        binnings = tuple([variable.binning for variable in question.variables.values()])
        self.fill = Fill(binnings, tuple(map(self._placed, self.dense)))
        self.sparse_projections = list(map(self._as_sparse, self.sparse))
        #: Layouts with the same key can share their storage.
        self.key: Hashable = (*self.sums, *map(_key_of, self.dense))
        #: The words that count the rows in which some side is in its overflow bin.
        self.overflow_words = [
            placed.channels[Channel.ROWS] + contract.OVERFLOW
            for shape, placed in zip(self.dense, self.fill.projections, strict=True)
            if shape.name.kind == "outcomes"
        ]

    def _placed(self, shape: Shape) -> contract.Projection:
        strides = {}
        stride = 1
        for name, length in reversed(shape.lengths.items()):
            strides[name] = stride
            stride *= length
        first_words = {}
        for channel in shape.projection.channels:
            first_words[channel] = self.words
            self.words += shape.cells + SPARE_CELLS
        in_order = tuple([strides.get(name, 0) for name in self.question.variables])
        return contract.Projection(shape.cells, shape.limits, in_order, first_words)

    def _as_sparse(self, shape: Shape) -> SparseProjection:
        numbers = {name: number for number, name in enumerate(self.question.variables)}
        kept = tuple((numbers[name], length) for name, length in shape.lengths.items())
        return SparseProjection(kept, shape.limits, shape.projection.channels)


def _key_of(shape: Shape) -> Hashable:
    return shape.name, shape.projection.channels, *[axis.key for axis in shape.axes.values() if axis]

"""How one question is filled: its dense projections into a buffer, and the others as entries."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels import contract
from crosstally_kernels.contract import OUTSIDE, SPARE_CELLS, Channel, Fill, Positions, Rows
from crosstally_kernels.cuda.arguments import GROUP_BYTES

from ..._backends import Backend
from ..._backends.amounts import is_float
from ..._backends.device_backend import DeviceBackend
from ..._backends.entries import Entries, SparseFiller, SparseProjection
from ..._backends.protocol import Filler, HostStorage, Outside, Storage
from ..._core.axis import Axis
from ..._core.histogram import Histogram
from ..._core.types import Array
from ..._inputs.block import Block, Column
from ..._inputs.codes import Codes
from ..._inputs.device import DeviceArray
from ..question.projections import SINGLE, Kind, Name, Projection, Question

Parts = list[tuple[Name, Histogram]]
#: A projection that has an axis only for the sake of intervals is sparse beyond this many cells.
MOST_GROUPED_CELLS = 2**25


class Layout(NamedTuple):
    """A projection's axes, and the bins that it keeps of each variable."""

    projection: Projection
    axes: dict[str, Axis | None]
    lengths: dict[str, int]

    @classmethod
    def of(cls, projection: Projection, question: Question) -> "Layout":
        axes: dict[str, Axis | None] = {}
        lengths = {}
        for name in projection.kept:
            if name in question.variables:
                variable = question.variables[name]
                axes |= variable.axes
                lengths[name] = variable.size + (name in projection.overflows)
            else:
                axes[question.raw.get(name, name)] = None if name in question.raw else SINGLE
        return cls(projection, axes, lengths)

    @property
    def cells(self) -> float:
        """Infinite if an axis has no labels."""
        return math.inf if None in self.axes.values() else math.prod(self.lengths.values())

    def fits(self, room: float) -> bool:
        return self.cells <= min(room, MOST_GROUPED_CELLS if self.projection.name.grouping else OUTSIDE - 1)

    @property
    def key(self) -> Hashable:
        labels = [
            axis.labels if isinstance(axis.labels, range) else tuple(axis.labels) for axis in self.axes.values() if axis
        ]
        return self.projection.name, self.projection.channels, *labels

    def limits(self, question: Question) -> tuple[int, ...]:
        """A limit that no bin can reach is left out, which spares a test of every row."""
        limits = dict(self.projection.limits)
        for name, length in self.lengths.items():
            if question.variables[name].has_overflow and name not in self.projection.overflows:
                limits[name] = length
        return tuple([limits.get(name, OUTSIDE) for name in question.variables])

    def strides(self, question: Question) -> tuple[int, ...]:
        strides = {}
        stride = 1
        for name, length in reversed(self.lengths.items()):
            strides[name] = stride
            stride *= length
        return tuple([strides.get(name, 0) for name in question.variables])

    def is_sum_over(self, finer: "Layout", question: Question) -> bool:
        """Whether it only sums another over the axis that says how rows go together, and so needs no fill."""
        is_twin = (
            finer.projection.name.grouping and finer.projection.name._replace(grouping=None) == self.projection.name
        )
        if not is_twin or not self.axes.keys() <= finer.axes.keys():
            return False
        return self.projection.channels == finer.projection.channels and self.limits(question) == finer.limits(question)

    def histogram(self, channels: Mapping[Channel, Array], bins: Mapping[str, Array] | None = None) -> Histogram:
        return Histogram(self.axes, channels, bins, self.projection.overflows)


class Buffer:
    """The storage of some dense projections, which any fill of the same layout may add to."""

    def __init__(
        self, layouts: Sequence[Layout], has_float_weights: bool, storage_of: Callable[[int], Storage]
    ) -> None:
        self._layouts = layouts
        #: The projections that are read off another, by the name of that one.
        self.sums: dict[Name, Layout] = {}
        self._has_float_weights = has_float_weights
        #: For each projection, the first word of each channel.
        self.first_words: list[dict[Channel, int]] = []
        words = 0
        for layout in layouts:
            size = int(layout.cells) + SPARE_CELLS
            channels = layout.projection.channels
            self.first_words.append({channel: words + size * at for at, channel in enumerate(channels)})
            words += size * len(channels)
        self.storage = storage_of(words)
        self.is_open = True
        #: For storage that lasts: what its rows were like.
        self.about: object = None

    @property
    def is_on_the_host(self) -> bool:
        return isinstance(self.storage, HostStorage)

    def rows_at(self, kind: Kind, position: int) -> list[int]:
        """Small projections are never held back."""
        pairs = zip(self._layouts, self.first_words, strict=True)
        return [
            self.storage.words[first[Channel.ROWS] + position]
            for layout, first in pairs
            if layout.projection.name.kind == kind
        ]

    def read(self, and_clear: bool = False) -> tuple[Parts, Outside | None]:
        """On the host, the histograms are views that later fills change."""
        words, outside = self.storage.read(and_clear)
        parts = []
        for layout, first_words in zip(self._layouts, self.first_words, strict=True):
            overflows = layout.projection.overflows
            shape = [axis.size + (name in overflows) for name, axis in layout.axes.items() if axis]
            channels = {}
            for channel, first in first_words.items():
                sums = words[first : first + int(layout.cells)].reshape(shape)
                channels[channel] = sums.view(np.float64) if is_float(channel, self._has_float_weights) else sums
            found = layout.histogram(channels)
            parts.append((layout.projection.name, found))
            if (coarser := self.sums.get(layout.projection.name)) is not None:
                parts.append((coarser.projection.name, found.project(*coarser.axes)))
        return parts, outside


def fill_of(
    question: Question, layouts: Sequence[Layout] = (), first_words: Sequence[Mapping[Channel, int]] = ()
) -> Fill:
    projections = [
        contract.Projection(int(layout.cells), layout.limits(question), layout.strides(question), channels)
        for layout, channels in zip(layouts, first_words, strict=True)
    ]
    return Fill(tuple([variable.binning for variable in question.variables.values()]), tuple(projections))


def rows_of(question: Question, block: Block, columns: Mapping[str, Codes]) -> Rows:
    found = [columns[name].values if name in columns else None for name in question.variables]
    return Rows(found, block.size, block.rows, block.squares)


def kind_of(block: Block, columns: Mapping[str, Codes]) -> Hashable:
    """What a plan depends on in a block, but for its dictionaries."""
    member = block.clusters
    kinds = [(name, _kind_of_column(codes.values, block.device)) for name, codes in columns.items()]
    return *kinds, member and (member.kind, member.only_pooled), block.rows is None, block.squares is None


def _kind_of_column(column: Column, device: str | None) -> Hashable:
    if isinstance(column, Positions):
        return device and (column.run, column.period)
    if isinstance(column, DeviceArray):
        return column._replace(pointer=column.pointer % GROUP_BYTES, stream=0, source=None)
    return column.dtype


class Plan:
    """Serves blocks whose columns are like those of the first."""

    def __init__(
        self,
        question: Question,
        block: Block,
        columns: Mapping[str, Codes],
        backend: Backend,
        room: float,
        buffers: dict[Hashable, Buffer],
        is_lasting: bool = False,
    ) -> None:
        """A projection is dense if it has at most `room` cells. It takes one of the `buffers`, or adds one to them."""
        self.question = question
        self.backend = backend
        layouts = [Layout.of(projection, question) for projection in question.projections]
        if block.device and isinstance(backend, DeviceBackend):
            dims = len(block.truth.values.shape)
            room = room if backend.takes(len(question.variables), len(layouts), dims) else -1
        dense = [layout for layout in layouts if layout.fits(room)]
        self._sparse = [layout for layout in layouts if not layout.fits(room)]

        finer = [layout for layout in dense if layout.projection.name.grouping]
        sums = {
            each.projection.name: layout for each in finer for layout in dense if layout.is_sum_over(each, question)
        }
        dense = [layout for layout in dense if not any(layout is each for each in sums.values())]

        self.buffer: Buffer | None = None
        self.filler: Filler | None = None
        if dense:
            has_floats = block.has_float_weights
            # A device's notes name their column only by its number.
            place = block.device and (backend.name, block.device, tuple(question.variables), block.names)
            key = (place, has_floats, is_lasting, *sums, *[layout.key for layout in dense])
            if key not in buffers:
                buffers[key] = Buffer(dense, has_floats, lambda words: _storage(block, backend, words, is_lasting))
            self.buffer = buffers[key]
            self.buffer.sums = sums
            self.fill = fill_of(question, dense, self.buffer.first_words)
            self.filler = backend.filler(self.fill, self.buffer.storage, rows_of(question, block, columns))
        if self._sparse:
            binnings = [variable.binning for variable in question.variables.values()]
            self._sparse_filler = SparseFiller(binnings, list(map(self._as_sparse, self._sparse)))

    @property
    def is_dense(self) -> bool:
        return not self._sparse

    @property
    def is_open(self) -> bool:
        return self.buffer is None or self.buffer.is_open

    def rows_at(self, kind: Kind, position: int) -> list[int]:
        """On the host: one cell of each dense projection of a kind."""
        return self.buffer.rows_at(kind, position) if self.buffer else []

    def _as_sparse(self, layout: Layout) -> SparseProjection:
        numbers = {name: number for number, name in enumerate(self.question.variables)}
        kept = tuple((numbers[name], length) for name, length in layout.lengths.items())
        return SparseProjection(kept, layout.limits(self.question), layout.projection.channels)

    def add(
        self, block: Block, columns: Mapping[str, Codes], copies: bool = False
    ) -> tuple[int, Parts, Outside | None]:
        """The rows that came before a stop, the entries of those, and what a device found outside in making them.

        With `copies`, the entries hold on to none of the block's arrays.
        """
        rows = rows_of(self.question, block, columns)
        done = block.size if self.filler is None else self.filler(rows)
        if not self._sparse or not done:
            return done, [], None
        outside = None
        if block.device:
            outside, found = self._sparse_filler.on_a_device(rows)
        else:
            done, found = self._sparse_filler.on_the_host(rows._replace(size=done))
        parts = [
            (layout.projection.name, self._histogram(layout, entries, columns, done, copies))
            for layout, entries in zip(self._sparse, found, strict=False)
        ]
        return done, parts, outside

    def _histogram(
        self, layout: Layout, entries: Entries, columns: Mapping[str, Codes], rows: int, copies: bool
    ) -> Histogram:
        size = len(next(iter(entries.channels.values())))
        bins = dict.fromkeys(layout.axes, np.broadcast_to(np.uint8(0), size))
        for name, found in zip(layout.lengths, entries.bins, strict=True):
            axes = self.question.variables[name].axes
            each = [found] if len(axes) == 1 else np.unravel_index(found, [axis.size for axis in axes.values()])
            bins.update(zip(axes, each, strict=True))
        for name in layout.projection.kept:
            if name in self.question.raw:
                values = columns[name].values
                values = (values.values(rows) if isinstance(values, Positions) else values[:rows])[entries.rows]
                bins[self.question.raw[name]] = values.copy() if copies else values
        return layout.histogram(entries.channels, bins)


def _storage(block: Block, backend: Backend, words: int, is_lasting: bool) -> Storage:
    if block.device is None:
        return HostStorage(words)
    assert isinstance(backend, DeviceBackend)
    return backend.storage(block.device, words, is_lasting)

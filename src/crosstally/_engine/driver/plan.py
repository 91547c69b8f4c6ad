"""How one layout is filled: its dense projections into a buffer, and the others as entries."""

from collections.abc import Hashable, Mapping

import numpy as np

from crosstally_kernels.contract import Positions, Rows

from ..._backends import Backend
from ..._backends.amounts import is_float
from ..._backends.device_backend import DeviceBackend
from ..._backends.entries import Entries, SparseFiller
from ..._backends.protocol import Filler, HostStorage, Outside, Storage
from ..._core.histogram import Histogram, constant
from ..._core.types import Array
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..question.projections import Name, Question
from .about import About
from .layout import Layout, Shape

Parts = list[tuple[Name, Histogram]]
#: A histogram stays a view of its buffer while that is at most this many times as large.
_MOST_UNSEEN = 8


class Buffer:
    """The storage of a layout's dense projections, which any fill of the same key may add to."""

    def __init__(self, layout: Layout, has_float_weights: bool, storage: Storage) -> None:
        self._layout = layout
        self._has_float_weights = has_float_weights
        self.storage = storage
        self.is_on_the_host = isinstance(storage, HostStorage)
        self.is_open = True
        #: For storage that lasts: what its rows were like.
        self.about: About | None = None

    def read(self, and_clear: bool = False) -> tuple[Parts, Outside | None]:
        """On the host, the histograms may be views that later fills change."""
        words, outside = self.storage.read(and_clear)
        layout = self._layout
        parts = []
        for shape, placed in zip(layout.dense, layout.fill.projections, strict=True):
            channels = {}
            for channel, first in placed.channels.items():
                sums = words[first : first + shape.cells].reshape(shape.dimensions)
                if is_float(channel, self._has_float_weights):
                    channels[channel] = sums.view(np.float64)
                else:
                    channels[channel] = sums
            found = shape.histogram(channels)
            parts.append((shape.name, found))
            if shape.name in layout.sums:
                coarser = layout.sums[shape.name]
                parts.append((coarser.name, found.project(*coarser.axes)))
        return parts, outside

    def detached(self, part: Histogram) -> Histogram:
        """One of its histograms, as a copy if a view would keep far more memory alive than it shows."""
        if part.size * _MOST_UNSEEN >= self._layout.words:
            return part
        return part._replace(channels={channel: sums.copy() for channel, sums in part.channels.items()})

    def is_unused(self, parts: Parts) -> bool:
        """From its histograms: whether it lasts, and has had no rows since it was cleared."""
        return self.about is not None and not any(part.first_channel.any() for _, part in parts)


def rows_of(question: Question, block: Block, columns: Mapping[str, Codes]) -> Rows:
    found = [columns[name].values if name in columns else None for name in question.variables]
    return Rows(found, block.size, block.rows, block.squares)


class Plan:
    """Serves blocks whose columns are like those of the first."""

    def __init__(
        self,
        layout: Layout,
        block: Block,
        columns: Mapping[str, Codes],
        backend: Backend,
        buffers: dict[Hashable, Buffer],
        is_lasting: bool = False,
    ) -> None:
        """It takes one of the `buffers`, or adds one to them."""
        self.layout = layout
        self.backend = backend
        has_float_weights = block.has_float_weights
        # A device's notes name their column only by its number.
        place = block.device and (backend.name, block.device, tuple(layout.question.variables), block.names)
        key = (place, has_float_weights, is_lasting, layout.key)
        if key not in buffers:
            buffers[key] = Buffer(layout, has_float_weights, _storage(block, backend, layout.words, is_lasting))
        self.buffer = buffers[key]
        self.filler: Filler | None = None
        if layout.dense:
            self.filler = backend.filler(layout.fill, self.buffer.storage, rows_of(layout.question, block, columns))
        self._sparse_filler = SparseFiller(layout.fill.binnings, layout.sparse_projections) if layout.sparse else None

    def rows_in_overflow(self) -> int:
        """On the host: so far, and over all models."""
        storage = self.buffer.storage
        assert isinstance(storage, HostStorage)
        return sum([storage.words[word] for word in self.layout.overflow_words])

    def add(
        self, block: Block, columns: Mapping[str, Codes], copies: bool = False
    ) -> tuple[int, Parts, Outside | None]:
        """The rows that came before a stop, the entries of those, and what a device found outside in making them.

        With `copies`, the entries hold on to none of the block's arrays.
        """
        rows = rows_of(self.layout.question, block, columns)
        if self.filler is None:
            done = rows.size
        else:
            done = self.filler(rows)
        if self._sparse_filler is None or not done:
            return done, [], None
        outside = None
        if block.device:
            outside, found = self._sparse_filler.on_a_device(rows)
        else:
            done, found = self._sparse_filler.on_the_host(rows._replace(size=done))
        raw = {name: _values_of(columns[name].values, done, copies) for name in self.layout.question.raw}
        pairs = zip(self.layout.sparse, found, strict=False)
        return done, [(shape.name, self._histogram(shape, entries, raw)) for shape, entries in pairs], outside

    def _histogram(self, shape: Shape, entries: Entries, raw: Mapping[str, Array]) -> Histogram:
        question = self.layout.question
        size = len(next(iter(entries.channels.values())))
        bins = dict.fromkeys(shape.axes, constant(np.uint8(0), size))
        for name, found in zip(shape.lengths, entries.bins, strict=True):
            axes = question.variables[name].axes
            each = [found] if len(axes) == 1 else np.unravel_index(found, [axis.size for axis in axes.values()])
            bins.update(zip(axes, each, strict=True))
        for name in question.raw.keys() & shape.projection.kept:
            bins[question.raw[name]] = raw[name][entries.rows]
        return shape.histogram(entries.channels, bins)


def _values_of(column: Array | Positions, rows: int, copies: bool) -> Array:
    if isinstance(column, Positions):
        is_narrow = column.first + column.period < 2**31
        return column.values(rows).astype(np.int32 if is_narrow else np.int64)
    return np.array(column[:rows], copy=copies)


def _storage(block: Block, backend: Backend, words: int, is_lasting: bool) -> Storage:
    if block.device is None:
        return HostStorage(words)
    assert isinstance(backend, DeviceBackend)
    return backend.storage(block.device, words, is_lasting)

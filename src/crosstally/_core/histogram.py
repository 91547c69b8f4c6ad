"""The one type that holds counts while rows are counted. None of its operations knows what an axis means."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from crosstally_kernels.contract import Channel

from .axis import Axis, union
from .grouping import as_one_key, sums_by_key
from .types import Array

#: A sum is dense if it then has at most this many cells for each cell or entry of its parts.
_CELLS_PER_ENTRY = 2
#: Parts wait to be added up until they have this many entries. Each counts for the second number more.
_WAITING_ENTRIES = 2**18
_ENTRIES_PER_PART = 2**10
#: A few parts, such as those of a call's threads, wait longer, since they are added up in the end anyway.
_FEW_PARTS = 8
_MOST_WAITING_ENTRIES = 2**24
#: This many parts in a row that are each smaller than the second become one.
_MANY_PARTS = 64
_SMALL_PART = 2**16
#: Up to this many runs of neighbouring bins are moved one by one.
_MOST_RUNS = 4
#: Along the first axis they may be more, if each holds this many cells.
_LONG_ROW = 2**15


def constant(value: np.generic, entries: int) -> Array:
    """A vector that has one value for every entry, and so takes no memory."""
    return np.ndarray(entries, value.dtype, value.tobytes(), strides=(0,))


def is_constant(values: Array) -> bool:
    return values.strides == (0,)


class Histogram(NamedTuple):
    """Sums of rows along named axes.

    A dense one has an array for each channel, with a dimension for each axis. A sparse one has a vector for each
    channel and for the `bins` on each axis, in which a cell may have several entries. Only a sparse one can have an
    axis without labels, whose bins are the values themselves.
    """

    axes: Mapping[str, Axis | None]
    channels: Mapping[Channel, Array]
    bins: Mapping[str, Array] | None = None
    #: The axes that have one more bin, after their labels, for all other values.
    overflows: frozenset[str] = frozenset()

    def axis(self, name: str) -> Axis:
        """For an axis that has labels."""
        axis = self.axes[name]
        assert axis is not None
        return axis

    def length(self, name: str) -> int:
        return self.axis(name).size + (name in self.overflows)

    @property
    def first_channel(self) -> Array:
        """The rows, if it has those. It is zero wherever the others are."""
        return next(iter(self.channels.values()))

    @property
    def size(self) -> int:
        """Its cells, or its entries."""
        return self.first_channel.size

    @property
    def has_labels(self) -> bool:
        return None not in self.axes.values()

    @property
    def is_weighted(self) -> bool:
        return Channel.WEIGHT in self.channels

    def has(self, channel: Channel) -> bool:
        """Without weights, a row is its own weight and its own square."""
        if channel is Channel.ESTIMATE:
            return True
        return channel in self.channels or not self.is_weighted

    def channel(self, channel: Channel) -> Array:
        """For a channel that it `has`."""
        if channel in self.channels:
            return self.channels[channel]
        return self.channels[Channel.WEIGHT if self.is_weighted else Channel.ROWS]

    def sparse(self) -> "Histogram":
        """An entry for each cell that is not empty. It shares no memory with a dense histogram."""
        if self.bins is not None:
            return self
        first = self.first_channel
        cells = np.flatnonzero(first != 0)
        channels = {channel: sums.reshape(-1)[cells] for channel, sums in self.channels.items()}
        bins = dict(zip(self.axes, _unravelled(cells, first.shape), strict=True))
        return self._replace(channels=channels, bins=bins)

    def entries(self, name: str) -> Array:
        """For a sparse histogram: the bin of each entry on an axis."""
        assert self.bins is not None
        return self.bins[name]

    def where(self, chosen: Array | slice) -> "Histogram":
        """Some entries of a sparse histogram."""
        bins = {name: _chosen(self.entries(name), chosen) for name in self.axes}
        channels = {channel: _chosen(sums, chosen) for channel, sums in self.channels.items()}
        return self._replace(channels=channels, bins=bins)

    def with_axis(self, name: str, axis: Axis | None, bins: Array) -> "Histogram":
        """A sparse histogram with one more axis, or with another in place of the one of that name."""
        assert self.bins is not None
        return self._replace(axes={**self.axes, name: axis}, bins={**self.bins, name: bins})

    def project(self, *names: str) -> "Histogram":
        """Summed over the other axes. The names are in the order of the axes."""
        axes = {name: self.axes[name] for name in names}
        if self.bins is not None:
            return self._replace(axes=axes, bins={name: self.bins[name] for name in names})
        dimensions = list(range(len(self.axes)))
        kept = [dimension for dimension, name in enumerate(self.axes) if name in axes]
        # Over many short rows, `einsum` is far faster than `sum`.
        channels = {channel: np.einsum(sums, dimensions, kept) for channel, sums in self.channels.items()}
        return self._replace(axes=axes, channels=channels)

    def select(self, name: str, position: int) -> "Histogram":
        """One bin of an axis, without that axis."""
        others = [other for other in self.axes if other != name]
        if self.bins is not None:
            return self.where(self.bins[name] == position).project(*others)
        index = tuple(position if other == name else slice(None) for other in self.axes)
        channels = {channel: sums[index] for channel, sums in self.channels.items()}
        return self._replace(axes={other: self.axes[other] for other in others}, channels=channels)

    def occurring(self, name: str) -> Axis:
        """The labels of an axis that have any count."""
        axis = self.axis(name)
        first = next(iter(self.channels))
        if self.bins is None:
            sums = self._replace(channels={first: self.channels[first]}).project(name).channels[first]
        else:
            sums = np.bincount(self.bins[name], minlength=axis.size)
        return axis.where(sums[: axis.size] != 0)

    def moves(self, name: str, target: Axis) -> Array:
        """Where each bin of an axis lies on another. A label that the other lacks goes past its overflow bin."""
        positions = target.positions(self.axis(name).labels)
        positions[positions == target.size] += 1
        if name not in self.overflows:
            return positions
        return np.append(positions, target.size)

    def bins_on(self, name: str, target: Axis | None) -> Array:
        """For a sparse histogram: the bin of each entry on another axis, which has all of their labels."""
        if target is None or target.equals(self.axis(name)):
            return self.entries(name)
        return _looked_up(self.moves(name, target), self.entries(name))

    def add_to(self, sums: Array, channel: Channel, targets: Sequence[Axis]) -> None:
        """Add a channel to a dense array along other axes. What has no cell there is left out."""
        amounts = self.channel(channel)
        if self.bins is not None:
            bins = [self.bins_on(name, target) for name, target in zip(self.axes, targets, strict=True)]
            _add_entries(sums, bins, amounts)
            return

        if sums.shape == amounts.shape and all(map(Axis.equals, targets, map(self.axis, self.axes))):
            sums += amounts
            return
        pieces = [self._pieces(*each) for each in zip(self.axes, targets, sums.shape, strict=True)]
        for chosen in product(*pieces):
            sources, places = zip(*chosen, strict=True)
            sums[outer(places, sums.shape)] += amounts[outer(sources, amounts.shape)]

    def _pieces(self, name: str, target: Axis, length: int) -> list[tuple[slice | Array, slice | Array]]:
        """Some bins of an axis, and their places among so many on another. A few slices beat one list of bins."""
        if target.equals(self.axis(name)):
            both = slice(0, min(length, self.length(name)))
            return [(both, both)]
        moves = self.moves(name, target)
        kept = np.flatnonzero(moves < length)
        breaks = np.flatnonzero((np.diff(kept) != 1) | (np.diff(moves[kept]) != 1)) + 1
        has_long_rows = name == next(iter(self.axes)) and self.size >= _LONG_ROW * len(breaks)
        if len(breaks) < _MOST_RUNS or has_long_rows:
            runs = np.split(kept, breaks)
        else:
            runs = [kept]
        return [(selector(run), selector(moves[run])) for run in runs]

    def grouped(self) -> "Histogram":
        """A sparse histogram whose axes have labels, with one entry for each cell, in the order of the cells."""
        if not self.size:
            return self
        shape = list(map(self.length, self.axes))
        keys, possible, apart = as_one_key(list(map(self.entries, self.axes)), shape)
        with np.errstate(over="ignore", invalid="ignore"):
            distinct, sums = sums_by_key(keys, possible, list(self.channels.values()))
        bins = dict(zip(self.axes, apart(distinct), strict=True))
        return self._replace(channels=dict(zip(self.channels, sums, strict=True)), bins=bins)


def total(parts: Sequence[Histogram]) -> Histogram:
    """The sum of histograms whose axes have the same names. Their labels may differ."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    axes = {name: axis and union([part.axis(name) for part in parts]) for name, axis in first.axes.items()}
    channels = sorted({channel for part in parts for channel in part.channels})
    channels = [channel for channel in channels if all(part.has(channel) for part in parts)]
    result = Histogram(axes, {}, None, first.overflows)
    if not result.has_labels:
        return _concatenated(parts, result, channels)
    shape = list(map(result.length, axes))
    if math.prod(shape) > _CELLS_PER_ENTRY * sum(part.size for part in parts):
        return _concatenated([part.sparse() for part in parts], result, channels).grouped()

    sums = {channel: np.zeros(shape, sum_type(parts, channel)) for channel in channels}
    for channel in channels:
        for part in parts:
            with np.errstate(over="ignore", invalid="ignore"):
                part.add_to(sums[channel], channel, list(map(result.axis, axes)))
    return result._replace(channels=sums)


def sum_type(parts: Sequence[Histogram], channel: Channel) -> type[np.int64] | type[np.float64]:
    is_float = channel >= Channel.SQUARES or any(part.channel(channel).dtype.kind == "f" for part in parts)
    return np.float64 if is_float else np.int64


def _add_entries(sums: Array, bins: Sequence[Array], amounts: Array) -> None:
    if any(each.max(initial=0) >= length for each, length in zip(bins, sums.shape, strict=True)):
        inside = np.logical_and.reduce([each < length for each, length in zip(bins, sums.shape, strict=True)])
        bins = [each[inside] for each in bins]
        amounts = amounts[inside]
    if not len(amounts):
        return
    # `add.at` is several times as fast along one axis. This vector spans the array, which may have gaps.
    steps = [stride // sums.itemsize for stride in sums.strides]
    span = sum((length - 1) * step for length, step in zip(sums.shape, steps, strict=True)) + 1
    flat = np.lib.stride_tricks.as_strided(sums, (span,), (sums.itemsize,))
    offsets = sum(each.astype(np.intp) * step for each, step in zip(bins, steps, strict=True))
    np.add.at(flat, offsets, amounts.astype(sums.dtype))


def _concatenated(parts: Sequence[Histogram], like: Histogram, channels: Sequence[Channel]) -> Histogram:
    bins = {name: _joined([part.bins_on(name, axis) for part in parts]) for name, axis in like.axes.items()}
    sums = {}
    for channel in channels:
        dtype = sum_type(parts, channel)
        sums[channel] = _joined([part.channel(channel).astype(dtype, copy=False) for part in parts])
    return like._replace(channels=sums, bins=bins)


class Pile(NamedTuple):
    """Histograms that are added up only when that is cheap beside their size, so that adding one costs its size."""

    parts: tuple[Histogram, ...] = ()
    #: The size of the parts after the first.
    waiting: int = 0

    def plus(self, *parts: Histogram) -> "Pile":
        if not self.parts:
            if len(parts) > 1:
                return Pile(parts[:1]).plus(*parts[1:])
            return Pile(parts)
        waiting = self.waiting + sum(part.size + _ENTRIES_PER_PART for part in parts)
        first = self.parts[0]
        is_due = waiting > max(2 * first.size, _WAITING_ENTRIES)
        if first.has_labels and is_due and (len(self.parts) >= _FEW_PARTS or waiting > _MOST_WAITING_ENTRIES):
            return Pile((total([*self.parts, *parts]),))
        every = (*self.parts, *parts)
        last = every[-_MANY_PARTS:]
        if len(last) == _MANY_PARTS and not first.has_labels and all(part.size < _SMALL_PART for part in last):
            # Parts without labels cannot be added up, but can be joined.
            every = (*every[:-_MANY_PARTS], total(last))
        return Pile(every, waiting)


def selector(positions: Array) -> slice | Array:
    """A slice where one will do, since it copies far faster."""
    first = int(positions[0]) if len(positions) else 0
    if not (np.diff(positions) == 1).all():
        return positions
    return slice(first, first + len(positions))


def outer(selectors: Sequence[slice | Array], shape: Sequence[int]) -> tuple[slice | Array, ...]:
    """An index that takes every combination of the selectors."""
    if sum(not isinstance(each, slice) for each in selectors) < 2:
        return tuple(selectors)
    return np.ix_(*(np.arange(length)[each] for each, length in zip(selectors, shape, strict=True)))


def _unravelled(cells: Array, shape: Sequence[int]) -> list[Array]:
    bins = []
    if math.prod(shape) < 2**32:
        cells = cells.astype(np.uint32)
    for length in reversed(shape):
        if length == 1:
            bins.append(constant(np.uint8(0), len(cells)))
        else:
            # NumPy divides by a constant far faster than it takes a remainder.
            quotients = cells // length
            bins.append(cells - quotients * length)
            cells = quotients
    return bins[::-1]


def _chosen(values: Array, chosen: Array | slice) -> Array:
    if not is_constant(values) or isinstance(chosen, slice):
        return values[chosen]
    return np.broadcast_to(values[:1], int(np.count_nonzero(chosen)) if chosen.dtype.kind == "b" else len(chosen))


def _looked_up(table: Array, bins: Array) -> Array:
    if is_constant(bins):
        return np.broadcast_to(table[bins[:1]], len(bins))
    return table[bins]


def _joined(vectors: Sequence[Array]) -> Array:
    filled = [vector for vector in vectors if len(vector)] or vectors[:1]
    if all(map(is_constant, filled)) and len({vector[:1].tobytes() for vector in filled}) == 1:
        return np.broadcast_to(filled[0][:1], sum(map(len, filled)))
    return np.concatenate(filled)

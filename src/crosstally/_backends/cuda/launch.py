"""Which kernel does a fill, on what grid, and with which arguments."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crosstally_kernels.contract import (
    MASK,
    OUTSIDE,
    Binning,
    Buckets,
    Channel,
    Edges,
    Fill,
    Grid,
    Lookup,
    Outcome,
    Positions,
    Rows,
)
from crosstally_kernels.cuda import arguments as structs
from crosstally_kernels.cuda.arguments import GROUP_BYTES, MAX_THREADS, Arguments, Settings
from crosstally_kernels.strides import merge_axes

from ..._core.types import Array
from ..._inputs.device import DTYPES, DeviceArray
from ..._inputs.scores import rounded
from ..device_columns import first_position, strides_of
from .device import Device
from .variants import FLOATS, fill_type, template

THREADS = MAX_THREADS
#: The kernels' `__launch_bounds__` leave registers for this many blocks on a multiprocessor.
BLOCKS_PER_MULTIPROCESSOR = 2
#: A block's 32-bit counts cannot wrap below twice this.
ROWS_PER_BLOCK = 2**31
#: The shared memory for a block's cells. More would crowd out a second block.
CELL_BYTES = 64 * 2**10
#: The groups of scores that a thread should read, to make up for what its team then spends on meeting.
GROUPS_PER_THREAD = 12
#: A larger team is slower, unless the rows are too few to fill the card.
LARGEST_TEAM = 128
#: A shorter run of rows does not repay a block of its own.
SHORTEST_RUN = 2**14
#: A tag is the number of a binning, from 1, times this, and the position of its type among `DTYPES`.
TAG_STEP = 256


class Launch(NamedTuple):
    kernel: str
    blocks: int
    shared_bytes: int


def grid(device: Device, rows: int, rows_per_thread: int) -> int:
    """Enough blocks to fill the card if the rows can."""
    useful = math.ceil(rows / (THREADS * rows_per_thread))
    return max(min(useful, device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR), math.ceil(rows / ROWS_PER_BLOCK), 1)


class Launcher:
    """Works out the launches for one fill of rows that are laid out in one way."""

    def __init__(self, device: Device, fill: Fill, rows: Rows, upload: Callable[[Array], int]) -> None:
        """`upload` gives the address of a copy of a table on the device."""
        self._device = device
        self._fill = fill
        self._rows = rows
        self._truth: DeviceArray = rows.columns[0]
        self._is_masked = len(fill.binnings) > 2 and fill.binnings[2] is MASK

        shape = self._truth.shape
        lengths, steps = merge_axes(shape, [strides_of(column, shape) for column in rows.columns])
        self._shape = tuple(lengths)
        self._binnings = tuple(
            structs.Binning(*_source(column), _tag(number, column), _lookup(binning, column, upload), strides)
            for number, (binning, column, strides) in enumerate(
                zip(fill.binnings, rows.columns, zip(*steps, strict=True), strict=True)
            )
        )
        self._type = fill_type(fill, rows, len(lengths))

    def filling(self, notes: int, words: int) -> tuple[Launch, Arguments]:
        """`notes` and `words` are the addresses of the storage."""
        settings = Settings(self._rows.size, self._truth.first_row, notes)
        if any(isinstance(column, DeviceArray) and column.width > 1 for column in self._rows.columns):
            return self._of_scores(settings, words)
        if (launch := self._of_pairs(settings, words)) is not None:
            return launch
        arguments, shared_bytes = self._arguments(settings, words, 0, CELL_BYTES)
        return Launch(template("fill_rows", self._type), grid(self._device, settings.rows, 1), shared_bytes), arguments

    def discovering(self, sets: int, set_size: int) -> tuple[Launch, Arguments]:
        """The winners of scores are not searched for, and so are never outside their axis."""
        arguments, _ = self._arguments(Settings(self._rows.size, sets=sets, set_size=set_size), 0, 0, 0)
        return Launch(template("discover_values", self._type), grid(self._device, self._rows.size, 1), 0), arguments

    def _arguments(self, settings: Settings, words: int, reserved: int, room: int) -> tuple[Arguments, int]:
        """The projections share `room` bytes of shared memory, after the `reserved` ones. Also gives all the bytes."""
        fill = self._fill
        slot_words = 1
        if fill.weights is not None:
            slot_words = 4
            if self._rows.columns[fill.weights].is_float:
                slot_words = 3
        # Clearing a slot and reading it again costs as much as a row does.
        slots_left = min(min(room, self._device.shared_bytes - reserved) // (8 * slot_words), settings.rows)
        shared_word = -(-reserved // 8)

        projections = {}
        smallest_first = sorted(range(len(fill.projections)), key=lambda number: fill.projections[number].cells)
        for rank, number in enumerate(smallest_first):
            cells, limits, strides, channels = fill.projections[number]
            slots = min(cells, slots_left // (len(smallest_first) - rank))
            addresses = {each.name.lower(): words + 8 * channels[each] if each in channels else 0 for each in Channel}
            terms = tuple(limit | stride << 32 for limit, stride in zip(limits, strides, strict=True))
            projections[number] = structs.Projection(cells, slots, shared_word, **addresses, terms=terms)
            slots_left -= slots
            shared_word += slots * slot_words
        in_order = tuple(projections[number] for number in sorted(projections))
        return Arguments(settings, self._shape, self._binnings, in_order), 8 * shared_word

    def _of_pairs(self, settings: Settings, words: int) -> tuple[Launch, Arguments] | None:
        """None unless the fill is one that ``pairs.cu`` takes."""
        read = 2 + self._is_masked
        arrays = self._rows.columns[:read]
        others = self._rows.columns[read:]
        if len(arrays) < 2 or not all(isinstance(array, DeviceArray) and array.is_consecutive for array in arrays):
            return None
        first, second = self._fill.binnings[:2]
        if not isinstance(second, Lookup) or any(isinstance(column, DeviceArray) for column in others):
            return None

        rows = math.prod(self._truth.shape)
        run = min([rows, *(column.run for column in others if column is not None and column.period > 1)])
        group = GROUP_BYTES // max(array.itemsize for array in arrays)
        head, *disagreeing = {-(array.pointer // array.itemsize) % group for array in arrays}
        is_cut_well = run == rows or (run >= SHORTEST_RUN and run % group == 0)
        if disagreeing or head >= run or not is_cut_well or rows != settings.rows:
            return None

        runs = rows // run
        blocks_in_run = max(grid(self._device, rows, group) // runs, math.ceil(run / ROWS_PER_BLOCK))
        settings = settings._replace(run=run, blocks_in_run=blocks_in_run, head=head)
        table = (_bins(first), _bins(second))
        is_tabled = 4 * math.prod(table) <= self._device.shared_bytes
        if is_tabled:
            settings = settings._replace(table_rows=table[0], table_columns=table[1])
            arguments, shared_bytes = self._arguments(settings, words, 4 * math.prod(table), 0)
        else:
            arguments, shared_bytes = self._arguments(settings, words, 0, CELL_BYTES)
        kernel = template("fill_pairs", self._type, self._is_masked, is_tabled)
        return Launch(kernel, runs * blocks_in_run, shared_bytes), arguments

    def _of_scores(self, settings: Settings, words: int) -> tuple[Launch, Arguments]:
        scores: DeviceArray = self._rows.columns[1]
        team = self._team(scores)
        reads_planes = team == 1 and self._reads_planes(scores)
        # A wide load stays between the first score in memory and the last.
        axes = (*zip(scores.shape, scores.strides, strict=True), (scores.width, scores.class_stride))
        reaches = [(length - 1) * stride for length, stride in axes]
        settings = settings._replace(
            width=scores.width,
            class_stride=scores.class_stride,
            first_score=sum(reach for reach in reaches if reach < 0),
            end_of_scores=sum(reach for reach in reaches if reach > 0) + 1,
            team=team,
            nan_wins=scores.nan_wins,
        )
        arguments, shared_bytes = self._arguments(settings, words, 16 * THREADS, CELL_BYTES // 2)
        is_ranked = any(isinstance(column, DeviceArray) and column.gives_ranks for column in self._rows.columns)
        kernel = template("fill_scored", self._type, FLOATS[scores.dtype], self._is_masked, is_ranked, reads_planes)
        blocks = grid(self._device, settings.rows * team, GROUP_BYTES // scores.itemsize if reads_planes else 1)
        return Launch(kernel, blocks, shared_bytes), arguments

    def _team(self, scores: DeviceArray) -> int:
        """The threads that share a row: enough to read it in order, and to fill the card when rows are few."""
        threads = self._device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR * THREADS
        groups = scores.width * scores.itemsize // GROUP_BYTES
        in_order = 1
        if scores.class_stride == 1:
            in_order = min(groups // GROUPS_PER_THREAD, LARGEST_TEAM)
        wanted = max(1, in_order, min(groups, threads // self._rows.size))
        return min(THREADS, 1 << wanted.bit_length() - 1)

    def _reads_planes(self, scores: DeviceArray) -> bool:
        """Whether neighbouring rows have their scores of one class side by side, in aligned groups."""
        *outer, inner = self._binnings[1].strides
        steps = math.gcd(*outer, scores.class_stride, self._shape[-1], self._rows.size)
        return inner == 1 and steps % (GROUP_BYTES // scores.itemsize) == 0 and scores.pointer % GROUP_BYTES == 0


def _bins(lookup: Binning) -> int:
    """One more than the highest bin that a lookup can give."""
    assert isinstance(lookup, Lookup)
    if lookup.table is None:
        given = np.array([lookup.span + lookup.shift, lookup.other])
    else:
        given = lookup.table
    return int(given[given < OUTSIDE].max(initial=0)) + 1


def _source(column: DeviceArray | Positions | None) -> tuple[int, int]:
    """A binning's data and its constant."""
    if column is None:
        return 0, 0
    if isinstance(column, Positions):
        return 0, first_position(column)
    if column.threshold is None:
        return column.pointer, 0
    value = rounded(column.threshold, column.dtype)
    return column.pointer, int(value.view(f"i{value.itemsize}")[0]) >> 8 * (value.itemsize - column.itemsize)


def _tag(number: int, column: DeviceArray | Positions | None) -> int:
    is_read_as_it_is = isinstance(column, DeviceArray) and not column.gives_integers
    return (number + 1) * TAG_STEP + DTYPES.index(column.dtype if is_read_as_it_is else "int64")  # type: ignore[union-attr]


def _lookup(binning: Binning, column: DeviceArray, upload: Callable[[Array], int]) -> structs.Lookup:
    if isinstance(binning, Buckets):
        return structs.Lookup(span=binning.count - 1)
    if isinstance(binning, Grid):
        return structs.Lookup(shift=binning.bits, table=upload(binning.pages))
    if isinstance(binning, Edges):
        return structs.Lookup(span=len(binning.values), keys=upload(binning.values))
    if isinstance(binning, Outcome):
        return structs.Lookup(span=binning.size)
    if not isinstance(binning, Lookup):
        return structs.Lookup(other=binning.other)

    first, span, shift, table, other, apart, keys = binning
    lookup = structs.Lookup(first, span, shift, other=other, has_apart=apart is not None, apart=apart or 0)
    if table is None:
        return lookup
    if keys is None:
        return lookup._replace(table=upload(table))
    words = keys.astype(f"u{column.value_type.itemsize}").astype(np.uint64)
    return lookup._replace(table=upload(table[:-1][words.argsort()]), keys=upload(np.sort(words)))


def run(device: Device, launch: Launch, arrays: Sequence[DeviceArray], words: Array) -> None:
    """Queue a kernel on the stream of the first of the `arrays` that it reads. `words` are its packed arguments."""
    stream = arrays[0].stream
    others = {array.stream for array in arrays} - {stream}
    for other in others:
        device.order(other, stream)
    device.launch(launch.kernel, launch.blocks, THREADS, launch.shared_bytes, words.view(f"V{words.nbytes}"), stream)
    # Another library may reuse its array's memory as soon as its own stream gets there.
    for other in others:
        device.order(stream, other)
    if borrowed := [array.source for array in arrays if array.is_borrowed]:
        device.keep_alive(borrowed, stream)

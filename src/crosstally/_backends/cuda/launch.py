"""Which kernel to launch, on what grid, and with which arguments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from crosstally_kernels.cuda.arguments import DIMS, GROUP_BYTES, MAX_THREADS, SHARED_NEAR_MISSES, Arguments, Column
from crosstally_kernels.strides import merge_axes

from ..._core.errors import InputError
from ..._core.types import Array
from ..._inputs.device import DTYPES, DeviceArray, DeviceBatch
from ..._inputs.scores import rounded
from .device import Device

THREADS = MAX_THREADS
#: The kernels' `__launch_bounds__` leave registers for this many blocks on a multiprocessor.
BLOCKS_PER_MULTIPROCESSOR = 2
#: A block's 32-bit counters cannot wrap below twice this.
ROWS_PER_BLOCK = 2**31
#: The room for the diagonal, when the whole sheet does not fit in shared memory.
DIAGONAL_BYTES = 32 * 2**10
#: The groups of scores that a thread should read, to make up for what its team then spends on meeting.
GROUPS_PER_THREAD = 12
#: A larger team is slower, unless the rows are too few to fill the card.
LARGEST_TEAM = 128

_FLOATS = {"float16": "Half", "bfloat16": "BFloat", "float32": "Single", "float64": "Double"}
_SIGNED = {"int8": "signed char", "int16": "short", "int32": "int", "int64": "i64"}
_UNSIGNED = {f"{sign}int{bits}": f"u{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
#: Labels are compared as bit patterns, so that signed and unsigned ones share a kernel.
LABEL_TYPES = {"bool": "Bool", **_UNSIGNED, **_FLOATS}
WEIGHT_TYPES = LABEL_TYPES | _SIGNED
PACKED = Arguments().pack().dtype
#: The word of the packed arguments that holds each column's address.
_POINTER_SLOTS = [slot * (2 + DIMS) for slot in range(5)]


class Launch(NamedTuple):
    kernel: str
    blocks: int
    shared_bytes: int
    arguments: Arguments


def cuda_type(array: DeviceArray | None, types: dict[str, str]) -> str:
    return "Absent" if array is None else types[array.dtype]


def template(name: str, *parameters: str | bool) -> str:
    return f"{name}<{', '.join(str(p).lower() if isinstance(p, bool) else p for p in parameters)}>"


def describe(batch: DeviceBatch) -> Arguments:
    """The arguments that say where the rows are."""
    strides = [array.strides for array in batch.arrays]
    if batch.axis is not None:
        # A column without data, whose "offset" of each row is its position along the axis.
        strides.append(tuple(int(axis == batch.axis) for axis in range(len(batch.truth.shape))))
    shape, steps = merge_axes(batch.truth.shape, strides)
    if (spare := DIMS - len(shape)) < 0:
        raise InputError(f"The inputs are strided along more than {DIMS} axes. Make them contiguous first.")
    padded = (each + (0,) * spare for each in zip(*steps, strict=True))
    truth, pred, where, weights, slices = (
        Column() if array is None else Column(array.pointer, DTYPES.index(array.dtype), next(padded))
        for array in batch.columns
    )
    slices = slices if batch.axis is None else Column(0, batch.first_position, next(padded))
    return Arguments(truth, pred, where, weights, slices, len(shape), (*shape, *(1,) * spare), math.prod(shape))


def pointer_slots(batch: DeviceBatch) -> list[int]:
    return [slot for slot, array in zip(_POINTER_SLOTS, batch.columns, strict=True) if array is not None]


def grid(device: Device, rows: int, rows_per_thread: int) -> int:
    """Enough blocks to fill the card if the rows can, each of which strides over the rest."""
    useful = math.ceil(rows / (THREADS * rows_per_thread))
    return max(min(useful, device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR), math.ceil(rows / ROWS_PER_BLOCK), 1)


def shared_counters(batch: DeviceBatch, arguments: Arguments, room: int) -> tuple[int, int]:
    """How many counters to keep in `room` bytes of shared memory, and the bytes that they take."""
    size = 4 if batch.weights is None else 8
    diagonal = 0 if arguments.sliced else min(arguments.classes, min(DIAGONAL_BYTES, room) // size)
    counters = arguments.dropped if arguments.dropped * size <= room else diagonal
    return counters, counters * size


def _groups(batch: DeviceBatch, arguments: Arguments, size: int) -> tuple[int, int]:
    """The rows before the first group of `size` that is aligned in every column, and the number of groups."""
    used = [column for column in arguments[:4] if column.data]
    if arguments.dims > 1 or arguments.sliced or any(column.strides[0] != 1 for column in used):
        return 0, 0
    loaded = [array for array in (batch.truth, batch.pred, batch.where) if array is not None]
    head, *disagreeing = {-(array.pointer // array.itemsize) % size for array in loaded}
    return (0, 0) if disagreeing or head >= arguments.rows else (head, (arguments.rows - head) // size)


def _label_launch(device: Device, batch: DeviceBatch, arguments: Arguments, margins: bool) -> Launch:
    group = GROUP_BYTES // max(batch.truth.itemsize, batch.pred.itemsize)
    head, groups = _groups(batch, arguments, group)
    counters, shared_bytes = shared_counters(batch, arguments, device.shared_bytes)
    kernel = template(
        "count_labels",
        cuda_type(batch.truth, LABEL_TYPES),
        cuda_type(batch.pred, LABEL_TYPES),
        cuda_type(batch.weights, WEIGHT_TYPES),
        batch.where is not None,
        bool(arguments.truth_classes.table or arguments.pred_classes.table),
        margins,
        counters == arguments.dropped,
        bool(arguments.sliced),
    )
    arguments = arguments._replace(head=head, groups=groups, shared_counters=counters)
    if batch.cut is not None:
        value = rounded(batch.cut.threshold, batch.pred.dtype)
        bits = int(value.view(f"i{value.itemsize}")[0]) >> 8 * (value.itemsize - batch.pred.itemsize)
        arguments = arguments._replace(thresholded=1, threshold=bits)
    return Launch(kernel, grid(device, arguments.rows, group), shared_bytes, arguments)


def _team(device: Device, batch: DeviceBatch, rows: int) -> int:
    """The threads that share a row: enough to read it in order, and to fill the card when rows are few."""
    threads = device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR * THREADS
    groups = batch.width * batch.pred.itemsize // GROUP_BYTES
    in_order = min(groups // GROUPS_PER_THREAD, LARGEST_TEAM) if batch.class_stride == 1 else 1
    wanted = max(1, in_order, min(groups, threads // rows))
    return min(THREADS, 1 << wanted.bit_length() - 1)


def _reads_planes(batch: DeviceBatch, arguments: Arguments) -> bool:
    """Whether neighbouring rows have their scores of one class side by side, in aligned groups."""
    group, (*outer, inner) = GROUP_BYTES // batch.pred.itemsize, arguments.pred.strides[: arguments.dims]
    steps = math.gcd(*outer, batch.class_stride, arguments.shape[arguments.dims - 1], arguments.rows)
    return inner == 1 and steps % group == 0 and batch.pred.pointer % GROUP_BYTES == 0


def _extent(batch: DeviceBatch) -> tuple[int, int]:
    """The offsets of the first score in memory and past the last. A wide load stays between them."""
    axes = (*zip(batch.pred.shape, batch.pred.strides, strict=True), (batch.width, batch.class_stride))
    reaches = [(length - 1) * stride for length, stride in axes]
    return sum(reach for reach in reaches if reach < 0), sum(reach for reach in reaches if reach > 0) + 1


def _score_launch(device: Device, batch: DeviceBatch, arguments: Arguments, margins: bool) -> Launch:
    # Reading the scores is the work here, so shared memory is not allowed to crowd out a second block.
    reserved = 8 * SHARED_NEAR_MISSES + 16 * THREADS
    counters, shared_bytes = shared_counters(batch, arguments, DIAGONAL_BYTES)
    team = _team(device, batch, arguments.rows)
    planes = team == 1 and _reads_planes(batch, arguments)
    first, end = _extent(batch)
    arguments = arguments._replace(
        shared_counters=counters,
        width=batch.width,
        class_stride=batch.class_stride,
        team=team,
        first_score=first,
        end_of_scores=end,
    )
    kernel = template(
        "count_scores",
        cuda_type(batch.truth, LABEL_TYPES),
        cuda_type(batch.pred, LABEL_TYPES),
        cuda_type(batch.weights, WEIGHT_TYPES),
        arguments.near_misses > 0,
        margins,
        counters == arguments.dropped,
        bool(arguments.sliced),
        planes,
    )
    blocks = grid(device, arguments.rows * team, GROUP_BYTES // batch.pred.itemsize if planes else 1)
    return Launch(kernel, blocks, reserved + shared_bytes, arguments)


def counting(device: Device, batch: DeviceBatch, arguments: Arguments, margins: bool) -> Launch:
    """`arguments` say where the rows are, and where they are counted."""
    if batch.has_scores and batch.cut is None:
        return _score_launch(device, batch, arguments, margins)
    return _label_launch(device, batch, arguments, margins)


def binning(device: Device, batch: DeviceBatch, arguments: Arguments) -> Launch:
    types = (cuda_type(batch.truth, LABEL_TYPES), cuda_type(batch.pred, LABEL_TYPES))
    kernel = template("count_bins", *types, cuda_type(batch.weights, WEIGHT_TYPES))
    arguments = arguments._replace(width=batch.width, class_stride=batch.class_stride)
    return Launch(kernel, grid(device, arguments.rows, 1), 0, arguments)


def discover_labels(device: Device, batch: DeviceBatch, arguments: Arguments) -> Launch:
    kernel = template("discover_labels", cuda_type(batch.truth, LABEL_TYPES), cuda_type(batch.pred, LABEL_TYPES))
    return Launch(kernel, grid(device, arguments.rows, 1), 0, arguments)


def run(device: Device, launch: Launch, arrays: Sequence[DeviceArray], packed: Array | None = None) -> None:
    """Queue a kernel on the stream of the first of the `arrays` that it reads. `packed` replaces its arguments."""
    stream = arrays[0].stream
    others = {array.stream for array in arrays} - {stream}
    for other in others:
        device.order(other, stream)
    packed = launch.arguments.pack() if packed is None else packed
    device.launch(launch.kernel, launch.blocks, THREADS, launch.shared_bytes, packed, stream)
    # Another library may reuse its array's memory as soon as its own stream gets there.
    for other in others:
        device.order(stream, other)
    if borrowed := [array.owner for array in arrays if array.owner is not None]:
        device.keep_alive(borrowed, stream)

"""Which kernel to launch, on what grid, and with which arguments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from crosstally_kernels.cuda.arguments import DIMS, GROUP_BYTES, MAX_THREADS, SHARED_NEAR_MISSES, Arguments, Column
from crosstally_kernels.strides import merge_axes

from ..._core.errors import InputError
from ..._inputs.device import DeviceArray, DeviceBatch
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
GROUPS_PER_THREAD = 8

_FLOATS = {"float16": "Half", "bfloat16": "BFloat", "float32": "Single", "float64": "Double"}
_SIGNED = {"int8": "signed char", "int16": "short", "int32": "int", "int64": "i64"}
_UNSIGNED = {f"{sign}int{bits}": f"u{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
#: Labels are compared as bit patterns, so that signed and unsigned ones share a kernel.
LABEL_TYPES = {"bool": "Bool", **_UNSIGNED, **_FLOATS}
WEIGHT_TYPES = LABEL_TYPES | _SIGNED
DTYPES = tuple(LABEL_TYPES)


class Launch(NamedTuple):
    kernel: str
    blocks: int
    shared_bytes: int
    arguments: Arguments


def is_float(array: DeviceArray | None) -> bool:
    return array is not None and array.dtype in _FLOATS


def cuda_type(array: DeviceArray | None, types: dict[str, str]) -> str:
    if array is None:
        return "Absent"
    if array.dtype not in types:
        raise InputError(f"{array.name} has the dtype {array.dtype}, but must hold integers, bools or floats.")
    return types[array.dtype]


def template(name: str, *parameters: str | bool) -> str:
    return f"{name}<{', '.join(str(p).lower() if isinstance(p, bool) else p for p in parameters)}>"


def describe(batch: DeviceBatch) -> Arguments:
    """The arguments that say where the rows are."""
    arrays = batch.arrays
    shape, steps = merge_axes(batch.truth.shape, [array.strides for array in arrays])
    if (spare := DIMS - len(shape)) < 0:
        raise InputError(f"The inputs are strided along more than {DIMS} axes. Make them contiguous first.")
    by_array = iter(zip(*steps, strict=True))

    def column(array: DeviceArray | None) -> Column:
        if array is None:
            return Column()
        cuda_type(array, LABEL_TYPES)
        return Column(array.pointer, DTYPES.index(array.dtype), next(by_array) + (0,) * spare)

    truth, pred, where, weights = map(column, batch.columns)
    return Arguments(truth, pred, where, weights, len(shape), (*shape, *(1,) * spare), math.prod(shape))


def grid(device: Device, rows: int, rows_per_thread: int) -> int:
    """Enough blocks to fill the card if the rows can, each of which strides over the rest."""
    useful = math.ceil(rows / (THREADS * rows_per_thread))
    return max(min(useful, device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR), math.ceil(rows / ROWS_PER_BLOCK), 1)


def shared_counters(batch: DeviceBatch, arguments: Arguments, room: int) -> tuple[int, int]:
    """How many counters to keep in `room` bytes of shared memory, and the bytes that they take."""
    size = 4 if batch.weights is None else 8
    whole = arguments.stray * size <= room
    counters = arguments.stray if whole else min(arguments.classes, min(DIAGONAL_BYTES, room) // size)
    return counters, counters * size


def _groups(batch: DeviceBatch, arguments: Arguments, size: int) -> tuple[int, int]:
    """The rows before the first group of `size` that is aligned in every column, and the number of groups."""
    used = [column for column in arguments[:4] if column.data]
    if arguments.dims > 1 or any(column.strides[0] != 1 for column in used):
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
        counters == arguments.stray,
    )
    arguments = arguments._replace(head=head, groups=groups, shared_counters=counters)
    return Launch(kernel, grid(device, arguments.rows, group), shared_bytes, arguments)


def _team(device: Device, batch: DeviceBatch, rows: int) -> int:
    """The threads that share a row: enough to read it in order, and to fill the card when rows are few."""
    threads = device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR * THREADS
    groups = batch.width * batch.pred.itemsize // GROUP_BYTES
    in_order = max(groups // GROUPS_PER_THREAD, min(groups // 2, 4)) if batch.class_stride == 1 else 1
    wanted = max(1, in_order, min(groups, threads // rows))
    return min(THREADS, 1 << wanted.bit_length() - 1)


def _score_launch(device: Device, batch: DeviceBatch, arguments: Arguments, margins: bool) -> Launch:
    if not is_float(batch.pred):
        raise InputError(f"scores has the dtype {batch.pred.dtype}, but on a GPU must hold floats. Convert it.")
    # Reading the scores is the work here, so shared memory is not allowed to crowd out a second block.
    reserved = 8 * SHARED_NEAR_MISSES + 16 * THREADS
    counters, shared_bytes = shared_counters(batch, arguments, DIAGONAL_BYTES)
    team = _team(device, batch, arguments.rows)
    arguments = arguments._replace(
        shared_counters=counters, width=batch.width, class_stride=batch.class_stride, team=team
    )
    if batch.threshold is not None:
        value = rounded(batch.threshold.value, batch.pred.dtype)
        bits = int(value.view(f"i{value.itemsize}")[0]) >> 8 * (value.itemsize - batch.pred.itemsize)
        arguments = arguments._replace(thresholded=1, threshold=bits)
    kernel = template(
        "count_scores",
        cuda_type(batch.truth, LABEL_TYPES),
        cuda_type(batch.pred, LABEL_TYPES),
        cuda_type(batch.weights, WEIGHT_TYPES),
        arguments.near_misses > 0,
        margins,
        counters == arguments.stray,
    )
    return Launch(kernel, grid(device, arguments.rows * team, 1), reserved + shared_bytes, arguments)


def count(device: Device, batch: DeviceBatch, arguments: Arguments, margins: bool) -> None:
    """Queue a count. `arguments` say where the rows are, and where they are counted."""
    run(device, (_score_launch if batch.has_scores else _label_launch)(device, batch, arguments, margins), batch.arrays)


def discover_labels(device: Device, batch: DeviceBatch, arguments: Arguments) -> Launch:
    kernel = template("discover_labels", cuda_type(batch.truth, LABEL_TYPES), cuda_type(batch.pred, LABEL_TYPES))
    return Launch(kernel, grid(device, arguments.rows, 1), 0, arguments)


def run(device: Device, launch: Launch, arrays: Sequence[DeviceArray]) -> None:
    """Queue a kernel on the stream of the first of the `arrays` that it reads."""
    stream = arrays[0].stream
    others = {array.stream for array in arrays} - {stream}
    for other in others:
        device.order(other, stream)
    device.launch(launch.kernel, launch.blocks, THREADS, launch.shared_bytes, launch.arguments.pack(), stream)
    # Another library may reuse its array's memory as soon as its own stream gets there.
    for other in others:
        device.order(stream, other)
    if borrowed := [array.borrowed for array in arrays if array.borrowed is not None]:
        device.keep_alive(borrowed, stream)

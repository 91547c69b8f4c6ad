"""Unaligned reads, writes and copies within arrays, for the kernels that parse untrusted bytes.

Those kernels check every position themselves. Under ``NUMBA_BOUNDSCHECK=1``, as in the tests, these check them again.
"""

from typing import Any

from numba import config, types
from numba.core import cgutils

from .jit import helper, intrinsic
from .vectors import I8, I64


def address_of(context: Any, builder: Any, kind: Any, array: Any, at: Any, size: Any) -> Any:
    """Of `size` bytes from item `at` on."""
    array = context.make_array(kind)(context, builder, array)
    item = I64(kind.dtype.bitwidth // 8)
    if config.BOUNDSCHECK:
        first = builder.mul(at, item)
        limit = builder.add(builder.mul(array.nitems, item), I64(1))
        for end in (first, size, builder.add(first, size)):
            cgutils.do_boundscheck(context, builder, end, limit)
    return builder.gep(array.data, [at])


@intrinsic
def load(_: Any, array: Any, at: Any, kind: Any) -> Any:
    """An unsigned integer of the type `kind` that begins at an item, as int64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address_of(context, builder, array, args[0], args[1], I64(kind.dtype.bitwidth // 8))
        value = builder.load(builder.bitcast(pointer, context.get_data_type(kind.dtype).as_pointer()), align=1)
        return builder.zext(value, I64)

    return types.int64(array, types.int64, kind), emit


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Write an integer of any size from an item on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address_of(context, builder, array, args[0], args[1], I64(value.bitwidth // 8))
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=1)

    return types.void(array, types.int64, value), emit


@intrinsic
def move(_: Any, target: Any, to: Any, source: Any, at: Any, size: Any) -> Any:
    """Copy `size` bytes, as if all were read before any is written."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = address_of(context, builder, target, args[0], args[1], args[4])
        second = address_of(context, builder, source, args[2], args[3], args[4])
        cgutils.raw_memmove(builder, *(builder.bitcast(end, I8.as_pointer()) for end in (first, second)), args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@helper
def varint(data: Any, at: int, end: int, most_bytes: int) -> tuple[int, int]:
    """An integer in groups of seven bits, and where it ends. That is -1 if it is cut off or too long."""
    value = 0
    for shift in range(0, 7 * min(most_bytes, end - at), 7):
        byte = load(data, at, types.uint8)
        value = value | (byte & 127) << shift
        at = at + 1
        if byte < 128:
            return value, at
    return 0, -1

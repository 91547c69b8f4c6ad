"""What Numba cannot express, written as portable LLVM instructions. None of it checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .vectors import I64, LINE_BYTES, Emitter

#: Rows compared at once: one per bit of a mask.
LANES = 64


@intrinsic
def equal_mask(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit i is set where ``array[start + i] == value``, for `LANES` rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Emitter(context, builder, LANES)
        rows = code.load(array, args[0], args[1])
        return builder.bitcast(rows.equals(args[2]).value, I64)

    return types.uint64(array, types.intp, value), emit


@intrinsic
def prefetch(_: Any, array: Any, start: Any, ahead: Any) -> Any:
    """Ask for `LANES` items, `ahead` bytes past item `start`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        Emitter(context, builder, LANES).prefetch(array, *args)

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function apart, so that its loop has the registers to itself."""
    return types.void(), lambda context, builder, signature, args: builder.function.attributes.add("noinline")


@intrinsic
def increment(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """``array[index] += amount``, through an address held in one register.

    The empty assembly stops LLVM from folding the index into the store, which on Intel processors would compete
    with the loads for their address units.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = Emitter(context, builder, 1).address(array, args[0], args[1])
        item = builder.asm(ir.FunctionType(item.type, [item.type]), "", "=r,0", [item], False)
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        builder.store(add(builder.load(item), args[2]), item)

    return types.void(array, types.uintp, array.dtype), emit


@intrinsic
def popcount(_: Any, mask: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not zero."""
    return types.int64(types.uint64), lambda c, builder, s, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def pointer_to(_: Any, address: Any, kind: Any) -> Any:
    """The items of type `kind` that start at `address`."""
    pointer = types.CPointer(kind.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(types.intp, kind), emit


@intrinsic
def order_key(_: Any, bits: Any, infinity: Any) -> Any:
    """An integer that sorts like the float with these bits: equal for both zeros, and the largest for NaN.

    It lets one integer loop serve all four formats, and vectorise without `fastmath`, which would lose the NaNs.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        largest = args[0].type(bits.maxval)
        magnitude = builder.and_(args[0], largest)
        key = builder.select(builder.icmp_signed("<", args[0], largest.type(0)), builder.neg(magnitude), magnitude)
        return builder.select(builder.icmp_signed(">", magnitude, args[1]), largest, key)

    return bits(bits, bits), emit


@intrinsic
def stack_buffer(_: Any, size: Any, kind: Any) -> Any:
    """Uninitialised room for a constant number of items on the stack. `kind` is their type, or an array."""
    item = kind.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer = cgutils.alloca_once(builder, context.get_data_type(item), size=size.literal_value)
        buffer.align = LINE_BYTES
        return buffer

    return types.CPointer(item)(size, kind), emit

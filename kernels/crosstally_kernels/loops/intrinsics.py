"""What Numba cannot express, written as portable LLVM instructions. None of it checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .vectors import LINE_BYTES, Emitter, Vector

#: Rows compared at once: one per bit of a mask.
LANES = 64


@intrinsic
def equal_mask(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Bit i is set where ``array[start + i] == value``, for `LANES` rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Emitter(context, builder, LANES).load(array, args[0], args[1]).equals(args[2]).bits()

    return types.uint64(array, types.intp, value), emit


@intrinsic
def pair_masks(_: Any, truth: Any, pred: Any, start: Any, t: Any, p: Any, other: Any) -> Any:
    """Like `equal_mask`, from one reading of both sides: truth is `t`, `t + 1` or `other`; pred is `p` or `p + 1`."""
    masks = types.UniTuple(types.uint64, 5)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, columns = Emitter(context, builder, LANES).stream([(truth, args[0]), (pred, args[1])], args[2])
        above = [builder.add(value, value.type(1)) for value in args[3:5]]
        pairs = [(rows, args[3]), (rows, above[0]), (rows, args[5]), (columns, args[4]), (columns, above[1])]
        return context.make_tuple(builder, masks, [a.equals(b).bits() for a, b in pairs])

    return masks(truth, pred, types.intp, t, p, other), emit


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
def plus_times(_: Any, base: Any, value: Any, factor: Any) -> Any:
    """``base + value * factor`` in 32 bits. Numba would take 64, which halves the rows in a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(args[0], builder.mul(args[1], args[2]))

    return types.uint32(types.uint32, types.uint32, types.uint32), emit


@intrinsic
def shifted_plus(_: Any, value: Any, shift: Any, base: Any) -> Any:
    """``(value >> shift) + base``, in 32 signed bits for the same reason."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(builder.ashr(args[0], args[1]), args[2])

    return types.int32(types.int32, types.int32, types.int32), emit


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
def read_at(_: Any, address: Any, kind: Any) -> Any:
    """The item of type `kind` at `address`, which need not be aligned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_data_type(kind.dtype).as_pointer()), align=1)

    return kind.dtype(types.intp, kind), emit


@intrinsic
def order_key(_: Any, bits: Any, infinity: Any) -> Any:
    """`Vector.order_key` of one float's bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Vector(Emitter(context, builder, 1), args[0]).order_key(args[1]).value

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


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    """The bits of a float, as an integer of its size."""
    kind = types.Integer.from_bitwidth(value.bitwidth)
    return kind(value), lambda context, builder, signature, args: builder.bitcast(args[0], ir.IntType(kind.bitwidth))

"""Operators for LLVM vectors, so that vector code reads like arithmetic.

LLVM lowers a vector of any length to what the processor has, so none of this names an instruction set.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ..contract import LINE_BYTES as LINE_BYTES

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
#: Lines are asked into the second cache. AMD's processors stop following a stream that is asked into the first.
_SECOND_CACHE = 2


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    """A load that keeps its place among others of its kind. llvmlite has no flag for it."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("load ", "load volatile ", 1)


class Emitter:
    """Writes code that handles `lanes` values at a time. With one lane it is plain scalar code."""

    def __init__(self, context: Any, builder: Any, lanes: int) -> None:
        self.context = context
        self.builder = builder
        self.lanes = lanes

    def type_of(self, item: Any) -> Any:
        return item if self.lanes == 1 else ir.VectorType(item, self.lanes)

    def address(self, array_type: Any, array: Any, index: Any) -> Any:
        """The address of an item of an array or of a stack buffer."""
        if not isinstance(array.type, ir.PointerType):
            array = self.context.make_array(array_type)(self.context, self.builder, array).data
        return self.builder.gep(array, [index])

    def load(self, array_type: Any, array: Any, index: Any) -> "Vector":
        item = self.context.get_data_type(array_type.dtype)
        pointer = self.builder.bitcast(self.address(array_type, array, index), self.type_of(item).as_pointer())
        return Vector(self, self.builder.load(pointer, align=1))

    def stream(self, arrays: Sequence[tuple[Any, Any]], index: Any, lanes: int = 0) -> list["Vector"]:
        """Load from several arrays, each given with its type, a cache line at a time and in the order of the rows.

        Left to itself LLVM shuffles the loads, and the processor then no longer sees streams that it should fetch.
        `lanes` sets another number of items for a load.
        """
        widest = max(kind.dtype.bitwidth for kind, _ in arrays) // 8
        line = Emitter(self.context, self.builder, lanes or min(self.lanes, LINE_BYTES // widest))
        parts: list[list[Any]] = [[] for _ in arrays]
        for offset in range(0, self.lanes, line.lanes):
            for (kind, array), found in zip(arrays, parts, strict=True):
                found.append(line.load(kind, array, self.builder.add(index, I64(offset))).value)
                if line.lanes > 1:
                    found[-1].__class__ = _VolatileLoad
        return [Vector(self, self._joined(found)).take(range(self.lanes)) for found in parts]

    def _joined(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        # Both halves of a shuffle must have one length, so an odd part is doubled, and its copy cut off at the end.
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
        order = list(range(2 * parts[0].type.count))
        return self._joined(
            [self.builder.shuffle_vector(*pair, ir.VectorType(I32, len(order))(order)) for pair in pairs]
        )

    def prefetch(self, array_type: Any, array: Any, index: Any, ahead: Any) -> None:
        """Ask for `lanes` items, `ahead` bytes past item `index`. A prefetch past the end does not fault."""
        first = self.builder.bitcast(self.address(array_type, array, index), I8.as_pointer())
        for offset in range(0, self.lanes * array_type.dtype.bitwidth // 8, LINE_BYTES):
            line = self.builder.gep(first, [self.builder.add(ahead, I64(offset))])
            self.call("llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(_SECOND_CACHE), I32(1))

    def store(self, vector: "Vector", buffer: Any, index: Any) -> None:
        pointer = self.builder.bitcast(self.builder.gep(buffer, [index]), vector.value.type.as_pointer())
        self.builder.store(vector.value, pointer, align=1)

    def splat(self, scalar: Any, item: Any) -> "Vector":
        """`scalar`, a Python or LLVM integer, in every lane."""
        if isinstance(scalar, int):
            scalar = item(scalar)
        scalar = Vector(Emitter(self.context, self.builder, 1), scalar).to(item).value
        if self.lanes == 1:
            return Vector(self, scalar)
        vector = self.builder.insert_element(self.type_of(item)(None), scalar, I32(0))
        return Vector(self, self.builder.shuffle_vector(vector, vector, self.type_of(I32)(None)))

    def cycle(self, period: int, item: Any) -> "Vector":
        """0, 1, ..., period - 1, repeated across the lanes."""
        values = [lane % period for lane in range(self.lanes)]
        return Vector(self, self.type_of(item)(values if self.lanes > 1 else 0))

    def call(self, name: str, returns: Any, *args: Any) -> Any:
        signature = ir.FunctionType(returns, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), args)


class Vector:
    """Unsigned integers that wrap, unless a method says otherwise. A scalar operand is put in every lane."""

    def __init__(self, code: Emitter, value: Any) -> None:
        self.code = code
        self.value = value
        self.item = getattr(value.type, "element", value.type)
        self.is_float = not isinstance(self.item, ir.IntType)

    def operand(self, other: Any) -> Any:
        return (other if isinstance(other, Vector) else self.code.splat(other, self.item)).value

    def _apply(self, instruction: str, other: Any, *predicate: str) -> "Vector":
        emit = getattr(self.code.builder, instruction)
        return Vector(self.code, emit(*predicate, self.value, self.operand(other)))

    def __add__(self, other: Any) -> "Vector":
        return self._apply("add", other)

    def __sub__(self, other: Any) -> "Vector":
        return self._apply("sub", other)

    def __mul__(self, other: Any) -> "Vector":
        return self._apply("mul", other)

    def __and__(self, other: Any) -> "Vector":
        return self._apply("and_", other)

    def __or__(self, other: Any) -> "Vector":
        return self._apply("or_", other)

    def __invert__(self) -> "Vector":
        return self._apply("xor", -1)

    def __lt__(self, other: Any) -> "Vector":
        return self._apply("icmp_unsigned", other, "<")

    def __le__(self, other: Any) -> "Vector":
        return self._apply("icmp_unsigned", other, "<=")

    def equals(self, other: Any) -> "Vector":
        return self._apply("icmp_unsigned", other, "==")

    def is_above(self, other: Any) -> "Vector":
        """Compares as signed integers."""
        return self._apply("icmp_signed", other, ">")

    def order_key(self, infinity: Any) -> "Vector":
        """Signed integers that sort like the floats with these bits: equal for both zeros, and the largest for NaN.

        With them one integer loop serves all four formats, and needs no `fastmath`, which would lose the NaNs.
        """
        zero = self.code.splat(0, self.item)
        largest = self.code.splat(2 ** (self.item.width - 1) - 1, self.item)
        magnitude = self & largest
        return magnitude.is_above(infinity).select(largest, zero.is_above(self).select(zero - magnitude, magnitude))

    def take(self, lanes: Sequence[int]) -> "Vector":
        if self.code.lanes == 1:
            return self
        code = Emitter(self.code.context, self.code.builder, len(lanes))
        order = ir.VectorType(I32, len(lanes))
        return Vector(code, code.builder.shuffle_vector(self.value, self.value, order(list(lanes))))

    def bits(self) -> Any:
        """A mask of up to 64 lanes as a 64-bit integer."""
        packed = self.code.builder.bitcast(self.value, ir.IntType(self.code.lanes))
        return self.code.builder.zext(packed, I64)

    def reduced(self, operation: str) -> Any:
        """The lanes combined by one of LLVM's reductions, such as "smax"."""
        name = f"llvm.vector.reduce.{operation}.v{self.code.lanes}i{self.item.width}"
        return self.code.call(name, self.item, self.value)

    def select(self, yes: "Vector", no: Any) -> "Vector":
        """`yes` in the lanes where this mask is set, and `no` in the others."""
        return Vector(self.code, self.code.builder.select(self.value, yes.value, yes.operand(no)))

    def to(self, item: Any) -> "Vector":
        """Truncate or zero-extend integers, or widen floats."""
        builder = self.code.builder
        if item == self.item:
            return self
        convert = builder.fpext if self.is_float else builder.trunc if item.width < self.item.width else builder.zext
        return Vector(self.code, convert(self.value, self.code.type_of(item)))

    def total(self) -> Any:
        """The sum of the lanes, which must be below 65,536."""
        return self.code.builder.zext(self.to(I16).reduced("add"), I64)

"""The Numba encoder that numbers distinct keys, with an open-addressing hash table.

Keys are compared in full, so a collision costs time and never a count. A key is described by two words and its
length. Up to 16 bytes, the words are the key itself. For a longer one they are a hash, and the table keeps a copy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, int64, types, uint8, uint32, uint64
from numba.core import cgutils

from ..hashing import ENTRY_WORDS
from ..keys import INLINE_VIEW, Layout
from .intrinsics import never_inline, read_at
from .jit import Definition, array_type, helper, hot_loop, intrinsic
from .vectors import I32, I64, Emitter, Vector

_SHORT = 16
#: The length that stands for a null.
_NULL = -1
_ODD = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93))
_ODD_32 = 0x2545F491
#: For each length up to 16, the masks that keep that many bytes of two words.
_KEEP = np.array([[255] * length + [0] * (_SHORT - length) for length in range(_SHORT + 1)], "u1").view("u8").ravel()


def _each_stretch(code: Emitter, addresses: Any, length: Any, step: Callable[..., Vector]) -> Any:
    """Fold ``step(state, *stretches)`` over long keys, 16 bytes at a time. The last stretch may overlap."""
    builder = code.builder
    state = cgutils.alloca_once_value(builder, code.splat(0, I32).value)
    last = builder.sub(length, I64(_SHORT))

    def fold(offset: Any) -> None:
        pointers = (builder.inttoptr(builder.add(address, offset), state.type) for address in addresses)
        stretches = (Vector(code, builder.load(pointer, align=1)) for pointer in pointers)
        builder.store(step(Vector(code, builder.load(state)), *stretches).value, state)

    with cgutils.for_range_slice(builder, I64(0), last, I64(_SHORT)) as (offset, _):
        fold(offset)
    fold(last)
    words = builder.bitcast(builder.load(state), ir.VectorType(I64, 2))
    return [builder.extract_element(words, I32(half)) for half in range(2)]


@intrinsic
def _hash(_: Any, address: Any, length: Any) -> Any:
    """The two words of a long key."""
    words = types.UniTuple(uint64, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = _each_stretch(Emitter(context, builder, 4), args[:1], args[1], lambda sums, new: sums * _ODD_32 + new)
        return context.make_tuple(builder, words, found)

    return words(int64, int64), emit


@intrinsic
def _same(_: Any, one: Any, other: Any, length: Any) -> Any:
    """Whether two long keys are equal."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = _each_stretch(Emitter(context, builder, 4), args[:2], args[2], lambda seen, a, b: seen | (a - b))
        return builder.icmp_unsigned("==", builder.or_(*found), I64(0))

    return types.boolean(int64, int64, int64), emit


@helper
def _words(address: int, length: int, end: int) -> Any:
    """The two words of a key. Memory may be read up to `end`."""
    if length > _SHORT:
        return _hash(address, length)
    if address + _SHORT <= end:
        keep = uint64(2 * length)
        return read_at(address, uint64) & _KEEP[keep], read_at(address + 8, uint64) & _KEEP[keep + uint64(1)]
    first = second = uint64(0)
    while length:
        length -= 1
        second = (second << uint64(8)) | (first >> uint64(56))
        first = (first << uint64(8)) | uint64(read_at(address + length, uint8))
    return first, second


@helper
def _integer_key(item: int, kind: Any) -> Any:
    """Each of these gives a key's address, its length and its two words."""
    return item, int64(0), uint64(read_at(item, kind)), uint64(0)


@helper
def _key_at(address: int, length: int, end: int) -> Any:
    first, second = _words(address, length, end)
    return address, length, first, second


@helper
def _offset_key(item: int, stride: int, buffers: Any, kind: Any) -> Any:
    offset = int64(read_at(item, kind))
    return _key_at(buffers[0] + offset, int64(read_at(item + stride, kind)) - offset, buffers[1])


@helper
def _view_key(item: int, buffers: Any) -> Any:
    length = int64(read_at(item, uint32))
    if length <= INLINE_VIEW:
        return item, int64(0), read_at(item, uint64), read_at(item + 8, uint64)
    buffer = 2 * int64(read_at(item + 8, uint32))
    return _key_at(buffers[buffer] + int64(read_at(item + 12, uint32)), length, buffers[buffer + 1])


@helper
def _is_null(validity: int, bit: int) -> bool:
    return validity != 0 and (read_at(validity + (bit >> 3), uint8) >> (bit & 7)) & 1 == 0


def _define(layout: Layout, item_bytes: int) -> Callable[..., int]:
    """`item_bytes` is the size of an integer key or of an offset, and otherwise 0."""
    is_fixed = layout == Layout.FIXED
    has_offsets = layout == Layout.OFFSETS
    is_integer = is_fixed and item_bytes > 0
    kind = from_dtype(np.dtype(f"u{item_bytes or 8}"))
    fields = 1 if is_integer else ENTRY_WORDS

    def number_known(at: Any, buffers: Any, slots: Any, entries: Any, copies: int, codes: Any, row: int) -> Any:
        """Go on to a key that is not in the table, and return its row, its free slot and the key."""
        never_inline()
        start = at[0]
        stride = at[1]
        width = at[2]
        shift = uint64(at[3])
        validity = at[4]
        first_bit = at[5]
        item = start + row * stride
        while row < len(codes):
            if is_integer:
                key = _integer_key(item, kind)
            elif is_fixed:
                key = _key_at(item, width, buffers[1])
            elif _is_null(validity, first_bit + row):
                key = (item, int64(_NULL), uint64(0), uint64(0))
            elif has_offsets:
                key = _offset_key(item, stride, buffers, kind)
            else:
                key = _view_key(item, buffers)
            address, length, first, second = key
            slot = ((first ^ (first >> uint64(29))) * _ODD[0] + second * _ODD[1]) >> shift
            while True:
                code = slots[slot]
                if code == 0:
                    return row, slot, key
                entry = uint64(code) * uint64(fields)
                if entries[entry] == first and (
                    is_integer
                    or (
                        entries[entry + uint64(1)] == second
                        and entries[entry + uint64(2)] == uint64(length)
                        and (length <= _SHORT or _same(address, copies + int64(entries[entry + uint64(3)]), length))
                    )
                ):
                    break
                slot = (slot + uint64(1)) & uint64(len(slots) - 1)
            codes[uint64(row)] = code - 1
            row = row + 1
            item = item + stride
        return len(codes), uint64(0), (int64(0), int64(0), uint64(0), uint64(0))

    look_up = hot_loop(number_known)

    def number_keys(
        at: Any, buffers: Any, slots: Any, entries: Any, copies: Any, state: Any, new: Any, codes: Any
    ) -> int:
        row = 0
        for added in range(len(new) + 1):
            row, slot, key = look_up(at, buffers, slots, entries, int64(copies.ctypes.data), codes, row)
            address, length, first, second = key
            copied = length if length > _SHORT else 0
            if row == len(codes) or added == len(new) or state[1] + copied > len(copies):
                break
            state[0] += 1
            new[added] = row
            slots[slot] = state[0]
            for field, value in enumerate((first, second, uint64(length), uint64(state[1]))):
                if field < fields:
                    entries[state[0] * fields + field] = value
            for offset in range(copied):
                copies[state[1] + offset] = read_at(address + offset, uint8)
            state[1] += copied
        return row

    return number_keys


def digesting() -> Definition:
    def digest_keys(offsets: Any, text: Any, found: Any) -> int:
        start = int64(text.ctypes.data)
        for row in range(len(found)):
            first, second = _words(start + offsets[row], int64(offsets[row + 1] - offsets[row]), start + len(text))
            mixed = (first ^ (first >> uint64(29))) * _ODD[0]
            found[row] = (mixed ^ (mixed >> uint64(32))) * _ODD[1] + second
        return 0

    return Definition(digest_keys, (array_type("i4"), array_type("u1"), array_type("i8", writable=True)))


def numbering(layout: Layout, item: int, code_bytes: int) -> Definition:
    written = (array_type(dtype, writable=True) for dtype in ("u4", "u8", "u1", "i8", "i8", f"u{code_bytes}"))
    signature = (types.UniTuple(int64, 6), array_type("i8"), *written)
    return Definition(_define(layout, item), signature)

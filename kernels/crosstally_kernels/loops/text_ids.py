"""The kernel that turns text into the integer that stands for it as an id, as `buckets.integer_of` does."""

import zlib
from typing import Any

import numpy as np
from numba import int64, uint8, uint32, uint64

from ..buckets import MOST_DIGITS, TEXT
from ..keys import INLINE_VIEW
from .intrinsics import read_at
from .jit import Definition, array_type, helper

_ALL_BITS = 2**32 - 1
#: For CRC-32, eight bytes at a time: what each byte adds if so many others follow it.
_CRC = np.array(
    [zlib.crc32(bytes([byte, *[0] * after]), _ALL_BITS) ^ _ALL_BITS for after in range(8) for byte in range(256)],
    np.uint32,
)
_ZERO, _NINE, _MINUS, _POINT = b"09-."
#: This bit of each byte makes a capital a small letter.
_SMALL = int.from_bytes(b"    ", "little")
_TRUE, _FALS, _E = (int.from_bytes(word, "little") for word in (b"true", b"fals", b"e"))


@helper
def _checksum(address: int, end: int) -> int:
    crc = uint64(_ALL_BITS)
    while address + 8 <= end:
        word = read_at(address, uint64) ^ crc
        crc = uint64(0)
        for byte in range(8):
            crc ^= uint64(_CRC[uint64(256 * (7 - byte)) + (word >> uint64(8 * byte) & uint64(255))])
        address += 8
    while address < end:
        crc = uint64(_CRC[(crc ^ uint64(read_at(address, uint8))) & uint64(255)]) ^ crc >> uint64(8)
        address += 1
    return int(int64(crc) ^ _ALL_BITS)


@helper
def _spelled(address: int, end: int) -> tuple[bool, int]:
    """Whether the text spells a whole number or a bool, and which."""
    length = end - address
    if length == 4 and read_at(address, uint32) | _SMALL == _TRUE:
        return True, 1
    if length == 5 and read_at(address, uint32) | _SMALL == _FALS and read_at(end - 1, uint8) | _SMALL & 255 == _E:
        return True, 0

    is_negative = length > 0 and read_at(address, uint8) == _MINUS
    first = address + is_negative
    at = first
    number = 0
    # Only a zero itself begins with one.
    last = first + 1 if first < end and read_at(first, uint8) == _ZERO else end
    while at < last and _ZERO <= read_at(at, uint8) <= _NINE:
        number = number * 10 + (int64(read_at(at, uint8)) - _ZERO)
        at += 1
    if not 0 < at - first <= MOST_DIGITS or (is_negative and read_at(first, uint8) == _ZERO):
        return False, 0
    if at < end and read_at(at, uint8) == _POINT:
        at += 1
        while at < end and read_at(at, uint8) == _ZERO:
            at += 1
    return at == end, -number if is_negative else number


def converting() -> Definition:
    def integers_of(items: int, stride: int, buffers: Any, ids: Any) -> int:
        """The items are offsets of four or eight bytes, or views of sixteen."""
        for row in range(len(ids)):
            item = items + row * stride
            if stride == 4:
                address = buffers[0] + int64(read_at(item, uint32))
                end = buffers[0] + int64(read_at(item + 4, uint32))
            elif stride == 8:
                address = buffers[0] + read_at(item, int64)
                end = buffers[0] + read_at(item + 8, int64)
            else:
                length = int64(read_at(item, uint32))
                address = item + 4
                if length > INLINE_VIEW:
                    address = buffers[read_at(item + 8, uint32)] + int64(read_at(item + 12, uint32))
                end = address + length
            is_number, number = _spelled(address, end)
            ids[row] = number if is_number else TEXT + _checksum(address, end)
        return 0

    return Definition(integers_of, (int64, int64, array_type("i8"), array_type("i8", writable=True)))

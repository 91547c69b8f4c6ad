"""The kernels that find the pages of column chunks, and the strings of dictionary pages.

A page's header is a struct in Thrift's compact protocol. Only the fields that Parquet's specification lists are
accepted, each with its own type and in rising order.
"""

from typing import Any

import numpy as np
from numba import int64, uint8, uint32

from ..parquet import (
    ABSENT,
    DATA_V1,
    DATA_V2,
    DICTIONARY,
    MOST_BYTES,
    MOST_VALUES,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
    TABLE_IS_FULL,
    UNUSUAL,
    Page,
)
from .intrinsics import stack_buffer
from .jit import Definition, array_type, helper
from .memory import load, varint

_WIDTH = len(Page)
_TRUE = 1
_FALSE = 2
_I32 = 5
_I64 = 6
_BINARY = 8
_STRUCT = 12
#: The structs. A field's slot is its struct's number plus its own id.
_HEADER, _V1, _DICTIONARY, _V2, _STATISTICS, _SLOTS = range(0, 96, 16)
_FIELDS = {
    _HEADER: [_I32, _I32, _I32, _I32, _STRUCT, 0, _STRUCT, _STRUCT],
    _V1: [_I32, _I32, _I32, _I32, _STRUCT],
    _DICTIONARY: [_I32, _I32, _TRUE],
    _V2: [_I32, _I32, _I32, _I32, _I32, _I32, _TRUE, _STRUCT],
    _STATISTICS: [_BINARY, _BINARY, _I64, _I64, _BINARY, _BINARY, _TRUE, _TRUE, _I64],
}
_TYPES = np.array([[0, *types, *[0] * (15 - len(types))] for types in _FIELDS.values()]).reshape(-1)
_INNER = np.zeros(_SLOTS, np.int64)
_INNER[[_HEADER + 5, _HEADER + 7, _HEADER + 8, _V1 + 5, _V2 + 8]] = _V1, _DICTIONARY, _V2, _STATISTICS, _STATISTICS


@helper
def _read_header(data: Any, at: int, end: int, fields: Any) -> int:
    """Fill the slots of `fields`, and return where the header ends, or -1."""
    for slot in range(_SLOTS):
        fields[slot] = ABSENT
    # The slot that was read last. Those of the structs around it wait in `outer`, a byte each.
    slot = _HEADER
    outer = 0
    while 0 <= at < end:
        byte = load(data, at, uint8)
        at = at + 1
        if byte == 0:
            if outer == 0:
                return at
            slot = outer & 255
            outer = outer >> 8
            continue
        step = byte >> 4
        kind = byte & 15
        if step == 0 or kind == 0 or (slot & 15) + step > 15:
            return -1
        slot += step
        if _TYPES[slot] != (_TRUE if kind == _FALSE else kind):
            return -1
        if kind == _STRUCT:
            fields[slot] = 1
            slot, outer = _INNER[slot], outer << 8 | slot
        elif kind <= _FALSE:
            fields[slot] = kind == _TRUE
        else:
            value, at = varint(data, at, end, 9 if kind == _I64 else 5)
            if at < 0 or (kind != _I64 and value >= 2**32):
                return -1
            if kind == _BINARY:
                at += value
            else:
                fields[slot] = (value >> 1) ^ -(value & 1)
    return -1


@helper
def _describe(fields: Any, pages: Any, row: int) -> bool:
    """Fill a row of the table from a header's fields. False unless they are complete, and go together."""
    kind = fields[_HEADER + 1]
    size = fields[_HEADER + 2]
    stored_size = fields[_HEADER + 3]
    structs = (fields[_HEADER + 5] == 1) + (fields[_HEADER + 7] == 1) + (fields[_HEADER + 8] == 1)
    level_bytes = 0
    nulls = ABSENT
    is_compressed = True
    if kind == DATA_V1:
        values = fields[_V1 + 1]
        encoding = fields[_V1 + 2]
        # Spark names another encoding for levels that a column does not have. `unpack` looks at this one.
        nulls = ABSENT if fields[_V1 + 3] == RLE else -1
        is_sound = fields[_V1 + 3] != ABSENT and fields[_V1 + 4] != ABSENT
    elif kind == DICTIONARY:
        values = fields[_DICTIONARY + 1]
        encoding = fields[_DICTIONARY + 2]
        is_sound = encoding in (PLAIN, PLAIN_DICTIONARY) and values <= size
    elif kind == DATA_V2:
        values = fields[_V2 + 1]
        nulls = fields[_V2 + 2]
        encoding = fields[_V2 + 4]
        level_bytes = fields[_V2 + 5]
        is_compressed = fields[_V2 + 7] != 0
        is_sound = nulls >= 0 and fields[_V2 + 3] == values and fields[_V2 + 6] == 0
    else:
        return False
    pages[row + Page.KIND], pages[row + Page.VALUES], pages[row + Page.ENCODING] = kind, values, encoding
    pages[row + Page.SIZE], pages[row + Page.STORED_SIZE] = size, stored_size
    pages[row + Page.LEVEL_BYTES], pages[row + Page.NULLS] = level_bytes, nulls
    pages[row + Page.IS_COMPRESSED], pages[row + Page.CHECKSUM] = is_compressed, fields[_HEADER + 4]
    has_sizes = 0 <= level_bytes <= min(size, stored_size) and size <= MOST_BYTES
    return bool(is_sound and structs == 1 and has_sizes and (kind != DICTIONARY) <= values <= MOST_VALUES)


def scanning() -> Definition:
    def find_pages(stored: Any, chunks: Any, pages: Any) -> int:
        fields = stack_buffer(_SLOTS, int64)
        row = 0
        for chunk in range(len(chunks) // 4):
            start, end, rows_left, bytes_left = chunks[4 * chunk : 4 * chunk + 4]
            at = start
            while at < end:
                if row == len(pages):
                    return TABLE_IS_FULL
                body = _read_header(stored, at, end, fields)
                if body < 0 or not _describe(fields, pages, row):
                    return UNUSUAL
                if pages[row + Page.KIND] != DICTIONARY:
                    rows_left -= pages[row + Page.VALUES]
                elif at != start:
                    return UNUSUAL
                pages[row + Page.CHUNK], pages[row + Page.STORED_AT] = chunk, body
                bytes_left -= pages[row + Page.SIZE]
                at = body + pages[row + Page.STORED_SIZE]
                row = row + _WIDTH
            if at != end or rows_left != 0 or bytes_left < 0:
                return UNUSUAL
        return row // _WIDTH

    return Definition(find_pages, (array_type("u1"), array_type("i8"), array_type("i8", writable=True)))


def delimiting() -> Definition:
    def find_strings(data: Any, pages: Any, offsets: Any) -> bool:
        found = offsets[0] = 0
        for row in range(0, len(pages), _WIDTH):
            at = offsets[found] = pages[row + Page.AT]
            end = at + pages[row + Page.SIZE]
            for _ in range(pages[row + Page.VALUES]):
                if at + 4 > end:
                    return False
                at = at + 4 + load(data, at, uint32)
                found = found + 1
                offsets[found] = at
            if at != end:
                return False
        return True

    return Definition(find_strings, (array_type("u1"), array_type("i8"), array_type("i8", writable=True)))

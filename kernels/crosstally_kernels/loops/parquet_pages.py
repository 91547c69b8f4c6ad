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
from .thrift import BINARY, FALSE, I32, I64, STRUCT, TRUE, signed

_WIDTH = len(Page)
#: The structs. A field's slot is its struct's number plus its own id.
_HEADER, _V1, _DICTIONARY, _V2, _STATISTICS, _SLOTS = range(0, 96, 16)
_FIELDS = {
    _HEADER: [I32, I32, I32, I32, STRUCT, 0, STRUCT, STRUCT],
    _V1: [I32, I32, I32, I32, STRUCT],
    _DICTIONARY: [I32, I32, TRUE],
    _V2: [I32, I32, I32, I32, I32, I32, TRUE, STRUCT],
    _STATISTICS: [BINARY, BINARY, I64, I64, BINARY, BINARY, TRUE, TRUE, I64],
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
        if _TYPES[slot] != (TRUE if kind == FALSE else kind):
            return -1
        if kind == STRUCT:
            fields[slot] = 1
            slot, outer = _INNER[slot], outer << 8 | slot
        elif kind <= FALSE:
            fields[slot] = kind == TRUE
        else:
            value, at = varint(data, at, end, 9 if kind == I64 else 5)
            if at < 0 or (kind != I64 and value >= 2**32):
                return -1
            if kind == BINARY:
                at += value
            else:
                fields[slot] = signed(value)
    return -1


@helper
def _describe(fields: Any, pages: Any, row: int) -> bool:
    """Fill a row of the table from a header's fields. False unless they are complete, and go together."""
    kind = fields[_HEADER + 1]
    size = fields[_HEADER + 2]
    stored_size = fields[_HEADER + 3]
    structs = (fields[_HEADER + 5] == 1) + (fields[_HEADER + 7] == 1) + (fields[_HEADER + 8] == 1)
    level_bytes = 0
    repeat_bytes = 0
    nulls = ABSENT
    is_compressed = True
    if kind == DATA_V1:
        values = fields[_V1 + 1]
        encoding = fields[_V1 + 2]
        # Spark names another encoding for levels that a column does not have. `unpack` looks at this one.
        nulls = ABSENT if fields[_V1 + 3] == RLE else -1
        repeat_bytes = 0 if fields[_V1 + 4] == RLE else -1
        is_sound = fields[_V1 + 3] != ABSENT and fields[_V1 + 4] != ABSENT
    elif kind == DICTIONARY:
        values = fields[_DICTIONARY + 1]
        encoding = fields[_DICTIONARY + 2]
        is_sound = encoding in (PLAIN, PLAIN_DICTIONARY) and values <= size
    elif kind == DATA_V2:
        values = fields[_V2 + 1]
        nulls = fields[_V2 + 2]
        encoding = fields[_V2 + 4]
        repeat_bytes = fields[_V2 + 6]
        level_bytes = repeat_bytes + fields[_V2 + 5]
        is_compressed = fields[_V2 + 7] != 0
        is_sound = min(nulls, repeat_bytes, fields[_V2 + 5]) >= 0 and (repeat_bytes > 0 or fields[_V2 + 3] == values)
    else:
        return False
    pages[row + Page.KIND], pages[row + Page.VALUES], pages[row + Page.ENCODING] = kind, values, encoding
    pages[row + Page.SIZE], pages[row + Page.STORED_SIZE] = size, stored_size
    pages[row + Page.LEVEL_BYTES], pages[row + Page.NULLS] = level_bytes, nulls
    pages[row + Page.IS_COMPRESSED], pages[row + Page.CHECKSUM] = is_compressed, fields[_HEADER + 4]
    pages[row + Page.REPEAT_BYTES] = repeat_bytes
    has_sizes = 0 <= level_bytes <= min(size, stored_size) and size <= MOST_BYTES
    return bool(is_sound and structs == 1 and has_sizes and (kind != DICTIONARY) <= values <= MOST_VALUES)


def scanning() -> Definition:
    def find_pages(stored: Any, chunks: Any, is_cut_off: int, pages: Any) -> int:
        fields = stack_buffer(_SLOTS, int64)
        row = 0
        for chunk in range(len(chunks) // 4):
            start, end, rows_left, bytes_left = chunks[4 * chunk : 4 * chunk + 4]
            at = start
            while at < end:
                if row == len(pages):
                    return TABLE_IS_FULL
                body = _read_header(stored, at, end, fields)
                if body < 0 or not _describe(fields, pages, row) or body + pages[row + Page.STORED_SIZE] > end:
                    return row // _WIDTH if is_cut_off else UNUSUAL
                if pages[row + Page.KIND] != DICTIONARY:
                    rows_left -= pages[row + Page.VALUES]
                elif at != start:
                    return UNUSUAL
                pages[row + Page.CHUNK], pages[row + Page.STORED_AT] = chunk, body
                bytes_left -= pages[row + Page.SIZE]
                at = body + pages[row + Page.STORED_SIZE]
                row = row + _WIDTH
            if (rows_left != 0 and not is_cut_off) or bytes_left < 0:
                return UNUSUAL
        return row // _WIDTH

    return Definition(find_pages, (array_type("u1"), array_type("i8"), int64, array_type("i8", writable=True)))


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

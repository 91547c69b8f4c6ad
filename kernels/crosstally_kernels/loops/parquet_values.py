"""The kernel that gives each row of Parquet's data pages its dictionary entry, or its plain value.

Indices and levels come in runs: of one repeated value, or of groups of eight that are packed into a few bits each.
Labels become one byte a row. A repeated one is then written as a block, and packed ones are looked up in pairs.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int64, uint8, uint32, uint64

from ..parquet import ABSENT, DATA_V1, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, UNUSUAL, Page
from .intrinsics import never_inline, stack_buffer
from .jit import Definition, array_type, helper, hot_loop
from .memory import load, move, store, varint

_WIDTH = len(Page)
#: Indices of up to this many bits are looked up in pairs, and up to the second singly, in a table on the stack.
_PAIRED_BITS, _SINGLE_BITS = 6, 8
_TABLE = 1 << 2 * _PAIRED_BITS
#: In that table, this bit marks an index that the dictionary does not have.
_BAD = 1 << 16
_BITS = np.array([0, 1], np.uint8)


@helper
def _fill_table(table: Any, entries: Any, width: int) -> None:
    for index in range(1 << width):
        table[index] = entries[index] if index < len(entries) else _BAD
    for pair in range((1 << 2 * width) - 1 if width <= _PAIRED_BITS else -1, -1, -1):
        # Going down, the entries for one index are overwritten last.
        low, high = int64(table[pair & (1 << width) - 1]), int64(table[pair >> width])
        table[pair] = low | (high & 255) << 8 | high & _BAD


@helper
def _unpack_bytes(data: Any, at: int, width: int, table: Any, out: Any, row: int, groups: int) -> bool:
    seen = 0
    if width <= _PAIRED_BITS:
        mask = (1 << 2 * width) - 1
        for group in range(groups):
            word, codes = load(data, at + group * width, uint64), 0
            for pair in range(4):
                found = int64(table[word & mask])
                word, seen, codes = word >> 2 * width, seen | found, codes | (found & 65535) << 16 * pair
            store(out, row + 8 * group, codes)
    else:
        mask = (1 << width) - 1
        for group in range(groups):
            word = load(data, at + group * width, uint64)
            for single in range(8):
                found = int64(table[word & mask])
                word, seen = word >> width, seen | found
                store(out, row + 8 * group + single, uint8(found))
    return seen < _BAD


@hot_loop
def _unpack_runs(
    data: Any, at: int, end: int, width: int, entries: Any, table: Any, out: Any, row: int, stop: int
) -> bool:
    """Fill ``out[row:stop]``. The `table` serves if the items are bytes, and the indices are narrow."""
    never_inline()
    has_table = out.itemsize == 1 and width <= _SINGLE_BITS
    while row < stop:
        header, at = varint(data, at, end, 5)
        if at < 0 or not 2 <= header < 2**28:
            return False
        if header & 1 == 0:
            size, count = (width + 7) >> 3, min(header >> 1, stop - row)
            index = load(data, at, uint32) & (1 << 8 * size) - 1
            if at + size > end or index >= min(len(entries), 1 << width):
                return False
            value = entries[uint64(index)]
            if out.itemsize == 1 and count <= 32:
                for word in range(4):
                    store(out, row + 8 * word, int64(value) * 0x0101010101010101)
            else:
                for i in range(count):
                    out[uint64(row + i)] = value
        else:
            size, count = (header >> 1) * width, min(8 * (header >> 1), stop - row)
            whole = count >> 3 if has_table else 0
            if at + size > end or not _unpack_bytes(data, at, width, table, out, row, whole):
                return False
            for i in range(8 * whole, count):
                index = load(data, at + (i * width >> 3), uint64) >> (i * width & 7) & (1 << width) - 1
                if index >= len(entries):
                    return False
                out[uint64(row + i)] = entries[uint64(index)]
        at, row = at + size, row + count
    return True


@hot_loop
def _count_nulls(data: Any, at: int, end: int, table: Any, levels: Any, rows: int) -> int:
    """If there are any, `levels` then says which rows have a value."""
    header, after = varint(data, at, end, 5)
    if header == 2 * rows and 0 <= after < end and load(data, after, uint8) == 1:
        return 0
    _fill_table(table, _BITS, 1)
    if not _unpack_runs(data, at, end, 1, _BITS, table, levels, 0, rows):
        return UNUSUAL
    present = uint32(0)
    for i in range(rows):
        present = uint32(present + levels[uint64(i)])
    return int(rows - present)


@helper
def _spread(out: Any, row: int, source: int, levels: Any, rows: int, null: Any) -> None:
    """Move the values that lie from `source` on to their rows."""
    for i in range(rows):
        has_value = levels[uint64(i)]
        value = out[uint64(source)]
        out[uint64(row + i)] = value if has_value else null
        source += has_value


def unpacking(item: int) -> Definition:
    kind = from_dtype(np.dtype(f"u{item}"))

    def unpack_pages(
        data: Any,
        pages: Any,
        entries: Any,
        starts: Any,
        nullable: int,
        are_bools: int,
        null: int,
        levels: Any,
        out: Any,
    ) -> int:
        table, level_table = stack_buffer(_TABLE, uint32), stack_buffer(4, uint32)
        row, all_nulls, table_is_for = 0, 0, (-1, -1)
        for page in range(0, len(pages), _WIDTH):
            at, rows, encoding = pages[page + Page.AT], pages[page + Page.VALUES], pages[page + Page.ENCODING]
            end, level_bytes, nulls = at + pages[page + Page.SIZE], pages[page + Page.LEVEL_BYTES], 0
            if nullable and pages[page + Page.KIND] == DATA_V1:
                if pages[page + Page.NULLS] != ABSENT:
                    return UNUSUAL
                at, level_bytes = at + 4, load(data, at, uint32)
            if at + level_bytes > end or (level_bytes and not nullable):
                return UNUSUAL
            if nullable:
                nulls = _count_nulls(data, at, at + level_bytes, level_table, levels, rows)
            if nulls < 0 or (pages[page + Page.KIND] != DATA_V1 and nulls != pages[page + Page.NULLS]):
                return UNUSUAL

            at, first, stop, chunk = at + level_bytes, row + nulls, row + rows, pages[page + Page.CHUNK]
            own = entries[starts[chunk] : starts[chunk + 1]]
            if encoding == PLAIN and not are_bools:
                if (stop - first) * item > end - at:
                    return UNUSUAL
                move(out, first, data, at, (stop - first) * item)
            else:
                if are_bools and encoding == RLE:
                    width, size, at = 1, load(data, at, uint32), at + 4
                elif are_bools and encoding == PLAIN:
                    width, size = 1, (stop - first + 7) >> 3
                elif encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY) and not are_bools and len(own):
                    width, size, at = load(data, at, uint8), end - at - 1, at + 1
                else:
                    return UNUSUAL
                if width > 32 or not 0 <= size <= end - at:
                    return UNUSUAL
                if item == 1 and width <= _SINGLE_BITS and table_is_for != (chunk, width):
                    _fill_table(table, own, width)
                    table_is_for = (chunk, width)
                if encoding == PLAIN:
                    _unpack_bytes(data, at, 1, table, out, first, size)
                elif not _unpack_runs(data, at, at + size, width, own, table, out, first, stop):
                    return UNUSUAL
            if nulls:
                _spread(out, row, first, levels, rows, kind(null))
            row, all_nulls = stop, all_nulls + nulls
        return all_nulls

    tables = (array_type("u1"), array_type("i8"), array_type(f"u{item}"), array_type("i8"))
    written = (array_type("u1", writable=True), array_type(f"u{item}", writable=True))
    return Definition(unpack_pages, (*tables, int64, int64, int64, *written))

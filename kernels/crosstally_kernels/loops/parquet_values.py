"""The kernel that gives each row of Parquet's data pages its dictionary entry, or its plain value.

Indices and levels come in runs: of one repeated value, or of groups of eight that are packed into a few bits each.
Labels become one byte a row. A repeated one is then written as a block, and packed ones are looked up in vectors.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int64, uint8, uint32, uint64

from ..parquet import ABSENT, DATA_V1, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, SLACK, UNUSUAL, Page
from .bit_unpacking import LANES, look_up_packed
from .intrinsics import never_inline
from .jit import Definition, array_type, helper, hot_loop
from .memory import load, move, store, varint

_WIDTH = len(Page)
#: The dictionary of levels, with its slack.
_BITS = np.array([0, 1, *[0] * SLACK], np.uint8)


@helper
def _unpack_bytes(
    data: Any, at: int, width: int, entries: Any, first: int, size: int, out: Any, row: int, stop: int
) -> bool:
    lacking = 0
    while row < stop:
        lanes = look_up_packed(data, at, width, entries, first, min(size, 1 << width), out, row)
        # The last lanes may hold whatever follows the run.
        lacking |= lanes & (1 << min(stop - row, LANES)) - 1
        at = at + LANES // 8 * width
        row = row + LANES
    return lacking == 0


@hot_loop
def _unpack_runs(
    data: Any, at: int, end: int, width: int, entries: Any, first: int, size: int, out: Any, row: int, stop: int
) -> bool:
    """Fill ``out[row:stop]``, from a dictionary of `size` entries that begins at `first`."""
    never_inline()
    while row < stop:
        header, at = varint(data, at, end, 5)
        if at < 0 or not 2 <= header < 2**28:
            return False
        is_packed = header & 1
        length = (header >> 1) * width if is_packed else (width + 7) >> 3
        count = min(header >> 1 << 3 * is_packed, stop - row)
        if at + length > end:
            return False
        if not is_packed:
            index = load(data, at, uint32) & (1 << 8 * length) - 1
            if index >= min(size, 1 << width):
                return False
            value = entries[uint64(first + index)]
            if out.itemsize == 1 and count <= 32:
                for word in range(4):
                    store(out, row + 8 * word, int64(value) * 0x0101010101010101)
            else:
                for i in range(count):
                    out[uint64(row + i)] = value
        elif out.itemsize == 1 and width <= 8:
            if not _unpack_bytes(data, at, width, entries, first, size, out, row, row + count):
                return False
        else:
            for i in range(count):
                index = load(data, at + (i * width >> 3), uint64) >> (i * width & 7) & (1 << width) - 1
                if index >= size:
                    return False
                out[uint64(row + i)] = entries[uint64(first + index)]
        at = at + length
        row = row + count
    return True


@hot_loop
def _count_nulls(data: Any, at: int, end: int, levels: Any, rows: int) -> int:
    """If there are any, `levels` then says which rows have a value."""
    header, after = varint(data, at, end, 5)
    if header == 2 * rows and 0 <= after < end and load(data, after, uint8) == 1:
        return 0
    if not _unpack_runs(data, at, end, 1, _BITS, 0, 2, levels, 0, rows):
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
        row = all_nulls = 0
        for page in range(0, len(pages), _WIDTH):
            at = pages[page + Page.AT]
            rows = pages[page + Page.VALUES]
            encoding = pages[page + Page.ENCODING]
            end = at + pages[page + Page.SIZE]
            level_bytes = pages[page + Page.LEVEL_BYTES]
            nulls = 0
            if nullable and pages[page + Page.KIND] == DATA_V1:
                if pages[page + Page.NULLS] != ABSENT:
                    return UNUSUAL
                at, level_bytes = at + 4, load(data, at, uint32)
            if at + level_bytes > end or (level_bytes and not nullable):
                return UNUSUAL
            if nullable:
                nulls = _count_nulls(data, at, at + level_bytes, levels, rows)
            if nulls < 0 or (pages[page + Page.KIND] != DATA_V1 and nulls != pages[page + Page.NULLS]):
                return UNUSUAL

            at = at + level_bytes
            start = row + nulls
            stop = row + rows
            chunk = pages[page + Page.CHUNK]
            first = starts[chunk]
            size = starts[chunk + 1] - starts[chunk]
            if encoding == PLAIN and not are_bools:
                if (stop - start) * item > end - at:
                    return UNUSUAL
                move(out, start, data, at, (stop - start) * item)
            else:
                if are_bools and encoding == RLE:
                    width = 1
                    length = load(data, at, uint32)
                    at = at + 4
                elif are_bools and encoding == PLAIN:
                    width = 1
                    length = (stop - start + 7) >> 3
                elif encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY) and not are_bools and size:
                    width = load(data, at, uint8)
                    length = end - at - 1
                    at = at + 1
                else:
                    return UNUSUAL
                if width > 32 or not 0 <= length <= end - at:
                    return UNUSUAL
                if encoding == PLAIN:
                    _unpack_bytes(data, at, 1, entries, first, size, out, start, stop)
                elif not _unpack_runs(data, at, at + length, width, entries, first, size, out, start, stop):
                    return UNUSUAL
            if nulls:
                _spread(out, row, start, levels, rows, kind(null))
            row = stop
            all_nulls = all_nulls + nulls
        return all_nulls

    tables = (array_type("u1"), array_type("i8"), array_type(f"u{item}"), array_type("i8"))
    written = (array_type("u1", writable=True), array_type(f"u{item}", writable=True))
    return Definition(unpack_pages, (*tables, int64, int64, int64, *written))

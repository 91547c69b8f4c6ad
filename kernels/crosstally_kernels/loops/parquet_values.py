"""The kernel that gives each row of Parquet's data pages its dictionary entry, or its plain value.

Indices and levels come in runs: of one repeated value, or of groups of eight that are packed into a few bits each.
Labels become one byte a row. A repeated one is then written as a block, and packed ones are looked up in vectors.
"""

from typing import Any

import numpy as np
from numba import from_dtype, int64, types, uint8, uint32, uint64

from ..parquet import (
    ABSENT,
    DATA_V1,
    MOST_LEVELS,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
    RLE_DICTIONARY,
    SLACK,
    UNUSUAL,
    Page,
    Values,
)
from .bit_unpacking import LANES, look_up_packed
from .intrinsics import never_inline
from .jit import Definition, array_type, helper, hot_loop
from .memory import load, move, store, varint
from .snappy import BYTES, inflate_page

_WIDTH = len(Page)
#: A code with all its bits set is outside any dictionary.
_NULL = -1
#: The dictionary of levels, with its slack. Only the highest level has a 1, so it is read from a place of its own.
_IS_HIGHEST = np.array([*[0] * MOST_LEVELS, 1, *[0] * SLACK], np.uint8)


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
def _unpack_wide(
    data: Any, at: int, width: int, entries: Any, first: int, size: int, out: Any, row: int, count: int
) -> bool:
    """Eight indices take a whole number of bytes, so their places in those are the same for each group."""
    never_inline()
    mask = (1 << width) - 1
    whole = count - count % 8
    for group in range(0, whole, 8):
        for i in range(8):
            index = load(data, at + (i * width >> 3), uint64) >> (i * width & 7) & mask
            if index >= size:
                return False
            out[uint64(row + group + i)] = entries[uint64(first + index)]
        at += width
    for i in range(count - whole):
        index = load(data, at + (i * width >> 3), uint64) >> (i * width & 7) & mask
        if index >= size:
            return False
        out[uint64(row + whole + i)] = entries[uint64(first + index)]
    return True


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
        elif not _unpack_wide(data, at, width, entries, first, size, out, row, count):
            return False
        at = at + length
        row = row + count
    return True


@hot_loop
def _count_lower(data: Any, at: int, end: int, highest: int, levels: Any, rows: int) -> int:
    """The levels that are below the `highest`. If there are any, `levels` then has a 0 for those and a 1 for others."""
    never_inline()
    header, after = varint(data, at, end, 5)
    if header == 2 * rows and 0 <= after < end and load(data, after, uint8) == highest:
        return 0
    width = 1 if highest == 1 else 2
    if not _unpack_runs(data, at, end, width, _IS_HIGHEST, MOST_LEVELS - highest, highest + 1, levels, 0, rows):
        return UNUSUAL
    present = uint32(0)
    for i in range(rows):
        present = uint32(present + levels[uint64(i)])
    return int(rows - present)


@hot_loop
def _read_levels(data: Any, at: int, pages: Any, page: int, values: Values, row: int, levels: Any) -> tuple[int, int]:
    """Where the values of a page begin, and its nulls, which are `UNUSUAL` unless any lists have the one length.

    Repetition levels are 0 where a list begins. Definition levels follow them, and are highest where a value is.
    """
    never_inline()
    rows = pages[page + Page.VALUES]
    end = at + pages[page + Page.SIZE]
    has_lengths = pages[page + Page.KIND] == DATA_V1
    repeat_bytes = pages[page + Page.REPEAT_BYTES]
    level_bytes = pages[page + Page.LEVEL_BYTES] - max(repeat_bytes, 0)
    if values.list_length:
        if has_lengths and repeat_bytes == 0:
            repeat_bytes = load(data, at, uint32)
            at += 4
        if not 0 <= repeat_bytes <= end - at:
            return at, UNUSUAL
        starts = range(-row % values.list_length, rows, values.list_length)
        if _count_lower(data, at, at + repeat_bytes, 1, levels, rows) != len(starts):
            return at, UNUSUAL
        for start in starts:
            if levels[uint64(start)]:
                return at, UNUSUAL
        at += repeat_bytes
    elif repeat_bytes > 0:
        return at, UNUSUAL

    nulls = 0
    if values.highest_level:
        if has_lengths:
            level_bytes = load(data, at, uint32)
            at += 4
        if at + level_bytes > end or (has_lengths and pages[page + Page.NULLS] != ABSENT):
            return at, UNUSUAL
        nulls = _count_lower(data, at, at + level_bytes, values.highest_level, levels, rows)
    elif level_bytes:
        return at, UNUSUAL
    if not has_lengths and nulls != pages[page + Page.NULLS]:
        return at, UNUSUAL
    return at + level_bytes, nulls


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
        stored: Any, pages: Any, entries: Any, starts: Any, values: Values, body: Any, levels: Any, out: Any
    ) -> int:
        are_bools = values.are_bools
        row = all_nulls = 0
        for page in range(0, len(pages), _WIDTH):
            data = stored
            at = pages[page + Page.STORED_AT]
            if pages[page + Page.IS_COMPRESSED] or pages[page + Page.SIZE] != pages[page + Page.STORED_SIZE]:
                if not inflate_page(stored, pages, page, body, 0):
                    return UNUSUAL
                data = body
                at = 0
            end = at + pages[page + Page.SIZE]
            at, nulls = _read_levels(data, at, pages, page, values, row, levels)
            if nulls < 0:
                return UNUSUAL

            rows = pages[page + Page.VALUES]
            encoding = pages[page + Page.ENCODING]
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
                _spread(out, row, start, levels, rows, kind(_NULL))
            row = stop
            all_nulls = all_nulls + nulls
        return all_nulls

    tables = (array_type("i8"), array_type(f"u{item}"), array_type("i8"))
    described = types.NamedUniTuple(int64, len(Values._fields), Values)
    return Definition(unpack_pages, (BYTES, *tables, described, BYTES, BYTES, array_type(f"u{item}", writable=True)))

"""The kernel that decompresses Parquet's pages from Snappy's raw format.

That is the length of the result, and then literals and copies of earlier output. Short ones are moved 16 bytes at a
time, which writes ahead into the next one's place or into the buffer's slack.
"""

from typing import Any

from numba import uint8, uint32, uint64

from ..parquet import Page
from .intrinsics import never_inline
from .jit import Definition, array_type, helper, hot_loop
from .memory import load, move, store, varint

_WIDTH = len(Page)
#: Stored and decompressed bytes have one type, so that a kernel can read either.
BYTES = array_type("u1", writable=True)


@helper
def _short_distance(stored: Any, at: int) -> int:
    """How far back a copy of two bytes reaches."""
    return (load(stored, at, uint8) >> 5) << 8 | load(stored, at + 1, uint8)  # type: ignore[no-any-return]


@helper
def _is_one_word(stored: Any, at: int, end: int, length: int, written: int, room: int) -> bool:
    """Whether a copy of this length follows a short literal, and the two can be written as eight bytes."""
    is_such_a_copy = load(stored, at, uint8) & 31 == (length - 4) << 2 | 1
    return bool(is_such_a_copy and at + 2 <= end and room >= 8 and 8 <= _short_distance(stored, at) <= written)


@helper
def _write_words(stored: Any, at: int, end: int, length: int, data: Any, to: int, stop: int) -> int:
    """Write such a literal and its copy, and any like them that follow. Returns how many words those were.

    Ids and times differ from an earlier value in their low bytes. Written as a literal and a copy, each would be read
    from two recent writes, for which a processor must wait.
    """
    step = length + 3
    low_bytes = (1 << 8 * length) - 1
    # All but the literal's own bytes.
    marks = (1 << 8 * step) - 1 ^ low_bytes << 8
    first = load(stored, at, uint64) & marks
    back = _short_distance(stored, at + 1 + length)
    words = 0
    while at + step <= end and to + 8 <= stop and load(stored, at, uint64) & marks == first:
        store(data, to, load(data, to - back, uint64) & ~low_bytes | load(stored, at + 1, uint32) & low_bytes)
        at = at + step
        to = to + 8
        words += 1
    return words


@helper
def _inflate(stored: Any, at: int, end: int, data: Any, start: int, stop: int) -> bool:
    size, at = varint(stored, at, end, 5)
    if at < 0 or size != stop - start:
        return False
    to = start
    while at < end:
        tag = load(stored, at, uint8)
        following = load(stored, at + 1, uint32)
        kind = tag & 3
        length = (tag >> 2) + 1
        if kind == 0 and length <= 4 and _is_one_word(stored, at + 1 + length, end, 8 - length, to - start, stop - to):
            words = _write_words(stored, at, end, length, data, to, stop)
            at = at + words * (length + 3)
            to = to + words * 8
            continue
        if kind == 0:
            at += 1
            if length > 60:
                at = at + length - 60
                length = (following & (1 << 8 * (length - 60)) - 1) + 1
            if length > end - at or length > stop - to:
                return False
            if length <= 16:
                move(data, to, stored, at, 16)
            else:
                move(data, to, stored, at, length)
            at = at + length
            to = to + length
            continue
        if kind == 1:
            back = _short_distance(stored, at)
            at = at + 2
            length = (tag >> 2 & 7) + 4
        else:
            at = at + (3 if kind == 2 else 5)
            back = following & 65535 if kind == 2 else following
        if at > end or not 0 < back <= to - start or length > stop - to:
            return False
        source = to - back
        goal = to + length
        while to < goal:
            move(data, to, data, source, 16)
            # Where the copy overlaps its source, only the part before it was right. The repeated stretch then doubles.
            step = min(to - source, 16)
            source = source + (step & 16)
            to = to + step
        to = goal
    return to == stop


@hot_loop
def inflate_page(stored: Any, pages: Any, row: int, data: Any, to: int) -> bool:
    """Write the body of the page that begins at `row` of the table, from `to` on."""
    never_inline()
    at = pages[row + Page.STORED_AT]
    end = at + pages[row + Page.STORED_SIZE]
    stop = to + pages[row + Page.SIZE]
    is_compressed = pages[row + Page.IS_COMPRESSED]
    plain = pages[row + Page.LEVEL_BYTES] if is_compressed else min(end - at, stop - to)
    move(data, to, stored, at, plain)
    at = at + plain
    to = to + plain
    if at == end and to == stop:
        return True
    return bool(is_compressed and _inflate(stored, at, end, data, to, stop))


def inflating() -> Definition:
    def inflate_pages(stored: Any, pages: Any, data: Any) -> bool:
        for row in range(0, len(pages), _WIDTH):  # noqa: SIM110 - Numba compiles no generator
            if not inflate_page(stored, pages, row, data, pages[row + Page.AT]):
                return False
        return True

    return Definition(inflate_pages, (BYTES, array_type("i8"), BYTES))

"""The kernel that decompresses Parquet's pages from Snappy's raw format.

That is the length of the result, and then literals and copies of earlier output. Short ones are moved 16 bytes at a
time, which writes ahead into the next one's place or into the buffer's slack.
"""

from typing import Any

from numba import uint8, uint32

from ..parquet import Page
from .intrinsics import never_inline
from .jit import Definition, array_type, helper, hot_loop
from .memory import load, move, varint

_WIDTH = len(Page)
#: Stored and decompressed bytes have one type, so that a kernel can read either.
BYTES = array_type("u1", writable=True)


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
            at = at + 2
            length = (tag >> 2 & 7) + 4
            back = (tag >> 5) << 8 | following & 255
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

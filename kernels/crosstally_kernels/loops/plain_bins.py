"""A quicker kernel than that of `bins` for the usual sweep: one float32 score a row, and no weights.

It needs no directory for each row. A scratch table has a page for every sign and exponent of a float32, so a row's
counter follows from its bits. The pages that were used are then moved onto the sheet.
"""

from typing import Any

from numba import float32, int32, int64, uint32, uint64

from ..bins import SCRATCH_PAGES
from ..grid import FINEST_BITS, FOLDED, PAGES, PLAIN, ZERO
from .intrinsics import LANES, float_bits, prefetch, stack_buffer
from .jit import Definition, array_type, helper

_BLOCK = 512
_PAGE = 2 << FINEST_BITS
#: The scratch pages of a score of zero's exponent, of a score of 1, and of exactly zero, which no other score reaches.
_PLAIN, _FOLDED, _ZERO = 256, 768, 512
#: The exponents of float64 and float32 differ by this.
_BIAS = 1023 - 127


@helper
def _grid_page(page: int) -> int:
    """The grid's page for a scratch page; or -1 for those of denormals and infinities, which it lays out otherwise."""
    if page in (_ZERO, _FOLDED):
        return ZERO if page == _ZERO else FOLDED
    exponent = page - (_FOLDED if page > _ZERO else _PLAIN)
    if not (1 <= exponent < 255 or -255 < exponent < -1):
        return -1
    return exponent + (_BIAS if exponent > 0 else -_BIAS) + (FOLDED if page > _ZERO else PLAIN)


@helper
def _rows_on(scratch: Any, page: int) -> Any:
    rows = uint32(0)
    for j in range(_PAGE):
        rows = uint32(rows + scratch[uint64(page * _PAGE + j)])
    return int64(rows)


def adding() -> Definition:
    def add_plain_bins(scores: Any, truth: Any, directory: Any, sheet: Any, scratch: Any) -> int:
        codes = stack_buffer(_BLOCK, uint32)
        for start in range(0, len(scores), _BLOCK):
            size = min(_BLOCK, len(scores) - start)
            for j in range(size):
                score = scores[uint64(start + j)]
                folded = (score >= float32(0.5)) & (score < float32(2))
                word = float_bits(score - (float32(1) if folded else float32(0)))
                key = int32(int32(int32(-(2**31)) - word) if word < 0 else word) >> (23 - FINEST_BITS)
                page = _FOLDED if folded else _ZERO if score == float32(0) else _PLAIN
                codes[uint64(j)] = 2 * key + page * _PAGE + (truth[uint64(start + j)] == 0)
            # The next scores arrive while these are counted.
            for j in range(0, size, LANES):
                prefetch(scores, start + j, 8 * _BLOCK)
            for j in range(size):
                scratch[uint64(codes[uint64(j)])] += 1

        # Usually the pages that have a place on the sheet hold all the rows, and the others need not be read.
        used, found, unplaced, fits = stack_buffer(SCRATCH_PAGES, uint32), 0, 0, True
        left = len(scores)
        for has_place in range(1, -1, -1):
            for page in range(SCRATCH_PAGES):
                number = _grid_page(page)
                is_its_turn = has_place == int(number >= 0 and directory[number] >= 0)
                rows = _rows_on(scratch, page) if left > 0 and is_its_turn else 0
                if rows:
                    used[found] = page
                    found, left, unplaced = found + 1, left - rows, unplaced + 1 - has_place
                    fits &= number >= 0
        fits = fits and (directory[PAGES] + unplaced) * _PAGE <= len(sheet)
        for at in range(found):
            first, number = uint64(used[at] * _PAGE), _grid_page(int64(used[at]))
            if fits and directory[number] < 0:
                directory[number], directory[PAGES] = directory[PAGES], directory[PAGES] + 1
            if fits:
                place = uint64(directory[number] * _PAGE)
                for j in range(_PAGE):
                    sheet[place + uint64(j)] += scratch[first + uint64(j)]
            for j in range(_PAGE):
                scratch[first + uint64(j)] = 0
        return fits

    counters = (array_type(kind, writable=True) for kind in ("i4", "i8", "u4"))
    return Definition(add_plain_bins, (array_type("f4"), array_type("u1"), *counters))

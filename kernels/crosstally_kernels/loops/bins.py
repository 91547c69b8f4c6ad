"""The Numba kernel that counts scores on the grid of `grid`."""

from typing import Any

from numba import float64, int32, int64, types, uint32, uint64

from ..grid import FOLDED, MAGNITUDE, MANTISSA, PAGES, PLAIN, ZERO
from .intrinsics import float_bits, stack_buffer
from .jit import Definition, array_type

_BLOCK = 512


def adding(score_bytes: int, truth_bytes: int, weighted: bool, float_sheet: bool) -> Definition:
    one_class = truth_bytes == 1

    def add_bins(
        scores: Any, truth: Any, weights: Any, directory: Any, sheet: Any, width: int, bits: int, start: int
    ) -> int:
        bins, page_size, within = stack_buffer(_BLOCK, uint32), width << (bits + 1), (1 << bits) - 1
        row, column = start // width, start % width
        while start < len(scores):
            size = min(_BLOCK, len(scores) - start)
            for j in range(size):
                score = float64(scores[uint64(start + j)])
                folded = (score >= 0.5) & (score < 2)
                word = float_bits(score - (1.0 if folded else 0.0))
                key = (-(word & MAGNITUDE) if word < 0 else word) >> (MANTISSA - bits)
                bins[uint64(j)] = ZERO << bits if score == 0 else key + (FOLDED << bits if folded else PLAIN << bits)
            for j in range(size):
                number = int64(bins[uint64(j)])
                page = int64(directory[uint64(number >> bits)])
                if page < 0:
                    page = int64(directory[PAGES])
                    if (page + 1) * page_size > len(sheet):
                        return start + j
                    directory[uint64(number >> bits)], directory[PAGES] = int32(page), int32(page + 1)
                at = page * page_size + 2 * ((column << bits) + (number & within)) + (truth[uint64(row)] == column)
                if weighted:
                    sheet[uint64(at)] += weights[uint64(row)]
                else:
                    sheet[uint64(at)] += 1
                if one_class or column + 1 == width:
                    row, column = row + 1, 0
                else:
                    column += 1
            start += size
        return start

    amount = "f8" if float_sheet else "i8"
    signature = (
        array_type(f"f{score_bytes}"),
        array_type(f"u{truth_bytes}"),
        array_type(amount) if weighted else types.none,
        array_type("i4", writable=True),
        array_type(amount, writable=True),
        *[int64] * 3,
    )
    return Definition(add_bins, signature)

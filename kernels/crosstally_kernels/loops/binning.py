"""The loops that give a block of rows their bins on one axis. Each is short, so that LLVM makes vector code of it.

Each returns the highest bin that it gave, which mostly spares the projections a look at every row's limit.
"""

from typing import Any

import numpy as np
from numba import float32, float64, int32, int64, uint8, uint16, uint32, uint64

from ..buckets import FIRST_FACTOR, SECOND_FACTOR
from ..contract import APART, FRACTION, HIT, MISS, OUTSIDE, OVERFLOW, WHOLE
from ..grid import FOLDED, MAGNITUDE, MANTISSA, PLAIN, ZERO
from ..program import Kind, Step
from .intrinsics import float_bits, never_inline, pointer_to
from .jit import helper, hot_loop

_FIRST_FACTOR = np.uint64(FIRST_FACTOR)
_SECOND_FACTOR = np.uint64(SECOND_FACTOR)


@helper
def _highest(bins: Any, rows: int) -> Any:
    highest = uint32(0)
    for row in range(rows):
        highest = max(highest, bins[row])
    return highest


@hot_loop
def _look_up(values: Any, kind: Any, rows: int, step: Step, bins: Any) -> Any:
    """The values are read as unsigned. The subtraction wraps, so one comparison tests both ends of the range."""
    never_inline()
    first = kind(step.first)
    span = kind(step.span)
    shift = uint32(0 if step.table else step.shift)
    other = uint32(step.span + 1 if step.table else step.other)
    highest = uint32(0)
    for row in range(rows):
        offset = kind(values[row] - first)
        found = uint32(uint32(offset) + shift) if offset <= span else other
        bins[row] = found
        highest = max(highest, found)
    if not (step.table or step.has_apart):
        return highest

    if step.table:
        table = pointer_to(step.table, uint32)
        for row in range(rows):
            bins[row] = table[bins[row]]
    if step.has_apart:
        apart = kind(step.apart)
        for row in range(rows):
            bins[row] = uint32(APART) if values[row] == apart else bins[row]
    return _highest(bins, rows)


@hot_loop
def _hash(ids: Any, rows: int, step: Step, bins: Any) -> Any:
    never_inline()
    last = uint32(step.span)
    for row in range(rows):
        mixed = uint64(int64(ids[row]))
        mixed = (mixed ^ (mixed >> uint64(30))) * _FIRST_FACTOR
        mixed = (mixed ^ (mixed >> uint64(27))) * _SECOND_FACTOR
        bins[row] = uint32(mixed >> uint64(56)) & last
    return last


@hot_loop
def _put_on_grid(scores: Any, rows: int, step: Step, bins: Any) -> Any:
    never_inline()
    bits = step.shift
    for row in range(rows):
        score = float64(scores[row])
        is_folded = (score >= 0.5) & (score < 2)
        word = float_bits(score - (1.0 if is_folded else 0.0))
        key = (-(word & MAGNITUDE) if word < 0 else word) >> (MANTISSA - bits)
        number = key + (FOLDED << bits if is_folded else PLAIN << bits)
        number = ZERO << bits if score == 0 else number
        bins[row] = number if score == score else ZERO << bits

    pages = pointer_to(step.table, uint32)
    within = uint32((1 << bits) - 1)
    for row in range(rows):
        page = pages[bins[row] >> uint32(bits)]
        found = uint32(uint32(page << uint32(bits)) | (bins[row] & within))
        bins[row] = page if page == OUTSIDE else found
    return _highest(bins, rows)


@hot_loop
def _weigh_floats(weights: Any, rows: int, step: Step, bins: Any) -> Any:
    never_inline()
    other = uint32(step.other)
    for row in range(rows):
        weight = weights[row]
        found = uint32(WHOLE) if np.floor(weight) == weight else uint32(FRACTION)
        bins[row] = found if (weight >= 0) & (weight < np.inf) else other
    return _highest(bins, rows)


@helper
def _weigh_integers(weights: Any, rows: int, step: Step, bins: Any) -> Any:
    other = uint32(step.other)
    for row in range(rows):
        bins[row] = uint32(WHOLE) if weights[row] >= 0 else other
    return _highest(bins, rows)


@hot_loop
def compare(first: Any, second: Any, rows: int, step: Step, bins: Any) -> Any:
    never_inline()
    size = uint32(step.other)
    for row in range(rows):
        found = uint32(HIT) if first[row] == second[row] else uint32(MISS)
        bins[row] = found if max(first[row], second[row]) < size else uint32(OVERFLOW)
    return _highest(bins, rows)


@hot_loop
def write_positions(positions: Any, start: int, rows: int, values: Any) -> None:
    """`positions` points to the fields of a `Positions`."""
    never_inline()
    first = positions[0]
    run = positions[1]
    period = positions[2]
    offset = positions[3] + start
    number = offset // run % period
    row = 0
    while row < rows:
        if run == 1:
            length = min(period - number, rows - row)
            for j in range(length):
                values[row + j] = first + number + j
            number += length
        else:
            length = min(run - (offset + row) % run if row == 0 else run, rows - row)
            for j in range(length):
                values[row + j] = first + number
            number += 1
        number = 0 if number == period else number
        row += length


@helper
def bin_column(address: int, item: int, rows: int, step: Step, bins: Any) -> Any:
    """For a binning that reads items of so many bytes from an address on."""
    if step.kind == Kind.LOOKUP:
        if item == 1:
            return _look_up(pointer_to(address, uint8), uint8, rows, step, bins)
        if item == 2:
            return _look_up(pointer_to(address, uint16), uint16, rows, step, bins)
        if item == 4:
            return _look_up(pointer_to(address, uint32), uint32, rows, step, bins)
        return _look_up(pointer_to(address, uint64), uint64, rows, step, bins)
    if step.kind == Kind.BUCKETS:
        if item == 4:
            return _hash(pointer_to(address, int32), rows, step, bins)
        return _hash(pointer_to(address, int64), rows, step, bins)
    if step.kind == Kind.GRID:
        if item == 4:
            return _put_on_grid(pointer_to(address, float32), rows, step, bins)
        return _put_on_grid(pointer_to(address, float64), rows, step, bins)
    if step.kind == Kind.INTEGER_WEIGHTS:
        return _weigh_integers(pointer_to(address, int64), rows, step, bins)
    if item == 4:
        return _weigh_floats(pointer_to(address, float32), rows, step, bins)
    return _weigh_floats(pointer_to(address, float64), rows, step, bins)

"""The loops that give a block of rows their bins on one axis. Each is short, so that LLVM makes vector code of it.

Each returns the highest bin that it gave, which mostly spares the projections a look at every row's limit.
"""

from typing import Any

import numpy as np
from numba import float32, float64, int32, int64, uint8, uint16, uint32, uint64

from ..buckets import FIRST_FACTOR, SECOND_FACTOR
from ..contract import APART, FRACTION, HIT, MISS, OUTSIDE, OVERFLOW, WHOLE
from ..grid import FOLDED, MAGNITUDE, MANTISSA, PLAIN, ZERO
from ..program import RUNS_AT_ONCE, SEARCH_PIECES, Kind, Step
from .intrinsics import float_bits, never_inline, plus_times, pointer_to, shifted_plus
from .jit import helper, hot_loop, pasted

_FIRST_FACTOR = np.uint64(FIRST_FACTOR)
_SECOND_FACTOR = np.uint64(SECOND_FACTOR)
#: Of a float32: its bits of mantissa, how much lower its exponent is stored than that of a float64, and some values.
_SINGLE_MANTISSA = 23
_REBIAS = 1023 - 127
_SINGLE_MAGNITUDE = 2**31 - 1
_LEAST_NORMAL = 1 << _SINGLE_MANTISSA
_INFINITE = 255 << _SINGLE_MANTISSA
#: Up to this many edges, comparing with each in vector code is quicker than a search.
_FEW_EDGES = 24


@hot_loop
def _look_up(values: Any, kind: Any, rows: int, step: Step, bins: Any) -> Any:
    """The values are read as unsigned. The subtraction wraps, so one comparison tests both ends of the range."""
    never_inline()
    first = kind(step.first)
    span = kind(step.span)
    apart = kind(step.apart)
    shift = uint32(0 if step.table else step.shift)
    other = uint32(step.span + 1 if step.table else step.other)
    apart_bits = uint32(APART if step.has_apart else 0)
    highest = uint32(0)
    if kind(-1) < 2**16 and not step.has_apart:
        # Small codes are tested in their own width, many to a vector. They are nearly always all in the range.
        furthest = kind(0)
        for row in range(rows):
            furthest = max(furthest, kind(values[row] - first))
        if furthest <= span:
            for row in range(rows):
                bins[row] = plus_times(shift, uint32(kind(values[row] - first)), uint32(1))
            return plus_times(shift, uint32(furthest), uint32(1))
    for row in range(rows):
        offset = kind(values[row] - first)
        found = plus_times(shift, uint32(offset), uint32(1)) if offset <= span else other
        found = uint32(found | apart_bits) if values[row] == apart else found
        bins[row] = found
        highest = max(highest, found)
    return highest


@hot_loop
def _take(table: Any, rows: int, bins: Any) -> Any:
    never_inline()
    highest = uint32(0)
    for row in range(rows):
        if bins[row] != APART:
            bins[row] = table[bins[row]]
    for row in range(rows):
        highest = max(highest, bins[row])
    return highest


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
def _put_on_grid(scores: Any, rows: int, bits: int, bins: Any) -> None:
    never_inline()
    for row in range(rows):
        score = float64(scores[row])
        is_folded = (score >= 0.5) & (score < 2)
        word = float_bits(score - (1.0 if is_folded else 0.0))
        key = (-(word & MAGNITUDE) if word < 0 else word) >> (MANTISSA - bits)
        number = key + (FOLDED << bits if is_folded else PLAIN << bits)
        bins[row] = number if (score < 0) | (score > 0) else ZERO << bits


@hot_loop
def _put_singles_on_grid(scores: Any, rows: int, bits: int, bins: Any) -> bool:
    """The same in 32 bits, for twice as many rows at a time. Returns False for a subnormal, infinite or NaN score."""
    never_inline()
    shift = int32(_SINGLE_MANTISSA - bits)
    raised = int32(_REBIAS << bits)
    lowered = int32(-raised)
    plain = int32(PLAIN << bits)
    folded = int32(FOLDED << bits)
    zero = int32(ZERO << bits)
    furthest = uint32(0)
    for row in range(rows):
        score = scores[row]
        is_folded = (score >= float32(0.5)) & (score < float32(2))
        word = float_bits(score - (float32(1) if is_folded else float32(0)))
        magnitude = int32(word & int32(_SINGLE_MAGNITUDE))
        signed = int32(-magnitude) if word < 0 else magnitude
        bias = lowered if word < 0 else raised
        key = shifted_plus(signed, shift, bias if magnitude else int32(0))
        bins[row] = zero if score == 0 else shifted_plus(key, int32(0), folded if is_folded else plain)
        furthest = max(furthest, uint32(magnitude - int32(_LEAST_NORMAL)) if magnitude else uint32(0))
    return bool(furthest < _INFINITE - _LEAST_NORMAL)


@helper
def _run(runs: Any, number: int) -> tuple[Any, Any, Any]:
    return runs[3 * number], runs[3 * number + 1], runs[3 * number + 2]


@helper
def _moved(number: Any, run: tuple[Any, Any, Any], otherwise: Any) -> Any:
    first, length, target = run
    offset = uint32(number - first)
    return plus_times(target, offset, uint32(1)) if offset < length else otherwise


@hot_loop
def _move_runs(runs: Any, count: int, rows: int, numbers: Any, bins: Any) -> Any:
    """Each run of neighbouring pages has its first bin of the grid, its length, and its first bin on the axis."""
    never_inline()
    # The first pass keeps nothing of the earlier bins.
    cleared = uint32(OUTSIDE)
    highest = uint32(0)
    for at in range(0, count, RUNS_AT_ONCE):
        first = _run(runs, at)
        second = _run(runs, at + 1)
        third = _run(runs, at + 2)
        fourth = _run(runs, at + 3)
        highest = uint32(0)
        for row in range(rows):
            number = numbers[row]
            found = min(max(bins[row], cleared), uint32(OUTSIDE))
            found = _moved(number, first, _moved(number, second, _moved(number, third, _moved(number, fourth, found))))
            bins[row] = found
            highest = max(highest, found)
        cleared = uint32(0)
    return highest


@hot_loop
def _step_up(scores: Any, edges: Any, rows: int, half: Any, bins: Any) -> None:
    """A product takes the place of a branch, which random scores would mispredict."""
    never_inline()
    for row in range(rows):
        below = bins[row]
        bins[row] = plus_times(below, uint32(scores[row] > edges[uint32(below + half - uint32(1))]), half)


@hot_loop
def _count_edges(scores: Any, kind: Any, rows: int, step: Step, bins: Any) -> None:
    """All rows take each step of the binary search together, so that none waits for its own last load."""
    never_inline()
    edges = pointer_to(step.table, kind)
    if step.span <= _FEW_EDGES:
        for row in range(rows):
            bins[row] = uint32(0)
        for number in range(step.span):
            edge = edges[number]
            for row in range(rows):
                bins[row] += uint32(scores[row] > edge)
    else:
        for row in range(rows):
            within = scores[row] if scores[row] > 0 else kind(0)
            bins[row] = uint32(int32(min(within, kind(1)) * kind(SEARCH_PIECES)))
        _take(pointer_to(step.first, uint32), rows, bins)
        half = uint32(step.shift)
        while half:
            _step_up(scores, edges, rows, half, bins)
            half = uint32(half >> 1)
    for row in range(rows):
        bins[row] = bins[row] if scores[row] == scores[row] else uint32(step.span + 1)


@hot_loop
def _weigh(weights: Any, kind: Any, rows: int, other: Any, bins: Any) -> Any:
    """The bins are chosen as floats, which spares vector code a change of width for each comparison."""
    never_inline()
    unusable = kind(int32(other))
    highest = uint32(0)
    for row in range(rows):
        weight = weights[row]
        chosen = kind(WHOLE) if np.floor(weight) == weight else kind(FRACTION)
        found = uint32(int32(chosen if (weight >= 0) & (weight < np.inf) else unusable))
        bins[row] = found
        highest = max(highest, found)
    return highest


@hot_loop
def compare(first: Any, second: Any, rows: int, size: Any, bins: Any) -> None:
    never_inline()
    for row in range(rows):
        found = uint32(HIT) if first[row] == second[row] else uint32(MISS)
        bins[row] = found if max(first[row], second[row]) < size else uint32(OVERFLOW)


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


@pasted
def bin_column(address: int, item: int, rows: int, step: Step, bins: Any, spare: Any) -> Any:
    """For a binning that reads items of so many bytes from an address on. It may overwrite a `spare` block."""
    highest = uint32(0)
    if step.kind == Kind.LOOKUP:
        if item == 1:
            highest = _look_up(pointer_to(address, uint8), uint8, rows, step, bins)
        elif item == 2:
            highest = _look_up(pointer_to(address, uint16), uint16, rows, step, bins)
        elif item == 4:
            highest = _look_up(pointer_to(address, uint32), uint32, rows, step, bins)
        else:
            highest = _look_up(pointer_to(address, uint64), uint64, rows, step, bins)
        if step.table:
            highest = _take(pointer_to(step.table, uint32), rows, bins)
    elif step.kind == Kind.BUCKETS:
        if item == 4:
            highest = _hash(pointer_to(address, int32), rows, step, bins)
        else:
            highest = _hash(pointer_to(address, int64), rows, step, bins)
    elif step.kind == Kind.GRID:
        if item == 8:
            _put_on_grid(pointer_to(address, float64), rows, step.shift, spare)
        elif not _put_singles_on_grid(pointer_to(address, float32), rows, step.shift, spare):
            _put_on_grid(pointer_to(address, float32), rows, step.shift, spare)
        highest = _move_runs(pointer_to(step.table, uint32), step.span, rows, spare, bins)
    elif step.kind == Kind.EDGES:
        if item == 8:
            _count_edges(pointer_to(address, float64), float64, rows, step, bins)
        else:
            _count_edges(pointer_to(address, float32), float32, rows, step, bins)
        highest = uint32(step.span + 1)
    elif step.kind == Kind.INTEGER_WEIGHTS:
        weights = pointer_to(address, int64)
        for row in range(rows):
            bins[row] = uint32(WHOLE) if weights[row] >= 0 else uint32(step.other)
            highest = max(highest, bins[row])
    elif item == 4:
        highest = _weigh(pointer_to(address, float32), float32, rows, uint32(step.other), bins)
    else:
        highest = _weigh(pointer_to(address, float64), float64, rows, uint32(step.other), bins)
    return highest

"""The general Numba kernel, for any list of axes. `program.py` lays down what it reads.

It takes a block of rows through each binning in turn, as a vectorised database does, and then through each projection.
"""

from typing import Any

from numba import float32, float64, int64, types, uint8, uint32

from ..contract import APART, LINE_BYTES, OUTSIDE, OVERFLOW, SPARE_CELLS, Channel
from ..program import BLOCK, BLOCK_BYTES, CHANNELS, COPIES, HEADER_WORDS, STEP_WORDS, TARGET_WORDS, Kind, Step
from .adding import add_around, add_each, add_in_bytes, move_copies
from .binning import bin_column, compare, write_positions
from .intrinsics import LANES, equal_mask, lowest_bit, never_inline, plus_times, pointer_to, popcount, prefetch
from .jit import ADDRESSES, Definition, array_type, helper, hot_loop, pasted

#: With more than this share of a block in one cell, only the other rows are visited.
_MOSTLY = 0.85
#: Copies are worth clearing and moving from this many rows for each of their cells.
_ROWS_PER_COPIED_CELL = 4
#: The blocks of scratch words that follow those of the binnings. Those of the channels' amounts come last.
_WORST, _POSITIONS, _VALUES, _AMOUNTS = range(4)
_ROWS, _WEIGHT, _SQUARES, _ESTIMATE = map(int, Channel)


@helper
def _step(program: Any, number: int) -> Step:
    at = HEADER_WORDS + number * STEP_WORDS
    words = pointer_to(int64(program.ctypes.data) + 8 * at, int64)
    return Step(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8], words[9])


@helper
def _block(scratch: int, number: int, kind: Any) -> Any:
    return pointer_to(scratch + BLOCK_BYTES * number, kind)


@hot_loop
def _first_outside(scratch: int, binnings: int, rows: int) -> int:
    """The first row that is outside an axis and apart on none, or `rows`."""
    never_inline()
    worst = _block(scratch, binnings + _WORST, uint32)
    for row in range(rows):
        worst[row] = 0
    for number in range(binnings):
        bins = _block(scratch, number, uint32)
        for row in range(rows if bins[BLOCK] >= OUTSIDE else 0):
            worst[row] = max(worst[row], bins[row])
    for first in range(0, rows, LANES):
        found = equal_mask(worst, first, uint32(OUTSIDE))
        if found:
            return min(first + lowest_bit(found), rows)
    return rows


@pasted
def _bin_block(program: Any, addresses: Any, scratch: int, start: int, rows: int) -> int:
    """Give the rows their bins on every axis. Returns how many come before the first that is outside one."""
    binnings = program[0]
    may_be_outside = False
    for number in range(binnings):
        step = _step(program, number)
        bins = _block(scratch, number, uint32)
        highest = uint32(OVERFLOW)
        if step.kind == Kind.OUTCOME:
            compare(
                _block(scratch, step.first, uint32), _block(scratch, step.span, uint32), rows, uint32(step.other), bins
            )
        else:
            address = addresses[number] + start * step.item
            if step.item == 0:
                write_positions(pointer_to(address, int64), start, rows, _block(scratch, binnings + _VALUES, int64))
                address = scratch + BLOCK_BYTES * (binnings + _VALUES)
            highest = bin_column(address, step.item or 8, rows, step, bins, _block(scratch, binnings + _WORST, uint32))
        # The upper half of a binning's block is free.
        bins[BLOCK] = highest
        may_be_outside |= highest >= OUTSIDE and step.may_be_outside != 0
    return _first_outside(scratch, binnings, rows) if may_be_outside else rows


@hot_loop
def _locate(projection: Any, binnings: int, scratch: int, rows: int, positions: Any) -> None:
    """Each row's position in a projection, whose words are its cells, its limits and its strides."""
    never_inline()
    # Each pass takes two terms. The first keeps nothing of the earlier positions.
    kept = uint32(0)
    waiting = -1
    for number in range(binnings + 1):
        is_last = number == binnings
        if not is_last and projection[1 + binnings + number] == 0:
            continue
        if waiting < 0 and not is_last:
            waiting = number
        elif waiting >= 0 or not kept:
            first = _block(scratch, max(waiting, 0), uint32)
            second = _block(scratch, 0 if is_last else number, uint32)
            first_stride = uint32(projection[1 + binnings + waiting] if waiting >= 0 else 0)
            second_stride = uint32(0 if is_last else projection[1 + binnings + number])
            for row in range(rows):
                position = plus_times(uint32(positions[row] & kept), first[row], first_stride)
                positions[row] = plus_times(position, second[row], second_stride)
            kept = uint32(APART)
            waiting = -1

    spare = uint32(projection[0])
    for number in range(binnings):
        bins = _block(scratch, number, uint32)
        limit = uint32(projection[1 + number])
        for row in range(rows if bins[BLOCK] >= limit else 0):
            positions[row] = positions[row] if bins[row] < limit else spare


@helper
def _convert(source: Any, rows: int, target: Any) -> None:
    for row in range(rows):
        target[row] = source[row]


@hot_loop
def _read_amounts(program: Any, addresses: Any, amounts: int, start: int, rows: int) -> bool:
    """Write what the rows add to each channel. Returns whether their weights are floats."""
    never_inline()
    binnings = program[0]
    repeats = addresses[binnings] + start * program[2]
    if program[2] == 4:
        _convert(pointer_to(repeats, uint32), rows, _block(amounts, _ROWS, int64))
    elif program[2] == 8:
        _convert(pointer_to(repeats, int64), rows, _block(amounts, _ROWS, int64))

    for number in range(binnings):
        step = _step(program, number)
        if step.kind != Kind.INTEGER_WEIGHTS and step.kind != Kind.FLOAT_WEIGHTS:
            continue
        weights = addresses[number] + start * step.item
        floats = _block(amounts, _WEIGHT if step.kind == Kind.FLOAT_WEIGHTS else _ESTIMATE, float64)
        if step.kind == Kind.INTEGER_WEIGHTS:
            _convert(pointer_to(weights, int64), rows, _block(amounts, _WEIGHT, int64))
            _convert(pointer_to(weights, int64), rows, floats)
        elif step.item == 4:
            _convert(pointer_to(weights, float32), rows, floats)
        else:
            _convert(pointer_to(weights, float64), rows, floats)

        squares = _block(amounts, _SQUARES, float64)
        if addresses[binnings + 1]:
            _convert(pointer_to(addresses[binnings + 1] + 8 * start, float64), rows, squares)
        else:
            for row in range(rows):
                squares[row] = floats[row] * floats[row]
        return bool(step.kind == Kind.FLOAT_WEIGHTS)
    return False


@pasted
def _add(positions: Any, amounts: Any, rows: int, commonest: int, target: Any, copy_stride: int, kind: Any) -> None:
    if commonest >= 0:
        add_around(positions, amounts, rows, uint32(commonest), kind(0), pointer_to(target[0], kind))
    else:
        add_each(positions, amounts, rows, copy_stride, pointer_to(target[1] if copy_stride else target[0], kind))


@hot_loop
def _read_ahead(program: Any, addresses: Any, start: int) -> None:
    """Ask for a block of each column, so that memory is busy while the one before it is added."""
    never_inline()
    for number in range(program[0]):
        item = _step(program, number).item
        column = pointer_to(addresses[number], uint8)
        for byte in range(start * item, (start + BLOCK) * item, LANES):
            prefetch(column, byte, 0)


@helper
def _projection(program: Any, number: int) -> int:
    """The address of its words."""
    binnings = program[0]
    words = 1 + 2 * binnings + CHANNELS * TARGET_WORDS
    return int(int64(program.ctypes.data) + 8 * (HEADER_WORDS + binnings * STEP_WORDS + number * words))


@helper
def _target(program: Any, number: int, channel: int) -> Any:
    return pointer_to(_projection(program, number) + 8 * (1 + 2 * program[0] + channel * TARGET_WORDS), int64)


@helper
def _copy_stride(projection: Any, target: Any, all_rows: int) -> int:
    """0 unless copies are used."""
    cells = projection[0] + SPARE_CELLS
    return int(cells if target[1] and all_rows >= _ROWS_PER_COPIED_CELL * COPIES * cells else 0)


@pasted
def _add_block(
    program: Any, addresses: Any, scratch: int, start: int, rows: int, all_rows: int, uses_bytes: bool
) -> bool:
    """Add rows that have their bins. Returns whether their weights are floats."""
    work = scratch + BLOCK_BYTES * program[0]
    amounts = work + BLOCK_BYTES * _AMOUNTS
    positions = _block(work, _POSITIONS, uint32)
    has_floats = _read_amounts(program, addresses, amounts, start, rows)
    _read_ahead(program, addresses, start + BLOCK)
    for number in range(program[1]):
        projection = pointer_to(_projection(program, number), int64)
        _locate(projection, program[0], scratch, rows, positions)
        # If the first and the last row agree, theirs is most likely the commonest cell. Otherwise the middle one's is.
        candidate = positions[0] if positions[0] == positions[rows - 1] else positions[rows // 2]
        for row in range(rows, rows + LANES):
            positions[row] = candidate
        alike = popcount(equal_mask(positions, 0, candidate)) + popcount(equal_mask(positions, rows // 2, candidate))
        commonest = int64(candidate) if alike > _MOSTLY * 2 * LANES else -1

        for channel in range(CHANNELS):
            target = _target(program, number, channel)
            stride = _copy_stride(projection, target, all_rows)
            if target[0] == 0:
                continue
            if target[2] and uses_bytes and commonest < 0:
                add_in_bytes(positions, rows, pointer_to(target[2], uint8), pointer_to(target[0], int64))
            elif channel == _ROWS and program[2] == 0:
                _add(positions, None, rows, commonest, target, stride, int64)
            elif channel == _ROWS or (channel == _WEIGHT and not has_floats):
                _add(positions, _block(amounts, channel, int64), rows, commonest, target, stride, int64)
            else:
                _add(positions, _block(amounts, channel, float64), rows, commonest, target, stride, float64)
    return has_floats


@pasted
def _move_all_copies(program: Any, all_rows: int, has_floats: bool) -> None:
    for number in range(program[1]):
        for channel in range(CHANNELS):
            target = _target(program, number, channel)
            stride = _copy_stride(pointer_to(_projection(program, number), int64), target, all_rows)
            if stride and (channel == _ROWS or (channel == _WEIGHT and not has_floats)):
                move_copies(pointer_to(target[1], int64), stride, pointer_to(target[0], int64))
            elif stride:
                move_copies(pointer_to(target[1], float64), stride, pointer_to(target[0], float64))


def filling() -> Definition:
    def fill(program: Any, addresses: Any, scratch_words: Any, all_rows: int, all_or_none: int) -> int:
        scratch = (int64(scratch_words.ctypes.data) + LINE_BYTES - 1) & -LINE_BYTES
        # A single block is binned before any of it is added, so it needs no pass that only checks.
        is_checking = all_or_none != 0 and all_rows > BLOCK
        done = 0
        has_floats = False
        while done < all_rows:
            rows = min(BLOCK, all_rows - done)
            inside = _bin_block(program, addresses, scratch, done, rows)
            if inside < rows and all_or_none:
                return 0
            if inside and not is_checking:
                has_floats = _add_block(program, addresses, scratch, done, inside, all_rows, all_or_none == 0)
            done += inside
            if inside < rows:
                break
            if is_checking and done == all_rows:
                is_checking = False
                done = 0
        _move_all_copies(program, all_rows, has_floats)
        return done

    return Definition(fill, (array_type("i8"), ADDRESSES, array_type("i8", writable=True), types.int64, types.int64))

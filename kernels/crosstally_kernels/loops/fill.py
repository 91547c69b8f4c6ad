"""The general Numba kernel, for any list of axes. `program.py` lays down what it reads.

It takes a block of rows through each binning in turn, as a vectorised database does, and then through each projection.
"""

from typing import Any

from numba import float32, float64, int64, types, uint32

from ..contract import OUTSIDE, SPARE_CELLS, Channel
from ..program import BLOCK, CHANNELS, COPIES, HEADER_WORDS, STEP_WORDS, TARGET_WORDS, Kind, Step
from .adding import add_around, add_each, move_copies, rows_at
from .binning import bin_column, compare, write_positions
from .intrinsics import LANES, never_inline, pointer_to
from .jit import ADDRESSES, Definition, array_type, helper, hot_loop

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
    return Step(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8])


@helper
def _block(scratch: int, number: int, kind: Any) -> Any:
    return pointer_to(scratch + 8 * BLOCK * number, kind)


@hot_loop
def _bin_block(program: Any, addresses: Any, scratch: int, start: int, rows: int) -> int:
    """Give the rows their bins on every axis. Returns how many come before the first that is outside one."""
    never_inline()
    binnings = program[0]
    work = scratch + 8 * BLOCK * binnings
    worst = _block(work, _WORST, uint32)
    has_any_beyond = False
    for number in range(binnings):
        step = _step(program, number)
        bins = _block(scratch, number, uint32)
        if step.kind == Kind.OUTCOME:
            highest = compare(_block(scratch, step.first, uint32), _block(scratch, step.span, uint32), rows, step, bins)
        else:
            address = addresses[number] + start * step.item
            if step.item == 0:
                write_positions(pointer_to(address, int64), start, rows, _block(work, _VALUES, int64))
                address = work + 8 * BLOCK * _VALUES
            highest = bin_column(address, step.item or 8, rows, step, bins)
        # The upper half of a binning's block is free.
        bins[BLOCK] = highest
        if highest >= OUTSIDE:
            for row in range(rows):
                worst[row] = max(bins[row], worst[row] if has_any_beyond else uint32(0))
            has_any_beyond = True

    if has_any_beyond and rows_at(worst, rows, uint32(OUTSIDE)):
        for row in range(rows):
            if worst[row] == OUTSIDE:
                return row
    return rows


@hot_loop
def _locate(projection: Any, binnings: int, scratch: int, rows: int, positions: Any) -> None:
    """Each row's position in a projection, whose words are its cells, its limits and its strides."""
    never_inline()
    for row in range(rows):
        positions[row] = 0
    for number in range(binnings):
        bins = _block(scratch, number, uint32)
        stride = uint32(projection[1 + binnings + number])
        for row in range(rows if stride else 0):
            positions[row] = uint32(positions[row] + uint32(bins[row] * stride))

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


@helper
def _add(positions: Any, amounts: Any, rows: int, commonest: int, target: Any, copy_stride: int, kind: Any) -> None:
    if commonest >= 0:
        add_around(positions, amounts, rows, uint32(commonest), kind(0), pointer_to(target[0], kind))
    else:
        add_each(positions, amounts, rows, copy_stride, pointer_to(target[1] if copy_stride else target[0], kind))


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


@hot_loop
def _add_block(program: Any, addresses: Any, scratch: int, start: int, rows: int, all_rows: int) -> bool:
    """Add rows that have their bins. Returns whether their weights are floats."""
    never_inline()
    work = scratch + 8 * BLOCK * program[0]
    amounts = work + 8 * BLOCK * _AMOUNTS
    positions = _block(work, _POSITIONS, uint32)
    has_floats = _read_amounts(program, addresses, amounts, start, rows)
    for number in range(program[1]):
        projection = pointer_to(_projection(program, number), int64)
        _locate(projection, program[0], scratch, rows, positions)
        # If the first and the last row agree, theirs is most likely the commonest cell. Otherwise the middle one's is.
        candidate = positions[0] if positions[0] == positions[rows - 1] else positions[rows // 2]
        commonest = int64(candidate) if rows_at(positions, rows, candidate) > _MOSTLY * rows else -1
        for row in range(rows, rows + LANES):
            positions[row] = candidate

        for channel in range(CHANNELS):
            target = _target(program, number, channel)
            stride = _copy_stride(projection, target, all_rows)
            if target[0] == 0:
                continue
            if channel == _ROWS and program[2] == 0:
                _add(positions, None, rows, commonest, target, stride, int64)
            elif channel == _ROWS or (channel == _WEIGHT and not has_floats):
                _add(positions, _block(amounts, channel, int64), rows, commonest, target, stride, int64)
            else:
                _add(positions, _block(amounts, channel, float64), rows, commonest, target, stride, float64)
    return has_floats


@helper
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
        scratch = int64(scratch_words.ctypes.data)
        # A single block is binned before any of it is added anyway.
        for start in range(0, all_rows if all_or_none and all_rows > BLOCK else 0, BLOCK):
            rows = min(BLOCK, all_rows - start)
            if _bin_block(program, addresses, scratch, start, rows) < rows:
                return 0

        done = 0
        has_floats = False
        while done < all_rows:
            rows = min(BLOCK, all_rows - done)
            inside = _bin_block(program, addresses, scratch, done, rows)
            if inside == 0 or (inside < rows and all_or_none):
                break
            has_floats = _add_block(program, addresses, scratch, done, inside, all_rows)
            done += inside
            if inside < rows:
                break
        _move_all_copies(program, all_rows, has_floats)
        return done

    return Definition(fill, (array_type("i8"), ADDRESSES, array_type("i8", writable=True), types.int64, types.int64))

"""The structs of ``arguments.cuh``, for the host."""

import struct
from typing import NamedTuple

import numpy as np

from ..plan import Array

DIMS = 5
MAX_THREADS = 512
SHARED_NEAR_MISSES = 32
#: The bytes of the wider label column that a thread reads with one load.
GROUP_BYTES = 16


class Column(NamedTuple):
    data: int = 0
    dtype: int = 0
    strides: tuple[int, ...] = (0,) * DIMS


class Lookup(NamedTuple):
    first: int = 0
    span: int = 0
    shift: int = 0
    table: int = 0
    keys: int = 0
    ignoring: int = 0
    ignore: int = 0


class Arguments(NamedTuple):
    """Unsigned values are given as the signed integers with the same bits."""

    truth: Column = Column()
    pred: Column = Column()
    where: Column = Column()
    weights: Column = Column()
    slices: Column = Column()
    dims: int = 1
    shape: tuple[int, ...] = (1,) * DIMS
    rows: int = 0
    head: int = 0
    groups: int = 0
    truth_classes: Lookup = Lookup()
    pred_classes: Lookup = Lookup()
    slice_positions: Lookup = Lookup()
    sliced: int = 0
    classes: int = 0
    matrices: int = 1
    dropped: int = 0
    unanswered: int = 0
    halt: int = 0
    shared_counters: int = 0
    width: int = 0
    class_stride: int = 0
    first_score: int = 0
    end_of_scores: int = 0
    team: int = 0
    thresholded: int = 0
    threshold: int = 0
    positive: int = 0
    top_label: int = 0
    near_misses: int = 0
    sheet: int = 0
    status: int = 0

    def pack(self) -> Array:
        """An array of one item, which CuPy passes by value."""
        words: list[int] = []
        for field in self:
            if isinstance(field, int):
                words.append(field)
            elif isinstance(field, Column):
                words += (field.data, field.dtype, *field.strides)
            else:
                words += field
        packed = struct.pack(f"{len(words)}q", *words)
        return np.frombuffer(packed, f"V{len(packed)}")


_STATUS_WORDS = ("faults", "first_fault_inverted", "fault_column", "fault_dtype", "fault_value", "fault_row")
STATUS = np.dtype([*((name, "u8") for name in _STATUS_WORDS), ("weight", "f8")])

"""The structs of ``arguments.cuh``, for the host. Unsigned values are given as the signed ones with the same bits."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..contract import Array

MAX_THREADS = 512
#: The bytes of the wider label column that a thread reads with one load.
GROUP_BYTES = 16
#: CUDA's limit on a kernel's arguments.
MOST_WORDS = 512


class Lookup(NamedTuple):
    first: int = 0
    span: int = 0
    shift: int = 0
    table: int = 0
    keys: int = 0
    other: int = 0
    has_apart: int = 0
    apart: int = 0


class Binning(NamedTuple):
    data: int
    constant: int
    tag: int
    lookup: Lookup
    strides: tuple[int, ...]


class Projection(NamedTuple):
    cells: int
    slots: int
    shared_word: int
    rows: int
    weight: int
    squares: int
    estimate: int
    #: Each has a limit in its lower half, and a stride in its upper.
    terms: tuple[int, ...]


class Notes(NamedTuple):
    rows: int
    first_row_inverted: int
    tag: int
    value: int
    row: int


class Settings(NamedTuple):
    rows: int = 0
    first_row: int = 0
    notes: int = 0

    run: int = 0
    blocks_in_run: int = 0
    head: int = 0
    table_rows: int = 0
    table_columns: int = 0

    width: int = 0
    class_stride: int = 0
    first_score: int = 0
    end_of_scores: int = 0
    team: int = 0
    nan_wins: int = 0

    sets: int = 0
    set_size: int = 0


class Arguments(NamedTuple):
    settings: Settings
    shape: tuple[int, ...]
    binnings: tuple[Binning, ...]
    projections: tuple[Projection, ...]

    def first_word_of(self, binning: int) -> int:
        """That word holds the address of its data, and the next its constant."""
        return len(_words([self.settings, self.shape, self.binnings[:binning]]))


def _words(fields: Iterable[object]) -> list[int]:
    words: list[int] = []
    for field in fields:
        words += _words(field) if isinstance(field, tuple) else [int(field)]  # type: ignore[call-overload]
    return words


def packed(fields: Iterable[object]) -> Array:
    """The words of a struct, as int64."""
    return np.array([word % 2**64 for word in _words(fields)], np.uint64).view(np.int64)


def words_of(dims: int, binnings: int, projections: int) -> int:
    """The size of `Arguments`."""
    each_binning = len(Binning._fields) - 2 + len(Lookup._fields) + dims
    each_projection = len(Projection._fields) - 1 + binnings
    return len(Settings._fields) + dims + binnings * each_binning + projections * each_projection

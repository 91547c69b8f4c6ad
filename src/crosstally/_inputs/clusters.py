"""The cluster of each row: the id that the caller has named, or the number of its sample."""

import math
import threading
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from crosstally_kernels.buckets import integer_of

from .._core.axis import Axis
from .._core.types import Array, Dictionary
from .codes import Codes
from .fields import Field, Stretch

#: Clusters that the caller has named; the samples along the first axis; or single rows, for a paired test of scores.
Kind: TypeAlias = Literal["ids", "samples", "rows"]

#: The samples of each file or partition are numbered from a multiple of this.
_ROWS_OF_A_PART = 2**40
_MOST_LABELS = 32


class Membership(NamedTuple):
    kind: Kind
    #: None if the slices are the samples.
    codes: Codes | None
    #: For samples: the number after the last of their batch.
    numbered: int = 0
    #: Whether a slice has one row of each sample, as a label of a multilabel table has, and so needs no clusters.
    only_pooled: bool = False
    #: Whether the codes are `Positions`, or were before a validation.
    has_positions: bool = False
    #: Whether its pooled clusters tell the labels apart all the same, for the interval of a mean over those.
    keeps_labels: bool = False


class Ids(NamedTuple):
    """Clusters by the values of a column."""

    field: Field

    def encode(self, rows: Stretch, sliced_axis: int | None) -> Membership:
        return Membership("ids", rows.ids(self.field))


class Samples(NamedTuple):
    """Clusters along the first axis, if the labels have more than one, or are a list in each row."""

    #: The samples of earlier batches.
    before: int = 0
    #: Whether single rows are numbered too, so that the scores of several models can be paired.
    numbers_rows: bool = False

    def encode(self, rows: Stretch, sliced_axis: int | None) -> Membership | None:
        sequences = rows.sequences()
        is_vector = math.prod(rows.shape[1:]) == 1
        if sequences is None and is_vector and not self.numbers_rows:
            return None
        if sliced_axis == 0:
            return Membership("samples", None)

        skipped = self.before + rows.origin.part * _ROWS_OF_A_PART
        first = skipped + rows.origin.before(0)
        if sequences is not None:
            return Membership("samples", Codes(sequences.rows + first), first + sequences.total)
        positions = rows.positions(0)
        codes = Codes(positions._replace(first=positions.first + skipped))
        is_table_of_labels = len(rows.shape) == 2 and sliced_axis == 1
        keeps_labels = is_table_of_labels and rows.shape[1] <= _MOST_LABELS
        kind: Kind = "rows" if is_vector else "samples"
        return Membership(kind, codes, first + rows.shape[0], is_table_of_labels, True, keeps_labels)


class IdTable(threading.local):
    """Remembers each thread's last dictionary, which its next one often only extends."""

    def __init__(self) -> None:
        self._dictionary: Dictionary = ()
        self._ids: Array = np.zeros(0, np.int64)
        self._is_missing: Array = np.zeros(0, bool)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return IdTable, ()

    def ids(self, dictionary: Dictionary) -> tuple[Array, Array]:
        """The integer of each entry, and whether it is missing."""
        self._learn(dictionary)
        return self._ids, self._is_missing

    def _learn(self, dictionary: Dictionary) -> None:
        if dictionary is self._dictionary:
            return
        known = 0
        if dictionary[: len(self._dictionary)] == self._dictionary:
            known = len(self._dictionary)
        new = dictionary[known:]
        ids = Axis(new).integers
        is_missing = np.zeros(len(new), bool)
        if ids is None:
            ids = np.fromiter(map(integer_of, new), np.int64, len(new))
            is_missing = np.fromiter((label is None for label in new), bool, len(new))
        self._ids = np.append(self._ids[:known], ids)
        self._is_missing = np.append(self._is_missing[:known], is_missing)
        self._dictionary = dictionary

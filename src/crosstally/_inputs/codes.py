"""What a kernel reads: labels as integer codes, and weights and masks as plain vectors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError, Place, show
from .._core.labels import OrderedCategories, as_label
from .._core.types import Array, Dictionary, Label
from .columns import Values

#: Integers that span less than this are told apart without sorting.
_DENSE_SPAN = 2**12
#: Up to this many rows, Python's sets find the labels sooner than NumPy does.
_FEW_ROWS = 1024
#: Stands for a missing integer weight. Being negative, it is refused.
MISSING_WEIGHT = np.iinfo(np.int64).min


class Codes(NamedTuple):
    """A column of integers or bools. Without a dictionary they are the labels themselves.

    With one they index it, and a code outside it, or an entry of None, is a missing value.
    """

    #: On the host, a contiguous vector or `Positions`. On a device, a `DeviceArray` or `Positions`.
    values: Any
    dictionary: Dictionary | None = None

    def part(self, rows: slice | Array) -> "Codes":
        return Codes(self.values[rows], self.dictionary)

    @property
    def labels(self) -> Dictionary:
        """The dictionary of codes that have one."""
        assert self.dictionary is not None
        return self.dictionary

    def labels_of(self, codes: Sequence[int]) -> Dictionary:
        if (dictionary := self.dictionary) is not None:
            size = len(dictionary)
            return [dictionary[code] if 0 <= code < size else None for code in codes]
        if self.values.dtype != "bool":
            return codes
        return list(map(bool, codes))

    def mapped(self, function: Callable[[Any], Label | None]) -> "Codes":
        return Codes(self.values, list(map(function, self.labels)))


def vector(array: Array, dtype: Any = None) -> Array:
    """`array` flat, contiguous, aligned and in native byte order; a view if it already is."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative and (dtype is None or dtype == array.dtype):
        return array.reshape(-1)
    return np.array(array, dtype or array.dtype.newbyteorder("="), order="C").reshape(-1)


def factorize(codes: Codes) -> Codes:
    """The same labels, with a dictionary of just those that occur. Every code indexes it."""
    values = codes.values
    if values.dtype.kind == "b":
        values = values.view(np.uint8).clip(max=1)
    low = values.min()
    if int(values.max()) - int(low) < _DENSE_SPAN:
        offsets = (values - low).view(f"u{values.itemsize}").astype(np.intp)
        occurs = np.bincount(offsets).astype(bool)
        distinct = [int(low) + offset for offset in np.flatnonzero(occurs).tolist()]
        indices = (occurs.cumsum(dtype=np.int32) - 1)[offsets]
    else:
        unique, indices = np.unique(values, return_inverse=True)
        distinct = unique.tolist()
    labels = codes.labels_of(distinct)
    return Codes(indices, OrderedCategories(labels) if isinstance(codes.dictionary, OrderedCategories) else labels)


def distinct_integers(values: Array) -> list[Any]:
    """The labels that occur in a vector of integers or bools, in no order."""
    if len(values) <= _FEW_ROWS:
        return list(set(values.tolist()))
    low = values.min().item()
    high = values.max().item()
    if high - low < 2:
        return list({low, high})
    return list(factorize(Codes(values)).labels)


def concatenated(columns: Sequence[Codes]) -> Codes:
    """Codes that each have a dictionary, end to end under one."""
    numbers: defaultdict[Label | None, int] = defaultdict(count().__next__)
    parts = [np.fromiter(map(numbers.__getitem__, codes.labels), np.int32)[codes.values] for codes in columns]
    return Codes(np.concatenate(parts), list(numbers))


def without_objects(array: Array, name: str) -> Array:
    """Numbers that are held as objects, as an array of numbers in which a missing one is NaN."""
    if array.dtype.kind != "O":
        return array
    numbers = [np.nan if as_label(value, name) is None else value for value in array.flat]
    return np.array([float(each) if isinstance(each, Decimal) else each for each in numbers]).reshape(array.shape)


def mask_error(dtype: object) -> ValueError:
    return InputError(f"where must hold bools, not {dtype}. For 0 and 1, pass where=(mask != 0).")


def read_mask(values: Values) -> Array:
    if values.data.dtype.kind != "b" or values.dictionary is not None:
        raise mask_error(values.data.dtype)
    if values.missing is not None and values.missing.any():
        raise InputError("where has a missing value. Fill it with True or False.")
    return vector(values.data)


def widened(weights: Array) -> Array:
    """Weights in the type in which they are added up."""
    if weights.dtype.kind != "f":
        return weights
    return weights.astype(np.float64, copy=False)


def bad_weights(weights: Array) -> Array:
    return ~((weights >= 0) & (weights < np.inf))


def weight_error(place: Place, weight: float | str | None) -> InputError:
    value = None if weight == MISSING_WEIGHT else weight
    problem = f"is {'missing' if value is None else show(value)}, but a weight must be finite and not negative."
    return InputError(problem, "fix it", "leave the row out", place=place, value=value)


def read_weights(values: Values) -> Array:
    """int64 for integer weights, and float32 or float64 for others. A missing one becomes a value that is refused."""
    data = without_objects(values.data, "sample_weight")
    if data.dtype.kind not in "iubf" or values.dictionary is not None:
        example = (values.dictionary or data.reshape(-1)[:1].tolist() or [None])[0]
        raise InputError(f"sample_weight must be an array of numbers, but has {data.dtype} such as {show(example)}.")
    if data.dtype == np.uint64 and data.max() >= 2**63:
        raise InputError(f"sample_weight holds {data.max()}, which does not fit in int64. Pass float weights.")
    weights = vector(data, np.int64 if data.dtype.kind != "f" else np.float32 if data.itemsize <= 4 else np.float64)
    if values.missing is not None and values.missing.any():
        return np.where(values.missing.reshape(-1), np.nan if data.dtype.kind == "f" else MISSING_WEIGHT, weights)
    return weights

"""Turn a block of values into what a kernel reads: labels into integers, weights and masks into numbers."""

from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .._core.labels import as_label, show
from .._core.types import Array
from .columns import Dictionary, Values

#: Integers that span less than this are told apart without sorting.
_DENSE_SPAN = 2**12
#: Stands for a missing integer weight. Being negative, it is refused.
MISSING_WEIGHT = np.iinfo(np.int64).min


class Codes(NamedTuple):
    """A contiguous vector of integers or bools. Without a dictionary they are the labels themselves.

    With one they index it, and a code outside it, or an entry of None, is a missing value.
    """

    values: Array
    dictionary: Dictionary | None = None

    def part(self, rows: slice) -> "Codes":
        return Codes(self.values[rows], self.dictionary)


def vector(array: Array, dtype: Any = None) -> Array:
    """`array` flat, contiguous, aligned and in native byte order; a view if it already is."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative and (dtype is None or dtype == array.dtype):
        return array.reshape(-1)
    return np.array(array, dtype or array.dtype.newbyteorder("="), order="C").reshape(-1)


def encode(values: Values, name: str) -> Codes:
    data = values.data
    missing = values.missing.reshape(-1) if values.missing is not None and values.missing.any() else None
    if data.dtype.kind in "iub":
        codes = Codes(vector(data), values.dictionary)
    elif data.dtype.kind == "f":
        codes, missing = _encode_floats(vector(data), missing, name)
    elif data.dtype.kind in "OUST":
        codes = _encode_objects(data.reshape(-1), name)
    else:
        raise ValueError(
            f"{name} has the dtype {data.dtype}, but a label is an integer, a bool or text. Convert it first."
        )
    if missing is None:
        return codes
    indices, dictionary = (codes.values, codes.dictionary) if codes.dictionary is not None else factorize(codes)
    return Codes(np.where(missing, np.int32(-1), indices.astype(np.int32)), dictionary)


def _encode_floats(data: Array, missing: Array | None, name: str) -> tuple[Codes, Array | None]:
    with np.errstate(invalid="ignore"):
        whole = data.astype(np.int32)
    differs = whole != data
    if not differs.any():
        return Codes(whole), missing
    if np.isnan(data[differs]).all():
        whole[differs] = whole[differs.argmin()]
        return Codes(whole), differs if missing is None else differs | missing
    distinct, indices = np.unique(data, return_inverse=True)
    return Codes(indices, tuple(as_label(value, name) for value in distinct)), missing


def _encode_objects(data: Array, name: str) -> Codes:
    seen: defaultdict[Any, int] = defaultdict(count().__next__)
    items = data.tolist()
    try:
        indices = np.fromiter(map(seen.__getitem__, items), np.int32, len(items))
    except TypeError:
        # Something is unhashable. `as_label` either names it or replaces it.
        return _encode_objects(np.fromiter((as_label(item, name) for item in items), object), name)
    return Codes(indices, tuple(as_label(value, name) for value in seen))


def factorize(codes: Codes) -> tuple[Array, Dictionary]:
    """The distinct labels that occur, and each row's index among them."""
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
    if (dictionary := codes.dictionary) is not None:
        return indices, tuple(dictionary[code] if 0 <= code < len(dictionary) else None for code in distinct)
    return indices, tuple(map(bool, distinct) if codes.values.dtype.kind == "b" else distinct)


def without_objects(array: Array, name: str) -> Array:
    """Numbers that are held as objects, as an array of numbers in which a missing one is NaN."""
    if array.dtype.kind != "O":
        return array
    return np.array([np.nan if as_label(value, name) is None else value for value in array.flat]).reshape(array.shape)


def mask_error(dtype: object) -> ValueError:
    return ValueError(f"where must hold bools, not {dtype}. For 0 and 1, pass where=(mask != 0).")


def read_mask(values: Values) -> Array:
    if values.data.dtype.kind != "b" or values.dictionary is not None:
        raise mask_error(values.data.dtype)
    if values.missing is not None and values.missing.any():
        raise ValueError("where has a missing value. Fill it with True or False.")
    return vector(values.data)


def read_weights(values: Values) -> Array:
    """int64 for integer weights and float64 for others. A missing one becomes a value that is refused."""
    data = without_objects(values.data, "sample_weight")
    if data.dtype.kind not in "iubf" or values.dictionary is not None:
        example = (values.dictionary or data.reshape(-1)[:1].tolist() or [None])[0]
        raise ValueError(f"sample_weight must be an array of numbers, but has {data.dtype} such as {show(example)}.")
    if data.dtype == np.uint64 and data.max() >= 2**63:
        raise ValueError(f"sample_weight holds {data.max()}, which does not fit in int64. Pass float weights.")
    weights = vector(data, np.float64 if data.dtype.kind == "f" else np.int64)
    if values.missing is not None and values.missing.any():
        return np.where(values.missing.reshape(-1), np.nan if data.dtype.kind == "f" else MISSING_WEIGHT, weights)
    return weights

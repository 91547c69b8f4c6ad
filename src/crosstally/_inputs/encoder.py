"""Each way of reading a column as integer codes, in NumPy. A backend overrides the ones that it can do faster."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from crosstally_kernels.contract import Scores

from .._core.errors import InputError
from .._core.labels import as_label
from .._core.types import Array, Dictionary
from .codes import Codes, factorize, vector
from .columns import Region, Stored, Values
from .ravel import FIRST_LOOK, Ranges, as_integers, sparse_tuples
from .scores import as_floats

#: The arg max reads about this many scores at a time.
SCORE_CHUNK = 2**17
#: Beside missing values, integers from 0 to below this are their own codes.
_SMALL_INTEGERS = 2**12
#: The most combinations of several columns of slices that are listed whether or not they occur.
_MOST_TUPLES = 2**15


class Encoder:
    """Serves one thread. `name` is the column's, for messages and for what an encoder remembers of that column."""

    #: The most rows that are converted at a time. NumPy's temporary arrays should stay in the cache.
    block_rows = 2**17
    #: For `tuples`: the last columns' ranges, their types and dictionaries, and the tuples that follow from those.
    _tuples: tuple[Ranges, object, Dictionary] | None = None

    def labels(self, values: Values, name: str) -> Codes:
        data = values.data
        kind = values.data.dtype.kind
        missing = None
        if values.missing is not None and values.missing.any():
            missing = values.missing.reshape(-1)
        if kind in "iub":
            codes = Codes(vector(data), values.dictionary)
        elif kind == "f":
            codes, missing = self._floats(vector(data), missing, name)
        elif kind in "OUST":
            codes = self.distinct(data.reshape(-1), name)
        elif kind == "M":
            ticks = self.distinct(vector(data).view(np.int64), f"{name} as times")
            codes = ticks.mapped(lambda tick: as_label(np.int64(tick).view(data.dtype.newbyteorder("=")), name))
        else:
            raise InputError(
                f"{name} has the dtype {data.dtype}, but a label is an integer, a bool or text.", "convert it first"
            )
        if missing is None:
            return codes
        return self._with_missing(codes, missing, name)

    def _floats(self, data: Array, missing: Array | None, name: str) -> tuple[Codes, Array | None]:
        """The codes, and the rows that are missing or NaN."""
        whole, changed = self.whole_numbers(data, name)
        if not changed:
            return Codes(whole), missing
        if changed == np.count_nonzero(undefined := np.isnan(data)):
            return Codes(whole), undefined if missing is None else undefined | missing
        return self.distinct(data, name), missing

    def _with_missing(self, codes: Codes, missing: Array, name: str) -> Codes:
        """The missing rows get a code that is outside the dictionary."""
        values, dictionary = codes
        if values.dtype.kind == "b":
            values = values.view(np.uint8) != 0
            dictionary = (False, True)
        elif dictionary is None and values.min() >= 0 and (highest := int(values.max())) < _SMALL_INTEGERS:
            dictionary = range(highest + 1)
        elif dictionary is None:
            values, dictionary = self.distinct(values, name)
        assert dictionary is not None
        # A code that is negative, and so is missing already, stays outside the dictionary when it is cut to a byte.
        narrow: Array = values.astype(np.uint8 if len(dictionary) < 128 else np.uint32)
        narrow |= np.negative(missing.view(np.uint8), dtype=narrow.dtype)
        return Codes(narrow, dictionary)

    def whole_numbers(self, data: Array, name: str) -> tuple[Array, int]:
        """Floats as integers, and how many of them that changes. One that changes becomes 0."""
        with np.errstate(invalid="ignore"):
            whole = data.astype(np.int32)
            differs = whole != data
        if changed := int(np.count_nonzero(differs)):
            whole *= ~differs
        return whole, changed

    def distinct(self, values: Array, name: str) -> Codes:
        """Codes with a dictionary, for a vector whose values cannot serve as their own codes."""
        if values.dtype.kind in "iu":
            return factorize(Codes(values))
        if values.dtype.kind == "f":
            unique, indices = np.unique(values, return_inverse=True)
            return Codes(indices, tuple(as_label(value, name) for value in unique))
        seen: defaultdict[Any, int] = defaultdict(count().__next__)
        items = values.tolist()
        try:
            indices = np.fromiter(map(seen.__getitem__, items), np.int32, len(items))
        except TypeError:
            # Something is unhashable. `as_label` either names it or replaces it.
            return Encoder.distinct(self, np.fromiter((as_label(item, name) for item in items), object), name)
        return Codes(indices, tuple(as_label(value, name) for value in seen))

    def text(self, read: Callable[[Region], Stored], region: Region, name: str) -> Codes | None:
        """Codes for text that another library stores, or None to let that library encode it."""
        return None

    def text_ids(self, read: Callable[[Region], Stored], region: Region, name: str) -> Codes | None:
        """Like `text`, for ids that are never shown. Those may be given as the integers that stand for them."""
        return self.text(read, region, name)

    def ravel(self, columns: Sequence[Array], ranges: Ranges) -> Array | None:
        """Each row's index in a table that has an axis for each column. None if a code is out of its range."""
        index = np.zeros(len(columns[0]), np.uint32)
        for values, low, size in zip(columns, *ranges, strict=True):
            # The subtraction wraps, so one comparison tests both ends of the range.
            offsets = (values - values.dtype.type(low)).view(f"u{values.itemsize}")
            if offsets.max() >= size:
                return None
            index *= np.uint32(size)
            np.add(index, offsets, out=index, casting="unsafe")
        return index

    def tuples(self, columns: Sequence[Codes]) -> Codes:
        """Codes for the tuples of the labels in each row. The dictionary stays one object for as long as it serves."""
        integers = list(map(as_integers, columns))
        kinds = [(codes.values.dtype, codes.dictionary) for codes in columns]
        known = self._tuples
        if known and known[1] == kinds and (index := self.ravel(integers, known[0])) is not None:
            return Codes(index, known[2])
        for rows in (FIRST_LOOK, None):
            ranges = Ranges.of(integers, rows)
            if ranges.size > min(_MOST_TUPLES, len(integers[0])):
                break
            if (index := self.ravel(integers, ranges)) is not None:
                self._tuples = ranges, kinds, ranges.tuples(columns)
                return Codes(index, self._tuples[2])
        return sparse_tuples(columns)

    def sides(self, scores: Array, threshold: Array) -> Array:
        """0 for a score below the threshold, 1 for one that reaches it, and 2 for NaN."""
        codes = (scores >= threshold).view(np.uint8)
        undefined = np.isnan(scores)
        return np.where(undefined, np.uint8(2), codes) if undefined.any() else codes

    def arg_max(self, scores: Scores, truth: Array | None, ranked: bool) -> tuple[Array, Array | None]:
        """The index of each row's first highest score, which is K for a row with a NaN; and if `ranked`, the ranks.

        `truth` has each row's class index as uint32: K if it has none, and K + 1 if the row is skipped, so that its
        scores need not be read. A tie ranks the lower index first.
        """
        bits = scores.bits
        size = scores.stop - scores.start
        k = bits.shape[-1]
        table = None
        if bits.flags.c_contiguous:
            table = bits.reshape(-1, bits.shape[-1])
        winners = np.empty(size, np.intp)
        ranks = np.zeros(size, np.uint32) if ranked else None
        for start in range(0, size, step := max(1, SCORE_CHUNK // k)):
            part = slice(start, min(start + step, size))
            rows = slice(part.start + scores.start, part.stop + scores.start)
            if table is None:
                chunk = bits[np.unravel_index(np.r_[rows], bits.shape[:-1])]
            else:
                chunk = table[rows]
            chunk = as_floats(chunk, scores.infinity)
            winners[part] = chunk.argmax(axis=1)
            if (undefined := np.isnan(chunk)).any():
                winners[part][undefined.any(axis=1)] = k
            if ranks is not None and truth is not None:
                missed = np.flatnonzero((truth[part] < k) & (winners[part] != truth[part]) & (winners[part] < k))
                actual = truth[part][missed, None]
                rivals = chunk[missed]
                own = np.take_along_axis(rivals, actual, axis=1)
                ranks[start + missed] = np.where(np.arange(k) < actual, rivals >= own, rivals > own).sum(axis=1)
        return winners, ranks

"""Each way of reading a column as integer codes, in NumPy. A backend overrides the ones that it can do faster."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np

from crosstally_kernels.plan import Scores

from .._core.errors import InputError
from .._core.labels import as_label
from .._core.types import Array
from .codes import Codes, factorize, vector
from .columns import Values

#: The arg max reads about this many scores at a time.
SCORE_CHUNK = 2**17


class Encoder:
    """Serves one thread. `name` is the column's, for messages and for what an encoder remembers of that column."""

    def labels(self, values: Values, name: str) -> Codes:
        data, kind = values.data, values.data.dtype.kind
        missing = values.missing.reshape(-1) if values.missing is not None and values.missing.any() else None
        if kind in "iub":
            codes = Codes(vector(data), values.dictionary)
        elif kind == "f":
            codes, missing = self.floats(vector(data), missing, name)
        elif kind in "OUST":
            codes = self.objects(data.reshape(-1), name)
        else:
            raise InputError(
                f"{name} has the dtype {data.dtype}, but a label is an integer, a bool or text.", "convert it first"
            )
        if missing is None:
            return codes
        indices, dictionary = codes if codes.dictionary is not None else self.integers(codes.values, name)
        return Codes(np.where(missing, np.int32(-1), indices.astype(np.int32)), dictionary)

    def integers(self, values: Array, name: str) -> Codes:
        """Codes with a dictionary, for integers that cannot serve as their own codes."""
        return factorize(Codes(values))

    def floats(self, data: Array, missing: Array | None, name: str) -> tuple[Codes, Array | None]:
        """The codes, and the rows that are missing or NaN."""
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

    def objects(self, data: Array, name: str) -> Codes:
        """For text and Python objects."""
        seen: defaultdict[Any, int] = defaultdict(count().__next__)
        items = data.tolist()
        try:
            indices = np.fromiter(map(seen.__getitem__, items), np.int32, len(items))
        except TypeError:
            # Something is unhashable. `as_label` either names it or replaces it.
            return self.objects(np.fromiter((as_label(item, name) for item in items), object), name)
        return Codes(indices, tuple(as_label(value, name) for value in seen))

    def sides(self, scores: Array, threshold: Array) -> Array:
        """0 for a score below the threshold, 1 for one that reaches it, and 2 for NaN."""
        codes, undefined = (scores >= threshold[0]).view(np.uint8), np.isnan(scores)
        return np.where(undefined, np.uint8(2), codes) if undefined.any() else codes

    def arg_max(self, scores: Scores, truth: Array | None, ranked: bool) -> tuple[Array, Array | None]:
        """The index of each row's first highest score, which is K for a row with a NaN; and if `ranked`, the ranks.

        `truth` has each row's class index as uint32: K if it has none, and K + 1 if the row is skipped, so that its
        scores need not be read. A tie ranks the lower index first.
        """
        bits, size = scores.bits, scores.stop - scores.start
        k, largest = bits.shape[-1], np.iinfo(bits.dtype).max
        winners, ranks = np.empty(size, np.intp), np.zeros(size, np.uint32) if ranked else None
        for start in range(0, size, step := max(1, SCORE_CHUNK // k)):
            part = slice(start, min(start + step, size))
            chunk = bits[np.unravel_index(np.arange(part.start, part.stop) + scores.start, bits.shape[:-1])]
            # These integers sort like the floats whose bits they are.
            keys, sign = chunk & largest, chunk >> 8 * bits.itemsize - 1
            has_nan = keys.max(axis=1) > scores.infinity
            keys ^= sign
            keys -= sign
            winners[part] = np.where(has_nan, k, keys.argmax(axis=1))
            if ranks is not None and truth is not None:
                missed = np.flatnonzero((truth[part] < k) & (winners[part] != truth[part]) & ~has_nan)
                actual, rivals = truth[part][missed, None], keys[missed]
                own = np.take_along_axis(rivals, actual, axis=1)
                ranks[start + missed] = (rivals > own - (np.arange(k) < actual)).sum(axis=1)
        return winners, ranks

"""The sums of the weights of a group."""

from typing import Any

import numpy as np

from ..._core.extras import require
from ..._core.sizes import check_total
from ..._core.types import Array
from .statement import Statement, UnusualError, as_floats, as_integers

_LARGEST_FLOAT = 1e140
#: Integers are summed in two halves, since an engine raises an error of its own if a sum overflows.
_HALF = 2**32


class Weights:
    def __init__(self, statement: Statement, value: Any, kind: Any) -> None:
        nw = statement.nw
        types = require("pyarrow", "files").types
        self._are_floats = types.is_floating(kind) or types.is_decimal(kind)
        number = value.cast(nw.Float64)
        limit = statement.float(_LARGEST_FLOAT if self._are_floats else 2.0**63)
        (is_sound,) = statement.columns(((number >= 0) & (number < limit)).fill_null(False))
        (sound,) = statement.columns(nw.when(is_sound).then(number).otherwise(0.0))
        self._is_sound = statement.key(is_sound)
        self._floats = statement.aggregate(sound, "sum")
        self._squares = statement.aggregate(sound * sound, "sum")
        self._fractions = statement.aggregate((sound % 1 != 0).cast(nw.Int64), "sum")
        if not self._are_floats:
            (whole,) = statement.columns(nw.when(is_sound).then(value).cast(nw.Int64))
            self._low = statement.aggregate(whole % _HALF, "sum")
            self._high = statement.aggregate((whole - whole % _HALF).cast(nw.Float64) / _HALF, "sum")
        statement.checks.append(self._check)

    def _check(self, groups: Any) -> None:
        if not np.all(groups[self._is_sound]):
            raise UnusualError
        if not self._are_floats:
            halves = zip(groups[self._high].to_pylist(), groups[self._low].to_pylist(), strict=True)
            check_total(max((int(high) * _HALF + int(low) for high, low in halves), default=0))

    def sums(self, groups: Any) -> Array:
        if self._are_floats:
            return as_floats(groups[self._floats])
        return np.asarray(as_integers(groups[self._high]) * _HALF + as_integers(groups[self._low]))

    def squares(self, groups: Any) -> Array:
        return as_floats(groups[self._squares])

    def are_fractional(self, groups: Any) -> bool:
        return bool(as_floats(groups[self._fractions]).any())

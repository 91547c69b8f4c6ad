"""The data of a count, and where its rows came from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .fields import Field, Origin

_PLAIN = {np.ndarray, list}


class Given(NamedTuple):
    """For each field, an array or a column of any library."""

    data: Mapping[Field, Any]
    origin: Origin = Origin()

    @property
    def are_plain(self) -> bool:
        """Whether all are NumPy arrays or lists."""
        return _PLAIN.issuperset(map(type, self.data.values()))

    def changed(self, data: Mapping[Field, Any]) -> "Given":
        return Given({**self.data, **data}, self.origin)

    def only(self, fields: list[Field]) -> "Given":
        return Given({field: self.data[field] for field in fields}, self.origin)

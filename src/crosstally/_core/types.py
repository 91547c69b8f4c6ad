"""Type aliases shared by every layer."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Label: TypeAlias = bool | int | float | str
#: The labels that integer codes stand for. None is a missing value.
Dictionary: TypeAlias = Sequence[Label | None]
#: For each column of slices, the order of its categories. It is empty for a column that has none of its own.
Orders: TypeAlias = tuple[tuple[Label | None, ...], ...]
Average: TypeAlias = Literal["macro", "micro", "weighted"]
#: What the keys of slices are: values of their own; numbers of samples, which other counts do not share; or positions
#: along another axis, such as the labels of a multilabel table.
SliceKind: TypeAlias = Literal["keys", "samples", "positions"]
Invalid: TypeAlias = Literal["raise", "wrong", "drop"]
Keep: TypeAlias = Literal["auto", "cells", "margins"]
BACKENDS = ("numpy", "numba", "cupy", "torch")

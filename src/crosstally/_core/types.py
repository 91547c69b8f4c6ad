"""Type aliases shared by every layer."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Label: TypeAlias = bool | int | float | str
#: The labels that integer codes stand for. None is a missing value.
Dictionary: TypeAlias = Sequence[Label | None]
Average: TypeAlias = Literal["macro", "micro", "weighted"]
Invalid: TypeAlias = Literal["raise", "wrong", "drop"]
Keep: TypeAlias = Literal["auto", "cells", "margins"]

"""Type aliases shared by every layer."""

from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
FloatArray: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Label: TypeAlias = bool | int | float | str
Average: TypeAlias = Literal["macro", "micro", "weighted"]
Invalid: TypeAlias = Literal["raise", "wrong", "drop"]
Keep: TypeAlias = Literal["auto", "cells", "margins"]

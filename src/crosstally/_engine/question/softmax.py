"""A score for each class can be ranked from row to row only as a probability, since logits may be shifted at will."""

from typing import Any

import numpy as np

from ..._core.errors import InputError, Words

#: A mean of probabilities may exceed 1 by this much.
_ROUNDING = 1e-5


def softmax(scores: Any, axis: int, arrays: Any = np) -> Any:
    """Of float64 scores, in the library `arrays`. In float32, every margin above 17 would give exactly 1."""
    with np.errstate(invalid="ignore"):
        top = arrays.amax(scores, axis=axis, keepdims=True)
        # An infinite score less itself would be NaN.
        powers = arrays.exp(arrays.where(scores == top, 0, scores - top))
        return powers / powers.sum(axis=axis, keepdims=True)


def are_probabilities(lowest: float, highest: float) -> bool:
    """False if either is NaN."""
    return bool(lowest >= 0 and highest <= 1 + _ROUNDING)


def check_probabilities(lowest: float, highest: float) -> None:
    if not are_probabilities(lowest, highest):
        raise InputError(
            f"The scores of the classes include {lowest if lowest < 0 else highest:.6g}, so they are no probabilities. "
            "Logits cannot be ranked from one row to another.",
            Words("for logits, pass {softmax:True}"),
            Words("to rank each class's scores as they are, {softmax:False}"),
        )

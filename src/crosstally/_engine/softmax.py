"""A score for each class can be ranked from row to row only as a probability, since logits may be shifted at will."""

from typing import Any

import numpy as np

from .._backends.cuda.device import library
from .._core.errors import InputError, Words
from .._core.extras import imported
from .._inputs.arguments import Arguments
from .._inputs.device import is_on_device, is_tensor
from .._inputs.shapes import class_axis_of
from .spec import CountSpec


def softmax(scores: Any, axis: int, arrays: Any = np) -> Any:
    """Of float64 scores, in the library `arrays`. In float32, every margin above 17 would give exactly 1."""
    with np.errstate(invalid="ignore"):
        top = arrays.amax(scores, axis=axis, keepdims=True)
        # An infinite score less itself would be NaN.
        powers = arrays.exp(arrays.where(scores == top, 0, scores - top))
        return powers / powers.sum(axis=axis, keepdims=True)


def with_softmax_on_device(given: Arguments) -> Arguments:
    scores = given.scores
    if not (is_tensor(scores) or is_on_device(scores)):
        return given
    axis = class_axis_of(tuple(scores.shape), tuple(np.shape(given.truth)), given.class_axis)
    if is_tensor(scores):
        return given._replace(scores=softmax(scores.detach().double(), axis, imported("torch")))
    return given._replace(scores=softmax(library().asarray(scores).astype(np.float64), axis, library()))


def check_probabilities(lowest: float, highest: float, spec: CountSpec) -> None:
    if spec.softmax is None and spec.positive is None and not 0 <= lowest <= highest <= 1:
        raise InputError(
            f"The scores of the classes include {lowest if lowest < 0 else highest:.6g}, so they are no probabilities. "
            "Logits cannot be ranked from one row to another.",
            Words("for logits, pass {softmax:True}"),
            Words("to rank each class's scores as they are, {softmax:False}"),
        )

"""Masks that have an axis of channels: colours, or one-hot classes without the background's.

Counted cell by cell, each channel of a pixel would be a row.
"""

import math
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._core.types import Array
from .libraries import is_tensor
from .shapes import Shape

#: About this many pixels are looked at, or of many channels as many as have this many cells.
_PIXELS = 2**10
_CELLS = 2**14
#: A longer axis is not taken for one of channels.
_MOST_CHANNELS = 256
#: Labels are small numbers, and most parts of a colour are at least this.
_BRIGHT = 32
#: Classes exclude each other if independent channels would have met in this many pixels, or if they cover this share.
_MEETINGS = 3
_COVERED = 0.25


def channel_axes(shape: Shape, sliced: int | None) -> list[int]:
    """The axes that could be those of channels. Only colours are looked for in a single image."""
    axes = []
    if len(shape) > 3:
        axes = [1, len(shape) - 1]
    elif len(shape) == 3 and shape[2] in (3, 4):
        axes = [2]
    if sliced in axes:
        return []
    # Where both would fit, as in a tiny mask, the longer one is the less likely to by chance.
    return sorted((axis for axis in axes if 1 < shape[axis] <= _MOST_CHANNELS), key=lambda axis: -shape[axis])


def some_pixels(table: Any, axis: int) -> Any:
    """An even sample of an array of any library, with all of its channels. This does not wait for a device."""
    lengths = [length for at, length in enumerate(table.shape) if at != axis]
    left = min(_PIXELS, _CELLS // table.shape[axis])
    steps = {}
    for rank, length in enumerate(sorted(lengths)):
        taken = max(1, min(length, math.ceil(left ** (1 / (len(lengths) - rank)))))
        steps[length] = length // taken
        left = max(1, left // taken)
    return table[tuple(slice(None, None, 1 if at == axis else steps[n]) for at, n in enumerate(table.shape))]


def _on_the_host(sample: Any, axis: int) -> Array:
    """With a row for each pixel."""
    if is_tensor(sample):
        sample = sample.detach().float().cpu()
    pixels = np.moveaxis(np.asarray(sample.get() if hasattr(sample, "get") else sample), axis, -1)
    return pixels.reshape(-1, pixels.shape[-1])


def check_channels(truth: Any, pred: Any, axis: int, ignore: object, flattening: str) -> bool:
    """Raise if samples of the two sides have channels along an axis. Returns whether they had anything to judge by."""
    has_classes = truth.ndim > 3
    truth = _on_the_host(truth, axis)
    if 1 < (largest := truth.max(initial=0)) < _BRIGHT and largest != ignore:
        return True
    values = [value for value in np.unique(truth).tolist() if value and str(value).removesuffix(".0") != str(ignore)]
    if _are_colours(truth, values):
        raise InputError(
            f"The masks seem to hold colours along axis {axis}, so each channel of a pixel would be a row.",
            f"give each colour one label, as in (mask.astype(int) * 256 ** np.arange({truth.shape[1]})).sum(-1) "
            "with the channels last",
            flattening,
        )
    if has_classes and values in ([1], [255]) and _exclude_each_other(truth > 0, _on_the_host(pred, axis) > 0):
        raise InputError(
            f"The masks are one-hot along axis {axis}, without a channel for the background, so counting each cell "
            "as a row would inflate the scores.",
            f"for one class a pixel, pass (mask.argmax({axis}) + 1) * mask.any({axis}) for each side",
            f"to score each class apart, pass axis={axis} to count_by",
            flattening,
        )
    return bool(values)


def _are_colours(pixels: Array, values: list[float]) -> bool:
    """Whether bright values come in a few combinations, as from a palette."""
    if pixels.shape[1] not in (3, 4) or not values or values[0] < 0 or values[-1] > 255:
        return False
    if 2 * sum(value >= _BRIGHT for value in values) <= len(values):
        return False
    colours = len(np.unique(pixels, axis=0))
    # The cells of a mask of 0 and 255 take every combination.
    is_free = colours > (len(values) + 1) ** pixels.shape[1] * 3 / 4
    return not is_free and (colours <= len(pixels) / 2 or all(value % _BRIGHT in (0, _BRIGHT - 1) for value in values))


def _exclude_each_other(truth: Array, pred: Array) -> bool:
    """Whether no pixel has two channels set, where chance would not explain that. A model's channels may overlap."""
    if truth.sum(1).max() > 1 or np.count_nonzero(truth.any(0)) < 2:
        return False
    shares = truth.mean(0)
    meetings = (shares.sum() ** 2 - shares @ shares) / 2 * len(truth)
    return bool(meetings >= _MEETINGS or (shares.sum() >= _COVERED and pred.sum(1).max() <= 1))

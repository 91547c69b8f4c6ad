"""What each row adds to each channel, in NumPy, CuPy or torch."""

from collections.abc import Iterable

import numpy as np

from crosstally_kernels.contract import Channel

from .._inputs.array_libraries import AnyArray, ArrayLibrary


def amounts_of(
    channels: Iterable[Channel],
    library: ArrayLibrary,
    weights: AnyArray | None,
    repeats: AnyArray | None = None,
    squares: AnyArray | None = None,
) -> dict[Channel, AnyArray]:
    """None stands for 1 in every row."""
    if weights is None:
        return {Channel.ROWS: repeats}
    floats = library.converted(weights, "float64")
    found = {
        Channel.ROWS: repeats,
        Channel.WEIGHT: floats if library.is_float(weights) else library.integers(weights),
        Channel.SQUARES: squares,
        Channel.ESTIMATE: floats,
    }
    if squares is None and Channel.SQUARES in channels:
        with np.errstate(over="ignore", invalid="ignore"):
            found[Channel.SQUARES] = floats * floats
    return found


def is_float(channel: Channel, has_float_weights: bool) -> bool:
    """Whether a channel is float64, and not int64."""
    return channel >= Channel.SQUARES or (channel is Channel.WEIGHT and has_float_weights)

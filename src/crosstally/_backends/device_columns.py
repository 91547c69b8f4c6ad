"""The columns of a fill on a device, as arrays of their own library."""

import math
from collections.abc import Sequence

import numpy as np

from crosstally_kernels.contract import Positions

from .._inputs.array_libraries import AnyArray, ArrayLibrary
from .._inputs.device import DeviceArray
from .._inputs.scores import rounded
from .._inputs.shapes import Shape
from .binning import Binned, Binner


def strides_of(column: DeviceArray | Positions | None, shape: Shape) -> tuple[int, ...]:
    """For positions, a row's offset is then its position along their axis."""
    if isinstance(column, DeviceArray):
        return column.strides
    run = None
    if column is not None and column.period > 1:
        run = column.run
    return tuple(int(math.prod(shape[axis + 1 :]) == run and shape[axis] > 1) for axis in range(len(shape)))


def first_position(positions: Positions) -> int:
    return positions.first + positions.offset // positions.run % positions.period


def binned_columns(
    columns: Sequence[DeviceArray | Positions | None], binner: Binner, library: ArrayLibrary
) -> tuple[list[AnyArray], list[Binned]]:
    """Each column's values, and their bins. The first column is the truth. Their shapes broadcast to its shape."""
    assert isinstance(columns[0], DeviceArray)
    values: list[AnyArray] = []
    found: list[Binned] = []
    for binning, column in zip(binner.binnings, columns, strict=True):
        if isinstance(column, Positions):
            values.append(_positions(column, values[0], library))
        elif column is not None and column.gives_ranks:
            values.append(_ranks(column.view(), found[0].bins, library))
        else:
            values.append(column and values_of(column, library))
        found.append(binner.one(binning, values[-1], found))
    return values, found


def values_of(column: DeviceArray, library: ArrayLibrary) -> AnyArray:
    array = column.view()
    if column.nan_wins:
        return array.argmax(-1)
    if column.width > 1:
        highest, winners = library.highest(array)
        return library.overwritten(winners, highest != highest, column.width)
    if column.threshold is not None:
        sides = library.integers(array >= rounded(column.threshold, column.dtype).item())
        return library.overwritten(sides, array != array, 2)
    return array


def _positions(positions: Positions, truth: AnyArray, library: ArrayLibrary) -> AnyArray:
    shape = tuple(truth.shape)
    lengths = np.where(strides_of(positions, shape), shape, 1).tolist()
    first = first_position(positions)
    return library.counting_up(truth, first, first + math.prod(lengths)).reshape(lengths)


def _ranks(scores: AnyArray, truth: AnyArray, library: ArrayLibrary) -> AnyArray:
    """How many classes come before the true one. A tie ranks the lower index first."""
    classes = library.counting_up(scores, 0, scores.shape[-1])
    truth = truth[..., None]
    own = library.highest(library.where(classes == truth, scores, -math.inf))[0][..., None]
    return library.where(classes < truth, scores >= own, scores > own).sum(-1)

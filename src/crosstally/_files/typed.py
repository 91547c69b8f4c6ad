"""Typed columns from a file as a batch, whose messages name the file."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._inputs.batch import Batch
from .._inputs.scores import Threshold
from .request import Request, place


def _place(source: str, first_row: int, column: str, position: tuple[int, ...]) -> str:
    # Rows count from 1 in a table, and as NumPy indexes them in an array.
    row = first_row + position[0]
    return place(source, column, f"row {row + 1:,}" if source else f"item {[row, *position[1:]]}")


def typed_batch(data: Sequence[Any], request: Request, source: str, first_row: int = 0) -> Batch:
    """A score stands for False or True, since the two classes are known only at the end."""
    truth, pred = data[:2]
    third = None if request.third is None else data[2]
    weights = None if request.weight is None else data[-1]
    names = request.names._replace(place=partial(_place, source, first_row))
    try:
        if request.threshold is None:
            return Batch(truth, pred, None, None, weights, third, names=names)
        return Batch(truth, None, pred, None, weights, third, -1, Threshold(request.threshold, False, True), names)
    except ValueError as error:
        raise ValueError(f"In {source or ' and '.join(names.columns[:2])}: {error}") from None

"""The rules for a value that is no class, and for a bad weight. Every route to counts decides these here."""

from datetime import date
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..._core.axis import Axis
from ..._core.labels import check_one_kind
from ..._core.types import Array, Dictionary, Label
from ..._inputs.block import Block
from ..._inputs.codes import Codes, bad_weights, distinct_integers, factorize, weight_error
from ..._inputs.query import Query
from .messages import is_other_kind, label_error

#: Up to this many rows, plain integers take a short way.
_PLAIN_ROWS = 2**15
_ALL = np.broadcast_to(True, _PLAIN_ROWS)


class Status(IntEnum):
    KNOWN = 0
    #: A class that has not been seen yet.
    NEW = 1
    IGNORED = 2
    #: Missing or unknown, so that `invalid=` decides.
    INVALID = 3
    #: A sign of a wrong argument, which no option excuses.
    REFUSED = 4


class Findings(NamedTuple):
    """What a validation found in rows that the options allow."""

    #: The labels of the counted rows, which may repeat.
    classes: list[Label]
    #: The slices of the rows that are not skipped.
    slices: list[Label | None]
    #: For each row, whether it is counted.
    counted: Array


def is_excused(is_truth: bool, query: Query) -> bool:
    """Whether an invalid value on one side makes its row unanswered or dropped, and is no error."""
    return query.invalid == "drop" or (query.invalid == "wrong" and not is_truth)


def status_of(value: Label | None, is_truth: bool, classes: Axis, query: Query) -> Status:
    if value is None:
        return Status.INVALID
    if is_truth and value == query.ignore:
        return Status.IGNORED
    if classes.position(value) < classes.size:
        return Status.KNOWN
    is_odd = isinstance(value, date) or (isinstance(value, float) and not query.fractions)
    if query.presumed or is_odd or is_other_kind(value, classes, query):
        return Status.REFUSED
    if query.declared is None and value != query.ignore:
        return Status.NEW
    return Status.INVALID


def statuses(values: Dictionary, is_truth: bool, classes: Axis, query: Query) -> Array:
    """`status_of` each value. Of many integers or words, one unknown one speaks for all but `ignore_index`."""
    if len(values) < 100 or set(map(type, values)) not in ({int}, {str}) or query.ignore in values:
        return np.array([status_of(value, is_truth, classes, query) for value in values], np.int8)
    unknown = classes.positions(values) == classes.size
    return np.where(unknown, np.int8(status_of(values[unknown.argmax()], is_truth, classes, query)), np.int8(0))


class _Judged(NamedTuple):
    """For each row of a block."""

    #: The sides, each with a dictionary, and the status of each of their labels.
    sides: list[Codes]
    statuses: list[Array]
    #: Whether it is neither ignored nor masked.
    live: Array
    #: Whether the options do not allow each side, and then its weight.
    faults: list[Array]

    @property
    def at_fault(self) -> Array:
        return np.asarray(np.logical_or.reduce(self.faults) & self.live)


def _lowest_fault(is_truth: bool, query: Query) -> int:
    if is_excused(is_truth, query):
        return Status.REFUSED.value
    return Status.INVALID.value


def _judged(block: Block, classes: Axis, query: Query) -> _Judged:
    sides = list(map(factorize, block.sides))
    truth, *preds = (statuses(side.labels, side is sides[0], classes, query)[side.values] for side in sides)
    live = truth != Status.IGNORED.value
    if block.where is not None:
        live &= block.where
    faults = [
        truth >= _lowest_fault(True, query),
        *(pred >= _lowest_fault(False, query) for pred in preds),
        *([] if block.weights is None else [bad_weights(block.weights)]),
    ]
    return _Judged(sides, [truth, *preds], live, faults)


def validate(block: Block, classes: Axis, query: Query) -> Findings:
    """Raise for the first row that the options do not allow."""
    if block.size <= _PLAIN_ROWS and (plain := _plain_findings(block, classes, query)):
        return plain
    sides, found, live, faults = rows = _judged(block, classes, query)
    names = block.key_names[: len(sides)]
    if (at_fault := rows.at_fault).any():
        row = int(at_fault.argmax())
        for side, name, is_bad in zip(sides, names, faults, strict=False):
            if is_bad[row]:
                label = side.labels[side.values[row]]
                raise label_error(block.place(name, row), label, side is sides[0], classes, query)
        assert block.weights is not None
        raise weight_error(block.place(block.names.weights, row), block.weights[row].item())
    valid = [status < Status.IGNORED.value for status in found]
    counted = live
    if query.invalid == "drop":
        counted = live & np.logical_and.reduce(valid)
    occurring = [_occurring(side, counted & is_valid) for side, is_valid in zip(sides, valid, strict=True)]
    labels = [label for side in occurring for label in side if label is not None]
    check_one_kind(labels, " and ".join(names))
    slices = []
    if block.slices is not None:
        slices = _occurring(factorize(block.slices), live)
    return Findings(labels, slices, counted)


def _plain_findings(block: Block, classes: Axis, query: Query) -> Findings | None:
    """For integers where there is no class yet and no option to apply. It spares a small call a dozen NumPy calls."""
    sides = block.sides
    options = (query.ignore, block.slices, block.where, block.weights, *[side.dictionary for side in sides])
    if classes.size or any(option is not None for option in options):
        return None
    distinct = {id(side.values): side for side in sides}.values()
    labels = [label for side in distinct for label in distinct_integers(side.values)]
    return Findings(labels, [], _ALL[: block.size])


def _occurring(codes: Codes, rows: Array) -> list[Label | None]:
    if rows.all():
        return list(codes.labels)
    return list(map(codes.labels.__getitem__, np.flatnonzero(np.bincount(codes.values[rows])).tolist()))

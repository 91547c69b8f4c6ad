"""The rules for a value that is no class, and for a bad weight. Every route to counts decides these here."""

from datetime import date
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError, Place, Words, show
from .._core.labels import check_one_kind, show_some, with_type
from .._core.types import Array, Dictionary, Label
from .._inputs.block import Block
from .._inputs.codes import MISSING_WEIGHT, Codes, bad_weights, distinct_integers, factorize
from .coding.remedies import as_labels
from .query import Query

#: Up to this many rows, plain integers take a short way.
_PLAIN_ROWS = 2**15
_ALL, _NONE = np.broadcast_to([[True], [False]], (2, _PLAIN_ROWS))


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
    """What a review found in rows that the options allow."""

    #: The labels of the counted rows, which may repeat.
    classes: list[Label]
    #: The slices of the rows that are not skipped.
    slices: list[Label | None]
    #: For each row, whether it is counted, and whether it is dropped.
    counted: Array
    dropped: Array


def _is_other_kind(value: Label, classes: Axis, query: Query) -> bool:
    return classes.size > 0 and isinstance(value, str) != classes.is_text and not query.untyped


def status_of(value: Label | None, is_truth: bool, classes: Axis, query: Query) -> Status:
    if value is None:
        return Status.INVALID
    if is_truth and value == query.ignore:
        return Status.IGNORED
    if classes.position(value) < classes.size:
        return Status.KNOWN
    is_odd = isinstance(value, date) or (isinstance(value, float) and not query.fractions)
    if query.presumed or is_odd or _is_other_kind(value, classes, query):
        return Status.REFUSED
    return Status.NEW if query.declared is None and value != query.ignore else Status.INVALID


def statuses(values: Dictionary, is_truth: bool, classes: Axis, query: Query) -> Array:
    """`status_of` each value. Of many integers or words, one unknown one speaks for all but `ignore_index`."""
    if len(values) < 100 or set(map(type, values)) not in ({int}, {str}) or query.ignore in values:
        return np.array([status_of(value, is_truth, classes, query) for value in values], np.int8)
    unknown = classes.positions(values) == classes.size
    return np.where(unknown, np.int8(status_of(values[unknown.argmax()], is_truth, classes, query)), np.int8(0))


class _Verdicts(NamedTuple):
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


def verdicts(block: Block, classes: Axis, query: Query) -> _Verdicts:
    sides = list(map(factorize, block.sides))
    truth, *preds = (statuses(side.labels, side is sides[0], classes, query)[side.values] for side in sides)
    live = truth != Status.IGNORED.value
    if block.where is not None:
        live &= block.where
    faults = [
        truth >= (Status.REFUSED if query.invalid == "drop" else Status.INVALID).value,
        *(pred >= (Status.INVALID if query.invalid == "raise" else Status.REFUSED).value for pred in preds),
        *([] if block.weights is None else [bad_weights(block.weights)]),
    ]
    return _Verdicts(sides, [truth, *preds], live, faults)


def review(block: Block, classes: Axis, query: Query) -> Findings:
    """Raise for the first row that the options do not allow."""
    if block.size <= _PLAIN_ROWS and (plain := _plain_findings(block, classes, query)):
        return plain
    sides, found, live, faults = rows = verdicts(block, classes, query)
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
    counted = live & np.logical_and.reduce(valid) if query.invalid == "drop" else live
    occurring = [_occurring(side, counted & is_valid) for side, is_valid in zip(sides, valid, strict=True)]
    labels = [label for side in occurring for label in side if label is not None]
    check_one_kind(labels, " and ".join(names))
    slices = [] if block.slices is None else _occurring(factorize(block.slices), live)
    return Findings(labels, slices, counted, live ^ counted)


def _plain_findings(block: Block, classes: Axis, query: Query) -> Findings | None:
    """For integers where there is no class yet and no option to apply. It spares a small call a dozen NumPy calls."""
    sides = block.sides
    options = (query.ignore, block.slices, block.where, block.weights, *[side.dictionary for side in sides])
    if classes.size or any(option is not None for option in options):
        return None
    distinct = {id(side.values): side for side in sides}.values()
    labels = [label for side in distinct for label in distinct_integers(side.values)]
    return Findings(labels, [], _ALL[: block.size], _NONE[: block.size])


def _occurring(codes: Codes, rows: Array) -> list[Label | None]:
    if rows.all():
        return list(codes.labels)
    return list(map(codes.labels.__getitem__, np.flatnonzero(np.bincount(codes.values[rows])).tolist()))


def weight_error(place: Place, weight: float | str | None) -> InputError:
    value = None if weight == MISSING_WEIGHT else weight
    problem = f"is {'missing' if value is None else show(value)}, but a weight must be finite and not negative."
    return InputError(problem, "fix it", "leave the row out", place=place, value=value)


_RENAME = Words("rename the predictions with {map_pred!s}")


def label_error(place: Place, value: Label | None, is_truth: bool, classes: Axis, query: Query) -> InputError:
    problem, *remedies = _diagnosis(place, value, is_truth, classes, query)
    return InputError(problem, *remedies, place=place, value=value)


def _diagnosis(place: Place, value: Label | None, is_truth: bool, classes: Axis, query: Query) -> tuple[str, ...]:
    """What is wrong with `value`, and then the remedies."""
    excuse = Words("pass {invalid:drop}" if is_truth or query.sweep else "pass {invalid:wrong} or {invalid:drop}")
    shown, listed = show(value), show_some(classes.labels)
    if value is None:
        is_score = place.argument == "scores" and not place.source
        return "has a NaN score." if is_score else "is missing (empty, None, NaN or null).", "fill it in", excuse
    if isinstance(value, date):
        return f"is {with_type(value)}, but a label is an integer, a bool or text.", "convert it first"
    if _is_other_kind(value, classes, query):
        problem = f"is {with_type(value)}, but the classes are like {with_type(classes.labels[0])}."
        if classes.source:
            return problem, Words("name the classes in {labels}")
        return f"{problem} Text never matches a number.", "convert them to one type", *[_RENAME] * (not is_truth)
    if isinstance(value, float) and len(query.dimensions.models) > 1 and not query.dimensions.has_verdicts:
        return f"is {value}, which is not a whole number.", Words(
            "scores are compared at a {threshold}, or by {metric:roc_auc}; "
            "classes that are fractions must be listed in {labels}"
        )
    if isinstance(value, float) and not query.dimensions.has_verdicts:
        return f"is {value}, which is not a whole number.", Words(
            "probabilities and logits go in {scores}, or one a row with {threshold}; "
            "classes that are fractions must be listed in {labels}"
        )
    if query.dimensions.has_verdicts:
        problem = f"is {shown}, but a column of right and wrong holds 1 and 0, or True and False."
        return problem, "make a column that says which rows are right"
    if query.presumed:
        problem = Words("is {}, but a threshold needs two classes, and those so far are {}.", shown, listed)
        return problem, Words("name both in {labels}")
    if value == query.ignore:
        return Words("is {}, which is {ignore_index!s} and so not a class.", shown), "declare it as a class", excuse
    if classes.source:
        problem = Words("is {}, but {} gave the classes {}.", shown, classes.source, listed)
        if is_truth and value == classes.size and classes.labels == range(classes.size):
            # Skipping or dropping the highest class would leave all the others shifted.
            shifted = Words("if the classes are numbered from 1, pass {}", as_labels(range(1, classes.size + 1)))
            return problem, shifted, Words("if {} marks rows to skip, pass {ignore_index:{}}", value, value)
        return problem, Words("declare the classes, pass {ignore_index!s}"), excuse
    if not isinstance(classes.labels, range):
        return f"is {shown}, which is not in labels ({listed}).", "add it there", excuse
    fix = Words("raise {num_classes!s}" if isinstance(value, int) and value > 0 else "list the classes in {labels}")
    problem = Words("is {}, but {num_classes:{}} allows 0 to {}.", shown, classes.size, classes.size - 1)
    return problem, Words("{}, pass {ignore_index:{}}", fix, value) if is_truth else fix, excuse

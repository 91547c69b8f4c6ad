"""What happens to a value that is no class: rules 2 to 5 of the manual, and their error messages."""

from enum import IntEnum

import numpy as np

from crosstally_kernels.plan import Scores

from .._backends.numpy_backend import arg_max, bad_weights
from .._core.labels import check_one_kind, show, show_some, with_type
from .._core.types import Array, Label
from .._inputs.batch import Piece
from .._inputs.codes import MISSING_WEIGHT, Codes, factorize
from .._inputs.lookups import Classes
from .spec import Options


class Verdict(IntEnum):
    KNOWN = 0
    #: A class that has not been seen yet.
    NEW = 1
    IGNORED = 2
    #: Missing or unknown: `invalid=` decides.
    INVALID = 3
    #: A sign of a wrong argument, which no option excuses.
    REFUSED = 4


def _is_other_kind(value: Label, classes: Classes, options: Options) -> bool:
    return classes.size > 0 and isinstance(value, str) != classes.is_text and not options.untyped


def judge(value: Label | None, is_truth: bool, classes: Classes, options: Options) -> Verdict:
    if value is None:
        return Verdict.INVALID
    if is_truth and value == options.ignore:
        return Verdict.IGNORED
    if value in classes.index:
        return Verdict.KNOWN
    if isinstance(value, float) or _is_other_kind(value, classes, options):
        return Verdict.REFUSED
    return Verdict.NEW if options.declared is None and value != options.ignore else Verdict.INVALID


def predictions(piece: Piece, classes: Classes) -> Codes:
    return Codes(arg_max(piece.pred), tuple(classes.labels)) if isinstance(piece.pred, Scores) else piece.pred


def review(piece: Piece, classes: Classes, options: Options) -> list[Label]:
    """Raise for the first row that the options do not allow; otherwise return the labels of the counted rows."""
    names, sides = piece.batch.names, [factorize(piece.truth), factorize(predictions(piece, classes))]
    if names.compared and piece.third is not None:
        sides.append(factorize(piece.third))
    truth, *preds = (
        np.array([judge(value, side == 0, classes, options) for value in values], np.int8)[indices]
        for side, (indices, values) in enumerate(sides)
    )
    live = truth != Verdict.IGNORED
    if piece.where is not None:
        live &= piece.where
    faults = [
        truth >= (Verdict.REFUSED if options.invalid == "drop" else Verdict.INVALID),
        *(pred >= (Verdict.INVALID if options.invalid == "raise" else Verdict.REFUSED) for pred in preds),
    ]
    at_fault = np.logical_or.reduce(faults)
    if piece.weights is not None:
        at_fault |= bad_weights(piece.weights)
    at_fault &= live
    if at_fault.any():
        row = int(at_fault.argmax())
        for side, (indices, values) in enumerate(sides):
            if faults[side][row]:
                place = names.place(names.columns[side], piece.position(row))
                raise label_error(place, values[indices[row]], side == 0, classes, options)
        assert piece.weights is not None
        raise weight_error(names.place(names.weights, piece.position(row)), piece.weights[row].item())

    valid = [verdicts < Verdict.IGNORED for verdicts in (truth, *preds)]
    if options.invalid == "drop":
        live &= np.logical_and.reduce(valid)
    found = [label for side, rows in zip(sides, valid, strict=True) for label in _occurring(*side, live & rows)]
    check_one_kind(found, " and ".join(names.columns[: len(sides)]))
    return found


def _occurring(indices: Array, values: tuple[Label | None, ...], rows: Array) -> list[Label]:
    found = (values[index] for index in np.flatnonzero(np.bincount(indices[rows])))
    return [label for label in found if label is not None]


def weight_error(place: str, weight: float | str) -> ValueError:
    shown = "missing" if weight == MISSING_WEIGHT else weight
    return ValueError(
        f"{place} is {shown}, but a weight must be finite and not negative. Fix it, or leave the row out."
    )


def label_error(place: str, value: Label | None, is_truth: bool, classes: Classes, options: Options) -> ValueError:
    """Say what is wrong with `value`, and what to do."""
    option = 'pass invalid="drop"' if is_truth else 'pass invalid="wrong" or invalid="drop"'
    if value is None:
        problem = "has a NaN score" if place.startswith("scores[") else "is missing (empty, None, NaN or null)"
        return ValueError(f"{place} {problem}. Fill it in, or {option}.")
    if _is_other_kind(value, classes, options):
        return ValueError(
            f"{place} is {with_type(value)}, but the classes are like {with_type(classes.labels[0])}. "
            + (
                "Name the classes in labels=."
                if classes.source
                else "Text never matches a number: convert them to one type."
            )
        )
    if isinstance(value, float):
        return ValueError(
            f"{place} is {value}, which is not a whole number. Probabilities and logits go in scores=; "
            "classes that are fractions must be listed in labels=."
        )
    if value == options.ignore:
        problem = f"which is ignore_index and so not a class. Declare it as a class, or {option}."
    elif classes.source:
        problem = f"but {classes.source} gave the classes {show_some(classes.labels)}. "
        problem += f"Declare the classes, pass ignore_index, or {option}."
    elif isinstance(classes.labels, range):
        fix = "Raise num_classes" if isinstance(value, int) and value > 0 else "List the classes in labels="
        if is_truth:
            fix += f", pass ignore_index={value}"
        problem = f"but num_classes={classes.size} allows 0 to {classes.size - 1}. {fix}, or {option}."
    else:
        problem = f"which is not in labels ({show_some(classes.labels)}). Add it there, or {option}."
    return ValueError(f"{place} is {show(value)}, {problem}")

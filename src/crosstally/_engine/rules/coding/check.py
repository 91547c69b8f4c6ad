"""The one check of a finished count, which every function, source and accumulator makes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from ...._core.errors import InputError, Words, show
from ...._core.labels import show_some
from ...._core.spellings import case_notes, may_be_alike, other_spellings, spelling_problem
from ...._core.types import Array, Invalid, Label
from ...._inputs.dimensions import Labels
from ...._inputs.query import Query
from ...._scoring.tallies.counts import Counts
from ...._scoring.tallies.tally import Tally
from . import words
from .remedies import as_labels, as_map_pred
from .renaming import FREE_ROWS
from .sides import Sides

#: Among fewer classes, a look at all the cells costs little.
_MANY_CLASSES = 16
_MEANT = Words("if they are different classes, list all the classes in {labels}")


def check_coding(tally: Tally, query: Query, may_differ: bool = False) -> None:
    """With `may_differ`, the caller will rename the classes, and then call `check_labels` itself."""
    if tally.slices is not None and not query.positions:
        _warn_of_slices(tally.slices.labels)
    if may_differ or (query.declared is not None and not query.declared.source):
        return
    if tally.sweep is not None:
        if tally.arg_max is not None:
            _check_columns(tally.arg_max)
        return
    matrices = tally.total.matrices
    if matrices[0].ordered:
        # The scores have given the classes.
        _check_columns(matrices[0])
    else:
        check_labels(matrices, query.invalid, _names_given(query, len(matrices)))


def _names_given(query: Query, models: int) -> list[Mapping[Label, Label]]:
    given = [model.renamed.names if model.renamed else {} for model in query.dimensions.models if type(model) is Labels]
    return given or [{}] * models


def _hits(counts: Counts) -> Array:
    size = counts.classes.size
    if counts.margins:
        return counts.buffer[:size]
    return counts.buffer[: size * size : size + 1]


def _has_hits_in_every_class(counts: Counts) -> bool:
    return bool(np.count_nonzero(_hits(counts)) == counts.classes.size)


def _may_be_renamed(counts: Counts) -> bool:
    """This spares most calls a look at all the cells."""
    (missed,) = (_hits(counts) == 0).nonzero()
    if not len(missed):
        return False
    classes = counts.classes.size
    if counts.margins or counts.weighted or classes < _MANY_CLASSES or 2 * len(missed) >= classes:
        return True
    # Most classes have hits, so only one that has none can have another name. Its rows would then gather in a cell.
    return bool(counts.body[missed].max() > FREE_ROWS)


def check_labels(matrices: Sequence[Counts], invalid: Invalid, given: Sequence[Mapping[Label, Label]]) -> None:
    """For the predicted labels of each model, which have been renamed as `given`."""
    classes = matrices[0].classes
    if not classes.is_text:
        if any(map(_may_be_renamed, matrices)):
            _check_renaming(list(map(Sides, matrices)), given)
        return
    labels = cast(Sequence[str], classes.labels)
    has_spellings = may_be_alike(labels)
    has_separators = words.TAG_SEPARATORS.search("".join(labels))
    if not (has_spellings or has_separators) and all(map(_has_hits_in_every_class, matrices)):
        return
    models = list(map(Sides, matrices))
    if has_spellings:
        _check_spellings(models, given)
    for sides in models:
        if invalid == "wrong" and not sides.renaming:
            words.check_answers_are_classes(sides)
        if not sides.explains_unknown_labels:
            words.check_prose(sides)
        if has_separators:
            words.check_tags(sides)
    if any(map(_may_be_renamed, matrices)):
        _check_renaming(models, given)
    for note in case_notes(labels, "labels") if has_spellings else ():
        warnings.warn(note, stacklevel=6)


def _renaming_remedy(found: Sequence[Mapping[Label, Label]], given: Sequence[Mapping[Label, Label]]) -> Words:
    both = [
        {**new, **{old: new.get(name, name) for old, name in earlier.items()}}
        for new, earlier in zip(found, given, strict=True)
    ]
    return Words("to rename the predictions, pass {}", as_map_pred(both))


def _check_spellings(models: Sequence[Sides], given: Sequence[Mapping[Label, Label]]) -> None:
    each = [other_spellings(set(map(str, sides.truths)), set(map(str, sides.predictions))) for sides in models]
    if groups := next(filter(None, each), None):
        names = list(map(words.respelled, models, each))
        is_settled = all(bool(own) == bool(found) for own, found in zip(names, each, strict=True))
        remedy = "spell them alike"
        if is_settled:
            remedy = _renaming_remedy(names, given)
        raise InputError(spelling_problem(groups[0]), remedy, _MEANT)


def _check_renaming(models: Sequence[Sides], given: Sequence[Mapping[Label, Label]]) -> None:
    for number, sides in enumerate(models, 1):
        if not (sides.renaming or sides.are_disjoint):
            continue
        start = "The"
        if len(models) != 1:
            start = f"For model {number}, the"
        subject = f"{start} truth ({show_some(sides.truths)}) and the predictions ({show_some(sides.predictions)})"
        problem = f"{subject} {'share no label' if sides.are_disjoint else 'seem to be coded differently'}"
        if not sides.renaming:
            raise InputError(f"{problem}.", "check that these are the right columns, and code them alike", _MEANT)
        pred, truth = next(iter(sides.renaming.items()))
        remedy = Words("these rows are too few to pair every label, so give the pairs in {map_pred!s}")
        if all(each.is_renaming_whole for each in models if each.renaming):
            remedy = _renaming_remedy([each.renaming for each in models], given)
        raise InputError(f"{problem}: a predicted {show(pred)} most likely means {show(truth)}.", remedy, _MEANT)


def _check_columns(arg_max: Counts) -> None:
    """For the class that has each row's highest score. A threshold's two classes come from the truth, and so pass."""
    if not _may_be_renamed(arg_max):
        return
    sides = Sides(arg_max)
    if not sides.renaming:
        return
    pred, truth = next(iter(sides.renaming.items()))
    if sides.is_renaming_whole:
        order = Words("pass {}", as_labels(_classes_of_columns(sides)))
    else:
        order = Words("pass {labels}")
    raise InputError(
        f"The truth ({show_some(sides.truths)}) and the columns of scores ({show_some(sides.labels)}) seem to be coded "
        f"differently: the column for {show(pred)} most likely holds the scores of {show(truth)}.",
        Words("to say which class each column stands for, {}", order),
        Words("if the columns are as they seem, list their classes in {labels}"),
    )


def _classes_of_columns(sides: Sides) -> list[Label]:
    """A column whose class another has taken gets one that is left over."""
    names = sides.renaming
    if all(isinstance(label, int) for label in sides.labels):
        shifts = {cast(int, new) - cast(int, old) for old, new in names.items()}
        if len(shifts) == 1 and set(names) >= set(sides.predictions):
            shift = shifts.pop()
            return [cast(int, label) + shift for label in sides.labels]
    taken = set(names.values())
    spare = iter([label for label in names if label not in taken])
    return [names[label] if label in names else next(spare) if label in taken else label for label in sides.labels]


def _warn_of_slices(keys: Sequence[object]) -> None:
    if not keys or not isinstance(keys[0], str | tuple):
        return
    columns = (
        zip(*(key for key in keys if isinstance(key, tuple)), strict=True) if isinstance(keys[0], tuple) else [keys]
    )
    for column in columns:
        for note in case_notes([key for key in dict.fromkeys(column) if isinstance(key, str)], "slices"):
            warnings.warn(note, stacklevel=6)

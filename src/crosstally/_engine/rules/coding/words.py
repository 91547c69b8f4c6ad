"""Labels that are text, and that most likely are no classes: other spellings, prose, and sets of tags."""

import re
from collections.abc import Sequence
from typing import cast

from ...._core.errors import InputError, Words, show
from ...._core.labels import show_some
from ...._core.spellings import MOST_TYPED_CLASSES
from ...._core.types import Label
from .remedies import as_labels
from .sides import Sides

#: Fewer rows of long labels, or fewer such labels, may be the names of classes that a small sample lacks.
_FEWEST_PROSE = 10
TAG_SEPARATORS = re.compile("[;|,]")
#: Spaces, and the brackets and quotes of a list that was written as text.
_AROUND_TAGS = " []'\""
#: A vocabulary has a few words like "1,000" beside "1" and "000". Sets of tags are in at least this share of the rows.
_TAGGED_SHARE = 0.02


def respelled(sides: Sides, groups: Sequence[Sequence[str]]) -> dict[Label, Label]:
    """From predictions to the truth's spelling of them, where it has just one."""
    names: dict[Label, Label] = {}
    for group in groups:
        true = [word for word in group if word in sides.truths]
        if len(true) != 1:
            return {}
        names |= {word: true[0] for word in group if word != true[0]}
    return names


def _declaring(sides: Sides) -> Words:
    """Advice to list the classes. A class that these truths lack can only come from the caller."""
    if len(sides.truths) > MOST_TYPED_CLASSES:
        return Words("list the classes in {labels}")
    return Words("pass {}", as_labels(sides.truths))


def check_answers_are_classes(sides: Sides) -> None:
    """Under ``invalid="wrong"``, nothing but declared classes can tell an unusable answer from a false alarm."""
    if unknown := sides.among(sides.only_predicted):
        raise InputError(
            Words(
                "{invalid:wrong} needs to know the classes: the predictions have {}, which no truth has.",
                show_some(unknown, 3),
            ),
            Words("{} to count those as wrong, and add any that is a class to that list", _declaring(sides)),
        )


def check_prose(sides: Sides) -> None:
    """Refuse predictions that no truth has and that are far longer than any, if they are most or very many."""
    truths = cast(list[str], sides.truths)
    most_words = max((len(label.split()) for label in truths), default=0)
    longest = max(map(len, truths), default=0)
    unknown = zip(
        cast(list[str], sides.among(sides.only_predicted)), sides.predicted[sides.only_predicted], strict=True
    )
    prose = {label: rows for label, rows in unknown if len(label.split()) > most_words or len(label) > 2 * longest}
    rows = sum(prose.values())
    # One or two labels that are hardly longer may be classes that these truths lack.
    is_wordy = len(prose) > 2 or any(len(label.split()) > most_words + 1 for label in prose)
    is_most = is_wordy and 2 * rows > sides.predicted.sum() and rows >= _FEWEST_PROSE
    if is_most or len(prose) >= max(_FEWEST_PROSE, len(truths) + 1):
        remedy = "extract the answer from each prediction first"
        if len(prose) <= len(truths):
            remedy = Words("if those are other names of the classes, rename them with {map_pred!s}")
        raise InputError(
            f"{rows / sides.predicted.sum():.0%} of the predictions are text that no truth has, such as "
            f"{show_some(prose, 2, 50)}, where the truth has {show_some(truths, 4)}.",
            remedy,
            Words("to count such answers as wrong, {} with {invalid:wrong}", _declaring(sides)),
        )


def check_tags(sides: Sides) -> None:
    """Refuse labels that are lists of other labels, or the same list in another order."""
    labels = cast(Sequence[str], sides.labels)
    sets: dict[frozenset[str], list[int]] = {}
    for at, label in enumerate(labels):
        parts = [part.strip(_AROUND_TAGS) for part in TAG_SEPARATORS.split(label)]
        if len(parts) > 1 and all(parts):
            sets.setdefault(frozenset(parts), []).append(at)
    known = {label.strip(_AROUND_TAGS) for label in labels}
    tagged = [at for tags, own in sets.items() if len(own) > 1 or tags <= known for at in own]
    rows = sides.actual + sides.predicted
    if tagged and rows[tagged].sum() >= _TAGGED_SHARE * rows.sum():
        example = labels[tagged[0]]
        separator = TAG_SEPARATORS.findall(example)[0]
        remedy = Words("to score each tag, pass {tags:{}} to {count_by} with {axis:-1}", separator)
        if example.startswith("["):
            remedy = Words("to score each tag, store them as lists in Parquet or JSON, and pass {tags:True}")
        raise InputError(
            f"The labels seem to be sets of tags, such as {show(example)}, so each set would be a class of its own.",
            remedy,
            Words("if each is one class, list them all in {labels}"),
        )

"""Which class each named column of scores stands for. A name is used where it says, and is never overruled."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from ..._core.axis import Axis
from ..._core.errors import InputError, Words, show
from ..._core.labels import show_some
from ..._core.types import Label
from ..._inputs.batch import Batch
from ..._inputs.codes import factorize
from ..._inputs.encoder import Encoder
from ..._inputs.names import stems
from ..._inputs.query import Query

#: The rows of the truth that show what its labels are like.
FIRST_TRUTHS = 2**12
#: Words and numbers. A hyphen is a sign only where it follows neither.
_PIECE = re.compile(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?|[^\W\d_]+")
_WHOLE = re.compile(r"(-?\d{1,30})(\.0+)?")
_MADE_UP_BY_R = re.compile(r"[VX]\d+")
_BOOLS = {"true": True, "false": False}
_LIST_THEM = Words("list the class of each column in {labels}")
_SOURCE = Words("the names in {scores!s}")


class _Match(NamedTuple):
    """A name that is a class, with something before and after it."""

    before: str
    label: Label
    after: str


def by_their_names(
    names: Sequence[str], query: Query, truths: Callable[[], Collection[Label]], class_names: Sequence[str] = ()
) -> tuple[list[int], Query]:
    """The column of each class in turn, and the query with any classes that the names declare.

    `truths` gives some labels of the truth. Columns whose names say nothing follow the order of the classes.
    A truth that is a ``ClassLabel`` has `class_names` for its numbers.
    """
    order = list(range(len(names)))
    if len(set(names)) < len(names) or len(names) < 2:
        return order, query
    is_numbered = query.declared is None or query.declared.consecutive == range(len(names))
    if is_numbered and len(class_names) == len(names) and (by_name := _order(names, Axis(class_names))) != order:
        return by_name, query
    if query.declared is not None:
        return (_order(names, query.declared) if query.declared.size == len(names) else order), query
    seen = {label for label in truths() if label != query.ignore}
    words = sorted(label for label in seen if isinstance(label, str))
    if words:
        return order, query.declaring(Axis(_words_named(names, words), _SOURCE))
    if (numbers := _numbers_named(names, seen)) is None:
        return order, query
    return sorted(order, key=numbers.__getitem__), query.declaring(Axis(tuple(sorted(numbers)), _SOURCE))


def first_truths(batch: Batch) -> list[Label]:
    block = next(batch.blocks(Encoder(), FIRST_TRUTHS), None)
    return [label for label in (factorize(block.truth).labels if block else ()) if label is not None]


def _endings(names: Sequence[str]) -> list[int | None]:
    """The number that ends each name; or if only that tells the names apart, one within it, as in class_1_prob."""
    endings = list(map(_ending, names))
    if len(set(endings)) > 1 or names[0].endswith("]"):
        return endings
    pieces = zip(*map(_PIECE.findall, names), strict=False)
    differing = [column for column in pieces if len(set(column)) > 1]
    if len(differing) != 1:
        return endings
    return list(map(_ending, differing[0]))


def _ending(name: str) -> int | None:
    """The number that ends a name, as in p_1. An index, as in logits[1], is a place and names nothing."""
    pieces = _PIECE.findall(name)
    if not pieces or name.endswith("]"):
        return None
    whole = _WHOLE.fullmatch(pieces[-1])
    if whole:
        return int(whole[1])
    return _BOOLS.get(pieces[-1].lower())


def _parts(name: str) -> Iterator[tuple[int, int]]:
    """Where a class may begin and end within a name: all of it, then its endings, then its beginnings."""
    pieces = list(_PIECE.finditer(name))
    yield 0, len(name)
    yield from ((piece.start(), end) for piece in pieces for end in (len(name), pieces[-1].end()))
    yield from ((0, piece.end()) for piece in reversed(pieces) if not name[piece.end() :][:1].isalnum())


def _matcher(labels: Sequence[Label]) -> Callable[[str], _Match | None]:
    """Letter case matters only where it tells two classes apart."""
    spelled = {str(label): label for label in labels}
    folded = {text.casefold(): label for text, label in spelled.items()}

    def match(name: str) -> _Match | None:
        for start, stop in _parts(name):
            label = spelled.get(name[start:stop], folded.get(name[start:stop].casefold()))
            if label is not None:
                return _Match(name[:start], label, name[stop:])
        return None

    return match


def _order(names: Sequence[str], classes: Axis) -> list[int]:
    endings = _endings(names)
    named: list[Label | None] = list(endings)
    if classes.is_text or any(isinstance(label, float) for label in classes.labels):
        named = [None if match is None else match.label for match in map(_matcher(classes.labels), names)]
    positions = classes.positions(named).tolist()
    if sorted(positions) == list(range(len(names))):
        return sorted(range(len(names)), key=positions.__getitem__)
    folded = [str(label).casefold() for label in classes.labels]
    for own in stems(names) if classes.is_text else ():
        # Nothing sets the class apart in a name such as probDog.
        if sorted(own) == sorted(set(folded)):
            return list(map(own.index, folded))
    if len(set(named)) == 1:
        # What all the names share tells none from another.
        return list(range(len(names)))
    is_listed = not isinstance(classes.labels, range)
    only_numbered = is_listed and endings in (list(range(len(names))), list(range(1, len(names) + 1)))
    for column, position in enumerate(positions):
        if position not in (column, classes.size) and not only_numbered:
            raise InputError(
                f"The column {show(names[column])} is named for the class {show(classes.labels[position])}, but the "
                f"names ({show_some(names)}) do not match the classes ({show_some(classes.labels)}) one to one.",
                _LIST_THEM,
                "rename the columns",
            )
    return list(range(len(names)))


def _words_named(names: Sequence[str], words: Sequence[str]) -> tuple[Label, ...]:
    """The classes, if every name has the same text around them, as in p_cat and p_dog."""
    found = [match for match in map(_matcher(words), names) if match]
    if not found:
        problem = f"The truth has labels such as {show(words[0])}, and no column of scores is named so."
        raise InputError(problem, _LIST_THEM)
    folded = {word.casefold(): word for word in words}
    for before, _, after in sorted(found, key=lambda match: len(match.before + match.after)):
        if all(name.startswith(before) and name.endswith(after) for name in names):
            stems = [name.removeprefix(before).removesuffix(after) for name in names]
            classes = tuple(stem if stem in words else folded.get(stem.casefold(), stem) for stem in stems)
            if len(set(classes)) == len(names):
                return classes
    if len({match.label for match in found}) == len(names):
        return tuple(match.label for match in found)
    raise InputError(f"Only some of the columns of scores ({show_some(names)}) are named for a class.", _LIST_THEM)


def _numbers_named(names: Sequence[str], seen: Collection[Label]) -> tuple[int, ...] | None:
    """The classes, if each name ends in a number of its own. None leaves them at 0, 1 and so on."""
    endings = _endings(names)
    classes = tuple(number for number in endings if number is not None)
    if len(set(classes)) < len(names):
        _order(names, Axis(range(len(names))))
        return None
    by_position = [label for label in seen if label in range(len(names)) and label not in classes]
    if by_position and not all(map(_WHOLE.fullmatch, names)):
        raise InputError(
            f"The columns of scores are named for the classes {show_some(classes)}, "
            f"but the truth has {show(min(by_position))}.",
            _LIST_THEM,
        )
    if all(map(_MADE_UP_BY_R.fullmatch, names)) and max(classes) not in seen:
        raise InputError(f"The names {show_some(names)} do not say whether the classes begin at 0 or at 1.", _LIST_THEM)
    return classes

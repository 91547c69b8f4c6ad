"""Which column a name means: one of the table's own, a field nested in one, or a value that its folders give."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .request import Constant, Field, Request, Role, Source

_STEP = re.compile(r"\.([^.\[\]]+)|\[(-?\d{1,9}|\*)\]")
_STEPS = re.compile(f"(?:{_STEP.pattern})+")


#: Keys and indices that lead to a field within a column. An ellipsis stands for every item of a list.
Steps: TypeAlias = tuple[str | int | EllipsisType, ...]


class NoColumnError(InputError):
    #: Those that the table has.
    columns: Sequence[str] = ()

    def with_remedies(self, *remedies: str) -> "NoColumnError":
        error = NoColumnError(self.problem, *remedies)
        error.columns = self.columns
        return error


class Found(NamedTuple):
    """A column's position, and the keys and indices that lead to a field within it."""

    at: int
    steps: Steps = ()


def _folded(name: str) -> str:
    return name.strip().casefold()


class Names(tuple[str, ...]):
    """The names of a table's columns, with an index, for looking up many."""

    @cached_property
    def by_folded_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self):
            positions.setdefault(_folded(name), []).append(at)
        return positions


def matches(name: str, columns: Sequence[str]) -> list[int]:
    """The columns that `name` may mean. Letter case and spaces matter only where they tell two apart."""
    names = columns if isinstance(columns, Names) else Names(columns)
    alike = names.by_folded_name.get(_folded(name), [])
    return [at for at in alike if names[at] == name] or list(alike)


def check_distinct(request: Request, places: Sequence[Hashable], what: str = "column") -> None:
    """Refuse one column as the truth and as a prediction, or as two models. `places` says where each field is."""
    scored = request.slots(Role.PRED, Role.SCORE, Role.CLASS_SCORES)
    earlier = {places[slot]: slot for slot in request.slots(Role.TRUTH)}
    for slot in scored:
        first = earlier.setdefault(places[slot], slot)
        if first == slot:
            continue
        names = " and ".join(dict.fromkeys(show(request.columns[each], 200) for each in (first, slot)))
        copying = f"if that is meant, name a copy of the {what}"
        if request.fields[first].role is Role.TRUTH:
            problem = f"One {what} ({names}) is named as the truth and as its prediction, so every row would be right."
            raise InputError(problem, Words("if the truth is in another table, pass {truth_from}"), copying)
        if request.fields[slot].role is Role.CLASS_SCORES:
            raise InputError(f"One {what} ({names}) is named as the scores of two classes.", copying)
        raise InputError(
            f"One {what} ({names}) is named as two models, which could not differ.",
            "if each model has a file of its own, name the column once, with runs= or --on",
            f"give each model's predictions a {what} of its own",
            copying,
        )


def same_name(name: str, other: str) -> bool:
    return _folded(name) == _folded(other)


def _index(text: str) -> int | EllipsisType:
    return ... if text == "*" else int(text)


def takes_every_item(name: str) -> bool:
    return "[*]" in name


def candidates(name: str, columns: Sequence[str], nested: bool) -> list[Found]:
    """A column with the whole name wins, and after that the longest that the name begins with."""
    ends = [at for at in reversed(range(1, len(name))) if nested and _STEPS.fullmatch(name, at)]
    for end in (len(name), *ends):
        if indices := matches(name[:end], columns):
            steps = tuple(key or _index(index) for key, index in _STEP.findall(name, end))
            return [Found(at, steps) for at in indices]
    return []


def locate(
    request: Request, columns: Sequence[str], source: Source, leaves: Callable[[], Iterable[str]] | None = None
) -> list[Found | Constant]:
    """Where each field is. For a format that nests, `leaves` lists its innermost fields, for a message."""
    found: list[Found | Constant] = []
    places: list[Hashable] = []
    columns = Names(columns)
    folders = Names(source.constants)
    for name in request.columns:
        own = candidates(name, columns, leaves is not None)
        constants = matches(name, folders)
        if len(own) > 1:
            raise InputError(f"{source} has {len(own)} columns named like {show(name)}.", "rename one")
        if not own and not constants:
            raise no_column(name, columns if leaves is None else leaves(), source)
        found.append(own[0] if own else Constant(list(source.constants.values())[constants[0]]))
        places.append(own[0] if own else constants[0])
    check_distinct(request, places)
    return found


def no_column(name: str, columns: Iterable[str], source: Source) -> NoColumnError:
    names = [*columns, *source.constants]
    error = NoColumnError(
        Words("{} has no column {}. Its columns are {}.", source.name, show(name), show_some(names, 60, 80))
    )
    error.columns = names
    return error


def columns_of(ask: Callable[[Field], object]) -> Sequence[str]:
    """Every reader lists its columns when `ask` has it look for one that no table has."""
    try:
        ask(Field("\0", Role.SLICE))
    except NoColumnError as error:
        return error.columns
    return ()


def not_one_value(field: Field, leaves: Iterable[str], source: Source) -> InputError:
    name = field.name
    leaves = list(dict.fromkeys(leaves))
    problem = f"In {source}, the column {show(name)} is nested, and must hold one value a row."
    within = [f"{name}[*]{leaf.removeprefix(f'{name}[0]')}" for leaf in leaves if leaf.startswith(f"{name}[0]")]
    if field.role is Role.CLASS_SCORES and within:
        problem = f"In {source}, each item of the column {show(name)} is nested, and must be one score."
        return InputError(problem, f"name the score within every item, as in {show_some(within, 60, 80)}")
    if {f"{name}.0", f"{name}.1"} <= set(leaves):
        return InputError(problem, 'if pandas wrote it, write it with orient="records", or as Parquet')
    return InputError(problem, f"name one of the fields: {show_some(leaves, 60, 80)}")


def leaves_of(value: Any, name: str = "") -> Iterator[str]:
    """The names of the innermost fields of a record that is made of dicts and lists."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from leaves_of(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and value:
        yield from leaves_of(value[0], f"{name}[0]")
    else:
        yield name

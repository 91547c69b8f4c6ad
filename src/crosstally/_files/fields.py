"""Which column a name means: one of the table's own, a field nested in one, or a value that its folders give."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .._core.errors import InputError, Words, show
from .._core.labels import show_some
from .request import Constant, Request, Source

_STEP = re.compile(r"\.([^.\[\]]+)|\[(-?\d{1,9})\]")
_STEPS = re.compile(f"(?:{_STEP.pattern})+")


class NoColumnError(InputError):
    pass


class Found(NamedTuple):
    """A column's position, and the keys and indices that lead to a field within it."""

    at: int
    steps: tuple[str | int, ...] = ()


def _folded(name: str) -> str:
    return name.strip().casefold()


def matches(name: str, columns: Sequence[str]) -> list[int]:
    """The columns that `name` may mean. Letter case and spaces matter only where they tell two apart."""
    exact = [index for index, column in enumerate(columns) if column == name]
    return exact or [index for index, column in enumerate(columns) if _folded(column) == _folded(name)]


def may_be_one_column(name: str, other: str, has_header: bool) -> bool:
    """Whether two names can mean the same column. Without a header, columns are also numbered from the end."""
    return _folded(name) == _folded(other) or (not has_header and name.startswith("-") != other.startswith("-"))


def candidates(name: str, columns: Sequence[str], nested: bool) -> list[Found]:
    """A column with the whole name wins, and after that the longest that the name begins with."""
    ends = [at for at in reversed(range(1, len(name))) if nested and _STEPS.fullmatch(name, at)]
    for end in (len(name), *ends):
        if indices := matches(name[:end], columns):
            steps = tuple(key or int(index) for key, index in _STEP.findall(name, end))
            return [Found(at, steps) for at in indices]
    return []


def locate(
    request: Request, columns: Sequence[str], source: Source, leaves: Callable[[], Iterable[str]] | None = None
) -> list[Found | Constant]:
    """Where each field is. For a format that nests, `leaves` lists its innermost fields, for a message."""
    found: list[Found | Constant] = []
    for name in request.columns:
        own, constants = candidates(name, columns, leaves is not None), matches(name, list(source.constants))
        if len(own) > 1:
            raise InputError(f"{source} has {len(own)} columns named like {show(name)}.", "rename one")
        if not own and not constants:
            raise no_column(name, columns if leaves is None else leaves(), source)
        found.append(own[0] if own else Constant(list(source.constants.values())[constants[0]]))
    return found


def no_column(name: str, columns: Iterable[str], source: Source) -> NoColumnError:
    listed = show_some([*columns, *source.constants], 60, 80)
    return NoColumnError(Words("{} has no column {}. Its columns are {}.", source.name, show(name), listed))


def not_one_value(name: str, leaves: Iterable[str], source: Source) -> InputError:
    problem = f"In {source}, the column {show(name)} is nested, and must hold one value a row."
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

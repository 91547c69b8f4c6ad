"""One interface to a column, whichever library holds it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from crosstally_kernels.keys import Keys

from .._core.types import Array, Dictionary

#: A slice along each axis.
Region: TypeAlias = tuple[slice, ...]


class Values(NamedTuple):
    """Some of a column. With a dictionary, `data` holds codes, and one outside it is missing."""

    data: Array
    missing: Array | None = None
    dictionary: Dictionary | None = None


class Stored(NamedTuple):
    """Some of a column of text, as its library stores it. A backend may hash that where it lies."""

    keys: Keys
    #: Gives the values of the rows at these positions.
    take: Callable[[Array], list[Any]]
    #: Whether the keys are the strings themselves, in UTF-8.
    are_strings: bool = False


class Column(NamedTuple):
    """An argument, read a region at a time so that no conversion touches all of it."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[Region], Values]
    #: The array that `read` returns views of, if there is one.
    array: Array | None = None
    #: Rows at which a region must end.
    edges: Sequence[int] = ()
    #: For text, another way to read a region.
    stored: Callable[[Region], Stored] | None = None
    #: For a sequence in each row: their lengths. The rest of the column then describes their values, flat.
    lengths: Array | None = None


def from_array(array: Array, name: str, missing: Array | None = None, dictionary: Dictionary | None = None) -> Column:
    if array.ndim == 0:
        return from_array(array[None], name, None if missing is None else missing[None], dictionary)

    def read(region: Region) -> Values:
        return Values(array[region], None if missing is None else missing[region], dictionary)

    return Column(name, array.shape, read, array if missing is None else None)

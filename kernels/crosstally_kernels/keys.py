"""Where the keys of a hash table lie in memory."""

from enum import IntEnum
from typing import NamedTuple

from .contract import Array

#: A view holds a string of up to this many bytes itself.
INLINE_VIEW = 12


class Layout(IntEnum):
    #: Items of one size, at equal distances: integers, addresses of objects, or NumPy's text.
    FIXED = 0
    #: Arrow's strings. The items are offsets into one buffer, and there is one more of them than there are rows.
    OFFSETS = 1
    #: Arrow's string views, which Polars uses. An item has 16 bytes, and holds a short string or points to a long one.
    VIEWS = 2


class Keys(NamedTuple):
    layout: Layout
    #: A vector, which may be strided.
    items: Array
    #: The bytes that the items point into.
    buffers: tuple[Array, ...] = ()
    #: For Arrow's layouts: the bitmap in which a null is 0, and the bit of the first row. All nulls are one key.
    validity: tuple[Array, int] | None = None

    @property
    def rows(self) -> int:
        return len(self.items) - (self.layout == Layout.OFFSETS)

"""Read the pages of Parquet's column chunks. The bytes are not trusted.

Each step says when it meets anything that is damaged or unusual. It does not say what, since PyArrow then reads the
chunk, and either gives its rows or names the fault. A table of pages has a row of int64 for each, laid out by `Page`.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .cache import kernel
from .contract import Array

#: The kernels read and write whole words, so each buffer has this many items of room after its content.
SLACK = 64
#: A page that has more values than this, or more bytes than the second, is left to PyArrow.
MOST_VALUES = 2**24
MOST_BYTES = 2**27
#: The definition level of an item in a list, if both may be null.
MOST_LEVELS = 3
#: What `scanning` returns in place of a number of pages.
UNUSUAL = -1
TABLE_IS_FULL = -2
#: Kinds of page, and encodings, as Parquet numbers them.
DATA_V1 = 0
DICTIONARY = 2
DATA_V2 = 3
PLAIN = 0
PLAIN_DICTIONARY = 2
RLE = 3
RLE_DICTIONARY = 8
#: For a field that a header does not have.
ABSENT = -(2**62)


class Page(IntEnum):
    KIND = 0
    #: The number of its chunk.
    CHUNK = 1
    #: Where its body begins in the stored bytes, and its length there.
    STORED_AT = 2
    STORED_SIZE = 3
    #: The same once it is decompressed. The caller fills in where.
    AT = 4
    SIZE = 5
    VALUES = 6
    ENCODING = 7
    #: In version 2: the bytes of levels that begin the body, which are never compressed; and its nulls.
    LEVEL_BYTES = 8
    NULLS = 9
    IS_COMPRESSED = 10
    CHECKSUM = 11
    #: Those of its levels that say where lists begin. In version 1, this is 0 if they are in runs, and otherwise -1.
    REPEAT_BYTES = 12


class ChunkField(IntEnum):
    """The words of a chunk in a table of them. All but the first are at the ids that a footer has for them."""

    IS_ELSEWHERE = 0
    TYPE = 1
    CODEC = 4
    VALUES = 5
    SIZE = 6
    STORED_SIZE = 7
    FIRST_DATA_PAGE = 9
    DICTIONARY_PAGE = 11


CHUNK_WORDS = 12


class Values(NamedTuple):
    """How a column's pages hold its values."""

    #: The definition level of a value that is not null.
    highest_level: int
    #: For a column of lists, the length that each must have; and otherwise 0.
    list_length: int
    are_bools: int


def find_chunks(footer: Array, groups: int, columns: int, kept: Sequence[int]) -> Array:
    """For each row group and each of the `kept` columns, its `ChunkField`s. The `footer` has its slack.

    If the footer is unusual, they are all 0.
    """
    slots = np.full(columns, -1)
    slots[list(kept)] = range(len(kept))
    chunks = np.zeros(groups * len(kept) * CHUNK_WORDS, np.int64)
    if not kernel("parquet_footer.listing")(footer, len(footer) - SLACK, slots, len(kept), chunks):
        chunks.fill(0)
    return chunks.reshape(groups, len(kept), CHUNK_WORDS)


def find_pages(stored: Array, chunks: Array, is_cut_off: bool = False) -> Array | None:
    """The table of pages. `chunks` has a row for each: its start and end, its values, and its bytes decompressed.

    Of one chunk that `is_cut_off`, these are the pages before the first that is not whole.
    """
    room = 8 * len(chunks) + min(int(chunks[:, 2].sum()), len(stored)) // 2**12
    while room < 2**22:
        pages = np.empty(room * len(Page), np.int64)
        found = kernel("parquet_pages.scanning")(stored, chunks.reshape(-1), is_cut_off, pages)
        if found != TABLE_IS_FULL:
            if found == UNUSUAL:
                return None
            return pages.reshape(room, -1)[:found]
        room *= 8
    return None


def inflate_snappy(stored: Array, pages: Array, data: Array) -> bool:
    """Decompress pages into their places in `data`. A call from Python for each would take longer than this does."""
    return bool(kernel("snappy.inflating")(stored, pages.reshape(-1), data))


def unpack(stored: Array, pages: Array, entries: Array, starts: Array, values: Values, body: Array, out: Array) -> int:
    """Write each value of some data pages, and return how many are null, or `UNUSUAL`. A null has all its bits set.

    The dictionary of chunk i is ``entries[starts[i] : starts[i + 1]]``, whose items have the size of those of `out`.
    A page that is compressed by Snappy passes through `body`, which has room for the largest and stays in the cache.
    """
    levels = np.empty(int(pages[:, Page.VALUES].max()) + SLACK, np.uint8)
    compiled = kernel("parquet_values.unpacking", out.itemsize)
    return int(compiled(stored, pages.reshape(-1), entries, starts, values, body, levels, out))


def find_strings(data: Array, pages: Array) -> Array | None:
    """Where each entry of some dictionary pages begins, with its length, and where the last ends. The pages adjoin."""
    offsets = np.empty(int(pages[:, Page.VALUES].sum()) + 1, np.int64)
    if kernel("parquet_pages.delimiting")(data, pages.reshape(-1), offsets):
        return offsets
    return None

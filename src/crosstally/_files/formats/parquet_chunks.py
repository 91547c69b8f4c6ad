"""A column of Parquet, read without PyArrow: labels as small codes, and numbers and lists of scores as they lie.

PyArrow would expand each dictionary index to a value of eight bytes, which takes far longer than counting it.
"""

import zlib
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache, partial
from itertools import chain, pairwise

import numpy as np

from crosstally_kernels import parquet
from crosstally_kernels.keys import Keys, Layout
from crosstally_kernels.parquet import SLACK, ChunkField, Page

from ..._backends import require as require_backend
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.codes import Codes
from ..._inputs.columns import Stored, Values
from .parquet_pages import Pages, UnusualError, buffer
from .parquet_schema import Leaf

#: This many times as many codes as numbers are unpacked together.
_CODES_FOR_A_NUMBER = 4
_SMALL_PAGE = 2**10
_MOST_CODES = 2**16 - 1
#: More numbers than this in a dictionary, such as ids, are given as they are unless they can serve as their own codes.
_MOST_NUMBERED = 2**12
_INDICES = (parquet.PLAIN_DICTIONARY, parquet.RLE_DICTIONARY)
#: The codecs that are read here, as Parquet numbers them.
_UNCOMPRESSED = 0
_SNAPPY = 1
_GZIP = 2
_ZSTD = 6


class Form(Enum):
    """What a column is unpacked to."""

    LABELS = auto()
    #: Labels that may be too many to repay a dictionary.
    IDS = auto()
    #: Numbers of which none is missing.
    NUMBERS = auto()
    #: Floats, of which a missing one is NaN.
    SCORES = auto()


class ChunkReader:
    """Reads the chunks of one column, for one thread. Its labels keep their codes from one call to the next."""

    def __init__(self, leaf: Leaf, form: Form, name: str, piece_values: int) -> None:
        """It unpacks about `piece_values` numbers at a time."""
        self._leaf = leaf
        self._form = form
        self._as_codes = form in (Form.LABELS, Form.IDS)
        self._name = name
        self._piece_values = piece_values
        self._encoder = require_backend("numba")

    def length(self, chunks: Array, rows: Array) -> int:
        """The one number of values in a row of some chunks. They must also have the one type and codec."""
        first = chunks[0].tolist()
        codec = first[ChunkField.CODEC]
        found = chunks[:, [ChunkField.TYPE, ChunkField.CODEC]]
        if codec not in (_UNCOMPRESSED, _SNAPPY, _GZIP, _ZSTD) or (found != [self._leaf.type_number, codec]).any():
            raise UnusualError
        length = first[ChunkField.VALUES] // int(rows[0]) if self._leaf.has_lists else 1
        if not 0 < length <= parquet.MOST_VALUES or (chunks[:, ChunkField.VALUES] != rows * length).any():
            raise UnusualError
        return length

    def read(self, chunks: Array, length: int, pages: Iterator[Pages]) -> Iterator[Codes | Array]:
        """The rows, some pages at a time. This may raise after the first pieces.

        Numbers come without a dictionary, and lists as a table.
        """
        leaf = self._leaf
        codec = int(chunks[0, ChunkField.CODEC])
        first = next(pages)
        dictionaries = first.table[first.table[:, Page.KIND] == parquet.DICTIONARY]
        sizes = np.zeros(len(chunks) + 1, np.int64)
        sizes[dictionaries[:, Page.CHUNK] + 1] = dictionaries[:, Page.VALUES]
        entries_of = cache(partial(self._entries, _inflated(first.stored, dictionaries, codec), dictionaries))
        are_bools = leaf.stored.kind == "b"
        if are_bools:
            sizes[1:] = 2
        starts = sizes.cumsum()
        values = parquet.Values(leaf.highest_level, length * leaf.has_lists, are_bools)

        for stored, table in chain([first], pages):
            table = table[table[:, Page.KIND] != parquet.DICTIONARY]
            encodings = table[:, Page.ENCODING]
            are_indices = self._as_codes and bool(((encodings == _INDICES[0]) | (encodings == _INDICES[1])).all())
            entries, is_coded = (_bools(len(chunks), dictionaries), True) if are_bools else entries_of(are_indices)
            size = self._piece_values * (_CODES_FOR_A_NUMBER if is_coded or leaf.has_lists else 1)
            for piece in _in_pieces(table, size, length):
                out, nulls = _unpacked(stored, piece, codec, entries.values, starts, values)
                yield self._column(out, nulls, length, entries if is_coded else None)

    def _column(self, out: Array, nulls: int, length: int, entries: Codes | None) -> Codes | Array:
        """From unpacked values, which are codes if they have `entries`."""
        leaf = self._leaf
        # A float with all its bits set is a NaN. In a list, a null may stand for the whole row.
        are_nan = self._form is Form.SCORES and not leaf.has_lists
        if nulls and not are_nan and (entries is None or not self._as_codes):
            raise UnusualError
        if leaf.has_lists:
            return out.reshape(-1, length)
        if entries is None:
            return Codes(out.astype(leaf.dtype, copy=False))
        if leaf.stored.kind == "b" and not nulls:
            return Codes(out.view(bool))
        if nulls and entries.dictionary is None:
            return Codes(out, range(int(entries.values.max()) + 1))
        return Codes(out, entries.dictionary)

    def _entries(self, data: Array, pages: Array, may_be_coded: bool) -> tuple[Codes, bool]:
        """The entries of all the dictionaries with their slack, and whether equal ones have the same small code."""
        stored = self._leaf.stored
        rows = int(pages[:, Page.VALUES].sum())
        if may_be_coded and not rows:
            raise UnusualError
        if stored.kind == "O":
            if self._form is Form.IDS and pages[:, Page.VALUES].max(initial=0) > _MOST_NUMBERED:
                raise UnusualError
            if not may_be_coded or (offsets := parquet.find_strings(data, pages)) is None:
                raise UnusualError
            return _narrow(self._strings(data, offsets)), True
        if (pages[:, Page.VALUES] * stored.itemsize != pages[:, Page.SIZE]).any():
            raise UnusualError

        numbers = Codes(data[: (rows + SLACK // stored.itemsize) * stored.itemsize].view(stored))
        if not may_be_coded:
            return numbers, False
        codes = self._encoder.labels(Values(numbers.values[:rows].astype(self._leaf.dtype, copy=False)), self._name)
        if codes.dictionary is None and not 0 <= codes.values.min() <= codes.values.max() < _MOST_CODES:
            if pages[:, Page.VALUES].max() > _MOST_NUMBERED:
                return numbers, False
            codes = self._encoder.distinct(codes.values, self._name)
        return _narrow(codes), True

    def _strings(self, data: Array, offsets: Array) -> Codes:
        """The four bytes of each string's length are hashed with it."""

        def take(rows: Array) -> list[str]:
            try:
                return [bytes(data[offsets[row] + 4 : offsets[row + 1]]).decode() for row in rows.tolist()]
            except UnicodeDecodeError:
                raise UnusualError from None

        codes = self._encoder.text(lambda _: Stored(Keys(Layout.OFFSETS, offsets, (data,)), take), (), self._name)
        assert codes is not None
        return codes


def _bools(chunks: int, dictionaries: Array) -> Codes:
    """Bools have no dictionary, so each chunk is given one."""
    if len(dictionaries):
        raise UnusualError
    return Codes(np.resize(np.arange(2, dtype=np.uint8), 2 * chunks + SLACK), (False, True))


def _unpacked(
    stored: Array, pages: Array, codec: int, entries: Array, starts: Array, values: parquet.Values
) -> tuple[Array, int]:
    """The values of some data pages, and how many are null."""
    if codec not in (_UNCOMPRESSED, _SNAPPY):
        stored = _inflated(stored, pages, codec)
        pages[:, [Page.STORED_AT, Page.STORED_SIZE]] = pages[:, [Page.AT, Page.SIZE]]
    if codec != _SNAPPY:
        pages[:, Page.IS_COMPRESSED] = False
    size = int(pages[:, Page.VALUES].sum())
    out = buffer(size, entries.dtype)
    nulls = parquet.unpack(stored, pages, entries, starts, values, buffer(int(pages[:, Page.SIZE].max())), out)
    if nulls == parquet.UNUSUAL:
        raise UnusualError
    return out[:size], nulls


def _in_pieces(pages: Array, size: int, length: int) -> list[Array]:
    """Of about `size` values, in whole rows of that `length`. They are about equal, since a short one costs as much."""
    ends = pages[:, Page.VALUES].cumsum()
    total = int(ends[-1])
    pieces = round(total / size)
    if pieces <= 1:
        return [pages]
    whole = np.flatnonzero(ends % length == 0)
    cuts = whole[ends[whole].searchsorted([total * piece // pieces for piece in range(1, pieces + 1)])] + 1
    return [pages[start:stop] for start, stop in pairwise([0, *cuts.tolist()]) if start < stop]


def _inflated(stored: Array, pages: Array, codec: int) -> Array:
    """The bodies of the pages, end to end. This notes in their table where each lies."""
    sizes = pages[:, Page.SIZE]
    if codec == _UNCOMPRESSED:
        pages[:, Page.IS_COMPRESSED] = False
    ends = sizes.cumsum()
    pages[:, Page.AT] = ends - sizes
    total = int(ends[-1]) if len(ends) else 0
    if total > parquet.MOST_BYTES:
        raise UnusualError
    data = buffer(total)
    if codec in (_UNCOMPRESSED, _SNAPPY):
        if not parquet.inflate_snappy(stored, pages, data):
            raise UnusualError
    else:
        _inflate_each(stored.data, pages, data.data, codec)
    return data


def _narrow(codes: Codes) -> Codes:
    """In one or two bytes each, and with the slack."""
    if codes.dictionary is None:
        size = int(codes.values.max()) + 1
    else:
        size = len(codes.dictionary)
    if size > _MOST_CODES:
        raise UnusualError
    narrow = np.zeros(len(codes.values) + SLACK, np.uint8 if size < 256 else np.uint16)
    narrow[:-SLACK] = np.minimum(codes.values.astype(np.uint32), size)
    return Codes(narrow, codes.dictionary)


def _inflate_each(stored: memoryview, pages: Array, data: memoryview, codec: int) -> None:
    arrow = require("pyarrow", "files")
    inflate = _gunzipped
    if codec == _ZSTD:
        inflate = arrow.Codec("zstd").decompress
    # The dictionaries of one chunk after another are mostly the same few bytes.
    inflate_small = lru_cache(64)(inflate)
    columns = [Page.STORED_AT, Page.STORED_SIZE, Page.AT, Page.SIZE, Page.LEVEL_BYTES, Page.IS_COMPRESSED]
    try:
        for at, stored_size, to, size, levels, is_compressed in pages[:, columns].tolist():
            if levels:
                data[to : to + levels] = stored[at : at + levels]
            body = stored[at + levels : at + stored_size]
            if is_compressed and body:
                if size < _SMALL_PAGE:
                    content = inflate_small(bytes(body), size - levels)
                else:
                    content = inflate(body, size - levels)
                body = memoryview(content).cast("B")
            # This raises unless the lengths agree.
            data[to + levels : to + size] = body
    except (arrow.ArrowException, OSError, ValueError, zlib.error):
        raise UnusualError from None


def _gunzipped(body: memoryview, size: int) -> bytes:
    """PyArrow's codec does not say how many bytes it has written."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
    content = stream.decompress(body, size + 1)
    if not stream.eof or stream.unused_data:
        raise UnusualError
    return content

"""A flat column of Parquet, read without PyArrow: labels as small codes, and numbers as they lie.

PyArrow would expand each dictionary index to a value of eight bytes, which takes far longer than counting it.
"""

import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels import parquet
from crosstally_kernels.keys import Keys, Layout
from crosstally_kernels.parquet import SLACK, Page

from ..._backends import require as require_backend
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.codes import Codes
from ..._inputs.columns import Stored, Values
from ..locations.ranges import coalesced

#: A row group whose chunks take more bytes than this is left to PyArrow, which reads it a part at a time.
MOST_STORED_BYTES = 2**27
#: About this many codes are unpacked together, or a quarter as many numbers. They stay in the cache.
PIECE_ROWS = 2**22
#: Chunks that are this close are read together.
_GAP = 2**15
_SMALL_BUFFER = 2**17
_SMALL_PAGE = 2**10
_STORED_TYPES = {"BOOLEAN": "?", "INT32": "<i4", "INT64": "<i8", "FLOAT": "<f4", "DOUBLE": "<f8", "BYTE_ARRAY": "O"}
_ARROW_TYPES = {"bool": "?", "float": "f4", "double": "f8", "string": "O", "large_string": "O", "string_view": "O"}
_ARROW_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_MOST_CODES = 2**16 - 1
_INDICES = (parquet.PLAIN_DICTIONARY, parquet.RLE_DICTIONARY)


class UnusualError(Exception):
    """The chunks are damaged, or are written in a way that only PyArrow reads."""


class Chunk(NamedTuple):
    """What the footer says of a column in one row group."""

    start: int
    stored_size: int
    size: int
    rows: int
    #: Empty if only PyArrow can read it.
    codec: str

    @classmethod
    def of(cls, column: Any, rows: int, codec: str) -> "Chunk":
        first = column.data_page_offset
        dictionary = column.dictionary_page_offset
        start = first
        if dictionary is not None and 0 < dictionary < first:
            start = dictionary
        if column.num_values != rows or column.file_path:
            codec = ""
        return cls(start, column.total_compressed_size, column.total_uncompressed_size, rows, codec)


class Leaf(NamedTuple):
    """A column that has one bool, number or string a row."""

    #: The type in which its values are stored, and the one that they stand for. Strings are objects.
    stored: np.dtype[Any]
    dtype: np.dtype[Any]
    is_nullable: bool

    @classmethod
    def of(cls, column: Any, kind: Any) -> "Leaf | None":
        """From its description in Parquet's schema, and its Arrow type."""
        name = str(kind.value_type if require("pyarrow", "files").types.is_dictionary(kind) else kind)
        dtype = _ARROW_TYPES.get(name)
        if dtype is None or column.max_repetition_level or column.max_definition_level > 1:
            return None
        stored = _STORED_TYPES.get(column.physical_type)
        is_alike = stored is not None and np.dtype(stored).kind == np.dtype(dtype).kind.replace("u", "i")
        if not is_alike:
            return None
        return cls(np.dtype(stored), np.dtype(dtype), column.max_definition_level == 1)


def buffer(size: int, dtype: Any = np.uint8) -> Array:
    """Room for some items and the kernels' slack. New memory is slow to touch, so it comes from PyArrow's pool."""
    if size < _SMALL_BUFFER:
        return np.empty(size + SLACK, dtype)
    return np.frombuffer(require("pyarrow", "files").allocate_buffer((size + SLACK) * np.dtype(dtype).itemsize), dtype)


class StoredChunks(NamedTuple):
    """The bytes of some chunks, and where in those each begins."""

    data: Array
    starts: dict[Chunk, int]

    @classmethod
    def read(cls, file: Any, chunks: Iterable[Chunk]) -> "StoredChunks":
        """Those that the kernels can unpack."""
        size = file.size()
        usable = sorted(c for c in chunks if c.codec and 0 <= c.start < c.start + c.stored_size <= size)
        ranges = coalesced(((c.start, c.start + c.stored_size) for c in usable), _GAP)
        if (total := sum(stop - start for start, stop in ranges)) > MOST_STORED_BYTES:
            return cls(buffer(0), {})
        data = buffer(total)
        starts = {}
        at = 0
        for start, stop in ranges:
            file.seek(start)
            if file.readinto(data.data[at : at + stop - start]) != stop - start:
                return cls(data, {})
            while usable and usable[0].start + usable[0].stored_size <= stop:
                chunk = usable.pop(0)
                starts[chunk] = at + chunk.start - start
            at += stop - start
        return cls(data, starts)


class ChunkReader:
    """Reads the chunks of one column, for one thread. Its labels keep their codes from one call to the next."""

    def __init__(self, leaf: Leaf, as_codes: bool, name: str) -> None:
        self._leaf = leaf
        self._as_codes = as_codes
        self._name = name
        self._encoder = require_backend("numba")

    def read(self, chunks: list[Chunk], source: StoredChunks) -> Iterator[Codes]:
        """The rows, some pages at a time. Numbers come without a dictionary. This may raise after the first pieces."""
        codec = chunks[0].codec
        stored = source.data
        if any(chunk.codec != codec or chunk not in source.starts for chunk in chunks):
            raise UnusualError
        pages = _pages(chunks, source)
        is_dictionary = pages[:, Page.KIND] == parquet.DICTIONARY
        dictionaries = pages[is_dictionary]
        pages = pages[~is_dictionary]
        sizes = np.zeros(len(chunks) + 1, np.int64)
        if self._leaf.stored.kind == "b":
            if len(dictionaries):
                raise UnusualError
            sizes[1:] = 2
            coded = True
            entries = Codes(np.tile(np.arange(2, dtype=np.uint8), len(chunks)), (False, True))
        else:
            sizes[dictionaries[:, Page.CHUNK] + 1] = dictionaries[:, Page.VALUES]
            encodings = pages[:, Page.ENCODING]
            coded = self._as_codes and bool(((encodings == _INDICES[0]) | (encodings == _INDICES[1])).all())
            entries = self._entries(_inflated(stored, dictionaries, codec, adjoining=True), dictionaries, coded)
        starts = sizes.cumsum()
        for piece in _in_pieces(pages, PIECE_ROWS if coded else PIECE_ROWS // 4):
            yield self._unpacked(_inflated(stored, piece, codec), piece, entries, starts, coded)

    def _entries(self, data: Array, pages: Array, coded: bool) -> Codes:
        """The entries of all the dictionaries. If they are to be `coded`, equal ones get the same small integer."""
        stored = self._leaf.stored
        rows = int(pages[:, Page.VALUES].sum())
        if coded and not rows:
            raise UnusualError
        if stored.kind == "O":
            if not coded or (offsets := parquet.find_strings(data, pages)) is None:
                raise UnusualError
            return _narrow(self._strings(data, offsets))
        if (pages[:, Page.VALUES] * stored.itemsize != pages[:, Page.SIZE]).any():
            raise UnusualError
        values = data[: rows * stored.itemsize].view(stored)
        if not coded:
            return Codes(values)
        codes = self._encoder.labels(Values(values.astype(self._leaf.dtype, copy=False)), self._name)
        if codes.dictionary is None and not 0 <= codes.values.min() <= codes.values.max() < _MOST_CODES:
            codes = self._encoder.distinct(codes.values, self._name)
        return _narrow(codes)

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

    def _unpacked(self, data: Array, pages: Array, entries: Codes, starts: Array, coded: bool) -> Codes:
        rows = int(pages[:, Page.VALUES].sum())
        leaf = self._leaf
        dtype = entries.values.dtype
        out = buffer(rows, dtype)
        are_bools = leaf.stored.kind == "b"
        # A code with all its bits set is outside any dictionary.
        nulls = parquet.unpack(data, pages, entries.values, starts, leaf.is_nullable, are_bools, -1, out)
        if nulls == parquet.UNUSUAL or (nulls and not (coded and self._as_codes)):
            raise UnusualError
        if are_bools and not nulls:
            return Codes(out[:rows].view(bool))
        if not coded:
            return Codes(out[:rows].astype(leaf.dtype, copy=False))
        if nulls and entries.dictionary is None:
            return Codes(out[:rows], range(int(entries.values.max()) + 1))
        return Codes(out[:rows], entries.dictionary)


def _pages(chunks: list[Chunk], source: StoredChunks) -> Array:
    table = [(source.starts[c], source.starts[c] + c.stored_size, c.rows, c.size) for c in chunks]
    pages = parquet.find_pages(source.data, np.array(table, np.int64))
    if pages is None:
        raise UnusualError
    checked = pages[pages[:, Page.CHECKSUM] != parquet.ABSENT]
    for at, size, checksum in checked[:, [Page.STORED_AT, Page.STORED_SIZE, Page.CHECKSUM]].tolist():
        if zlib.crc32(source.data.data[at : at + size]) != checksum % 2**32:
            raise UnusualError
    return pages


def _in_pieces(pages: Array, rows: int) -> list[Array]:
    """The pieces are about equal, since a short one would cost as much as any."""
    ends = pages[:, Page.VALUES].cumsum()
    total = int(ends[-1])
    pieces = max(1, round(total / rows))
    cuts = ends.searchsorted([total * piece // pieces for piece in range(1, pieces + 1)]) + 1
    return [pages[start:stop] for start, stop in pairwise([0, *cuts.tolist()]) if start < stop]


def _inflated(stored: Array, pages: Array, codec: str, adjoining: bool = False) -> Array:
    """The bodies of the pages. This notes in their table where each lies."""
    sizes = pages[:, Page.SIZE]
    if codec == "UNCOMPRESSED":
        pages[:, Page.IS_COMPRESSED] = False
        if not adjoining and (sizes == pages[:, Page.STORED_SIZE]).all():
            pages[:, Page.AT] = pages[:, Page.STORED_AT]
            return stored
    ends = sizes.cumsum()
    pages[:, Page.AT] = ends - sizes
    total = int(ends[-1]) if len(ends) else 0
    if total > parquet.MOST_BYTES:
        raise UnusualError
    data = buffer(total)
    if codec in ("UNCOMPRESSED", "SNAPPY"):
        if not parquet.inflate_snappy(stored, pages, data):
            raise UnusualError
    else:
        _inflate_each(stored.data, pages, data.data, codec)
    return data


def _narrow(codes: Codes) -> Codes:
    if codes.dictionary is None:
        size = int(codes.values.max()) + 1
    else:
        size = len(codes.dictionary)
    if size > _MOST_CODES:
        raise UnusualError
    dtype = np.uint8 if size < 256 else np.uint16
    return Codes(np.minimum(codes.values.astype(np.uint32), size).astype(dtype), codes.dictionary)


def _inflate_each(stored: memoryview, pages: Array, data: memoryview, codec: str) -> None:
    arrow = require("pyarrow", "files")
    inflate = _gunzipped
    if codec == "ZSTD":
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

"""A flat column of Parquet, read without PyArrow: labels as small codes, and numbers as they lie.

PyArrow would expand each dictionary index to a value of eight bytes, which takes far longer than counting it.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels import parquet
from crosstally_kernels.keys import Keys, Layout
from crosstally_kernels.parquet import SLACK, Page

from ..._backends import Backend
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.codes import Codes
from ..._inputs.columns import Stored, Values

CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD", "GZIP")
#: A column chunk that is stored in more bytes than this is left to PyArrow, which reads it a part at a time.
MOST_CHUNK_BYTES = 2**26
#: Pages are unpacked together until they fill this many bytes, which stay in the cache.
PIECE_BYTES = 2**21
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
    codec: str

    @classmethod
    def of(cls, column: Any, rows: int) -> "Chunk":
        first, dictionary = column.data_page_offset, column.dictionary_page_offset
        start = dictionary if dictionary is not None and 0 < dictionary < first else first
        codec = column.compression if column.num_values == rows and not column.file_path else ""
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
        return cls(np.dtype(stored), np.dtype(dtype), column.max_definition_level == 1) if is_alike else None


class ChunkReader:
    """Reads the chunks of one column, for one thread. `read_into` fills a buffer from a position in the file."""

    def __init__(
        self, leaf: Leaf, as_codes: bool, read_into: Callable[[int, Array], None], encoder: Backend, name: str
    ) -> None:
        self._leaf, self._as_codes, self._read_into = leaf, as_codes, read_into
        self._encoder, self._name = encoder, name
        self._buffers: dict[str, Array] = {}

    def read(self, chunks: list[Chunk]) -> Iterator[Codes]:
        """The rows, some pages at a time. Numbers come without a dictionary. This may raise after the first pieces."""
        codec = chunks[0].codec
        if codec not in CODECS or any(c.codec != codec or not 0 < c.stored_size <= MOST_CHUNK_BYTES for c in chunks):
            raise UnusualError
        stored, pages = self._pages(chunks)
        is_dictionary = pages[:, Page.KIND] == parquet.DICTIONARY
        dictionaries, pages = pages[is_dictionary], pages[~is_dictionary]
        sizes = np.zeros(len(chunks) + 1, np.int64)
        if self._leaf.stored.kind == "b":
            if len(dictionaries):
                raise UnusualError
            sizes[1:], coded = 2, True
            entries = Codes(np.tile(np.arange(2, dtype=np.uint8), len(chunks)), (False, True))
        else:
            sizes[dictionaries[:, Page.CHUNK] + 1] = dictionaries[:, Page.VALUES]
            encodings = pages[:, Page.ENCODING]
            coded = self._as_codes and bool(((encodings == _INDICES[0]) | (encodings == _INDICES[1])).all())
            entries = self._entries(self._inflated(stored, dictionaries, codec, adjoining=True), dictionaries, coded)
        starts, ends = sizes.cumsum(), pages[:, Page.VALUES].cumsum() * entries.values.itemsize
        # The last piece may be half as long again, since a short one would cost as much as any.
        pieces = max(1, round(ends[-1] / PIECE_BYTES / self._leaf.stored.itemsize ** (not coded)))
        for piece in np.split(pages, np.unique(ends.searchsorted(np.arange(1, pieces) * ends[-1] / pieces)) + 1):
            if len(piece):
                yield self._unpacked(self._inflated(stored, piece, codec), piece, entries, starts, coded)

    def _buffer(self, purpose: str, size: int) -> Array:
        """New memory is slow to touch, so each buffer serves again."""
        if len(self._buffers.get(purpose, ())) < size + SLACK:
            self._buffers[purpose] = np.empty(size + size // 8 + SLACK, np.uint8)
        return self._buffers[purpose][: size + SLACK]

    def _pages(self, chunks: list[Chunk]) -> tuple[Array, Array]:
        """The stored bytes of the chunks, end to end, and the table of their pages."""
        stored, table, at = self._buffer("stored", sum(chunk.stored_size for chunk in chunks)), [], 0
        for chunk in chunks:
            self._read_into(chunk.start, stored[at : at + chunk.stored_size])
            table.append((at, at + chunk.stored_size, chunk.rows, chunk.size))
            at += chunk.stored_size
        pages = parquet.find_pages(stored, np.array(table, np.int64))
        if pages is None:
            raise UnusualError
        checked = pages[pages[:, Page.CHECKSUM] != parquet.ABSENT]
        for at, size, checksum in checked[:, [Page.STORED_AT, Page.STORED_SIZE, Page.CHECKSUM]].tolist():
            if zlib.crc32(stored.data[at : at + size]) != checksum % 2**32:
                raise UnusualError
        return stored, pages

    def _inflated(self, stored: Array, pages: Array, codec: str, adjoining: bool = False) -> Array:
        """The bodies of the pages. This notes in their table where each lies."""
        sizes = pages[:, Page.SIZE]
        if codec == "UNCOMPRESSED":
            pages[:, Page.IS_COMPRESSED] = False
            if not adjoining and (sizes == pages[:, Page.STORED_SIZE]).all():
                pages[:, Page.AT] = pages[:, Page.STORED_AT]
                return stored
        ends = sizes.cumsum()
        pages[:, Page.AT], total = ends - sizes, int(ends[-1]) if len(ends) else 0
        if total > parquet.MOST_BYTES:
            raise UnusualError
        data = self._buffer("inflated", total)
        if codec in ("UNCOMPRESSED", "SNAPPY"):
            if not parquet.inflate_snappy(stored, pages, data):
                raise UnusualError
        else:
            _inflate_each(stored.data, pages, data.data, codec)
        return data

    def _entries(self, data: Array, pages: Array, coded: bool) -> Codes:
        """The entries of all the dictionaries. If they are to be `coded`, equal ones get the same small integer."""
        stored, rows = self._leaf.stored, int(pages[:, Page.VALUES].sum())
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
            return Codes(values.copy())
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
        rows, leaf, dtype = int(pages[:, Page.VALUES].sum()), self._leaf, entries.values.dtype
        out, are_bools = np.empty(rows + SLACK, dtype), leaf.stored.kind == "b"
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


def _narrow(codes: Codes) -> Codes:
    size = int(codes.values.max()) + 1 if codes.dictionary is None else len(codes.dictionary)
    if size > _MOST_CODES:
        raise UnusualError
    dtype = np.uint8 if size < 256 else np.uint16
    return Codes(np.minimum(codes.values.astype(np.uint32), size).astype(dtype), codes.dictionary)


def _inflate_each(stored: memoryview, pages: Array, data: memoryview, codec: str) -> None:
    arrow = require("pyarrow", "files")
    inflate = arrow.Codec("zstd").decompress if codec == "ZSTD" else _gunzipped
    columns = [Page.STORED_AT, Page.STORED_SIZE, Page.AT, Page.SIZE, Page.LEVEL_BYTES, Page.IS_COMPRESSED]
    try:
        for at, stored_size, to, size, levels, is_compressed in pages[:, columns].tolist():
            if levels:
                data[to : to + levels] = stored[at : at + levels]
            body = stored[at + levels : at + stored_size]
            if is_compressed and body:
                body = memoryview(inflate(body, size - levels)).cast("B")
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

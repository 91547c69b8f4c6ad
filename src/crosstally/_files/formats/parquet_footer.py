"""What the footer of a Parquet file says, which PyArrow reads."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..._core.extras import require
from ..locations.opening import arrow_errors, arrow_file, open_for_arrow
from ..locations.ranges import Fetched
from ..request import Source
from .parquet_chunks import Chunk, Leaf

#: The footer of a file in a store is kept, to save requests, if it is no larger than this.
_KEPT_FOOTER_BYTES = 2**19
#: Early releases of Arrow compressed pages that they marked as plain. A file without a writer may be from those.
_WRONG_ABOUT_CODECS = re.compile(r"$|parquet-cpp\S* version [012]\.")
_FIRST_READ = 2**16
#: Those that the kernels' reader knows, by their numbers as Thrift writes them.
_CODECS = {b"\0": "UNCOMPRESSED", b"\2": "SNAPPY", b"\4": "GZIP", b"\14": "ZSTD"}
#: In Thrift's compact form, 0x15 says that the next field is there and is an int32. A page's header begins with its
#: type and two sizes, and the fourth field is the checksum.
_CHECKSUMMED_PAGE = re.compile(rb"(?:\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")


def _tail(file: Any) -> bytes:
    """The end of the file, with all of its footer."""
    size = file.size()
    tail: bytes = file.read_at(min(size, _FIRST_READ), max(size - _FIRST_READ, 0))
    length = int.from_bytes(tail[-8:-4], "little") + 8
    if len(tail) < length <= size and tail.endswith(b"PAR1"):
        return bytes(file.read_at(length, size - length))
    return tail


def _parsed(tail: bytes) -> Any:
    """A ``ParquetFile`` that has no rows to read."""
    arrow = require("pyarrow", "files")
    parquet = require("pyarrow.parquet", "files")
    try:
        return parquet.ParquetFile(arrow.BufferReader(tail))
    except arrow.ArrowNotImplementedError:
        # The Arrow schema that Polars stores beside Parquet's own has 128-bit integers, so it is hidden.
        return parquet.ParquetFile(arrow.BufferReader(tail.replace(b"ARROW:schema", b"ARROW:hidden")))


def _codecs(tail: bytes, name: str, groups: int) -> list[str]:
    """Of each chunk of a flat column, or "" where that is in doubt. Asked for an unknown one, PyArrow ends the process.

    In Thrift's compact form, the codec is a small int32 between the column's path and an int64.
    """
    footer = tail[-int.from_bytes(tail[-8:-4], "little") - 8 :]
    path = b"\x19\x18" + bytes([min(len(name.encode()), 255)]) + name.encode()
    found = re.findall(re.escape(path) + rb"\x15(.)\x16", footer, re.DOTALL)
    if len(found) == groups:
        return [_CODECS.get(each, "") for each in found]
    return [""] * groups


class _NotReadError(Exception):
    pass


class _Unread(io.RawIOBase):
    """A file that has nothing but its size."""

    def __init__(self, size: int) -> None:
        self._size = size

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        raise _NotReadError


def _check_chunks(metadata: Any, size: int, columns: list[int]) -> None:
    """Asked about a damaged chunk, PyArrow ends the process. While it plans to read them, it raises instead."""
    file = require("pyarrow.parquet", "files").ParquetFile(_Unread(size), metadata=metadata, pre_buffer=True)
    with suppress(_NotReadError):
        next(file.reader.iter_batches(1, range(metadata.num_row_groups), columns, use_threads=False), None)


class Footer:
    """Only what is needed of it is kept, since a table may have thousands of files with thousands of columns."""

    def __init__(self, source: Source) -> None:
        self.source = source
        #: For a file in a store: the open file, and all of its footer.
        self._kept: tuple[Any, Any] | None = None
        with arrow_errors(source, "Parquet"):
            file = open_for_arrow(source)
            self._size = file.size()
            self._tail = _tail(file)
            parsed = _parsed(self._tail)
            self._metadata = metadata = parsed.metadata
            self._is_polars = metadata.created_by.startswith("Polars")
            self.stored_schema = parsed.schema_arrow
            self._groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
            self.paths: list[str] = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
            self.schema = self.as_read(self.stored_schema)
        if source.store and metadata.serialized_size <= _KEPT_FOOTER_BYTES:
            self._kept = file, metadata
        self.rows: list[int] = [group.num_rows for group in self._groups]
        #: For the paths that `keep` was given: their chunks, and if they are flat, their types.
        self.chunks: dict[str, list[Chunk]] = {}
        self.leaves: dict[str, Leaf] = {}

    def keep(self, paths: Sequence[str]) -> None:
        """Forget all but these columns."""
        with arrow_errors(self.source, "Parquet"):
            _check_chunks(self._metadata, self._size, list(map(self.paths.index, paths)))
            for path in paths:
                at = self.paths.index(path)
                columns = [group.column(at) for group in self._groups]
                codecs = _codecs(self._tail, path, len(columns))
                described = self._metadata.schema.column(at)
                is_sound = {column.physical_type for column in columns} == {described.physical_type}
                if not is_sound or _WRONG_ABOUT_CODECS.match(self._metadata.created_by):
                    codecs = [""] * len(columns)
                self.chunks[path] = list(map(Chunk.of, columns, self.rows, codecs))
                is_its_own = self.paths.count(path) == self.schema.names.count(path) == 1
                if is_its_own and (leaf := Leaf.of(described, self.schema.field(path).type)):
                    self.leaves[path] = leaf
        self._metadata = None
        self._groups = []
        self._tail = b""

    def as_read(self, schema: Any) -> Any:
        """For the file or one of its batches. Polars writes Int128 as 16 bytes, which are those of a decimal."""
        arrow = require("pyarrow", "files")
        if not self._is_polars or arrow.binary(16) not in schema.types:
            return schema
        return arrow.schema([f.with_type(arrow.decimal128(38)) if f.type == arrow.binary(16) else f for f in schema])

    def has_checksums(self) -> bool:
        """Whether its first page has one, which the footer does not say."""
        with arrow_file(self.source, "Parquet") as file:
            _check_chunks(self._metadata, self._size, [0])
            first = next((group.column(0) for group in self._groups if group.num_rows), None)
            return first is not None and _CHECKSUMMED_PAGE.match(file.read_at(20, first.data_page_offset)) is not None

    @contextmanager
    def opened(self, groups: Sequence[int]) -> Iterator[Any]:
        """The file, to read some row groups. From a store, their chunks are fetched at once."""
        with arrow_errors(self.source, "Parquet"):
            if not self.source.store:
                with open_for_arrow(self.source) as file:
                    yield file
                return
            chunks = [own[group] for own in self.chunks.values() for group in groups]
            if self._kept:
                file = self._kept[0]
            else:
                file = open_for_arrow(self.source)
            yield Fetched(file, [(chunk.start, chunk.start + chunk.stored_size) for chunk in chunks])

    def metadata(self) -> Any:
        if self._kept:
            return self._kept[1]
        with arrow_file(self.source, "Parquet") as file:
            return _parsed(_tail(file)).metadata

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

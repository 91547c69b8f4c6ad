"""What the footer of a Parquet file says. PyArrow reads its schema and its rows, and a kernel lists its chunks."""

import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.parquet import SLACK, find_chunks

from ..._core.errors import InputError
from ..._core.extras import require
from ..._core.types import Array
from ..locations.opening import arrow_errors, arrow_file, open_for_arrow
from ..locations.ranges import Fetched
from ..request import Source, has_changed
from .parquet_schema import Schema

#: The footer of a file in a store is kept, to save requests, if it is no larger than this.
_KEPT_FOOTER_BYTES = 2**19
_SMALL_FOOTER_BYTES = 2**15
_FIRST_READ = 2**16
#: After the footer come its length and the format's name.
_ENDING_BYTES = 8
#: In Thrift's compact form, 0x15 says that the next field is there and is an int32. A page's header begins with its
#: type and two sizes, and the fourth field is the checksum.
_CHECKSUMMED_PAGE = re.compile(rb"(?:\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")


def _tail(file: Any) -> bytes:
    """The footer and what follows it; or if there is none, the end of the file."""
    size = file.size()
    tail: bytes = file.read_at(min(size, _FIRST_READ), max(size - _FIRST_READ, 0))
    length = int.from_bytes(tail[-_ENDING_BYTES:-4], "little") + _ENDING_BYTES
    if len(tail) < length <= size and tail.endswith(b"PAR1"):
        return bytes(file.read_at(length, size - length))
    return tail[-length:]


def _stamp(source: Source) -> tuple[int, ...]:
    found = os.stat(source.path)  # noqa: PTH116 - a Path for each of thousands of files takes longer than this call
    return found.st_size, found.st_mtime_ns


def open_reader(file: Any, **options: Any) -> Any:
    """This is the reader within a ``ParquetFile``, whose own module imports the clients of three clouds."""
    reader = require("pyarrow._parquet", "files").ParquetReader()
    reader.open(file, arrow_extensions_enabled=True, **options)
    return reader


def _parsed(tail: bytes) -> Any:
    """A reader that has no rows to read."""
    arrow = require("pyarrow", "files")
    try:
        return open_reader(arrow.BufferReader(tail))
    except arrow.ArrowNotImplementedError:
        # The Arrow schema that Polars stores beside Parquet's own has 128-bit integers, so it is hidden.
        return open_reader(arrow.BufferReader(tail.replace(b"ARROW:schema", b"ARROW:hidden")))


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


class Footer:
    """Little of it is kept, since a table may have thousands of files with thousands of columns."""

    def __init__(self, source: Source, like: Schema | None = None, room: int = 0) -> None:
        """It shares the schema that it is `like`, if its own is the same. A small tail is kept if there is `room`."""
        self.source = source
        self._tail = b""
        #: For a file in a store, the open file. For any other, what would show that it has changed.
        self._file: Any = None
        self._stamp: tuple[int, ...] = ()
        with arrow_errors(source, "Parquet"):
            stamp = () if source.store else _stamp(source)
            file = open_for_arrow(source)
            self.size: int = file.size()
            tail = _tail(file)
            reader = _parsed(tail)
            self.schema: Schema = Schema.of(reader, like)
            metadata = reader.metadata
            self.rows: list[int] = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        if min(self.rows, default=0) < 0 or sum(self.rows) >= 2**62:
            raise InputError(f"{source} is corrupt: its footer has impossible numbers of rows.")
        self._chunks: dict[tuple[int, ...], Array] = {}
        self._checksum = zlib.crc32(tail)
        if source.store and len(tail) <= _KEPT_FOOTER_BYTES:
            self._file = file
            self._tail = tail
        elif len(tail) <= min(room, _SMALL_FOOTER_BYTES):
            self._stamp = stamp
            self._tail = tail

    @property
    def kept_bytes(self) -> int:
        return len(self._tail)

    def _read_again(self) -> bytes:
        if self._tail:
            return self._tail
        with arrow_file(self.source, "Parquet") as file:
            tail = _tail(file)
        if zlib.crc32(tail) != self._checksum:
            raise has_changed(self.source.name)
        return tail

    def chunks(self, columns: tuple[int, ...]) -> Array:
        """As `find_chunks` gives them. The parts of a file ask for the same, so it is remembered."""
        if columns not in self._chunks:
            footer = np.frombuffer(self._read_again()[:-_ENDING_BYTES] + bytes(SLACK), np.uint8)
            self._chunks[columns] = find_chunks(footer, len(self.rows), self.schema.width, columns)
        return self._chunks[columns]

    def metadata(self, columns: Sequence[int]) -> Any:
        """PyArrow's whole account of it, in which the chunks of these columns are safe to ask about."""
        with arrow_errors(self.source, "Parquet"):
            metadata = _parsed(self._read_again()).metadata
            # Asked about a damaged chunk, PyArrow ends the process. While it plans to read them, it raises instead.
            reader = open_reader(_Unread(self.size), metadata=metadata, pre_buffer=True)
            with suppress(_NotReadError):
                next(reader.iter_batches(1, range(len(self.rows)), columns, use_threads=False), None)
            # The reader keeps that error, whose frames keep the reader and our callers' rows, unseen by Python's gc.
            del reader
        return metadata

    def has_checksums(self) -> bool:
        """Whether its first page has one, which the footer does not say."""
        first = next((group for group, rows in enumerate(self.rows) if rows), None)
        if first is None:
            return False
        start = self.metadata([0]).row_group(first).column(0).data_page_offset
        with arrow_file(self.source, "Parquet") as file:
            return _CHECKSUMMED_PAGE.match(file.read_at(20, start)) is not None

    @contextmanager
    def opened(self, ranges: Sequence[Sequence[int]]) -> Iterator[Any]:
        """The file. From a store, the `ranges` of its bytes are fetched at once."""
        with arrow_errors(self.source, "Parquet"):
            if self._file:
                yield Fetched(self._file, ranges)
            elif self.source.store:
                yield Fetched(open_for_arrow(self.source), ranges)
            else:
                with open_for_arrow(self.source) as file:
                    if self._stamp and self._stamp != _stamp(self.source):
                        raise has_changed(self.source.name)
                    yield file

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None, "_tail": b"", "_stamp": ()}


class RowGroups(NamedTuple):
    """Some of one file's, each of which has rows."""

    footer: Footer
    groups: list[int]

    @classmethod
    def all_of(cls, footer: Footer) -> "RowGroups":
        return cls(footer, [group for group, rows in enumerate(footer.rows) if rows])

    @property
    def rows(self) -> int:
        return sum(map(self.footer.rows.__getitem__, self.groups))

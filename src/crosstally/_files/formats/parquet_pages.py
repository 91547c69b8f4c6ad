"""The stored bytes of Parquet's column chunks, and the pages in them. Short chunks are read many at a time."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels import parquet
from crosstally_kernels.parquet import SLACK, ChunkField, Page

from ..._core.extras import require
from ..._core.types import Array
from ..locations.ranges import coalesced
from .parquet_footer import RowGroups

#: Chunks that are this close are read together.
_GAP = 2**14
_SMALL_BUFFER = 2**17


class UnusualError(Exception):
    """The chunks are damaged, or are written in a way that only PyArrow reads."""


class Pages(NamedTuple):
    stored: Array
    #: A row for each, as `Page` lays down.
    table: Array


def buffer(size: int, dtype: Any = np.uint8) -> Array:
    """Room for some items and the kernels' slack. New memory is slow to touch, so it comes from PyArrow's pool."""
    if size < _SMALL_BUFFER:
        return np.empty(size + SLACK, dtype)
    memory = require("pyarrow", "files").allocate_buffer((size + SLACK) * np.dtype(dtype).itemsize)
    items: Array = np.frombuffer(memory, dtype)
    return items


def first_page(data_page: Any, dictionary_page: Any) -> Array:
    """Where chunks begin, from the offsets that a footer gives. That of a dictionary is 0 if there is none."""
    return np.asarray(np.where((dictionary_page > 0) & (dictionary_page < data_page), dictionary_page, data_page))


def ranges_of(files: Sequence[RowGroups], chunks: Array) -> Array | None:
    """The start and the stop of each chunk of each row group. None unless all of them lie in their files."""
    starts = first_page(chunks[..., ChunkField.FIRST_DATA_PAGE], chunks[..., ChunkField.DICTIONARY_PAGE])
    sizes = chunks[..., ChunkField.STORED_SIZE]
    room = np.array([[footer.size] for footer, groups in files for _ in groups]) - starts
    if ((starts < 0) | (sizes <= 0) | (sizes > room) | (chunks[..., ChunkField.IS_ELSEWHERE] != 0)).any():
        return None
    return np.stack([starts, starts + sizes], axis=-1)


def _read(file: Any, start: int, target: memoryview) -> None:
    # Each call lets other threads take the interpreter, which costs more than a copy of a short range.
    if len(target) < _SMALL_BUFFER and len(content := file.read_at(len(target), start)) == len(target):
        target[:] = content
        return
    file.seek(start)
    if file.readinto(target) != len(target):
        raise UnusualError


def _found(stored: Array, chunks: Array, is_cut_off: bool = False) -> Array:
    """As `find_pages`, and with the checksums verified."""
    table = parquet.find_pages(stored, chunks, is_cut_off)
    if table is None:
        raise UnusualError
    checked = table[table[:, Page.CHECKSUM] != parquet.ABSENT]
    for at, size, checksum in checked[:, [Page.STORED_AT, Page.STORED_SIZE, Page.CHECKSUM]].tolist():
        if zlib.crc32(stored.data[at : at + size]) != checksum % 2**32:
            raise UnusualError
    return table


class ShortChunks:
    """Those of some row groups and some columns, which are read at once."""

    def __init__(self, files: Sequence[RowGroups], chunks: Array, ranges: Array) -> None:
        # With the files end to end, a chunk has one offset. The space between two files keeps their ranges apart.
        bases = np.cumsum([0, *(footer.size + 2 * _GAP for footer, _ in files)])
        ranges = ranges + bases[:-1].repeat([len(groups) for _, groups in files])[:, None, None]
        joined = np.array(coalesced(ranges.reshape(-1, 2).tolist(), _GAP))
        places = np.append(0, np.diff(joined).cumsum())
        self._stored = buffer(int(places[-1]))

        owned = pairwise(joined[:, 0].searchsorted(bases).tolist())
        for (footer, _), base, (first, last) in zip(files, bases.tolist(), owned, strict=False):
            own = (joined[first:last] - base).tolist()
            with footer.opened(own) as file:
                for (start, stop), at in zip(own, places[first:last].tolist(), strict=True):
                    _read(file, start, self._stored.data[at : at + stop - start])

        within = joined[:, 0].searchsorted(ranges[..., :1], "right") - 1
        if (ranges > joined[within, 1]).any():
            raise UnusualError
        amounts = chunks[..., [ChunkField.VALUES, ChunkField.SIZE]]
        self._chunks = np.concatenate([ranges - joined[within, 0] + places[within], amounts], axis=-1)

    def pages(self, column: int, length: int) -> Iterator[Pages]:
        yield Pages(self._stored, _found(self._stored, np.ascontiguousarray(self._chunks[:, column])))


class LongChunks:
    """Those of one row group, each of which is read about so many bytes at a time."""

    def __init__(self, file: Any, chunks: Array, ranges: Array, step: int) -> None:
        self._file = file
        self._chunks = chunks
        self._ranges = ranges
        self._step = step

    def pages(self, column: int, length: int) -> Iterator[Pages]:
        """Each time, whole rows of `length` values."""
        first, stop = self._ranges[column].tolist()
        values, size = self._chunks[column, [ChunkField.VALUES, ChunkField.SIZE]].tolist()
        start = first
        step = self._step
        while start < stop:
            stored = buffer(taken := min(step, stop - start))
            _read(self._file, start, stored.data[:taken])
            table = _found(stored, np.array([[0, taken, values, size]]), is_cut_off=start + taken < stop)
            is_data = table[:, Page.KIND] != parquet.DICTIONARY
            ends = (table[:, Page.VALUES] * is_data).cumsum()
            whole = np.flatnonzero((ends % length == 0) & is_data)
            if not len(whole) and step < min(stop - start, parquet.MOST_BYTES):
                step *= 2
                continue
            if not len(whole) or ends[-1] > values or (start > first and not is_data[0]):
                raise UnusualError

            table = table[: whole[-1] + 1]
            start += int(table[-1, Page.STORED_AT] + table[-1, Page.STORED_SIZE])
            values -= int(ends[whole[-1]])
            size -= int(table[:, Page.SIZE].sum())
            yield Pages(stored, table)

"""Some ranges of a file in a store, fetched ahead. Neighbours share a request, which costs about a megabyte."""

import io
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

#: The requests that are made side by side.
REQUESTS = 16
#: Ranges this close are fetched together, up to the second in one request. Beyond the third, none are fetched ahead.
_GAP = 2**20
_MOST_IN_ONE = 2**25
_MOST_IN_ALL = 2**27


def coalesced(ranges: Iterable[Sequence[int]], gap: int) -> list[tuple[int, int]]:
    """The ranges in order, with those joined that are no more than `gap` apart."""
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(map(tuple, ranges)):
        if joined and start - joined[-1][1] <= gap and stop - joined[-1][0] <= _MOST_IN_ONE:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
    return joined


class Fetched(io.RawIOBase):
    """A file that answers from memory where it can. `file` is PyArrow's, and a range is a start and a stop."""

    def __init__(self, file: Any, ranges: Iterable[Sequence[int]]) -> None:
        self._file = file
        self._position = 0
        joined = coalesced((each for each in ranges if 0 <= each[0] < each[1] <= file.size()), _GAP)
        if sum(stop - start for start, stop in joined) > _MOST_IN_ALL:
            joined = []
        self._starts = [start for start, _ in joined]
        with ThreadPoolExecutor(REQUESTS, "crosstally") as pool:
            self._contents = list(pool.map(lambda ends: file.read_at(ends[1] - ends[0], ends[0]), joined))

    def size(self) -> int:
        return int(self._file.size())

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size())[whence]
        return self._position

    def read_at(self, size: int, start: int) -> bytes:
        self.seek(start)
        return self.read(size)

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        at = bisect_right(self._starts, self._position) - 1
        if at >= 0:
            content = memoryview(self._contents[at])[self._position - self._starts[at] :]
        else:
            content = memoryview(b"")
        if len(content) < len(target):
            content = memoryview(self._file.read_at(len(target), self._position))
        size = min(len(content), len(target))
        target[:size] = content[:size]
        self._position += size
        return size

"""Where the header of delimited text is, and what separates its cells."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ..fields import Names, matches
from ..request import Reading
from .records import Dialect, closes_properly

#: The header is looked for in this many lines.
HEADER_LINES = 100
_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    separator: str
    #: The lines above it, and its own.
    above: int
    height: int
    names: list[str]
    #: Some of the rows that follow.
    below: list[list[str]]

    def is_whole(self, lines: Sequence[str]) -> bool:
        """False if a name opens a quote that is not closed, or is closed only by a quote of a later row."""
        if self.height <= 1 and not "".join(self.names).endswith(("\n", "\r")):
            return True
        return closes_properly(lines[self.above : self.above + self.height], Dialect(self.separator, 0, True))

    @property
    def columns(self) -> list[str]:
        """The names, after an empty one if the rows begin with R's row names, above which it writes nothing."""
        rows = self.below[:-1] or self.below
        longer = all(len(row) == len(self.names) + 1 for row in rows) and any(row[-1].strip() for row in rows)
        if longer and len({row[0] for row in rows}) == len(rows):
            return ["", *self.names]
        return self._trimmed(rows)

    def _trimmed(self, rows: list[list[str]]) -> list[str]:
        """The names, without the empty ones that a last separator leaves over rows that lack it."""
        width = max(map(len, rows), default=len(self.names))
        if not "".join(self.names[width:]).strip():
            return self.names[:width]
        return self.names


def numbered_columns(lines: Sequence[str], reading: Reading) -> Header:
    """For text without a header: the separator that cuts most lines alike, and the columns' numbers from 1."""

    def shape(separator: str) -> tuple[bool, int, int]:
        quoting: Any = csv.QUOTE_NONE if reading.quotes is False else csv.QUOTE_MINIMAL
        widths: Counter[int] = Counter()
        for line in filter(str.strip, lines):
            reader = csv.reader([line.rstrip(" \r\n")], delimiter=separator, skipinitialspace=True, quoting=quoting)
            with suppress(csv.Error):
                widths[len(next(reader))] += 1
        width, times = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        return width > 1, times, width

    separator = reading.separator or max(_SEPARATORS, key=shape)
    return Header(separator, 0, 0, [str(number + 1) for number in range(shape(separator)[2])], [])


def find_header(lines: Sequence[str], wanted: Sequence[str], reading: Reading) -> Header:
    """The first line that names the columns, under any separator. Failing that, the likeliest, for the message."""

    quotes = reading.quotes is not False
    separators = reading.separator or _SEPARATORS

    def candidate(above: int, separator: str, rows: int) -> Header:
        # Each line is read on its own merits, since a title may open a quote that it never closes.
        quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
        reader = csv.reader(
            lines[above : above + 2 * HEADER_LINES], delimiter=separator, skipinitialspace=True, quoting=quoting
        )
        header = Header(separator, above, 0, [], [])
        with suppress(csv.Error):
            names = next(reader, [])
            header = Header(separator, above, reader.line_num, names, [])
            header.below.extend(row for row in islice(reader, rows) if "".join(row).strip())
        return header

    filled = [above for above, line in enumerate(lines[:HEADER_LINES]) if line.strip()]
    broken = None
    for above in filled:
        for separator in separators:
            names = Names(candidate(above, separator, 0).names)
            if all(matches(name, names) for name in wanted):
                header = candidate(above, separator, HEADER_LINES)
                at = [matches(name, names)[0] for name in wanted]
                others = [row for row in header.below if row != header.names and len(row) == len(header.names)]
                # Below other lines, a "header" whose names recur as values is itself data.
                if above == filled[0] or not any(row[i] == header.names[i] for row in others for i in at):
                    if header.is_whole(lines):
                        return header
                    broken = broken or header
    if broken:
        return broken

    def likeness(header: Header) -> tuple[bool, int]:
        fits = len(header.names) > 1 and all(map(str.strip, header.names[1:-1]))
        return fits and all(len(row) == len(header.names) for row in header.below), -header.above

    return max(
        (candidate(above, separator, 4) for above in filled[:5] or [0] for separator in separators), key=likeness
    )

"""DuckDB, set up to read one text file within a memory limit, and to be stopped at any time."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from .._core.extras import require
from .._engine.threads import usable_cores
from .listing import is_gzip
from .request import CLASS_LIMIT, Source

#: For the combinations of tokens, and for each thread's buffers.
TABLE_MB, _THREAD_MB = 384, 48
BLOCK_BYTES = 2**23
_POLL_SECONDS, _FETCHED = 0.1, 2**16
#: The engine's words for mixed line ends, a line of spaces, and a byte-order mark before JSON.
_UNTIDY = re.compile(
    r"state machine reached an invalid state|^Original Line:\s*\nExpected|byte order mark", re.MULTILINE
)


class UntidyTextError(ValueError):
    """The file can be read once its lines are written out again, with the first `titles` of them blank."""

    def __init__(self, message: str, titles: int = 0) -> None:
        super().__init__(message)
        self.titles = titles


class TableFullError(ValueError):
    """The engine ran out of memory."""


class MalformedError(ValueError):
    """The engine cannot read the file."""

    @property
    def in_quotes(self) -> bool:
        """Whether the line at fault has quotes, which another convention may explain."""
        return '"' in str(self)


@contextmanager
def connect(source: Source, threads: int) -> Iterator[Any]:
    """Connections with the same threads share one database, and so its threads and its memory limit."""
    duckdb = require("duckdb", "files")
    settings = {
        "threads": threads,
        "memory_limit": f"{TABLE_MB + _THREAD_MB * max(threads, usable_cores())}MB",
        # Ids would otherwise fill the disk before they were refused.
        "temp_directory": "",
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(f":memory:crosstally-{os.getpid()}-{threads}", config=settings) as connection:
            connection.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
            yield connection
    except duckdb.OutOfMemoryException:
        raise TableFullError(
            f"{source} has too many distinct values: the limit is {CLASS_LIMIT:,} discovered classes, and "
            f"{TABLE_MB} MB for their combinations. Is one of the columns an id or a score?"
        ) from None
    except duckdb.Error as error:
        # What follows these words is advice on the engine's own options.
        reason = " ".join(
            re.split(r"Possible (?:fixes|Solution)|\n\s*file = |Try auto|\nLINE \d", str(error))[0].split()
        )
        kind = UntidyTextError if _UNTIDY.search(str(error)) else MalformedError
        raise kind(f"{source} is truncated or malformed: {reason.partition('Error: ')[2][:500]}") from None


def file_arguments(source: Source) -> tuple[str, dict[str, Any]]:
    """The first arguments of a reader, and their values. A name is never part of the SQL, nor taken for a glob."""
    values = {"path": glob.escape(source.path), "compression": "gzip" if is_gzip(source) else "uncompressed"}
    return "$path, compression = $compression", values


def fetch(connection: Any, query: str, values: dict[str, Any]) -> Iterator[float | Sequence[tuple[Any, ...]]]:
    """The share that is done, at short intervals, and then the result in portions."""
    with ThreadPoolExecutor(1, "crosstally") as pool:
        running = pool.submit(lambda: connection.execute(query, values).fetchmany(_FETCHED))
        try:
            while wait([running], _POLL_SECONDS).not_done:
                yield max(0.0, connection.query_progress() / 100)
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], _POLL_SECONDS)
    rows = running.result()
    while rows:
        yield rows
        rows = connection.fetchmany(_FETCHED)

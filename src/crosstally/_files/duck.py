"""DuckDB, which parses JSON and joins tables."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._core.errors import InputError
from .._core.extras import require


def literal(text: str) -> str:
    """Users' text as SQL."""
    return "'" + text.replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connection(threads: int, explain: Callable[[str], InputError], **settings: Any) -> Iterator[Any]:
    """`explain` makes our error from DuckDB's reason."""
    duckdb = require("duckdb", "files")
    arrow = require("pyarrow", "files")
    try:
        with duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False, **settings}) as opened:
            opened.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")
            yield opened
    except (duckdb.Error, arrow.ArrowException, OSError) as error:
        # What follows these words is advice on DuckDB's own options.
        reason = " ".join(re.split(r"\bTry [\w-]+ing|\nLINE \d|Possible solutions", str(error))[0].split())
        raise explain(reason.rpartition("Error: ")[2][:500]) from None

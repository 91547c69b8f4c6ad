"""The live rows of a Delta table, which `deltalake` reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..._core.errors import InputError
from ..._core.extras import imported, require
from ..request import Request
from .arrow_tables import Selection


def is_folder(paths: Sequence[str]) -> bool:
    """Whether the paths name a whole table on this machine that can be read. Any other is refused with its remedy."""
    return len(paths) == 1 and Path(paths[0], "_delta_log").is_dir() and find_spec("deltalake") is not None


def is_table(data: Any) -> bool:
    return isinstance(data, getattr(imported("deltalake"), "DeltaTable", ()))


@contextmanager
def _errors(name: str) -> Iterator[None]:
    own = require("deltalake.exceptions", "delta").DeltaError
    try:
        yield
    except (own, require("pyarrow", "files").ArrowException, OSError) as error:
        reason = " ".join(str(error).split())[:500]
        raise InputError(f"{name} is a Delta table that deltalake cannot read: {reason}") from None


class DeltaRows:
    """A `Selectable`."""

    has_order = False

    def __init__(self, table: Any, name: str = "The table") -> None:
        self._table = table
        self._name = name
        self.arrow_schema = require("pyarrow", "files").schema(table.schema().to_arrow())

    @classmethod
    def at(cls, path: str) -> "DeltaRows":
        with _errors(repr(path)):
            return cls(require("deltalake", "delta").DeltaTable(Path(path).absolute()), repr(path))

    def batches(self, selection: Selection, request: Request) -> Iterator[Any]:
        with _errors(self._name):
            yield from require("pyarrow", "files").RecordBatchReader.from_stream(self._table.scan(selection.columns))

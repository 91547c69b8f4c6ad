"""The live rows of a Delta table, which `deltalake` reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..._core.errors import InputError
from ..._core.extras import imported, require
from ..fields import Steps
from ..filters import filter_of
from ..request import Constant, Field, Request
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
            slots = map(request.fields.index, request.skipping)
            tests = [self._without_partitions(selection.places[slot], request.fields[slot]) for slot in slots]
            rows = self._table.scan(selection.columns, " AND ".join(filter(None, tests)) or None)
            yield from require("pyarrow", "files").RecordBatchReader.from_stream(rows)

    def _without_partitions(self, place: tuple[str, Steps] | Constant, field: Field) -> str | None:
        """A test in SQL that leaves out the partitions whose rows all fail a filter. None if there are none."""
        if isinstance(place, Constant) or place[0] not in self._table.metadata().partition_columns:
            return None
        name = place[0]
        arrow = require("pyarrow", "files")
        kind = self.arrow_schema.field(name).type
        is_text = "string" in str(kind) or arrow.types.is_date(kind)
        if not (is_text or arrow.types.is_integer(kind) or arrow.types.is_boolean(kind)):
            return None
        spelled = sorted({partition[name] for partition in self._table.partitions()} - {None, ""})
        values = spelled if is_text else arrow.array(spelled, "string").cast(kind).to_pylist()
        test = filter_of(field)
        failing = [_quoted(value, "'") if is_text else str(value) for value in values if not test.may_take(value)]
        if not failing:
            return None
        column = _quoted(name, '"')
        return f"({column} IS NULL OR {column} NOT IN ({', '.join(failing)}))"


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote

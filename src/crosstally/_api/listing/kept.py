"""The rows that have been picked so far: all of them, or only the best."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import InputError
from ..._core.extras import require
from ..._core.types import Array
from ..._files import duck
from ..._files.formats.arrow_tables import as_plain, at_rows
from ..._files.formats.streams import as_arrow
from .columns import as_numpy, joined, narrowest_type, taken

ROW = "row"
#: Rows that are to be written go to temporary files whenever they take this many bytes.
HELD_BYTES = 2**27
_SORTING_MEMORY = "1GB"
_WRITTEN_ROWS = 2**16
#: With a limit, the rows are sorted out whenever they are this many more than twice the limit.
_SPARE_ROWS = 2**12
#: What is reckoned for a Python object.
_OBJECT_BYTES = 64


class Piece(NamedTuple):
    """Some rows that were picked."""

    columns: Mapping[str, Any]
    #: What they are sorted by: first any lack of confidence, and last where they stand.
    keys: Sequence[Array]
    #: The columns that are cells of a text file.
    as_text: Sequence[str] = ()

    @property
    def size(self) -> int:
        return len(self.keys[0])

    def at(self, rows: Array) -> "Piece":
        columns = {name: taken(column, rows) for name, column in self.columns.items()}
        return Piece(columns, [key[rows] for key in self.keys], self.as_text)


def in_order(keys: Sequence[Array], limit: int | None) -> Array:
    """The positions of the first rows by these keys."""
    if limit is None or len(keys[0]) <= limit:
        return np.lexsort(keys[::-1])
    hopeful = np.flatnonzero(keys[0] <= np.partition(keys[0], limit)[limit])
    return hopeful[np.lexsort([key[hopeful] for key in keys[::-1]])[:limit]]


class Kept:
    def __init__(self, limit: int | None, scratch: Path | None) -> None:
        """With a `scratch` folder, the rows take bounded memory and can only be had as `tables`."""
        self._limit = limit
        self._scratch = scratch
        self._pieces: list[Piece] = []
        self._held_rows = 0
        self._held_bytes = 0
        #: The schema of each temporary file.
        self._spilled: dict[Path, Any] = {}
        #: For each column of cells, the type that all of them fit.
        self._types: dict[str, str] = {}
        #: The rows that it was given, kept or not.
        self.found = 0

    @property
    def size(self) -> int:
        return self.found if self._limit is None else min(self.found, self._limit)

    @property
    def is_full(self) -> bool:
        return self._limit is not None and self.found >= self._limit

    def add(self, piece: Piece, found: int) -> None:
        """The piece has the best of the `found` rows. An empty one tells the columns."""
        self.found += found
        for name in piece.as_text:
            self._types[name] = narrowest_type(piece.columns[name], self._types.get(name))
        if self._held_rows and not piece.size:
            return
        self._pieces = [*self._pieces, piece] if self._held_rows else [piece]
        self._held_rows += piece.size
        if self._limit is not None and self._held_rows > 2 * self._limit + _SPARE_ROWS:
            self._keep_the_best()
        elif self._scratch is not None:
            self._held_bytes += sum(map(_bytes_of, [*piece.columns.values(), *piece.keys]))
        if self._held_bytes > HELD_BYTES:
            self._spill()

    def _order(self) -> Array:
        keys = zip(*(piece.keys for piece in self._pieces), strict=True)
        return in_order(list(map(np.concatenate, keys)), self._limit)

    def _keep_the_best(self) -> None:
        is_kept = np.zeros(self._held_rows, bool)
        is_kept[self._order()] = True
        masks = np.split(is_kept, np.cumsum([piece.size for piece in self._pieces])[:-1])
        kept = [piece.at(np.flatnonzero(mask)) for piece, mask in zip(self._pieces, masks, strict=True)]
        self._pieces = [piece for piece in kept if piece.size] or kept[:1]
        self._held_rows = int(is_kept.sum())
        self._held_bytes = 0

    def _typed(self, name: str, column: Any) -> Any:
        if name in self._types and str(getattr(column, "type", "")) == "string":
            return column.cast(self._types[name])
        return column

    def arrays(self) -> dict[str, Array]:
        if not self._pieces:
            return {}
        order = self._order()
        return {
            name: joined([as_numpy(self._typed(name, piece.columns[name])) for piece in self._pieces])[order]
            for name in self._pieces[0].columns
        }

    def _table(self, typed: bool) -> Any:
        """The pieces that are held, in Arrow."""
        arrow = require("pyarrow", "files")
        tables = []
        for piece in self._pieces:
            columns = {name: as_plain(as_arrow(column)) for name, column in piece.columns.items()}
            tables.append(
                arrow.table({name: self._typed(name, each) for name, each in columns.items()} if typed else columns)
            )
        return _of_one_type(lambda: arrow.concat_tables(tables, promote_options="permissive"))

    def _spill(self) -> None:
        assert self._scratch is not None
        table = self._table(typed=False)
        path = self._scratch / f"kept-{id(self)}-{len(self._spilled)}.parquet"
        self._spilled[path] = table.schema
        table = table.rename_columns([f"column{at}" for at in range(table.num_columns)])
        for at, keys in enumerate(zip(*(piece.keys for piece in self._pieces), strict=True)):
            table = table.append_column(f"key{at}", [np.concatenate(keys)])
        require("pyarrow.parquet", "files").write_table(table, path, row_group_size=_WRITTEN_ROWS)
        self._pieces = [self._pieces[0].at(np.zeros(0, np.intp))]
        self._held_rows = 0
        self._held_bytes = 0

    def tables(self) -> Iterator[Any]:
        """The rows in order, as Arrow tables of one schema. There is at least one."""
        if not self._spilled:
            yield at_rows(self._table(typed=True), self._order())
            return
        if self._held_rows:
            self._spill()
        arrow = require("pyarrow", "files")
        schema = _of_one_type(lambda: arrow.unify_schemas(list(self._spilled.values()), promote_options="permissive"))
        # DuckDB has no type for a column that is all missing.
        kinds = [arrow.string() if arrow.types.is_null(kind) else kind for kind in schema.types]
        for batch in self._sorted():
            columns = zip(schema.names, batch.columns, kinds, strict=True)
            yield arrow.table({name: self._typed(name, column.cast(kind)) for name, column, kind in columns})

    def _sorted(self) -> Iterator[Any]:
        """DuckDB sorts more rows than fit in memory."""
        assert self._scratch is not None
        settings = {"memory_limit": _SORTING_MEMORY, "temp_directory": str(self._scratch / "sorted")}
        keys = ", ".join(f"key{at}" for at in range(len(self._pieces[0].keys)))
        with duck.connection(
            2, lambda reason: InputError(f"The rows could not be sorted: {reason}"), **settings
        ) as opened:
            rows = opened.read_parquet(list(map(str, self._spilled)), union_by_name=True, hive_partitioning=False)
            rows = rows.order(keys).limit(self.size).project(f"* EXCLUDE ({keys})")
            yield from rows.to_arrow_reader(_WRITTEN_ROWS)


def _bytes_of(column: Any) -> int:
    if getattr(column, "dtype", None) == np.dtype(object):
        return len(column) * _OBJECT_BYTES
    return int(getattr(column, "nbytes", 8 * len(column)))


def _of_one_type(join: Any) -> Any:
    try:
        return join()
    except require("pyarrow", "files").ArrowException as error:
        raise InputError(f"The files differ in the type of a column: {error}.", "give it one type") from None

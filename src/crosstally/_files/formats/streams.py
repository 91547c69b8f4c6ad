"""Tables that are not files: DataFrames, and streams of Arrow batches."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..._core.errors import InputError
from ..._core.extras import imported, require
from ..._inputs.fields import Origin
from ..._inputs.lazy import is_lazy
from ..fields import Found, locate, no_column
from ..request import Coding, Constant, Part, Request, Rows, Source, Step
from . import delta
from .arrow_tables import Selection, class_names, in_portions, inner, leaves, with_shared_names
from .spark_vectors import is_vector

FRAME = Source("the table", "", {})
STREAM = Source("the stream", "", {})
_DATASET_ROWS = 2**16
#: What lazy Polars frames, Hugging Face datasets in memory, Arrow datasets and a `Selectable` have.
_REPEATING = ("collect_batches", "cache_files", "scanner", "arrow_schema")


class Stream:
    """Tables that can be had only once. Those that will be read again are kept in temporary files."""

    def __init__(self, tables: Iterable[Any], scratch: Path) -> None:
        self._rest = iter(tables)
        self._scratch = scratch
        self._kept = list[Path]()

    def tables(self, again: bool) -> Iterator[Any]:
        ipc = require("pyarrow.ipc", "files")
        for path in list(self._kept):
            with path.open("rb") as file:
                yield ipc.open_stream(file).read_all()
        for table in self._rest:
            if again:
                self._kept.append(self._scratch / f"stream-{id(self)}-{len(self._kept)}")
                with self._kept[-1].open("wb") as copy, ipc.new_stream(copy, table.schema) as writer:
                    writer.write(table)
            yield table


def is_frame(data: Any) -> bool:
    """Whether its columns can be had by name, without reading it as a stream."""
    kinds = [(module, "DataFrame") for module in ("pandas", "polars", "dask.dataframe", "cudf")]
    kinds += [("pyarrow", "Table"), ("pyarrow", "RecordBatch")]
    is_table = any(isinstance(data, getattr(imported(module), name, ())) for module, name in kinds)
    return is_table or isinstance(data, Mapping)


def _keys(frame: Any) -> list[Any]:
    return list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", None) or frame.columns)


def as_arrow(column: Any) -> Any:
    arrow = require("pyarrow", "files")
    if isinstance(column, arrow.Array | arrow.ChunkedArray):
        return column
    if is_lazy(column):
        raise InputError("A Dask DataFrame cannot be joined, or have nested fields read.", "do that in Dask first")
    if str(getattr(column, "dtype", "")) == "Int128":
        column = column.cast(sys.modules["polars"].Decimal(38, 0))
    if getattr(column, "ndim", 1) > 1:
        column = column.reshape(len(column), -1)
        return arrow.FixedSizeListArray.from_arrays(column.reshape(-1), column.shape[1])
    try:
        if hasattr(column, "to_arrow"):
            return column.to_arrow()
        return arrow.array(column, from_pandas=True)
    except arrow.ArrowException as error:
        raise InputError(f"A column of the table has values of several types: {error}") from None


def _places(frame: Any, request: Request) -> tuple[list[Found], list[Coding]]:
    names = list(map(str, _keys(frame)))
    places = [place for place in locate(request, names, FRAME, lambda: names) if isinstance(place, Found)]
    if not hasattr(type(frame), "column_names"):
        return places, [Coding()] * len(places)
    return places, [Coding(class_names(frame.schema, *each)) for each in zip(places, request.fields, strict=True)]


def frame_part(frame: Any, request: Request) -> Part:
    def steps(request: Request) -> Iterator[Step]:
        rows = frame_rows(frame, request)
        yield rows._replace(size=len(rows.columns[0]))

    return Part(FRAME.name, 1, steps, True, codings=_places(frame, request)[1])


def frame_rows(frame: Any, request: Request) -> Rows:
    """All the rows, as the frame's own columns. Only a nested field needs PyArrow."""
    keys = _keys(frame)
    columns = []
    names = list(map(str, keys))
    places, codings = _places(frame, request)
    for name, place, coding in zip(request.columns, places, codings, strict=True):
        column = frame[keys[place.at]]
        if (place.steps or is_vector(getattr(column, "type", None))) and (
            column := inner(whole := as_arrow(column), place.steps)
        ) is None:
            raise no_column(name, leaves([sys.modules["pyarrow"].field(names[place.at], whole.type)]), FRAME)
        columns.append(with_shared_names(column, coding, request))
    return Rows(columns, 0, Origin("column", FRAME.name, (0,)))


def arrow_columns(rows: Rows) -> list[Any]:
    """The columns as Arrow arrays, whichever reader they are from."""
    repeat = require("pyarrow", "files").repeat
    return [repeat(each.value, rows.size) if isinstance(each, Constant) else as_arrow(each) for each in rows.columns]


def _polars_batches(lazy: Any, columns: list[str]) -> Iterator[Any]:
    for frame in lazy.select(columns).collect_batches():
        yield from frame.to_arrow().to_batches()


def _hugging_face_batches(dataset: Any, columns: list[str]) -> Iterator[Any]:
    """The dataset's own table would ignore an earlier `filter` or `select`."""
    for table in dataset.select_columns(columns).with_format("arrow").iter(_DATASET_ROWS):
        yield from table.to_batches()


@runtime_checkable
class Selectable(Protocol):
    """A table that reads only the columns that it is asked for, and can do so again."""

    arrow_schema: Any
    #: Whether its rows have an order, so that a message can give the number of one.
    has_order: bool

    def batches(self, selection: Selection, request: Request) -> Iterable[Any]:
        """It may leave out rows that fail the filters."""


def _batches_of(data: Any) -> tuple[Any, Callable[[list[str]], Iterable[Any]]]:
    """The schema, and a function that gives the batches of some columns."""
    arrow = require("pyarrow", "files")
    if hasattr(data, "collect_batches"):
        polars = sys.modules["polars"]
        # Arrow has no 128-bit integers.
        data = data.cast({polars.Int128: polars.Decimal(38, 0)})
        return data.clear().collect().to_arrow().schema, partial(_polars_batches, data)
    if hasattr(data, "with_format") and getattr(data, "features", None):
        return data.features.arrow_schema, partial(_hugging_face_batches, data)
    if hasattr(data, "scanner"):
        return data.schema, lambda columns: data.scanner(columns=columns).to_reader()
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"data is a {type(data).__name__}, but must be a path, a list of paths, a DataFrame, an Arrow stream "
            "or a scan()."
        )
    reader = data
    if not isinstance(data, arrow.RecordBatchReader):
        reader = arrow.RecordBatchReader.from_stream(data)
    return reader.schema, lambda columns: (batch.select(columns) for batch in reader)


class Streamed:
    """A frame or a stream as one part. One that was named by a path has that `name`."""

    def __init__(self, data: Any, scratch: Path, name: str | None = None) -> None:
        self._scratch = scratch
        self._frame = data if is_frame(data) else None
        self._source = STREAM if name is None else STREAM._replace(name=name)
        if delta.is_table(data):
            data = delta.DeltaRows(data)
        self._selectable = data if self._frame is None and isinstance(data, Selectable) else None
        self.has_order: bool = self._selectable is None or self._selectable.has_order
        #: Whether its rows can be read again from the start. A stream of Arrow's may give them only once.
        self.can_repeat = is_frame(data) or any(hasattr(data, name) for name in _REPEATING)
        if self._selectable is not None:
            self._schema = self._selectable.arrow_schema
        elif self._frame is None:
            self._schema, self._batches = _batches_of(data)

    def has(self, request: Request) -> None:
        """Raise unless it has the columns."""
        if self._frame is None:
            Selection.of(self._schema, request, self._source)
        else:
            frame_rows(self._frame, request)

    def parts(self, request: Request) -> list[Part]:
        if self._frame is not None:
            return [frame_part(self._frame, request)]
        selection = Selection.of(self._schema, request, self._source)
        if self._selectable is not None:
            batches = self._selectable.batches(selection, request)
        else:
            batches = self._batches(selection.columns)
        steps = partial(self._steps, Stream(in_portions(batches), self._scratch))
        return [Part(self._source.name, 1, steps, True, None, selection.text, selection.codings)]

    def _steps(self, stream: Stream, request: Request) -> Iterator[Step]:
        selection = Selection.of(self._schema, request, self._source)
        done = 0
        for table in stream.tables(request.again):
            origin = Origin("column" if self.has_order else "id", self._source.name, (done,))
            yield selection.rows(table, table.num_rows, request, origin, dates_as_text=self._source is not STREAM)
            yield 0.0
            done += table.num_rows

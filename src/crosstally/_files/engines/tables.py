"""A Spark DataFrame, an Ibis table or a DuckDB relation. Narwhals spells the queries for all three."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import reduce
from inspect import signature
from operator import or_
from typing import Any

from ..._core.errors import InputError, show
from ..._core.extras import imported, require
from ..._inputs.chunked import is_list
from ..._inputs.fields import Origin
from ..fields import matches
from ..filters import Accepted
from ..formats.arrow_tables import BATCH_ROWS, Selection
from ..formats.streams import FRAME
from ..request import Constant, Field, Request, Role, Step
from . import ranges

_CLASSES = {"pyspark.sql": "DataFrame", "ibis": "Table", "duckdb": "DuckDBPyRelation"}
#: Spark streams only through Python on its workers. Up to these many rows, or rows of lists, are fetched at once.
_FETCHED_ROWS = 2**24
_FETCHED_LISTS = 2**18
#: The rows that show what the scores stand for.
FIRST_ROWS = 2**12
_CASTING_TO_BYTES = ("databricks", "mssql", "mysql", "pyspark", "sqlite")


def _library_of(data: Any) -> str | None:
    found = (module for module, name in _CLASSES.items() if isinstance(data, getattr(imported(module), name, ())))
    return next(found, None)


def is_engine_table(data: Any) -> bool:
    return _library_of(data) is not None


def _plain(frame: Any) -> tuple[Any, dict[str, str]]:
    """A Spark frame with numbered columns, since a name may have a point, and with Spark ML's vectors as arrays.

    Its columns of types that Arrow lacks are made null. Those types are given too, by the names of the columns.
    """
    sql = require("pyspark.sql.functions", "files")
    numbered = frame.toDF(*(f"column{at}" for at in range(len(frame.columns))))
    columns = []
    foreign = {}
    for name, field in zip(frame.columns, numbered.schema, strict=True):
        column = numbered[field.name]
        if field.dataType.simpleString() == "vector":
            # The workers need no Python for this function.
            column = sql.when(column.isNotNull(), require("pyspark.ml.functions", "files").vector_to_array(column))
        elif not _is_in_arrow(field.dataType):
            column = sql.lit(None).cast("int")
            foreign[name] = field.dataType.simpleString()
        columns.append(column.alias(field.name))
    return numbered.select(*columns), foreign


def _is_in_arrow(kind: Any) -> bool:
    convert = require("pyspark.sql.pandas.types", "files").to_arrow_type
    # Newer versions of Spark convert a time only if they are told a zone.
    zone = {name: "UTC" for name in signature(convert).parameters if name == "timezone"}
    try:
        convert(kind, **zone)
    except require("pyspark.errors", "files").PySparkException:
        return False
    return True


def _bytes_in_ibis(text: Any) -> Any:
    """Some engines take a cast to bytes for a parse of hexadecimal, and so must keep the text."""
    ibis = require("ibis", "files")
    engine = ibis.get_backend(text).name
    if engine != "duckdb":
        if engine not in _CASTING_TO_BYTES:
            return text
        return text.cast("binary")

    def encode(text: str) -> bytes:
        raise NotImplementedError

    return ibis.udf.scalar.builtin(encode)(text.cast("string"))


class EngineTable:
    """A `Selectable`."""

    def __init__(self, data: Any) -> None:
        self._library = _library_of(data)
        self.narwhals = require("narwhals", "files")
        self.has_order = self._library == "duckdb"
        table = data
        #: The types of the columns that cannot be fetched.
        self._foreign: dict[str, str] = {}
        self._zone: str | None = None
        if self._library == "pyspark.sql":
            table, self._foreign = _plain(data)
            self._zone = data.sparkSession.conf.get("spark.sql.session.timeZone")
        if self._library == "duckdb":
            # DuckDB 1 takes a point in a name for that of a table.
            table = data.project(", ".join(f"#{at + 1} AS column{at}" for at in range(len(data.columns))))
        self._frame = self.narwhals.from_native(table)
        empty = self.fetched(self._frame.head(0))
        self.arrow_schema = empty.rename_columns(list(data.columns)).schema
        self._columns = dict(zip(data.columns, map(self.narwhals.col, empty.column_names), strict=True))

    def _column(self, name: str) -> Any:
        if name in self._foreign:
            problem = f"The column {show(name)} has the type {self._foreign[name]}, which Arrow lacks."
            raise InputError(problem, "select what you need of it as a column of numbers or text")
        return self._columns[name]

    def fetched(self, frame: Any) -> Any:
        """As an Arrow table."""
        return self._in_own_zone(frame.collect("pyarrow").to_native())

    def _in_own_zone(self, rows: Any) -> Any:
        """Spark sends its times in UTC, but shows and cuts them in the zone of its session."""
        arrow = require("pyarrow", "files")
        for at, field in enumerate(rows.schema if self._zone else ()):
            if getattr(field.type, "tz", None):
                rows = rows.set_column(
                    at, field.name, rows.column(at).cast(arrow.timestamp(field.type.unit, self._zone))
                )
        return rows

    def value(self, selection: Selection, slot: int) -> tuple[Any, Any] | None:
        """The expression for a field, and its Arrow type. None if the engines have no common way to reach it."""
        place = selection.places[slot]
        types = require("pyarrow", "files").types
        assert not isinstance(place, Constant)
        value = self._column(place[0])
        kind = self.arrow_schema.field(place[0]).type
        for step in place[1]:
            if isinstance(step, str) and types.is_struct(kind):
                inner = kind[matches(step, [field.name for field in kind])[0]]
                value = value.struct.field(inner.name)
                kind = inner.type
            elif isinstance(step, int) and step >= 0 and is_list(kind):
                value = self.item(value, step)
                kind = kind.value_type
            elif step is not ... or len(place[1]) > 1:
                return None
        return value, kind

    def item(self, lists: Any, at: int) -> Any:
        """Null where a list is too short. Spark would raise there."""
        return self.narwhals.when(lists.list.len() > at).then(lists.list.get(at))

    def without_collations(self, frame: Any, columns: Sequence[str]) -> tuple[Any, list[str]]:
        """A frame whose columns of text group byte for byte, and any further columns to group by for that."""
        table = frame.to_native()
        more = {}
        if not columns:
            return frame, []
        if self._library == "duckdb":
            plain = ", ".join(f'{name}::VARCHAR COLLATE "binary" AS {name}' for name in columns)
            table = table.project(f"* REPLACE ({plain})")
        elif self._library == "pyspark.sql":
            collated = [name for name in columns if table.schema[name].dataType.simpleString() != "string"]
            more = {f"{name}_bytes": table[name].cast("binary") for name in collated}
            if more:
                table = table.withColumns(more)
        else:
            more = {f"{name}_bytes": _bytes_in_ibis(table[name]) for name in columns}
            table = table.mutate(**more)
        return self.narwhals.from_native(table), list(more)

    def filtered(self, selection: Selection, request: Request) -> Any:
        """The frame without the rows that plainly fail a filter. The filters are applied again to what is fetched."""
        frame = self._frame
        for slot in request.slots(Role.FILTER):
            if (found := self.value(selection, slot)) and (
                test := self._test(*found, request.fields[slot])
            ) is not None:
                frame = frame.filter(test)
        return frame

    def _test(self, value: Any, kind: Any, field: Field) -> Any:
        """One that every row passes which the filter takes. None if there is no simple one."""
        if field.sign == "in":
            return _may_be_listed(value, kind, field)
        is_date = field.is_time and require("pyarrow", "files").types.is_date(kind)
        if field.is_bound and (is_date or ranges.is_cut_into_ranges(field, kind)):
            return ranges.comparison(self.narwhals, field, value, kind, is_generous=True)
        return None

    def count(self, request: Request) -> int:
        """The rows that may pass the filters."""
        frame = self.filtered(Selection.of(self.arrow_schema, request, FRAME), request)
        return int(self.fetched(frame.select(rows=self.narwhals.len()))["rows"][0].as_py())

    def first_rows(self, request: Request) -> Iterator[Step]:
        """A few rows, where a stream might fetch all of them to give its first batch."""
        selection = Selection.of(self.arrow_schema, request, FRAME)
        frame = self.filtered(selection, request).select(*map(self._column, selection.columns)).head(FIRST_ROWS)
        rows = self.fetched(frame).rename_columns(selection.columns)
        yield selection.rows(rows, rows.num_rows, request, Origin("id", FRAME.name), dates_as_text=False)

    def batches(self, selection: Selection, request: Request) -> Iterator[Any]:
        """The rows themselves, a batch at a time."""
        # A join needs the ids that fail a filter too, and so does the numbering of rows.
        if self.has_order or request.slots(Role.ID):
            frame = self._frame
        else:
            frame = self.filtered(selection, request)
        frame = frame.select(*map(self._column, selection.columns))
        is_nested = any(self.arrow_schema.field(name).type.num_fields for name in selection.columns)
        for batch in self._stream(frame, _FETCHED_LISTS if is_nested else _FETCHED_ROWS):
            yield self._in_own_zone(batch).rename_columns(selection.columns)

    def _stream(self, frame: Any, few: int) -> Any:
        table = frame.to_native()
        if self._library == "pyspark.sql" and table.count() <= few:
            return self.fetched(frame).to_batches()
        if self._library == "ibis":
            backend = require("ibis", "files").get_backend(table)
            if backend.name != "duckdb":
                return table.to_pyarrow_batches(chunk_size=BATCH_ROWS)
            # Ibis streams through a method that DuckDB 2 no longer has.
            table = backend.con.sql(backend.compile(table))
        if not hasattr(type(table), "__arrow_c_stream__"):
            problem = f"This needs the rows themselves, and this version of Spark cannot stream more than {few:,}."
            raise InputError(problem, "write the columns to Parquet, and score that folder")
        return require("pyarrow", "files").RecordBatchReader.from_stream(table)


def _may_be_listed(value: Any, kind: Any, field: Field) -> Any:
    """For a filter that lists values, however those are spelled."""
    types = require("pyarrow", "files").types
    wanted = Accepted.of(field).spelled
    is_string = "string" in str(kind).partition("<")[0]
    are_times = all(isinstance(each, datetime) and each.tzinfo is None for each in wanted)
    if types.is_integer(kind) and all(type(each) is int and abs(each) < 2**63 for each in wanted):
        tests = [value == each for each in wanted]
    elif types.is_boolean(kind) and wanted <= {False, True}:
        tests = [value == bool(each) for each in wanted]
    elif is_string and all(isinstance(each, str) for each in wanted):
        tests = [value.str.contains(each, literal=True) for each in wanted]
    elif is_string and are_times:
        tests = [value.str.contains(f"{each.year:04}[-/]{each:%m}[-/]{each:%d}") for each in wanted]
    elif types.is_date(kind) and are_times:
        tests = [value == each.date() for each in wanted]
    else:
        return None
    return reduce(or_, tests) if tests else None

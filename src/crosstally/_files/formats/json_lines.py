"""The reader for JSON Lines, and for a JSON array of objects. DuckDB parses, and streams the cells as text."""

import codecs
import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from ..._core.errors import InputError, Words, show
from ..._core.extras import require
from ..._core.labels import show_some
from ..._core.types import Array
from ..._inputs.chunked import is_list
from ..._inputs.fields import Origin
from .. import duck
from ..fields import (
    Found,
    Names,
    NoColumnError,
    Steps,
    candidates,
    leaves_of,
    locate,
    matches,
    no_column,
    not_one_value,
)
from ..locations.opening import OTHER_ENCODING, compression, is_empty, on_this_machine, opened
from ..locations.scratch import scratch_file
from ..request import Field, Part, Request, Role, Rows, Signal, Source, Step
from ..text.records import has_character
from . import omitted

BATCH_ROWS = 2**17
RECORD_BYTES = 2**24
#: A file that lists its rows under a key is parsed whole.
DOCUMENT_BYTES = 2**30
#: A file of this size is grouped by DuckDB, if that takes no more memory than the second.
GROUPED_BYTES = 2**24
_GROUPING_MEMORY = "1GB"
_PORTION = 2**20
_FIRST_RECORDS = 2048
#: An escape that is sound, or else half of a surrogate pair.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..)|(\\ud[89a-f])", re.IGNORECASE)


class _HalfPairError(InputError):
    pass


def parts(source: Source, request: Request, others: Sequence[Source] = ()) -> list[Part]:
    """The `others` are shards that may have a column which this one omits."""
    if others:
        read = partial(omitted.steps, _steps, source, others)
    else:
        read = partial(_steps, source)
    return [Part(source.name, source.size, read)]


def _steps(given: Source, request: Request) -> Iterator[Step]:
    with on_this_machine(given, request.reading.encoding) as source:
        if is_empty(source):
            yield f"{source} is empty."
            return
        with opened(source, "rb") as file:
            has_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        try:
            # DuckDB reads fewer codecs, and does not notice if zstd is cut off.
            yield from _rows(source, request, has_mark or compression(source) not in (None, "gzip"))
        except _HalfPairError:
            yield Signal.START_AGAIN
            yield from _rows(source, request, True)
        yield from _check_the_end(source)


@contextmanager
def _repaired(source: Source, is_needed: bool) -> Iterator[Source]:
    """DuckDB refuses a byte-order mark and half a surrogate pair. A copy lacks the one, and spells out the other."""
    if not is_needed:
        yield source
        return
    with scratch_file() as copy:
        with opened(source, "rb") as file, copy.open("wb") as target:
            while lines := b"".join(file.readlines(_PORTION)).removeprefix(codecs.BOM_UTF8):
                target.write(_ESCAPE.sub(lambda escape: b"\\" * bool(escape[1]) + escape[0], lines))
        yield source._replace(path=str(copy))


@contextmanager
def _unnested(source: Source, key: str | None) -> Iterator[Source]:
    """JSON Lines of the items that a file lists under a key."""
    if key is None:
        yield source
        return
    with opened(source, "rb") as file:
        size = sum(map(len, iter(partial(file.read, _PORTION), b"")))
    if size > DOCUMENT_BYTES:
        problem = Words("{} is larger than {} GB, the limit for {records}.", source.name, DOCUMENT_BYTES >> 30)
        raise InputError(problem, "save its records as JSON Lines")
    with scratch_file() as copy:
        with duck.connection(1, partial(_error, source)) as connection:
            _reader(connection, source, max(size, RECORD_BYTES))(columns={"json": "JSON"}, records="false").create(
                "whole"
            )
            documents = connection.table("whole")
            items = documents.project(_records_under(key, documents, source))
            items.write_csv(str(copy), sep="\n", quotechar="", escapechar="", header=False, na_rep="null")
        yield source._replace(path=str(copy))


def _records_under(key: str, documents: Any, source: Source) -> str:
    """SQL for the rows in a list, or in an object that has each under its id. The key "." is the whole file."""
    keys = _keys(documents)
    paths: list[Steps] = (
        [()] if key == "." else [(keys[found.at], *found.steps) for found in candidates(key, keys, True)]
    )
    if len(paths) == 1 and not _lacks(documents, paths[0]):
        kinds = _types(documents, paths[0])
    else:
        kinds = set()
    if kinds not in ({"ARRAY"}, {"OBJECT"}):
        lack = f"{source} has no list under the key {show(key)}. Its keys are {show_some(keys, 60, 80)}."
        raise InputError(lack, *_with_records(_first_record(documents), None))
    rows = _within("json", paths[0])
    if kinds == {"ARRAY"}:
        return f"unnest(json_extract({rows}, '$[*]'))::VARCHAR"
    # A row's own id comes before the key. A row that is one value has it in the column "value".
    row = "CASE WHEN json_type(pair[2]) = 'OBJECT' THEN pair[2] ELSE json_object('value', pair[2]) END"
    with_id = f"json_merge_patch(json_object('id', pair[1], 'key', pair[1]), {row})"
    pairs = f"list_zip(json_keys({rows}), json_extract({rows}, '$.*'))"
    return f"unnest(list_transform({pairs}, lambda pair: {with_id}))::VARCHAR"


def _lacks(records: Any, path: Steps) -> bool:
    return len(records.filter(f"{_within('json', path)} IS NULL")) > 0


def _has_any(row: dict[str, Any], columns: Sequence[str] | None) -> bool:
    return columns is None or any(candidates(name, list(row), True) for name in columns)


def _with_records(record: dict[str, Any], columns: Sequence[str] | None, within: str = "") -> Iterator[str]:
    """Advice for each key that lists objects, if those have one of the `columns`."""
    rows = list(record.values())
    if len(rows) > 1 and all(isinstance(row, dict) for row in rows) and _has_any(rows[0], columns):
        yield Words("if each row is under its id, pass {records:{}}", within.removesuffix(".") or ".")
        return
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _with_records(value, columns, f"{within}{key}.")
        if not (isinstance(value, list) and value and isinstance(value[0], dict)):
            continue
        if _has_any(value[0], columns):
            yield Words("if the rows are listed under {}, pass {records:{}}", show(within + key), within + key)


def _reader(connection: Any, source: Source, record_bytes: int) -> Any:
    options = {"compression": compression(source) or "uncompressed", "maximum_object_size": record_bytes}
    return partial(connection.read_json, glob.escape(source.path), format="auto", hive_partitioning=False, **options)


def _error(source: Source, reason: str) -> InputError:
    if "maximum_object_size" in reason:
        problem = f"{source} has a record that is unfinished, or longer than {RECORD_BYTES >> 20} MB, the limit."
        return InputError(problem, Words("if it lists the rows under a key, name that in {records}"))
    if "UTF-8" in reason.upper():
        return InputError(f"{source} is not UTF-8 text.", OTHER_ENCODING)
    # DuckDB names the file, which may be a copy, and often the line after the one at fault.
    reason = re.sub(r' in file ".*", at byte \d+ in line', " near line", reason)
    return (_HalfPairError if "surrogate" in reason else InputError)(f"{source} is truncated or malformed: {reason}")


def _within(column: str, steps: Steps) -> str:
    """SQL for a field within a column of JSON."""
    for taken, step in enumerate(steps, 1):
        if step is ...:
            item = f"item{len(steps) - taken}"
            items = f"list_transform(json_extract({column}, '$[*]'), lambda {item}: {_within(item, steps[taken:])})"
            return f"CASE WHEN json_type({column}) = 'ARRAY' THEN to_json({items}) END"
        pointer = "/" + str(step).replace("~", "~0").replace("/", "~1")
        path = pointer
        if not isinstance(step, str):
            path = f"$[{'#' * (step < 0)}{step}]"
        column = f"json_extract({column}, {duck.literal(path)})"
    return column


def _rows(given: Source, request: Request, repair: bool) -> Iterator[Step]:
    with (
        _repaired(given, repair) as repaired,
        _unnested(repaired, request.reading.records) as source,
        duck.connection(request.threads, partial(_error, given)) as connection,
    ):
        read = _reader(connection, source, RECORD_BYTES)
        objects = read(columns={"json": "JSON"}, records="false")
        # Each query of the file would begin by filling a large buffer.
        objects.limit(_FIRST_RECORDS).create("first_records")
        first = connection.table("first_records")
        found, paths, kinds = _survey(first, objects, source, request)
        lists = [slot for slot, kind in kinds.items() if kind == {"ARRAY"}]
        roots = list(dict.fromkeys(path[0] for path in paths.values())) or ["json"]
        if has_own_columns := len({str(root).casefold() for root in roots}) == len(roots):
            table = read(columns=dict.fromkeys(roots, "JSON"), records="true")
            values = {slot: _within(f"#{roots.index(path[0]) + 1}", path[1:]) for slot, path in paths.items()}
        else:
            # DuckDB's names of columns ignore letter case.
            table = objects
            values = {slot: _within("json", path) for slot, path in paths.items()}
        cells = [_cell(value, kinds[slot], request.fields[slot]) for slot, value in values.items()]
        is_flat = has_own_columns and not lists and all(len(path) == 1 for path in paths.values())
        are_labels = bool(paths) and is_flat and all(field.repeats for field in request.fields)
        may_group = request.may_group and are_labels and source.size >= GROUPED_BYTES
        if may_group and (groups := _grouped(connection, read, first, roots)) is not None:
            columns = [groups[0][paths[slot][0]] if slot in paths else place for slot, place in enumerate(found)]
            yield Rows(columns, len(groups[1]), Origin("column", source.name, (0,)), groups[1])
            return
        table = table.project(", ".join(cells) or "1")
        done = 0
        for batch in table.to_arrow_reader(BATCH_ROWS >> 4 * bool(lists)):
            origin = Origin("column", source.name, (done,))
            columns = list[Any](found)
            for slot, array in zip(values, batch.columns, strict=False):
                field = request.fields[slot]
                if field.role is Role.CLUSTER and _are_plain(array):
                    columns[slot] = require("pyarrow.compute", "files").ascii_trim(array, '"')
                elif field.repeats:
                    columns[slot] = _decoded(array, partial(origin.place, field.name))
                else:
                    columns[slot] = array
            yield Rows(columns, batch.num_rows, origin)
            yield max(0.0, connection.query_progress() / 100)
            done += batch.num_rows


def _grouped(connection: Any, read: Any, first: Any, keys: list[str]) -> tuple[dict[str, Any], Array] | None:
    """The distinct rows of a large file, and how often each occurs; or None, if it must be read row by row."""
    if len(first.project(", ".join(_within("json", (key,)) for key in keys)).distinct()) > _FIRST_RECORDS // 2:
        return None
    table = read(columns=dict.fromkeys(keys, "VARCHAR"), records="true")
    connection.execute(f"SET memory_limit = '{_GROUPING_MEMORY}'; SET temp_directory = ''")
    positions = ", ".join(f"#{at + 1}" for at in range(len(keys)))
    try:
        *cells, repeats = table.aggregate(f"{positions}, count(*)", positions).to_arrow_table().columns
    except require("duckdb", "files").OutOfMemoryException:
        return None
    finally:
        connection.execute("RESET memory_limit")
    # As text, a nested value or a NaN cannot be told from a string that spells it.
    if any(text and text.startswith(("[", "{", "NaN", "null")) for column in cells for text in column.to_pylist()):
        return None
    return dict(zip(keys, cells, strict=True)), np.array(repeats.to_pylist(), np.int64)


def _cell(value: str, kinds: set[str], field: Field) -> str:
    """SQL for a field. Labels stay JSON until they are codes, which tells NaN from "NaN", and a list from text."""
    if field.role is Role.ID and kinds and kinds <= {"BIGINT", "UBIGINT", "DOUBLE"}:
        # Ids that are all numbers match by value.
        return f"{value}::{'DOUBLE' if 'DOUBLE' in kinds else 'HUGEINT'}"
    text = "json_extract_string({}, '$')"
    if field.repeats:
        text = "{}::VARCHAR"
    if kinds != {"ARRAY"}:
        return text.format(value)
    items = f"CASE WHEN json_type({value}) = 'ARRAY' THEN json_extract({value}, '$[*]') ELSE [{value}] END"
    return (
        f"CASE WHEN json_type({value}) <> 'NULL' THEN list_transform({items}, lambda item: {text.format('item')}) END"
    )


def _survey(
    first: Any, objects: Any, source: Source, request: Request
) -> tuple[list[Any], dict[int, Any], dict[int, set[str]]]:
    """Where each field is; the keys and indices that lead to each that is stored; and the JSON types of those."""
    # A key may first appear late in the file.
    for records in (first, objects):
        keys = _keys(records)
        names = Names(keys)
        if all(candidates(name, names, True) or matches(name, list(source.constants)) for name in request.columns):
            break

    def leaves() -> list[str]:
        if not keys:
            return []
        return list(leaves_of(dict.fromkeys(keys) | _first_record(first)))

    try:
        found = locate(request, keys, source, leaves)
    except NoColumnError as error:
        if {"columns", "data"} <= set(keys) <= {"columns", "data", "index"} or not keys:
            problem = (
                f'{source} has its rows as lists or values without names, as pandas writes them for orient="split".'
            )
            raise NoColumnError(problem, 'write it with orient="records", or as Parquet') from None
        raise error.with_remedies(*_with_records(_first_record(first), request.columns)) from None
    paths = {slot: (keys[place.at], *place.steps) for slot, place in enumerate(found) if isinstance(place, Found)}
    kinds = {}
    for slot, path in paths.items():
        is_id = request.fields[slot].role is Role.ID
        name = request.fields[slot].name
        kind = _types(objects if is_id else first, path)
        if not kind and len(path) > 1 and not (kind := _types(objects, path)):
            # Every list of a shard may be too short for an index, and the name still be right.
            before_index = tuple(takewhile(lambda step: isinstance(step, str), path))
            if before_index == path or "ARRAY" not in _types(objects, before_index):
                raise no_column(name, leaves(), source)
        kinds[slot] = kind - {"NULL"}
        field = request.fields[slot]
        if kinds[slot] == {"ARRAY"} and field.is_number:
            items = _types(first, path, (0,))
        else:
            items = set()
        if kinds[slot] == {"OBJECT"} or items & {"ARRAY", "OBJECT"}:
            raise not_one_value(field, leaves(), source)
    return found, paths, kinds


def _keys(records: Any) -> list[str]:
    return sorted(key for (key,) in records.project("unnest(json_keys(json))").distinct().fetchall())


def _first_record(records: Any) -> dict[str, Any]:
    texts = records.project("json::VARCHAR").limit(1).fetchall()
    return next((value for (text,) in texts if text and isinstance(value := json.loads(text), dict)), {})


def _types(records: Any, path: Steps, then: Steps = ()) -> set[str]:
    kinds = records.project(f"json_type({_within(_within('json', path), then)})").distinct()
    return {kind for (kind,) in kinds.fetchall() if kind}


def _are_plain(array: Any) -> bool:
    """Whether JSON values are only numbers, and strings without escapes."""
    marks = (b"\\", b"[", b"{", b"null", b"NaN")
    return not is_list(array.type) and not any(has_character(array, mark) for mark in marks)


def _decoded(array: Any, place: Any) -> Any:
    """JSON values as codes of the text that they hold."""
    arrow = require("pyarrow", "files")
    if is_list(array.type):
        ends = array.offsets.to_numpy()
        flat = _decoded(array.values, lambda index: place((int(ends.searchsorted(index[0], "right")) - 1,)))
        return type(array).from_arrays(array.offsets, flat)
    codes = array.dictionary_encode()
    tokens = []
    for code, text in enumerate(codes.dictionary.to_pylist()):
        if text[0] in "[{":
            row = int(np.argmax(codes.indices.fill_null(-1).to_numpy() == code))
            raise InputError(f"is {show(text)}, not one value a row.", place=place((row,)), value=text)
        tokens.append(None if text in ("null", "NaN") else json.loads(text) if text[0] == '"' else text)
    return arrow.DictionaryArray.from_arrays(codes.indices, arrow.array(tokens, arrow.string()), safe=False)


def _check_the_end(source: Source) -> Iterator[Step]:
    """DuckDB does not compare a gzip checksum, and takes an array that is cut off after a comma for whole."""
    first = last = b""
    with opened(source, "rb") as file:
        while data := file.read(_PORTION):
            first = first or data.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
            last = data.rstrip()[-1:] or last
            if first == b"{" and not compression(source):
                return
            yield 1.0
    if first == b"[" and last != b"]":
        raise InputError(f"{source} is truncated: it opens an array that it never closes.")

"""The reader for Parquet. Where the kernels are in use they unpack the flat columns, and PyArrow reads the rest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import InputError
from ..._core.extras import require
from ..._core.types import Array
from ..._inputs.codes import Codes
from ..._inputs.columns import from_array
from ..._inputs.fields import Origin
from ..request import Constant, Part, Request, Role, Source, Step
from .arrow_tables import Selection, batch_rows, check_values
from .parquet_chunks import Chunk, ChunkReader, StoredChunks, UnusualError
from .parquet_footer import Footer

#: A file is cut into parts of whole row groups: of about this many rows, and no more parts than the second.
PART_ROWS = 2**23
_MOST_PARTS = 256
#: In a store, where each part costs a request, a part has about this many bytes instead.
_STORED_PART_BYTES = 2**24
#: Row groups are read and unpacked together, up to about this many stored bytes.
STRETCH_BYTES = 2**22
_WITHOUT_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


def parts(source: Source, request: Request) -> list[Part]:
    footer = Footer(source)
    selection = Selection.of(footer.schema, request, source)
    footer.keep(_paths_below(_wanted(selection, footer.paths), footer.paths))
    rows = np.array(footer.rows, np.int64)
    total = sum(footer.rows)
    if min(footer.rows, default=0) < 0 or total >= 2**62:
        raise InputError(f"{source} is corrupt: its footer has impossible numbers of rows.")
    amounts = rows
    step = max(PART_ROWS // max(1, len(selection.columns) // 2), total // _MOST_PARTS)
    if source.store and footer.chunks:
        amounts = np.array([[chunk.stored_size for chunk in own] for own in footer.chunks.values()], np.int64).sum(0)
        step = _STORED_PART_BYTES
    starts = rows.cumsum() - rows
    result = []
    for groups in _runs(np.flatnonzero(rows), amounts[rows > 0], step):
        own = int(rows[groups].sum())
        steps = partial(_steps, footer, groups, int(starts[groups[0]]), own)
        result.append(Part(source.name, source.size * own / total, steps, True, own, selection.text, selection.codings))
    return result


def _runs(groups: Array, amounts: Array, step: int) -> list[list[int]]:
    """The groups, in about equal runs that each have up to about a `step` of the amounts."""
    if len(groups) < 2 or (total := int(amounts.sum())) <= step:
        if not len(groups):
            return []
        return [groups.tolist()]
    numbers = (amounts.cumsum() - amounts / 2) // (total / -(-total // step))
    return [run.tolist() for run in np.split(groups, np.flatnonzero(np.diff(numbers)) + 1)]


def plain_columns(source: Source, request: Request) -> tuple[tuple[str, Any], ...] | None:
    """The names and types of the fields' columns, if DuckDB can read them by those names, and as they are read here."""
    footer = Footer(source)
    schema = footer.schema
    stored = footer.stored_schema
    selection = Selection.of(schema, request, source)
    names = schema.names
    plain = [place[0] for place in selection.places if not isinstance(place, Constant) and not place[1]]
    if schema != stored or len(plain) < len(selection.places) or len(set(map(str.casefold, names))) < len(names):
        return None
    columns = tuple((name, schema.field(name).type) for name in plain)
    has_dates = any(require("pyarrow", "files").types.is_temporal(kind) for _, kind in columns)
    if has_dates or any(coding.class_names for coding in selection.codings):
        return None
    return columns


def _wanted(selection: Selection, stored: Sequence[str]) -> list[str]:
    """The columns to read. Of a struct, that is only the field that was named."""
    wanted = []
    for place in selection.places:
        if not isinstance(place, Constant):
            path = ".".join([place[0], *map(str, takewhile(lambda step: isinstance(step, str), place[1]))])
            wanted.append(path if any(f"{each}.".startswith(f"{path}.") for each in stored) else place[0])
    return list(dict.fromkeys(wanted))


def _paths_below(names: Sequence[str], paths: Sequence[str]) -> list[str]:
    return [path for path in paths if any(f"{path}.".startswith(f"{name}.") for name in names)]


def _steps(footer: Footer, groups: list[int], first_row: int, rows: int, request: Request) -> Iterator[Step]:
    source = footer.source
    done = 0
    selection = Selection.of(footer.schema, request, source)
    with footer.opened(groups) as file:
        for read, size in _Reader(footer, file, selection, request).columns(groups):
            columns = {
                name: from_array(each.values, name, dictionary=each.dictionary) if isinstance(each, Codes) else each
                for name, each in read.items()
            }
            yield selection.rows(columns, size, request, Origin("column", source.name, (first_row + done,)))
            done += size
            yield done / rows
    if done != rows:
        raise InputError(f"{source} is corrupt: row groups that should hold {rows:,} rows gave {done:,}.")


class _Reader:
    """Reads some columns of an open file."""

    def __init__(self, footer: Footer, file: Any, selection: Selection, request: Request) -> None:
        self._footer = footer
        self._file = file
        self._wanted = _wanted(selection, footer.paths)
        uses: dict[str, list[Any]] = {}
        for place, field, coding in zip(selection.places, request.fields, selection.codings, strict=True):
            if not isinstance(place, Constant):
                uses.setdefault(place[0], []).append((field, not place[1] and not coding.class_names))
        # Slices that are ordered categories keep their order only if PyArrow reads them as they were written.
        ordered = {column.name for column in footer.schema if getattr(column.type, "ordered", False)}
        for name in ordered & uses.keys():
            if any(field.role is Role.SLICE for field, _ in uses[name]):
                del uses[name]
        self._repeating = {name for name, own in uses.items() if any(field.repeats for field, _ in own)}
        self._unpacked: dict[str, ChunkReader] = {}
        for name, own in uses.items() if request.unpacks else ():
            as_codes = {field.repeats and field.role is not Role.MASK for field, _ in own}
            if name in footer.leaves and len(as_codes) == 1 and all(is_plain for _, is_plain in own):
                self._unpacked[name] = ChunkReader(footer.leaves[name], as_codes.pop(), name)

    def columns(self, groups: list[int]) -> Iterator["_Piece"]:
        readers = []
        if self._unpacked:
            readers = [self._unpacked_columns(groups)]
        others = [name for name in self._wanted if name not in self._unpacked]
        if others or not readers:
            readers.append(map(_by_name, self._batches(others, groups)))
        return _side_by_side(readers, self._footer.source)

    def _unpacked_columns(self, groups: list[int]) -> Iterator["_Piece"]:
        footer = self._footer
        sizes = np.array([[footer.chunks[name][group].stored_size for group in groups] for name in self._unpacked])
        for stretch in _runs(np.array(groups), sizes.sum(0), STRETCH_BYTES):
            chunks = {name: [footer.chunks[name][group] for group in stretch] for name in self._unpacked}
            stored = StoredChunks.read(self._file, chain(*chunks.values()))
            readers = [self._pieces(name, own, stored, stretch) for name, own in chunks.items()]
            yield from _side_by_side(readers, footer.source)

    def _pieces(self, name: str, chunks: list[Chunk], stored: StoredChunks, groups: list[int]) -> Iterator["_Piece"]:
        """One column. If the kernels cannot go on, PyArrow gives the rest of its rows."""
        done = 0
        with suppress(UnusualError):
            for codes in self._unpacked[name].read(chunks, stored):
                done += len(codes.values)
                yield _Piece({name: codes}, len(codes.values))
            return
        for batch in self._batches([name], groups):
            yield _by_name(batch[min(done, len(batch)) :])
            done = max(0, done - len(batch))

    @cached_property
    def _metadata(self) -> Any:
        return self._footer.metadata()

    def _batches(self, wanted: list[str], groups: list[int]) -> Iterator[Any]:
        """From PyArrow. Text stays dictionary-encoded on its way to the kernels."""
        footer = self._footer
        metadata = self._metadata
        paths = self._footer.paths
        leaves = list(map(paths.index, _paths_below(wanted, paths)))
        chunks = [metadata.row_group(group).column(at) for group in groups for at in leaves]
        plain = {chunk.path_in_schema for chunk in chunks if _WITHOUT_DICTIONARY & set(chunk.encodings)}
        coded = [name for name in wanted if name in self._repeating and name in paths and name not in plain]
        # Without a buffer, a column's whole row group is read at once, however large.
        options = {"buffer_size": 2**23 if footer.source.store else 2**20, "pre_buffer": False}
        file = require("pyarrow.parquet", "files").ParquetFile(
            self._file, metadata=metadata, page_checksum_verification=True, read_dictionary=coded, **options
        )
        size = batch_rows(sum(chunk.num_values for chunk in chunks) / sum(footer.rows[group] for group in groups))
        for batch in file.iter_batches(size, groups, wanted, use_threads=False):
            check_values(batch)
            if (schema := footer.as_read(batch.schema)) != batch.schema:
                batch = batch.from_arrays(list(map(_viewed, batch.columns, schema.types)), schema=schema)
            yield batch


def _viewed(array: Any, kind: Any) -> Any:
    if array.type == kind:
        return array
    return array.view(kind)


class _Piece(NamedTuple):
    """Some rows of some columns, which are codes or Arrow arrays, by name."""

    columns: dict[str, Any]
    size: int

    def part(self, start: int, stop: int) -> "_Piece":
        rows = slice(start, stop)
        cut = {name: each.part(rows) if isinstance(each, Codes) else each[rows] for name, each in self.columns.items()}
        return _Piece(cut, stop - start)


def _by_name(batch: Any) -> _Piece:
    return _Piece(dict(zip(batch.schema.names, batch.columns, strict=True)), len(batch))


def _side_by_side(readers: Sequence[Iterator[_Piece]], source: Source) -> Iterator[_Piece]:
    """Pieces that have the columns of all the readers."""
    readers = [(piece for piece in reader if piece.size) for reader in readers]
    waiting = [next(reader, None) for reader in readers]
    while len(pieces := [piece for piece in waiting if piece]) == len(readers):
        size = min(piece.size for piece in pieces)
        yield _Piece({name: each for piece in pieces for name, each in piece.part(0, size).columns.items()}, size)
        waiting = [
            piece.part(size, piece.size) if piece.size > size else next(reader, None)
            for piece, reader in zip(pieces, readers, strict=True)
        ]
    if pieces:
        raise InputError(f"{source} is corrupt: its columns differ in length.")

"""Read some row groups of Parquet. Where the kernels are in use they unpack the plain columns, and PyArrow the rest."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.parquet import ChunkField

from ..._core.errors import InputError
from ..._core.types import Array
from ..._inputs.codes import Codes
from ..locations.opening import arrow_errors
from ..request import Constant, Field, Request, Role, name_of_all
from .arrow_tables import Selection, as_arrow_array, batch_rows, check_values
from .parquet_chunks import ChunkReader, Form
from .parquet_footer import RowGroups, open_reader
from .parquet_pages import LongChunks, Pages, ShortChunks, UnusualError, first_page, ranges_of
from .parquet_schema import Leaf, Schema

#: Row groups are read and unpacked together, up to about this many stored bytes.
STRETCH_BYTES = 2**22
#: A row group with more than this many is read a part at a time.
LONG_BYTES = 2**24
_GLANCED_BYTES = 2**22
#: More columns than this come in short pieces, for which PyArrow has the lower fixed cost.
_MOST_UNPACKED = 48
_WITHOUT_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


def runs_of(amounts: Sequence[int] | Array, step: int) -> list[slice]:
    """About equal runs of the amounts, of up to about a `step` each."""
    total = int(np.sum(amounts))
    if len(amounts) < 2 or total <= step:
        return [slice(None)] if len(amounts) else []
    numbers = (np.cumsum(amounts) - np.divide(amounts, 2)) // (total / -(-total // step))
    cuts = np.flatnonzero(np.diff(numbers)) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(amounts)])]


class Piece(NamedTuple):
    """Some rows of some columns, by name. Each is `Codes`, a table of scores or an Arrow array."""

    columns: dict[str, Any]
    size: int

    def part(self, start: int, stop: int) -> "Piece":
        if stop - start == self.size:
            return self
        rows = slice(start, stop)
        cut = {name: each.part(rows) if isinstance(each, Codes) else each[rows] for name, each in self.columns.items()}
        return Piece(cut, stop - start)


def _form_of(leaf: Leaf, fields: Sequence[Field], is_ordered: bool) -> Form | None:
    """How a column that serves these fields is unpacked. None if PyArrow must read it."""
    roles = {field.role for field in fields}
    if leaf.has_lists:
        return Form.SCORES if roles == {Role.CLASS_SCORES} else None
    if leaf.temporal is not None:
        return Form.NUMBERS if all(field.is_time or field.role is Role.SHOWN for field in fields) else None
    # Ordered categories keep their order only if PyArrow reads them as they were written.
    if is_ordered and any(field.heeds_order for field in fields):
        return None
    if Role.SHOWN in roles and leaf.stored.kind == "O":
        return Form.LABELS if all(field.repeats or field.role is Role.SHOWN for field in fields) else None
    if roles == {Role.CLUSTER}:
        return Form.IDS
    may_be_nan = all(field.is_number and field.role is not Role.WEIGHT for field in fields)
    if may_be_nan and leaf.stored.kind == "f":
        return Form.SCORES
    forms = {Form.LABELS if field.repeats and field.role is not Role.MASK else Form.NUMBERS for field in fields}
    return forms.pop() if len(forms) == 1 else None


class Reader:
    """Reads some columns of files that have one schema, for one thread."""

    def __init__(self, schema: Schema, selection: Selection, wanted: Sequence[str], request: Request) -> None:
        self._schema = schema
        self._long_bytes = _GLANCED_BYTES if request.is_a_glance else LONG_BYTES
        uses: defaultdict[str, list[Field]] = defaultdict(list)
        changed = set()
        for place, field, coding in zip(selection.places, request.fields, selection.codings, strict=True):
            if not isinstance(place, Constant):
                uses[place[0]].append(field)
                if place[1] or coding.class_names:
                    changed.add(place[0])
        ordered = {column.name for column in schema.arrow if getattr(column.type, "ordered", False)}
        # The kernels take the ids of clusters as plain text, however many there are.
        plain = {Role.CLUSTER} if request.unpacks else set()
        self._repeating = {
            name
            for name, fields in uses.items()
            if any(field.repeats and field.role not in plain for field in fields)
            and not (name in ordered and any(field.heeds_order for field in fields))
        }

        self._unpacked: dict[str, ChunkReader] = {}
        for name in uses if request.unpacks and len(uses) <= _MOST_UNPACKED else ():
            leaf = schema.leaves.get(name)
            if leaf and name not in changed and (form := _form_of(leaf, uses[name], name in ordered)):
                self._unpacked[name] = ChunkReader(leaf, form, name, batch_rows(len(uses), len(uses)))
        self._others = [name for name in wanted if name not in self._unpacked]

    def pieces(self, files: Sequence[RowGroups]) -> Iterator[Piece]:
        readers = []
        if self._unpacked:
            readers.append(self._by_the_kernels(files))
        if self._others or not readers:
            readers.append(self._by_arrow(self._others, files))
        return _side_by_side(readers, files)

    def _by_the_kernels(self, files: Sequence[RowGroups]) -> Iterator[Piece]:
        columns = tuple(self._schema.leaves[name].position for name in self._unpacked)
        owners = [(each.footer, group) for each in files for group in each.groups]
        chunks = np.concatenate([each.footer.chunks(columns)[each.groups] for each in files])
        sizes = chunks[..., ChunkField.STORED_SIZE].clip(0, 2**40).sum(axis=1)
        # In a store, each stretch costs a request.
        for run in runs_of(sizes, LONG_BYTES if files[0].footer.source.store else STRETCH_BYTES):
            is_long = sizes[run].sum() > self._long_bytes
            for own in [slice(at, at + 1) for at in range(len(sizes))[run]] if is_long else [run]:
                by_file = groupby(owners[own], lambda owner: owner[0])
                stretch = [RowGroups(footer, [group for _, group in groups]) for footer, groups in by_file]
                yield from self._stretch(stretch, chunks[own], is_long)

    def _stretch(self, files: Sequence[RowGroups], chunks: Array, is_long: bool) -> Iterator[Piece]:
        """A long one is one row group."""
        ranges = ranges_of(files, chunks)
        with ExitStack() as stack:
            stored: ShortChunks | LongChunks | None = None
            if ranges is not None and is_long:
                file = stack.enter_context(files[0].footer.opened(ranges[0].tolist()))
                step = math.ceil(self._long_bytes / max(2, len(self._unpacked)))
                stored = LongChunks(file, chunks[0], ranges[0], step)
            elif ranges is not None:
                with suppress(UnusualError):
                    stored = ShortChunks(files, chunks, ranges)
            if stored is None:
                yield from self._by_arrow(list(self._unpacked), files)
                return
            rows = np.array([footer.rows[group] for footer, groups in files for group in groups])
            readers = [
                self._column(name, files, rows, chunks[:, at], partial(stored.pages, at))
                for at, name in enumerate(self._unpacked)
            ]
            yield from _side_by_side(readers, files)

    def _column(
        self, name: str, files: Sequence[RowGroups], rows: Array, chunks: Array, pages: Callable[[int], Iterator[Pages]]
    ) -> Iterator[Piece]:
        """If the kernels cannot go on, PyArrow gives the rest of its rows."""
        reader = self._unpacked[name]
        temporal = self._schema.leaves[name].temporal
        done = 0
        with suppress(UnusualError):
            length = reader.length(chunks, rows)
            for values in reader.read(chunks, length, pages(length)):
                size = len(values.values if isinstance(values, Codes) else values)
                done += size
                if temporal is not None:
                    values = as_arrow_array(values.values, temporal)  # type: ignore[union-attr]
                yield Piece({name: values}, size)
            return
        for piece in self._by_arrow([name], files):
            yield piece.part(min(done, piece.size), piece.size)
            done = max(0, done - piece.size)

    def _by_arrow(self, wanted: Sequence[str], files: Sequence[RowGroups]) -> Iterator[Piece]:
        for each in files:
            done = 0
            for batch in self._batches(wanted, each):
                done += len(batch)
                yield Piece(dict(zip(batch.schema.names, batch.columns, strict=True)), len(batch))
            if done != each.rows:
                problem = f"row groups that should hold {each.rows:,} rows gave {done:,}"
                raise InputError(f"{each.footer.source} is corrupt: {problem}.")

    def _batches(self, wanted: Sequence[str], rows: RowGroups) -> Iterator[Any]:
        """Text stays dictionary-encoded on its way to the kernels."""
        footer, groups = rows
        positions = self._schema.positions(wanted)
        metadata = footer.metadata(positions)
        chunks = [group.column(at) for group in map(metadata.row_group, groups) for at in positions]
        with arrow_errors(footer.source, "Parquet"):
            plain = {chunk.path_in_schema for chunk in chunks if _WITHOUT_DICTIONARY & set(chunk.encodings)}
            flat = {chunk.path_in_schema for chunk in chunks} - plain
        coded = [name for name in wanted if name in self._repeating and name in flat]
        # Without a buffer, a column's whole row group is read at once, however large.
        options = {"buffer_size": 2**23 if footer.source.store else 2**20, "page_checksum_verification": True}
        size = batch_rows(sum(chunk.num_values for chunk in chunks) / rows.rows, len(positions))
        with footer.opened(list(map(_range_of, chunks)) if footer.source.store else ()) as file:
            reader = open_reader(file, metadata=metadata, read_dictionary=coded, pre_buffer=False, **options)
            for batch in reader.iter_batches(size, groups, positions, use_threads=False):
                check_values(batch)
                if (schema := self._schema.as_read(batch.schema)) != batch.schema:
                    batch = batch.from_arrays(list(map(_viewed, batch.columns, schema.types)), schema=schema)
                yield batch


def _range_of(chunk: Any) -> tuple[int, int]:
    start = int(first_page(chunk.data_page_offset, chunk.dictionary_page_offset or 0))
    return start, start + chunk.total_compressed_size


def _viewed(array: Any, kind: Any) -> Any:
    if array.type == kind:
        return array
    return array.view(kind)


def _side_by_side(readers: Sequence[Iterator[Piece]], files: Sequence[RowGroups]) -> Iterator[Piece]:
    """Pieces that have the columns of all the readers."""
    readers = [(piece for piece in reader if piece.size) for reader in readers]
    waiting = [next(reader, None) for reader in readers]
    while len(pieces := [piece for piece in waiting if piece]) == len(readers):
        size = min(piece.size for piece in pieces)
        yield Piece({name: each for piece in pieces for name, each in piece.part(0, size).columns.items()}, size)
        waiting = [
            piece.part(size, piece.size) if piece.size > size else next(reader, None)
            for piece, reader in zip(pieces, readers, strict=True)
        ]
    if pieces:
        name = name_of_all([each.footer.source for each in files])
        raise InputError(f"{name} is corrupt: its columns differ in length.")

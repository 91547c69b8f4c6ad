"""What the footer of a Parquet file says, which PyArrow reads."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..._core.extras import require
from ..locations.opening import arrow_errors, arrow_file, open_for_arrow
from ..locations.ranges import Fetched
from ..request import Source
from .parquet_chunks import Chunk, Leaf

#: The footer of a file in a store is kept, to save requests, if it is no larger than this.
_KEPT_FOOTER_BYTES = 2**19
#: In Thrift's compact form, 0x15 says that the next field is there and is an int32. A page's header begins with its
#: type and two sizes, and the fourth field is the checksum.
_CHECKSUMMED_PAGE = re.compile(rb"(?:\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")


def _metadata(file: Any) -> Any:
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    try:
        return parquet.ParquetFile(file).metadata
    except arrow.ArrowNotImplementedError:
        # The Arrow schema that Polars stores beside Parquet's own has 128-bit integers, so it is hidden.
        length = int.from_bytes(file.read_at(4, file.size() - 8), "little") + 8
        footer = file.read_at(length, file.size() - length).replace(b"ARROW:schema", b"ARROW:hidden")
        return parquet.read_metadata(arrow.BufferReader(b"PAR1" + footer))


class Footer:
    """Only what is needed of it is kept, since a table may have thousands of files with thousands of columns."""

    def __init__(self, source: Source) -> None:
        self.source = source
        #: For a file in a store: the open file, and all of its footer.
        self._kept: tuple[Any, Any] | None = None
        with arrow_errors(source, "Parquet"):
            file = open_for_arrow(source)
            self._metadata = metadata = _metadata(file)
            self._is_polars = metadata.created_by.startswith("Polars")
            self.stored_schema = require("pyarrow.parquet", "files").ParquetFile(file, metadata=metadata).schema_arrow
            self._groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
            self.paths: list[str] = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
        if source.store and metadata.serialized_size <= _KEPT_FOOTER_BYTES:
            self._kept = file, metadata
        self.schema = self.as_read(self.stored_schema)
        self.rows: list[int] = [group.num_rows for group in self._groups]
        #: For the paths that `keep` was given: their chunks, and if they are flat, their types.
        self.chunks: dict[str, list[Chunk]] = {}
        self.leaves: dict[str, Leaf] = {}

    def keep(self, paths: Iterable[str]) -> None:
        """Forget all but these columns."""
        with arrow_errors(self.source, "Parquet"):
            for path in paths:
                at = self.paths.index(path)
                self.chunks[path] = [Chunk.of(g.column(at), n) for g, n in zip(self._groups, self.rows, strict=True)]
                is_its_own = self.paths.count(path) == self.schema.names.count(path) == 1
                if is_its_own and (leaf := Leaf.of(self._metadata.schema.column(at), self.schema.field(path).type)):
                    self.leaves[path] = leaf
        self._metadata, self._groups = None, []

    def as_read(self, schema: Any) -> Any:
        """For the file or one of its batches. Polars writes Int128 as 16 bytes, which are those of a decimal."""
        arrow = require("pyarrow", "files")
        if not self._is_polars or arrow.binary(16) not in schema.types:
            return schema
        return arrow.schema([f.with_type(arrow.decimal128(38)) if f.type == arrow.binary(16) else f for f in schema])

    def has_checksums(self) -> bool:
        """Whether its first page has one, which the footer does not say."""
        first = next((group.column(0) for group in self._groups if group.num_rows), None)
        with arrow_file(self.source, "Parquet") as file:
            return first is not None and _CHECKSUMMED_PAGE.match(file.read_at(20, first.data_page_offset)) is not None

    @contextmanager
    def opened(self, groups: Sequence[int]) -> Iterator[Any]:
        """The file, to read some row groups. From a store, their chunks are fetched at once."""
        with arrow_errors(self.source, "Parquet"):
            if not self.source.store:
                with open_for_arrow(self.source) as file:
                    yield file
                return
            chunks = [own[group] for own in self.chunks.values() for group in groups]
            file = self._kept[0] if self._kept else open_for_arrow(self.source)
            yield Fetched(file, [(chunk.start, chunk.start + chunk.stored_size) for chunk in chunks])

    def metadata(self) -> Any:
        if self._kept:
            return self._kept[1]
        with arrow_file(self.source, "Parquet") as file:
            return _metadata(file)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

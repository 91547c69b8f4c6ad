"""The columns of a Parquet file. Files that have the same ones share a `Schema`, and so are planned only once."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crosstally_kernels.parquet import MOST_LEVELS

from ..._core.extras import require
from ..._inputs.chunked import is_list
from ..._inputs.class_labels import HUGGING_FACE

#: Early releases of Arrow compressed pages that they marked as plain. A file without a writer may be from those.
_WRONG_ABOUT_CODECS = re.compile(r"$|parquet-cpp\S* version [012]\.")
#: For each of Parquet's physical types that the kernels read: its number, and its type in NumPy.
_STORED_TYPES = {
    "BOOLEAN": (0, "?"),
    "INT32": (1, "<i4"),
    "INT64": (2, "<i8"),
    "FLOAT": (4, "<f4"),
    "DOUBLE": (5, "<f8"),
    "BYTE_ARRAY": (6, "O"),
}
_ARROW_TYPES = {"bool": "?", "float": "f4", "double": "f8", "string": "O", "large_string": "O", "string_view": "O"}
_ARROW_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


class Leaf(NamedTuple):
    """A column that has one bool, number, time or string a row, or a list of floats."""

    #: Its place among the stored columns, and the number of its physical type.
    position: int
    type_number: int
    #: The type in which its values are stored, and the one that they stand for. Strings are objects.
    stored: np.dtype[Any]
    dtype: np.dtype[Any]
    #: The definition level of a value that is not null.
    highest_level: int
    has_lists: bool
    #: For dates and times, which are stored as integers: their Arrow type.
    temporal: Any = None

    @classmethod
    def of(cls, position: int, column: Any, kind: Any) -> "Leaf | None":
        """From its description in Parquet's schema, and its Arrow type."""
        types = require("pyarrow", "files").types
        if types.is_timestamp(kind) or types.is_date32(kind):
            leaf = cls.of(position, column, require("pyarrow", "files").type_for_alias(f"int{kind.bit_width}"))
            return leaf and leaf._replace(temporal=kind)
        has_lists = is_list(kind)
        if has_lists or types.is_dictionary(kind):
            kind = kind.value_type
        if str(kind) not in _ARROW_TYPES or column.physical_type not in _STORED_TYPES:
            return None
        number, stored = _STORED_TYPES[column.physical_type]
        leaf = cls(
            position,
            number,
            np.dtype(stored),
            np.dtype(_ARROW_TYPES[str(kind)]),
            column.max_definition_level,
            has_lists,
        )
        if leaf.stored.kind != leaf.dtype.kind.replace("u", "i") or column.max_repetition_level != has_lists:
            return None
        if has_lists and leaf.stored.kind != "f":
            return None
        return leaf if leaf.highest_level <= (MOST_LEVELS if has_lists else 1) else None


class Schema:
    def __init__(self, reader: Any) -> None:
        self._described = reader.metadata.schema
        self._writer: str = reader.metadata.created_by
        #: In Arrow's types: as PyArrow gives it, and as it is to be read.
        self.stored = reader.schema_arrow
        self.arrow = self.as_read(self.stored)
        self.width = len(self._described)
        #: For the path of each column and of each field within one: the stored columns below it.
        self.below: dict[str, list[int]] = defaultdict(list)
        for position, path in enumerate(reader.column_paths):
            for length in range(1, len(path) + 1):
                self.below[".".join(path[:length])].append(position)
        #: Those of the columns that `look_at` was given.
        self.leaves: dict[str, Leaf] = {}

    @classmethod
    def of(cls, reader: Any, known: "Schema | None") -> "Schema":
        """The `known` one, if the file has the same."""
        if known is not None and known._is_that_of(reader):
            return known
        return cls(reader)

    def _is_that_of(self, reader: Any) -> bool:
        metadata = reader.metadata
        if metadata.created_by != self._writer or not metadata.schema.equals(self._described):
            return False
        schemas = (reader.schema_arrow, self.stored)
        theirs, ours = ((schema.metadata or {}).get(HUGGING_FACE) for schema in schemas)
        return bool(schemas[0].equals(schemas[1]) and theirs == ours)

    def positions(self, names: Iterable[str]) -> list[int]:
        return list(dict.fromkeys(position for name in names for position in self.below[name]))

    def look_at(self, names: Iterable[str]) -> None:
        """Note which of these columns the kernels can read."""
        for name in () if _WRONG_ABOUT_CODECS.match(self._writer) else names:
            at = self.arrow.get_field_index(name)
            if at < 0 or len(self.below[name]) != 1:
                continue
            (position,) = self.below[name]
            if leaf := Leaf.of(position, self._described.column(position), self.arrow.field(at).type):
                self.leaves[name] = leaf

    def as_read(self, schema: Any) -> Any:
        """For the file or one of its batches. Polars writes Int128 as 16 bytes, which are those of a decimal."""
        arrow = require("pyarrow", "files")
        if not self._writer.startswith("Polars") or arrow.binary(16) not in schema.types:
            return schema
        return arrow.schema([f.with_type(arrow.decimal128(38)) if f.type == arrow.binary(16) else f for f in schema])

    def __getstate__(self) -> dict[str, Any]:
        # It would take a whole footer along, and is needed only for planning.
        return vars(self) | {"_described": None}

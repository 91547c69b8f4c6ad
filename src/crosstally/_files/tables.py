"""One table, of files or not, as the parts that a request reads."""

from collections.abc import Sequence
from pathlib import Path

from .._core.errors import InputError
from . import delimited, excel, feather, json_lines, npz, parquet
from .batches import accepts
from .fields import NoColumnError, matches
from .listing import list_files
from .opening import format_of
from .request import Field, Part, Request, Role, Rows, Source
from .scan import Scan
from .streams import Streamed

_READERS = {"parquet": parquet, "csv": delimited, "json": json_lines, "feather": feather, "excel": excel, "npz": npz}


class Table:
    def __init__(self, scan: Scan, scratch: Path, notes: list[str]) -> None:
        self.scan, paths = scan, scan.paths
        self._streamed = Streamed(scan.data, scratch) if paths is None else None
        self.sources = list_files(paths or (), scratch, notes)
        if paths is not None and not self.sources:
            raise InputError("There are no files to count.")

    def __str__(self) -> str:
        more = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
        return f"{self.sources[0]}{more}" if self.sources else "the table"

    def parts(self, request: Request, prune: bool = True) -> list[Part]:
        """With `prune`, files are passed over if their folders fail a filter, unless all of them do."""
        if self._streamed is not None:
            return self._streamed.parts(request)
        sources = [source for source in self.sources if not prune or _may_pass(source, request)] or self.sources[:1]
        return [part for source in sources for part in _parts(source, request)]

    def has(self, field: Field, beside: Sequence[Field], request: Request) -> bool:
        """Whether it has a column. Those `beside` it tell which line is a header."""
        asked = request._replace(fields=(*beside, field), reading=self.scan.reading)
        try:
            if self._streamed is not None:
                self._streamed.has(asked)
            for part in _parts(self.sources[0], asked)[:1] if self.sources else ():
                next((step for step in part.read(asked) if isinstance(step, Rows)), None)
        except NoColumnError:
            return False
        return True


def _may_pass(source: Source, request: Request) -> bool:
    keys, values = list(source.constants), list(source.constants.values())
    tests = (request.fields[slot] for slot in request.slots(Role.FILTER))
    return all(accepts(field, values[at]) for field in tests for at in matches(field.name, keys))


def _parts(source: Source, request: Request) -> list[Part]:
    if (kind := format_of(source)) == "npy":
        raise InputError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    return _READERS[kind].parts(source, request)  # type: ignore[no-any-return]

"""One table, of files or not, as the parts that a request reads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._core.errors import InputError
from .fields import NoColumnError, matches, same_name
from .filters import Accepted
from .formats import delimited, excel, feather, json_lines, npz, parquet
from .formats.streams import Streamed
from .locations.listing import list_files
from .locations.opening import format_of
from .locations.ranges import REQUESTS
from .locations.shards import left_out
from .request import Field, Part, Request, Role, Rows, Source
from .scan import Scan

_READERS = {"parquet": parquet, "csv": delimited, "json": json_lines, "feather": feather, "excel": excel, "npz": npz}


class Table:
    def __init__(self, scan: Scan, scratch: Path, notes: list[str]) -> None:
        self.scan, paths = scan, scan.paths
        self._streamed = Streamed(scan.data, scratch) if paths is None else None
        self.sources, self._strays = list_files(paths or (), scratch, notes)
        self._notes = notes
        self.can_repeat = self._streamed is None or self._streamed.can_repeat
        if paths is not None and not self.sources:
            raise InputError("There are no files to count.")

    def __str__(self) -> str:
        more = f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else ""
        return f"{self.sources[0]}{more}" if self.sources else "the table"

    def parts(self, request: Request, prune: bool = True) -> list[Part]:
        """With `prune`, files are passed over if their folders fail a filter, unless all of them do."""
        if self._streamed is not None:
            return self._streamed.parts(request)
        self._check_strays(request)
        sources: Sequence[Source] = self.sources
        for slot in request.slots(Role.FILTER) if prune else ():
            sources = _pruned(sources, slot, request)
        sources = sources or self.sources[:1]
        if not any(source.store for source in sources):
            return [part for source in sources for part in _parts(source, request)]
        with ThreadPoolExecutor(REQUESTS, "crosstally") as pool:
            return [part for parts in pool.map(partial(_parts, request=request), sources) for part in parts]

    def truth_is_text(self, request: Request) -> bool | None:
        """As the first file that has types says."""
        kinds = (part.text for source in self.sources for part in _parts(source, request))
        return next((text for text in kinds if text is not None), None)

    def _check_strays(self, request: Request) -> None:
        labels = request._replace(fields=tuple(field for field in request.fields if field.role is not Role.FILTER))
        for stray in self._strays:
            if _surely_has_columns(stray, labels):
                raise left_out(stray.name)
        if self._strays:
            listed = ", ".join(map(str, self._strays[:5])) + ", ..." * (len(self._strays) > 5)
            self._notes.append(f"Not read, because they lack the columns: {listed}.")

    def has(self, field: Field, beside: Sequence[Field], request: Request) -> bool:
        """Whether it has a column. Those `beside` it tell which line is a header."""
        asked = request._replace(fields=(*beside, field), reading=self.scan.reading)
        try:
            if self._streamed is not None:
                self._streamed.has(asked)
            else:
                _has_rows(self.sources[0], asked)
        except NoColumnError:
            return False
        return True


def _has_rows(source: Source, request: Request) -> bool:
    """Raises if it lacks a column."""
    return any(isinstance(step, Rows) for part in _parts(source, request)[:1] for step in part.read(request))


def _surely_has_columns(source: Source, request: Request) -> bool:
    with suppress(InputError):
        return _has_rows(source, request)
    return False


def _pruned(sources: Sequence[Source], slot: int, request: Request) -> list[Source]:
    """The files that a filter may let rows pass from. A column of their own takes the place of their folder's."""
    field = request.fields[slot]
    accepted = Accepted.of(field)
    kept: list[Source] = []
    others: list[Source] = []
    for source in sources:
        values = list(source.constants.values())
        may_pass = all(accepted.takes(values[at]) for at in matches(field.name, list(source.constants)))
        (kept if may_pass else others).append(source)
    # The files of one table have the same columns, so one of each kind speaks for the rest.
    for source in others[:1] + kept[:1] if others else ():
        outside = {key: value for key, value in source.constants.items() if not same_name(key, field.name)}
        if _surely_has_columns(source._replace(constants=outside), request):
            return list(sources)
    return kept


def _parts(source: Source, request: Request) -> list[Part]:
    if (kind := format_of(source)) == "npy":
        raise InputError(f"{source} has no columns. Give no table, and name a .npy file as the truth and as pred.")
    return _READERS[kind].parts(source, request)  # type: ignore[no-any-return]

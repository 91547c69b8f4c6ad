"""The reader for ``.npz`` files, whose arrays are its columns. Nothing is ever unpickled."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tokenize import TokenError
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..._core.errors import InputError, show
from ..._core.types import Array
from ..._inputs.fields import Origin
from ..fields import Found, locate
from ..locations.opening import on_this_machine
from ..request import Constant, Part, Request, Rows, Source, Step
from .arrow_tables import batch_rows


class _Member(NamedTuple):
    """An array whose header has been read."""

    file: IO[bytes]
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    def portions(self, rows: int) -> Iterator[Array]:
        width = math.prod(self.shape[1:])
        length = self.shape[0]
        if self.by_column:
            whole = np.frombuffer(self.file.read(), self.dtype).reshape(self.shape, order="F")
            yield from (whole[start : start + rows] for start in range(0, length, rows))
            return
        for start in range(0, length, rows):
            size = min(rows, length - start)
            data = self.file.read(size * width * self.dtype.itemsize)
            yield np.frombuffer(data, self.dtype).reshape(size, *self.shape[1:])


@contextmanager
def _members(source: Source, request: Request) -> Iterator[list[_Member | Constant]]:
    try:
        with on_this_machine(source) as local, ZipFile(local.path) as archive:
            stored = [name for name in archive.namelist() if name.endswith(".npy")]
            found = locate(request, [name.removesuffix(".npy") for name in stored], source)
            yield [_member(archive, stored[p.at], source) if isinstance(p, Found) else p for p in found]
    except InputError:
        raise
    except (BadZipFile, EOFError, SyntaxError, TokenError, ValueError, zlib.error) as error:
        raise InputError(f"{source} is truncated, corrupt or not a .npz file: {error}") from None


def _member(archive: ZipFile, name: str, source: Source) -> _Member:
    file = archive.open(name)
    npy = np.lib.format
    if npy.read_magic(file) == (1, 0):
        read_header = npy.read_array_header_1_0
    else:
        read_header = npy.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"In {source}, {show(name)} holds pickled objects.", "save it as numbers, or with astype(str)")
    return _Member(file, shape or (1,), by_column, dtype)


def parts(source: Source, request: Request) -> list[Part]:
    with _members(source, request) as members:
        shapes = {name: m.shape for name, m in zip(request.columns, members, strict=True) if isinstance(m, _Member)}
    if len({shape[0] for shape in shapes.values()}) != 1:
        listed = " and ".join(f"{show(name)} has shape {shape}" for name, shape in shapes.items())
        raise InputError(f"In {source}, the arrays differ in length: {listed}.")
    text = None
    if isinstance(members[0], _Member):
        text = members[0].dtype.kind in "US"
    return [Part(source.name, source.size, partial(_steps, source), True, None, text)]


def _steps(source: Source, request: Request) -> Iterator[Step]:
    with _members(source, request) as members:
        arrays = [member for member in members if isinstance(member, _Member)]
        done = 0
        rows = batch_rows(sum(math.prod(member.shape[1:]) for member in arrays))
        for portions in zip(*(member.portions(rows) for member in arrays), strict=True):
            left = list(portions)
            columns = [left.pop(0) if isinstance(member, _Member) else member for member in members]
            yield Rows(columns, len(portions[0]), Origin("column", source.name, (done,)))
            done += len(portions[0])
            yield done / arrays[0].shape[0]

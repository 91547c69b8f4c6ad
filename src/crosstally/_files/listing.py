"""From paths, globs, folders and standard input to files, and what format each is in."""

import errno
import glob
import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from .._core.errors import InputError
from .._core.labels import show_some
from .request import Source
from .tokens import typed_keys

STDIN = "-"
_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    ".npy": "npy",
}
_OPENINGS = {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"{": "json", b"[{": "json"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_gzip(source: Source) -> bool:
    with Path(source.path).open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def opened(source: Source, mode: str = "rt") -> Iterator[IO[Any]]:
    """The file's content, unzipped."""
    opener: Any = gzip.open if is_gzip(source) else open
    try:
        with opener(source.path, mode, encoding="utf-8-sig" if mode == "rt" else None) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{source} is truncated or corrupt: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None


def is_empty(source: Source) -> bool:
    """Whether a text file holds nothing but white space."""
    with opened(source) as file:
        return not any(text.strip() for text in iter(lambda: file.read(1024), ""))


def share_read(file: IO[bytes]) -> float:
    """How far the reading has come, in the bytes on disk."""
    return os.lseek(file.fileno(), 0, os.SEEK_CUR) / max(os.fstat(file.fileno()).st_size, 1)


def _named_format(path: str) -> str | None:
    return _FORMATS.get(Path(path.lower().removesuffix(".gz")).suffix)


def format_of(source: Source) -> str:
    """By the extension, or without a known one by the first bytes."""
    if named := _named_format(source.path):
        return named
    with opened(source, "rb") as file:
        start = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((name for opening, name in _OPENINGS.items() if start.startswith(opening)), "csv")


def one_file(name: str, scratch: Path) -> Source:
    """A pipe is first copied to `scratch`, because every engine goes back to the start of a file."""
    path = Path(name)
    if name != STDIN and path.is_file():
        pairs = (folder.partition("=") for folder in path.parent.parts if "=" in folder)
        constants = {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in pairs}
        return Source(repr(name), str(path.absolute()), constants)
    copy = scratch / str(len(list(scratch.iterdir())))
    with copy.open("wb") as target:
        if name == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, target)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, target)
    return Source("standard input" if name == STDIN else repr(name), str(copy), {})


def _raise(error: OSError) -> None:
    raise error


def _is_bookkeeping(name: str) -> bool:
    """Such as Spark's ``_SUCCESS``, ``_temporary`` and ``.crc`` files. ``_key=1`` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _in_folder(folder: str, notes: list[str]) -> list[str]:
    found, others = [], []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        if "_delta_log" in folders:
            raise InputError(f"{parent!r} is a Delta table, whose folder also holds deleted rows. Export it first.")
        others += [str(Path(parent, name)) for name in folders if name[0] == "_" and _is_bookkeeping(name)]
        folders[:] = [name for name in folders if not _is_bookkeeping(name)]
        for name in files:
            path, is_table = str(Path(parent, name)), _named_format(name) not in (None, "npy")
            if is_table and not _is_bookkeeping(name):
                found.append(path)
            elif not name.startswith(".") and (is_table or not _is_bookkeeping(name)):
                others.append(path)
    if not found:
        raise InputError(f"The folder {folder!r} has no .parquet, .csv, .tsv or .jsonl file. Name its files instead.")
    if others:
        notes.append(f"Not read, because they are not named as data files: {show_some(sorted(others), 5, 200)}.")
    return sorted(found)


def list_files(paths: Sequence[str], scratch: Path, notes: list[str]) -> list[Source]:
    names = []
    for path in paths:
        if path == STDIN or Path(path).exists():
            matched = [path]
        else:
            matched = sorted(glob.glob(str(Path(path).expanduser()), recursive=True))  # noqa: PTH207
            if not matched:
                raise FileNotFoundError(errno.ENOENT, "No such file or folder", path)
            matched = [name for name in matched if _named_format(name) or not _is_bookkeeping(Path(name).name)]
        for name in matched:
            names += _in_folder(name, notes) if name != STDIN and Path(name).is_dir() else [name]
    distinct = {Path(name).resolve(): name for name in names}
    if len(distinct) < len(names):
        notes.append(f"Files that were named more than once are counted once ({len(names) - len(distinct):,}).")
    return _with_typed_constants([one_file(name, scratch) for name in distinct.values()])


def _with_typed_constants(sources: Sequence[Source]) -> list[Source]:
    typed = {}
    for key in {key for source in sources for key in source.constants}:
        tokens = list({source.constants[key] for source in sources if key in source.constants})
        typed[key] = dict(zip(tokens, typed_keys(tokens), strict=True))
    return [s._replace(constants={key: typed[key][token] for key, token in s.constants.items()}) for s in sources]

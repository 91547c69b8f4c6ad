"""From paths, globs, folders, URLs and standard input to the files that hold the rows."""

import errno
import glob
import os
import re
import shutil
import stat
import sys
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..._core.errors import InputError
from ..._core.types import Label
from ..request import Source
from ..text.tokens import typed_keys
from .folders import Folders, LocalFolders, StoredFolders, names_along
from .leftovers import check_all_are_live
from .shards import check_none_is_empty, distinct_stems, in_natural_order, is_bookkeeping, shards_among
from .stores import Store, fits, is_url, without_secrets

STDIN = "-"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Listing(NamedTuple):
    sources: list[Source]
    #: Files beside those that are not read, and that only their columns can tell from shards.
    strays: list[Source]


class _Found(NamedTuple):
    """The files of one path."""

    files: list[str]
    strays: list[str]
    folders: Folders
    #: Whether the path is the name of its one file.
    is_named: bool
    #: For a URL.
    store: Store | None = None
    sizes: dict[str, int] = {}  # noqa: RUF012

    def key(self, path: str) -> str:
        """What the names of one file have in common."""
        if self.store is not None:
            return self.store.key(path)
        folder, name = os.path.split(path)
        if os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(self.folders.resolved(folder), name)

    def source(self, path: str, scratch: Path) -> Source:
        if self.store is None:
            return one_file(path, scratch)
        return Source(repr(self.store.url(path)), path, _constants(path), self.sizes[path], self.store)


def _constants(path: str) -> dict[str, Label | None]:
    pairs = (folder.partition("=") for folder in names_along(path)[:-1] if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in pairs}


def identity(source: Source) -> Hashable:
    """What all the names of one file have in common."""
    if source.store is not None:
        return str(source.store.key(source.path))
    found = Path(source.path).stat()
    if found.st_ino:
        return (found.st_dev, found.st_ino)
    return os.path.realpath(source.path)


def one_file(name: str, scratch: Path) -> Source:
    """A pipe is first copied to `scratch`, because every engine goes back to the start of a file."""
    if is_url(name):
        store, path = Store.of(name)
        if (size := store.listing(path)[1].get(path)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", without_secrets(name))
        return Source(repr(store.url(path)), path, {}, size, store)
    found = None if name == STDIN else os.stat(name)
    if found and stat.S_ISREG(found.st_mode):
        path = name if os.path.isabs(name) else str(Path(name).absolute())
        return Source(repr(name), path, _constants(name), found.st_size)
    if found and stat.S_ISDIR(found.st_mode):
        raise InputError(
            f"{name!r} is a folder, where one file of labels is needed.",
            "if it holds a table, pass it first, and name its columns",
            "if it holds masks, name a folder of them as the truth too",
        )
    copy = scratch / f"piped-{len(list(scratch.iterdir()))}"
    with copy.open("wb") as target:
        if name == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, target)
        else:
            with open(name, "rb") as pipe:
                shutil.copyfileobj(pipe, target)
    return Source("standard input" if name == STDIN else repr(name), str(copy), {}, copy.stat().st_size)


def _local_files(path: str) -> _Found:
    folders = LocalFolders()
    if path == STDIN or (Path(path).exists() and not Path(path).is_dir()):
        return _Found([path], [], folders, True)
    pattern = path
    if not Path(path).exists():
        pattern = str(Path(path).expanduser())
    if Path(path).exists():
        matched = [path]
    else:
        matched = glob.glob(pattern, recursive=True)
    if not matched:
        raise FileNotFoundError(errno.ENOENT, "No such file or folder", path)
    below = {name: folders.below(name, is_bookkeeping) for name in matched if os.path.isdir(name)}
    files = [name for name in matched if name not in below]
    return _Found(*shards_among(pattern, files, below, folders), folders, False)


def _stored_files(url: str) -> _Found:
    store, path = Store.of(url)
    fixed, sizes = store.listing(path)
    folders = StoredFolders(store, fixed, sizes)
    found = [name for name in sizes if fixed == path or fits(name.split("/"), path.split("/"))]
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No such file or folder", without_secrets(url))
    if found == [path]:
        return _Found(found, [], folders, True, store, sizes)
    files = []
    below = defaultdict(list)
    for name in found:
        if fixed == path:
            below[path].append(name)
        elif fits(name.split("/")[:-1], path.split("/")) and "**" not in path:
            below["/".join(name.split("/")[: path.count("/") + 1])].append(name)
        else:
            files.append(name)
    return _Found(*shards_among(path, files, below, folders), folders, False, store, sizes)


def list_files(paths: Sequence[str], scratch: Path, notes: list[str]) -> Listing:
    paths = [unquote(path.removeprefix("file://")) if path.startswith("file://") else path for path in paths]
    if _may_come_from_a_shell(paths):
        paths = in_natural_order(paths)
    found = [_stored_files(path) if is_url(path) else _local_files(path) for path in paths]
    _check(found)
    listed = [(each, file) for each in found for file in each.files]
    distinct = {each.key(file): (each, file) for each, file in listed}
    if len(distinct) < len(listed):
        notes.append(f"Files that were named more than once are counted once ({len(listed) - len(distinct):,}).")
    sources = [each.source(file, scratch) for each, file in distinct.values()]
    if len(sources) > 1:
        check_none_is_empty(zip(sources, (each.folders for each, _ in distinct.values()), strict=True))
    strays = [
        each.source(file, scratch)
        for each in found
        for file in each.strays
        if each.key(file) not in distinct and (each.store or Path(file).is_file())
    ]
    return Listing(_with_typed_constants(sources), strays)


def _may_come_from_a_shell(paths: Sequence[str]) -> bool:
    """Whether the paths differ only in their numbers, and are sorted as text. Most locales pass over punctuation."""
    is_one_series = len({re.sub(r"\d+", "0", path) for path in paths}) == 1
    return is_one_series and list(paths) in (sorted(paths), sorted(paths, key=lambda path: re.sub(r"[\W_]", "", path)))


def _check(found: Sequence[_Found]) -> None:
    """One file is counted as it is, if that is what was named. Several may come from a shell's glob."""
    if len(found) == 1 and found[0].is_named:
        return
    together: dict[Hashable, list[_Found]] = defaultdict(list)
    for number, each in enumerate(found):
        together[(each.store and each.store.scheme,) if each.is_named else number].append(each)
    for group in together.values():
        check_all_are_live([file for each in group for file in each.files if file != STDIN], group[0].folders)
    if len(found) > 1:
        names = [
            each.store.url(file) if each.store else os.path.normpath(file) for each in found for file in each.files
        ]
        distinct_stems(names, LocalFolders())


def _with_typed_constants(sources: Sequence[Source]) -> list[Source]:
    typed = {}
    for key in {key for source in sources for key in source.constants}:
        tokens = list({source.constants[key] for source in sources if key in source.constants})
        typed[key] = dict(zip(tokens, typed_keys(tokens), strict=True))
    return [s._replace(constants={key: typed[key][token] for key, token in s.constants.items()}) for s in sources]

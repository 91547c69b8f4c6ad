"""From paths, globs, folders, URLs and standard input to the files that hold the rows."""

import errno
import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath
from urllib.parse import unquote

from .._core.errors import InputError
from .._core.labels import show_some
from .._core.types import Label
from .opening import named_format
from .request import Source
from .stores import Store, fits, is_url, without_secrets
from .tokens import typed_keys

STDIN = "-"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
#: The folders that mark tables whose files also hold deleted rows.
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi"}
#: In a folder, the second formats are read only if there is no file of the first, beside which they are by-products.
_FOLDER_FORMATS = (("parquet", "csv", "json"), ("feather", "excel", "npz"))


def _constants(path: str) -> dict[str, Label | None]:
    pairs = (folder.partition("=") for folder in PurePath(path).parent.parts if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in pairs}


def one_file(name: str, scratch: Path) -> Source:
    """A pipe is first copied to `scratch`, because every engine goes back to the start of a file."""
    if is_url(name):
        store, path = Store.of(name)
        if (size := store.listing(path)[1].get(path)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", without_secrets(name))
        return Source(repr(store.url(path)), path, {}, size, store)
    file = Path(name)
    if name != STDIN and file.is_file():
        return Source(repr(name), str(file.absolute()), _constants(name), file.stat().st_size)
    copy = scratch / f"piped-{len(list(scratch.iterdir()))}"
    with copy.open("wb") as target:
        if name == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, target)
        else:
            with file.open("rb") as pipe:
                shutil.copyfileobj(pipe, target)
    return Source("standard input" if name == STDIN else repr(name), str(copy), {}, copy.stat().st_size)


def _raise(error: OSError) -> None:
    raise error


def _is_bookkeeping(name: str) -> bool:
    """Such as Spark's ``_SUCCESS``, ``_temporary`` and ``.crc`` files. ``_key=1`` is a partition."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _versioned(folder: str, marker: str) -> str:
    return f"{folder!r} is a {_VERSIONED[marker]} table, whose folder also holds deleted rows. Export it first."


def _tables_in(folder: str, paths: Iterable[str], shown: Callable[[str], str], notes: list[str]) -> list[str]:
    """The data files among the `paths`, which are all that lie below a folder."""
    files, others = [], set()
    for path in paths:
        *folders, name = PurePath(path).relative_to(folder).parts
        hidden = next((at for at, each in enumerate(folders) if _is_bookkeeping(each)), None)
        if hidden is not None and folders[hidden] in _VERSIONED:
            raise InputError(_versioned(shown(str(PurePath(folder, *folders[:hidden]))), folders[hidden]))
        if hidden is not None:
            others |= {str(PurePath(folder, *folders[: hidden + 1]))} if folders[hidden][0] == "_" else set()
        elif not _is_bookkeeping(name):
            files.append(path)
        elif name[0] == "_" and named_format(name):
            others.add(path)
    for formats in _FOLDER_FORMATS:
        if found := sorted(path for path in files if named_format(path) in formats):
            if others := others.union(files).difference(found):
                listed = show_some(map(shown, sorted(others)), 5, 200)
                notes.append(f"Not read, because they are not named as data files: {listed}.")
            return found
    raise InputError(
        f"The folder {shown(folder)!r} has no .parquet, .csv, .tsv or .jsonl file. Name its files instead."
    )


def _below(folder: str) -> Iterable[str]:
    """Every file below a folder. An empty name stands in for those in a folder of bookkeeping."""
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        yield from (str(Path(parent, name, "-")) for name in folders if _is_bookkeeping(name))
        yield from (str(Path(parent, name)) for name in files)
        folders[:] = [name for name in folders if not _is_bookkeeping(name)]


def _version_marks(paths: Iterable[str]) -> list[str]:
    """What to say of each Delta or Hudi table that some of the local paths lie in."""
    folders = {
        parent for folder in {Path(path).absolute().parent for path in paths} for parent in (folder, *folder.parents)
    }
    return [
        _versioned(str(folder), mark) for folder in sorted(folders) for mark in _VERSIONED if (folder / mark).is_dir()
    ]


def _is_passed_over(path: str, pattern: str) -> bool:
    """Whether a wildcard has led into bookkeeping, such as Spark's unfinished files."""
    *folders, name = PurePath(path).parts
    spelled = PurePath(pattern).parts
    is_marker = _is_bookkeeping(name) and not named_format(name)
    return is_marker or any(_is_bookkeeping(each) and each not in spelled for each in folders)


def _local_files(path: str, notes: list[str]) -> list[str]:
    if path == STDIN or Path(path).exists():
        matched = [path]
    else:
        pattern = str(Path(path).expanduser())
        if not (matched := sorted(glob.glob(pattern, recursive=True))):  # noqa: PTH207
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", path)
        matched = [name for name in matched if not _is_passed_over(name, pattern)]
        for problem in _version_marks(matched) if re.search(r"[*?\[]", path) else ():
            raise InputError(problem)
    found = []
    for name in matched:
        found += _tables_in(name, _below(name), str, notes) if name != STDIN and Path(name).is_dir() else [name]
    return found


def _stored_files(url: str, notes: list[str]) -> list[Source]:
    store, path = Store.of(url)
    fixed, sizes = store.listing(path)
    found = sorted(name for name in sizes if fixed == path or fits(name.split("/"), path.split("/")))
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No such file or folder", without_secrets(url))
    if fixed != path:
        for name, mark in ((name, mark) for name in sizes for mark in _VERSIONED if f"/{mark}/" in name):
            if any(each.startswith(table := name.partition(f"/{mark}/")[0]) for each in found):
                raise InputError(_versioned(store.url(table), mark))
        found = [name for name in found if not _is_passed_over(name, path)]
    elif found != [path]:
        found = _tables_in(path, found, store.url, notes)
    return [Source(repr(store.url(name)), name, _constants(name), sizes[name], store) for name in found]


def list_files(paths: Sequence[str], scratch: Path, notes: list[str]) -> list[Source]:
    listed: list[tuple[object, str | Source]] = []
    paths = [unquote(path.removeprefix("file://")) if path.startswith("file://") else path for path in paths]
    for path in paths:
        if is_url(path):
            listed += [(source.name, source) for source in _stored_files(path, notes)]
        else:
            listed += [(os.path.realpath(name), name) for name in _local_files(path, notes)]
    if len(paths) > 1:
        # A shell may have expanded a glob.
        named = [path for path in paths if not is_url(path)]
        notes += _version_marks(named)
        if unfinished := [path for path in named if "_temporary" in PurePath(path).parts]:
            notes.append(
                f"Files in _temporary are unfinished, yet were named and counted: {show_some(unfinished, 5, 200)}."
            )
    distinct = dict(listed)
    if len(distinct) < len(listed):
        notes.append(f"Files that were named more than once are counted once ({len(listed) - len(distinct):,}).")
    return _with_typed_constants([one_file(f, scratch) if isinstance(f, str) else f for f in distinct.values()])


def _with_typed_constants(sources: Sequence[Source]) -> list[Source]:
    typed = {}
    for key in {key for source in sources for key in source.constants}:
        tokens = list({source.constants[key] for source in sources if key in source.constants})
        typed[key] = dict(zip(tokens, typed_keys(tokens), strict=True))
    return [s._replace(constants={key: typed[key][token] for key, token in s.constants.items()}) for s in sources]

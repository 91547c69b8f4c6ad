"""The folders around some files, on this machine or in a store."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ..._core.extras import require
from .stores import Store


def names_along(path: str) -> list[str]:
    return path.replace(os.sep, "/").split("/")


def upwards(folder: str) -> Iterator[str]:
    """A folder, and then those that it lies in."""
    while os.path.basename(folder):
        yield folder
        folder = os.path.dirname(folder)


def _raise(error: OSError) -> None:
    raise error


class Folders(Protocol):
    """A folder that may not be read counts as empty."""

    def resolved(self, folder: str) -> str:
        """Its path from the root, without links."""

    def has_folder(self, folder: str, name: str) -> bool: ...

    def files_in(self, folder: str) -> Iterable[str]: ...

    def read(self, folder: str, name: str) -> bytes: ...

    def shown(self, path: str) -> str: ...


class LocalFolders:
    """It remembers what it has walked through, since a table may have thousands of folders."""

    def __init__(self) -> None:
        self._walked: dict[str, tuple[list[str], list[str]]] = {}
        self._resolved: dict[str, str] = {}

    def below(self, folder: str, is_skipped: Callable[[str], bool]) -> list[str]:
        """Every file below a folder, but for those in the folders that are skipped."""
        found = []
        for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
            self._walked[self.resolved(parent)] = folders.copy(), files
            found += [os.path.join(parent, name).removeprefix(f".{os.sep}") for name in files]
            folders[:] = [name for name in folders if not is_skipped(name)]
        return found

    def resolved(self, folder: str) -> str:
        if folder not in self._resolved:
            parent, name = os.path.split(folder)
            is_plain = parent in self._resolved and name not in ("", ".", "..") and not os.path.islink(folder)
            if is_plain:
                path = os.path.join(self._resolved[parent], name)
            else:
                path = os.path.realpath(folder)
            self._resolved[folder] = path
        return self._resolved[folder]

    def has_folder(self, folder: str, name: str) -> bool:
        if folder in self._walked:
            return name in self._walked[folder][0]
        return os.path.isdir(os.path.join(folder, name))

    def files_in(self, folder: str) -> Iterable[str]:
        if (walked := self._walked.get(self.resolved(folder))) is not None:
            return walked[1]
        with suppress(OSError):
            return os.listdir(folder or ".")
        return ()

    def read(self, folder: str, name: str) -> bytes:
        return Path(folder, name).read_bytes()

    def shown(self, path: str) -> str:
        return path


class StoredFolders:
    """What lies below `root` has been listed already, so only the folders above it cost a request."""

    def __init__(self, store: Store, root: str, listed: Iterable[str]) -> None:
        self._store = store
        self._root = root
        self._files: dict[str, list[str]] = defaultdict(list)
        for path in listed:
            folder, _, name = path.rpartition("/")
            self._files[folder].append(name)
        self._folders = {each for folder in self._files for each in upwards(folder)}

    def resolved(self, folder: str) -> str:
        return folder

    def _is_listed(self, folder: str) -> bool:
        return f"{folder}/".startswith(f"{self._root}/")

    def has_folder(self, folder: str, name: str) -> bool:
        if self._is_listed(folder):
            return f"{folder}/{name}" in self._folders
        with suppress(OSError):
            return bool(self._store.files.get_file_info(f"{folder}/{name}").type.name == "Directory")
        return False

    def files_in(self, folder: str) -> Iterable[str]:
        if self._is_listed(folder):
            return self._files.get(folder, ())
        with suppress(OSError):
            selector = require("pyarrow.fs", "files").FileSelector(folder, allow_not_found=True)
            return [each.base_name for each in self._store.files.get_file_info(selector)]
        return ()

    def read(self, folder: str, name: str) -> bytes:
        path = f"{folder}/{name}"
        with self._store.errors(repr(self.shown(path))), self._store.files.open_input_file(path) as file:
            return bytes(file.read())

    def shown(self, path: str) -> str:
        return self._store.url(path)

"""Kernels by name: from memory, from those built with the package, from a cache on disk, or newly compiled.

Only the last of these imports Numba. A file is used only if this source made it for this platform and this level of
processor, nobody else could have written it, and its checksum holds. On any doubt the kernel is compiled again, and a
cache that cannot be written is done without.
"""

import hashlib
import os
import platform
import stat
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from .loading import undisturbed
from .machine_code import as_function
from .processors import Level, own_level

#: The name of a module of `loops` and of a function in it, and then the variant that the function is to define.
Key: TypeAlias = tuple[Any, ...]

_PACKAGE = Path(__file__).parent
#: `building` fills this folder when the package is built.
BUILT = _PACKAGE / "built"
#: Compiling a tuned kernel takes about as long as NumPy's arg max of this many scores.
COMPILING_ITEMS = 2**29
_DIGEST_BYTES = 32
_SETTINGS = ("NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT")
_loaded: dict[Key, Callable[..., Any]] = {}
_items_without = Counter[Key]()


def kernel(*key: Any) -> Callable[..., Any]:
    if key not in _loaded:
        undisturbed(partial(_load, key))
    return _loaded[key]


def is_repaid(key: Key, items: int) -> bool:
    """Whether a kernel needs no compiler; or else, whether it would have had enough items by now, with these."""
    if key in _loaded or (key not in _items_without and _stored(key)):
        return True
    _items_without[key] += items
    return _items_without[key] >= COMPILING_ITEMS


@cache
def is_warm() -> bool:
    """Whether this installation has any kernel for this processor."""
    with suppress(OSError):
        return any(folder_in(root, own_level()).is_dir() for root in (BUILT, *_caches()))
    return False


def _load(key: Key) -> None:
    # Another thread may have loaded it while this one waited.
    if key in _loaded:
        return
    code = _stored(key)
    if code is None:
        (code,) = compiled(key, [own_level()])
        any(write(root, key, own_level(), code) for root in _caches())
    _loaded[key] = as_function(_file_name(key), code)


def compiled(key: Key, levels: Sequence[Level]) -> list[bytes]:
    """An object file for each level."""
    name, *variant = key
    module, _, function = name.partition(".")
    definition = getattr(import_module(f"{__package__}.loops.{module}"), function)(*variant)
    objects: list[bytes] = import_module(f"{__package__}.loops.bridge").object_code(definition, levels)
    return objects


@cache
def _installation() -> str:
    """A digest of all that decides the machine code, but for the processor. The code needs nothing of Numba's."""
    digest = hashlib.sha256()
    for path in (*sorted(_PACKAGE.glob("*.py")), *sorted(_PACKAGE.glob("loops/*.py"))):
        digest.update(path.read_bytes())
    settings = [os.environ.get(name) for name in _SETTINGS]
    digest.update(repr((sys.platform, platform.machine(), object.__basicsize__, settings)).encode())
    return digest.hexdigest()[:16]


def folder_in(root: Path, level: Level) -> Path:
    return root / f"{level.name}-{_installation()}"


def _caches() -> list[Path]:
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - it never raises
    roots = [root for root in (_PACKAGE / "__pycache__", Path(users)) if root.is_absolute()]
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        roots = [Path(named)]
    return [root / "crosstally" for root in roots]


def _file_name(key: Key) -> str:
    name, *variant = key
    numbers = [int(number) for each in variant for number in (each if isinstance(each, tuple) else [each])]
    return "-".join([*name.split("."), *map(str, numbers)])


def _path(root: Path, key: Key, level: Level) -> Path:
    return folder_in(root, level) / _file_name(key)


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the names of the file and of its folder, so a file that was moved is not used."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest()


def _is_trusted(found: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True
    owners = (os.geteuid(), 0, _PACKAGE.stat().st_uid)
    return found.st_uid in owners and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _stored(key: Key) -> bytes | None:
    for root in (BUILT, *_caches()):
        path = _path(root, key, own_level())
        with suppress(OSError), path.open("rb") as file:
            checksum = file.read(_DIGEST_BYTES)
            code = file.read()
            # Whoever could change the built kernels could change this module too.
            is_safe = root is BUILT or _is_trusted(os.fstat(file.fileno()))
            if is_safe and _checksum(path, code) == checksum:
                return code
    return None


def write(root: Path, key: Key, level: Level, code: bytes) -> bool:
    """Returns whether it could."""
    path = _path(root, key, level)
    draft = path.with_name(f"{os.urandom(8).hex()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o644, exist_ok=False)
            draft.write_bytes(_checksum(path, code) + code)
            draft.replace(path)
            return True
        finally:
            draft.unlink(missing_ok=True)
    return False

"""Kernels by name: from memory, from a cache on disk, or newly compiled. Only the last of these imports Numba.

A file is used only if this source, these libraries and this processor made it, nobody else could have written it,
and its checksum holds. On any doubt the kernel is compiled again, and a cache that cannot be written is done without.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .loading import undisturbed
from .machine_code import as_function, llvm

_PACKAGE = Path(__file__).parent
_DIGEST_BYTES = 32
_LENGTH_BYTES = 8
_loaded: dict[tuple[Any, ...], Callable[..., Any]] = {}


def kernel(name: str, *variant: Any) -> Callable[..., Any]:
    """`name` is that of a module of `loops` and a function in it, which defines the kernel for a `variant`."""
    key = (name, *variant)
    if key not in _loaded:
        undisturbed(partial(_load, name, variant))
    return _loaded[key]


def _load(name: str, variant: tuple[Any, ...]) -> None:
    key = (name, *variant)
    # Another thread may have loaded it while this one waited.
    if key not in _loaded:
        _loaded[key] = as_function(name, _object_code(name, variant))


def is_loaded() -> bool:
    """Whether this process has any kernel."""
    return bool(_loaded)


@cache
def is_warm() -> bool:
    """Whether this installation has compiled any kernel before."""
    with suppress(OSError):
        return any(folder.is_dir() for folder in _folders())
    return False


def _object_code(name: str, variant: tuple[Any, ...]) -> list[bytes]:
    processor = llvm().get_host_cpu_name(), _processor_features()
    key = hashlib.sha256(repr((name, variant, processor, _installation())).encode()).digest()
    paths = [folder / f"{name}-{key.hex()[:24]}.kernel" for folder in _folders()]
    for path in paths:
        if (objects := _read(path, key)) is not None:
            return objects
    module, _, function = name.partition(".")
    definition = getattr(import_module(f"{__package__}.loops.{module}"), function)(*variant)
    compiled: list[bytes] = import_module(f"{__package__}.loops.bridge").object_code(definition)
    any(_write(path, key, compiled) for path in paths)
    return compiled


def _processor_features() -> str:
    with suppress(RuntimeError):
        return str(llvm().get_host_cpu_features().flatten())
    return ""


@cache
def _installation() -> str:
    """A digest of all that decides the machine code, but for the processor."""
    digest = hashlib.sha256()
    libraries = [spec.origin for name in ("numba", "llvmlite") if (spec := find_spec(name)) and spec.origin]
    versions = [Path(origin).with_name("_version.py") for origin in libraries]
    for path in (*sorted(_PACKAGE.glob("*.py")), *sorted(_PACKAGE.glob("loops/*.py")), *versions):
        digest.update(path.read_bytes())
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "CACHE" not in item[0])
    digest.update(repr((sys.version, sys.platform, np.__version__, settings)).encode())
    return digest.hexdigest()[:24]


def _folders() -> list[Path]:
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - it never raises
    roots = [root for root in (_PACKAGE / "__pycache__", Path(users)) if root.is_absolute()]
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        roots = [Path(named)]
    return [root / "crosstally" / _installation() for root in roots]


def _is_trusted(found: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True
    owners = (os.geteuid(), 0, _PACKAGE.stat().st_uid)
    return found.st_uid in owners and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _read(path: Path, key: bytes) -> list[bytes] | None:
    with suppress(OSError), path.open("rb") as file:
        digest = file.read(_DIGEST_BYTES)
        content = file.read()
        if _is_trusted(os.fstat(file.fileno())) and hashlib.sha256(key + content).digest() == digest:
            cut = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
            return [content[_LENGTH_BYTES:cut], content[cut:]]
    return None


def _write(path: Path, key: bytes, objects: list[bytes]) -> bool:
    content = len(objects[0]).to_bytes(_LENGTH_BYTES, "little") + b"".join(objects)
    draft = path.with_name(f"{os.urandom(8).hex()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o644, exist_ok=False)
            draft.write_bytes(hashlib.sha256(key + content).digest() + content)
            draft.replace(path)
            return True
        finally:
            draft.unlink(missing_ok=True)
    return False

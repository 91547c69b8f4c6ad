"""Compile kernels on first use, and keep them in a disk cache that cannot break a program."""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler_lock, extending, serialize

from .plan import Plan

Function = TypeVar("Function", bound=Callable[..., Any])
PLAN_TYPE = numba.types.NamedUniTuple(numba.int64, len(Plan._fields), Plan)

# Kernels allocate nothing, so reference counting is off: it would cost atomic operations in the loops.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "boundscheck": False}
_DIGEST_BYTES = 32

# A child forked during a compilation would inherit the lock, held by a thread that it does not have.
if hasattr(os, "register_at_fork"):
    _lock = compiler_lock.global_compiler_lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def helper(function: Function) -> Function:
    """Compile `function` into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def hot_loop(function: Function) -> Function:
    """Like `helper`, for a function that calls `never_inline`."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Define a function by the LLVM code that it emits. Constant arguments arrive as literals."""
    return extending.intrinsic(prefer_literal=True)(definition)


def array_type(dtype: str, *, writable: bool = False) -> Any:
    """Numba's type for a contiguous vector."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), 1, "C", readonly=not writable)


def named(closure: Function, variant: tuple[int, ...]) -> Function:
    """Closures share a name, and so could share a linker symbol when different processes cached them."""
    closure.__name__ = closure.__qualname__ = "_".join([closure.__name__, *(str(int(v)) for v in variant)])
    return closure


def compile_kernel(
    function: Callable[..., Any], variant: tuple[int, ...], signature: tuple[Any, ...]
) -> Callable[..., int]:
    """Return the machine code for one signature, without Numba's type dispatch.

    The result checks item sizes only. So one compilation serves signed, unsigned, bool and read-only arrays,
    and the caller answers for their layout.
    """
    function = named(function, variant)
    dispatcher = numba.njit(**_OPTIONS)(function)
    if not extending.is_jitted(dispatcher):
        raise RuntimeError('Numba cannot compile while NUMBA_DISABLE_JIT is set. Pass backend="numpy".')
    # Numba raises RuntimeError when it finds no writable folder.
    with contextlib.suppress(RuntimeError, OSError):
        disk = caching.FunctionCache(function)
        disk._cache_file = _CheckedFiles(Path(disk.cache_path), function.__name__)
        dispatcher._cache = disk
    entry = dispatcher.compile(signature)
    _alive.append(dispatcher)
    return cast(Callable[..., int], entry)


# An entry point does not keep its dispatcher, which owns the machine code, alive.
_alive: list[object] = []


@cache
def _source_digest() -> str:
    """Numba's own stamp covers one file, and so misses a change to a helper in another."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _CheckedFiles:
    """One checksummed file per kernel, with no shared index for processes to race on."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        identity = repr((signature, processor, numba.__version__, sys.version, _source_digest()))
        return self._folder / f"{self._name}-{hashlib.sha256(identity.encode()).hexdigest()[:32]}.nbc"

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        digest, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return pickle.loads(payload) if hashlib.sha256(payload).digest() == digest else None

    def save(self, key: Any, data: object) -> None:
        payload = serialize.dumps(data)
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(self._path(key))
            finally:
                draft.unlink()

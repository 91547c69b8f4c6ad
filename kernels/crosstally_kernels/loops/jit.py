"""The options under which Numba compiles every kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core import extending

Function = TypeVar("Function", bound=Callable[..., Any])
#: The type of an argument that is given as a tuple of arrays or None, and arrives as their addresses or 0.
ADDRESSES = numba.types.CPointer(numba.int64)

# Kernels allocate nothing, so reference counting is off: it would cost atomic operations in the loops.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "boundscheck": False}


class Definition(NamedTuple):
    """A kernel's function, and the types of its arguments: vectors, integers, None and tuples of those."""

    function: Callable[..., Any]
    signature: tuple[Any, ...]


def helper(function: Function) -> Function:
    """Compile `function` into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def pasted(function: Function) -> Function:
    """Like `helper`, but compiled only as a part of its caller. LLVM optimises each level of helpers once more."""
    return cast(Function, numba.njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function))


def hot_loop(function: Function) -> Function:
    """Like `helper`, for a function that calls `never_inline`."""
    return cast(Function, numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def reordering(function: Function) -> Function:
    """Like `hot_loop`, for a function that may add floats in any order, as vector code must."""
    return cast(
        Function, numba.njit(forceinline=False, no_cpython_wrapper=True, fastmath={"reassoc"}, **_OPTIONS)(function)
    )


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Define a function by the LLVM code that it emits. Constant arguments arrive as literals."""
    return extending.intrinsic(prefer_literal=True)(definition)


def array_type(dtype: str, *, writable: bool = False) -> Any:
    """Numba's type for a contiguous vector."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), 1, "C", readonly=not writable)

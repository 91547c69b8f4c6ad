"""Turn object code into a Python function, without Numba. `loops.bridge` writes that code."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from . import elf
from .processors import BASELINE, IS_X86, Level

#: The function that Python calls, and two objects that it refers to.
ENTRY = "crosstally_entry"
NDARRAY = "crosstally_ndarray"
FAILURE = "crosstally_failure"
_OBJECTS = {NDARRAY: np.ndarray, FAILURE: AssertionError}
_C_API = [
    *("PyErr_Occurred", "PyErr_SetString", "PyEval_RestoreThread", "PyEval_SaveThread", "PyType_IsSubtype"),
    *("PyLong_AsUnsignedLongLongMask", "PyLong_FromLongLong", "PyLong_FromUnsignedLongLong"),
    *("PyTuple_GetItem", "PyTuple_New", "PyTuple_SetItem", "PyTuple_Size"),
]
_TAKES_A_TUPLE = 1
#: A function keeps neither its code nor its description alive.
_alive: list[object] = []


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def _address_of(name: str) -> int:
    """On Linux, the interpreter's symbols include those of the C library."""
    if name in _OBJECTS:
        return id(_OBJECTS[name])
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


@cache
def llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for name in (*_C_API, *_OBJECTS):
        binding.add_symbol(name, _address_of(name))
    return binding


def target_machine(level: Level) -> Any:
    """Its code reaches any address, so it can lie anywhere.

    "jitdefault" is the large code model. Only under that name does llvmlite emit ELF on Windows, where its linker
    ends the process on any other format.
    """
    target = llvm().Target.from_triple(llvm().get_process_triple())
    return target.create_target_machine(level.name, level.tuning, 3, "static", "jitdefault", jit=True)


def _linked_by_llvm(code: bytes) -> tuple[int, Any]:
    """Each kernel has a linker of its own, so that their symbols cannot meet."""
    linker = llvm().create_mcjit_compiler(llvm().parse_assembly(""), target_machine(BASELINE))
    linker.add_object_file(llvm().ObjectFileRef.from_data(code))
    linker.finalize_object()
    return linker.get_function_address(ENTRY), linker


def as_function(name: str, code: bytes) -> Callable[..., Any]:
    if IS_X86 and sys.platform == "linux":
        address, owner = elf.load(code, ENTRY, _address_of)
    else:
        address, owner = _linked_by_llvm(code)
    description = _MethodDef(name.encode(), address, _TAKES_A_TUPLE, None)
    _alive.append((owner, description))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    function: Callable[..., Any] = prototype(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.addressof(description), None, None
    )
    return function

"""Turn object code into a Python function, with LLVM's linker alone. `loops.bridge` writes that code."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

#: The function that Python calls, and two objects that it refers to.
ENTRY = "crosstally_entry"
NDARRAY = "crosstally_ndarray"
FAILURE = "crosstally_failure"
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
def llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for name in _C_API:
        binding.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    binding.add_symbol(NDARRAY, id(np.ndarray))
    binding.add_symbol(FAILURE, id(AssertionError))
    return binding


def target_machine() -> Any:
    """Its code reaches any address, so it can lie anywhere.

    "jitdefault" is the large code model. Only under that name does llvmlite emit ELF on Windows, where this linker
    ends the process on any other format.
    """
    target = llvm().Target.from_triple(llvm().get_process_triple())
    return target.create_target_machine(codemodel="jitdefault", reloc="static", jit=True)


def as_function(name: str, objects: Sequence[bytes]) -> Callable[..., Any]:
    """Each kernel has a linker of its own, so that their symbols cannot meet."""
    linker = llvm().create_mcjit_compiler(llvm().parse_assembly(""), target_machine())
    for code in objects:
        linker.add_object_file(llvm().ObjectFileRef.from_data(code))
    linker.finalize_object()
    description = _MethodDef(name.encode(), linker.get_function_address(ENTRY), _TAKES_A_TUPLE, None)
    _alive.append((linker, description))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    function: Callable[..., Any] = prototype(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.addressof(description), None, None
    )
    return function

"""Compile a kernel to object code that Python can call without Numba.

Numba's own wrapper needs Numba's runtime. This one uses only Python's C API and the layout of a NumPy array. It checks
the item sizes of arrays and not their kinds, so one compilation serves signed, unsigned, bool and read-only arrays.
The caller answers for their being contiguous.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, extending

from ..machine_code import ENTRY, FAILURE, NDARRAY, target_machine
from ..processors import Level
from .jit import ADDRESSES, Definition, hot_loop
from .vectors import I8, I32, I64

_POINTER = I8.as_pointer()
#: Where NumPy keeps an array's data, lengths and dtype, and a dtype's item size, after the header of an object.
_DATA, _LENGTHS, _DTYPE, _ITEM_SIZE = (object.__basicsize__ + offset for offset in (0, 16, 40, 24))
_TYPE = object.__basicsize__ - 8


class _Bridge:
    """Writes ``PyObject *entry(PyObject *self, PyObject *arguments)``."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.module = context.create_module("bridge")
        self.entry = ir.Function(self.module, ir.FunctionType(_POINTER, [_POINTER] * 2), ENTRY)
        self.builder = ir.IRBuilder(self.entry.append_basic_block())

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def symbol(self, name: str) -> Any:
        return self.module.globals.get(name) or ir.GlobalVariable(self.module, I8, name)

    def fail_if(self, condition: Any, message: str) -> None:
        with self.builder.if_then(condition, likely=False):
            text = self.context.insert_const_string(self.module, message)
            self.call("PyErr_SetString", ir.VoidType(), self.symbol(FAILURE), text)
            self.builder.ret(_POINTER(None))

    def require(self, found: Any, expected: Any) -> None:
        self.fail_if(
            self.builder.icmp_signed("!=", found, expected), "A kernel was given an argument of the wrong type."
        )

    def field(self, address: Any, offset: int, kind: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.builder.gep(address, [I64(offset)]), kind.as_pointer()))

    def items(self, given: Any, kinds: Any) -> list[Any]:
        self.require(self.call("PyTuple_Size", I64, given), I64(len(kinds)))
        return [
            self.unbox(self.call("PyTuple_GetItem", _POINTER, given, I64(at)), kind) for at, kind in enumerate(kinds)
        ]

    def is_array(self, given: Any) -> Any:
        return self.call("PyType_IsSubtype", I32, self.field(given, _TYPE, _POINTER), self.symbol(NDARRAY))

    def addresses(self, given: Any) -> Any:
        builder = self.builder
        size = self.call("PyTuple_Size", I64, given)
        self.fail_if(builder.icmp_signed("<", size, I64(0)), "A kernel was given no tuple of arrays.")
        found = builder.alloca(I64, size)
        with cgutils.for_range(builder, size) as loop:
            item = self.call("PyTuple_GetItem", _POINTER, given, loop.index)
            slot = builder.gep(found, [loop.index])
            builder.store(I64(0), slot)
            with builder.if_then(builder.icmp_signed("!=", self.is_array(item), I32(0))):
                builder.store(self.field(item, _DATA, I64), slot)
        return found

    def unbox(self, given: Any, kind: Any) -> Any:
        if kind == types.none:
            return self.context.get_dummy_value()
        if isinstance(kind, types.BaseTuple):
            return self.context.make_tuple(self.builder, kind, self.items(given, kind))
        if isinstance(kind, types.Integer):
            return self.call("PyLong_AsUnsignedLongLongMask", I64, given)
        if kind == ADDRESSES:
            return self.addresses(given)
        self.require(self.is_array(given), I32(1))
        item_size = I64(kind.dtype.bitwidth // 8)
        self.require(self.field(self.field(given, _DTYPE, _POINTER), _ITEM_SIZE, I64), item_size)
        self.require(self.field(given, _DATA + 8, I32), I32(1))
        array = self.context.make_array(kind)(self.context, self.builder)
        data = self.field(given, _DATA, array.data.type)
        length = self.builder.load(self.field(given, _LENGTHS, I64.as_pointer()))
        self.context.populate_array(
            array, data=data, shape=[length], strides=[item_size], itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    def box(self, value: Any, kind: Any) -> Any:
        if not isinstance(kind, types.BaseTuple):
            name = "PyLong_FromUnsignedLongLong" if kind == types.uint64 else "PyLong_FromLongLong"
            return self.call(name, _POINTER, self.context.cast(self.builder, value, kind, types.int64))
        result = self.call("PyTuple_New", _POINTER, I64(len(kind)))
        for at, each in enumerate(kind):
            self.call("PyTuple_SetItem", I32, result, I64(at), self.box(self.builder.extract_value(value, at), each))
        return result

    def write(self, description: Any) -> None:
        arguments = self.items(self.entry.args[1], description.argtypes)
        self.require(self.call("PyErr_Occurred", _POINTER), _POINTER(None))
        kernel = self.context.declare_function(self.module, description)
        thread = self.call("PyEval_SaveThread", _POINTER)
        status, result = self.context.call_conv.call_function(
            self.builder, kernel, description.restype, description.argtypes, arguments
        )
        self.call("PyEval_RestoreThread", ir.VoidType(), thread)
        self.fail_if(status.is_error, "A kernel has failed a check of its bounds.")
        self.builder.ret(self.box(result, description.restype))


def object_code(definition: Definition, levels: Sequence[Level]) -> list[bytes]:
    """For each level of processor, an object file with the kernel and its entry from Python."""
    dispatcher: Any = hot_loop(definition.function)
    if not extending.is_jitted(dispatcher):
        raise RuntimeError('Numba cannot compile while NUMBA_DISABLE_JIT is set. Pass backend="numpy".')
    dispatcher.compile(definition.signature)
    (compiled,) = dispatcher.overloads.values()
    bridge = _Bridge(compiled.target_context)
    bridge.write(compiled.fndesc)

    module = binding.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(binding.parse_assembly(str(bridge.module)))
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY:
            symbol.linkage = "internal"
    return [_optimised(module.clone(), target_machine(level)) for level in levels]


def _optimised(module: Any, machine: Any) -> bytes:
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    # A symbol of Numba's would be missing in the next process.
    needed = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    assert not [name for name in needed if name.startswith(("numba", "NRT"))], needed
    return bytes(machine.emit_object(module))

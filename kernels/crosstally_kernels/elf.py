"""Put an object file for x86-64 into executable memory, on Linux.

LLVM's linker can do that too, but importing it takes longer than counting 4 x 10^7 rows of Parquet. The code is
compiled to reach any address, so the only relocation in it is the simplest: a symbol's address, in eight bytes.
"""

import ctypes
import mmap
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
#: Kinds of section; the flags of one that is loaded and may be written; and the kind of a relocation.
_CONTENT = 1
_SYMBOLS = 2
_RELOCATIONS = 4
_IS_WRITTEN = 1
_IS_LOADED = 2
_ABSOLUTE = 1


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    #: For symbols, the section of their names.
    link: int
    #: For relocations, the section that they change.
    target: int
    alignment: int
    entry_size: int


class _ObjectFile:
    def __init__(self, code: bytes) -> None:
        self._code = code
        (table,) = struct.unpack_from("<Q", code, 0x28)
        (count,) = struct.unpack_from("<H", code, 0x3C)
        self.sections = list(map(_Section._make, _SECTION.iter_unpack(code[table : table + count * _SECTION.size])))

    def content(self, section: _Section) -> bytes:
        return self._code[section.offset : section.offset + section.size]

    def symbols(self) -> Iterator[tuple[str, int, int]]:
        """The name of each, the number of its section, and its offset there."""
        (table,) = (section for section in self.sections if section.kind == _SYMBOLS)
        names = self.content(self.sections[table.link])
        for name, _, _, section, offset, _ in _SYMBOL.iter_unpack(self.content(table)):
            yield names[name : names.index(0, name)].decode(), section, offset


def load(code: bytes, entry: str, address_of: Callable[[str], int]) -> tuple[int, Any]:
    """The address of `entry`, and what keeps it alive. `address_of` finds the symbols that the file lacks."""
    file = _ObjectFile(code)
    image = bytearray()
    starts = {}
    for number, section in enumerate(file.sections):
        if section.kind == _CONTENT and section.flags & _IS_LOADED:
            assert not section.flags & _IS_WRITTEN
            image += bytes(-len(image) % section.alignment)
            starts[number] = len(image)
            image += file.content(section)

    memory = mmap.mmap(-1, len(image), flags=mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    symbols = list(file.symbols())

    def find(name: str, section: int, offset: int) -> int:
        if section == 0:
            return address_of(name)
        return base + starts[section] + offset

    for section in file.sections:
        if section.kind == _RELOCATIONS and section.target in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(file.content(section)):
                assert kind == _ABSOLUTE
                struct.pack_into("<Q", image, starts[section.target] + offset, find(*symbols[symbol]) + addend)

    memory.write(image)
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(ctypes.c_void_p(base), ctypes.c_size_t(len(image)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError(ctypes.get_errno(), 'This system runs no compiled kernels. Pass backend="numpy".')
    return next(find(*symbol) for symbol in symbols if symbol[0] == entry), memory

"""The levels of processor that kernels are compiled for. Code of one level runs on every processor that has it."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Level(NamedTuple):
    #: LLVM's name for it, and changes to LLVM's choices for that name.
    name: str
    tuning: str = ""
    #: The instruction sets that it may use, as NumPy names them.
    needs: tuple[str, ...] = ()


_V2 = ("SSE3", "SSSE3", "SSE41", "SSE42", "POPCNT", "X86_V2")
_V3 = (*_V2, "AVX", "AVX2", "F16C", "FMA3", "X86_V3")
_V4 = (*_V3, "AVX512_SKX", "X86_V4")
BASELINE = Level("generic")
#: The best comes first.
X86_LEVELS = (Level("x86-64-v4", "-prefer-256-bit", _V4), Level("x86-64-v3", "", _V3), Level("x86-64-v2", "", _V2))
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@cache
def own_level() -> Level:
    """NumPy has asked the processor itself, and the system whether it keeps the wide registers."""
    has = import_module("numpy._core._multiarray_umath").__cpu_features__
    for level in X86_LEVELS if IS_X86 else ():
        # The names of whole levels are new in NumPy 2.4. They add only sets that came along with the others.
        if all(has.get(name, name.startswith("X86_V")) for name in level.needs):
            return level
    return BASELINE


@cache
def numpy_sorts_slowly() -> bool:
    """NumPy's AVX-512 sort stores with an instruction that AMD's Zen 4, of family 25, takes ten times as long for."""
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        return own_level() == X86_LEVELS[0] and bool(re.search(r"AuthenticAMD\ncpu family\s*: 25\n", file.read(256)))
    return False

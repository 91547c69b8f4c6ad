"""The yardstick for the kernels: read two arrays once and do next to nothing with them."""

from typing import Any

from numba import uint64

from .jit import Definition, array_type


def reading() -> Definition:
    """``kernel(a, b)``: the XOR of all the 64-bit words of two arrays of one length."""

    def xor_words(a: Any, b: Any) -> Any:
        result = uint64(0)
        for i in range(len(a)):
            result ^= a[i] ^ b[i]
        return result

    return Definition(xor_words, (array_type("u8"), array_type("u8")))

"""Thrift's compact protocol, in which Parquet writes its footer and the headers of its pages."""

from numba import int64, uint64

from .jit import helper

#: The types of a field. A bool has its value in its type.
TRUE = 1
FALSE = 2
BYTE = 3
I16 = 4
I32 = 5
I64 = 6
DOUBLE = 7
BINARY = 8
LIST = 9
STRUCT = 12


@helper
def signed(value: int) -> int:
    """An integer is stored with its sign in the lowest bit."""
    return int(int64(uint64(value) >> uint64(1)) ^ -(value & 1))

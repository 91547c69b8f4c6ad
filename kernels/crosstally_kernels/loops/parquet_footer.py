"""The kernel that finds what a footer says of some columns' chunks.

A footer is a struct in Thrift's compact protocol. The kernel walks all of it, and knows where it is by a *path*: the
ids of the fields that lead there, as the digits of a number. The items of a list have the path of the list.
"""

from typing import Any

import numpy as np
from numba import int64, uint8

from ..parquet import CHUNK_WORDS, ChunkField
from .intrinsics import stack_buffer
from .jit import Definition, array_type
from .memory import load, varint
from .thrift import BINARY, BYTE, DOUBLE, FALSE, I16, I32, I64, LIST, STRUCT, TRUE, signed

_DEPTH = 16
_IDS = 32
_GROUP = 4
_CHUNK = _GROUP * _IDS + 1
_DESCRIPTION = _CHUNK * _IDS + 3
#: A chunk that has one of these lies in another file, or is encrypted.
_ELSEWHERE = (_CHUNK * _IDS + 1, _CHUNK * _IDS + 8, _CHUNK * _IDS + 9)
#: For what is passed over, and for the items that are left of a struct, which has none.
_NOWHERE = -1
_TYPES = np.full(_IDS, I64)
_TYPES[[ChunkField.TYPE, ChunkField.CODEC]] = I32


def listing() -> Definition:
    def list_chunks(footer: Any, end: int, slots: Any, kept: int, chunks: Any) -> bool:
        """Column i goes to place `slots[i]` of the `kept` in each row group, unless that is negative."""
        # For each struct or list that is open: its path, the items that are left, and their type or the last id.
        paths = stack_buffer(_DEPTH, int64)
        left = stack_buffer(_DEPTH, int64)
        last = stack_buffer(_DEPTH, int64)
        paths[0] = last[0] = 0
        left[0] = _NOWHERE
        depth = at = 0
        group = row = -1
        column = len(slots) - 1
        while 0 <= at < end:
            path = paths[depth]
            kind = last[depth]
            if left[depth] == 0:
                depth -= 1
                continue
            if left[depth] > 0:
                left[depth] -= 1
                # In a list, a bool takes a byte.
                kind = BYTE if TRUE <= kind <= FALSE else kind
            else:
                byte = load(footer, at, uint8)
                at += 1
                if byte == 0 and depth == 0:
                    return bool(column == len(slots) - 1 and (group + 1) * kept * CHUNK_WORDS == len(chunks))
                if byte == 0:
                    depth -= 1
                    continue
                if byte < 16:
                    return False
                kind = byte & 15
                last[depth] += byte >> 4
                path = path * _IDS + last[depth] if 0 <= path <= _DESCRIPTION and last[depth] < _IDS else _NOWHERE
                if path in _ELSEWHERE and row >= 0:
                    chunks[row + ChunkField.IS_ELSEWHERE] = 1

            if kind in (I16, I32, I64):
                value, at = varint(footer, at, end, 10)
                if paths[depth] == _DESCRIPTION and left[depth] == _NOWHERE and last[depth] < CHUNK_WORDS and row >= 0:
                    chunks[row + last[depth]] = signed(value) if kind == _TYPES[last[depth]] else -1
            elif kind == BINARY:
                length, at = varint(footer, at, end, 5)
                at += length
            elif kind in (BYTE, DOUBLE):
                at += 1 if kind == BYTE else 8
            elif kind in (LIST, STRUCT) and depth + 1 < _DEPTH:
                is_item = left[depth] != _NOWHERE
                depth += 1
                paths[depth] = path
                left[depth] = _NOWHERE
                last[depth] = 0
                if kind == LIST:
                    byte = load(footer, at, uint8)
                    at += 1
                    left[depth] = byte >> 4
                    last[depth] = byte & 15
                    if left[depth] == 15:
                        left[depth], at = varint(footer, at, end, 5)
                elif path == _GROUP:
                    if not is_item or column != len(slots) - 1:
                        return False
                    group += 1
                    column = row = -1
                elif path == _CHUNK:
                    column += 1
                    if not is_item or column == len(slots):
                        return False
                    row = (group * kept + slots[column]) * CHUNK_WORDS if slots[column] >= 0 else -1
                    if row >= len(chunks):
                        return False
            elif kind not in (TRUE, FALSE):
                return False
        return False

    return Definition(list_chunks, (array_type("u1"), int64, array_type("i8"), int64, array_type("i8", writable=True)))

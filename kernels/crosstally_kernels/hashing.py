"""A hash table that numbers distinct keys."""

import numpy as np

from .cache import kernel
from .contract import Array
from .keys import Keys, Layout

#: An entry has the two words, the length, and where the copy of a long key begins. That of an integer is just it.
ENTRY_WORDS = 4
#: In a small table nearly every key has its first slot to itself, so that no branch is mispredicted.
_SMALL_SLOTS = 2**16
_SLOTS_PER_KEY = 64


class Table:
    """Numbers keys from 0, in the order in which they first occur. It holds `capacity` keys, a power of two."""

    def __init__(self, capacity: int, key_bytes: int) -> None:
        self.capacity = capacity
        self._slots = np.zeros(max(4 * capacity, min(_SLOTS_PER_KEY * capacity, _SMALL_SLOTS)), np.uint32)
        # A slot holds a key's number plus one, or 0 if it is free. So the first entry is never used.
        self._entries = np.empty((capacity + 1) * ENTRY_WORDS, np.uint64)
        self._copies = np.empty(key_bytes, np.uint8)
        #: The keys held, and the bytes of their copies.
        self._state = np.zeros(2, np.int64)

    @property
    def size(self) -> int:
        return int(self._state[0])

    @property
    def key_bytes(self) -> int:
        """The room for copies of long keys."""
        return len(self._copies)

    def number(self, keys: Keys) -> tuple[Array, Array] | None:
        """Each row's code, and the first row of each new key. None if the table is full, and so of no further use."""
        layout, items, buffers, validity = keys
        size = items.itemsize
        start = items.ctypes.data
        stride = items.strides[0]
        known = self.size
        spans = [(buffer.ctypes.data, buffer.ctypes.data + buffer.nbytes) for buffer in buffers]
        if layout == Layout.FIXED:
            spans = [(start, start + max(stride * (len(items) - 1), 0) + size)]
        codes = np.empty(keys.rows, np.uint8 if self.capacity <= 128 else np.uint32)
        new = np.empty(min(self.capacity - known, keys.rows), np.int64)
        compiled = kernel("hashing.numbering", layout, size if size in (1, 2, 4, 8) else 0, codes.itemsize)
        if validity is None:
            nulls = (0, 0)
        else:
            nulls = (validity[0].ctypes.data, validity[1])
        at = (start, stride, size, 65 - len(self._slots).bit_length(), *nulls)
        table = (self._slots, self._entries, self._copies, self._state)
        if compiled(at, np.array(spans, np.int64).ravel(), *table, new, codes) < len(codes):
            return None
        return codes, new[: self.size - known]


def digests(keys: Keys) -> Array:
    """An int64 for each of Arrow's strings. It is the same for equal ones, and nearly never for two others."""
    assert keys.layout == Layout.OFFSETS
    found = np.empty(keys.rows, np.int64)
    kernel("hashing.digesting")(keys.items.view(np.int32), keys.buffers[0], found)
    return found

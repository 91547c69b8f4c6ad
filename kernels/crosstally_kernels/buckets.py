"""The integer and the bucket of an id. Saved results hold both, so neither may ever change."""

import re
import zlib
from typing import Any

import numpy as np

from .cache import kernel
from .contract import Array
from .keys import Keys

BUCKETS = 256
#: The finalizer of SplitMix64 (Steele, Lea and Flood 2014). A bucket is the highest byte of its result.
FIRST_FACTOR = 0xBF58476D1CE4E5B9
SECOND_FACTOR = 0x94D049BB133111EB
#: Added to the checksum of a text, which keeps it apart from small integers.
TEXT = 2**62
MOST_DIGITS = 20
_INTEGER = re.compile(rf"(0|-?[1-9]\d{{0,{MOST_DIGITS - 1}}})(\.0*)?", re.ASCII)
_BOOLS = {"true": 1, "false": 0}


def integer_of(label: Any) -> int:
    """An id is the same integer in every process, and whatever type or file it came in."""
    if not isinstance(label, int):
        text = str(label)
        if spelled := _INTEGER.fullmatch(text):
            label = int(spelled[1])
        else:
            label = _BOOLS.get(text.lower(), TEXT + zlib.crc32(text.encode(errors="surrogatepass")))
    return int((label + 2**63) % 2**64 - 2**63)


def integers_of(keys: Keys) -> Array:
    """The same for Arrow's strings, of which none is null."""
    ids = np.empty(keys.rows, np.int64)
    buffers = np.array([buffer.ctypes.data for buffer in keys.buffers], np.int64)
    kernel("text_ids.converting")(keys.items.ctypes.data, keys.items.itemsize, buffers, ids)
    return ids


def buckets_of(ids: Array) -> Array:
    """In NumPy, for integers of any type."""
    mixed = ids.astype(np.int64).view(np.uint64)
    mixed ^= mixed >> 30
    mixed *= FIRST_FACTOR
    mixed ^= mixed >> 27
    mixed *= SECOND_FACTOR
    return np.asarray(mixed >> 56, np.uint8)

"""The bucket of an id. Saved results hold buckets, so this hash must never change."""

import numpy as np

from .contract import Array

BUCKETS = 256
#: The finalizer of SplitMix64 (Steele, Lea and Flood 2014). A bucket is the highest byte of its result.
FIRST_FACTOR = 0xBF58476D1CE4E5B9
SECOND_FACTOR = 0x94D049BB133111EB


def buckets_of(ids: Array) -> Array:
    """In NumPy, for integers of any type."""
    mixed = ids.astype(np.int64).view(np.uint64)
    mixed ^= mixed >> 30
    mixed *= FIRST_FACTOR
    mixed ^= mixed >> 27
    mixed *= SECOND_FACTOR
    return np.asarray(mixed >> 56, np.uint8)

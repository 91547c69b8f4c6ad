"""From a call to its counts: one path for `count` and `Accumulator`, on every backend."""

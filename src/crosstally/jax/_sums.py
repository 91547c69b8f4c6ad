"""Sums in 32-bit arrays that stay right when JAX adds two of them leaf by leaf, as ``psum`` does."""

from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .._core.errors import InputError
from .._core.types import Array

#: The most that one counter holds. Up to here, an estimate is off by far less than the span of the low word.
MOST_COUNTED = 2**50
_WORD = 2.0**32
#: Digits of so many bits add up in a uint32 for so many rows.
_DIGIT_BITS = 11
_ROWS_AT_A_TIME = 2**21
#: The bits of a float32 that hold its exponent, and the parts into which a power of two is cut.
_EXPONENT = 0xFF << 23
_PARTS = 2.0**31


class Counters(NamedTuple):
    """Whole numbers. The low word wraps around, and the estimate tells how often it has."""

    #: As uint32.
    low: jax.Array
    #: As float32.
    estimate: jax.Array

    @classmethod
    def zeros(cls, size: int) -> "Counters":
        return cls(jnp.zeros(size, jnp.uint32), jnp.zeros(size, jnp.float32))

    @classmethod
    def of(cls, counts: jax.Array) -> "Counters":
        return cls(counts.astype(jnp.uint32), counts.astype(jnp.float32))

    def plus(self, other: "Counters") -> "Counters":
        """The estimate is made anew from the exact sum, so that its rounding never builds up."""
        low = (self.low + other.low).astype(jnp.uint32)
        wraps = jnp.round((self.estimate + other.estimate - low.astype(jnp.float32)) / _WORD)
        return Counters(low, wraps * _WORD + low.astype(jnp.float32))

    def on_the_host(self) -> Array:
        low = np.asarray(self.low).astype(np.int64)
        wraps = (np.asarray(self.estimate, np.float64) - low) / _WORD
        if wraps.max() > MOST_COUNTED / _WORD or np.abs(wraps - wraps.round()).max() > 1 / 4:
            problem = "The state's counts are beyond 2**50, or its leaves were changed other than by adding states."
            raise InputError(problem, "add states with + or psum")
        return np.asarray(wraps.round().astype(np.int64) * 2**32 + low)


class Floats(NamedTuple):
    """Sums of floats, each with what rounding it to float32 has left out."""

    rounded: jax.Array
    remainder: jax.Array

    @classmethod
    def zeros(cls, size: int) -> "Floats":
        return cls(jnp.zeros(size, jnp.float32), jnp.zeros(size, jnp.float32))

    def plus(self, other: "Floats") -> "Floats":
        """By Knuth's two-sum."""
        total = self.rounded + other.rounded
        taken = total - self.rounded
        lost = (self.rounded - (total - taken)) + (other.rounded - taken)
        return Floats(total, self.remainder + other.remainder + lost)

    def on_the_host(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.rounded, np.float64) + np.asarray(self.remainder, np.float64)


def count_rows(positions: jax.Array, size: int) -> Counters:
    """For each position below `size`. Here and below, rows at any other position are left out."""
    return Counters.of(jnp.zeros(size, jnp.uint32).at[positions].add(1, mode="drop"))


def add_integers(positions: jax.Array, amounts: jax.Array, size: int) -> Counters:
    """The amounts are uint32."""
    total = Counters.zeros(size)
    for start, shift in product(range(0, len(positions), _ROWS_AT_A_TIME), range(0, 32, _DIGIT_BITS)):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        digits = (amounts[rows] >> shift) & (2**_DIGIT_BITS - 1)
        sums = jnp.zeros(size, jnp.uint32).at[positions[rows]].add(digits, mode="drop")
        total = total.plus(Counters(sums << shift, sums.astype(jnp.float32) * 2.0**shift))
    return total


def add_floats(positions: jax.Array, amounts: jax.Array, size: int) -> Floats:
    """The amounts are float32, and none is negative.

    Added one by one, many would round away. So each is taken as a whole number of parts of a power of two, which is
    near the largest amount at its position.
    """
    largest = jnp.zeros(size, jnp.float32).at[positions].max(amounts, mode="drop")
    powers = (largest.view(jnp.uint32) & _EXPONENT).view(jnp.float32)
    parts = jnp.round(amounts / powers.at[positions].get(mode="clip") * _PARTS)
    sums = add_integers(positions, parts.astype(jnp.uint32), size).estimate / _PARTS * powers
    return Floats(sums, jnp.zeros(size, jnp.float32))

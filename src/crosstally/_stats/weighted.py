"""Intervals and tests under sampling weights, from the sums of the weights and of their squares.

A sum W with squares Q is taken for a gamma variable of mean W and variance Q, after Fay and Feuer (1997). They widen
each bound by one more row of the largest weight. The sums do not tell that, so ours is part of a row of weight Q / W.
tests/stats/test_weights.py shows the coverage.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .._scoring.outcomes import divide

#: The mean size of the extra row.
EXTRA = 1.0


class Sums(NamedTuple):
    """Floats, or arrays of them."""

    weights: Any
    squares: Any

    @property
    def heavy(self) -> Any:
        """The weight of a typical unit of weight, which the heaviest rows decide. It is 0 without any."""
        return np.nan_to_num(divide(self.squares, self.weights))

    @property
    def rows(self) -> Any:
        """Kish's effective number of rows, which is the shape of the gamma distribution."""
        return np.nan_to_num(divide(self.weights, self.heavy), posinf=0)

    def with_row(self, weight: Any) -> "Sums":
        return Sums(self.weights + EXTRA * weight, self.squares + EXTRA * weight**2)

    def draws(self, size: int, random: "np.random.Generator") -> Array:
        return np.asarray(random.gamma(self.rows, size=(size, *np.shape(self.weights))) * self.heavy)


def _lowest_share(hits: Sums, misses: Sums, tail: float) -> Any:
    """The ratio of two gamma variables follows from a beta variable."""
    from scipy.special import betaincinv

    beta = betaincinv(hits.rows, misses.rows, tail)
    return np.nan_to_num(divide(hits.heavy * beta, hits.heavy * beta + misses.heavy * (1 - beta)))


def share_bounds(hits: Sums, misses: Sums, tail: float) -> tuple[Any, Any]:
    extra = np.maximum(hits.heavy, misses.heavy)
    return _lowest_share(hits, misses.with_row(extra), tail), 1 - _lowest_share(misses, hits.with_row(extra), tail)


def at_most(hits: Sums, misses: Sums, share: float) -> float:
    """The one-sided p-value for a true share that is no higher than this."""
    from scipy.special import betainc

    misses = misses.with_row(np.maximum(hits.heavy, misses.heavy))
    beta = divide(share * misses.heavy, share * misses.heavy + (1 - share) * hits.heavy)
    p_value = float(betainc(hits.rows, misses.rows, beta))
    return 1.0 if math.isnan(p_value) else p_value

"""Intervals and tests under sampling weights, from the sums of the weights and of their squares.

A sum W with squares Q is taken for a gamma variable of mean W and variance Q, after Fay and Feuer (1997). They widen
each bound by one more row of the largest weight. The sums do not tell that, so ours has the weight Q / W of its
true class, or of its own cell if that is more. A sample often lacks any error of a class that was sampled thinly.
tests/stats/test_weights.py shows the coverage.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .._scoring.outcomes import divide
from . import beta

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
    odds = beta.quantile(hits.rows, misses.rows, tail)
    return np.nan_to_num(divide(hits.heavy * odds, hits.heavy * odds + misses.heavy))


class Share(NamedTuple):
    """The two sides of a proportion, and the weight that one more row on each side would have."""

    hits: Sums
    misses: Sums
    next_hit: Any
    next_miss: Any

    def bounds(self, tail: float) -> tuple[Any, Any]:
        low = _lowest_share(self.hits, self.misses.with_row(self.next_miss), tail)
        return low, 1 - _lowest_share(self.misses, self.hits.with_row(self.next_hit), tail)

    def p_value(self, share: float) -> float:
        """One-sided, for a true share that is no higher than this."""
        hits = self.hits
        misses = self.misses.with_row(self.next_miss)
        odds = beta.odds_of(divide(share * misses.heavy, share * misses.heavy + (1 - share) * hits.heavy))
        return float(np.nan_to_num(beta.cdf(hits.rows, misses.rows, odds), nan=1))

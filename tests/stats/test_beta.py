"""The beta distribution and what follows from it, against SciPy and against exact sums."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from crosstally._scoring.ranking import _harmonic
from crosstally._stats import beta
from crosstally._stats.jackknife import Spread


def shapes(digits):
    return 0.5 * 10 ** np.random.default_rng(digits).uniform(0, digits, (2, 2000))


def by_scipy(a, b, odds):
    return np.where(odds < 1, special.betainc(a, b, odds / (1 + odds)), special.betaincc(b, a, 1 / (1 + odds)))


@pytest.mark.parametrize(("digits", "tolerance"), [(1, 1e-12), (3, 1e-10), (9, 1e-9), (13, 1e-7)])
def test_both_tails_and_the_middle_agree_with_scipy(digits, tolerance):
    a, b = shapes(digits)
    deviations = np.resize([-12, -5, -2, -0.3, -0.001, 0, 0.001, 1, 4], len(a))
    odds = a / b * np.exp(deviations * np.sqrt(1 / a + 1 / b))
    np.testing.assert_allclose(beta.cdf(a, b, odds), by_scipy(a, b, odds), rtol=tolerance, atol=1e-250)


@pytest.mark.parametrize("chance", [1e-17, 1e-4, 0.025, 0.5, 0.999])
@pytest.mark.parametrize("digits", [1, 4, 10])
def test_a_quantile_has_its_chance(digits, chance):
    a, b = shapes(digits)
    np.testing.assert_allclose(by_scipy(a, b, beta.quantile(a, b, chance)), chance, rtol=1e-9)


def test_a_first_shape_may_be_tiny():
    a, b, share = 10 ** np.random.default_rng(0).uniform([-9, 0, -12], [0, 9, 0], (2000, 3)).T
    np.testing.assert_allclose(beta.cdf(a, b, beta.odds_of(share)), special.betainc(a, b, share), rtol=1e-9)


def test_a_binomial_tail_is_its_exact_sum():
    rate = Fraction(3, 10)
    exact = sum(math.comb(400, hits) * rate**hits * (1 - rate) ** (400 - hits) for hits in range(170, 401))
    assert beta.cdf(170, 231, 3 / 7) == pytest.approx(float(exact), rel=1e-12)


def test_the_ends_and_the_shapes_that_mean_nothing():
    assert beta.cdf(3, 4, [0, 1e-320, 1e308, np.inf]).tolist() == [0, 0, 1, 1]
    assert np.isnan(beta.cdf([0, 1, np.nan, 1], [1, 0, 1, 1], [1, 1, 1, np.nan])).all()
    assert np.isnan(beta.quantile([0, 1], [1, 0], 0.025)).all()


@pytest.mark.parametrize("freedom", [0.3, 1, 2.5, 30, 119, 120, 700, 1e4, 1e12, math.inf])
def test_students_t(freedom):
    spread = Spread(2.0, freedom)
    for tail in (1e-6, 0.025, 0.49):
        assert spread.margin(tail) == pytest.approx(2 * stats.t.isf(tail, freedom), rel=1e-9)
    for t in (0, 1e-200, 0.1, 2, 30, 1e200):
        assert spread.p_value(-2 * t) == pytest.approx(2 * stats.t.sf(t, freedom), rel=1e-8, abs=1e-40)


def test_a_level_that_rounds_to_nothing_has_no_margin():
    assert Spread(1.0, 5).margin(0.5) == 0


def test_no_degrees_of_freedom_give_no_margin():
    assert all(math.isnan(Spread(1.0, freedom).margin(0.025)) for freedom in (0, -1, math.nan))


def test_harmonic_numbers():
    sizes = [0, 1, 2, 255, 256, 257, 5000]
    exact = [float(sum(Fraction(1, k) for k in range(1, n + 1))) for n in sizes]
    np.testing.assert_allclose(_harmonic(np.array(sizes, float)), exact, rtol=1e-14)

"""Every default interval and test holds on the grid of `grid.py`, and is of some use there."""

import math
import os

import numpy as np
import pytest
from scipy import stats

import crosstally as ct
from tests.stats import grid

pytestmark = pytest.mark.slow

#: Without weights or clusters these take Wilson's interval, whose coverage oscillates with the true rate.
BY_WILSON = {"accuracy", "recall", "precision", "f1"}


def most_failures(rate, runs):
    """What simulation error allows, over the grid's thousand or so figures."""
    return stats.binom.ppf(0.995, runs, rate) / runs


def has_few_errors(case):
    """Its samples often lack a kind of error altogether. Their estimates then scatter less than they could be off."""
    if isinstance(case, grid.Labels):
        return case.accuracy > 0.99
    if isinstance(case, grid.Guess):
        return case.recall < 0.5 and "strata" in case.design
    return isinstance(case, grid.Scores) and case.skill > 3


def chosen_cases():
    """The whole grid takes 20 minutes on one core. A third of it has every shape, each with two of the designs."""
    if os.environ.get("CROSSTALLY_WHOLE_GRID"):
        return grid.CASES
    designs = len(grid.DESIGNS)
    third = [case for number, case in enumerate(grid.CASES) if sum(divmod(number, designs)) % 3 == 0]
    return [(simulate, case, runs) for simulate, case, runs in third if not is_a_long_bootstrap(case)]


def is_a_long_bootstrap(case):
    """Each of these takes over a minute. The cases with 300 classes take the same code."""
    return isinstance(case, grid.Labels) and case.classes == 1000 and "clusters" not in case.design


def name(value):
    return getattr(value, "__name__", str(value))


@pytest.mark.parametrize(("simulate", "case", "runs"), chosen_cases(), ids=name)
def test_intervals_and_tests_hold_and_are_of_use(simulate, case, runs):
    figures = [each for each in simulate(case, runs) if each.runs]
    tests = [each for each in figures if not math.isnan(each.power)]
    for figure in figures:
        if not (case.design == "rows" and figure.subject in BY_WILSON):
            assert figure.failures <= most_failures(0.065 if figure in tests else 0.07, figure.runs), figure
    if widths := [each.width for each in figures if not math.isnan(each.width)]:
        assert np.median(widths) <= (3.5 if has_few_errors(case) else 2.3)
    assert has_few_errors(case) or max(each.power for each in tests) >= 0.25


def test_wilsons_interval_covers_on_average():
    for rows in (5, 30, 300):
        hits = np.arange(rows + 1)
        matrices = (ct.ConfusionMatrix([[each, rows - each], [0, 0]]) for each in hits)
        low, high = np.array([cm.interval("accuracy")[1:3] for cm in matrices]).T
        for rates in (np.linspace(0.001, 0.999, 500), np.linspace(0.001, 0.05, 500)):
            holds = (low <= rates[:, None]) & (rates[:, None] <= high)
            assert 0.92 <= np.mean(np.sum(stats.binom.pmf(hits, rows, rates[:, None]) * holds, axis=1)) <= 0.975


def test_bonett_and_prices_interval_covers_on_average():
    random = np.random.default_rng(0)
    for rows in (20, 200, 2000):
        held = []
        for only_a, only_b in random.uniform(0, 0.15, (1000, 2)):
            counts = random.multinomial(rows, [1 - only_a - only_b, only_a, only_b])
            found = ct.compare([1, 1, 1], [1, 1, 0], [1, 0, 1], sample_weight=counts, frequencies=True)
            held.append(found.low <= only_b - only_a <= found.high)
        assert 0.93 <= np.mean(held) <= 0.995

"""Seeded simulations: 95% intervals hold the true value, and are not much wider than the estimates scatter."""

import numpy as np
import pytest

import crosstally as ct

pytestmark = pytest.mark.slow


def check_coverage(shares, rows, metric, arguments, samples, widest):
    shares = shares / shares.sum()
    truth = getattr(ct.ConfusionMatrix(shares), metric)(**arguments)
    draws = np.random.default_rng(0).multinomial(rows, shares.ravel(), samples).reshape(-1, *shares.shape)
    resamples = 2000 if len(shares) == 2 else 300
    estimate, low, high = np.array(
        [ct.ConfusionMatrix(d).interval(metric, resamples=resamples, **arguments)[:3] for d in draws]
    ).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.nanmedian(high - low) <= widest * 2 * 1.96 * np.nanstd(estimate)


@pytest.mark.parametrize("positives", [10, 200])
@pytest.mark.parametrize(("recall", "false_alarms"), [(0.9, 0.001), (0.6, 0.01)])
@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        ("recall", {"label": 1}),
        ("f1", {"label": 1}),
        ("balanced_accuracy", {}),
        ("mcc", {}),
        ("f1", {"average": "macro"}),
    ],
    ids=str,
)
def test_a_prevalence_of_one_in_a_thousand(positives, recall, false_alarms, metric, arguments):
    shares = np.array([[999 * (1 - false_alarms), 999 * false_alarms], [1 - recall, recall]])
    check_coverage(shares, 1000 * positives, metric, arguments, 200, 1.3)


@pytest.mark.parametrize(("metric", "arguments"), [("f1", {"average": "macro"}), ("balanced_accuracy", {})], ids=str)
def test_hundreds_of_small_classes(metric, arguments):
    random, k = np.random.default_rng(0), 300
    recall = random.beta(5.6, 2.4, k)
    shares = np.diag(recall)
    for row in range(k):
        shares[row, (row + random.choice(np.arange(1, k), 6, replace=False)) % k] = random.dirichlet(np.ones(6)) * (
            1 - recall[row]
        )
    check_coverage(shares, 10 * k, metric, arguments, 100, 1.4)


def test_a_geometric_mean_and_a_maximum_over_many_classes():
    shares = 0.8 * np.eye(100) + 0.2 * np.roll(np.eye(100), 1, 1)
    check_coverage(shares, 2000, "g_mean", {}, 100, 1.8)
    check_coverage(shares, 2000, "majority_baseline", {}, 100, 5)


@pytest.mark.parametrize("metric", ["accuracy", "mcc"])
@pytest.mark.parametrize(("rows", "prevalence", "false_alarms"), [(1000, 0.5, 0.2), (200_000, 0.001, 0.002)])
def test_equal_models_are_called_different_about_one_time_in_twenty(metric, rows, prevalence, false_alarms):
    truth, a, b = np.indices((2, 2, 2)).reshape(3, -1)
    says_yes = np.where(truth, 0.7, false_alarms)
    shares = abs(1 - truth - prevalence) * abs(1 - a - says_yes) * abs(1 - b - says_yes)
    results = [
        ct.compare(truth, a, b, metric=metric, sample_weight=counts, frequencies=True, resamples=400)
        for counts in np.random.default_rng(0).multinomial(rows, shares, 400)
    ]
    assert 0.02 <= np.mean([result.p_value < 0.05 for result in results]) <= 0.08
    assert 0.92 <= np.mean([result.low <= 0 <= result.high for result in results]) <= 0.98

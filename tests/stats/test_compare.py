import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap

import crosstally as ct
from tests.optional import sms

LABELS = st.sampled_from([0, 1, 2, None])


@given(st.lists(st.tuples(st.integers(0, 2), LABELS, LABELS), min_size=1), st.sampled_from(["accuracy", "error_rate"]))
def test_accuracy_gets_the_exact_mcnemar_test(rows, metric):
    truth, a, b = map(list, zip(*rows, strict=True))
    result = ct.compare(truth, a, b, num_classes=3, invalid="wrong", metric=metric)
    table = np.zeros((2, 2), int)
    for t, first, second in rows:
        table[int(first == t), int(second == t)] += 1
    assert (result.only_a, result.only_b) == (table[1, 0], table[0, 1])
    assert result.p_value == pytest.approx(sms.mcnemar(table, exact=True).pvalue)
    assert result.difference == pytest.approx(
        (table[0, 1] - table[1, 0]) / len(rows) * (1 if metric == "accuracy" else -1)
    )
    assert -1 <= result.low <= result.difference <= result.high <= 1
    assert result.p_value < 0.05 or result.low <= 0 <= result.high
    assert result.matrix_b == ct.count(truth, b, num_classes=3, invalid="wrong")


@pytest.mark.wide(quick=1)
@pytest.mark.parametrize("metric", ["accuracy", "mcc"])
def test_the_interval_agrees_with_resampling_the_rows(metric):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=1500)
    a = np.where(random.random(1500) < 0.6, truth, random.integers(3, size=1500))
    b = np.where(random.random(1500) < 0.1, truth, a)

    def difference(truth, a, b):
        return (
            getattr(ct.count(truth, b, backend="numpy"), metric)()
            - getattr(ct.count(truth, a, backend="numpy"), metric)()
        )

    expected = bootstrap((truth, a, b), difference, paired=True, n_resamples=1000, method="percentile", rng=0)
    result = ct.compare(truth, a, b, metric=metric)
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval, abs=0.002)
    assert result.p_value < 0.002
    assert "B has the higher" in str(result)


def test_the_same_model_twice_shows_no_difference():
    result = ct.compare([0, 1, 1, 0], [0, 1, 0, 0], [0, 1, 0, 0], metric="macro_f1")
    assert (result.difference, result.p_value) == (0, 1)
    assert "do not show a difference" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_ratio_does_not_hide_a_clear_difference(seed):
    *labels, rows = np.array(
        [(1, 1, 1, 500), (1, 0, 1, 100), (1, 0, 0, 10), (0, 0, 0, 900), (0, 1, 0, 100), (0, 1, 1, 8)]
    ).T
    result = ct.compare(
        *labels, sample_weight=rows, frequencies=True, metric="diagnostic_odds_ratio", label=1, seed=seed
    )
    assert result.p_value < 0.002 < result.low


def test_a_row_is_dropped_for_both_models():
    result = ct.compare([0, 1, 1], [0, None, 1], [1, 1, 1], invalid="drop")
    assert (result.a, result.b, result.matrix_b.dropped) == (1, 0.5, 1)


def test_memory_follows_the_cells_that_occur():
    truth = np.arange(20_000)
    tracemalloc.start()
    result = ct.compare(truth, truth // 2 * 2, truth, metric="macro_f1", resamples=40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.difference == pytest.approx(2 / 3)
    assert peak < 150e6


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        ([0, 5], {"num_classes": 2}, r"pred_b\[1\] is 5"),
        ([0, 1], {"metric": "mcc", "resamples": 30}, "needs at least 40 resamples"),
        ([0], {}, r"pred_b has shape \(1,\)"),
        (["0", "1"], {}, "mix text and numbers"),
        ([0, 1], {"sample_weight": [1, 2]}, "frequencies=True"),
    ],
)
def test_bad_input_is_named(b, options, message):
    with pytest.raises(ValueError, match=message):
        ct.compare([0, 1], [0, 1], b, **options)


def test_a_difference_that_is_not_significant_shows_the_rows_that_it_needs():
    found = ct.compare([1] * 100, [1] * 90 + [0] * 10, [0] * 7 + [1] * 93)
    assert found.to_dict()["rows_needed"] == found.rows_needed() > 100
    assert f"{found.rows_needed():,} such rows" in found.report()

"""Intervals and tests under sampling weights."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crosstally as ct
from tests.helpers import slow_on_numba
from tests.optional import torch
from tests.stats.samples import coverage, weighted

WEIGHTS, TRUTH, SCORES, OTHER = weighted(np.random.default_rng(0), 3000, 1, models=2)
PRED = (SCORES >= 0) * 1


def test_equal_weights_give_the_exact_binomial_interval():
    found = ct.count(TRUTH, PRED, sample_weight=np.full(3000, 0.37)).interval("accuracy")
    assert found[1:3] == pytest.approx(stats.binomtest(int(np.sum(TRUTH == PRED)), 3000).proportion_ci())


def test_in_a_large_sample_the_variance_is_the_sandwichs():
    weights, truth, a, b = weighted(np.random.default_rng(0), 400_000, 0.7, models=2)

    def error(values):
        return np.sqrt(np.sum((weights * (values - np.average(values, weights=weights))) ** 2)) / weights.sum()

    cm, right = ct.count(truth, scores=a, threshold=0, sample_weight=weights), [(side >= 0) == truth for side in (a, b)]
    for method, tolerance in (("gamma", 0.01), ("bootstrap", 0.06)):
        _, low, high, *_ = cm.interval("accuracy", method=method)
        assert high - low == pytest.approx(2 * 1.96 * error(right[0]), rel=tolerance)
    found = ct.compare(truth, a, b, threshold=0, sample_weight=weights)
    assert found.standard_error == pytest.approx(error(right[1] * 1 - right[0]), rel=1e-3)


@slow_on_numba
@pytest.mark.usefixtures("folder")
def test_every_route_gives_one_interval(small_blocks, backend):
    weights = np.where(np.arange(3000) < 1000, 1, WEIGHTS)
    frame = pd.DataFrame({"y": TRUTH, "p": PRED, "s": SCORES, "w": weights, "g": np.arange(3000) % 3})
    frame.to_csv("a.csv")
    acc, sweeping = ct.Accumulator(backend=backend), ct.SweepAccumulator(backend=backend)
    for rows in np.split(np.arange(3000), 30)[::-1][10:] + np.split(np.arange(3000), 30)[20:]:
        own = None if rows[0] < 1000 else weights[rows]
        acc.update(TRUTH[rows], PRED[rows], sample_weight=own)
        sweeping.update(TRUTH[rows], SCORES[rows], sample_weight=own)
    options = {"sample_weight": "w", "backend": backend, "threads": 3}
    results = [
        acc.compute(),
        ct.count("y", "p", data="a.csv", **options),
        pickle.loads(pickle.dumps(ct.count_by("y", "p", by="g", data=frame, **options))).total(),
        ct.compare(TRUTH, PRED, 1 - PRED, sample_weight=weights, backend=backend).matrix_a,
        ct.count(TRUTH[:1000], PRED[:1000]) + ct.count(TRUTH[1000:], PRED[1000:], sample_weight=weights[1000:]),
        ct.sweep(TRUTH, SCORES, sample_weight=weights).at(0).matrix,
        ct.count(*map(torch.tensor, (TRUTH, PRED)), sample_weight=torch.tensor(weights), backend="torch"),
    ]
    expected = ct.count(TRUTH, PRED, sample_weight=weights).interval("f1", label=1)[:3]
    assert [cm.interval("f1", label=1)[:3] for cm in results] == [pytest.approx(expected)] * len(results)
    expected = ct.sweep(TRUTH, SCORES, sample_weight=weights).interval()[:3]
    for sweep in (sweeping.compute(), pickle.loads(pickle.dumps(ct.sweep("y", "s", data="a.csv", **options)))):
        assert sweep.interval()[:3] == pytest.approx(expected)
    slices = ct.count_by("y", "p", by="g", data=frame, **options)
    alone = ct.count(TRUTH[1::3], PRED[1::3], sample_weight=weights[1::3]).interval("accuracy")
    assert slices.to_pandas().loc[1, ["low", "high"]].tolist() == pytest.approx(alone[1:3])


@pytest.mark.parametrize("dtype", [int, float])
def test_whole_numbers_need_saying_which(dtype):
    weights = np.ceil(WEIGHTS).astype(dtype)
    cm = ct.count(TRUTH, PRED, sample_weight=weights)
    with pytest.raises(ct.InputError, match=r"frequencies=True.*frequencies=False"):
        cm.interval("accuracy")
    halved = ct.count(TRUTH, PRED, sample_weight=weights / 2)
    assert cm.interval("accuracy", frequencies=False)[:3] == pytest.approx(halved.interval("accuracy")[:3])
    assert cm.interval("accuracy", frequencies=True) == ct.count(
        TRUTH.repeat(weights.astype(int)), PRED.repeat(weights.astype(int))
    ).interval("accuracy")


def test_fractions_are_no_rows_even_if_their_sums_are_whole():
    with pytest.raises(ct.InputError, match="not whole numbers"):
        ct.count([1, 1], [1, 1], sample_weight=[0.5, 0.5]).interval("accuracy", frequencies=True)


def test_sums_without_their_squares_get_no_interval():
    cm = ct.count(TRUTH, PRED, sample_weight=WEIGHTS)
    for unknown in (cm + ct.ConfusionMatrix(cm.counts), ct.count(TRUTH, PRED, sample_weight=WEIGHTS * 1e200)):
        with pytest.raises(ct.InputError, match="do not tell how their weights vary"):
            unknown.interval("accuracy")


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "tail", "prevalence"), [(300, 0.3, 0.3), (1000, 1.5, 0.3), (4000, 1, 0.01)])
def test_intervals_hold_and_equal_models_are_seldom_told_apart(rows, tail, prevalence):
    random, runs = np.random.default_rng(0), 300

    def results(weights, truth, scores):
        cm = ct.count(truth, scores=scores, threshold=0.3, sample_weight=weights)
        return cm, ct.sweep(truth, scores, sample_weight=weights, exact=len(truth) == rows)

    asked = [(0, "accuracy", {}), (0, "precision", {"label": 1}), (0, "mcc", {}), (1, "roc_auc", {})]
    population = results(*weighted(random, 8_000_000, tail, prevalence))
    intervals, p_values = [], []
    for _ in range(runs):
        weights, truth, a, b = weighted(random, rows, tail, prevalence, models=2)
        found = results(weights, truth, a)
        intervals.append([found[at].interval(name, **given) for at, name, given in asked])
        tests = [{"threshold": 0.3}, {"threshold": 0.3, "metric": "mcc", "resamples": 400}, {"metric": "roc_auc"}]
        p_values.append([ct.compare(truth, a, b, sample_weight=weights, **options).p_value for options in tests])
    for each, (at, name, given) in zip(zip(*intervals, strict=True), asked, strict=True):
        held, width = coverage(each, getattr(population[at], name)(**given))
        assert held >= 0.93 - 2 * np.sqrt(0.95 * 0.05 / runs)
        assert width <= 1.5
    assert (np.mean(np.array(p_values) < 0.05, axis=0) <= 0.065).all()
